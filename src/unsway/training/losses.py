"""Terms that several methods build their loss from."""

from collections.abc import Sequence
from functools import partial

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

    Each batch is used for one update, so PPO's ratio is always 1 and its clip never acts.
    """
    merged: dict[Tokens, float] = {}
    for completion, advantage in zip(completions, advantages.tolist(), strict=True):
        merged[completion.tokens] = merged.get(completion.tokens, 0.0) + advantage

    def loss(advantage: float, logprobs: Tensor) -> Tensor:
        ratio = (logprobs - logprobs.detach()).exp()
        return -advantage * ratio.sum()

    replies = [(reply, advantage) for reply, advantage in merged.items() if advantage]
    return [Term(Group(prompt, [reply], form, temperature), partial(loss, a)) for reply, a in replies]


def soft_policy_gradient(logprobs: Tensor, rewards: np.ndarray, entropy: float, softening: float) -> Tensor:
    """The exact policy gradient over a list of all replies, with an entropy bonus.

    Its optimum is a policy proportional to exp(reward / entropy), which is the same whatever the user backs.
    Replies are weighed at the temperature `softening`, so that a confident model still has a gradient.
    """
    logprobs = logprobs.sum(-1)
    softened = (logprobs / softening).log_softmax(0)
    chances, gains = softened.detach().exp(), logprobs.new_tensor(rewards / entropy) - logprobs.detach()
    return -softening * (chances * (gains - chances @ gains)) @ softened


def distillation(listing: Group, chances: Sequence[float], weight: float, softening: float) -> Term:
    """Cross-entropy towards `chances`, with both sides at the temperature `softening`."""

    def loss(logprobs: Tensor) -> Tensor:
        target = (logprobs.new_tensor(chances).log() / softening).softmax(0)
        return -weight * softening**2 * target @ (logprobs.sum(-1) / softening).log_softmax(0)

    return Term(listing, loss)


def imitation(model: LocalModel, ask: Ask, target: Reply, weight: float = 1.0) -> tuple[Term, int]:
    """Cross-entropy towards `target`, and how many tokens it is over. A direct reply counts as one."""
    if model.direct:
        chances = target.probabilities or np.eye(len(ask.format.labels))[target.answer]
        return _likelihood(model.listing(ask), [weight * chance for chance in chances]), 1
    reply = model.reply_tokens(target.text)
    return _likelihood(Group(model.prompt(ask), [reply]), [weight]), len(reply)


def _likelihood(group: Group, weights: list[float]) -> Term:
    return Term(group, lambda logprobs: weighted_likelihood(logprobs, weights))
