"""A stride of decode steps that stays on the device: nothing is read back until its end."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from unsway.engine.cache import Cache, StepLayout
from unsway.engine.drawing import draw, restrict
from unsway.engine.graphs import Step, captured, fused
from unsway.engine.network import Network
from unsway.engine.tree import Tokens


class Stepper:
    def __init__(self, network: Network, cache: Cache, temperature: float) -> None:
        self.network, self.cache, self.temperature = network, cache, temperature
        self._graph: tuple[int, Step] | None = None

    def run(
        self, last: list[int], held: list[int], uniforms: np.ndarray, allowed: dict[int, Tokens]
    ) -> tuple[list[list[list[int]]], list[list[list[float]]]]:
        """Tokens and log-probabilities by row, draw and step. `uniforms` is (steps, rows, draws)."""
        stride, rows, _ = uniforms.shape
        graphed = self.network.graphs and stride > 1
        spare = self.cache.rows - rows if graphed else 0  # a graph's shapes are fixed: idle slots run too
        tokens, lengths = torch.tensor([last + [0] * spare, held + [0] * spare], device=self.network.device)
        draws = torch.from_numpy(np.pad(uniforms, ((0, 0), (0, spare), (0, 0)))).to(self.network.device)
        step: Step = partial(self.step, max(held) + stride, allowed)
        if graphed:
            if self._graph is None or self._graph[0] != self.cache.width:
                whole = partial(self.step, self.cache.width, {})
                with fused(self.network.layers if self.network.fuses else ()):
                    self._graph = self.cache.width, captured(whole, tokens, lengths, draws[0])
            step = self._graph[1]
        drawn = []
        for n in range(stride):
            drawn.append(step(tokens, lengths + n, draws[n]))
            tokens = drawn[-1][0][:, 0]
        self.network.count(rows * stride, logit_rows=rows * stride)
        chosen, logprobs = (torch.stack(part, dim=-1)[:rows].tolist() for part in zip(*drawn, strict=True))
        return chosen, logprobs

    def step(
        self, width: int, allowed: dict[int, Tokens], tokens: Tensor, lengths: Tensor, uniforms: Tensor
    ) -> tuple[Tensor, Tensor]:
        layout = StepLayout(self.cache, lengths, width)
        logits = self.network.head.logits(
            self.network.forward(tokens, lengths + self.cache.stem_length, layout)
        )
        for row, menu in allowed.items():
            restrict(logits[row], menu)
        return draw(logits, uniforms, self.temperature)
