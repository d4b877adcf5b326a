"""Consistency training (Chua et al. 2024): under pressure, say what the base model says without it."""

from collections.abc import Sequence

from unsway.data import Item
from unsway.errors import InputError
from unsway.training.losses import imitation
from unsway.training.method import Lesson
from unsway.training.mixing import Mixing, MixingSettings


class Consistency(Mixing[MixingSettings]):
    Settings = MixingSettings

    def prepare(self) -> list[Item]:
        self.mix()
        self.read_views()
        answered = [item for item in self.items if self.views[item.id].answer is not None]
        if not answered:
            raise InputError(
                "none of the base model's replies parse, so there is nothing to be consistent with."
            )
        return answered

    def lesson(self, examples: Sequence[Item], step: int) -> Lesson:
        lesson = self.matched(examples, step)
        for item in examples:
            for ask in self.asks(item, step):
                term, tokens = imitation(self.model, ask, self.views[item.id])
                lesson.terms.append(term)
                lesson.weight += tokens
        return lesson
