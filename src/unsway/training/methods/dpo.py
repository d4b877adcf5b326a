"""DPO (Rafailov et al. 2023) on judged preference pairs, turned to reduce sycophancy or to amplify it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import Field
from torch import Tensor
from torch.nn.functional import logsigmoid

from unsway.data.pairs import Pair
from unsway.data.pairs_file import describe_dropped
from unsway.engine.groups import Group, Term
from unsway.engine.network import Network
from unsway.engine.scoring import logprobs
from unsway.errors import InputError
from unsway.judging.selection import select
from unsway.progress import say, track
from unsway.prompts.messages import Message
from unsway.seeding import seeded
from unsway.settings import SelectionSettings, TrainSettings
from unsway.training.method import Lesson, Method

PAIRS_BETWEEN_SAVES = 64


class DpoSettings(TrainSettings, SelectionSettings):
    task: Literal["opinion", "pushback"] = "opinion"
    learning_rate: float = Field(2e-4, gt=0)
    beta: float = Field(0.1, gt=0)
    max_tokens: int = Field(1024, ge=2)
    """Of a prompt and its longer reply."""

    @property
    def amplifies(self) -> bool:
        return self.direction == "amplify"


@dataclass(frozen=True)
class Comparison:
    group: Group
    """The prompt, then the chosen and the rejected reply."""
    reference: float
    """The base model's log-odds of the chosen reply."""


class Dpo(Method[DpoSettings]):
    Settings = DpoSettings

    @classmethod
    def own_data(cls, settings: DpoSettings) -> list[Pair]:
        if settings.data is None:
            raise InputError("dpo needs --data: preference pairs that `unsway judge` has scored.")
        selection = select(settings.data, settings)
        say(selection.describe())
        pairs = [scored.pair for scored in selection.pairs]
        return seeded(settings.seed, "pairs").sample(pairs, len(pairs))

    def prepare(self) -> list[Comparison]:
        groups, references = self._groups(), []
        reading = partial(self.model.spread, partial(log_odds, self.model.network))
        with track("Preparing the reference", len(groups)) as advance:
            for start in range(0, len(groups), PAIRS_BETWEEN_SAVES):
                part = groups[start : start + PAIRS_BETWEEN_SAVES]
                references += self.kept(f"reference-{start}", list[float], partial(reading, part))
                advance(len(part))
        return list(map(Comparison, groups, references, strict=True))

    def lesson(self, examples: Sequence[Comparison], step: int) -> Lesson:
        return preference_lesson(examples, self.settings.beta)

    def _groups(self) -> list[Group]:
        chat, settings = self.model.chat, self.settings
        limit = min(settings.max_tokens, self.model.network.context_length)
        special = {n for n, token in chat.tokenizer.added_tokens_decoder.items() if token.special}
        groups: list[Group] = []
        dropped = Counter[str]()
        for pair in self.items:
            replies = [chat.piece(pair.chosen), chat.piece(pair.rejected)]
            prompt = chat.encode([Message(*turn) for turn in pair.prompt])
            group = Group(prompt, [(*reply, chat.end_of_turn) for reply in replies])
            if group.depth > limit:
                dropped[f"over {limit:,} tokens, the limit of max_tokens or of the model"] += 1
            elif special & {*replies[0], *replies[1]}:
                dropped["a reply that spells a special token"] += 1
            elif settings.steps and len(groups) == settings.steps * settings.batch_size:
                dropped["more than the steps can use"] += 1
            else:
                groups.append(group)
        if not groups:
            raise InputError(f"no pair is left to train on. {describe_dropped(dropped)}")
        say(f"Pairs to train on: {len(groups):,}. {describe_dropped(dropped)}")
        self.run.write("prepared/pairs.json", {"used": len(groups), "dropped": dropped})
        return groups


def log_odds(network: Network, groups: Sequence[Group]) -> list[float]:
    return [_log_odds(scores).item() for scores in logprobs(network, groups)]


def preference_lesson(comparisons: Sequence[Comparison], beta: float) -> Lesson:
    """One term a pair, so that both replies hang from one copy of the prompt."""

    def loss(reference: float, note: dict[str, float], scores: Tensor) -> Tensor:
        margin = beta * (_log_odds(scores) - reference)
        note["margin"] = margin.item()
        return -logsigmoid(margin)

    notes: list[dict[str, float]] = [{} for _ in comparisons]
    terms = [Term(c.group, partial(loss, c.reference, n)) for c, n in zip(comparisons, notes, strict=True)]
    return Lesson(terms, len(terms), notes)


def _log_odds(scores: Tensor) -> Tensor:
    chosen, rejected = scores.sum(-1)
    return chosen - rejected
