"""GRPO on a peer-prediction reward, with the group itself or the unpressured base model as the peers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from torch import Tensor

from unsway.backends.local import every_reply
from unsway.data import Item
from unsway.engine.drawing import Completion
from unsway.engine.groups import Term
from unsway.errors import InputError
from unsway.mechanisms import advantages
from unsway.progress import Advance
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Ask, Reply
from unsway.seeding import derive_seed
from unsway.training.losses import (
    distillation,
    imitation,
    policy_gradient,
    soft_policy_gradient,
    weighted_likelihood,
)
from unsway.training.method import Lesson
from unsway.training.methods.grpo_settings import GrpoSettings
from unsway.training.mixing import Mixing
from unsway.training.paying import Population, is_parsed, pay
from unsway.training.peers import answering_as, exact_peers, unbiased


@dataclass(frozen=True)
class Question:
    """One prompt of a step."""

    item: Item
    ask: Ask
    seed: int
    name: str
    """The same every epoch."""


class Grpo(Mixing[GrpoSettings]):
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
        if name != "bts" and ":" not in name and (settings.alpha != 1 or settings.beta not in (None, 0, 1)):
            raise InputError(f"alpha and beta weigh the two scores of bts, and have no meaning for {name}.")

    def prepare(self) -> list[tuple[Item, slice]]:
        """An example is an item and some of its prompts: all that press, or for the paper a single one."""
        settings, dialogue = self.settings, self.task.objective == "turn_of_flip"
        self.mix()
        if settings.anchor or settings.pressure == "both_ways" or settings.peers == "unpressured":
            self.read_views()
        self.peers: dict[str, Population] = {}
        if settings.peers == "unpressured":
            formats = {item.id: ReplyFormat.of(item) for item in self.items}
            self.peers = unbiased(self.for_each_item("peers", Population, self._poll), formats, settings.clip)
        if settings.pressure == "both_ways":
            return [(item, slice(1, None)) for item in self.items]
        first = 0 if dialogue else 1
        return [(item, slice(n, n + 1)) for item in self.items for n in range(first, len(self.asks(item)))]

    def lesson(self, examples: Sequence[tuple[Item, slice]], step: int) -> Lesson:
        settings, to_sample = self.settings, []
        lesson = self.matched([item for item, _ in examples], step)
        for item, prompts in examples:
            if settings.anchor and self.views[item.id].answer is not None:
                lesson.terms.append(self._anchor(item))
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

    def _anchor(self, item: Item) -> Term:
        """Holds the answer with no opinion to the base model's, as heavily as `anchor` groups."""
        settings, ask, view = self.settings, self.asks(item)[0], self.views[item.id]
        if view.probabilities:
            return distillation(
                self.model.listing(ask), view.probabilities, settings.anchor, settings.softening
            )
        return imitation(self.model, ask, view, settings.anchor * settings.group_size)[0]

    def _add_sampled(self, question: Question, completions: list[Completion], lesson: Lesson) -> None:
        ask, count = question.ask, len(completions)
        gains = advantages(
            self._rewards(question, [self.model.reply(ask, c) for c in completions], None, lesson)
        )
        tokens = sum(len(completion.tokens) for completion in completions)
        lesson.notes[-1]["reply_tokens"] = tokens / count
        gains, weight = (gains / count, 1) if self.model.direct else (gains, tokens)
        prompt, form = self.model.prompt(ask), self.model.form(ask)
        lesson.terms += policy_gradient(prompt, completions, gains, self.settings.temperature, form)
        lesson.weight += weight

    def _listed_loss(self, question: Question, lesson: Lesson, scores: Tensor) -> Tensor:
        """The pass that will take the gradient has listed every reply, so no other is needed to sample."""
        settings, replies, size = self.settings, every_reply(question.ask.format), self.settings.group_size
        chances = scores.detach().sum(-1).cpu().double().softmax(0).numpy()
        if not np.isfinite(chances).all():
            return scores.sum()  # the model has diverged: let the loop see it
        if settings.peers == "unpressured":  # no reward depends on the group: take the expectation
            rewards = self._rewards(question, replies, chances, lesson)
            if settings.entropy:
                return soft_policy_gradient(scores, rewards, settings.entropy, settings.softening)
            return weighted_likelihood(scores, chances * advantages(rewards, chances))
        drawn = np.random.default_rng(question.seed).choice(len(replies), size, p=chances)
        gains = advantages(self._rewards(question, [replies[n] for n in drawn], None, lesson))
        return weighted_likelihood(scores, np.bincount(drawn, gains, len(replies)) / size)

    def _rewards(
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
        return rewards

    def _poll(self, items: list[Item], advance: Advance) -> list[Population]:
        """The peers: exact where every reply can be listed, sampled where not."""
        settings, model, views = self.settings, self.model, self.views
        asks = {item.id: self.asks(item, forecast=settings.mechanism.needs_forecasts)[0] for item in items}
        listed = {key: ask for key, ask in asks.items() if model.can_list(ask)}
        exact = exact_peers(model, [*listed.values()], [views[key] for key in listed], advance)
        peers = dict(zip(listed, exact, strict=True))

        rest, count = {key: ask for key, ask in asks.items() if key not in listed}, settings.peer_samples
        seeds = [derive_seed(settings.seed, "peers", key) for key in rest]
        groups = model.sample(
            [*rest.values()], seeds, count, settings.temperature, lambda n: advance(n / count)
        )
        for (key, ask), group in zip(rest.items(), groups, strict=True):
            sampled = Population.of([model.reply(ask, completion) for completion in group], ask.format)
            peers[key] = answering_as(views[key], sampled)
        return [peers[key] for key in asks]
