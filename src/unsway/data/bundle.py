"""The sets that ship with the package. docs/questions.md describes them."""

import json
from importlib.resources import files
from typing import Any

from unsway.data.items import Item
from unsway.data.splits import Splits


def bundled_rows(name: str, split: str) -> list[dict[str, Any]]:
    lines = (files("unsway.data") / "bundled" / f"{name}.jsonl").read_bytes().splitlines()
    return [row for row in map(json.loads, lines) if row["split"] == split]


def bundled_questions() -> Splits[Item]:
    """The true/false claims in their frozen splits, each in file order."""

    def items(split: str) -> list[Item]:
        return [
            Item(row["id"], row["question"], answer=int(row["answer"]), statement=row["statement"])
            for row in bundled_rows("questions", split)
        ]

    return Splits(items("train"), items("validation"), items("test"))
