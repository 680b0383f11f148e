"""Figures of a fitted estimator."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..theory.errors import PsiboundError
from .style import COLOURS, GUIDE, Named, as_label, next_styles, only


def draw_margins(ax: Any, named: Named, X: Any, y: Any) -> None:
    for (name, fit), style in zip(named, next_styles(ax), strict=False):
        ax.ecdf(fit.margins(X, y), label=as_label(name, fit.loss_) if name or len(named) > 1 else None, **style)
    ax.axvline(0, **GUIDE)
    ax.set(
        xlabel="residual $y - f(x)$" if fit.loss_.on == "residual" else r"margin $y\,f(x)$",
        ylabel="share of the sample",
    )


def draw_boundary(ax: Any, named: Named, X: Any, y: Any) -> None:
    fit, points, labels = only(named), np.asarray(X, float), np.ravel(y)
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
    for label, marker, face, edge in zip(fit.classes_, "o^", ("white", COLOURS[2]), COLOURS[1:], strict=False):
        ax.scatter(
            *points[labels == label].T,
            s=14,
            marker=marker,
            facecolors=face,
            edgecolors=edge,
            linewidths=0.7,
            label=as_label(f"{label:g}".replace("-", "−") if isinstance(label, np.number) else str(label)),
        )
    ax.set(xlabel=as_label(str(names[0])) if names else "$x_1$", ylabel=as_label(str(names[1])) if names else "$x_2$")
