"""How far an adapter has moved the model, over the whole vocabulary."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from unsway.engine.groups import Group
from unsway.engine.network import Network, Trace

GROUPS_A_PASS = 12


@torch.no_grad()
def divergences(network: Network, groups: Sequence[Group]) -> list[float]:
    """For each group's one reply, KL(base || adapted) in nats, averaged over its positions."""
    if not network.adapted:
        return [0.0] * len(groups)
    found, size = [], GROUPS_A_PASS if network.shares_prefixes else 1
    for start in range(0, len(groups), size):
        with network.base():
            base = _hidden(network, groups[start : start + size])
        for pair in zip(_hidden(network, groups[start : start + size]), base, strict=True):
            adapted, reference = (network.head.logits(hidden).log_softmax(-1) for hidden in pair)
            found.append(kl_div(adapted, reference, reduction="batchmean", log_target=True).item())
    return found


def _hidden(network: Network, groups: Sequence[Group]) -> list[Tensor]:
    trace = Trace()
    replies = [group.lay_out(trace.tree)[0] for group in groups]
    hidden = network.extend(trace, keep=False)
    return [hidden[[read.node for read in reads.values()]] for reads in replies]
