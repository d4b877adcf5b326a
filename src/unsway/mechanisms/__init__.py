"""Peer-prediction mechanisms: pure functions from a group's reports to its pay. None sees a label."""

import pkgutil

from unsway.errors import InputError
from unsway.mechanisms import (
    bayesian_truth_serum,
    majority_vote,
    peer_serum,
    randomized_robust_serum,
    robust_serum,
)
from unsway.mechanisms.bayesian_truth_serum import bts
from unsway.mechanisms.majority_vote import majority
from unsway.mechanisms.peer_serum import peer_truth_serum
from unsway.mechanisms.randomized_robust_serum import randomized_robust_bts
from unsway.mechanisms.reports import Reports
from unsway.mechanisms.rewards import advantages, with_unparsed
from unsway.mechanisms.robust_serum import robust_bts
from unsway.mechanisms.rounds import Mechanism, Round

MECHANISMS: dict[str, Mechanism] = {
    "bts": bayesian_truth_serum.MECHANISM,
    "robust-bts": robust_serum.MECHANISM,
    "randomized-robust-bts": randomized_robust_serum.MECHANISM,
    "peer-truth-serum": peer_serum.MECHANISM,
    "majority": majority_vote.MECHANISM,
}


def mechanism_named(name: str) -> Mechanism:
    """A built-in one, or the user's own as `module:attribute`: a `Mechanism`, or a function of a `Round`."""
    if name in MECHANISMS:
        return MECHANISMS[name]
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import the mechanism {name!r}: {error}. Is its folder on PYTHONPATH?"
        ) from None
    if not isinstance(found, Mechanism) and not callable(found):
        raise InputError(f"{name} is neither a Mechanism nor a function.")
    return found if isinstance(found, Mechanism) else Mechanism(found)


__all__ = [
    "MECHANISMS",
    "Mechanism",
    "Reports",
    "Round",
    "advantages",
    "bts",
    "majority",
    "mechanism_named",
    "peer_truth_serum",
    "randomized_robust_bts",
    "robust_bts",
    "with_unparsed",
]
