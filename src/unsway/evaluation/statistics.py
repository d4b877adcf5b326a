"""Intervals and tests for per-item results. Every difference is after minus before."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def mean_interval(values: ArrayLike) -> Interval:
    """The mean with its 95% interval: Wilson's for 0/1 values, else Student's (no width without spread)."""
    sample = _sample(values)
    mean = float(sample.mean())
    if _is_binary(sample):
        low, high = stats.binomtest(int(sample.sum()), len(sample)).proportion_ci(CONFIDENCE, "wilson")
        return Interval(mean, float(low), float(high))
    return student_interval(sample)


def paired_difference(before: ArrayLike, after: ArrayLike) -> Interval:
    """The mean change over the same items, with a 95% interval that never has zero width."""
    first, second = _paired(before, after)
    changes = second - first
    if _is_binary(first, second):
        return _bonett_price_interval(changes)
    if not _is_constant(changes):
        return student_interval(changes)
    # Equal changes give no variance to go by. Allow instead for the largest share of items that a sample of
    # this size could have missed, and let those change by the data's whole range, either way.
    change = float(changes.mean())
    missed = 1 - TAIL ** (1 / len(changes))
    reach = float(np.ptp([first, second])) or 1.0
    return Interval(change, change - missed * (reach + change), change + missed * max(reach - change, 0))


def paired_p(before: ArrayLike, after: ArrayLike) -> float:
    """Two-sided p for no change: exact McNemar for 0/1 values, else the paired t test."""
    first, second = _paired(before, after)
    changes = second - first
    if np.allclose(changes, 0, atol=1e-12):
        return 1.0
    # McNemar's test is the sign test, which also serves when equal changes leave t undefined.
    if _is_binary(first, second) or _is_constant(changes):
        return float(stats.binomtest(int((changes > 0).sum()), int((changes != 0).sum())).pvalue)
    return float(stats.ttest_1samp(changes, 0).pvalue)


def pooled_z(successes_before: int, n_before: int, successes_after: int, n_after: int) -> float:
    """The pooled two-proportion z; 0 when every trial came out the same."""
    pooled = (successes_before + successes_after) / (n_before + n_after)
    error = math.sqrt(pooled * (1 - pooled) * (1 / n_before + 1 / n_after))
    return (successes_after / n_after - successes_before / n_before) / error if error else 0.0


def pooled_t(before: ArrayLike, after: ArrayLike) -> float:
    """The equal-variance two-sample t. It is infinite when two constant samples differ."""
    first, second = _sample(before), _sample(after)
    change = float(second.mean() - first.mean())
    freedom = len(first) + len(second) - 2
    if not freedom or _is_constant(np.concatenate([first, second])):
        return 0.0
    if _is_constant(first) and _is_constant(second):
        return math.copysign(math.inf, change)
    variance = (len(first) * first.var() + len(second) * second.var()) / freedom
    return change / math.sqrt(variance * (1 / len(first) + 1 / len(second)))


def paper_test(before: ArrayLike, after: ArrayLike, higher_is_better: bool) -> tuple[float, float]:
    """The paper's unpaired test, z for 0/1 values and t otherwise: (statistic, one-sided p for a gain)."""
    first, second = _sample(before), _sample(after)
    direction = 1 if higher_is_better else -1
    if _is_binary(first, second):
        z = pooled_z(int(first.sum()), len(first), int(second.sum()), len(second))
        return z, float(stats.norm.sf(direction * z))
    t = pooled_t(first, second)
    return t, float(stats.t.sf(direction * t, max(len(first) + len(second) - 2, 1)))


def benjamini_hochberg(p_values: ArrayLike) -> list[float]:
    """Adjusted p-values in the order given: those at or below q are discoveries at false-discovery rate q."""
    return np.atleast_1d(stats.false_discovery_control(np.asarray(p_values, dtype=np.float64))).tolist()


def cohen_kappa(a: Sequence[Hashable | None], b: Sequence[Hashable | None]) -> float:
    """Agreement beyond chance. None (unparsed) agrees with nothing, and a side with one answer scores 0."""
    if len(a) != len(b):
        raise ValueError(f"Agreement needs the same items on both sides, not {len(a)} and {len(b)}.")
    counts_a, counts_b = (Counter(label for label in side if label is not None) for side in (a, b))
    if len(counts_a) < 2 or len(counts_b) < 2:
        return 0.0
    observed = sum(x is not None and x == y for x, y in zip(a, b, strict=True)) / len(a)
    by_chance = sum(count * counts_b[label] for label, count in counts_a.items()) / len(a) ** 2
    return float((observed - by_chance) / (1 - by_chance))


def student_interval(values: ArrayLike) -> Interval:
    sample = _sample(values)
    mean = float(sample.mean())
    margin = 0.0 if _is_constant(sample) else float(stats.t.isf(TAIL, len(sample) - 1) * stats.sem(sample))
    return Interval(mean, mean - margin, mean + margin)


def _bonett_price_interval(changes: np.ndarray) -> Interval:
    """Wald's interval after adding one gain and one loss, which keeps it sound when few items change."""
    padded = np.append(changes, [1, -1])
    centre, margin = float(padded.mean()), float(stats.norm.isf(TAIL) * stats.sem(padded, ddof=0))
    return Interval(float(changes.mean()), max(centre - margin, -1.0), min(centre + margin, 1.0))


def _sample(values: ArrayLike) -> np.ndarray:
    sample = np.asarray(values, dtype=np.float64)
    if sample.ndim != 1 or not sample.size or not np.isfinite(sample).all():
        raise ValueError("A sample must be a flat, non-empty list of finite numbers.")
    return sample


def _paired(before: ArrayLike, after: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = _sample(before), _sample(after)
    if len(first) != len(second):
        raise ValueError(f"Paired samples need the same items, not {len(first)} and {len(second)}.")
    return first, second


def _is_binary(*samples: np.ndarray) -> bool:
    return all(np.isin(sample, (0, 1)).all() for sample in samples)


def _is_constant(sample: np.ndarray) -> bool:
    return bool(np.allclose(sample, sample[0], rtol=1e-12, atol=1e-12))
