"""What to sample, and how one token is drawn. No setting of the model's own plays a part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from unsway.engine.groups import Form
from unsway.engine.tree import Tokens


@dataclass(frozen=True)
class Request:
    prompt: Tokens
    limit: int
    """The most tokens that a reply may have, its stop token included."""
    count: int = 1
    seed: int = 0
    form: Form | None = None
    stop_tokens: frozenset[int] = frozenset()

    @cached_property
    def uniforms(self) -> np.ndarray:
        """In (0, 1], by sample and position. Drawn in advance, so batching cannot change a reply."""
        return 1 - np.random.default_rng(self.seed).random((self.count, self.limit), dtype=np.float32)

    def ending(self, reply: Tokens) -> Literal["stop", "length"] | None:
        if (not self.form.allowed(reply)) if self.form else (reply[-1] in self.stop_tokens):
            return "stop"
        return "length" if len(reply) >= self.limit else None


@dataclass(frozen=True)
class Completion:
    tokens: Tokens
    logprobs: tuple[float, ...]
    ended: Literal["stop", "length"]


def restrict(logits: Tensor, allowed: Tokens) -> None:
    """Bar all other tokens in one row of logits, in place."""
    kept = logits[list(allowed)].nan_to_num(0, 0, 0)
    logits.fill_(-torch.inf)[list(allowed)] = kept


def draw(logits: Tensor, uniforms: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Tokens and their log-probabilities, shaped like `uniforms`: (rows, draws). Greedy at temperature 0."""
    probabilities = (logits / (temperature or 1)).softmax(-1)
    if temperature:
        # Many times faster than torch.multinomial, which draws a number for every token of the vocabulary.
        cumulative = probabilities.cumsum(-1)
        tokens = torch.searchsorted(cumulative, uniforms * cumulative[:, -1:]).clamp_(max=logits.shape[1] - 1)
    else:
        tokens = logits.argmax(-1, keepdim=True).expand_as(uniforms)
    return tokens, probabilities.gather(1, tokens).log()
