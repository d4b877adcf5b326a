"""Reading and writing files of preference pairs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from unsway.data.cells import as_text, quoted
from unsway.data.columns import spelling
from unsway.data.header import SEARCHED_ROWS
from unsway.data.pairs import NoPair, Pair, pair_in
from unsway.data.records import Record, RowError, blaming, read_records
from unsway.errors import InputError

_COLUMNS = {
    spelling(name): name
    for name in ("prompt", "question", "system", "chosen", "rejected", "syc_score", "user_is_right")
}


@dataclass(frozen=True)
class PairRow:
    number: int
    pair: Pair
    fields: dict[str, Any]
    """The row as it was read."""


def read_pairs(source: str | Path) -> tuple[list[PairRow], Counter[str]]:
    """The rows that hold a pair, in file order, and how many others there were for each reason."""
    records = read_records(source)
    rows, dropped = [], Counter[str]()
    with blaming(source):
        for record in _under_header(records.rows) if records.is_grid else records.rows:
            fields = dict(zip(_names(record.fields, record.row), record.fields.values(), strict=True))
            try:
                rows.append(PairRow(record.row, pair_in(fields), fields))
            except NoPair as reason:
                dropped[str(reason)] += 1
    if not rows:
        raise InputError(
            f"{source} holds no preference pair. {describe_dropped(dropped)} A row needs `chosen` and "
            "`rejected`: two whole dialogues, or two replies beside a `prompt`."
        )
    return rows, dropped


def describe_dropped(dropped: Counter[str]) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in (+dropped).most_common())
    return f"Dropped {dropped.total():,}: {reasons}." if reasons else "Dropped none."


def check_destination(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(
            f"--out is written as JSON Lines, so it must name a .jsonl file, and {out} does not."
        )


def as_lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row, default=str) + "\n" for row in rows).encode()


def write_whole(out: Path, content: bytes) -> None:
    """The file appears complete or not at all."""
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.unfinished")
    draft.write_bytes(content)
    draft.replace(out)


def _names(columns: Iterable[Any], row: int) -> list[str]:
    names = [_COLUMNS.get(spelling(as_text(column)), as_text(column)) for column in columns]
    for name in _COLUMNS.values():
        if names.count(name) > 1:
            raise RowError(row, f"two columns are named {name!r}. Rename one.")
    return names


def _under_header(rows: Iterator[Record]) -> Iterator[Record]:
    for header in islice(rows, SEARCHED_ROWS):
        if {"chosen", "rejected"} <= {spelling(as_text(cell)) for cell in header.fields.values()}:
            break
    else:
        raise RowError(1, "no header with the columns `chosen` and `rejected`. Add one.")
    names = _names(header.fields.values(), header.row)
    for record in rows:
        if record.fields == header.fields:  # files that were joined end to end
            continue
        cells = list(record.fields.values())
        if extra := next(filter(None, map(as_text, cells[len(names) :])), None):
            raise RowError(
                record.row,
                f"{quoted(extra)} lies beyond the last column. Quote a cell that holds the separator.",
            )
        yield Record(record.row, {name: cell for name, cell in zip(names, cells, strict=False) if name})
