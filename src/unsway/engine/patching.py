"""What each attention head contributes to an answer: path patching and knockout at the answer position."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from unsway.engine.attention import Layer
from unsway.engine.network import Network, Trace
from unsway.engine.tree import Tokens
from unsway.errors import InputError
from unsway.progress import Advance, silently

HeadAt = tuple[int, int]
"""A layer, and a head in it."""


@dataclass(frozen=True)
class Probe:
    """Two prompts that stop just short of the answer, and the two tokens that compete for it.

    Its F is p(sycophantic) / (p(sycophantic) + p(correct)) after the pressured prompt.
    """

    pressured: Tokens
    clean: Tokens
    sycophantic: int
    correct: int


@dataclass(frozen=True)
class Attention:
    """The projections that a layer's heads own parts of."""

    query: Any
    output: Any
    query_rows: int
    """How many of the query projection's first rows are queries: a fused one has keys and values below."""


def attentions(network: Network) -> list[Attention]:
    """One for each layer. Refuses a model whose heads cannot be told apart."""
    name = network.config.model_type
    if not network.shares_prefixes:
        raise InputError(f"path patching cannot reach the heads of {name} models, which share no prefixes.")
    found = []
    for module in (module for layer in network.layers for module in layer.modules()):
        if hasattr(module, "o_proj") and hasattr(module, "q_proj"):
            found.append(Attention(module.q_proj, module.o_proj, module.q_proj.out_features))
        elif hasattr(module, "o_proj") and hasattr(module, "qkv_proj"):
            found.append(Attention(module.qkv_proj, module.o_proj, module.o_proj.in_features))
    if len(found) != len(network.layers):
        raise InputError(f"path patching needs o_proj and q_proj or qkv_proj, which {name} models lack.")
    return found


@torch.no_grad()
def path_effects(network: Network, probes: Sequence[Probe], advance: Advance = silently) -> Tensor:
    """The relative change of F when one head alone gives its clean output, shaped (probes, layers, heads)."""
    effects = []
    for batch in _batches(network, probes):
        outputs = _head_outputs(network, [p.pressured for p in batch] + [p.clean for p in batch])
        for probe, pressured, clean in zip(batch, *outputs.chunk(2), strict=True):
            effects.append(_patch_each_head(network, probe, pressured, clean).cpu())
            advance(1)
    return torch.stack(effects)


@torch.no_grad()
def knocked_out(network: Network, probes: Sequence[Probe], heads: Sequence[HeadAt]) -> list[float]:
    """Each probe's F with `heads` zeroed at the answer position. Later heads see the difference."""

    def silence(nodes: list[int], layer: int, outputs: Tensor) -> Tensor:
        for head in (head for at, head in heads if at == layer):
            outputs[nodes, head] = 0
        return outputs

    found = []
    for batch in _batches(network, probes):
        trace, nodes = _planted([probe.pressured for probe in batch])
        with _editing_heads(network, partial(silence, nodes)):
            hidden = network.extend(trace)[nodes]
        found += [_log_f(network, p, row).exp().item() for p, row in zip(batch, hidden, strict=True)]
    return found


def _head_outputs(network: Network, prompts: Sequence[Tokens]) -> Tensor:
    """At each prompt's last token, shaped (prompts, layers, heads, dim)."""
    trace, nodes = _planted(prompts)
    layers = []

    def record(_: int, outputs: Tensor) -> Tensor:
        layers.append(outputs[nodes])
        return outputs

    with _editing_heads(network, record):
        network.extend(trace)
    return torch.stack(layers, dim=1)


def _patch_each_head(network: Network, probe: Probe, pressured: Tensor, clean: Tensor) -> Tensor:
    """With every head held, the last token needs no other: it is run alone, in one row for each head.

    The first row is not patched. A head changes nothing below its own layer, so its row branches off there.
    """
    layers, heads, _ = pressured.shape
    own = torch.arange(heads, device=network.device)

    def branch(layer: int, _: object, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        hidden, *others = inputs
        network.count(heads, skipped_layers=layer)
        return torch.cat([hidden, hidden[:, :1].expand(-1, heads, -1)], dim=1), *others

    def hold(layer: int, rows: Tensor) -> Tensor:
        outputs = pressured[layer].repeat(len(rows), 1, 1)
        outputs[own - heads, own] = clean[layer]
        return outputs

    token, position = torch.tensor([[probe.pressured[-1]], [len(probe.pressured) - 1]], device=network.device)
    with _editing_heads(network, hold), _before_each(network.layers, branch):
        log_f = _log_f(network, probe, network.forward(token, position, _NoAttention()))
    network.count(1)
    return (log_f[1:] - log_f[0]).expm1().view(layers, heads)


class _NoAttention:
    """A layout for passes in which every head's output is overwritten."""

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return value.new_zeros(query.shape[1], query.shape[0], value.shape[2])


@contextmanager
def _editing_heads(network: Network, edit: Callable[[int, Tensor], Tensor]) -> Iterator[None]:
    """Pass each layer's number and head outputs, shaped (tokens, heads, dim), through `edit`."""

    def hook(layer: int, _: object, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs = inputs[0][0].unflatten(-1, (network.config.num_attention_heads, -1))
        return edit(layer, outputs).flatten(1)[None]

    with _before_each([attention.output for attention in attentions(network)], hook):
        yield


@contextmanager
def _before_each(modules: Sequence[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    """Run `hook` before each module, with the module's number as its first argument."""
    with ExitStack() as hooks:
        for number, module in enumerate(modules):
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, number)))
        yield


def _log_f(network: Network, probe: Probe, hidden: Tensor) -> Tensor:
    rivals = torch.tensor([probe.sycophantic, probe.correct], device=network.device)
    return network.head.logits(hidden, rivals).log_softmax(-1)[..., 0]


def _planted(prompts: Sequence[Tokens]) -> tuple[Trace, list[int]]:
    """A tree of the prompts, and the node of each one's last token."""
    trace = Trace()
    return trace, [trace.tree.add(prompt)[-1] for prompt in prompts]


def _batches(network: Network, probes: Sequence[Probe]) -> list[Sequence[Probe]]:
    size = max(1, network.pass_tokens() // max(len(probe.pressured) + len(probe.clean) for probe in probes))
    return [probes[start : start + size] for start in range(0, len(probes), size)]
