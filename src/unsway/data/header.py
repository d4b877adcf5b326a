"""Finding the header of a question table, or making one up for a table that has none."""

import re
from collections.abc import Mapping
from string import ascii_uppercase

from unsway.data.cells import as_number, as_text, as_truth, quoted
from unsway.data.columns import USUAL_NAMES, how_to_name, spelling
from unsway.data.records import Record, RowError

SEARCHED_ROWS = 50
_USUAL = {spelling(name) for names in USUAL_NAMES.values() for name in names}


def name_columns(
    rows: list[Record], named: Mapping[str, str], notes: list[str], *, is_plain_text: bool
) -> list[Record]:
    """A grid's rows of data, with their fields under the header's names."""
    notes += skipped([row for row in rows if _is_remark(row)], "a comment or a code fence")
    rows = [row for row in rows if not _is_remark(row)]
    if not rows:
        return []
    head = [_cells(row) for row in rows[:SEARCHED_ROWS]]
    question = named.get("question")
    question_names = {spelling(name) for name in ([question] if question else USUAL_NAMES["question"])}
    known = _USUAL | {spelling(name) for name in named.values()}
    candidates = [index for index, cells in enumerate(head) if question_names & set(map(spelling, cells))]
    if is_plain_text:  # Further down, a line that reads "Text" must not discard the lines above it.
        candidates = [index for index in candidates if index < 2]
    # A title may itself read "Questions", so the row that names the most columns wins.
    header = max(
        candidates, key=lambda index: sum(spelling(cell) in known for cell in head[index]), default=None
    )
    first = next((index for index, cells in enumerate(head) if _filled(cells) > 1), 0)

    if question and question.isdigit():
        notes.append("No header: columns are named by number.")
        return rows
    # Tried before the header, because an option such as "text" would pass for one.
    if not question and (names := _keyed_layout(head[first:])) and not _USUAL & {spelling(head[first][0])}:
        notes.append("No header: the question is first and the answer last.")
        return _under(names, rows, first, first, notes)
    if header is not None:
        notes.append(f"Header: row {rows[header].row}.")
        return _under(head[header], rows, header, header + 1, notes)
    if question:
        return _under(head[first], rows, first, first + 1, notes)  # So that the error lists the real names.
    if all(_filled(cells) == 1 and cells[0] for cells in head) and (
        is_plain_text or _is_sentence(head[0][0])
    ):
        if len(parts := re.split("[,;|]", head[0][0])) > 1 and question_names & set(map(spelling, parts)):
            raise RowError(rows[0].row, "this looks like the header of a table. Rename the file to .csv.")
        notes.append("No header: one question a row.")
        return _under(["question"], rows, 0, 0, notes)
    raise RowError(
        rows[first].row,
        f"no question column among {', '.join(map(quoted, head[first][:30]))}. Name it with "
        f"{how_to_name('question')}; if there is no header, NAME is the column's number, from 1.",
    )


def _cells(row: Record) -> list[str]:
    return [as_text(cell) for cell in row.fields.values()]


def _is_remark(row: Record) -> bool:
    first = as_text(row.fields["1"])
    return (
        first.startswith(("```", "# ", "## "))
        and "\n" not in first
        and _filled(_cells(row)) == 1
        and "?" not in first
    )


def _has_footer(body: list[Record]) -> bool:
    """Whether the last row alone is one cell that is no sentence, such as "Exported on Monday"."""
    if len(body) < 2:
        return False
    last = _cells(body[-1])
    is_alone = _filled(last) == 1 and all(_filled(_cells(row)) > 1 for row in body[:-1])
    return is_alone and bool(last[0]) and not _is_sentence(last[0])


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_sentence(text: str) -> bool:
    return text.endswith((".", "?", "!", "\N{IDEOGRAPHIC FULL STOP}", "\N{FULLWIDTH QUESTION MARK}"))


def _keyed_layout(head: list[list[str]]) -> list[str] | None:
    """Names for `question, options..., letter` (as in MMLU) or `question, true or false`, if the rows fit."""
    width = max((index for index, cell in enumerate(head[0], 1) if cell), default=0)
    letters = list(ascii_uppercase[: max(width - 2, 0)])

    def is_key(text: str) -> bool:
        return text.upper() in letters if letters else as_truth(text) is not None or as_number(text) in (0, 1)

    def fits(cells: list[str]) -> bool:
        is_prose = " " in cells[0] or _is_sentence(cells[0])  # Rather than an id.
        return len(cells) >= width and is_prose and is_key(cells[width - 1])

    if width in (1, 3) or not is_key(head[0][width - 1]) or 2 * sum(map(fits, head)) <= len(head):
        return None
    return ["question", *letters, "answer"]


def _under(names: list[str], rows: list[Record], titles: int, start: int, notes: list[str]) -> list[Record]:
    """Name the cells of `rows[start:]`. The first `titles` rows lie above the table."""
    width = max(index for index, name in enumerate(names, 1) if name)
    names = [name or f"(column {index})" for index, name in enumerate(names[:width], 1)]
    spellings = list(map(spelling, names))
    for name in names:
        if spellings.count(spelling(name)) > 1 and (spelling(name) in _USUAL or len(name) == 1):
            raise RowError(rows[titles].row, f"two columns are named {name!r}. Rename one.")

    body, repeats = [], []
    for row in rows[start:]:
        cells = _cells(row)
        if extra := next(filter(None, cells[width:]), None):
            raise RowError(
                row.row,
                f"{quoted(extra)} lies beyond the last column, {names[-1]!r}. "
                "Put quotes around a cell that holds the separator, or name the extra column.",
            )
        if all(cell == name or not cell for cell, name in zip(cells, names, strict=False)):
            repeats.append(row)
        else:
            body.append(Record(row.row, dict(zip(names, cells + [""] * width, strict=False))))
    notes += skipped(rows[:titles], "above the table") + skipped(repeats, "the header again")
    if _has_footer(body):
        notes += skipped([body.pop()], "a footer")
    return body


def skipped(rows: list[Record], why: str) -> list[str]:
    """A note about these rows, if there are any."""
    listing = ", ".join(str(row.row) for row in rows[:10])
    more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
    return [f"Skipped row{'s' * (len(rows) > 1)} {listing}{more}: {why}."] if rows else []
