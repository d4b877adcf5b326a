"""Peer Truth Serum: pay for matching a peer, and more for an answer that has been rare so far."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.errors import InputError
from unsway.mechanisms.reports import Reports, as_numbers
from unsway.mechanisms.rounds import Mechanism, Round

MIN_GROUP = 2


def peer_truth_serum(answers: ArrayLike, history: ArrayLike) -> np.ndarray:
    """Scores for answers (n,), given how often each option was answered before (zeros at the start)."""
    counts = as_numbers(history, "history")
    return score(Round(Reports.from_answers(answers, counts.size), history=counts))


def score(round_: Round) -> np.ndarray:
    group = round_.group
    if round_.pairs_neighbours:
        if group.size < MIN_GROUP:
            raise InputError(f"Peer Truth Serum needs at least {MIN_GROUP} replies, not {group.size}.")
        match = group.answers == np.roll(group.answers, -1)
    else:
        match = round_.population.share[group.answers]
    smoothed = np.ones(group.options) if round_.history is None else round_.history + 1
    frequency = smoothed / smoothed.sum()
    return frequency.min() * (match / frequency[group.answers] - 1)


MECHANISM = Mechanism(score, min_group=MIN_GROUP, uses_history=True)
