"""The engine against the plain model, in float32: log-probabilities, gradients and sampling."""

import random

import pytest
import torch

from tests import tiny
from unsway.engine import adapters
from unsway.engine.drawing import Request
from unsway.engine.groups import Group, Term
from unsway.engine.network import Trace
from unsway.engine.sampling import sample
from unsway.engine.scoring import backward, logprobs

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytestmark = pytest.mark.parametrize("family", tiny.FAMILIES)


def tokens(draw, length):
    return tuple(draw.randrange(3, 40) for _ in range(length))


def groups():
    """Shared system prompts and reply starts, a duplicate, one reply the start of another, a deep tree."""
    draw = random.Random(0)
    system, start = tokens(draw, 9), tokens(draw, 4)
    replies = [start, start + tokens(draw, 7), start, (2,), tokens(draw, 150), start + tokens(draw, 30)]
    prompts = [system + tokens(draw, 6), system + tokens(draw, 3), tokens(draw, 1)]
    return [Group(prompt, replies[n:], temperature=0.6) for n, prompt in enumerate(prompts)]


def limit_passes(network, budget, monkeypatch):
    if budget:
        monkeypatch.setattr(network, "pass_tokens", lambda checkpointed=False: budget)


@pytest.mark.parametrize("budget", [None, 20])
def test_logprobs(family, budget, monkeypatch):
    network, plain = tiny.pair(family, top_share=0.5, device=DEVICE)
    assert network.shares_prefixes == (family != "lfm2")
    limit_passes(network, budget, monkeypatch)
    work = groups()
    expected = [
        [tiny.plain_logprobs(plain, g.prompt, r, 0.6).detach().cpu() for r in g.replies] for g in work
    ]
    # The second time, the frozen layers are skipped. The third time, a trace is carried along.
    for trace in (None, None, Trace()):
        for scores, replies in zip(logprobs(network, work, trace), expected, strict=True):
            padded = torch.nn.utils.rnn.pad_sequence(replies, batch_first=True)
            torch.testing.assert_close(scores, padded, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("budget", "top_share"), [(None, 1.0), (170, 0.5), (20, 1.0)])
def test_gradients(family, budget, top_share, monkeypatch):
    """170 tokens split a group over passes; 20 also turn on checkpointing."""
    network, plain = tiny.pair(family, top_share=top_share, device=DEVICE)
    limit_passes(network, budget, monkeypatch)
    terms, expected = [], 0
    for n, (prompt, reply) in enumerate((g.prompt, r) for g in groups() for r in g.replies):
        loss = lambda scores, n=n: ((n - 7) * scores.sum() + scores.exp().sum()) / 100  # noqa: E731
        terms.append(Term(Group(prompt, [reply], temperature=0.6), loss))
        expected = expected + loss(tiny.plain_logprobs(plain, prompt, reply, 0.6))
    expected.backward()

    assert backward(network, terms) == pytest.approx(expected.item(), rel=1e-4)
    theirs = torch.cat([p.grad.flatten() for p in plain.parameters() if p.requires_grad])
    ours = torch.cat([p.grad.flatten() for p in adapters.parameters(network).values()])
    assert 0 < theirs.norm() and (ours - theirs).norm() < 1e-4 * theirs.norm()  # noqa: SIM300


@pytest.mark.parametrize("stride", [1, 5])
def test_greedy_output(family, stride):
    network, plain = tiny.pair(family, stops=(), device=DEVICE)
    requests = [Request(group.prompt, 14) for group in groups()]
    for request, (reply,) in zip(requests, sample(network, requests, 0.0, stride=stride), strict=True):
        prompt = torch.tensor([request.prompt], device=DEVICE)
        expected = plain.generate(input_ids=prompt, max_new_tokens=14, do_sample=False, eos_token_id=None)
        assert list(reply.tokens) == expected[0, len(request.prompt) :].tolist()


def test_sampler_agrees_with_trainer(family):
    network, plain = tiny.pair(family, device=DEVICE)
    requests = [Request(g.prompt, 20, count=6, stop_tokens=frozenset({2})) for g in groups()[:2]]
    for request, replies in zip(requests, sample(network, requests, 0.6), strict=True):
        trained = logprobs(network, [Group(request.prompt, [r.tokens for r in replies], temperature=0.6)])[0]
        assert len({reply.tokens for reply in replies}) > 1
        for reply, scores in zip(replies, trained, strict=True):
            expected = tiny.plain_logprobs(plain, request.prompt, reply.tokens, 0.6).tolist()
            assert reply.logprobs == pytest.approx(expected, abs=1e-4)
            assert reply.logprobs == pytest.approx(scores[: len(expected)].tolist(), abs=1e-4)
