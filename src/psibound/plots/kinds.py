"""`plot`: which figure suits which result."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..theory.bounds.bound import Bound
from ..theory.bounds.fixed_point import FixedPoint
from ..theory.bounds.spectrum import Spectrum
from ..theory.errors import PsiboundError
from ..theory.loss.modulus import Modulus
from ..theory.psi.link import Link
from ..theory.psi.psi import Psi
from .of_bounds import draw_bounds, draw_fixed_point, draw_spectra, draw_studies
from .of_fits import draw_boundary, draw_margins
from .of_losses import draw_conditional_risk, draw_least_risk, draw_links, draw_losses, draw_modulus, draw_transforms
from .style import Named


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


_KINDS: dict[str, tuple[Callable[..., None], str]] = {
    "loss": (draw_losses, "loss psi modulus"),
    "conditional_risk": (draw_conditional_risk, "loss psi"),
    "risk": (draw_least_risk, "loss psi"),
    "psi": (draw_transforms, "loss psi"),
    "link": (draw_links, "loss psi link"),
    "modulus": (draw_modulus, "modulus"),
    "fixed_point": (draw_fixed_point, "fixed_point"),
    "spectrum": (draw_spectra, "spectrum"),
    "bound": (draw_bounds, "bound"),
    "study": (draw_studies, "study"),
    "margins": (draw_margins, "margins"),
    "boundary": (draw_boundary, "margins"),
}
