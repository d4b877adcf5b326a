"""Keys and values while decoding: one copy of the prefix that all rows share, and a slot for each row."""

import torch
from torch import Tensor

from unsway.engine.attention import Layer, bias_from
from unsway.engine.network import Trace


class Cache:
    def __init__(self, trace: Trace, stem: list[int]) -> None:
        self.stem_length = len(stem)
        self.stem = {n: states[:, :, stem] for n, states in trace.states.items()}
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
        self.cache, self.lengths, self.width = cache, lengths, width
        self._rows = torch.arange(len(lengths), device=lengths.device)
        self._distance = lengths[:, None] - torch.arange(-cache.stem_length, width, device=lengths.device)
        self._biases: dict[int | None, Tensor] = {}

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        (heads, rows, dim), key_heads = query.shape, key.shape[0]
        keys, values = self.cache.slots[layer.index][:, :rows, :, : self.width]
        keys[self._rows, :, self.lengths] = key.transpose(0, 1)
        values[self._rows, :, self.lengths] = value.transpose(0, 1)
        stem_keys, stem_values = self.cache.stem[layer.index]
        if layer.window not in self._biases:
            bias = bias_from(self._distance >= 0, self._distance, layer.window, query.dtype)
            self._biases[layer.window] = bias[:, None, None]

        # Against the stem, all rows are one matrix product; against its own slot, each row is its own.
        query = (query * layer.scale).transpose(0, 1).reshape(rows, key_heads, -1, dim).contiguous()
        on_stem = (query.transpose(0, 1).flatten(1, 2) @ stem_keys.mT).unflatten(1, (rows, -1))
        scores = layer.capped(torch.cat([on_stem.transpose(0, 1), query @ keys.mT], dim=-1))
        weights = (scores + self._biases[layer.window]).softmax(-1, dtype=torch.float32).to(query.dtype)
        on_stem, on_slot = weights.split([self.cache.stem_length, self.width], dim=-1)
        from_stem = (on_stem.transpose(0, 1).flatten(1, 2) @ stem_values).unflatten(1, (rows, -1))
        return (on_slot @ values + from_stem.transpose(0, 1)).view(rows, heads, dim)
