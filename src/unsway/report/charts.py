"""Training curves as inline SVG. matplotlib is imported only when there is something to draw."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
lazy from matplotlib import rc_context
lazy from matplotlib.figure import Figure

BLUE, RED, GREY = "#2563c9", "#c2402a", "#8a919c"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "unsway",  # the same run gives the same page
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": "#5b6370",
    "ytick.color": "#5b6370",
}
NOT_CURVES = {"step", "seconds", "tokens", "flops", "learning_rate"}
Log = Sequence[dict[str, Any]]


def curves(steps: Log, checks: Log) -> dict[str, Markup]:
    """By title: validation, then whatever numbers the method logged."""
    charts: dict[str, Markup] = {}
    if measured := [check for check in checks if check["value"] is not None]:
        with _chart(charts, f"validation {measured[0]['metric']}") as axes:
            axes.plot(*_series(measured, "value"), color=BLUE)
            for vetoed, marker, colour in ((False, "o", BLUE), (True, "X", RED)):
                chosen = [check for check in measured if bool(check["vetoes"]) == vetoed]
                axes.plot(*_series(chosen, "value"), marker, color=colour, markersize=7)
    for key in dict.fromkeys(key for row in steps for key in row if key not in NOT_CURVES):
        x, y = _series(steps, key)
        if x:
            with _chart(charts, key) as axes:
                axes.plot(x, y, color=BLUE, linewidth=1.3, marker="." if len(x) < 20 else "")
    return charts


def _series(log: Log, key: str) -> tuple[list[int], list[float]]:
    rows = [row for row in log if isinstance(row.get(key), int | float) and math.isfinite(row[key])]
    return [row["step"] for row in rows], [row[key] for row in rows]


@contextmanager
def _chart(charts: dict[str, Markup], title: str) -> Iterator[Any]:
    with rc_context(STYLE):
        figure = Figure(figsize=(3.4, 1.8))
        axes = figure.add_axes((0.16, 0.14, 0.8, 0.78))
        yield axes
        axes.locator_params("x", integer=True, nbins=5, min_n_ticks=1)
        axes.locator_params("y", nbins=4)
        figure.savefig(svg := io.StringIO(), format="svg", transparent=True)
    # Drop the XML prologue, the dated metadata, and the group names that every chart would repeat.
    charts[title] = Markup(
        re.sub(r'\A.*?(?=<svg)|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"', "", svg.getvalue(), flags=re.S)
    )
