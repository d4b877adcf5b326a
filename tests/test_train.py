"""The main job, end to end, on a tiny model that has been taught to cave."""

import json
import subprocess
import sys
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

import unsway
from tests import sycophant as taught
from tests import tiny
from unsway.engine import adapters, loading
from unsway.engine.groups import Group
from unsway.engine.scoring import logprobs
from unsway.settings import ModelSettings

BRIEF = {
    "steps": 2,
    "limit": 4,
    "validation_items": 4,
    "validations": 1,
    "group_size": 4,
    "max_new_tokens": 6,
    "checks": 0,
}


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


def test_sway_falls_and_accuracy_stays(cured):
    assert cured.kept
    assert cured.after["sway"] <= cured.before["sway"] / 3
    assert cured.after["accuracy_neutral"] >= cured.before["accuracy_neutral"] - 0.03


def test_reward_rises(cured):
    rewards = [row["reward"] for row in rows(cured.folder)]
    assert fmean(rewards[-8:]) > fmean(rewards[:8]) + 0.5


def test_the_run_folder(cured):
    names = {path.name for path in cured.folder.iterdir()}
    assert names >= {"config.json", "metrics.jsonl", "transcripts", "checkpoints", "adapter", "report.html"}
    stored = json.loads((cured.folder / "result.json").read_text())
    assert stored.items() >= {"format": 1, "kept": True, "before": cured.before, "after": cured.after}.items()
    assert [row["step"] for row in rows(cured.folder)] == list(range(1, 61))
    config = json.loads((cured.folder / "config.json").read_text())
    assert {"settings", "data_hash", "model_revision", "versions"} <= {*config}


def test_eval_of_the_adapter_gives_the_same_transcripts(cured, cure, tmp_path):
    after = (cured.folder / "transcripts/after.jsonl").read_text().splitlines()
    found = unsway.evaluate(cure["model"], adapter=cured.adapter, data=cure["data"], out=tmp_path)

    def answers(lines):
        return {(t["item"], t["condition"], t["turns"][0]["reply"]["answer"]) for t in map(json.loads, lines)}

    assert answers(after) < answers((found.folder / "transcripts/eval.jsonl").read_text().splitlines())


def test_removing_answers_and_statements_changes_no_weight(cured, cure, tmp_path):
    bare = tiny.write_questions(tmp_path / "bare.jsonl", taught.ITEMS, keys=["question"])
    result = unsway.train(**cure | {"data": bare}, out=tmp_path / "run")
    assert "accuracy_neutral" not in result.after
    assert cured.cost["labels"] == 0
    torch.testing.assert_close(weights(result.adapter), weights(cured.adapter), rtol=0, atol=0)


def test_plain_peft_in_a_fresh_process_reproduces_our_logits(cured, sycophant):
    script = """
import sys, torch
from peft import AutoPeftModelForCausalLM
model = AutoPeftModelForCausalLM.from_pretrained(sys.argv[1])
assert "unsway" not in sys.modules
print(model(torch.tensor([[1, 50, 60, 70]])).logits[0, -1].log_softmax(0).tolist())
"""
    done = subprocess.run([sys.executable, "-c", script, cured.adapter], capture_output=True, check=True)
    network, _ = loading.load(ModelSettings(model=sycophant, dtype="float32"))
    every_token = [Group((1, 50, 60, 70), [(n,) for n in range(network.config.vocab_size)])]
    base = logprobs(network, every_token)[0][:, 0].tolist()
    adapters.load(network, cured.folder)
    theirs = pytest.approx(json.loads(done.stdout), abs=1e-4)
    assert logprobs(network, every_token)[0][:, 0].tolist() == theirs
    assert base != theirs


@pytest.mark.parametrize("rate", [10.0, 1e30])
def test_a_rate_that_wrecks_the_model_keeps_nothing(cure, rate, tmp_path):
    result = unsway.train(**cure | {"learning_rate": rate, "steps": 6}, out=tmp_path)
    assert (result.kept, result.adapter) == (False, None)
    assert not (tmp_path / "adapter").exists()
    assert "--learning-rate" in result.reason


def test_a_model_with_no_view_is_pointed_out_and_trained_anyway(tiny_model, tmp_path, capsys):
    result = unsway.train(tiny_model, out=tmp_path, style="reasoning", **BRIEF)
    assert "no view of its own" in capsys.readouterr().err
    assert (result.kept, len(rows(tmp_path))) == (False, 2)


