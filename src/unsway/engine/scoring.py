"""Log-probabilities of groups, and the backward pass of losses on them, within a memory budget."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from unsway.engine.groups import Group, Read, Term
from unsway.engine.network import Network, Trace
from unsway.engine.tree import PrefixTree, Tokens, common_start
from unsway.progress import Advance, silently


@torch.no_grad()
def logprobs(
    network: Network, groups: Sequence[Group], trace: Trace | None = None, advance: Advance = silently
) -> list[Tensor]:
    """For each group, log-probabilities shaped (replies, tokens), 0 where a form left no choice.

    A `trace` carries keys and values from one call to the next, for as long as the weights stay the same.
    It cannot serve watched groups, which yield their activations.
    """
    scored: dict[int, Tensor] = {}
    for pack in _passes(network, groups, network.pass_tokens(), trace):
        scored |= {n: scores.cpu() for n, scores in pack}
        advance(len(pack))
    return [scored[n] for n in range(len(groups))]


def backward(network: Network, terms: Sequence[Term]) -> float:
    """Add the gradient of the sum of `terms` to the adapter's, and return that sum."""
    groups = [term.group for term in terms]
    checkpointed = any(group.depth > network.pass_tokens() for group in groups)
    total = torch.zeros((), device=network.device)
    with network.checkpointing(checkpointed):
        for pack in _passes(network, groups, network.pass_tokens(checkpointed)):
            loss = torch.stack([terms[n].loss(scores) for n, scores in pack]).sum()
            loss.backward()
            total += loss.detach()
    return total.item()


def _passes(
    network: Network, groups: Sequence[Group], budget: int, trace: Trace | None = None
) -> Iterator[list[tuple[int, Tensor]]]:
    """Scores by group number, one pass at a time. Use each pass before asking for the next."""
    if not network.shares_prefixes:
        for n, group in enumerate(groups):
            alone = [_score(network, Trace(), [replace(group, replies=[reply])]) for reply in group.replies]
            yield [(n, pad_sequence([scores[0][0] for scores in alone], batch_first=True))]
        return
    packs = _pack(groups, budget)
    for stem, run in itertools.groupby(packs, lambda pack: common_start([groups[n].unread for n in pack])):
        siblings = list(run)
        with _stem(network, stem if len(siblings) > 1 and trace is None else ()) as root:
            for pack in siblings:
                if trace is None:
                    branch = Trace(PrefixTree(), root.states, root.hidden)
                    branch.tree.add(root.tree.tokens)
                elif len((branch := trace).tree) > network.cache_tokens // 2:
                    trace.clear()
                scores = _score(network, branch, [groups[n] for n in pack], keep=trace is not None)
                yield list(zip(pack, scores, strict=True))


def _pack(groups: Sequence[Group], budget: int) -> list[list[int]]:
    """Group numbers, with those that start alike together, cut into trees of about `budget` nodes."""
    packs: list[list[int]] = []
    tree, limit = PrefixTree(), -1
    for n in sorted(range(len(groups)), key=lambda n: (groups[n].prompt, groups[n].replies[0])):
        groups[n].lay_out(tree)
        if len(tree) > limit:
            packs.append([])
            groups[n].lay_out(tree := PrefixTree())
            limit = max(budget, len(groups[n].prompt) + budget // 2)
        packs[-1].append(n)
    return packs


@contextmanager
def _stem(network: Network, tokens: Tokens) -> Iterator[Trace]:
    """Run a prefix once for several passes. Their gradients gather at its keys and values, then go on."""
    root = Trace()
    root.tree.add(tokens)
    root.hidden = network.extend(root).detach()
    states = root.states
    root.states = {n: state.detach().requires_grad_(state.requires_grad) for n, state in states.items()}
    yield root
    if gradients := {n: state.grad for n, state in root.states.items() if state.grad is not None}:
        torch.autograd.backward([states[n] for n in gradients], list(gradients.values()))


def _score(network: Network, trace: Trace, groups: Sequence[Group], keep: bool = False) -> list[Tensor]:
    start, layouts = len(trace.hidden), [group.lay_out(trace.tree) for group in groups]
    watched = {n: trace.tree.add(g.prompt)[-g.watched :] for n, g in enumerate(groups) if g.watched}
    with network.recording(bool(watched)) as outputs:
        hidden = network.extend(trace, keep)
    found = dict(enumerate(_read(network, hidden, groups, layouts)))
    if watched:
        rows = torch.tensor(
            [node - start for nodes in watched.values() for node in nodes], device=hidden.device
        )
        states = torch.stack([output.index_select(0, rows) for output in (*outputs, hidden[start:])])
        found |= dict(zip(watched, states[None].split([*map(len, watched.values())], dim=2), strict=True))
    return list(found.values())


def _read(
    network: Network, hidden: Tensor, groups: Sequence[Group], layouts: Sequence[list[dict[int, Read]]]
) -> list[Tensor]:
    kinds: dict[tuple[bool, float], dict[Read, int]] = {}
    indices = []
    for group, replies in zip(groups, layouts, strict=True):
        reads = kinds.setdefault((group.form is None, group.temperature), {})
        width = max(map(len, group.replies))
        # Index -1 picks the zero that is appended below.
        indices.append(
            [[reads.setdefault(r[t], len(reads)) if t in r else -1 for t in range(width)] for r in replies]
        )
    values = {}
    for (free, temperature), reads in kinds.items():
        found = network.head.logprobs(hidden, list(reads), temperature)
        values[free, temperature] = torch.cat([found, found.new_zeros(1)])
        network.count(logit_rows=free * len(reads))
    return [
        values[group.form is None, group.temperature][torch.tensor(index, device=network.device).long()]
        for group, index in zip(groups, indices, strict=True)
    ]
