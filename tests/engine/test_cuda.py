"""What only a GPU can show. `make bench-gpu` runs these with the parity tests."""

import pytest
import torch

from tests import tiny
from unsway.engine.drawing import Request
from unsway.engine.groups import Group
from unsway.engine.loading import adopt
from unsway.engine.sampling import sample
from unsway.engine.scoring import logprobs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
REQUESTS = [Request((5, 6, 7, 8 + n), 100, count=8, seed=n, stop_tokens=frozenset({2})) for n in range(3)]


@pytest.mark.parametrize("family", ["smollm3", "gemma3_text"])
@pytest.mark.parametrize("fuses", [False, True])
def test_graphs_change_no_reply(family, fuses):
    network, _ = tiny.pair(family, device="cuda")
    eager = [[reply.tokens for reply in group] for group in sample(network, REQUESTS, 1.0)]
    network.graphs, network.fuses = True, fuses
    assert [[reply.tokens for reply in group] for group in sample(network, REQUESTS, 1.0)] == eager


def test_sampler_and_trainer_agree_in_bfloat16():
    network = adopt(tiny.model("smollm3").to("cuda", torch.bfloat16), [2])
    ((reply, *_),) = sample(network, REQUESTS[:1], 1.0)
    scores = logprobs(network, [Group(REQUESTS[0].prompt, [reply.tokens])])[0][0]
    assert (scores - torch.tensor(reply.logprobs)).abs().mean() < 0.1
