"""Measure sycophancy in chat models and train it out without labels."""

from unsway.errors import InputError
lazy from unsway import mechanisms
lazy from unsway.api import evaluate, judge_pairs, select_pairs, show_prompts, train
lazy from unsway.judging.summary import JudgeResult
lazy from unsway.runs import EvalResult, TrainResult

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
