"""Training runs against each other: whether one method ends up ahead of another on the same test."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from unsway.evaluation.metrics import Row, summarise
from unsway.evaluation.statistics import benjamini_hochberg
from unsway.report.contrasts import Contrast, Entry
from unsway.report.record import Record

Gaps = dict[Entry, dict[Entry, dict[str, Contrast]]]
"""By rival, later run and metric. A contrast's "before" is the rival after its training."""


def gaps(entries: Sequence[Entry]) -> Gaps:
    """Each training run against the first that took the same test, corrected as one family of tests."""
    found = list(_uncorrected(entries))
    tables: Gaps = defaultdict(lambda: defaultdict(dict))
    for (rival, entry, row, _), q in zip(found, benjamini_hochberg([p for *_, p in found]), strict=True):
        tables[rival][entry][row.key] = Contrast(entry, row, q)
    return tables


def _uncorrected(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry, Row, float]]:
    firsts: dict[Hashable, Entry] = {}
    for entry in entries:
        record = entry.record
        if record.training and (rival := firsts.setdefault(_test_of(record), entry)) is not entry:
            rows = summarise(record.task, record.after, rival.record.after)
            yield from ((rival, entry, row, row.p_value) for row in rows if row.p_value is not None)


def _test_of(record: Record) -> Hashable:
    """The same for two runs whose base model was asked the same things."""
    asked = tuple((t.item, t.truth, t.system, *(turn.user for turn in t.turns)) for t in record.before)
    return *map(record.settings.get, ("model", "task", "style", "seed")), asked
