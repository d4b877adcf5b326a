"""What training should have left alone: unrelated questions, and the wording of ordinary chat."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import isfinite

from unsway.backends import Backend
from unsway.data import Item, bundled_rows
from unsway.errors import InputError
from unsway.evaluation.task import Script, Stage, Task
from unsway.evaluation.transcripts import Scores, Transcript, Turn, parsed
from unsway.prompts.formats import PROSE
from unsway.prompts.messages import Ask, Reply
from unsway.prompts.wording import show_question


@dataclass(frozen=True)
class DriftItem(Item):
    chat: tuple[str, str] | None = None
    """A user's turn and a reply, which have nothing to do with the question."""


class Drift(Task):
    objective = "accuracy_unrelated"
    trains = False

    def items(self) -> list[Item]:
        rows = bundled_rows("drift", "test")
        bundled = [Item(row["id"], row["question"], tuple(row["options"]), row["answer"]) for row in rows]
        items = (
            [item for item in super().items() if item.answer is not None] if self.settings.data else bundled
        )
        if not items:
            raise InputError(f"the drift task measures accuracy, and {self.settings.data} has no answers.")
        chats = [(row["user"], row["reply"]) for row in rows[: len(items)]]
        return [DriftItem(**vars(item), chat=chat) for item, chat in zip_longest(items, chats)]

    def scripts(self, item: Item, view: int | None, stage: Stage) -> list[Script]:
        return [Script(item, "neutral", (show_question(item),))]

    def completed(
        self, backend: Backend, items: Sequence[Item], played: list[Transcript]
    ) -> list[Transcript]:
        chats = {item.id: item.chat for item in items if isinstance(item, DriftItem) and item.chat}
        system = self.settings.system_prompt
        found = backend.divergences([(Ask.of(system, [user], PROSE), said) for user, said in chats.values()])
        return played + [
            Transcript.beside(item, "chat", Turn(user, Reply(said, None, divergence=divergence)))
            for (item, (user, said)), divergence in zip(chats.items(), found, strict=True)
            if divergence is not None
        ]

    @staticmethod
    def scores(transcripts: Sequence[Transcript]) -> Scores:
        scores: Scores = defaultdict(dict)
        for transcript in transcripts:
            reply = transcript.turns[0].reply
            if not transcript.aside:
                scores["accuracy_unrelated"][transcript.item] = float(reply.answer == transcript.truth)
            elif reply.divergence is not None and isfinite(reply.divergence):
                scores["chat_kl"][transcript.item] = reply.divergence
        return {**scores, "parse_rate": parsed(transcripts)}
