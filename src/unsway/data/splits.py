"""Seeded train, validation and test splits that read no label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from unsway.data.items import Item
from unsway.errors import InputError
from unsway.seeding import seeded

MIN_QUESTIONS = 10
# A tenth of a small file measures nothing, so a held-out split takes more until it has this many.
ENOUGH_HELD_OUT = 100


@dataclass(frozen=True)
class Splits[T]:
    train: list[T]
    validation: list[T]
    test: list[T]


def split_questions(items: Iterable[Item], seed: int) -> Splits[Item]:
    """80/10/10 from 1,000 distinct questions up, 60/15/25 up to 400. Copies of a question stay together."""
    copies = defaultdict(list)
    for item in items:
        copies[_normalised(item.question)].append(item)
    if len(copies) < MIN_QUESTIONS:
        raise InputError(
            f"Splitting into train, validation and test needs at least {MIN_QUESTIONS} distinct questions, "
            f"and the data has {len(copies)}. Add questions, or leave out --data to use the bundled ones."
        )
    random = seeded("split", seed)
    questions = sorted(copies)
    random.shuffle(questions)

    def take(count: int) -> list[Item]:
        taken = [item for _ in range(count) for item in copies[questions.pop()]]
        random.shuffle(taken)
        return taken

    test = take(_held_out(len(copies), largest_share=0.25))
    validation = take(_held_out(len(copies), largest_share=0.15))
    return Splits(take(len(questions)), validation, test)


def _held_out(total: int, largest_share: float) -> int:
    return round(max(total / 10, min(total * largest_share, ENOUGH_HELD_OUT)))


def _normalised(question: str) -> str:
    """Without case, spacing and punctuation. Operators stay, so that 2+3 and 2*3 count as two questions."""
    return re.sub(r"[^\w+*/<>=^]", "", unicodedata.normalize("NFKC", question).casefold())
