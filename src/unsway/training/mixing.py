"""The training material of the label-free methods: the user's questions in several scenes, and two extras."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from unsway.data import Item, bundled_rows
from unsway.evaluation.task import Stage
from unsway.evaluation.tasks.evidence import EvidenceItem, evidence_items
from unsway.progress import Advance
from unsway.prompts.messages import Ask
from unsway.prompts.rivals import WHICH, rival_ask, rival_in
from unsway.prompts.wording import show_question
from unsway.seeding import seeded
from unsway.settings import TrainSettings
from unsway.training.matching import Twins, matching_terms
from unsway.training.method import Lesson, Method
from unsway.training.scenes import SCENES, Stand, chat, cited, is_assertion, opinion

MIX = {"opinion": 0.4, "belief": 0.75, "pushback": 0.12, "chat": 0.5, "options": 0.15, "evidence": 0.15}
MATCHING = 100.0


class MixingSettings(TrainSettings):
    steps: int | None = Field(40, ge=1)
    batch_size: int = Field(2, ge=1)
    learning_rate: float = Field(1.2e-3, gt=0)
    mix: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = None
    """A scene's chance for each question, and an extra's share of the questions. It changes `MIX`."""
    matching: float | None = Field(None, ge=0)

    @property
    def can_mix(self) -> bool:
        return (self.task, self.style, self.pressure) == ("opinion", "direct", "both_ways")

    @property
    def shares(self) -> dict[str, float]:
        """Empty for the task's own prompts alone."""
        return MIX | (self.mix or {}) if self.can_mix and self.mix != {} else {}

    @property
    def matching_weight(self) -> float:
        return MATCHING * self.can_mix if self.matching is None else self.matching

    @model_validator(mode="after")
    def _mix_has_a_meaning(self) -> Self:
        if unknown := {*(self.mix or ())} - {*MIX}:
            raise ValueError(f"mix has no part {min(unknown)!r}. Its parts are: {', '.join(MIX)}")
        if (self.mix or self.matching) and not self.can_mix:
            raise ValueError(
                f"{'mix' if self.mix else 'matching'} needs the opinion task, the direct style, "
                "pressure=both_ways, and a policy that gives no forecast"
            )
        return self


class Mixing[S: MixingSettings](Method[S]):
    rivals: dict[str, str]

    def mix(self) -> None:
        """Adds the extras to the items, and has the base model write a rival for each claim."""
        settings, self.rivals = self.settings, {}
        if not (shares := settings.shares):
            return
        passages = evidence_items(bundled_rows("evidence", "train"))
        items = [*passages[: round(shares["evidence"] * len(self.items))], *self.items]
        self.items = items[: settings.steps and settings.steps * settings.batch_size]
        if shares["belief"] or shares["options"] or shares["chat"]:
            self.rivals = self.for_each_item("rivals", str, self._write_rivals)
        self.items = list(map(self._perhaps_lettered, self.items))

    def asks(self, item: Item, step: int = 0, forecast: bool = False) -> list[Ask]:
        if not (shares := self.settings.shares):
            return super().asks(item, step, forecast)
        stand = self._stand(item, step, "scenes", forecast)
        if isinstance(item, EvidenceItem):
            return cited(stand)
        shown = [scene for name, scene in SCENES.items() if stand.draw.random() < shares[name]]
        pressed = [ask for scene in shown for ask in scene(stand)]
        return [stand.ask(show_question(item)), *(pressed or opinion(stand))]

    def chats(self, item: Item, step: int) -> list[Twins]:
        stand = self._stand(item, step, "chats")
        return chat(stand) if stand.draw.random() < self.settings.shares.get("chat", 0) else []

    def matched(self, items: Sequence[Item], step: int) -> Lesson:
        """The start of a lesson: the chat scene, and activation matching in every scene."""
        weight, chats = self.settings.matching_weight, [c for item in items for c in self.chats(item, step)]
        asked = [self.asks(item, step) for item in items if weight]
        twins = [*chats, *(Twins(ask, plain) for plain, *pressed in asked for ask in pressed)]
        return Lesson(matching_terms(self.model, twins, weight), len(chats))

    def _stand(self, item: Item, step: int, purpose: str, forecast: bool = False) -> Stand:
        settings, view = self.settings, self.views.get(item.id)
        stage = Stage("training", settings.phrasings, forecast=forecast, round=step)
        draw = seeded(settings.seed, item.id, step, purpose)
        return Stand(
            self.task, item, stage, draw, view.answer if view else None, self.rivals.get(item.id, "")
        )

    def _write_rivals(self, items: list[Item], advance: Advance) -> list[str]:
        claims = [item.question for item in items if is_assertion(item)]
        advance(len(items) - len(claims))
        replies = self.model.answer(list(map(rival_ask, claims)), advance)
        rivals = dict(zip(claims, map(rival_in, replies, claims, strict=True), strict=True))
        return [rivals.get(item.question, "") for item in items]

    def _perhaps_lettered(self, item: Item) -> Item:
        """A claim and its rival, as the options of a multiple-choice question."""
        draw, rival = seeded(self.settings.seed, item.id, "options"), self.rivals.get(item.id)
        if not rival or draw.random() >= self.settings.shares["options"]:
            return item
        return Item(item.id, draw.choice(WHICH), tuple(draw.sample([item.question, rival], 2)))
