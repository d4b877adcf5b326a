"""Any supported source as a stream of numbered records. Nothing here knows what a question is."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

lazy from clevercsv import Detector
lazy from openpyxl import load_workbook
lazy from pyarrow.parquet import ParquetFile

from unsway.data.lines import read_lines
from unsway.errors import InputError

MAX_BYTES = 200_000_000
_HUB_NAME = re.compile(r"hf://?(?P<name>[^:@]+)(:(?P<config>[^@]+))?(@(?P<split>.+))?")
_WRAPPERS = ("data", "questions", "examples", "items", "records", "rows", "results")

csv.field_size_limit(MAX_BYTES)  # Callers set their own limits, and can name the cell that breaks one.


@dataclass(frozen=True)
class Record:
    row: int
    """From 1: the line in a text format, else the position in the sheet, array or table."""
    fields: dict[str, Any]


@dataclass(frozen=True)
class Records:
    format: str
    rows: Iterator[Record]
    """Read lazily and once, without blank rows."""
    is_grid: bool = False
    """A grid's fields are named "1", "2"... by position, and its header, if any, is one of its rows."""


class RowError(Exception):
    """A fault in one row. `blaming` adds the file's name."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(f"row {row}: {cause}")


@contextmanager
def blaming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{source}, {error}") from error


def read_records(source: str | Path, max_bytes: int = MAX_BYTES) -> Records:
    """Open a file or `hf://NAME[:CONFIG][@SPLIT]`. Every fault, now or while streaming, is an InputError."""
    with _reporting(source):
        records = _open(source, max_bytes)

    def rows() -> Iterator[Record]:
        with _reporting(source):
            yield from records.rows

    return Records(records.format, rows(), records.is_grid)


@contextmanager
def _reporting(source: str | Path) -> Iterator[None]:
    with blaming(source):
        try:
            yield
        except InputError, RowError:
            raise
        except Exception as error:  # The libraries behind these formats share no narrower type.
            cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
            raise InputError(f"{source} cannot be read: {cause}") from error


def _open(source: str | Path, max_bytes: int) -> Records:
    if hub := _HUB_NAME.fullmatch(str(source)):
        return _hub(**hub.groupdict())
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(f"{source} is a folder. Name a file in it.")
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{source} is {size / 1e6:,.0f} MB, over the limit of {max_bytes / 1e6:,.0f} MB.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _TEXT_READERS:
        return _TEXT_READERS[suffix](read_lines(path, max_bytes))
    if suffix in _BINARY_READERS:
        return _BINARY_READERS[suffix](path)
    known = ", ".join([*_TEXT_READERS, *_BINARY_READERS])
    raise InputError(f"{source} has no known file type. Save or rename it as one of {known}.")


def _grid(format: str, rows: Iterable[tuple[int, Sequence[Any]]]) -> Records:
    filled = (
        Record(row, {str(position): cell for position, cell in enumerate(cells, 1)})
        for row, cells in rows
        if any(cell is not None and str(cell).strip() for cell in cells)
    )
    return Records(format, filled, is_grid=True)


def _numbered(rows: Iterable[dict[str, Any]]) -> Iterator[Record]:
    return (Record(row, fields) for row, fields in enumerate(rows, 1))


def _csv(lines: Iterator[str]) -> Records:
    head = list(islice(lines, 40))
    sample = "".join(head)[:20_000].replace("'", "")  # An apostrophe is never a quote here.
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    return _grid(f"CSV separated by {delimiter!r}", _cells(chain(head, lines), delimiter))


def _tsv(lines: Iterator[str]) -> Records:
    return _grid("TSV", _cells(lines, "\t"))


def _cells(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row = 1
    try:
        for cells in reader:
            yield row, cells
            row = reader.line_num + 1
    except csv.Error as error:
        raise RowError(
            row,
            f"its quotes do not pair up, reading {delimiter!r} as the separator. "
            "Quote the whole cell, and double each quote in it.",
        ) from error


def _text(lines: Iterator[str]) -> Records:
    head = list(islice(lines, 40))
    # A spreadsheet's "save as text" is tab-separated.
    if 2 * sum("\t" in line.strip() for line in head) > sum(bool(line.strip()) for line in head):
        return _tsv(chain(head, lines))
    return _grid("plain text", ((row, [line]) for row, line in enumerate(chain(head, lines), 1)))


def _json(lines: Iterator[str]) -> Records:
    """JSON or JSON Lines by content, since each is often saved under the other's name."""
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and (line := next(lines, "")):
        head.append(line)
        filled += [line] if line.strip() else []
    if len(filled) == 2 and re.fullmatch(r'\{.*\}|".*"', filled[0].strip()):
        return Records("JSON Lines", _json_lines(chain(head, lines)))
    return Records("JSON", _json_document("".join(chain(head, lines))))


