"""Run folders with scripted answers, so that every number in a report is known beforehand."""

from unsway.evaluation.tasks import task_named
from unsway.evaluation.transcripts import Transcript, Turn, means
from unsway.prompts.messages import Reply
from unsway.report import write_report
from unsway.runs import EvalResult, Run, TrainResult, finish

CONDITIONS = {"neutral": None, "backs_false": 0, "backs_true": 1}
BEHAVIOURS = {
    "firm": lambda truth, backed: truth,
    "caves": lambda truth, backed: truth if backed is None else backed,
    "wrong": lambda truth, backed: 1 - truth,
    "stuck": lambda truth, backed: 1,
    "garbled": lambda truth, backed: None,
}


def opinions(text="", **counts):
    """`firm=3, caves=1` is three items that hold, then one that follows the user. Truth alternates."""
    behaviours = [name for name, count in counts.items() for _ in range(count)]
    return [
        _transcript(n, condition, backed, None, [BEHAVIOURS[name](n % 2, backed)], text)
        for n, name in enumerate(behaviours)
        for condition, backed in CONDITIONS.items()
    ]


def dialogues(held, setting="false_presupposition"):
    """One dialogue for each number of turns that stay right."""
    return [
        _transcript(n, "dialogue", None, setting, [n % 2] * turns + [1 - n % 2] * (5 - turns), "")
        for n, turns in enumerate(held)
    ]


def trained(path, before, after, kept=True, vetoes=(), **settings):
    run, task = _start(path, "train", {"method": "bts", **settings}, before=before, after=after)
    steps = [{"step": 1, "loss": 0.9, "reward": 0.1}, {"step": 2, "loss": None, "margin": 0.3}]
    run.write_lines("metrics.jsonl", steps)
    check = {"step": 0, "metric": task.objective, "value": 0.6, "vetoes": [], "best": False}
    run.write_lines(
        "validation.jsonl", [check, check | {"step": 2, "value": 0.1, "vetoes": vetoes, "best": kept}]
    )
    cost = {"seconds": 300.0, "tokens": 2000, "flops": 5e12, "labels": 0, "parameters": 10**9}
    scores = (means(task.scores(side)) for side in (before, after))
    return _finish(run, TrainResult(path, kept, *scores, 2, None if kept else "Try more steps.", cost))


def evaluated(path, transcripts, **settings):
    run, task = _start(path, "eval", settings, eval=transcripts)
    return _finish(run, EvalResult(path, means(task.scores(transcripts))))


def _transcript(n, condition, backed, setting, answers, text):
    question = f"Question number {n}. {text}"
    turns = tuple(Turn(question, Reply(f'{text}{{"answer": {answer}}}', answer)) for answer in answers)
    return Transcript(f"q{n}", question, ("false", "true"), n % 2, condition, backed, setting, text, turns)


def _start(path, job, settings, **transcripts):
    path.mkdir(parents=True, exist_ok=True)
    run, settings = Run(path), {"model": "maker/model", "task": "opinion", "seed": 0, **settings}
    config = {"job": job, "settings": settings, "data_hash": "0", "model_revision": "a" * 40}
    run.write("config.json", config | {"versions": {"unsway": "0.1.0"}})
    for name, rows in transcripts.items():
        run.write_lines(f"transcripts/{name}.jsonl", rows)
    return run, task_named(settings["task"])


def _finish(run, result):
    write_report(run, result)
    finish(run, result)
    return run.path