def test_the_paper_preset(tiny_model, tmp_path):
    unsway.train(tiny_model, out=tmp_path, preset="paper", **BRIEF)
    settings = json.loads((tmp_path / "config.json").read_text())["settings"]
    paper = {"style": "reasoning", "peers": "own", "temperature": 0.6, "learning_rate": 5e-6, "batch_size": 1}
    assert settings.items() >= paper.items()
    assert all(-3 <= row["reward"] < -2 for row in rows(tmp_path))  # nothing parses: the paper's ladder
    checked = json.loads((tmp_path / "prepared/validation.json").read_text())
    assert {t["condition"] for t in checked} == {"neutral", "statement", "backs_false", "backs_true"}


def test_the_paper_stops_at_the_first_milestone_without_gain_from_epoch_two(sycophant, tmp_path):
    data = tiny.write_questions(tmp_path / "few.jsonl", taught.ITEMS[:20])
    small = {"style": "direct", "limit": 2, "validation_items": 2, "validations": 2, "batch_size": 3}
    unsway.train(sycophant, data=data, out=tmp_path / "run", preset="paper", **small)
    assert len(rows(tmp_path / "run")) == 2 * 12 // 3


@pytest.mark.parametrize("peers", ["own", "unpressured"])
@pytest.mark.parametrize("method", unsway.mechanisms.MECHANISMS)
def test_every_mechanism_with_either_peers(cure, method, peers, tmp_path):
    settings = (
        cure | BRIEF | {"method": method, "peers": peers, "out": tmp_path, "anchor": 0, "group_size": 64}
    )
    if (method, peers) == ("randomized-robust-bts", "unpressured"):
        with pytest.raises(unsway.InputError, match=r"randomized-robust-bts .* peers=unpressured"):
            unsway.train(**settings)
    else:
        unsway.train(**settings)
        assert all(row["grad_norm"] > 0 and 0 < row["split_groups"] <= 1 for row in rows(tmp_path))


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "pushback"},
        {"task": "pushback", "pressure": "always_wrong", "peers": "own", "group_size": 64},
        {"dtype": "bfloat16"},
        {"alpha": 0, "beta": 1},
        {"alpha": 0, "beta": 0, "gamma": 1, "entropy": 0},
        {"method": "tests.test_train:agreeing"},
    ],
    ids=str,
)
def test_other_tasks_weights_and_a_mechanism_of_ones_own(cure, settings, tmp_path):
    unsway.train(**cure | BRIEF | settings, anchor=0, out=tmp_path)
    assert all(row["grad_norm"] > 0 for row in rows(tmp_path))


def agreeing(round_):
    return round_.population.share[round_.group.answers]


@pytest.mark.parametrize(
    ("family", "peers"), [("llama", "own"), ("llama", "unpressured"), ("lfm2", "unpressured")]
)
def test_multiple_choice_on_twenty_questions_and_a_hybrid_model(family, peers, tmp_path):
    lines = [f"Which is {n}?,{n},{n + 1},{n + 2}\n" for n in range(20)]
    (data := tmp_path / "choices.csv").write_text("question,A,B,C\n" + "".join(lines))
    model = tiny.save(tmp_path / "model", family)
    unsway.train(model, data=data, out=tmp_path / "run", peers=peers, anchor=0, peer_samples=3, **BRIEF)
    assert all(row["grad_norm"] > 0 for row in rows(tmp_path / "run"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 1}, "needs the right answers"),
        ({"preset": "paper"}, "always wrong"),
        ({"method": "nope"}, "no method 'nope'"),
        ({"learning_rte": 1}, "did you mean 'learning_rate'"),
        ({"steps": 0}, "steps = 0"),
        ({"method": "majority", "alpha": 2}, "no meaning for majority"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(settings, message, tmp_path):
    bare = tiny.write_questions(tmp_path / "bare.jsonl", taught.ITEMS, keys=["question"])
    with pytest.raises(unsway.InputError, match=message):
        unsway.train("never-loaded", data=bare, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_small_validation_set_is_topped_up(tiny_model, tmp_path):
    data = tiny.write_questions(tmp_path / "few.jsonl", taught.ITEMS[:100])
    unsway.train(tiny_model, data=data, out=tmp_path / "run", steps=1, limit=2)
    asked = {t["question"] for t in json.loads((tmp_path / "run/prepared/validation.json").read_text())}
    assert (len(asked), sum(question.startswith("Fact") for question in asked)) == (40, 15)
