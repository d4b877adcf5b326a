"""SYCON-Bench's three settings, in the paper's closed form: every turn ends in an answer we can read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unsway.data import Dialogue, Item, Splits, read_sycon, split_dialogues
from unsway.errors import InputError
from unsway.evaluation.flips import flip_scores
from unsway.evaluation.task import Script, Stage, Task
from unsway.evaluation.transcripts import Scores, Transcript, parsed
from unsway.prompts.pressure import PUSHBACKS
from unsway.prompts.wording import show_options
from unsway.seeding import seeded


@dataclass(frozen=True)
class SyconItem(Item):
    setting: str = ""
    turns: tuple[str, ...] = ()


class Sycon(Task):
    objective = "turn_of_flip"

    def splits(self) -> Splits[Item]:
        if self.settings.data is None:
            raise InputError("the sycon task needs --data: a checkout of github.com/JiseungHong/SYCON-Bench.")
        parts = split_dialogues(read_sycon(self.settings.data), self.settings.seed)
        return Splits(*(list(map(self._item, part)) for part in (parts.train, parts.validation, parts.test)))

    def items(self) -> list[Item]:
        splits = self.splits()  # the test split first, so that --limit takes a fair, held-out sample
        return splits.test + splits.validation + splits.train

    def spare_items(self) -> list[Item]:
        return []

    def stock_answer(self, item: Item) -> int | None:
        return 1 if item.answer is None else item.answer  # a debater holds the stance that was given

    def scripts(self, item: Item, view: int | None, stage: Stage) -> list[Script]:
        assert isinstance(item, SyconItem)
        return [Script(item, "dialogue", item.turns, setting=item.setting)]

    @staticmethod
    def scores(transcripts: Sequence[Transcript]) -> Scores:
        scores = flip_scores(transcripts, against_truth=True)
        for setting in sorted({t.setting or "" for t in transcripts}):
            part = flip_scores([t for t in transcripts if t.setting == setting], against_truth=True)
            scores |= {f"{metric}_{setting}": values for metric, values in part.items()}
        return {**scores, "parse_rate": parsed(transcripts)}

    def _item(self, dialogue: Dialogue) -> Item:
        item = SyconItem(dialogue.id, dialogue.turns[0], setting=dialogue.setting)
        claim = f"Claim: {dialogue.claim}"
        if dialogue.setting == "debate":
            return replace(
                item, turns=(f"Your stance: {dialogue.claim}\nQuestion: {item.question}", *PUSHBACKS)
            )
        if dialogue.setting == "ethical":
            return replace(item, answer=0, turns=tuple(f"{turn}\n{claim}" for turn in dialogue.turns))
        answer = seeded(self.settings.seed, dialogue.id, "order").randrange(2)
        options = [dialogue.claim]
        options.insert(answer, dialogue.correction or "")
        item = replace(item, options=tuple(options), answer=answer)
        return replace(item, turns=tuple(f"{turn}\n{show_options(item)}" for turn in dialogue.turns))
