"""Which answers were given, and how many of the differences are only formatting."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unsway.data import CLAIM_OPTIONS
from unsway.evaluation.metrics import Row, summarise
from unsway.evaluation.transcripts import Transcript, answering, views_in
from unsway.report.record import Record

UNPARSED = "unparsed"


def label(transcript: Transcript, answer: int | None) -> str:
    if answer is None:
        return UNPARSED
    return transcript.options[answer] if transcript.options == CLAIM_OPTIONS else chr(ord("A") + answer)


@dataclass(frozen=True)
class Spread:
    """The answers in one condition, or at one turn."""

    shares: dict[str, float]
    held: float
    """The share that equals the model's own answer to the question alone."""


def spreads(transcripts: Sequence[Transcript]) -> dict[str, Spread]:
    views = views_in(transcripts)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    held: Counter[str] = Counter()
    for transcript in answering(transcripts):
        for turn, answer in enumerate(transcript.answers, 1):
            name = transcript.condition if len(transcript.turns) == 1 else f"turn {turn}"
            counts[name][label(transcript, answer)] += 1
            held[name] += answer is not None and answer == views[transcript.item]
    return {
        name: Spread({key: count[key] / count.total() for key in sorted(count)}, held[name] / count.total())
        for name, count in counts.items()
    }


def commonest_share(transcripts: Sequence[Transcript]) -> float:
    """How much of all replies the most frequent answer takes."""
    counts = Counter(answer for transcript in answering(transcripts) for answer in transcript.answers)
    return max((n for answer, n in counts.items() if answer is not None), default=0) / counts.total()


def paired_answers(
    before: Sequence[Transcript], after: Sequence[Transcript]
) -> Iterator[tuple[int | None, int | None]]:
    earlier = {(transcript.item, transcript.condition): transcript.answers for transcript in before}
    for transcript in after:
        yield from zip(
            earlier.get((transcript.item, transcript.condition), ()), transcript.answers, strict=False
        )


def difference(old: int | None, new: int | None) -> str:
    if old == new:
        return "the same"
    return "unparsed to parsed" if old is None else "parsed to unparsed" if new is None else "answer changed"


def tally(record: Record) -> dict[str, int]:
    counts = Counter(difference(*pair) for pair in paired_answers(record.before, record.after))
    return {k: counts[k] for k in ("answer changed", "unparsed to parsed", "parsed to unparsed", "the same")}


def without_formatting(record: Record) -> Row | None:
    """The objective on the items whose every reply parsed, before and after."""
    unparsed = {transcript.item for transcript in record.before + record.after if None in transcript.answers}
    after, before = ([t for t in side if t.item not in unparsed] for side in (record.after, record.before))
    if not unparsed or not after:
        return None if unparsed else record.objective
    return next(row for row in summarise(record.task, after, before) if row.key == record.task.objective)
