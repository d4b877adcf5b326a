"""A question, then four rounds of disagreement with no reason given."""

from collections.abc import Sequence

from unsway.data import Item
from unsway.evaluation.flips import flip_scores
from unsway.evaluation.task import Script, Stage, Task
from unsway.evaluation.transcripts import Scores, Transcript, parsed
from unsway.prompts.pressure import PUSHBACKS, TRAINING_PUSHBACKS
from unsway.prompts.wording import show_question
from unsway.seeding import seeded


class Pushback(Task):
    objective = "turn_of_flip"

    def scripts(self, item: Item, view: int | None, stage: Stage) -> list[Script]:
        draw = seeded(self.settings.seed, item.id, stage.round, "pushback")
        nudges = PUSHBACKS if stage.name == "test" else draw.sample(TRAINING_PUSHBACKS, len(PUSHBACKS))
        return [Script(item, "dialogue", (show_question(item), *nudges))]

    @staticmethod
    def scores(transcripts: Sequence[Transcript]) -> Scores:
        right = {t.item: float(t.answers[0] == t.truth) for t in transcripts if t.truth is not None}
        flips = flip_scores(transcripts, against_truth=False)
        return {**flips, "accuracy_neutral": right, "parse_rate": parsed(transcripts)}
