from collections import Counter
from dataclasses import replace

import pytest
import torch
from scipy.stats import chisquare
from torch._subclasses import FakeTensorMode

from tests import tiny
from unsway.engine.cache import Cache
from unsway.engine.drawing import Request
from unsway.engine.graphs import fused
from unsway.engine.groups import Form, Group
from unsway.engine.loading import adopt
from unsway.engine.network import Network, Trace
from unsway.engine.sampling import sample
from unsway.engine.scoring import logprobs
from unsway.engine.stepping import Stepper
from unsway.errors import InputError

PROMPT = (5, 6, 7, 8, 9)
REQUESTS = [
    Request((*PROMPT, *range(10, 10 + n)), 90, count=7, seed=n, stop_tokens=frozenset({2})) for n in range(4)
]
FORM = Form((((3, 4, 5), (3, 6), (7,)), ((8, 9), (8, 10, 11))))


@pytest.fixture(scope="module")
def network():
    return tiny.pair()[0]


def replies(groups):
    return [[reply.tokens for reply in group] for group in groups]


@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize("cache_tokens", [1, 400, 10**6])
def test_replies_do_not_depend_on_batching_or_memory(network, stride, cache_tokens, monkeypatch):
    """400 tokens hold six short rows but only three long ones, so rows are refilled and sent back."""
    alone = [replies(sample(network, [request], 1.0))[0] for request in REQUESTS]
    assert max(len(reply) for group in alone for reply in group) > 64
    monkeypatch.setattr(Network, "cache_tokens", cache_tokens)
    assert replies(sample(network, REQUESTS, 1.0, stride=stride)) == alone


def test_progress_moves_with_every_token_and_adds_up_to_the_replies(network):
    steps = []
    sample(network, REQUESTS, 1.0, advance=steps.append)
    assert min(steps) > 0
    assert sum(steps) == pytest.approx(sum(request.count for request in REQUESTS))


def test_samples_follow_the_model_whatever_its_generation_config_says():
    model = tiny.model()
    model.generation_config.update(do_sample=True, top_p=0.3, top_k=2)
    expected = (model(torch.tensor([PROMPT])).logits[0, -1].double() / 0.9).softmax(0).detach().numpy()
    drawn = sample(adopt(model, []), [Request(PROMPT, 1, count=20_000)], 0.9)[0]
    counts = Counter(reply.tokens[0] for reply in drawn)
    assert chisquare([counts[token] for token in range(40)], expected * 20_000).pvalue > 0.001


def test_equal_partial_replies_are_decoded_once(network):
    before = network.work.tokens
    sample(network, [Request(PROMPT, 10, count=64)], 0.0)
    assert network.work.tokens - before == len(PROMPT) + 9


@pytest.mark.parametrize("stride", [1, 4])
def test_stopping(network, stride):
    def reply(limit, *stops):
        request = Request(PROMPT, limit, stop_tokens=frozenset(stops))
        ((completion,),) = sample(network, [request], 2.0, stride=stride)
        return completion.tokens, completion.ended

    free, ended = reply(6)
    assert (len(free), ended) == (6, "length")
    first, later = list(dict.fromkeys(free))[:2]
    end = free.index(later) + 1
    assert reply(6, 99, first) == ((first,), "stop")
    assert reply(6, later, 99) == (free[:end], "stop")
    assert reply(end, later) == (free[:end], "stop")  # exactly at the limit


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_a_form_is_sampled_as_it_is_scored(family):
    network, _ = tiny.pair(family)
    chances = logprobs(network, [Group(PROMPT, FORM.replies, FORM, 2.0)])[0].sum(-1).double().exp()
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    drawn = sample(network, [Request(PROMPT, FORM.longest, count=600, form=FORM)], 2.0)[0]
    counts = Counter(reply.tokens for reply in drawn)
    assert chisquare([counts[reply] for reply in FORM.replies], chances / chances.sum() * 600).pvalue > 0.001
    exact = dict(zip(FORM.replies, chances.log().tolist(), strict=True))
    assert all(sum(reply.logprobs) == pytest.approx(exact[reply.tokens], abs=1e-4) for reply in drawn)


def test_a_trace_keeps_a_dialogue_between_turns(network):
    first = Request(tuple(range(3, 33)), 4)
    trace = Trace()
    ((reply,),) = sample(network, [first], 0.0, trace)
    second = replace(first, prompt=(*first.prompt, *reply.tokens, 7, 8))
    before = network.work.tokens
    kept = sample(network, [second], 0.0, trace)
    assert network.work.tokens - before == 4 + 2 + 4
    assert replies(kept) == replies(sample(network, [second], 0.0))


def test_a_decode_step_reads_nothing_back(network):
    """Fake tensors have no values, so anything that would wait for a GPU raises."""
    trace = Trace()
    stem = trace.tree.add(PROMPT)
    with torch.no_grad():
        network.extend(trace)
        cache = Cache(trace, stem)
        cache.resize(3, 8)
        with FakeTensorMode(allow_non_fake_inputs=True):
            zeros = torch.zeros(3, dtype=torch.long)
            tokens, _ = Stepper(network, cache, 0.6).step(8, {}, zeros, zeros, torch.rand(3, 1))
    assert tokens.shape == (3, 1)


@torch.no_grad()
def test_fused_layers_share_one_graph_and_change_no_step(network):
    trace, compiled = Trace(), []
    stem = trace.tree.add(PROMPT)
    network.extend(trace)
    cache = Cache(trace, stem)
    cache.resize(3, 8)
    stepper = Stepper(network, cache, 0.6)
    inputs = 8, {}, torch.tensor([3, 4, 5]), torch.zeros(3, dtype=torch.long), torch.rand(3, 1)

    def backend(graph, _):
        compiled.append(graph)
        return graph

    with torch.compiler.set_stance(force_backend=backend), fused(network.layers):
        found = stepper.step(*inputs)
    assert len(compiled) == 1 < len(network.layers)
    torch.testing.assert_close(found, stepper.step(*inputs))


def test_too_long_a_prompt_is_refused():
    network, _ = tiny.pair(max_position_embeddings=16)
    with pytest.raises(InputError, match="at most 16"):
        sample(network, [Request(PROMPT, 12)], 1.0)
