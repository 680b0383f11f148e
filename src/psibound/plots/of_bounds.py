"""Figures of fixed points, spectra, bounds and studies."""

from __future__ import annotations

import math
from itertools import cycle
from typing import Any

import numpy as np

from ..theory.bounds.bound import Bound, TooFewPoints
from ..theory.bounds.spectrum import Decay, FiniteRank, Gram
from ..theory.errors import PsiboundError
from .style import COLOURS, GUIDE, Named, as_label, next_styles, only


def draw_fixed_point(ax: Any, named: Named, **values: Any) -> None:
    function, star = only(named).function(**values), only(named)(**values)
    grid = 4 * star * np.linspace(1e-3, 1, 121) ** 2
    heights = np.array(list(map(function, grid.tolist())))
    ax.plot(grid, grid, label=r"$\epsilon$", **GUIDE)
    ax.plot(grid, heights, label=r"$\Psi(\epsilon)$", **next(next_styles(ax)))
    steps = [0.9 * grid[np.isfinite(heights)].max()]
    for _ in range(6):
        steps.append(function(steps[-1]))
    corners = np.repeat(steps, 2)
    ax.plot(corners[:-1], corners[1:], ":", color=COLOURS[1], label="iteration")
    ax.plot(star, star, "o", color="black", label=rf"$\epsilon^* \approx$ {star:.3g}")
    ax.set(xlabel=r"$\epsilon$", xlim=(0, grid[-1]), ylim=(0, grid[-1]))
    ax.ticklabel_format(scilimits=(-2, 3), useMathText=True)


def draw_spectra(ax: Any, named: Named, count: int = 50) -> None:
    for (name, spectrum), style, marker in zip(named, next_styles(ax), cycle("os^vD"), strict=False):
        if isinstance(spectrum, FiniteRank):
            raise PsiboundError("A rank alone has no eigenvalues to plot.")
        known = (
            spectrum.listed
            if isinstance(spectrum, Decay)
            else spectrum.empirical
            if isinstance(spectrum, Gram)
            else spectrum
        )
        values = np.array(known.values[:count])
        values = values[values > 1e-15 * values[0]]
        ax.semilogy(
            1 + np.arange(len(values)), values, marker=marker, markersize=3, label=name and as_label(name), **style
        )
    ax.set(xlabel="$j$", ylabel=r"eigenvalue $\lambda_j$")
    ax.xaxis.get_major_locator().set_params(integer=True)


def draw_bounds(ax: Any, named: Named, sizes: Any = None) -> None:
    def value(bound: Bound, size: int) -> float:
        if bound.at_size is None:
            raise PsiboundError("A bound that was read off one sample does not extend to other sizes.")
        try:
            return bound.at_size(size).value
        except TooFewPoints:
            return math.nan

    sizes = np.geomspace(1e2, 1e7, 21).round().tolist() if sizes is None else sizes
    for (name, bound), style in zip(named, next_styles(ax), strict=False):
        label = name or (bound.theorem if len(bound.alternatives) < 2 else "best theorem")
        ax.loglog(sizes, [value(bound, size) for size in sizes], label=as_label(label), **style)
    ax.set(xlabel="$n$", ylabel="bound")


def draw_studies(ax: Any, named: Named, on: str | None = None, bounds: Any = None) -> None:
    styles, on = next_styles(ax), on or named[0][1].rate_of
    for (name, study), marker in zip(named, cycle("os^vD"), strict=False):
        study.rate(on=on)  # it says which quantities there are
        order, style = np.argsort(study.sizes), next(styles) | {"marker": marker, "markersize": 4}
        sizes, values = np.array(study.sizes)[order], study.measured[on][order]
        errors = 2 * values.std(axis=1) / math.sqrt(max(1, study.trials - 1))
        ax.plot(sizes, values.mean(axis=1), label=as_label(name or "mean"), **style)
        ax.errorbar(sizes, values.mean(axis=1), errors, fmt="none", ecolor=style["color"], capsize=2, linewidth=0.8)
    if len(named) == 1:
        quantiles = np.quantile(values, 1 - study.delta, axis=1)
        ax.fill_between(
            sizes,
            values.mean(axis=1),
            quantiles,
            color="0.88",
            label=f"to {100 * (1 - study.delta):g}% quantile",
        )
        usual = [name for name, check in study.bounds.items() if check.on == on and check.delta != 0]
        for name in usual if bounds is None else bounds:
            if name not in study.bounds or study.bounds[name].on != on:
                raise PsiboundError(f"The bounds on {on} are {', '.join(usual) or 'none'}; not {name!r}.")
            ax.plot(sizes, study.bounds[name].typical[order], label=as_label(name), **next(styles))
    words = on.replace("zero_one", "0–1").replace("_", " ")
    ax.set(
        xscale="log",
        yscale="log" if (values > 0).any() else "linear",
        xlabel="$n$",
        ylabel=words + " risk" * words.endswith("excess"),
    )
