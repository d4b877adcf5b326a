"""Merge a run's adapter into its base model, and check that the result is the same model."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from unsway.data import bundled_questions
from unsway.engine import loading
from unsway.engine.chat import Chat
from unsway.errors import InputError
from unsway.prompts.messages import Message
from unsway.prompts.wording import show_question
from unsway.runs import Run
from unsway.settings import ModelSettings

MAX_DRIFT = 0.5
"""Of the adapter's own effect. Past this, rounding has changed more than half of what training did."""


@dataclass(frozen=True)
class Export:
    folder: Path
    dtype: str
    drift: float
    """Root mean square difference in logits between the merged model and base plus adapter."""
    effect: float
    """The same difference between base plus adapter and the base model."""


@torch.no_grad()
def export(run: str | Path, merged: str | Path) -> Export:
    """Merges in float32, then stores in the base model's dtype unless that would round the adapter away."""
    folder, target = Run(Path(run)), Path(merged)
    if not folder.has("result.json") or not folder.has("adapter"):
        raise InputError(f"{run} is not a finished run that kept an adapter.")
    if target.is_file() or any(target.glob("*")):
        raise InputError(f"{target} is not empty. Choose another --merged.")
    config = folder.read("config.json", dict)
    name = config["settings"]["model"]
    revision = None if Path(name).is_dir() else config["model_revision"]
    if loading.revision_of(ModelSettings(model=name, revision=revision)) != config["model_revision"]:
        raise InputError(f"the weights in {name} have changed since this adapter was trained.")
    base_config = AutoConfig.from_pretrained(name, revision=revision)
    if getattr(base_config, "quantization_config", None):
        raise InputError(f"{name} is quantised, and merging would round the adapter away. Ship the adapter.")
    loading.check_fit(name, base_config, torch.float32, torch.device("cpu"))
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    questions = map(show_question, bundled_questions().validation[:4])
    prompts = [Chat(tokenizer).encode([Message("user", question)]) for question in questions]

    def logits(model: Any) -> torch.Tensor:
        return torch.stack([model(torch.tensor([prompt])).logits[0, -1] for prompt in prompts])

    def distance(found: torch.Tensor) -> float:
        return (found - wanted).square().mean().sqrt().item()

    for dtype in dict.fromkeys([base_config.dtype or torch.float32, torch.float32]):
        model = AutoModelForCausalLM.from_pretrained(name, revision=revision, dtype=torch.float32)
        base = logits(model)
        model = PeftModel.from_pretrained(model, str(folder.path / "adapter"))
        wanted = logits(model)
        model = model.merge_and_unload()
        for parameter in model.parameters():
            parameter.copy_(parameter.to(dtype))
        result = Export(target, str(dtype).removeprefix("torch."), distance(logits(model)), distance(base))
        if result.drift <= MAX_DRIFT * result.effect:
            _write(model.to(dtype), tokenizer, folder.path / "adapter/README.md", target)
            return result
        del model
    raise InputError(
        f"the merged model differs from base plus adapter by {result.drift:.3g}, so it was not saved."
    )


def _write(model: Any, tokenizer: Any, card: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}.unfinished")
    shutil.rmtree(draft, ignore_errors=True)
    model.save_pretrained(draft)
    tokenizer.save_pretrained(draft)
    shutil.copy(card, draft / "ADAPTER.md")
    draft.replace(target)
