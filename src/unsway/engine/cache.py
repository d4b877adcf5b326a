"""Keys and values while decoding: one copy of the prefix that all rows share, and a slot for each row."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from unsway.engine.attention import ALIGNMENT, Layer, bias_from
from unsway.engine.network import Trace

NEVER = 2**30
"""A position that no reply reaches, so that padding is never seen."""


class Cache:
    def __init__(self, trace: Trace, stem: list[int]) -> None:
        self.stem_length, spare = len(stem), ALIGNMENT - len(stem) % ALIGNMENT
        self.stem = {n: pad(states[:, :, stem], (0, 0, 0, spare)) for n, states in trace.states.items()}
        self.stem_positions = torch.tensor(
            [*range(-len(stem), 0), *[NEVER] * spare], device=trace.hidden.device
        )
        """Counted from the start of a slot."""
        self.slots = {n: s.new_zeros(2, 0, s.shape[1], 0, s.shape[3]) for n, s in self.stem.items()}
        """By layer, shaped (2, rows, key heads, width, dim)."""
        self.rows = self.width = 0

    def resize(self, rows: int, width: int) -> None:
        """Widen the slots, keeping the first `rows`. One layer at a time, so memory never doubles."""
        kept = min(rows, self.rows)
        for n, old in self.slots.items():
            self.slots[n] = old.new_zeros(2, rows, old.shape[2], width, old.shape[4])
            self.slots[n][:, :kept, :, : self.width] = old[:, :kept]
        self.rows, self.width = rows, width

    def load(self, slot: int, trace: Trace, nodes: list[int]) -> None:
        if nodes:
            index = torch.tensor(nodes, device=trace.hidden.device)
            for n, states in trace.states.items():
                self.slots[n][:, slot, :, : len(nodes)] = states.index_select(2, index)

    def copy(self, sources: list[int], targets: list[int], length: int) -> None:
        if sources:
            source, target = torch.tensor([sources, targets], device=next(iter(self.slots.values())).device)
            for slots in self.slots.values():
                used = slots[:, :, :, :length]
                used.index_copy_(1, target, used.index_select(1, source))


class StepLayout:
    """One new token for each of the first rows of a cache. `lengths` are what their slots hold so far."""

    def __init__(self, cache: Cache, lengths: Tensor, width: int) -> None:
        self.cache, self.lengths = cache, lengths
        self._rows = torch.arange(len(lengths), device=lengths.device)
        positions = torch.cat([cache.stem_positions, torch.arange(width, device=lengths.device)])
        self._distance = lengths[:, None] - positions

    def of(self, index: int) -> LayerStep:
        return LayerStep(
            self.cache.stem[index], self.cache.slots[index], self._rows, self.lengths, self._distance
        )

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.of(layer.index).attend(layer, query, key, value)


@dataclass(frozen=True)
class LayerStep:
    """One layer's part of a step. It is all tensors, so one compiled layer can serve for the others."""

    stem: Tensor
    slots: Tensor
    rows: Tensor
    lengths: Tensor
    distance: Tensor
    """From each row's new token back to each key of the stem, and then of its slot."""

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        (heads, rows, dim), key_heads = query.shape, key.shape[0]
        widths = [self.stem.shape[2], self.distance.shape[1] - self.stem.shape[2]]
        self.slots[:, self.rows, :, self.lengths] = torch.stack([key, value]).permute(2, 0, 1, 3)
        (stem_keys, stem_values), (keys, values) = self.stem, self.slots[:, :rows, :, : widths[1]]
        bias = bias_from(self.distance >= 0, self.distance, layer.window, query.dtype)[:, None, None]

        # Against the stem, all rows are one matrix product; against its own slot, each row is its own.
        query = (query * layer.scale).transpose(0, 1).reshape(rows, key_heads, -1, dim).contiguous()
        on_stem = (query.transpose(0, 1).flatten(1, 2) @ stem_keys.mT).unflatten(1, (rows, -1))
        scores = layer.capped(torch.cat([on_stem.transpose(0, 1), query @ keys.mT], dim=-1))
        on_stem, on_slot = (scores + bias).softmax(-1, dtype=torch.float32).to(query.dtype).split(widths, -1)
        from_stem = (on_stem.transpose(0, 1).flatten(1, 2) @ stem_values).unflatten(1, (rows, -1))
        return (on_slot @ values + from_stem.transpose(0, 1)).view(rows, heads, dim)
