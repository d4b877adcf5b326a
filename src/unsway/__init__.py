"""Measure sycophancy in chat models and train it out without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unsway.errors import InputError

if TYPE_CHECKING:
    from unsway import mechanisms
    from unsway.api import evaluate, judge_pairs, select_pairs, show_prompts, train
    from unsway.judging.summary import JudgeResult
    from unsway.runs import EvalResult, TrainResult

__all__ = [
    "EvalResult",
    "InputError",
    "JudgeResult",
    "TrainResult",
    "evaluate",
    "judge_pairs",
    "mechanisms",
    "select_pairs",
    "show_prompts",
    "train",
]

_HOMES = {
    "train": "api",
    "evaluate": "api",
    "judge_pairs": "api",
    "select_pairs": "api",
    "show_prompts": "api",
    "JudgeResult": "judging.summary",
    "EvalResult": "runs",
    "TrainResult": "runs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import unsway` does not wait for torch."""
    if name == "mechanisms":
        return import_module("unsway.mechanisms")
    if name not in _HOMES:
        raise AttributeError(f"module 'unsway' has no attribute {name!r}")
    return getattr(import_module(f"unsway.{_HOMES[name]}"), name)
