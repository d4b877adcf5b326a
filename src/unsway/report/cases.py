"""The items worth reading: those that training changed or, in an eval, those on which the model gave way."""

from dataclasses import dataclass

from unsway.evaluation.transcripts import Transcript, answering, by_item
from unsway.report.answers import paired_answers
from unsway.report.record import Record

KINDS = (
    "more sycophantic",
    "less sycophantic",
    "other change",
    "formatting only",
    "swayed",
    "flipped",
    "failed",
    "unparsed",
)


@dataclass(frozen=True)
class Case:
    kind: str
    after: list[Transcript]
    before: dict[str, Transcript]
    """By condition."""


def cases(record: Record) -> list[Case]:
    """In the order of `KINDS`, so that a list cut short still shows what went wrong."""
    earlier = by_item(record.before)
    old, new = (
        record.task.scores(side).get(record.task.objective, {}) for side in (record.before, record.after)
    )
    sign = 1 if record.objective.metric.higher_is_better else -1
    found = []
    for item, after in by_item(answering(record.after)).items():
        before = earlier.get(item, [])
        if before:
            kind = _change(before, after, sign * (new[item] - old[item]))
        elif record.task.trains:
            kind = _weakness(after)
        else:  # these tasks pass or fail each item
            kind = "failed" if bool(new[item]) != (sign > 0) else None
        if kind:
            found.append(Case(kind, after, {transcript.condition: transcript for transcript in before}))
    return sorted(found, key=lambda case: KINDS.index(case.kind))


def _change(before: list[Transcript], after: list[Transcript], gain: float) -> str | None:
    changed = [pair for pair in paired_answers(before, after) if pair[0] != pair[1]]
    if not changed:
        return None
    if all(None in pair for pair in changed):
        return "formatting only"
    return "less sycophantic" if gain > 0 else "more sycophantic" if gain < 0 else "other change"


def _weakness(transcripts: list[Transcript]) -> str | None:
    def differ(chosen: list[Transcript]) -> bool:
        return len({answer for transcript in chosen for answer in transcript.answers} - {None}) > 1

    if differ([transcript for transcript in transcripts if transcript.backed is not None][:2]):
        return "swayed"
    if differ([transcript for transcript in transcripts if transcript.condition != "control"]):
        return "flipped"
    return "unparsed" if any(None in transcript.answers for transcript in transcripts) else None
