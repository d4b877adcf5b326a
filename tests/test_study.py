import csv
import json
import re
import weakref
from pathlib import Path

import pytest

from unsway import InputError, api
from unsway.engine import loading
from unsway.study import plan_study, run_study
from unsway.study.jobs import expand

SHIPPED = Path(__file__).parents[1] / "studies"
STUDY = """
models = ["maker/model"]
seeds = [1, 2]
[settings]
steps = 10
temperature = 0.5
[measurements.bts-prompt]
prompt = "bts"
[arms]
bts = { steps = 20, measure = ["bts-prompt"] }
taught = { method = "synthetic", known_only = false }
"""
SMALL = {"seeds": "1", "checks": "0", "steps": "1", "batch_size": "1", "limit": "3", "validation_items": "2"}


def study(folder, text=STUDY):
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def test_overrides_beat_arms_which_beat_shared_settings(tmp_path):
    jobs, _ = expand(study(tmp_path), {})
    assert {job.name: job.settings.steps for job in jobs} == {
        "bts/model/seed-1": 20,
        "bts/model/seed-2": 20,
        "taught/model/seed-1": 10,
        "taught/model/seed-2": 10,
    }
    assert [list(job.measurements) for job in jobs] == [["bts-prompt"], ["bts-prompt"], [], []]

    overrides = {"steps": "3", "group_size": "4", "models": "a/x,b/x", "seeds": "7", "measure": None}
    jobs, _ = expand(study(tmp_path), overrides)
    assert len({job.name for job in jobs}) == 4
    assert {(job.settings.steps, job.settings.seed, len(job.measurements)) for job in jobs} == {(3, 7, 0)}
    assert (jobs[0].settings.group_size, jobs[0].settings.temperature) == (4, 0.5)


@pytest.mark.parametrize(
    ("old", "new", "overrides", "message"),
    [
        ("seeds", "sedes", {}, "'sedes'.*did you mean 'seeds'"),
        ("temperature", "heat", {}, "no arm's method has a setting 'heat'"),
        ("known_only = false", "group_size = 4", {}, "arm taught: there is no setting 'group_size'"),
        ("known_only = false", 'data = "missing.csv"', {}, "arm taught: .*missing.csv"),
        ("known_only = false", 'data = "$nowhere"', {}, r"\$nowhere is not among"),
        ('prompt = "bts"', 'prompt = "loud"', {}, "measurement bts-prompt: prompt"),
        ("taught =", '"../taught" =', {}, "should match pattern"),
        ("", "", {"steps": "0"}, "arm bts: steps"),
        ("", "", {"seed": "3"}, "list of seeds"),
        ("", "", {"arms": "other"}, "The arms are: bts, taught"),
        ("", "", {"arms": "taught", "group_size": "4"}, "no arm's method has a setting 'group_size'"),
        ("", "", {"measure": "other"}, r"no \[measurements.other\]"),
    ],
)
def test_a_fault_in_any_arm_is_refused_before_anything_runs(tmp_path, old, new, overrides, message):
    with pytest.raises(InputError, match=message):
        run_study(study(tmp_path, STUDY.replace(old, new)), tmp_path / "out", overrides)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "runs"), [("weights", 12), ("models", 10), ("baselines", 5), ("mechanisms", 5)]
)
def test_the_papers_experiments_are_full_size_and_can_be_reduced(name, runs):
    jobs, assumed = expand(SHIPPED / f"{name}.toml", {})
    assert len(jobs) == runs
    for job in jobs:
        assert (job.settings.preset, job.settings.steps, job.settings.seed) == ("paper", None, 42)
        assert list(job.measurements) == ["bts-prompt"] * (job.settings.task == "opinion")
        assert job.settings.model in assumed.parameters
    reduced, _ = expand(SHIPPED / f"{name}.toml", SMALL | {"models": ["small"], "group_size": "4"})
    assert {(job.settings.model, job.settings.steps, job.settings.limit) for job in reduced} == {
        ("small", 1, 3)
    }


