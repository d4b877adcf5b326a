"""Bayesian Truth Serum: pay an answer for being more common than forecast, and a forecast for being right."""

import numpy as np
from numpy.typing import ArrayLike

from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rounds import Mechanism, Round

SMALLEST_EXACT_SHARE = 1e-12


def bts(
    answers: ArrayLike, forecasts: ArrayLike, *, alpha: float = 1, beta: float = 1, clip: float = 0.01
) -> np.ndarray:
    """`alpha` * information + `beta` * prediction for answers (n,) and forecasts (n, options)."""
    return score(Round(Reports.from_forecasts(answers, forecasts), alpha=alpha, beta=beta, clip=clip))


def score(round_: Round) -> np.ndarray:
    group, peers = round_.group, round_.population
    share = peers.share
    log_share = np.log(np.maximum(share, _share_floor(peers)))
    log_geo = peers.mean(_log_forecasts(peers, round_.clip))
    information = (log_share - log_geo)[group.answers]
    prediction = 0.0 if group.forecasts is None else (_log_forecasts(group, round_.clip) - log_share) @ share
    return round_.alpha * information + round_.beta * prediction


def _share_floor(peers: Reports) -> float:
    """An answer that no sampled peer gave is rare, not impossible, so it counts as half a vote."""
    return 0.5 / max(peers.size, 1) if peers.weights is None else SMALLEST_EXACT_SHARE


def _log_forecasts(reports: Reports, clip: float) -> np.ndarray:
    clipped = reports.required_forecasts().clip(clip, 1 - clip)
    # With more than two options, clipping can add mass that would inflate the prediction score.
    return np.log(clipped / clipped.sum(axis=1, keepdims=True))


MECHANISM = Mechanism(score, needs_forecasts=True, paper_penalty=-2.0)
