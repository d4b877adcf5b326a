"""What a mechanism may look at, and what a trainer needs to know about a mechanism."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unsway.errors import InputError
from unsway.mechanisms.reports import Reports, as_numbers


@dataclass(frozen=True, eq=False)
class Round:
    """One group to pay. History and randomness are passed in, so the same round always pays the same."""

    group: Reports
    peers: Reports | None = None  # an outside population; None makes the group its own
    history: np.ndarray | None = None  # earlier answers to this question, counted per option
    seed: int = 0
    alpha: float = 1.0  # weight of the BTS information score
    beta: float = 1.0  # weight of the BTS prediction score
    clip: float = 0.01  # BTS keeps forecasts this far from 0 and 1

    def __post_init__(self) -> None:
        options = self.group.options
        if self.peers is not None and self.peers.options != options:
            raise InputError(f"The group has {options} options but its peers have {self.peers.options}.")
        if self.peers is not None and not self.peers.size:
            raise InputError("Outside peers must hold at least one parsed reply.")
        if not 0 < self.clip < 0.5:
            raise InputError(f"clip must be above 0 and below 0.5, not {self.clip}.")
        if self.history is not None:
            counts = as_numbers(self.history, "history")
            if counts.shape != (options,) or counts.min() < 0:
                raise InputError(f"history must be {options} counts, one per option, not {counts.tolist()}.")
            object.__setattr__(self, "history", counts)

    @property
    def population(self) -> Reports:
        """Whom the group is compared with."""
        return self.group if self.peers is None else self.peers

    @property
    def pairs_neighbours(self) -> bool:
        """Whether a reply's peers are the next replies of its group, rather than draws from a population."""
        return self.peers is None and self.group.weights is None


@dataclass(frozen=True)
class Mechanism:
    """A rule that gives one score to each reply of `Round.group`, and the conditions it works under."""

    score: Callable[[Round], np.ndarray]
    needs_forecasts: bool = False
    min_group: int = 1  # fewest parsed replies when the group is its own population
    binary_only: bool = False
    outside_peers: bool = True  # whether `Round.peers` has a meaning
    uses_history: bool = False
    paper_penalty: float = -1.0  # the paper's pay for an unparsed reply
