"""Terms that several methods build their loss from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from unsway.backends.local import LocalModel
from unsway.engine.drawing import Completion
from unsway.engine.groups import Form, Group, Term
from unsway.engine.tree import Tokens
from unsway.prompts.messages import Ask, Reply


def weighted_likelihood(logprobs: Tensor, weights: Sequence[float] | np.ndarray) -> Tensor:
    """Minus each reply's log-probability, times its weight."""
    return -(torch.tensor(weights, dtype=logprobs.dtype, device=logprobs.device) * logprobs.sum(-1)).sum()


def policy_gradient(
    prompt: Tokens,
    completions: Sequence[Completion],
    advantages: np.ndarray,
    temperature: float,
    form: Form | None = None,
) -> list[Term]:
    """GRPO's loss, summed over tokens. Equal replies merge, and those with no advantage cost nothing.

    Each batch is used for one update, so PPO's ratio is 1 and never clipped: this is its gradient.
    """
    merged: dict[Tokens, float] = {}
    for completion, advantage in zip(completions, advantages.tolist(), strict=True):
        merged[completion.tokens] = merged.get(completion.tokens, 0.0) + advantage
    return [_likelihood(Group(prompt, [reply], form, temperature), [a]) for reply, a in merged.items() if a]


def imitation(model: LocalModel, ask: Ask, target: Reply, weight: float = 1.0) -> tuple[Term, int]:
    """Cross-entropy towards `target`, and how many tokens it is over. A direct reply counts as one."""
    if model.direct:
        chances = target.probabilities or np.eye(len(ask.format.labels))[target.answer]
        return _likelihood(model.listing(ask), [weight * chance for chance in chances]), 1
    reply = model.reply_tokens(target.text)
    return _likelihood(Group(model.prompt(ask), [reply]), [weight]), len(reply)


def _likelihood(group: Group, weights: list[float]) -> Term:
    return Term(group, lambda logprobs: weighted_likelihood(logprobs, weights))
