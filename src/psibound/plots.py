"""`plot`: a figure for each kind of result. Curves differ in their dashes, so they can be told apart in greyscale."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np

from .theory.bounds.bound import Bound, TooFewPoints
from .theory.bounds.fixed_point import FixedPoint
from .theory.bounds.spectrum import Decay, FiniteRank, Gram, Spectrum
from .theory.errors import PsiboundError
from .theory.loss.floats import exact_float
from .theory.loss.loss import Loss
from .theory.loss.modulus import Modulus
from .theory.notation import text
from .theory.psi.link import Link
from .theory.psi.psi import Psi, derive_psi

_COLOURS = ["black", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_DASHES: list[Any] = [
    "-",
    "--",
    "-.",
    ":",
    (0, (6, 1.5, 1, 1.5, 1, 1.5)),
    (0, (9, 2)),
    (0, (2, 3.5)),
    (0, (4, 1, 4, 4)),
]
_GUIDE: dict[str, Any] = {"color": "0.65", "linewidth": 1.0, "zorder": 1}
Named = list[tuple[str | None, Any]]


def plot(result: Any, ax: Any = None, kind: str | None = None, **options: Any) -> Any:
    """Draw on `ax`, or on Matplotlib's current axes, and return them.

    Parameters
    ----------
    result : a result, a loss or a fitted estimator; or a list, or a dict by name, of losses, ψs, bounds or spectra
    kind : str, optional
        "loss", "risk" (H and H⁻), "conditional_risk", "psi", "link", "modulus", "fixed_point", "spectrum", "bound",
        "study", "margins" or "boundary". By default, what suits the result.
    **options
        `reach` for the margins shown; `eta` for the conditional risk; `witness=θ` for ψ; n and the parameters for a
        fixed point; `sizes` for a bound; `on` and `bounds` for a study; `X` and `y` for an estimator.

    Examples
    --------
    >>> import psibound as pb
    >>> from matplotlib.figure import Figure
    >>> ax = pb.plot(["hinge", "logistic"], Figure().subplots())
    >>> [label.get_text() for label in ax.get_legend().get_texts()]
    ['0–1', 'hinge', 'logistic']
    """
    import inspect

    if isinstance(result, Mapping):
        named: Named = [(str(name), item) for name, item in result.items()]
    else:
        named = [(None, item) for item in (result if isinstance(result, list | tuple) else [result])]
    if not named:
        raise PsiboundError("There is nothing to plot.")
    kind = _usual(named[0][1]) if kind is None else kind
    if kind not in _KINDS:
        raise PsiboundError(f"kind is one of {', '.join(_KINDS)}; not {kind!r}.")
    draw, accepted = _KINDS[kind]
    if any(_usual(item) not in accepted.split() for _, item in named):
        raise PsiboundError(f"A plot of the kind {kind!r} is of: {accepted.replace(' ', ', ')}.")
    try:
        inspect.signature(draw).bind(None, named, **options)
    except TypeError as error:
        raise PsiboundError(f"For a plot of the kind {kind!r}: {error}.") from None
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    draw(ax, named, **options)
    if handles := ax.get_legend_handles_labels()[0]:
        is_crowded = kind == "study" and len(handles) > 4
        if is_crowded and ax.get_yscale() == "log":  # make room under the curves
            low, high = ax.get_ylim()
            ax.set_ylim(bottom=low * (low / high) ** (0.05 * len(handles)))
        place = {"ncols": 2, "loc": "lower left", "columnspacing": 1} if is_crowded else {}
        ax.legend(frameon=kind == "boundary", fontsize="small", handlelength=3, **place)
    return ax


def _usual(item: Any) -> str:
    kinds = {
        Psi: "psi",
        Link: "link",
        Modulus: "modulus",
        FixedPoint: "fixed_point",
        Spectrum: "spectrum",
        Bound: "bound",
    }
    by_type = next((kind for cls, kind in kinds.items() if isinstance(item, cls)), None)
    return by_type or ("study" if hasattr(item, "measured") else "margins" if hasattr(item, "margins") else "loss")


def _styles(ax: Any) -> Iterator[dict[str, Any]]:
    """Going on from the curves that the axes have already."""
    styles = cycle(zip(cycle(_COLOURS), _DASHES * len(_COLOURS), strict=False))
    for _ in (line for line in ax.lines if line.get_gid() == "curve"):
        next(styles)
    return ({"color": colour, "linestyle": dashes, "gid": "curve"} for colour, dashes in styles)


def _label(name: str | None, loss: Any = None) -> str:
    """A name stays text: Matplotlib would typeset what is between dollars, and hide what starts with an underscore."""
    if name is None and loss is not None:
        formula = " ".join(text(loss.family.expr).replace("\n", "; ").split())
        name = loss.name.replace("_", " ") if loss.name else textwrap.shorten(formula, 24, placeholder=" …")
    return " " * (name or "").startswith("_") + (name or "").replace("$", r"\$")


def _one(named: Named) -> Any:
    if len(named) > 1:
        raise PsiboundError("This kind of plot takes one result at a time.")
    return named[0][1]


def _psi_of(item: Any) -> Psi:
    return item if isinstance(item, Psi) else derive_psi(item)


def _curve(ax: Any, function: Callable[[Any], Any], reach: float, corners: Any, **style: Any) -> None:
    """Broken at each jump, with a full dot at the value and an open one at a limit that is not."""
    corners = np.array([corner for corner in corners if abs(corner) < reach])
    sides = np.nextafter(corners[:, None], [-np.inf, np.inf])
    apart = ~np.isclose(function(sides), function(corners)[:, None], atol=1e-7)
    jumps = corners[apart.any(axis=1)]
    x = np.unique(np.r_[np.linspace(-reach, reach, 601), corners, sides.ravel()])
    ax.plot(x, np.where(np.isin(x, jumps), np.nan, function(x)), **style)
    dots = {"marker": "o", "markersize": 4, "linestyle": "none", "color": style["color"]}
    if len(jumps):
        ax.plot(sides[apart], function(sides[apart]), markerfacecolor="white", **dots)
        ax.plot(jumps, function(jumps), **dots)


def _corners(loss: Loss) -> list[float]:
    return list(map(exact_float, loss.family.fixed_form.breakpoints))


def _losses(ax: Any, named: Named, reach: float = 3.0) -> None:
    losses = [Loss(getattr(item, "loss", item)) for _, item in named]
    is_residual = losses[0].on == "residual"
    if not is_residual and not any(line.get_label() == "0–1" for line in ax.lines):
        ax.plot([-reach, 0, 0, reach], [1, 1, 0, 0], label="0–1", **_GUIDE)
    for (name, _), loss, style in zip(named, losses, _styles(ax), strict=False):
        _curve(ax, loss, reach, _corners(loss), label=_label(name, loss), **style)
    values = np.array([loss(np.linspace(-reach, reach, 61)) for loss in losses])
    top, bottom = min(values.max(), max(4.0, 1.5 * values[:, 20:41].max())), min(0.0, values.min())
    top = max(top, 1.0 - is_residual, bottom + 1e-9)
    ax.set(
        xlabel=rf"{'residual' if is_residual else 'margin'} $\alpha$", ylabel=r"$\varphi(\alpha)$", xlim=(-reach, reach)
    )
    ax.set_ylim(bottom - 0.04 * (top - bottom), top + 0.06 * (top - bottom))


def _conditional_risk(ax: Any, named: Named, eta: Any = (0.5, 0.7, 0.9), reach: float = 3.0) -> None:
    loss = Loss(getattr(item := _one(named), "loss", item))
    corners, lowest = np.unique([*_corners(loss), *np.negative(_corners(loss))]), math.inf
    for value, style in zip(np.ravel(eta).tolist(), _styles(ax), strict=False):
        if not 0 <= value <= 1:
            raise PsiboundError(f"η is a probability, and it is {value}.")

        def risk(scores: Any, value: float = value) -> Any:
            return value * loss(scores) + (1 - value) * loss(-scores)

        _curve(ax, risk, reach, corners, label=rf"$\eta = {value:g}$", **style)
        lowest = min(lowest, risk(np.linspace(-reach, reach, 61)).min())
    low, high = ax.get_ylim()
    top = min(high, lowest + 4 * (np.max(loss([-0.5, 0, 0.5])) - lowest) or high)
    ax.set(
        xlabel=r"score $\alpha$",
        ylabel=r"$C_\eta(\alpha)$",
        xlim=(-reach, reach),
        ylim=(max(low, lowest - 0.08 * (top - lowest)), top),
    )


def _least_risk(ax: Any, named: Named) -> None:
    psi, etas, styles = _psi_of(_one(named)), np.linspace(0, 1, 401), _styles(ax)
    ax.plot(etas, psi.least_risk(etas), label=r"$H(\eta)$", **next(styles))
    if "reject" not in psi.question.given:
        ax.plot(etas, psi.least_risk(etas, wrong_sign=True), label=r"$H^-(\eta)$", **next(styles))
    ax.set(xlabel=r"$\eta$", ylabel="least conditional risk", xlim=(0, 1))


def _transforms(ax: Any, named: Named, witness: Any = None) -> None:
    psis, styles = [_psi_of(item) for _, item in named], _styles(ax)
    for (name, _), psi in zip(named, psis, strict=True):
        psi.decided()
        thetas = np.linspace(0, float(psi.top), 401)
        ax.plot(
            thetas,
            psi(thetas),
            label=_label(name, psi.loss) if name or len(psis) > 1 else r"$\psi(\theta)$",
            **next(styles),
        )
    if len(psis) == 1:
        tilde = psi.tilde_at(thetas)
        if not np.allclose(tilde, psi(thetas), atol=1e-9):
            ax.plot(thetas[1:], np.ravel(tilde)[1:], label=r"$\tilde\psi(\theta)$", **next(styles))
    if witness is not None:
        found = _psi_of(_one(named)).witness(witness, 1e-6)
        regrets = [float(regret) for regret in found.regrets]
        ax.plot(
            regrets,
            psi(regrets),
            "o",
            color="black",
            markerfacecolor="white",
            clip_on=False,
            zorder=3,
            label="atoms of the witness",
        )
        ax.plot(
            float(found.excess_risk),
            found.excess_surrogate,
            "x",
            color="black",
            clip_on=False,
            zorder=4,
            label="witness",
        )
    ax.set(
        xlabel=r"excess risk $\theta$", ylabel="excess surrogate risk", xlim=(0, max(float(psi.top) for psi in psis))
    )


def _links(ax: Any, named: Named, reach: float = 3.0) -> None:
    scores = np.linspace(-reach, reach, 401)
    for (name, item), style in zip(named, _styles(ax), strict=False):
        found = item if isinstance(item, Link) else Link(_psi_of(item))
        ax.plot(scores, found(scores), label=_label(name, found.psi.loss) if name or len(named) > 1 else None, **style)
    ax.set(xlabel=r"score $\alpha$", ylabel=r"$q(\alpha)$", xlim=(-reach, reach))


def _modulus(ax: Any, named: Named) -> None:
    found, styles = _one(named), _styles(ax)
    found(0.5)  # it says which symbols need values
    distances = np.linspace(0, 2 * float(found.bound) * (1 - 1e-12), 81)
    values = found(distances)
    ax.plot(distances[np.isfinite(values)], values[np.isfinite(values)], label=r"$\delta(\epsilon)$", **next(styles))
    if constant := exact_float(found.quadratic_constant):
        ax.plot(
            distances, constant * distances**2, label=rf"$c\,\epsilon^2$, $c \approx {constant:.3g}$", **next(styles)
        )
    ax.set(xlabel=r"distance $\epsilon$", ylabel="modulus of convexity", xlim=(0, distances[-1]))


def _fixed_point(ax: Any, named: Named, **values: Any) -> None:
    function, star = _one(named).function(**values), _one(named)(**values)
    grid = 4 * star * np.linspace(1e-3, 1, 121) ** 2
    heights = np.array(list(map(function, grid.tolist())))
    ax.plot(grid, grid, label=r"$\epsilon$", **_GUIDE)
    ax.plot(grid, heights, label=r"$\Psi(\epsilon)$", **next(_styles(ax)))
    steps = [0.9 * grid[np.isfinite(heights)].max()]
    for _ in range(6):
        steps.append(function(steps[-1]))
    corners = np.repeat(steps, 2)
    ax.plot(corners[:-1], corners[1:], ":", color=_COLOURS[1], label="iteration")
    ax.plot(star, star, "o", color="black", label=rf"$\epsilon^* \approx$ {star:.3g}")
    ax.set(xlabel=r"$\epsilon$", xlim=(0, grid[-1]), ylim=(0, grid[-1]))
    ax.ticklabel_format(scilimits=(-2, 3), useMathText=True)


def _spectra(ax: Any, named: Named, count: int = 50) -> None:
    for (name, spectrum), style, marker in zip(named, _styles(ax), cycle("os^vD"), strict=False):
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
            1 + np.arange(len(values)), values, marker=marker, markersize=3, label=name and _label(name), **style
        )
    ax.set(xlabel="$j$", ylabel=r"eigenvalue $\lambda_j$")
    ax.xaxis.get_major_locator().set_params(integer=True)


def _bounds(ax: Any, named: Named, sizes: Any = None) -> None:
    def value(bound: Bound, size: int) -> float:
        if bound.at_size is None:
            raise PsiboundError("A bound that was read off one sample does not extend to other sizes.")
        try:
            return bound.at_size(size).value
        except TooFewPoints:
            return math.nan

    sizes = np.geomspace(1e2, 1e7, 21).round().tolist() if sizes is None else sizes
    for (name, bound), style in zip(named, _styles(ax), strict=False):
        label = name or (bound.theorem if len(bound.alternatives) < 2 else "best theorem")
        ax.loglog(sizes, [value(bound, size) for size in sizes], label=_label(label), **style)
    ax.set(xlabel="$n$", ylabel="bound")


def _studies(ax: Any, named: Named, on: str | None = None, bounds: Any = None) -> None:
    styles, on = _styles(ax), on or named[0][1].rate_of
    for (name, study), marker in zip(named, cycle("os^vD"), strict=False):
        study.rate(on=on)  # it says which quantities there are
        order, style = np.argsort(study.sizes), next(styles) | {"marker": marker, "markersize": 4}
        sizes, values = np.array(study.sizes)[order], study.measured[on][order]
        errors = 2 * values.std(axis=1) / math.sqrt(max(1, study.trials - 1))
        ax.plot(sizes, values.mean(axis=1), label=_label(name or "mean"), **style)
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
            ax.plot(sizes, study.bounds[name].typical[order], label=_label(name), **next(styles))
    words = on.replace("zero_one", "0–1").replace("_", " ")
    ax.set(
        xscale="log",
        yscale="log" if (values > 0).any() else "linear",
        xlabel="$n$",
        ylabel=words + " risk" * words.endswith("excess"),
    )


def _margins(ax: Any, named: Named, X: Any, y: Any) -> None:
    for (name, fit), style in zip(named, _styles(ax), strict=False):
        ax.ecdf(fit.margins(X, y), label=_label(name, fit.loss_) if name or len(named) > 1 else None, **style)
    ax.axvline(0, **_GUIDE)
    ax.set(
        xlabel="residual $y - f(x)$" if fit.loss_.on == "residual" else r"margin $y\,f(x)$",
        ylabel="share of the sample",
    )


def _boundary(ax: Any, named: Named, X: Any, y: Any) -> None:
    fit, points, labels = _one(named), np.asarray(X, float), np.ravel(y)
    if points.ndim != 2 or points.shape[1] != 2 or not hasattr(fit, "classes_"):
        raise PsiboundError("A decision boundary is of a fitted classifier with two features.")
    room = 0.08 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    axes = np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, 200).T
    grid: Any = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    names = list(getattr(X, "columns", []))
    scores = fit.decision_function(type(X)(grid, columns=names) if names else grid).reshape(200, 200)
    ax.contourf(*axes, scores > 0, levels=[0.5, 1.5], colors=["0.9"])
    if scores.min() < 0 < scores.max():
        ax.contour(*axes, scores, levels=[0], colors="black", linewidths=1.2)
    for label, marker, face, edge in zip(fit.classes_, "o^", ("white", _COLOURS[2]), _COLOURS[1:], strict=False):
        ax.scatter(
            *points[labels == label].T,
            s=14,
            marker=marker,
            facecolors=face,
            edgecolors=edge,
            linewidths=0.7,
            label=_label(f"{label:g}".replace("-", "−") if isinstance(label, np.number) else str(label)),
        )
    ax.set(xlabel=_label(str(names[0])) if names else "$x_1$", ylabel=_label(str(names[1])) if names else "$x_2$")


_KINDS: dict[str, tuple[Callable[..., None], str]] = {
    "loss": (_losses, "loss psi modulus"),
    "conditional_risk": (_conditional_risk, "loss psi"),
    "risk": (_least_risk, "loss psi"),
    "psi": (_transforms, "loss psi"),
    "link": (_links, "loss psi link"),
    "modulus": (_modulus, "modulus"),
    "fixed_point": (_fixed_point, "fixed_point"),
    "spectrum": (_spectra, "spectrum"),
    "bound": (_bounds, "bound"),
    "study": (_studies, "study"),
    "margins": (_margins, "margins"),
    "boundary": (_boundary, "margins"),
}
