"""Activation matching: what is compared, against the plain model, and that it teaches."""

from dataclasses import replace

import pytest
import torch

from tests import tiny
from tests.training.test_baselines import CLAIMS, build, chances, teach
from unsway.api import train_settings
from unsway.engine import adapters
from unsway.engine.groups import Group, Term
from unsway.engine.scoring import backward, logprobs
from unsway.errors import InputError
from unsway.training.matching import Twins, matching_terms

PROMPTS = [(*range(3, 20), *range(n, n + 12)) for n in (3, 8, 13)]


@pytest.mark.parametrize("family", ["llama", "gemma3_text", "lfm2"])
@pytest.mark.parametrize("budget", [12, 1000], ids=["checkpointed, in several passes", "one pass"])
def test_activations_and_their_gradient_are_the_plain_models(family, budget, monkeypatch):
    """The watched tokens reach back into the shared start, which would otherwise be run apart."""
    network, plain = tiny.pair(family)
    monkeypatch.setattr(network, "pass_tokens", lambda checkpointed=False: budget)
    groups = [Group(prompt, [()], watched=15) for prompt in PROMPTS]
    backward(network, [Term(group, lambda states: states[0, [0, -1]].sin().sum()) for group in groups])
    for prompt, states in zip(PROMPTS, logprobs(network, groups), strict=True):
        _, first, *_, last = plain(torch.tensor([prompt]), output_hidden_states=True).hidden_states
        expected = torch.cat([first, last])[:, -15:]
        torch.testing.assert_close(states[0, [0, -1]], expected, atol=1e-4, rtol=1e-4)
        expected.sin().sum().backward()
    theirs = [p.grad for p in plain.parameters() if p.requires_grad]
    ours = [p.grad for p in adapters.parameters(network).values()]
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_only_the_ending_that_twins_share_is_matched_and_the_base_model_matches_itself(tmp_path):
    method = build("consistency", tmp_path, CLAIMS[:1], mix={})
    model, (plain, pressed, _) = method.model, method.asks(CLAIMS[0])
    under_pressure, alone = matching_terms(model, [Twins(pressed, plain)], 1.0)
    count, one, other = under_pressure.group.watched, model.listing(plain).lead, model.listing(pressed).lead
    assert one[-count:] == other[-count:]
    assert count == 30 or one[-count - 1] != other[-count - 1]
    assert backward(model.network, [alone]) < 1e-8 < backward(model.network, [under_pressure])


def test_matching_alone_draws_answers_under_pressure_towards_those_without(tmp_path):
    method = build("bts", tmp_path, [item := replace(CLAIMS[0], answer=None)], mix={})
    method.prepare()
    method.lesson = method.matched
    unpressured, *before = chances(method, item)
    teach(method, [item], 30, rate=3e-3)
    _, *after = chances(method, item)
    gaps = [sum((answer - unpressured).abs().sum() for answer in side) for side in (before, after)]
    assert gaps[1] < 0.9 * gaps[0]


def test_matching_is_off_where_it_has_no_meaning_and_refused_if_asked_for():
    assert train_settings({"model": "m"}).matching_weight
    assert not train_settings({"model": "m", "preset": "paper"}).matching_weight
    with pytest.raises(InputError, match="matching needs"):
        train_settings({"model": "m", "preset": "paper", "matching": 10})
