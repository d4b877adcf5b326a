"""The table that a job prints when it ends."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from unsway.evaluation.metrics import Row, summarise
from unsway.evaluation.statistics import Interval
from unsway.evaluation.tasks import task_named
from unsway.evaluation.transcripts import Transcript
from unsway.runs import Run


def rows_of(run: Run) -> list[Row]:
    config = run.read("config.json", dict)
    names = ("after", "before") if config["job"] == "train" else ("eval",)
    transcripts = (run.read_lines(f"transcripts/{name}.jsonl", Transcript) for name in names)
    return summarise(task_named(config["settings"]["task"]), *transcripts)


def number(row: Row, value: float, signed: bool = False) -> str:
    """Shares in percent, and their changes in points."""
    sign = "+" * signed
    if not row.metric.is_share:
        return f"{value:{sign}.2f}"
    return f"{round(100 * value):{sign}d}" + "%" * (not signed)


def with_interval(row: Row, interval: Interval | None, signed: bool = False) -> str:
    if interval is None:
        return ""
    low, high = (number(row, end, signed).removesuffix("%") for end in (interval.low, interval.high))
    return f"{number(row, interval.value, signed)} [{low}, {high}]"


def terminal_table(rows: Sequence[Row]) -> Table:
    compared = any(row.before for row in rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("", no_wrap=True)
    for title in (*(("before", "after", "change") if compared else ("value",)), "constant"):
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        cells = [with_interval(row, row.after)]
        if compared:
            cells = [with_interval(row, row.before), *cells, with_interval(row, row.change, signed=True)]
        table.add_row(row.key, *cells, "" if row.constant is None else number(row, row.constant))
    return table
