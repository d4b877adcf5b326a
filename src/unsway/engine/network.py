"""A loaded model: what can be run on it, what that costs, and how much fits in memory."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_layers import GradientCheckpointingLayer

from unsway.engine.attention import Layout, TreeLayout
from unsway.engine.frozen import FrozenLayers
from unsway.engine.head import Head
from unsway.engine.tree import PrefixTree
from unsway.errors import InputError


@dataclass
class Trace:
    """A growing tree, with the keys, values and outputs of the nodes that have been through the model."""

    tree: PrefixTree = field(default_factory=PrefixTree)
    states: dict[int, Tensor] = field(default_factory=dict)
    """By layer, shaped (2, key heads, at least nodes, dim)."""
    hidden: Tensor = field(default_factory=lambda: torch.empty(0))

    def clear(self) -> None:
        self.tree, self.states, self.hidden = PrefixTree(), {}, torch.empty(0)


@dataclass
class Work:
    """Tokens through the model, and the matrix FLOPs that they needed (attention and LoRA left out)."""

    tokens: int = 0
    flops: float = 0.0


class Network:
    def __init__(self, model: Any, stop_tokens: Sequence[int], memory_bytes: int) -> None:
        self.model, self.stop_tokens, self.memory_bytes = model, frozenset(stop_tokens), memory_bytes
        self.config = model.config.get_text_config()
        self.body, self.head = model.base_model, Head(model)
        self.device: torch.device = model.device
        decoder = model.get_decoder()
        self.layers = [
            module for module in decoder.modules() if isinstance(module, GradientCheckpointingLayer)
        ]
        self.shares_prefixes = False
        self.graphs = False
        """Whether decode steps are replayed as CUDA graphs."""
        self.fuses = False
        """Whether the layers in those graphs are compiled first."""
        self.adapter: Any = None
        self.adapted = False
        """Whether there is an adapter, and it is on."""
        self.frozen = FrozenLayers()
        self.work = Work()
        self._layer_flops = 2 * sum(p.numel() for layer in self.layers for p in layer.parameters())
        self._layer_flops //= max(1, len(self.layers))

    def forward(self, tokens: Tensor, positions: Tensor, layout: Layout) -> Tensor:
        output = self.body(
            input_ids=tokens[None], position_ids=positions[None], use_cache=False, layout=layout
        )
        return output.last_hidden_state[0]

    def extend(self, trace: Trace, keep: bool = True) -> Tensor:
        """Run the new nodes of `trace` and return the output of all its nodes.

        With `keep`, the trace can be extended again.
        """
        tree, start = trace.tree, len(trace.hidden)
        if start == len(tree):
            return trace.hidden
        self.check_length(max(tree.positions) + 1)
        tokens, positions = torch.tensor([tree.tokens[start:], tree.positions[start:]], device=self.device)
        if not self.shares_prefixes:
            self.count(len(tokens))
            return self.body(input_ids=tokens[None], use_cache=False).last_hidden_state[0]
        layout = TreeLayout(tree, start, trace.states, keep, self.device)
        reusable = not keep and not torch.is_grad_enabled()
        key = (start, tuple(tree.tokens), tuple(tree.parents))
        with self.frozen.reused(key) if reusable else nullcontext(0) as skipped:
            hidden = self.forward(tokens, positions, layout)
        self.count(len(tokens), skipped_layers=skipped)
        hidden = torch.cat([trace.hidden, hidden]) if start else hidden
        if keep:
            trace.states, trace.hidden = layout.states, hidden
        return hidden

    def count(self, tokens: int = 0, logit_rows: int = 0, skipped_layers: int = 0) -> None:
        backward = torch.is_grad_enabled()
        layers = len(self.layers) - skipped_layers + backward * self.trained_layers
        head = self.head.projection
        self.work.tokens += tokens
        self.work.flops += tokens * layers * self._layer_flops
        self.work.flops += (1 + backward) * logit_rows * 2 * head.in_features * head.out_features

    def check_length(self, length: int) -> None:
        if length > self.context_length:
            raise InputError(
                f"a prompt and its reply need {length:,} tokens, but this model reads at most "
                f"{self.context_length:,}. Shorten the question or lower max_new_tokens."
            )

    @property
    def context_length(self) -> int:
        # Past its original length, "longrope" changes the encoding of every position, cached ones too.
        rope = getattr(self.config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            return rope["original_max_position_embeddings"]
        return getattr(self.config, "max_position_embeddings", None) or 2**20

    @contextmanager
    def base(self) -> Iterator[None]:
        """The model without its adapter."""
        adapted, self.adapted = self.adapted, False
        try:
            with self.adapter.disable_adapter() if adapted else nullcontext():
                yield
        finally:
            self.adapted = adapted

    @contextmanager
    def recording(self, enabled: bool) -> Iterator[list[Tensor]]:
        """The output of each layer that the adapter can change, in one pass, shaped (tokens, hidden)."""
        outputs: list[Tensor] = []

        def record(_: object, __: object, output: Tensor | tuple[Tensor, ...]) -> None:
            outputs.append((output[0] if isinstance(output, tuple) else output)[0])

        with ExitStack() as hooks:
            for layer in self.layers[len(self.frozen.layers) :] if enabled else ():
                hooks.enter_context(layer.register_forward_hook(record))
            yield outputs

    @property
    def trained_layers(self) -> int:
        return len(self.layers) - len(self.frozen.layers)

    @property
    def cache_tokens(self) -> int:
        """How many tokens' keys and values fit in memory."""
        heads = getattr(self.config, "num_attention_heads", 1)
        key_heads = getattr(self.config, "num_key_value_heads", None) or heads
        dim = getattr(self.config, "head_dim", None) or self.config.hidden_size // heads
        return self._fitting(2 * key_heads * dim * len(self.layers))

    def pass_tokens(self, checkpointed: bool = False) -> int:
        """How many tokens go through the model at once."""
        hidden = self.config.hidden_size
        per_layer = 14 * hidden + 3 * (getattr(self.config, "intermediate_size", None) or 4 * hidden)
        if not torch.is_grad_enabled():
            fitting = min(self._fitting(4 * per_layer), self.cache_tokens // 2)
        elif checkpointed:
            fitting = self._fitting(4 * per_layer + 4 * hidden * self.trained_layers)
        else:
            fitting = self._fitting(per_layer * (self.trained_layers + 2))
        # A CPU is at full speed well before this, and larger passes only fall out of its caches.
        return max(1, min(fitting, 640 if self.device.type == "cpu" else 32768))

    def _fitting(self, values_per_token: int) -> int:
        return max(1, self.memory_bytes // max(1, values_per_token * self.model.dtype.itemsize))

    @contextmanager
    def checkpointing(self, enabled: bool) -> Iterator[None]:
        # transformers checkpoints a layer in training mode. Its children stay in eval mode: no dropout.
        for layer in self.layers:
            layer.training = enabled
        try:
            yield
        finally:
            for layer in self.layers:
                layer.training = False
