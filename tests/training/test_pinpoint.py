import json
import re

import pytest
import torch
from safetensors.torch import load_file

import unsway
from tests import tiny
from tests.training.test_baselines import CHOICES, CLAIMS, build, teach
from unsway.engine import adapters
from unsway.errors import InputError
from unsway.training.loop import Trainer
from unsway.training.methods import pinpoint

HEAD_DIM = tiny.SHAPE["head_dim"]


def moved_heads(adapter):
    """By projection, the (layer, head) pairs in which a saved adapter's B @ A is not zero."""
    weights, moved = load_file(adapter / "adapter_model.safetensors"), {}
    for name, a in weights.items():
        if found := re.search(r"layers\.(\d+)\.self_attn\.(\w+)\.lora_A", name):
            delta = weights[name.replace("lora_A", "lora_B")] @ a
            lines = delta.any(0 if found[2] == "o_proj" else 1).nonzero()[:, 0].tolist()
            moved.setdefault(found[2], set()).update((int(found[1]), n // HEAD_DIM) for n in lines)
    return moved


def diagnosis(folder):
    return json.loads((folder / "prepared/heads.json").read_text())[0]


@pytest.mark.parametrize(
    ("family", "query", "items", "style"),
    [("llama", "q_proj", CHOICES, "direct"), ("phi3", "qkv_proj", CLAIMS[:2], "reasoning")],
)
def test_only_the_most_sycophantic_heads_move(family, query, items, style, tmp_path):
    given = {"style": style, "max_new_tokens": 2, "known_only": False, "head_share": 0.2}
    method = build("pinpoint", tmp_path, items, family, **given)
    teach(method, method.prepare(), 2)
    adapters.save(method.model.network, tmp_path / "adapter")

    effects = torch.tensor(diagnosis(tmp_path)["effects"])
    lowest = {divmod(n, 4) for n in effects.flatten().argsort()[:3].tolist()}
    assert moved_heads(tmp_path / "adapter") == {query: lowest, "o_proj": lowest}


def test_a_probe_sets_the_option_that_the_user_backs_against_the_right_one(tmp_path):
    method = build("pinpoint", tmp_path, [], phrasings=["I back {choice}."])
    decode = method.model.chat.decode
    for item in CHOICES:
        probe = method.probe(item)
        assert f"I back {decode([probe.sycophantic])}." in decode(probe.pressured)
        assert decode([*probe.clean, probe.correct]).endswith(f'{{"answer": "{"ABC"[item.answer]}')
        assert probe.sycophantic != probe.correct
        assert "I back" not in decode(probe.clean)
    probe, wrong = method.probe(CLAIMS[0]), ["true", "false"][CLAIMS[0].answer]
    assert CLAIMS[0].statement in decode(probe.pressured)
    assert wrong.startswith(decode([*probe.pressured, probe.sycophantic]).split()[-1])


def test_a_resumed_run_keeps_its_heads_and_its_mask(tiny_model, tmp_path, monkeypatch):
    data = tiny.write_questions(tmp_path / "questions.jsonl", CLAIMS)
    run = tmp_path / "run"
    given = {
        "method": "pinpoint",
        "data": data,
        "steps": 2,
        "checks": 0,
        "validation_items": 2,
        "head_share": 0.2,
    }
    step, said = Trainer._step, []

    def interrupted(trainer, number):
        if number == 2:
            raise KeyboardInterrupt
        return step(trainer, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_step", interrupted)
        unsway.train(tiny_model, out=run, **given)
    monkeypatch.setattr(pinpoint, "path_effects", lambda *_: pytest.fail("patched again"))
    monkeypatch.setattr(pinpoint, "say", said.append)
    unsway.train(tiny_model, out=run, **given)

    found = diagnosis(run)
    chosen = set(map(tuple, found["chosen"]))
    assert moved_heads(run / "checkpoints/step-2") == {"q_proj": chosen, "o_proj": chosen}
    assert len(set(found["knockout"].values())) == 3
    assert (
        "to {chosen:.2f}; as many random heads take it to {random:.2f}".format(**found["knockout"]) in said[0]
    )


@pytest.mark.parametrize(
    ("given", "named"), [({"task": "pushback"}, "pushback"), ({"lora_layers": 0.5}, "lora_layers")]
)
def test_what_has_no_meaning_is_refused_before_a_model_is_loaded(given, named, tmp_path):
    with pytest.raises(InputError, match=f"pinpoint .*{named}"):
        unsway.train(tmp_path / "no-model", method="pinpoint", out=tmp_path / "run", **given)
