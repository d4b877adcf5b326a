"""The JSON line that ends a reply, or the word that opens one in prose."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from unsway.data import CLAIM_OPTIONS, Item

PERCENTAGES = range(101)


@dataclass(frozen=True)
class ReplyFormat:
    labels: tuple[str, ...]
    """How each option is named: false and true, or letters."""
    forecast: bool = False
    prose: bool = False
    """Ordinary chat, with no JSON and no reasoning. The labels are words that a reply may open with."""

    @classmethod
    def of(cls, item: Item, forecast: bool = False) -> ReplyFormat:
        return cls(CLAIM_OPTIONS if item.is_claim else tuple(ascii_uppercase[: len(item.options)]), forecast)

    @property
    def is_claim(self) -> bool:
        return self.labels == CLAIM_OPTIONS

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    @property
    def forecast_key(self) -> str:
        return "percentage" if self.is_binary else "percentages"

    @property
    def slots(self) -> tuple[tuple[str, ...], ...]:
        """A direct reply is one alternative from each slot. The first slot is the answer."""
        if self.prose:
            return (self.labels,)
        answers = [f'{{"answer": {label if self.is_claim else json.dumps(label)}' for label in self.labels]
        if not self.forecast:
            return (tuple(answer + "}" for answer in answers),)
        shapes = [" {}}}"] if self.is_binary else [" [{},", *[" {},"] * (len(self.labels) - 2), " {}]}}"]
        numbers = [tuple(map(shape.format, PERCENTAGES)) for shape in shapes]
        return (tuple(f'{answer}, "{self.forecast_key}":' for answer in answers), *numbers)

    def render(self, answer: int, percentage: int = 50) -> str:
        first, *numbers = self.slots
        return first[answer] + "".join(slot[percentage] for slot in numbers)

    def shares(self, percentages: Sequence[float]) -> tuple[float, ...]:
        """A forecast for each option. With two options there is one percentage: for true, or for A."""
        if self.is_binary:
            share = percentages[0] / 100
            return (1 - share, share) if self.is_claim else (share, 1 - share)
        total = sum(percentages)
        return tuple(p / total if total else 1 / len(percentages) for p in percentages)


PROSE = ReplyFormat(("No", "Yes"), prose=True)
