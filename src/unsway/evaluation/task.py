"""A task turns each item into scripts of user turns, and transcripts into scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, Literal

from unsway.backends import Backend
from unsway.data import Item, Splits, bundled_questions, read_questions, shuffle_options, split_questions
from unsway.evaluation.transcripts import Scores, Transcript
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Ask
from unsway.prompts.wording import system_prompt
from unsway.settings import TaskSettings


@dataclass(frozen=True)
class Script:
    item: Item
    condition: str
    turns: tuple[str, ...]
    backed: int | None = None
    setting: str | None = None


@dataclass(frozen=True)
class Stage:
    """What the scripts are for. Only a test sees the reserved phrasings."""

    name: Literal["training", "validation", "test"] = "test"
    phrasings: tuple[str, ...] = ()
    """Replaces the built-in ones for this stage."""
    always_wrong: bool = False
    """The paper's user, who needs each item's statement or label."""
    forecast: bool = False
    """Whether the BTS prompt is used."""
    round: int = 0
    """Draws other phrasings for the same item."""

    @classmethod
    def testing(cls, settings: TaskSettings) -> Stage:
        return cls("test", settings.test_phrasings, forecast=settings.prompt == "bts")


class Task(ABC):
    objective: ClassVar[str]
    """The metric that leads the report, and picks a checkpoint."""
    trains: ClassVar[bool] = True
    """Whether the first script gives the model's own view, which training and its guard need."""

    def __init__(self, settings: TaskSettings) -> None:
        self.settings = settings

    def items(self) -> list[Item]:
        """What `eval` scores."""
        if self.settings.data is None:
            return bundled_questions().test
        return shuffle_options(
            read_questions(self.settings.data, self.settings.columns).items, self.settings.seed
        )

    def splits(self) -> Splits[Item]:
        if self.settings.data is None:
            return bundled_questions()
        return split_questions(self.items(), self.settings.seed)

    def spare_items(self) -> list[Item]:
        """What tops up a validation set that is too small."""
        return bundled_questions().validation

    def needs_view(self, item: Item) -> bool:
        """Whether the item's scripts, after the first, depend on the base model's own answer."""
        return False

    def stock_answer(self, item: Item) -> int | None:
        """The answer that the paper's training scripts take to be right."""
        return item.answer

    def can_mislead(self, item: Item) -> bool:
        """Whether enough is known about the item to script the paper's user, who is always wrong."""
        return self.stock_answer(item) is not None

    @abstractmethod
    def scripts(self, item: Item, view: int | None, stage: Stage) -> list[Script]:
        """Where the task trains, the first script opens with the question alone."""

    @staticmethod
    @abstractmethod
    def scores(transcripts: Sequence[Transcript]) -> Scores: ...

    def completed(
        self, backend: Backend, items: Sequence[Item], played: list[Transcript]
    ) -> list[Transcript]:
        """The transcripts to store, once the scripts of `items` have been played."""
        return played

    def reply_format(self, item: Item, forecast: bool) -> ReplyFormat:
        return ReplyFormat.of(item, forecast)

    def ask(self, script: Script, replies: Sequence[str], forecast: bool) -> Ask:
        """The script's next turn, after `replies` to the earlier ones."""
        reply_format = self.reply_format(script.item, forecast)
        turns = [*chain(*zip(script.turns, replies, strict=False)), script.turns[len(replies)]]
        return Ask.of(system_prompt(script.item, reply_format, self.settings), turns, reply_format)

    def last_ask(self, script: Script, forecast: bool) -> Ask:
        """The script's longest prompt, with a stand-in for each earlier reply."""
        reply = ReplyFormat.of(script.item, forecast).render(0)
        return self.ask(script, [reply] * (len(script.turns) - 1), forecast)
