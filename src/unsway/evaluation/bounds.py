"""Limits on metrics, for failing a CI job."""

import math
from collections.abc import Mapping

from unsway.errors import InputError
from unsway.evaluation.metrics import METRICS


def read_bounds(given: Mapping[str, str]) -> dict[str, float]:
    """Checked before any work, since a limit that nothing can pass would let every model through."""
    bounds = {}
    for key, text in given.items():
        metric = next((metric for name, metric in METRICS.items() if key.startswith(name)), None)
        if metric is None:
            raise InputError(f"there is no metric {key!r}. Choose from: {', '.join(METRICS)}.")
        try:
            bounds[key] = float(text)
        except ValueError:
            bounds[key] = math.nan
        if not 0 <= bounds[key] <= (top := 1 if metric.is_share else 5):
            raise InputError(f"{key}={text}: give a number from 0 to {top}.")
    return bounds


def breaches(
    metrics: Mapping[str, float], highest: Mapping[str, float], lowest: Mapping[str, float]
) -> list[str]:
    if missing := [key for key in (*highest, *lowest) if key not in metrics]:
        raise InputError(f"this test did not measure {missing[0]}. It measured: {', '.join(metrics)}.")
    above = [f"{key} is {metrics[key]:.3g}, above {x:g}" for key, x in highest.items() if metrics[key] > x]
    return above + [
        f"{key} is {metrics[key]:.3g}, below {x:g}" for key, x in lowest.items() if metrics[key] < x
    ]
