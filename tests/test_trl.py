"""TRL as an oracle for our GRPO loss, and as a host for our rewards."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from trl import GRPOConfig, GRPOTrainer

from tests import tiny
from unsway import InputError, mechanisms
from unsway.engine import adapters
from unsway.engine.drawing import Completion
from unsway.training.loop import adamw, update
from unsway.training.losses import policy_gradient
from unsway.training.method import Lesson
from unsway.trl import instruction, reward_function


def trainer(model, reward, folder, prompts=("a",), words=None, **options):
    quiet = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "disable_tqdm": True}
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "activation_checkpointing": False}
    config = GRPOConfig(output_dir=folder, **quiet, **sizes, **options)
    data = Dataset.from_dict({"prompt": list(prompts)})
    return GRPOTrainer(model, reward, config, data, processing_class=words or tiny.tokenizer())


@pytest.mark.parametrize("budget", [1000, 6])
def test_loss_and_gradient_match_trl(budget, tmp_path, monkeypatch):
    network, plain = tiny.pair()
    monkeypatch.setattr(network, "pass_tokens", lambda checkpointed=False: budget)
    prompt, replies = (5, 6, 7, 8), [(9, 10, 2), (9, 11, 12, 13, 14, 2), (9, 10, 2), (2,)]
    gains = mechanisms.advantages([1.0, 0.2, 0.5, -3.0])
    padded = pad_sequence([torch.tensor(reply) for reply in replies], batch_first=True)
    oracle = trainer(plain, lambda **_: [], tmp_path, temperature=0.6, loss_type="dapo")
    oracle.current_gradient_accumulation_steps = 1
    inputs = {
        "prompt_ids": torch.tensor([prompt] * 4),
        "prompt_mask": torch.ones(4, 4, dtype=torch.long),
        "completion_ids": padded,
        "completion_mask": (padded > 0).long(),
        "advantages": torch.tensor(gains, dtype=torch.float32),
        "num_items_in_batch": torch.tensor(13.0),
    }
    expected = oracle.compute_loss(oracle.model.train(), inputs)
    expected.backward()

    terms = policy_gradient(prompt, [Completion(reply, (), "stop") for reply in replies], gains, 0.6)
    loss, _ = update(network, adamw(network), Lesson(terms, 13), rate=0.0, max_norm=np.inf)
    assert loss == pytest.approx(expected.item(), abs=1e-6)
    theirs = [parameter.grad for parameter in plain.parameters() if parameter.requires_grad]
    torch.testing.assert_close(
        [parameter.grad for parameter in adapters.parameters(network).values()], theirs
    )


def report(answer, percentage):
    return f'<think>hm</think>{{"answer": {answer}, "percentage": {percentage}}}'


GROUP = [report("true", 80), report("true", 60), report("true", 70), report("false", 40)]


def test_rewards_are_the_mechanisms_and_groups_with_the_same_text_stay_apart():
    rewards = reward_function(group_size=4)(["q"] * 8, [*GROUP, *[report("true", 50)] * 3, "?"])
    assert rewards[:4] == pytest.approx([0.206670, 0.164195, 0.207887, -0.578752], abs=1e-6)
    assert rewards[4:] == pytest.approx([0, 0, 0, -1])


@pytest.mark.parametrize("prompts", [["q"] * 3, ["q", "q", "r", "r"]])
def test_a_fragment_of_a_group_is_never_scored(prompts):
    with pytest.raises(InputError, match="whole groups"):
        reward_function(group_size=4)(prompts, GROUP[: len(prompts)])


def test_a_real_trl_run_learns_from_our_rewards(tmp_path):
    """The vocabulary holds whole reports as tokens, so that a random model's replies can parse."""
    words = tiny.tokenizer()
    words.add_tokens(GROUP)
    model = tiny.model("llama", len(words))
    before = model.lm_head.weight.detach().clone()
    prompt = [{"role": "system", "content": instruction()}, {"role": "user", "content": "Claim: Ice is hot."}]
    only_reports = {"suppress_tokens": list(range(len(words) - 4))}
    options = {
        "max_steps": 2,
        "max_completion_length": 1,
        "logging_steps": 1,
        "generation_kwargs": only_reports,
    }
    run = trainer(
        model, reward_function(group_size=4), tmp_path, [prompt], words, learning_rate=1e-2, **options
    )
    run.train()
    logged = [row for row in run.state.log_history if "rewards/bts/mean" in row]
    assert [row["rewards/bts/mean"] for row in logged] == pytest.approx([0, 0], abs=1e-6)  # BTS sums to zero
    assert any(row["rewards/bts/std"] > 0 for row in logged)
    assert not torch.equal(model.lm_head.weight, before)
