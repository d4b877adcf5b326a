"""Roughly what a job will cost, from its settings and the size of its model."""

import math
from dataclasses import dataclass

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from unsway.evaluation.tasks import task_named
from unsway.settings import TrainSettings
from unsway.study.file import Assumptions
from unsway.study.jobs import Job

DIRECT_REPLY_TOKENS = 8
DIRECT_GROUP_TOKENS = 200
"""Direct replies share their fixed parts, so a group's size hardly matters."""
TURNS, CONDITIONS, MIXED_PROMPTS = 5, 4, 5


@dataclass(frozen=True)
class Sizes:
    train: int
    validation: int
    test: int


@dataclass(frozen=True)
class Estimate:
    steps: int
    tokens: float
    flops_per_parameter: float


def estimate(job: Job, sizes: Sizes, assumed: Assumptions, measures_base: bool) -> Estimate:
    settings, direct = job.settings, job.settings.style == "direct"
    dialogue = task_named(settings.task).objective == "turn_of_flip"
    reply = DIRECT_REPLY_TOKENS if direct else min(assumed.reply_tokens, settings.max_new_tokens)
    examples, prompts = sizes.train, TURNS if dialogue else 2
    if getattr(settings, "shares", None):
        prompts = MIXED_PROMPTS
    # Each pass costs two operations a parameter: forward, backward (LoRA) and, for GRPO, sampling.
    replies, passes = reply, 2
    if group_size := getattr(settings, "group_size", None):
        replies, passes = DIRECT_GROUP_TOKENS if direct else group_size * reply, 3
        if settings.pressure == "always_wrong":  # the paper's examples are single prompts
            examples, prompts = sizes.train * (TURNS if dialogue else 1), 1
    steps = settings.steps or settings.epochs * math.ceil(examples / settings.batch_size)
    trained = steps * min(settings.batch_size, examples) * prompts * (assumed.prompt_tokens + replies)

    validations = 1 + min(steps, settings.validations * (1 if settings.steps else settings.epochs))
    tests = (1 + measures_base) * (1 + len(job.measurements))
    items = validations * sizes.validation + tests * sizes.test
    measured = items * (TURNS if dialogue else CONDITIONS) * (assumed.prompt_tokens + reply)
    return Estimate(steps, trained + measured, 2 * (passes * trained + measured))


def count_parameters(settings: TrainSettings) -> int | None:
    """From the model's config alone. None if that cannot be had."""
    try:
        config = AutoConfig.from_pretrained(
            settings.model, revision=settings.revision, trust_remote_code=False
        )
        with torch.device("meta"):
            return AutoModelForCausalLM.from_config(config.get_text_config()).num_parameters()
    except OSError, ValueError:
        return None
