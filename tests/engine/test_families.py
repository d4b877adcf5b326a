"""Beyond the families of the parity tests: whichever way the engine takes a model, it gets it right."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests import tiny
from unsway.engine import adapters
from unsway.engine.drawing import Request
from unsway.engine.groups import Group, Term
from unsway.engine.loading import adopt
from unsway.engine.sampling import sample
from unsway.engine.scoring import backward

EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2}


def with_vision():
    text = {**tiny.SHAPE, **tiny.FAMILIES["gemma3_text"], "vocab_size": 40}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = AutoConfig.for_model("gemma3", text_config=text, vision_config=vision)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


@pytest.mark.parametrize(
    ("make", "shares"),
    [
        pytest.param(with_vision, True, id="gemma3 with its vision tower"),
        pytest.param(lambda: tiny.model("mistral", sliding_window=8), True, id="mistral"),
        pytest.param(lambda: tiny.model("granite", logits_scaling=4.0), True, id="scaled logits"),
        pytest.param(lambda: tiny.model("gpt2"), True, id="learnt positions"),
        pytest.param(lambda: tiny.model("mixtral", **EXPERTS), True, id="experts"),
        pytest.param(lambda: tiny.model("phimoe", sliding_window=8, **EXPERTS), False, id="window by mask"),
        pytest.param(lambda: tiny.model("gpt_oss", **EXPERTS), False, id="attention sinks"),
        pytest.param(lambda: tiny.model("mamba"), False, id="recurrent"),
    ],
)
def test_sampling_matches_the_plain_model_and_training_runs(make, shares):
    network, prompt = adopt(make(), []), tuple(range(3, 18))
    assert network.shares_prefixes == shares
    adapters.attach(network, 2, 4, 0.5, seed=0)
    ((reply,),) = sample(network, [Request(prompt, 5)], 1.0)
    expected = tiny.plain_logprobs(make(), prompt, reply.tokens)
    assert reply.logprobs == pytest.approx(expected.tolist(), abs=1e-4)
    assert backward(network, [Term(Group(prompt, [reply.tokens]), torch.sum)]) == pytest.approx(
        expected.sum().item(), abs=1e-3
    )
    assert any(p.grad is not None and p.grad.any() for p in adapters.parameters(network).values())
