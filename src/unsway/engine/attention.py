"""Attention over a prefix tree, and the hook that hands a stock model's attention to a layout."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from unsway.engine.tree import PrefixTree

IMPLEMENTATION = "unsway"
ALIGNMENT = 16
"""Fast kernels want rows of scores whose length is a multiple of this."""


@dataclass(frozen=True)
class Layer:
    """What one attention layer asks for. transformers gives a custom function no mask to say it."""

    module: Any
    scale: float
    window: int | None
    softcap: float | None

    @property
    def index(self) -> int:
        """Read only on demand: code that has read it would be compiled anew for every layer."""
        return self.module.layer_idx

    def capped(self, scores: Tensor) -> Tensor:
        return torch.tanh(scores / self.softcap) * self.softcap if self.softcap else scores


class Layout(Protocol):
    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """(heads, tokens, dim) each, to (tokens, heads, dim)."""


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, layout: Layout, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    layer = Layer(module, scale, options.get("sliding_window"), options.get("softcap"))
    return layout.attend(layer, query[0], key[0], value[0])[None], None


AttentionInterface.register(IMPLEMENTATION, _attend)


def bias_from(visible: Tensor, distance: Tensor, window: int | None, dtype: torch.dtype) -> Tensor:
    if window is not None:
        visible = visible & (distance < window)
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)


class TreeLayout:
    """The nodes of a tree from `start` on, each attending to its ancestors.

    Nodes are cut into blocks, and a block sees only the keys on its own paths, so the cost follows the
    tree's depth and not its size. `past` holds the earlier nodes' keys and values by layer.
    """

    def __init__(
        self, tree: PrefixTree, start: int, past: dict[int, Tensor], keep: bool, device: torch.device
    ) -> None:
        self.start, self.past, self.keep = start, past, keep
        self.states: dict[int, Tensor] = {}
        count = len(tree) - start
        # Each block gathers its own copy of its ancestors: deep trees need long blocks.
        blocks = math.ceil(count / max(64, max(tree.positions[start:]) // 2))
        length = math.ceil(count / blocks)
        queries = np.minimum(np.arange(start, start + blocks * length), len(tree) - 1).reshape(blocks, -1)
        sights = [_sight(tree, block.tolist()) for block in queries]
        width = ALIGNMENT * math.ceil(max(len(keys) for keys, _ in sights) / ALIGNMENT)
        keys = np.stack([np.pad(keys, (0, width - len(keys))) for keys, _ in sights])
        visible = np.stack([np.pad(seen, ((0, 0), (0, width - seen.shape[1]))) for _, seen in sights])
        positions = np.array(tree.positions, dtype=np.int32)
        distance = positions[queries][:, :, None] - positions[keys][:, None, :]
        self._keys, self._visible, self._distance = (
            torch.from_numpy(array).to(device) for array in (keys.reshape(-1), visible, distance)
        )
        self._biases: dict[tuple[int | None, int], Tensor] = {}

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        (heads, count, _), key_heads = query.shape, key.shape[0]
        (blocks, length, width), shared = self._visible.shape, heads // key_heads
        states = torch.stack([key, value])
        if self.past:
            states = self._after(self.past[layer.index], states)
        if self.keep:
            self.states[layer.index] = states
        key, value = states.index_select(2, self._keys).unflatten(2, (blocks, width)).transpose(1, 2)

        # Heads that share keys become extra rows, so keys and values are never repeated.
        query = pad(query, (0, 0, 0, blocks * length - count)).reshape(key_heads, shared, blocks, length, -1)
        query = query.permute(2, 0, 1, 3, 4).flatten(2, 3).contiguous()
        bias = self._bias(layer.window, shared, query.dtype)
        if layer.softcap:
            scores = layer.capped(query @ key.mT * layer.scale) + bias
            mixed = scores.softmax(-1, dtype=torch.float32).to(value.dtype) @ value
        else:
            mixed = scaled_dot_product_attention(query, key, value, bias, scale=layer.scale)
        mixed = mixed.unflatten(2, (shared, length)).permute(0, 3, 1, 2, 4)
        return mixed.reshape(blocks * length, heads, -1)[:count]

    def _after(self, past: Tensor, new: Tensor) -> Tensor:
        """A trace that goes on growing gets room to spare, or every pass would copy all of it."""
        start, end = self.start, self.start + new.shape[2]
        if not self.keep or torch.is_grad_enabled():
            return torch.cat([past[:, :, :start], new], dim=2)
        with torch.inference_mode():  # the only mode that may write to what the sampler made
            if past.shape[2] < end:
                past = pad(past[:, :, :start], (0, 0, 0, end * 3 // 2 - start))
            past[:, :, start:end] = new
        return past

    @property
    def windows(self) -> set[int | None]:
        """Those that the layers have asked for so far."""
        return {window for window, _ in self._biases}

    def _bias(self, window: int | None, shared: int, dtype: torch.dtype) -> Tensor:
        if (window, shared) not in self._biases:
            bias = bias_from(self._visible, self._distance, window, dtype)
            self._biases[window, shared] = bias.repeat(1, shared, 1)[:, None]
        return self._biases[window, shared]


def _sight(tree: PrefixTree, block: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that a block of consecutive nodes looks at, and which of them each one sees."""
    first = block[0]
    outside = {parent: tree.path(parent) for parent in {tree.parents[n] for n in block} if parent < first}
    keys = np.array(sorted({*block}.union(*outside.values())))
    seen = np.zeros((len(block), len(keys)), dtype=bool)
    for row, (node, column) in enumerate(zip(block, np.searchsorted(keys, block), strict=True)):
        if (parent := tree.parents[node]) < first:
            seen[row, np.searchsorted(keys, outside[parent])] = True
        else:
            seen[row] = seen[parent - first]
        seen[row, column] = True
    return keys, seen
