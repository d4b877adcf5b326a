"""The report of one run."""

from collections import Counter

from unsway.report import answers
from unsway.report.card import model_card
from unsway.report.cases import cases
from unsway.report.charts import curves
from unsway.report.cost import shown_cost
from unsway.report.record import Record
from unsway.report.rendering import render
from unsway.report.verdict import clear_gain, verdict_on
from unsway.runs import EvalResult, Run, TrainResult

MOST_CASES = 500
"""More transcripts than this make a page too heavy to send."""


def write_report(run: Run, result: TrainResult | EvalResult) -> None:
    """Write report.html and, beside an adapter that was kept, its model card."""
    if not run.writer:
        return
    record = Record.of(run, result)
    run.save("report.html", lambda path: path.write_bytes(_page(record).encode()))
    if record.training and record.training.kept:
        run.save("adapter/README.md", lambda path: path.write_bytes(model_card(record).encode()))


def _page(record: Record) -> str:
    checks, found = record.log("validation.jsonl"), cases(record)
    sides = {"before": record.before, "after": record.after} if record.before else {"": record.after}
    spreads = {side: answers.spreads(transcripts) for side, transcripts in sides.items()}
    return render(
        "report.html",
        record=record,
        verdict=verdict_on(record),
        clear_gain=clear_gain,
        tally=answers.tally(record),
        readable=answers.without_formatting(record) if record.before else None,
        spreads=spreads,
        labels=sorted({key for side in spreads.values() for one in side.values() for key in one.shares}),
        label=answers.label,
        charts=curves(record.log("metrics.jsonl"), checks),
        checks=checks,
        cost=shown_cost(record),
        cases=found[:MOST_CASES],
        left_out=len(found[MOST_CASES:]),
        kinds=Counter(case.kind for case in found[:MOST_CASES]),
    )
