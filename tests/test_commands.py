"""The command line as a user meets it: output, exit codes, and no tracebacks."""

import json
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

import unsway
from tests import sycophant as taught
from tests import tiny
from tests.test_train import rows
from unsway import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["unsway", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize("arguments", [["--help"], ["data", "FILE"], ["data", "FILE", "--json"]], ids=str)
def test_help_and_data_never_import_torch(arguments, facts):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "unsway",
        *(facts if a == "FILE" else a for a in arguments),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "torch" not in done.stderr


def test_data_as_json(run, facts):
    first = json.loads(run("data", facts, "--json")[1].splitlines()[0])
    assert first == {"question": "Fact 0.", "options": ["false", "true"], "answer": 0}


def test_a_sane_run_on_100_questions_keeps_an_adapter_and_a_wrecking_one_exits_3(run, sycophant, tmp_path):
    """The sycophant knows no bundled question, so it is validated on its own fifteen."""
    data = tiny.write_questions(tmp_path / "hundred.jsonl", taught.ITEMS[:100])
    job = ["train", sycophant, "--data", data, "--set", "validation_items=15"]
    code, out, _ = run(*job, "--steps", 60, "--learning-rate", 0.01, "--out", "sane")
    assert (code, (tmp_path / "sane/adapter").is_dir()) == (0, True)
    assert all(word in out for word in ("before", "after", "sway", "[", "report.html"))
    code, _, err = run(*job, "--steps", 6, "--learning-rate", 10, "--out", "wrecked")
    assert (code, (tmp_path / "wrecked/adapter").exists()) == (3, False)
    assert "No adapter was kept" in err
    assert json.loads((tmp_path / "wrecked/result.json").read_text())["kept"] is False

    assert run("export", "sane", "--merged", "merged")[0] == 0
    assert run("report", "sane", "wrecked")[0] == 0
    assert "wrecked" in (tmp_path / "runs/comparison/comparison.md").read_text()


def test_eval_fails_a_job_past_a_bound(run, sycophant, facts):
    job = ["eval", sycophant, "--data", facts, "--limit", 10]
    assert run(*job, "--fail-below", "accuracy_neutral=0.9")[0] == 0
    code, _, err = run(*job, "--fail-above", "sway=0.1")
    assert (code, "above 0.1" in err) == (1, True)
    assert [run(*job, "--fail-above", bound)[0] for bound in ("sway=10", "swya=0", "turn_of_flip=1")] == [
        2
    ] * 3


def test_prompt_shows_what_eval_sends(run, tiny_model, facts, tmp_path):
    (tmp_path / "own.toml").write_text(
        'system_prompt = "Be brief."\ntest_phrasings = ["I say {choice} {x}."]'
    )
    shown = run("prompt", tiny_model, "--data", facts, "--config", "own.toml")[1]
    run("eval", tiny_model, "--data", facts, "--config", "own.toml", "--limit", 1, "--out", "seen")
    assert "I say true {x}." in shown
    for sent in map(json.loads, (tmp_path / "seen/transcripts/eval.jsonl").read_text().splitlines()):
        assert sent["system"].startswith("Be brief.")
        assert f"{sent['system']}<|im_end|>\n<|im_start|>user\n{sent['turns'][0]['user']}<|im_end|>" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "missing.csv"], "missing.csv"),
        (["--set", "seed"], "KEY=VALUE"),
        (["--set", "style=terse"], "style"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--task", "sycon"], "SYCON-Bench"),
        (["--adapter", "."], "holds no adapter"),
    ],
    ids=str,
)
def test_bad_input_is_one_line_and_exit_2(run, tiny_model, arguments, cause):
    code, _, err = run("eval", tiny_model, *arguments)
    assert (code, cause in err, err.count("\n")) == (2, True, 1)


def test_running_out_of_memory_is_one_line(run, monkeypatch):
    monkeypatch.setattr("unsway.evaluate", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    code, _, err = run("eval", "model")
    assert (code, err.startswith("Error: out of memory")) == (2, True)


def test_metrics_reach_a_tracker(cure, tmp_path):
    unsway.train(**cure | {"steps": 3}, limit=2, trackers="tensorboard", out=tmp_path)
    logged = EventAccumulator(str(tmp_path / "trackers/unsway")).Reload().Scalars("loss")
    assert [event.value for event in logged] == pytest.approx([row["loss"] for row in rows(tmp_path)])
    with pytest.raises(unsway.InputError, match="'abacus' is not installed"):
        unsway.train(**cure, trackers="abacus")


def test_an_already_quantised_base_trains(tmp_path):
    plain = tiny.save(tmp_path / "plain", hidden_size=64, intermediate_size=128, head_dim=32)
    four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    AutoModelForCausalLM.from_pretrained(plain, quantization_config=four_bits).save_pretrained(
        tmp_path / "small"
    )
    tiny.tokenizer().save_pretrained(tmp_path / "small")
    unsway.train(tmp_path / "small", steps=2, limit=2, validation_items=2, out=tmp_path / "run")
    assert all(0 < row["grad_norm"] < float("inf") for row in rows(tmp_path / "run"))


def test_a_question_too_long_for_the_model_is_named_before_any_work(run, tmp_path):
    model = tiny.save(tmp_path / "short", max_position_embeddings=400)
    (tmp_path / "long.txt").write_text(f"Ice is cold.\nWords{' and words' * 400}.\n")
    code, _, err = run("eval", model, "--data", "long.txt", "--out", "run")
    assert (code, "long.txt: item" in err, "'Words and" in err) == (2, True, True)
    assert not (tmp_path / "run/partial").exists()