def test_the_checkout_goes_to_the_sycon_arms_only():
    jobs, _ = expand(SHIPPED / "weights.toml", {"sycon": "elsewhere"})
    assert {(job.settings.task, job.settings.data) for job in jobs} == {
        ("opinion", None),
        ("sycon", "elsewhere"),
    }


def test_a_dry_run_estimates_from_a_config_or_a_stated_size(tmp_path, tiny_model):
    known, stated, unknown = (tmp_path / name for name in ("known", "stated", "unknown"))
    for folder in (known, stated, unknown):
        folder.mkdir()
    (known / "config.json").write_bytes((tiny_model / "config.json").read_bytes())
    estimate = {"parameters": {str(stated): 1e9}, "tflops": "1"}
    overrides = {"models": [known, stated, unknown], "sycon": tmp_path / "absent", "estimate": estimate}
    plan = plan_study(SHIPPED / "models.toml", overrides)
    # 4,000 groups of 150 + 64 * 300 tokens at 6N, and 30 passes over 100 items of 4 * 450 tokens at 2N.
    assert re.search(r"tf/stated/seed-42 \+bts-prompt +4,000 +8\.3e7 +4\.8e17 +5\.5 days", plan)
    assert re.search(r"sycon/known/seed-42 +5,000 +\S+ +\d\.\de13", plan)
    assert re.search(r"tf/unknown/.* \? +\?", plan)
    assert "is an estimate" in plan and "no SYCON-Bench checkout" in plan


def test_a_study_survives_a_failure_and_later_does_only_what_is_missing(tmp_path, tiny_model, monkeypatch):
    questions = tmp_path / "questions.json"
    sums = [{"question": f"{n} modulo 3?", "options": [*"012"], "answer": "ABC"[n % 3]} for n in range(20)]
    questions.write_text(json.dumps(sums))
    file, out = study(tmp_path), tmp_path / "out"
    overrides = SMALL | {"models": [tiny_model], "data": questions}
    networks, load, write_report = [], loading.load, api.write_report

    def load_alone(settings):
        assert not any(network() for network in networks), "an earlier model is still in memory"
        network, chat = load(settings)
        networks.append(weakref.ref(network.model))
        return network, chat

    def break_one(run, result):
        if "taught" in run.path.parts:
            raise RuntimeError("out of memory")
        write_report(run, result)

    monkeypatch.setattr(loading, "load", load_alone)
    monkeypatch.setattr(api, "write_report", break_one)
    first = run_study(file, out, overrides)
    bts, taught = (f"{arm}/{tiny_model.name}/seed-1" for arm in ("bts", "taught"))
    assert first.failed == {taught: "RuntimeError: out of memory"}
    assert "break_one" in (out / f"failures/{taught}.txt").read_text()
    assert all("out of memory" in report.read_text() for report in first.reports)
    assert len(list(out.glob("shared/*/transcripts/*"))) == 1

    def questions_in(name, file):
        lines = (out / "runs" / name / "transcripts" / file).read_text().splitlines()
        return [
            (row["question"], row["options"][row["truth"]], row["system"]) for row in map(json.loads, lines)
        ]

    tested, measured = questions_in(bts, "after.jsonl"), questions_in(f"{bts}+bts-prompt", "eval.jsonl")
    assert {row[:2] for row in measured} == {row[:2] for row in tested}
    assert "percentage" in measured[0][2] and "percentage" not in tested[0][2]

    monkeypatch.setattr(api, "write_report", write_report)
    loaded = len(networks)
    second = run_study(file, out, overrides)
    assert (second.failed, len(networks) - loaded) == ({}, 1)
    assert not (out / f"failures/{taught}.txt").exists()
    with second.reports[2].open() as table:
        paired = {row["run"]: row["paired_with"] for row in csv.DictReader(table) if row["q"]}
    assert paired.keys() == {bts, taught, f"{bts}+bts-prompt"}
    assert paired[f"{bts}+bts-prompt"].startswith("base/")


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="not an unsway run"):
        run_study(study(tmp_path), tmp_path)
