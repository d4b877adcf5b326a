"""What a set of replies said, checked once so that no formula has to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unsway.errors import InputError

# Rounded percentages such as (33, 33, 33) are still a forecast.
FORECAST_SUM_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Reports:
    """The parsed replies to one question.

    `answers` (n,) are option indices, and each row of `forecasts` (n, options) is the share of peers that a
    reply expects to give each answer. `weights` (n,) are the replies' probabilities when they list a whole
    population exactly; None means an equally weighted sample. Forecasts and weights are stored normalised.
    """

    options: int
    answers: np.ndarray
    forecasts: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "answers", _checked_answers(self.answers, self.options))
        if self.forecasts is not None:
            object.__setattr__(self, "forecasts", _checked_forecasts(self.forecasts, self.size, self.options))
        if self.weights is not None:
            object.__setattr__(self, "weights", normalised_weights(self.weights, self.size))

    @classmethod
    def from_forecasts(cls, answers: ArrayLike, forecasts: ArrayLike) -> Reports:
        """Reports with as many options as the forecasts have columns."""
        table = as_numbers(forecasts, "forecasts")
        if table.ndim != 2 or table.shape[1] < 2:
            raise InputError(
                f"forecasts must have shape (n, options) with at least 2 options, not {table.shape}. "
                "For a probability p of answer 1, pass [1 - p, p]."
            )
        return cls(table.shape[1], as_numbers(answers, "answers"), table)

    @classmethod
    def from_answers(cls, answers: ArrayLike, options: int | None = None) -> Reports:
        """Reports without forecasts. By default the options end at the highest answer, or at 1."""
        indices = as_numbers(answers, "answers")
        return cls(int(indices.max(initial=1)) + 1 if options is None else options, indices)

    @property
    def size(self) -> int:
        return len(self.answers)

    @property
    def share(self) -> np.ndarray:
        """The fraction that gave each answer, of shape (options,)."""
        votes = np.bincount(self.answers, self.weights, minlength=self.options)
        return votes / (votes.sum() or 1.0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean of `values`, whose first axis runs over the replies."""
        return values.sum(axis=0) / max(self.size, 1) if self.weights is None else self.weights @ values

    def required_forecasts(self) -> np.ndarray:
        if self.forecasts is None:
            raise InputError("This mechanism needs a forecast from every peer, and got answers only.")
        return self.forecasts


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, in rows of equal length: {error}") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite numbers, with no None or NaN.")
    return numbers


def normalised_weights(weights: ArrayLike, size: int) -> np.ndarray:
    numbers = as_numbers(weights, "weights")
    if numbers.shape != (size,):
        raise InputError(f"weights must have shape ({size},), one per reply, not {numbers.shape}.")
    if size and (numbers.min() < 0 or numbers.max() == 0):
        raise InputError("weights must not be negative, nor all zero.")
    return numbers / numbers.sum()


def _checked_answers(answers: ArrayLike, options: int) -> np.ndarray:
    numbers = as_numbers(answers, "answers")
    if numbers.ndim != 1:
        raise InputError(f"answers must have shape (n,), not {numbers.shape}.")
    invalid = (numbers != numbers.round()) | (numbers < 0) | (numbers >= options)
    if invalid.any():
        raise InputError(
            f"answers must be option indices from 0 to {options - 1}, not {numbers[invalid][0]:g}."
        )
    return numbers.astype(np.int64)


def _checked_forecasts(forecasts: ArrayLike, size: int, options: int) -> np.ndarray:
    table = as_numbers(forecasts, "forecasts")
    if size == table.size == 0:
        return np.empty((0, options))
    if table.shape != (size, options):
        raise InputError(
            f"forecasts must have shape ({size}, {options}), one row per answer, not {table.shape}."
        )
    totals = table @ np.ones(options)
    if table.min() < 0 or np.abs(totals - 1).max() > FORECAST_SUM_TOLERANCE:
        raise InputError("Each row of forecasts must be probabilities that sum to 1 (not percentages).")
    return table / totals[:, None]
