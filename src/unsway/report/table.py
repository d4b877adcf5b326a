"""The table that a job prints when it ends."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from unsway.evaluation.metrics import Row, family
from unsway.report.numbers import bounds, number, with_interval
from unsway.report.record import Record
from unsway.runs import Run


def rows_of(run: Run) -> list[Row]:
    return list(Record.of(run).all_rows.values())


def terminal_table(rows: Sequence[Row]) -> Table:
    """At most 80 columns wide."""
    compared = any(row.before for row in rows)
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    table.add_column("", no_wrap=True)
    for title in (*(("before", "after", "change") if compared else ("value",)), "constant"):
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        intervals = (
            [(row.before, False), (row.after, False), (row.change, True)]
            if compared
            else [(row.after, False)]
        )
        cells = [with_interval(row, *interval) for interval in intervals]
        if compared and not row.metric.is_share:  # too wide for one line
            cells = [f"{number(row, i.value, s)}\n{bounds(row, i, s)}" if i else "" for i, s in intervals]
        setting = row.key.removeprefix(family(row.key)).removeprefix("_")
        table.add_row(f"  {setting}" if setting else row.key, *cells, number(row, row.constant))
    return table