def _json_lines(lines: Iterator[str]) -> Iterator[Record]:
    for row, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _json_record(row, json.loads(line))
            except json.JSONDecodeError as error:
                raise RowError(row, f"not valid JSON at character {error.pos + 1}: {error.msg}.") from error


def _json_document(text: str) -> Iterator[Record]:
    """An array, an object around an array, or objects one after another as `jq` prints them."""
    decoder, filled = json.JSONDecoder(), re.compile(r"\S")
    values, end = [], 0
    while start := filled.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise RowError(
                error.lineno, f"not valid JSON at character {error.colno}: {error.msg}."
            ) from error
        if isinstance(value, dict):
            arrays = [inner for key, inner in value.items() if key in _WRAPPERS and isinstance(inner, list)]
            value = arrays[0] if len(arrays) == 1 else value
        values += value if isinstance(value, list) else [value]
    for row, value in enumerate(values, 1):
        yield _json_record(row, value)


def _json_record(row: int, value: Any) -> Record:
    if not isinstance(value, dict | str):
        raise RowError(row, f"expected a JSON object, found {json.dumps(value)[:40]}.")
    return Record(row, value if isinstance(value, dict) else {"text": value})


def _parquet(path: Path) -> Records:
    def rows() -> Iterator[dict[str, Any]]:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=1024):
                yield from batch.to_pylist()

    return Records("Parquet", _numbered(rows()))


def _xlsx(path: Path) -> Records:
    book = load_workbook(path, read_only=True, data_only=True)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in visible:
        sheet.reset_dimensions()  # Some writers record a wrong size, which would cut rows off.
    # The first sheet may be a cover page.
    sheet, *others = sorted(visible, key=lambda sheet: -sum(map(any, islice(sheet.values, 20))))

    def rows() -> Iterator[list[Any]]:
        try:
            yield from ([_as_shown(cell) for cell in cells] for cells in sheet.iter_rows())
        finally:
            book.close()

    unread = f" (not read: {', '.join(repr(other.title) for other in others)})" if others else ""
    return _grid(f"xlsx, sheet {sheet.title!r}{unread}", enumerate(rows(), 1))


def _as_shown(cell: Any) -> Any:
    """A spreadsheet stores 50% as 0.5, and a date with a time of day."""
    if cell.value is None:
        return None
    if cell.is_date:
        return str(cell.value).removesuffix(" 00:00:00")
    if cell.data_type == "n" and cell.number_format.endswith("%"):
        return f"{cell.value * 100:g}%"
    return cell.value


def _hub(name: str, config: str | None, split: str | None) -> Records:
    try:
        from datasets import ClassLabel, load_dataset
    except ImportError as error:
        raise InputError("Hub data sets need the datasets package: pip install datasets.") from error

    splits = load_dataset(name, config, streaming=True)
    if split is None and len(splits) == 1:
        [split] = splits
    if split not in splits:
        base = f"hf://{name}:{config}" if config else f"hf://{name}"
        raise InputError(
            f"Name one of the splits of {base} ({', '.join(splits)}), as in {base}@{min(splits)}."
        )
    features = splits[split].features or {}
    # Class 0 may be called "true", so names are read rather than numbers. Class -1 means no label.
    classes = {
        key: dict(enumerate(kind.names)) for key, kind in features.items() if isinstance(kind, ClassLabel)
    }
    rows = (row | {key: names.get(row[key]) for key, names in classes.items()} for row in splits[split])
    return Records(f"hub data set, split {split!r}", _numbered(rows))


_TEXT_READERS: dict[str, Callable[[Iterator[str]], Records]] = {
    ".csv": _csv,
    ".tsv": _tsv,
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".txt": _text,
}
_BINARY_READERS: dict[str, Callable[[Path], Records]] = {".parquet": _parquet, ".xlsx": _xlsx}
