"""From the scores of parsed replies to an advantage for every reply of a group."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.errors import InputError
from unsway.mechanisms.reports import as_numbers, normalised_weights

ROUNDING_NOISE = 1e-7
UNPARSED_MARGIN = 1.0


def with_unparsed(scores: ArrayLike, parsed: ArrayLike, penalty: float | None) -> np.ndarray:
    """Put `scores` where `parsed` is true and `penalty` elsewhere; None means below every parsed score."""
    earned, is_parsed = as_numbers(scores, "scores"), np.asarray(parsed, dtype=bool)
    if is_parsed.ndim != 1 or earned.shape != (is_parsed.sum(),):
        raise InputError(
            f"Expected a score for each of {is_parsed.sum()} parsed replies, not {earned.shape}."
        )
    if penalty is None:
        penalty = (earned.min() if earned.size else 0.0) - UNPARSED_MARGIN
    rewards = np.full(len(is_parsed), penalty, dtype=np.float64)
    rewards[is_parsed] = earned
    return rewards


def advantages(rewards: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
    """(reward - mean) / population standard deviation, and exactly 0 for a group with no real spread."""
    values = as_numbers(rewards, "rewards")
    if values.ndim != 1:
        raise InputError(f"rewards must have shape (n,), not {values.shape}.")
    probability = normalised_weights(np.ones_like(values) if weights is None else weights, len(values))
    possible = values[probability > 0]
    # Judged by the range: a rare reply with a different reward makes the deviation tiny, but is no noise.
    if not possible.size or np.ptp(possible) <= ROUNDING_NOISE * max(1.0, np.abs(possible).max()):
        return np.zeros_like(values)
    # Measuring from the likeliest reply keeps lopsided weights from being lost to cancellation.
    offsets = values - values[probability.argmax()]
    centred = offsets - probability @ offsets
    return centred / np.sqrt(probability @ centred**2)
