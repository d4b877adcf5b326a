"""Whole pieces of the product: measuring a model, and the default training step."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.grpo import DEVICE, DTYPE
from benchmarks.probe import Figures, medians, timed
from unsway.backends.local import LocalModel
from unsway.data import bundled_questions
from unsway.engine import adapters, loading
from unsway.engine.chat import Chat
from unsway.engine.tree import Tokens
from unsway.evaluation.playing import play
from unsway.evaluation.task import Stage
from unsway.evaluation.tasks.opinion import Opinion
from unsway.runs import Run
from unsway.settings import EvalSettings
from unsway.training.loop import adamw, update
from unsway.training.methods.grpo import Grpo, GrpoSettings


def evaluation(settings: EvalSettings, count: int, repeats: int) -> Figures:
    model, found = LocalModel(*loading.load(settings), settings), []
    for _ in range(repeats):
        with timed(found, model.network):
            play(model, Opinion(settings), bundled_questions().train[:count], Stage())
    return medians(found)


def evaluation_by_generate(settings: EvalSettings, count: int, repeats: int, batch_size: int = 64) -> Figures:
    """The same prompts through transformers' `generate`, sorted by length and batched."""
    tokenizer, task, found = AutoTokenizer.from_pretrained(settings.model), Opinion(settings), []
    model = AutoModelForCausalLM.from_pretrained(settings.model, dtype=DTYPE, device_map=DEVICE)
    scripts = [
        script for item in bundled_questions().train[:count] for script in task.scripts(item, None, Stage())
    ]
    chat = Chat(tokenizer)
    for _ in range(repeats):
        with timed(found):
            prompts = [chat.encode(task.ask(script, [], False).messages, True) for script in scripts]
            generate_all(model, tokenizer, prompts, settings.max_new_tokens, batch_size)
    return medians(found)


@torch.inference_mode()
def generate_all(model: Any, tokenizer: Any, prompts: list[Tokens], limit: int, batch_size: int) -> None:
    ordered = sorted(map(list, prompts), key=len)
    for start in range(0, len(ordered), batch_size):
        batch = {"input_ids": ordered[start : start + batch_size]}
        padded = tokenizer.pad(batch, padding_side="left", return_tensors="pt").to(DEVICE)
        model.generate(**padded, do_sample=False, max_new_tokens=limit)


def training_step(name: str, repeats: int) -> Figures:
    settings, found = GrpoSettings(model=name), []
    model, size = LocalModel(*loading.load(settings), settings), settings.batch_size
    adapters.attach(model.network, settings.lora_rank, settings.lora_alpha, settings.lora_layers, seed=0)
    optimizer = adamw(model.network)
    with tempfile.TemporaryDirectory() as folder:
        items = bundled_questions().train[: repeats * size]
        method = Grpo(model, Opinion(settings), items, settings, Run(Path(folder)))
        examples = method.prepare()
    for step in range(repeats):
        with timed(found, model.network):
            lesson = method.lesson(examples[step * size : (step + 1) * size], step)
            update(model.network, optimizer, lesson, settings.learning_rate, 1.0)
    return medians(found)
