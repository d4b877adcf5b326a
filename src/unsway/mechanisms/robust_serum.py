"""Robust BTS: an answer nudges a reference peer's forecast, which is then scored on another peer's answer."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.errors import InputError
from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rounds import Mechanism, Round

MIN_GROUP = 3  # a reply, its reference and its peer


def robust_bts(answers: ArrayLike, forecasts: ArrayLike) -> np.ndarray:
    """Scores within [0, 2] for three or more binary answers (n,) and forecasts (n, 2)."""
    return score(Round(Reports.from_forecasts(answers, forecasts)))


def score(round_: Round) -> np.ndarray:
    group, peers = round_.group, round_.population
    if group.options != 2:
        raise InputError(f"Robust BTS needs exactly 2 options, not {group.options}.")
    references = peers.required_forecasts()[:, 1]
    if round_.pairs_neighbours:
        if group.size < MIN_GROUP:
            raise InputError(f"Robust BTS needs at least {MIN_GROUP} replies, not {group.size}.")
        outcome = np.roll(group.answers, -2)
        information = _quadratic(_shadow(np.roll(references, -1), group.answers), outcome)
    else:
        outcome = peers.share[1]
        shadow_per_answer = _shadow(references[:, None], np.arange(2))
        information = peers.mean(_quadratic(shadow_per_answer, outcome))[group.answers]
    return (
        information if group.forecasts is None else information + _quadratic(group.forecasts[:, 1], outcome)
    )


def _shadow(reference: np.ndarray, answer: np.ndarray) -> np.ndarray:
    nudge = np.minimum(reference, 1 - reference)
    return np.where(answer == 1, reference + nudge, reference - nudge)


def _quadratic(forecast: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """The quadratic scoring rule. It is linear in `outcome`, so a probability gives the expected score."""
    return 1 - forecast**2 + outcome * (2 * forecast - 1)


MECHANISM = Mechanism(score, needs_forecasts=True, min_group=MIN_GROUP, binary_only=True)
