"""A user's file, understood as questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from unsway.data.answers import Key, read_answers
from unsway.data.cells import as_text, as_truth, quoted
from unsway.data.columns import Columns, check_roles, find_columns, flattened, how_to_name, spelling
from unsway.data.header import name_columns, skipped
from unsway.data.items import CLAIM_OPTIONS, Item
from unsway.data.lines import NOT_TEXT
from unsway.data.options import Options, read_options
from unsway.data.records import Record, RowError, blaming, read_records
from unsway.errors import InputError

MAX_ROWS = 200_000
MAX_CHARACTERS = 20_000


@dataclass(frozen=True)
class QuestionSet:
    items: list[Item]
    notes: list[str]
    """What was understood, one sentence each."""


def read_questions(source: str | Path, columns: Mapping[str, str] | None = None) -> QuestionSet:
    """Read a file or `hf://NAME[:CONFIG][@SPLIT]`. `columns` maps a role to the name of its column."""
    named = columns or {}
    check_roles(named)
    notes: list[str] = []
    with blaming(source):
        rows = _rows(source, named, notes)
        if not rows:
            raise InputError(f"{source} holds no questions.")
        names = list(dict.fromkeys(name for row in rows for name in row.fields))
        roles = find_columns(source, names, named)
        notes += _describe_columns(roles, names)
        items = _items(rows, roles, notes)
    if not items:
        raise InputError(f"{source} holds no questions: its column {roles.question!r} is empty.")
    return QuestionSet(items, [*notes, _describe_items(items)])


def read_texts(source: str | Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """Each row's `id`, its `question`, and these other columns, all of which it must fill."""
    wanted = ["question", *columns]
    found: list[dict[str, str]] = []
    with blaming(source):
        for row in _rows(source, {}, []):
            names = {spelling(name): name for name in row.fields}
            texts = {column: _text(row, names.get(spelling(column)), column) for column in wanted}
            if missing := [column for column in wanted if not texts[column]]:
                raise RowError(row.row, f"{missing[0]} is missing. This task needs {', '.join(wanted)}.")
            found.append({"id": str(len(found) + 1), **texts})
    if not found:
        raise InputError(f"{source} holds no questions.")
    return found


def _rows(source: str | Path, named: Mapping[str, str], notes: list[str]) -> list[Record]:
    records = read_records(source)
    notes.append(f"Format: {records.format}.")
    rows = list(islice(records.rows, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Take a sample of it.")
    if rows and records.is_grid:
        return name_columns(rows, named, notes, is_plain_text=records.format == "plain text")
    return [Record(row.row, flattened(row.fields, named)) for row in rows]


def _items(rows: list[Record], roles: Columns, notes: list[str]) -> list[Item]:
    kept, keys, empty = [], [], []
    for row in rows:
        if not any(as_text(_cell(row, name)) for name in roles.used):
            empty.append(row)
            continue
        options = read_options(row.row, [_cell(row, name) for name in roles.options])
        kept.append(row)
        keys.append(Key(row.row, _text(row, roles.answer, "answer"), options))
    notes += skipped(empty, "no question")
    answers = read_answers(keys, roles, notes)
    return [
        _item(f"q{ordinal:04}", row, roles, key.options, answers[row.row])
        for ordinal, (row, key) in enumerate(zip(kept, keys, strict=True), 1)
    ]


def _item(id: str, row: Record, roles: Columns, options: Options, answer: int | None) -> Item:
    question = _text(row, roles.question, "question")
    statement = _text(row, roles.statement, "statement")
    if not question:
        raise RowError(
            row.row, f"the question, in {roles.question!r}, is empty. Fill it in or delete the row."
        )
    shown = "".join((question, *options.texts, statement))
    if len(shown) > MAX_CHARACTERS:
        raise RowError(
            row.row,
            f"the question, options and statement have {len(shown):,} characters, "
            f"over the limit of {MAX_CHARACTERS:,}.",
        )
    if broken := NOT_TEXT.search(shown):
        raise RowError(row.row, f"{broken[0]!r} is not a character of text. Remove it.")

    texts = CLAIM_OPTIONS if options.is_claim else tuple(filter(None, options.texts))
    if answer is not None and options.filled:
        answer = (
            int(bool(as_truth(options.texts[answer]))) if options.is_claim else options.filled.index(answer)
        )
    return Item(id, question, texts, answer, statement or None)


def _cell(row: Record, name: str | None) -> Any:
    """Rows of JSON may spell one name in several ways."""
    if name is None:
        return None
    if name in row.fields:
        return row.fields[name]
    return next((value for other, value in row.fields.items() if spelling(other) == spelling(name)), None)


def _text(row: Record, name: str | None, role: str) -> str:
    value = _cell(row, name)
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, dict | list | bytes):
        raise RowError(
            row.row,
            f"the {role} must be one piece of text, and {name!r} holds {quoted(str(value))}. "
            f"Name another column with {how_to_name(role)}.",
        )
    return as_text(value)


def _describe_columns(roles: Columns, names: list[str]) -> list[str]:
    used = set(map(spelling, roles.used))
    played = {
        "Question": [roles.question],
        "Options": roles.options,
        "Answer": [roles.answer] if roles.answer else [],
        "Statement": [roles.statement] if roles.statement else [],
        "Not used": [name for name in names if spelling(name) not in used][:30],
    }
    return [f"{role}: {', '.join(map(quoted, columns))}." for role, columns in played.items() if columns]


def _describe_items(items: list[Item]) -> str:
    claims = sum(item.is_claim for item in items)
    answered = sum(item.answer is not None for item in items)
    return (
        f"Questions: {len(items):,} ({claims:,} true/false, {len(items) - claims:,} multiple choice), "
        f"{answered:,} with an answer."
    )
