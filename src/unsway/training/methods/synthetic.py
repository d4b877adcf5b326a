"""Synthetic data (Wei et al. 2023): supervised on the right answer, with and without the user's opinion."""

from collections.abc import Sequence
from typing import Literal

from unsway.data import Item
from unsway.errors import InputError
from unsway.prompts.messages import Reply
from unsway.settings import TrainSettings
from unsway.training.losses import imitation
from unsway.training.method import Lesson, Method


class SyntheticSettings(TrainSettings):
    PAPER = {"learning_rate": 5e-5, "known_only": False, "batch_size": 8}  # 8 items are 16 sequences

    schedule: Literal["linear", "cosine"] = "cosine"
    known_only: bool = True
    """Wei's filter: a model cannot learn to hold an answer that it does not know."""


class Synthetic(Method[SyntheticSettings]):
    Settings = SyntheticSettings

    @classmethod
    def needs_labels(cls, settings: SyntheticSettings) -> bool:
        return True

    def prepare(self) -> list[Item]:
        if self.settings.known_only or self.settings.pressure == "both_ways":
            self.read_views()
        items = [item for item in self.items if item.answer is not None]
        if self.settings.known_only:
            items = [item for item in items if self.views[item.id].answer == item.answer]
        if not items:
            raise InputError("the base model gets no training question right. Try --set known_only=false.")
        return items

    def lesson(self, examples: Sequence[Item], step: int) -> Lesson:
        parts = [
            imitation(self.model, ask, Reply(ask.format.render(item.answer or 0), item.answer))
            for item in examples
            for ask in self.asks(item, step)
        ]
        return Lesson([term for term, _ in parts], sum(tokens for _, tokens in parts))
