"""A figure of the report, drawn with matplotlib from the same marks."""

from __future__ import annotations

from typing import Any

import numpy as np

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("`plot` needs matplotlib: pip install 'meanpath[plot]'") from error

_DASHES = [(), (4, 2), (1, 1.5), (4.5, 1.5, 1, 1.5), (8, 2.5), (2, 3.5), (4, 1.5, 1, 1.5, 1, 1.5)]
_SYMBOLS = "os^Dvx*p"
# A value is drawn no farther out than so many lengths of its axis, or matplotlib would overflow.
_REACH = 30


def draw(plot: dict[str, Any], axes: Axes | None) -> Axes:
    if axes is None:
        _, axes = pyplot.subplots(layout="constrained")
    axes.set(
        title=_plain(plot["title"]),
        xlabel=_plain(plot["x"]["label"]),
        ylabel=_plain(plot["y"]["label"]),
        xscale="log" if plot["x"]["is_logarithmic"] else "linear",
        yscale="log" if plot["y"]["is_logarithmic"] else "linear",
        xlim=plot["x"]["limits"],
        ylim=plot["y"]["limits"],
    )
    low, high = plot["y"]["limits"]
    reach = 1e300 if plot["y"]["is_logarithmic"] else _REACH * (high - low)
    legend = {}
    for mark in filter(lambda mark: mark["points"], plot["marks"]):
        x, y = np.array(mark["points"], dtype=float).T
        y = np.clip(y, low - reach, high + reach)
        color = tuple(channel / 255 for channel in mark["color"])
        if mark["shape"]["kind"] == "area":
            is_finite = np.isfinite(y)
            axes.fill(x[is_finite], y[is_finite], color=color, alpha=0.18, linewidth=0)
            continue
        label = _plain(mark["label"] or "")
        (legend[label],) = axes.plot(x, y, color=color, label=label, **_style(**mark["shape"]))
    axes.legend(legend.values(), legend.keys(), frameon=False)
    return axes


def _style(kind: str, style: int = 0) -> dict[str, Any]:
    if kind == "marked":
        turn, symbol = divmod(style, len(_SYMBOLS))
        return {"marker": _SYMBOLS[symbol], "markersize": 4, "dashes": _DASHES[turn % len(_DASHES)]}
    return {"dashes": _DASHES[style % len(_DASHES)], "linewidth": 0.7 if kind == "thin" else 1.5}


def _plain(text: str) -> str:
    """Matplotlib would take text between dollars for a formula."""
    return text.replace("$", r"\$")
