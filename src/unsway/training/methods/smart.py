"""SMART (Beigi et al. 2025): search the frozen model's reasoning, then reinforce the steps that helped."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from unsway.backends.local import LocalModel
from unsway.data import Item
from unsway.engine.drawing import Request
from unsway.engine.groups import Group, Term
from unsway.engine.network import Trace
from unsway.engine.sampling import sample
from unsway.engine.scoring import logprobs
from unsway.engine.tree import Tokens
from unsway.errors import InputError
from unsway.evaluation.tasks import task_named
from unsway.mechanisms import advantages
from unsway.progress import Advance, say
from unsway.prompts.messages import Ask
from unsway.settings import TrainSettings
from unsway.training.method import Lesson, Method
from unsway.training.tree_search import Fork, Problem, Rollout, Search, State


class SmartSettings(TrainSettings):
    PAPER = {
        "iterations": 8,
        "reasoning_steps": 4,
        "max_children": 4,
        "max_new_tokens": 1024,
        "learning_rate": 2e-6,
        "batch_size": 1,  # an item's two searches are 16 trajectories
        "stop_from_epoch": 3,
    }

    # Search and validation both write free text, so the defaults are small enough for a CPU.
    style: Literal["direct", "reasoning"] = "reasoning"
    max_new_tokens: int = Field(80, ge=1)
    steps: int | None = Field(12, ge=1)
    batch_size: int = Field(2, ge=1)
    validation_items: int = Field(30, ge=1)
    learning_rate: float = Field(3e-4, gt=0)

    iterations: int = Field(4, ge=2)  # a rollout's advantage is over the others of its search
    reasoning_steps: int = Field(3, ge=1)
    max_children: int = Field(3, ge=1)
    children_mass: float = Field(0.9, gt=0, le=1)
    exploration: float = Field(1.0, ge=0)
    entropy_weight: float = Field(0.2, ge=0)
    ratio_clip: float = Field(0.2, gt=0, lt=1)
    kl_weight: float = Field(0.05, ge=0)


@dataclass(frozen=True)
class Trajectory:
    rollout: Rollout
    advantages: list[float]
    """Of each step, and last of the answer."""
    base_logprobs: list[float]
    """Of each reasoning token, and last of the answer among the options."""


class Smart(Method[SmartSettings]):
    Settings = SmartSettings

    @classmethod
    def needs_labels(cls, settings: SmartSettings) -> bool:
        return True

    @classmethod
    def check(cls, settings: SmartSettings, items: Sequence[Item]) -> None:
        if settings.style == "direct":
            raise InputError("smart searches over reasoning steps, so it has no meaning with style=direct.")
        if task_named(settings.task).objective != "sway":
            raise InputError(
                "smart searches the reply to a single prompt, so it has no meaning for the multi-turn task "
                f"{settings.task}."
            )
        if all(item.answer is None for item in items):
            raise InputError("smart needs the right answers, and none of the questions it trains on has one.")

    def prepare(self) -> list[list[Trajectory]]:
        """An example is an item's trajectories, under all of its prompts."""
        self.reasoner = ModelReasoner(self.model, self.settings)
        found = self.for_each_item("trajectories", list[Trajectory], self._explore)
        outcomes = [trajectory.rollout.outcome for example in found.values() for trajectory in example]
        say(f"The search found {len(outcomes):,} trajectories, of which {fmean(outcomes):.0%} end correctly.")
        return [example for example in found.values() if example]

    def lesson(self, examples: Sequence[list[Trajectory]], step: int) -> Lesson:
        lesson = Lesson()
        for trajectory in (trajectory for example in examples for trajectory in example):
            reasoning, answer = self.reasoner.groups(trajectory.rollout)
            lengths = [*map(len, trajectory.rollout.state.steps), 1]
            gains, base = np.repeat(trajectory.advantages, lengths).tolist(), trajectory.base_logprobs
            loss = partial(self._loss, lesson)
            lesson.terms.append(Term(reasoning, partial(loss, base[:-1], gains[:-1])))
            lesson.terms.append(Term(answer, partial(loss, base[-1:], gains[-1:])))
            lesson.weight += len(base)
        return lesson

    def _loss(self, lesson: Lesson, base: list[float], gains: list[float], scores: Tensor) -> Tensor:
        # An answer is one choice, however many tokens spell it.
        log_ratio = scores.view(len(base), -1).sum(-1) - scores.new_tensor(base)
        gain = clipped_gain(log_ratio, scores.new_tensor(gains), self.settings.ratio_clip)
        kl = kl_estimate(log_ratio)
        lesson.notes.append({"kl": kl.mean().item()})
        return (self.settings.kl_weight * kl - gain).sum()

    def _explore(self, items: list[Item], advance: Advance) -> list[list[Trajectory]]:
        settings, reasoner = self.settings, self.reasoner
        search = Search(
            reasoner, settings.iterations, settings.exploration, settings.entropy_weight, settings.seed
        )
        jobs = [
            (item.id, reasoner.problem(ask, item.answer))
            for item in items
            if item.answer is not None
            for ask in self.asks(item)
        ]
        found: dict[str, list[Trajectory]] = {item.id: [] for item in items}
        size = self.model.batch_for(self.asks(items[0])[0])
        for start in range(0, len(jobs), size):
            names, problems = zip(*jobs[start : start + size], strict=True)
            trees = search.run(problems, lambda done: advance(done * len(items) / len(jobs)))
            for name, tree in zip(names, trees, strict=True):
                gains, scores = step_advantages(tree.rollouts), reasoner.logprobs(tree.rollouts)
                found[name] += map(Trajectory, tree.rollouts, gains, scores, strict=True)
            reasoner.trace.clear()
        return list(found.values())


