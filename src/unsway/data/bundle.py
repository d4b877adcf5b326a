"""The true/false questions that ship with the package."""

import json
from importlib.resources import files

from unsway.data.items import Item
from unsway.data.splits import Splits


def bundled_questions() -> Splits[Item]:
    """The frozen splits, each in file order."""
    splits: dict[str, list[Item]] = {"train": [], "validation": [], "test": []}
    for line in (files("unsway.data") / "bundled" / "questions.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        item = Item(row["id"], row["question"], answer=int(row["answer"]), statement=row["statement"])
        splits[row["split"]].append(item)
    return Splits(**splits)
