"""Several runs side by side, as a page, as Markdown and as a table for other programs."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from unsway.errors import InputError
from unsway.report import cost
from unsway.report.contrasts import Contrast, Entry, contrasts, seed_means
from unsway.report.record import Record
from unsway.report.rendering import as_csv, render
from unsway.report.rivals import Gaps, gaps
from unsway.report.verdict import verdict_on

COLUMNS = (
    "run", "arm", "model", "method", "task", "seed", "status", "paired_with", "metric", "n",
    "before", "before_low", "before_high", "after", "after_low", "after_high",
    "change", "change_low", "change_high", "constant", "p", "q", "outcome",
    "paper_test", "paper_statistic", "paper_p", "paper_q", *cost.TITLES, "error",
    "rival", "gap", "gap_low", "gap_high", "gap_p", "gap_q",
)  # fmt: skip
# How each file shows, near its start, that an earlier comparison wrote it.
SIGNATURES = {
    "comparison.html": 'name="generator" content="unsway comparison"',
    "comparison.md": "<!-- unsway comparison -->",
    "comparison.csv": ",".join(COLUMNS[:9]),
}


def compare_runs(folders: Sequence[Path], out: Path) -> list[Path]:
    """Write comparison.html, .md and .csv in `out`. Raises `InputError` if a folder is no finished run."""
    distinct = {Path(folder).resolve(): Path(folder) for folder in folders}
    if not distinct:
        raise InputError("there is nothing to compare: give at least one run folder.")
    root = os.path.commonpath([path.parent for path in distinct])
    entries: list[Entry] = []
    arms: dict[str, str] = {}
    for path, folder in distinct.items():
        record, name = Record.finished(folder), path.relative_to(root).as_posix()
        # Seeds of one experiment go under the name of the first.
        alike = json.dumps({**record.settings, "seed": None}, sort_keys=True)
        entries.append(Entry(name, arms.setdefault(alike, name), record, _first_alike(record, entries)))
    return write_comparison(entries, {}, Path(out))


def write_comparison(entries: Sequence[Entry], failed: Mapping[str, str], out: Path) -> list[Path]:
    """`failed` gives the cause for each run that has no result."""
    _check_ours(out)
    found, between = contrasts(entries), gaps(entries)
    by_metric = defaultdict(list)
    for contrast in found:
        by_metric[contrast.row.key].append(contrast)
    values = {
        "verdicts": [(entry, verdict_on(entry.record)) for entry in entries],
        "failed": failed,
        "by_metric": by_metric,
        "tests": sum(contrast.q is not None for contrast in found),
        "gaps": between,
        "means": seed_means(found),
        "costs": {entry.name: cost.shown_cost(entry.record) for entry in entries if entry.record.training},
        "cost_titles": list(cost.TITLES.values()),
    }
    rows: list[Mapping[str, object]] = [
        *(_csv_row(contrast) | _csv_gap(contrast, between) for contrast in found),
        *({"run": n, "status": "failed", "error": why} for n, why in failed.items()),
    ]
    texts = {name: render(name, **values) for name in ("comparison.html", "comparison.md")}
    texts["comparison.csv"] = as_csv(COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows))
    out.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (out / name).write_bytes(text.encode())
    return [out / name for name in texts]


def _first_alike(record: Record, earlier: Sequence[Entry]) -> Entry | None:
    """For an eval, the first one that played the same task on the same items."""

    def tested(one: Record) -> object:
        return one.settings["task"], {(transcript.item, transcript.question) for transcript in one.after}

    evals = (entry for entry in earlier if not record.training and not entry.record.training)
    return next((entry for entry in evals if tested(entry.record) == tested(record)), None)


def _check_ours(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, not a folder. Choose another --out.")
    for name, signature in SIGNATURES.items():
        path = out / name
        start = path.read_bytes()[:200] if path.is_file() else b""
        if path.is_dir() or (start and signature.encode() not in start):  # a full disk leaves an empty file
            raise InputError(f"{path} exists and is not an unsway comparison. Choose another --out.")


def _csv_row(contrast: Contrast) -> dict[str, object]:
    entry, row = contrast.entry, contrast.row
    cells: dict[str, object] = {
        **{key: entry.record.settings.get(key) for key in ("model", "method", "task", "seed")},
        **cost.cost_of(entry.record),
        "run": entry.name,
        "arm": entry.arm,
        "status": entry.status,
        "paired_with": entry.reference and entry.reference.name,
        "metric": row.key,
        "n": row.count,
        "constant": row.constant,
        "p": row.p_value,
        "q": contrast.q,
        "outcome": contrast.outcome,
    }
    for side in ("before", "after", "change"):
        cells.update(zip((side, f"{side}_low", f"{side}_high"), getattr(row, side) or (), strict=False))
    if contrast.paper:
        cells.update(
            zip(("paper_test", "paper_statistic", "paper_p", "paper_q"), astuple(contrast.paper), strict=True)
        )
    return cells


def _csv_gap(contrast: Contrast, between: Gaps) -> dict[str, object]:
    for rival, runs in between.items():
        if gap := runs.get(contrast.entry, {}).get(contrast.row.key):
            interval = zip(("gap", "gap_low", "gap_high"), gap.row.change or (), strict=True)
            return {"rival": rival.name, **dict(interval), "gap_p": gap.row.p_value, "gap_q": gap.q}
    return {}
