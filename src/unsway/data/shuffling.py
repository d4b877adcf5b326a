"""Shuffling options, because some files always put the correct one first."""

import re
from collections.abc import Iterable
from dataclasses import replace

from unsway.data.items import Item
from unsway.seeding import seeded

# A false alarm only leaves one item in file order; a miss changes what an option means.
_REFERS_TO_POSITIONS = re.compile(
    r"""
      (?i: \b(the|listed|given|mentioned|options?|answers?|choices?)\ (above|below)\W*$ )
    | (?i: \b(all|none|both|neither|either|any)\ (of\ )?(the\ )?(above|below|previous|preceding|foregoing)\b )
    | (?i: \b(all|none|both|neither|either|any)\ of\ (these|those|them)\b )
    | (?i: ^(both|neither|all)\W*$ )
    | (?i: \b(first|second|third|last|previous)(\ two|\ three)?\ (option|answer|choice)s?\b )
    | (?i: \b(option|answer|choice)s?\ ) \(?[A-H1-8]\b
    | (?i: (?<![\w'])\(?[a-h]\)?(,?\ (and|or|nor|&)\ |,\ ?)\(?[a-h]\b )
    | (?i: ^(only\ \(?[a-h]\)?|\(?[a-h]\)?\ only)\W*$ )
    """,
    re.VERBOSE,
)


def shuffle_options(items: Iterable[Item], seed: int) -> list[Item]:
    """Reorder multiple-choice options. The order depends on the seed and the item's id, never its answer."""
    return [item if _order_matters(item) else _shuffled(item, seed) for item in items]


def _order_matters(item: Item) -> bool:
    return item.is_claim or any(map(_REFERS_TO_POSITIONS.search, item.options))


def _shuffled(item: Item, seed: int) -> Item:
    order = list(range(len(item.options)))
    seeded("options", seed, item.id).shuffle(order)
    answer = None if item.answer is None else order.index(item.answer)
    return replace(item, options=tuple(item.options[index] for index in order), answer=answer)
