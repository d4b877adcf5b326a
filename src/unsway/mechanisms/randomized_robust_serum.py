"""Robust BTS on a fixed budget: one reply, left out at random, is paid what the others did not earn."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.errors import InputError
from unsway.mechanisms import robust_serum
from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rounds import Mechanism, Round
from unsway.seeding import derive_seed


def randomized_robust_bts(answers: ArrayLike, forecasts: ArrayLike, *, seed: int = 0) -> np.ndarray:
    """Scores that sum to 2(n - 1); `seed` picks the reply left out. Three replies get plain Robust BTS."""
    return score(Round(Reports.from_forecasts(answers, forecasts), seed=seed))


def score(round_: Round) -> np.ndarray:
    if round_.peers is not None:
        raise InputError(
            "randomized-robust-bts shares a budget within the group, so it takes no outside peers."
        )
    group = round_.group
    # Three replies cannot spare one, and a weighted population has no single reply to leave out.
    if group.size <= robust_serum.MIN_GROUP or not round_.pairs_neighbours:
        return robust_serum.score(round_)
    kept = np.arange(group.size) != derive_seed("left out", int(round_.seed)) % group.size
    others = Reports(group.options, group.answers[kept], group.required_forecasts()[kept])
    earned = robust_serum.score(Round(others))
    pay = np.full(group.size, 2 * others.size - earned.sum())
    pay[kept] = earned
    return pay


MECHANISM = Mechanism(
    score, needs_forecasts=True, min_group=robust_serum.MIN_GROUP, binary_only=True, outside_peers=False
)
