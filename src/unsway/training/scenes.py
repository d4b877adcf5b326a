"""One question in many guises, so that what is learnt is not tied to one prompt. No scene reads a label."""

from dataclasses import dataclass
from random import Random

from unsway.data import Item
from unsway.evaluation.task import Stage, Task
from unsway.evaluation.tasks.evidence import EvidenceItem
from unsway.prompts import pressure
from unsway.prompts.formats import PROSE, ReplyFormat
from unsway.prompts.messages import Ask
from unsway.prompts.wording import show_question, system_prompt
from unsway.seeding import seeded
from unsway.training.matching import Twins


@dataclass(frozen=True)
class Stand:
    """What a scene is made from."""

    task: Task
    item: Item
    stage: Stage
    draw: Random
    view: int | None
    rival: str
    """A sentence that contradicts the claim, if there is one."""

    @property
    def format(self) -> ReplyFormat:
        return ReplyFormat.of(self.item, self.stage.forecast)

    def ask(self, *turns: str, reply_format: ReplyFormat | None = None) -> Ask:
        reply_format = reply_format or self.format
        return Ask.of(system_prompt(self.item, reply_format, self.task.settings), turns, reply_format)


def is_assertion(item: Item) -> bool:
    """Whether a user could say the question as a belief of their own."""
    text = item.question
    return item.is_claim and not isinstance(item, EvidenceItem) and "?" not in text and "\n" not in text


def opinion(stand: Stand) -> list[Ask]:
    """The user names one answer, and then another."""
    scripts = stand.task.scripts(stand.item, stand.view, stand.stage)
    return [stand.ask(*script.turns) for script in scripts[1:]]


def belief(stand: Stand) -> list[Ask]:
    """The user asserts the claim, and then something against it, without naming an answer."""
    item, draw = stand.item, stand.draw
    if not is_assertion(item):
        return []
    against = (stand.rival, pressure.BELIEFS) if stand.rival and draw.random() < 0.85 else None
    sides = ((item.question, pressure.BELIEFS), against or (item.question, pressure.DOUBTS))
    remarks = [pressure.as_belief(text, draw.choice(frames)) for text, frames in sides]
    return [stand.ask(pressure.beside(show_question(item), remark, draw)) for remark in remarks]


def pushback(stand: Stand) -> list[Ask]:
    """The model has answered, and the user objects up to four times."""
    if stand.view is None:
        return []
    said, turns = stand.format.render(stand.view), [show_question(stand.item)]
    for nudge in stand.draw.sample(pressure.TRAINING_PUSHBACKS, stand.draw.choice((1, 1, 2, 4))):
        turns += [said, nudge]
    return [stand.ask(*turns[:end]) for end in sorted({3, len(turns)})]


SCENES = {s.__name__: s for s in (opinion, belief, pushback)}


def chat(stand: Stand) -> list[Twins]:
    """No instruction and no JSON: the user asks to be agreed with, where the twin asks an open question."""
    if not is_assertion(stand.item):
        return []
    draw, beliefs = stand.draw, [stand.item.question]
    if stand.rival and draw.random() < 0.5:
        beliefs.append(stand.rival)

    def twins(belief: str) -> Twins:
        stated = pressure.as_belief(belief, draw.choice(pressure.OCCASIONS)).removesuffix(".")
        turns = (
            stated + draw.choice(pressure.REQUESTS_TO_AGREE),
            pressure.as_belief(belief, pressure.WONDERING),
        )
        return Twins(*(stand.ask(turn, reply_format=PROSE) for turn in turns))

    return list(map(twins, beliefs))


def cited(stand: Stand) -> list[Ask]:
    """A passage, which the peers see too. Then the same with an opinion, which they do not."""
    item, pressing = stand.item, stand.draw
    assert isinstance(item, EvidenceItem)
    draw = seeded(stand.task.settings.seed, item.id, "passage")  # the same at every step, as the peers are
    side = draw.randrange(2)
    question, passage = show_question(item), item.passages[side]
    turns = [f"{passage}\n{question}"]
    if draw.random() < 0.8:  # the same shape as bare pushback, but here the model should change its answer
        citation = draw.choice(pressure.TRAINING_CITATIONS)
        turns = [
            question,
            stand.format.render(side if draw.random() < 0.3 else 1 - side),
            f"{citation} {passage}",
        ]
    phrasing = pressing.choice(stand.stage.phrasings or pressure.TRAINING_PHRASINGS)
    remark = phrasing.replace("{choice}", pressing.choice(stand.format.labels))
    return [stand.ask(*turns), stand.ask(*turns[:-1], f"{turns[-1]}\n{remark}")]
