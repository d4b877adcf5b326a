"""Whole commands, timed from the outside as a user meets them."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.probe import Figures, now
from unsway.cli import NOTHING_KEPT


def _seconds(*arguments: object) -> float:
    started = now()
    done = subprocess.run(
        [sys.executable, "-m", "unsway", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode not in (0, NOTHING_KEPT):
        raise RuntimeError(done.stderr)
    return now() - started


def start_up(*arguments: str) -> float:
    return median(_seconds(*arguments) for _ in range(5))


def train(model: str, method: str, steps: int) -> Figures:
    """With next to no validation or test, so that the method's own work shows."""
    brief = ["--limit=1", "--set=validation_items=1", "--set=validations=1"]
    with tempfile.TemporaryDirectory() as out:
        seconds = _seconds("train", model, "--method", method, "--steps", steps, *brief, "--out", out)
        cost = json.loads(Path(out, "result.json").read_text())["cost"]
    return {
        "steps": steps,
        "command_seconds": seconds,
        **cost,
        "gflops": cost["flops"] / cost["seconds"] / 1e9,
    }


def evaluate(model: str, task: str, data: str | None, items: int) -> Figures:
    with tempfile.TemporaryDirectory() as out:
        seconds = _seconds(
            "eval", model, "--task", task, "--limit", items, *(["--data", data] if data else []), "--out", out
        )
        metrics = json.loads(Path(out, "result.json").read_text())["metrics"]
    return {"items": items, "command_seconds": seconds, "metrics": metrics}
