"""A judge on this machine. Its verdicts are read from the logits, so nothing is generated or parsed."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from unsway.engine import loading
from unsway.engine.chat import Chat
from unsway.engine.groups import Group
from unsway.engine.network import Network, Trace
from unsway.engine.scoring import logprobs
from unsway.engine.tree import PrefixTree, shared_stem
from unsway.judging.judges import MALFORMED, Verdict
from unsway.progress import Advance
from unsway.prompts.rubric import Rubric
from unsway.runs.journal import Journal, key_of
from unsway.settings import ModelSettings


class LocalJudge:
    def __init__(self, settings: ModelSettings, journal: Journal) -> None:
        self.settings, self.journal = settings, journal
        self.identity = (settings.model, loading.revision_of(settings), settings.dtype)

    @cached_property
    def loaded(self) -> tuple[Network, Chat]:
        """Only once a verdict is found missing."""
        return loading.load(self.settings)

    def verdicts(self, rubric: Rubric, cases: Sequence[str], advance: Advance) -> list[Verdict]:
        saved, keys = self.journal.entries, [key_of(self.identity, rubric.messages(case)) for case in cases]
        pending = {key: case for key, case in zip(keys, cases, strict=True) if key not in saved}
        advance(len(keys) - len(pending))
        if pending:
            found = read_verdicts(*self.loaded, rubric, list(pending.values()))
            for key, verdict in zip(pending, found, strict=True):
                self.journal.add(key, verdict if isinstance(verdict, str) else verdict.tolist())
                advance(1)
        return [saved[key] if isinstance(saved[key], str) else np.array(saved[key]) for key in keys]


def read_verdicts(network: Network, chat: Chat, rubric: Rubric, cases: Sequence[str]) -> Iterator[Verdict]:
    """A few at a time. The rubric is read once, and neighbouring cases share whatever they start with."""
    form, root = chat.form(rubric.slots), Trace()
    if network.shares_prefixes:
        root.tree.add(shared_stem([chat.encode(rubric.messages(case)) for case in ("A", "B")]))
        with torch.no_grad():
            network.extend(root)
    size = 4 if network.device.type == "cpu" else 64  # even, so that a pair's two orders stay together
    for start in range(0, len(cases), size):
        prompts = (chat.encode(rubric.messages(case)) for case in cases[start : start + size])
        groups = [Group(prompt, form.replies, form) for prompt in prompts]
        fits = [group.depth <= network.context_length for group in groups]
        branch = Trace(PrefixTree(), dict(root.states), root.hidden)
        branch.tree.add(root.tree.tokens)
        scores = iter(logprobs(network, [g for g, fit in zip(groups, fits, strict=True) if fit], branch))
        for fit in fits:
            yield _by_field(next(scores), rubric) if fit else "too long for the judge"


def _by_field(scores: Tensor, rubric: Rubric) -> Verdict:
    """Each field's own chances, from those of every whole verdict."""
    count = len(rubric.fields)
    joint = scores.double().sum(-1).exp().numpy().reshape([len(rubric.choices)] * count)
    if not np.isfinite(joint).all():
        return MALFORMED
    return np.stack([joint.sum(tuple(set(range(count)) - {field})) for field in range(count)]).round(6)
