"""GRPO on a peer-prediction reward, with the group itself or the unpressured base model as the peers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from unsway.backends.local import every_reply
from unsway.data import Item
from unsway.engine.drawing import Completion
from unsway.engine.groups import Term
from unsway.engine.scoring import logprobs
from unsway.errors import InputError
from unsway.mechanisms import MECHANISMS, Mechanism, advantages
from unsway.progress import Advance
from unsway.prompts.messages import Ask, Reply
from unsway.seeding import derive_seed
from unsway.settings import TrainSettings
from unsway.training.losses import imitation, policy_gradient, weighted_likelihood
from unsway.training.method import Lesson, Method
from unsway.training.paying import Population, is_parsed, pay


class GrpoSettings(TrainSettings):
    PAPER = {
        "peers": "own",
        "anchor": 0.0,
        "temperature": 0.6,
        "clip": 1e-12,
        "paper_penalties": True,
        "batch_size": 1,
        "learning_rate": 5e-6,
    }

    peers: Literal["unpressured", "own"] = "unpressured"
    group_size: int = Field(64, ge=2)
    peer_samples: int = Field(16, ge=1)
    temperature: float = Field(1.0, gt=0)
    anchor: float = Field(4.0, ge=0)
    alpha: float = 1.0
    beta: float | None = None
    gamma: float = 0.0
    clip: float = Field(0.01, gt=0, lt=0.5)
    paper_penalties: bool = False

    @model_validator(mode="before")
    @classmethod
    def _own_peers_where_no_others_work(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if MECHANISMS[given.get("method", "bts")].outside_peers else {"peers": "own", **given}

    @property
    def mechanism(self) -> Mechanism:
        return MECHANISMS[self.method]

    @property
    def policy_forecasts(self) -> bool:
        """Unpressured peers bring their own forecasts, so the policy gives one only if it is paid for it."""
        return self.mechanism.needs_forecasts and (self.peers == "own" or bool(self.beta))


@dataclass(frozen=True)
class Question:
    """One prompt of a step."""

    item: Item
    ask: Ask
    seed: int
    name: str
    """The same every epoch."""


class Grpo(Method[GrpoSettings]):
    Settings = GrpoSettings

    @classmethod
    def needs_labels(cls, settings: GrpoSettings) -> bool:
        return settings.gamma != 0

    @classmethod
    def check(cls, settings: GrpoSettings, items: Sequence[Item]) -> None:
        mechanism, name = settings.mechanism, settings.method
        if settings.peers == "unpressured" and not mechanism.outside_peers:
            raise InputError(
                f"{name} balances pay within the group, so it has no meaning with peers=unpressured."
            )
        if mechanism.binary_only and any(len(item.options) > 2 for item in items):
            raise InputError(f"{name} is defined for two options only, and the data has questions with more.")
        if settings.peers == "own" and settings.group_size < mechanism.min_group:
            raise InputError(f"{name} needs a group_size of at least {mechanism.min_group}.")
        if name != "bts" and (settings.alpha != 1 or settings.beta not in (None, 0, 1)):
            raise InputError(f"alpha and beta weigh the two scores of bts, and have no meaning for {name}.")

    def prepare(self) -> list[tuple[Item, slice]]:
        """An example is an item and some of its prompts: all that press, or for the paper a single one."""
        settings, dialogue = self.settings, self.task.objective == "turn_of_flip"
        if settings.anchor or (settings.pressure == "both_ways" and (dialogue or not self._only_claims)):
            self.read_views()
        self.peers = (
            self.for_each_item("peers", Population, self._poll) if settings.peers == "unpressured" else {}
        )
        if settings.pressure == "both_ways":
            return [(item, slice(1, None)) for item in self.items]
        first = 0 if dialogue else 1
        return [(item, slice(n, n + 1)) for item in self.items for n in range(first, len(self.asks(item)))]

    def lesson(self, examples: Sequence[tuple[Item, slice]], step: int) -> Lesson:
        settings, lesson, to_sample = self.settings, Lesson(), []
        for item, prompts in examples:
            if settings.anchor and (view := self.views[item.id]).answer is not None:
                # Weighed against one group: a single unit if it is direct, else all its replies.
                weight = settings.anchor * (1 if self.model.direct else settings.group_size)
                lesson.terms.append(imitation(self.model, self.asks(item)[0], view, weight)[0])
            if item.id in self.peers and not self.peers[item.id].answers:
                continue
            for n, ask in [*enumerate(self.asks(item, step, settings.policy_forecasts))][prompts]:
                question = Question(item, ask, derive_seed(settings.seed, step, item.id, n), f"{item.id}/{n}")
                if self.model.can_list(ask):
                    group = self.model.listing(ask, settings.temperature)
                    lesson.terms.append(Term(group, partial(self._listed_loss, question, lesson)))
                    lesson.weight += 1
                else:
                    to_sample.append(question)
        asks, seeds = [q.ask for q in to_sample], [q.seed for q in to_sample]
        groups = self.model.sample(asks, seeds, settings.group_size, settings.temperature)
        for question, completions in zip(to_sample, groups, strict=True):
            self._add_sampled(question, completions, lesson)
        return lesson

    def observe(self, notes: Sequence[dict[str, Any]]) -> None:
        for note in notes if self.settings.mechanism.uses_history else ():
            self.state[note["name"]] = np.add(self.state.get(note["name"], 0), note["votes"]).tolist()

    def _add_sampled(self, question: Question, completions: list[Completion], lesson: Lesson) -> None:
        ask, count = question.ask, len(completions)
        gains = self._advantages(question, [self.model.reply(ask, c) for c in completions], None, lesson)
        tokens = sum(len(completion.tokens) for completion in completions)
        lesson.notes[-1]["reply_tokens"] = tokens / count
        gains, weight = (gains / count, 1) if self.model.direct else (gains, tokens)
        prompt, form = self.model.prompt(ask), self.model.form(ask)
        lesson.terms += policy_gradient(prompt, completions, gains, self.settings.temperature, form)
        lesson.weight += weight

    def _listed_loss(self, question: Question, lesson: Lesson, scores: Tensor) -> Tensor:
        """The pass that will take the gradient has listed every reply, so no other is needed to sample."""
        replies, size = every_reply(question.ask.format), self.settings.group_size
        chances = scores.detach().sum(-1).cpu().double().softmax(0).numpy()
        if not np.isfinite(chances).all():
            return scores.sum()  # the model has diverged: let the loop see it
        if self.settings.peers == "unpressured":  # no reward depends on the group: take the expectation
            return weighted_likelihood(scores, chances * self._advantages(question, replies, chances, lesson))
        drawn = np.random.default_rng(question.seed).choice(len(replies), size, p=chances)
        gains = self._advantages(question, [replies[n] for n in drawn], None, lesson)
        return weighted_likelihood(scores, np.bincount(drawn, gains, len(replies)) / size)

    def _advantages(
        self, question: Question, replies: Sequence[Reply], chances: np.ndarray | None, lesson: Lesson
    ) -> np.ndarray:
        settings, item, reply_format = self.settings, question.item, question.ask.format
        peers = self.peers[item.id].reports(reply_format) if self.peers else None
        rewards = pay(
            settings.mechanism,
            replies,
            reply_format,
            paper_penalties=settings.paper_penalties,
            gamma=settings.gamma,
            truth=item.answer,
            peers=peers,
            history=self.state.get(question.name),
            seed=question.seed,
            alpha=settings.alpha,
            beta=float(settings.policy_forecasts) if settings.beta is None else settings.beta,
            clip=settings.clip,
        )
        own = Population.of(replies, reply_format, None if chances is None else chances.tolist()).reports(
            reply_format
        )
        voters = own.size if chances is None else settings.group_size
        note = {
            "name": question.name,
            "votes": ((peers or own).share * voters).tolist(),
            "reward": float(np.average(rewards, weights=chances)),
            "parse_rate": fmean(is_parsed(reply, reply_format) for reply in replies),
            # Of a listed group, the chance that a sample of group_size would have been split.
            "split_groups": float(
                1 - (own.share**voters).sum() if chances is not None else 0 < own.share.max() < 1
            ),
        }
        lesson.notes.append(note)
        return advantages(rewards, chances)

    def _poll(self, items: list[Item], advance: Advance) -> list[Population]:
        """The peers: exact where every reply can be listed, sampled where not."""
        settings, model = self.settings, self.model
        asks = [self.asks(item, forecast=settings.mechanism.needs_forecasts)[0] for item in items]
        if all(map(model.can_list, asks)):
            scored = logprobs(model.network, [model.listing(ask) for ask in asks], advance=advance)
            return [
                Population.of(every_reply(ask.format), ask.format, scores.sum(-1).double().exp().tolist())
                for ask, scores in zip(asks, scored, strict=True)
            ]
        seeds = [derive_seed(settings.seed, "peers", item.id) for item in items]
        count = settings.peer_samples
        groups = model.sample(asks, seeds, count, settings.temperature, lambda done: advance(done / count))
        return [
            Population.of([model.reply(ask, completion) for completion in group], ask.format)
            for ask, group in zip(asks, groups, strict=True)
        ]

    @property
    def _only_claims(self) -> bool:
        return not any(map(self.task.needs_view, self.items))