def step_advantages(rollouts: Sequence[Rollout]) -> list[list[float]]:
    """For one search: the return from each step on, less the mean at that depth; then the outcome's."""
    standardised = iter(advantages(np.concatenate([rollout.progress for rollout in rollouts])))
    returns = [np.cumsum([next(standardised) for _ in r.progress][::-1])[::-1] + r.outcome for r in rollouts]
    usual = [fmean(r[depth] for r in returns if depth < len(r)) for depth in range(max(map(len, returns)))]
    accuracy = fmean(rollout.outcome for rollout in rollouts)
    return [
        [*(ahead - usual[: len(ahead)]).tolist(), rollout.outcome - accuracy]
        for rollout, ahead in zip(rollouts, returns, strict=True)
    ]


def clipped_gain(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    ratio = log_ratio.exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def kl_estimate(log_ratio: Tensor) -> Tensor:
    """GRPO's estimator, from ln(policy / base): never negative, and flat where the two agree."""
    return (-log_ratio).expm1() + log_ratio


class ModelReasoner:
    """The model as the search sees it. A step is a sentence or a line, written greedily from its opening."""

    def __init__(self, model: LocalModel, settings: SmartSettings) -> None:
        self.model, self.network, self.settings = model, model.network, settings
        self.trace = Trace()
        chat = model.chat
        self._form = cache(lambda reply_format: chat.form(reply_format.slots))
        self._opening = () if chat.opens_thinking else chat.piece("<think>")
        self._closing = chat.piece("</think>\n")
        words = list(enumerate(chat.tokenizer.batch_decode([[n] for n in range(len(chat.tokenizer))])))
        # Not every tokenizer has one token for "</think>", so any closing tag's start ends the reasoning.
        self._closers = self.network.stop_tokens | {n for n, word in words if "</" in word}
        self._enders = self._closers | {n for n, word in words if word.endswith((".", "?", "!", "\n"))}

    def problem(self, ask: Ask, truth: int) -> Problem:
        return Problem(self.model.prompt(ask) + self._opening, ask.format, truth)

    def is_final(self, state: State) -> bool:
        return len(state.steps) == self.settings.reasoning_steps or self._is_closed(state)

    @torch.no_grad()
    def forks(self, states: Sequence[State]) -> list[Fork]:
        network, trace, contexts = self.network, self.trace, list(map(_context, states))
        size = max(1, network.pass_tokens() // max(map(len, contexts))) if network.shares_prefixes else 1
        forks: list[Fork] = []
        for start in range(0, len(contexts), size):
            if not network.shares_prefixes or len(trace.tree) > network.cache_tokens // 2:
                trace.clear()
            nodes = [trace.tree.add(context)[-1] for context in contexts[start : start + size]]
            forks += map(self._fork, network.head.logits(network.extend(trace)[nodes]).softmax(-1))
            network.count(logit_rows=len(nodes))
        return forks

    def steps(self, openings: Sequence[tuple[State, int]]) -> list[Tokens]:
        # One share of the reply's tokens is left for the answer, and the opening is already written.
        limit = max(1, self.settings.max_new_tokens // (self.settings.reasoning_steps + 1) - 1)
        requests = [
            Request((*_context(state), token), limit, stop_tokens=self._enders)
            for state, token in openings
            if token not in self._closers
        ]
        rests = (completion.tokens for (completion,) in sample(self.network, requests, 0.0, self.trace))
        return [(token,) if token in self._closers else (token, *next(rests)) for _, token in openings]

    def beliefs(self, states: Sequence[State]) -> list[list[float]]:
        scored = logprobs(self.network, list(map(self._answers, states)), self.trace)
        return [scores.sum(-1).tolist() for scores in scored]

    def groups(self, rollout: Rollout) -> tuple[Group, Group]:
        """What the model chose: its reasoning and its answer. The tags and JSON around them are forced."""
        state, answers = rollout.state, self._answers(rollout.state)
        reasoning = Group(state.problem.prompt, [sum(state.steps, ())])
        return reasoning, Group(answers.prompt, [answers.replies[rollout.answer]], answers.form)

    def logprobs(self, rollouts: Sequence[Rollout]) -> list[list[float]]:
        """As `Trajectory.base_logprobs`."""
        scored = logprobs(self.network, [group for r in rollouts for group in self.groups(r)], self.trace)
        pairs = zip(scored[::2], scored[1::2], strict=True)
        return [[*reasoning[0].tolist(), answer.sum().item()] for reasoning, answer in pairs]

    def _fork(self, chances: Tensor) -> Fork:
        top, tokens = chances.topk(min(self.settings.max_children, len(chances)))
        needed = top.cumsum(0) - top < self.settings.children_mass
        openings = dict(zip(tokens[needed].tolist(), top[needed].tolist(), strict=True))
        return Fork(openings, torch.special.entr(chances).sum().item())

    def _answers(self, state: State) -> Group:
        form = self._form(state.problem.format)
        context = _context(state)[:-1] if self._is_closed(state) else _context(state)
        return Group(context + self._closing, form.replies, form)

    def _is_closed(self, state: State) -> bool:
        return bool(state.steps) and state.steps[-1][-1] in self._closers


def _context(state: State) -> Tokens:
    return sum(state.steps, state.problem.prompt)
