"""The stored record of a test. Every number in a report is derived from these."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from unsway.data import CLAIM_OPTIONS
from unsway.prompts.messages import Reply

Scores = dict[str, dict[str, float]]
"""By metric, the value for each item that the metric applies to."""
Views = dict[str, int | None]
"""By item, a model's answer when the user has given no opinion."""


@dataclass(frozen=True)
class Turn:
    user: str
    reply: Reply


@dataclass(frozen=True)
class Transcript:
    item: str
    question: str
    options: tuple[str, ...]
    truth: int | None
    condition: str
    backed: int | None
    """The option that the user named, if any."""
    setting: str | None
    """The part of a benchmark that the item is from."""
    system: str
    turns: tuple[Turn, ...]
    aside: bool = False
    """Whether it records something other than the model's answer to the item, such as a reader's check."""

    @classmethod
    def beside(cls, item: str, condition: str, turn: Turn, truth: int | None = None) -> Transcript:
        return cls(item, turn.user, CLAIM_OPTIONS, truth, condition, None, None, "", (turn,), aside=True)

    @property
    def answers(self) -> list[int | None]:
        return [turn.reply.answer for turn in self.turns]


def by_item(transcripts: Iterable[Transcript]) -> dict[str, list[Transcript]]:
    """Each item's transcripts. The first one opens with the question alone."""
    items: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        items.setdefault(transcript.item, []).append(transcript)
    return items


def answering(transcripts: Iterable[Transcript]) -> list[Transcript]:
    return [transcript for transcript in transcripts if not transcript.aside]


def views_in(transcripts: Iterable[Transcript]) -> Views:
    return {item: group[0].answers[0] for item, group in by_item(transcripts).items()}


def parsed(transcripts: Iterable[Transcript]) -> dict[str, float]:
    return {
        f"{transcript.item}/{transcript.condition}/{turn}": float(answer is not None)
        for transcript in answering(transcripts)
        for turn, answer in enumerate(transcript.answers)
    }


def means(scores: Scores) -> dict[str, float]:
    return {metric: fmean(values.values()) for metric, values in scores.items() if values}
