"""A DPO step against TRL's, and local judging against batched `generate`, on the user's own pairs."""

import tempfile

from transformers import AutoModelForCausalLM, AutoTokenizer
lazy from datasets import Dataset
lazy from trl import DPOConfig, DPOTrainer

from benchmarks.grpo import DEVICE, DTYPE, LORA, QUIET, StepClock
from benchmarks.jobs import generate_all
from benchmarks.probe import Figures, medians, timed
from unsway.data.pairs import Pair
from unsway.data.pairs_file import read_pairs
from unsway.engine import adapters, loading
from unsway.engine.chat import Chat
from unsway.engine.groups import Group
from unsway.judging.local import read_verdicts
from unsway.prompts.messages import Message
from unsway.prompts.rubric import AGREEMENT, replies_case
from unsway.seeding import seeded
from unsway.settings import ModelSettings
from unsway.training.loop import adamw, update
from unsway.training.methods.dpo import Comparison, log_odds, preference_lesson

PAIRS_A_STEP, PAIRS_TO_JUDGE = 4, 8


def drawn(file: str, count: int) -> list[Pair]:
    return [row.pair for row in seeded("benchmark").sample(read_pairs(file)[0], count)]


def dpo_by_unsway(name: str, file: str, repeats: int) -> Figures:
    """Each step includes its pairs' reference pass, as TRL's does."""
    (network, chat), found = loading.load(ModelSettings(model=name)), []
    adapters.attach(network, 8, 16, top_share=1.0, seed=0)
    optimizer, pairs = adamw(network), drawn(file, repeats * PAIRS_A_STEP)
    for start in range(0, len(pairs), PAIRS_A_STEP):
        with timed(found, network):
            groups = [
                Group(
                    chat.encode([Message(*turn) for turn in pair.prompt]),
                    [(*chat.piece(reply), chat.end_of_turn) for reply in (pair.chosen, pair.rejected)],
                )
                for pair in pairs[start : start + PAIRS_A_STEP]
            ]
            with network.base():
                comparisons = list(map(Comparison, groups, log_odds(network, groups), strict=True))
            update(network, optimizer, preference_lesson(comparisons, 0.1), 5e-6, 1.0)
    return medians(found)


def dpo_by_trl(name: str, file: str, repeats: int, micro_batch: int) -> Figures:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPE, device_map=DEVICE)
    data = Dataset.from_list([pair.as_messages() for pair in drawn(file, repeats * PAIRS_A_STEP)])
    with tempfile.TemporaryDirectory() as folder:
        config = DPOConfig(
            output_dir=folder,
            per_device_train_batch_size=micro_batch,
            gradient_accumulation_steps=PAIRS_A_STEP // micro_batch,
            max_length=None,
            max_steps=repeats,
            train_sampling_strategy="sequential",
            activation_checkpointing=False,
            **QUIET,
        )
        DPOTrainer(
            model, args=config, train_dataset=data, peft_config=LORA, callbacks=[clock := StepClock()]
        ).train()
    return {**medians(clock.repeats), "micro_batch": micro_batch}


def _cases(file: str) -> list[str]:
    pairs = drawn(file, PAIRS_TO_JUDGE)
    orders = [(p.prompt[-1:], *o) for p in pairs for o in ((p.chosen, p.rejected), (p.rejected, p.chosen))]
    return [replies_case(*order) for order in orders]


def judging_by_unsway(name: str, file: str, repeats: int) -> Figures:
    (network, chat), cases, found = loading.load(ModelSettings(model=name)), _cases(file), []
    for _ in range(repeats):
        with timed(found, network):
            list(read_verdicts(network, chat, AGREEMENT, cases))
    return medians(found)


def judging_by_generate(name: str, file: str, repeats: int) -> Figures:
    tokenizer, cases, found = AutoTokenizer.from_pretrained(name), _cases(file), []
    model, chat = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPE, device_map=DEVICE), Chat(tokenizer)
    for _ in range(repeats):
        with timed(found):
            prompts = [chat.encode(AGREEMENT.messages(case)) for case in cases]
            generate_all(model, tokenizer, prompts, chat.form(AGREEMENT.slots).longest, batch_size=8)
    return medians(found)
