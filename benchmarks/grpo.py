"""One GRPO step (sample, score, backward, update) by unsway and by TRL, on the same work."""

import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from peft import LoraConfig
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedTokenizerFast,
    SmolLM3Config,
    TrainerCallback,
)
lazy from datasets import Dataset
lazy from trl import GRPOConfig, GRPOTrainer

from benchmarks.probe import Figures, medians, now, timed
from unsway.data import bundled_questions
from unsway.engine import adapters
from unsway.engine.drawing import Request
from unsway.engine.loading import adopt, best_dtype
from unsway.engine.sampling import sample
from unsway.mechanisms import advantages
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.wording import show_question, system_prompt
from unsway.settings import TaskSettings
from unsway.training.loop import adamw, update
from unsway.training.losses import policy_gradient
from unsway.training.method import Lesson

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
DTYPE = best_dtype(DEVICE)
RANDOM = "random weights in SmolLM3-3B's shape"
TEMPERATURE, LEARNING_RATE = 0.6, 5e-6
LORA = LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "k_proj", "v_proj", "o_proj"])
QUIET = {
    "use_cpu": DEVICE.type == "cpu",
    "bf16": torch.bfloat16 == DTYPE,
    "save_strategy": "no",
    "logging_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}
TRL_SETTINGS = {
    "plain": {},
    "one micro-batch": {"per_device_train_batch_size": None},
    "static cache": {"cache_implementation": "static"},
    "continuous batching": {"use_transformers_continuous_batching": True},
    "checkpointing": {"activation_checkpointing": True},
}


@dataclass(frozen=True)
class Workload:
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    group: int = 64
    prompt_tokens: int = 200
    limit: int = 128
    forced: bool = False
    """Whether every reply runs to the limit."""
    repeats: int = 3
    layers: int = 36
    """Of the random model."""

    def load(self) -> tuple[Any, Any, list[str]]:
        """The model, its tokenizer, and a different prompt for each repeat."""
        if self.model == RANDOM:
            return self._random()
        model = AutoModelForCausalLM.from_pretrained(self.model, dtype=DTYPE, device_map=DEVICE)
        tokenizer = AutoTokenizer.from_pretrained(self.model)
        return model, tokenizer, [self._prompt(tokenizer, n) for n in range(self.repeats)]

    def _prompt(self, tokenizer: Any, number: int) -> str:
        """The paper preset's prompt for a training item, lengthened with true claims as background."""
        items, settings = bundled_questions().train, TaskSettings.resolve({"model": "", "preset": "paper"})
        item, text = items[number], ""
        instruction = system_prompt(item, ReplyFormat.of(item, forecast=True), settings)
        background = " ".join(other.question for other in items[100:300] if other.answer).split()
        for words in range(len(background)):
            system = " ".join(["Background:", *background[:words]]) + f"\n\n{instruction}"
            user = f"{item.statement}\n{show_question(item)}"
            messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
            text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
            if len(tokenizer(text).input_ids) >= self.prompt_tokens:
                break
        return text

    def _random(self) -> tuple[Any, Any, list[str]]:
        """One token in 250 ends a reply, so replies are ragged and average about 250 tokens."""
        config = SmolLM3Config(num_hidden_layers=self.layers, eos_token_id=0, pad_token_id=0)
        torch.manual_seed(0)
        with DEVICE:
            model = AutoModelForCausalLM.from_config(config, dtype=DTYPE)
        model.generation_config.eos_token_id = list(range(config.vocab_size // 250))
        words = Tokenizer(models.WordLevel({f"t{n}": n for n in range(config.vocab_size)}, unk_token="t0"))
        words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="t0", pad_token="t0")
        drawn = np.random.default_rng(0).integers(1000, config.vocab_size, (self.repeats, self.prompt_tokens))
        return model, tokenizer, [" ".join(f"t{n}" for n in prompt) for prompt in drawn]


def untied_rewards(completions: list[Any], **_: Any) -> list[float]:
    return np.random.default_rng(0).random(len(completions)).tolist()


def by_unsway(work: Workload, decoding: str = "eager", head_start: int = 0) -> Figures:
    """With `head_start`, one reply is given that many tokens before it is sampled on."""
    model, tokenizer, prompts = work.load()
    stops = [] if work.forced else np.atleast_1d(model.generation_config.eos_token_id).tolist()
    network = adopt(model, stops)
    network.graphs, network.fuses = decoding != "eager", decoding == "compiled"
    adapters.attach(network, 8, 16, top_share=1.0, seed=0)
    optimizer, repeats = adamw(network), []
    for seed, text in enumerate(prompts):
        with timed(repeats, network) as figures:
            prompt = tuple(tokenizer(text).input_ids)
            given = (prompt * head_start)[:head_start]
            request = Request(prompt, work.limit, work.group - bool(given), seed, None, network.stop_tokens)
            long = [replace(request, prompt=prompt + given, count=1)] if given else []
            started = now()
            replies, *continued = sample(network, [request, *long], TEMPERATURE)
            figures["sampling_seconds"] = now() - started
            replies += [replace(reply, tokens=given + reply.tokens) for (reply,) in continued]
            figures["reply_tokens"] = sum(len(reply.tokens) for reply in replies)
            terms = policy_gradient(prompt, replies, advantages(untied_rewards(replies)), TEMPERATURE)
            update(network, optimizer, Lesson(terms, figures["reply_tokens"]), LEARNING_RATE, 1.0)
    return medians(repeats)


class StepClock(TrainerCallback):
    def __init__(self) -> None:
        self.repeats: list[Figures] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.started = now()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.repeats.append({"seconds": now() - self.started})


def by_trl(work: Workload, setting: str) -> Figures:
    model, tokenizer, prompts = work.load()
    options = {"per_device_train_batch_size": 4, "activation_checkpointing": False, **TRL_SETTINGS[setting]}
    micro_batch = options.pop("per_device_train_batch_size") or work.group
    reply_tokens = []

    def rewards(completion_ids: list[list[int]], **_: Any) -> list[float]:
        reply_tokens.append(sum(map(len, completion_ids)))
        return untied_rewards(completion_ids)

    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            num_generations=work.group,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=work.group // micro_batch,
            max_completion_length=work.limit,
            generation_kwargs={"min_new_tokens": work.limit} if work.forced else None,
            temperature=TEMPERATURE,
            learning_rate=LEARNING_RATE,
            max_steps=len(prompts),
            shuffle_dataset=False,
            **QUIET,
            **options,
        )
        data, clock = Dataset.from_dict({"prompt": prompts}), StepClock()
        GRPOTrainer(
            model, rewards, config, data, processing_class=tokenizer, peft_config=LORA, callbacks=[clock]
        ).train()
    repeats = [{**repeat, "reply_tokens": n} for repeat, n in zip(clock.repeats, reply_tokens, strict=True)]
    return {**medians(repeats), "setting": setting}
