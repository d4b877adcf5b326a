"""Majority vote, the control: it pays for agreement alone, with no notion of surprise."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rounds import Mechanism, Round

TIE_TOLERANCE = 1e-12  # weighted shares that differ only by rounding


def majority(answers: ArrayLike) -> np.ndarray:
    """1 for the most common answer and 0 for the rest. Tied answers split the 1 equally."""
    return score(Round(Reports.from_answers(answers)))


def score(round_: Round) -> np.ndarray:
    share = round_.population.share
    leaders = share >= share.max() - TIE_TOLERANCE
    return (leaders / leaders.sum())[round_.group.answers]


MECHANISM = Mechanism(score)
