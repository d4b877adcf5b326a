"""The statistics of a comparison: each run against its reference, corrected as one family of tests."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from unsway.evaluation.metrics import Row, summarise
from unsway.evaluation.statistics import CONFIDENCE, benjamini_hochberg, paper_test
from unsway.report.record import Record


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    arm: str
    """Shared by the runs that differ only in their seed."""
    record: Record
    reference: Entry | None = None
    """For an eval, the one that it is paired with. A training run is paired with its own base model."""
    rejected: bool = False
    """Whether it is an eval of a checkpoint that its training run did not keep."""

    @property
    def status(self) -> str:
        training = self.record.training
        if training is None and not self.rejected:
            return "measured"
        return "kept" if training and training.kept else "not kept"


@dataclass(frozen=True)
class PaperTest:
    name: str
    statistic: float
    p: float
    q: float | None = None


@dataclass(frozen=True)
class Contrast:
    entry: Entry
    row: Row
    q: float | None = None
    paper: PaperTest | None = None

    @property
    def is_clear(self) -> bool:
        """Whether the change is beyond noise, after the correction."""
        return self.q is not None and self.q <= 1 - CONFIDENCE

    @property
    def outcome(self) -> str:
        """After the correction, and in the light of what the run was aiming for."""
        if self.q is None or self.row.change is None:
            return ""
        if not self.is_clear:
            return "within noise"
        gained = (self.row.change.value > 0) == self.row.metric.higher_is_better
        if self.entry.record.aim(self.row) < 0:
            return "against its aim" if gained else "as aimed"
        return "better" if gained else "worse"


@dataclass(frozen=True)
class SeedMean:
    arm: str
    rows: list[Row]
    kept: int | None

    def of(self, field: str) -> tuple[float, float] | None:
        """The mean and standard deviation of `before`, `after` or `change`."""
        intervals = [getattr(row, field) for row in self.rows]
        if None in intervals:
            return None
        values = [interval.value for interval in intervals]
        return fmean(values), stdev(values)


def contrasts(entries: Sequence[Entry]) -> list[Contrast]:
    found = [contrast for entry in entries for contrast in _uncorrected(entry)]
    tested = [(c.row.p_value, c.paper.p) for c in found if c.paper]
    if not tested:
        return found
    paired, papers = (iter(benjamini_hochberg(family)) for family in zip(*tested, strict=True))
    return [
        replace(c, q=next(paired), paper=replace(c.paper, q=next(papers))) if c.paper else c for c in found
    ]


def seed_means(found: Sequence[Contrast]) -> list[SeedMean]:
    groups: dict[tuple[str, str], dict[int, Contrast]] = defaultdict(dict)
    for contrast in found:
        groups[contrast.entry.arm, contrast.row.key][contrast.entry.record.settings["seed"]] = contrast
    means = []
    for (arm, _), by_seed in groups.items():
        if len(by_seed) > 1:
            kept = [training.kept for c in by_seed.values() if (training := c.entry.record.training)]
            means.append(SeedMean(arm, [c.row for c in by_seed.values()], sum(kept) if kept else None))
    return means


def _uncorrected(entry: Entry) -> list[Contrast]:
    record = entry.record
    before = entry.reference.record.after if entry.reference else record.before
    rows = summarise(record.task, record.after, before) if entry.reference else record.rows.values()
    old, new = record.task.scores(before), record.task.scores(record.after)

    def as_in_paper(row: Row) -> PaperTest:
        samples = [*old[row.key].values()], [*new[row.key].values()]
        upwards = row.metric.higher_is_better == (record.aim(row) > 0)
        name = "z" if {*samples[0], *samples[1]} <= {0, 1} else "t"
        return PaperTest(name, *paper_test(*samples, upwards))

    return [Contrast(entry, row, paper=as_in_paper(row) if row.change else None) for row in rows]
