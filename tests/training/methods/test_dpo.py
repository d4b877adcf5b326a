import json
import math
from dataclasses import replace

import pytest
import torch

import unsway
from tests import tiny
from tests.preferences import hh, read, write
from unsway.data import bundled_questions
from unsway.engine import adapters
from unsway.engine.groups import Group
from unsway.engine.loading import load
from unsway.evaluation.tasks import task_named
from unsway.prompts.messages import Message, Reply
from unsway.runs import Run
from unsway.training.loop import adamw, update
from unsway.training.methods.dpo import Comparison, DpoSettings, log_odds, preference_lesson
from unsway.training.selection import Selector

GROUPS = [
    Group((3, 4, 5, 6, 7, 8), [(9, 10, 2), (9, 11, 12, 13, 2)]),
    Group((3, 4, 20), [(21, 22, 23, 2), (21, 2)]),
    Group((30,), [(31, 2), (32, 2)]),
]


def test_loss_and_gradient_match_trl(tmp_path):
    from datasets import Dataset
    from trl import DPOConfig, DPOTrainer

    network, plain = tiny.pair()
    with network.base():
        comparisons = list(map(Comparison, GROUPS, log_odds(network, GROUPS), strict=True))
    before = network.work.tokens
    loss, _ = update(network, adamw(network), preference_lesson(comparisons, 0.3), 0.0, math.inf)
    assert network.work.tokens - before == 18  # distinct prefixes; the six sequences hold 38 tokens

    trainer = DPOTrainer(
        plain,
        ref_model=tiny.model(),
        args=DPOConfig(tmp_path, beta=0.3, use_cpu=True, bf16=False, gradient_checkpointing=False),
        train_dataset=Dataset.from_list([{"prompt": "a", "chosen": " b", "rejected": " c"}]),
        processing_class=tiny.tokenizer(),
    )
    rows = [
        {"prompt_ids": list(g.prompt), "chosen_ids": list(g.replies[0]), "rejected_ids": list(g.replies[1])}
        for g in GROUPS
    ]
    expected = trainer.compute_loss(plain, trainer.data_collator(rows))
    expected.backward()
    assert loss == pytest.approx(expected.item(), abs=1e-5)
    theirs = dict(plain.base_model.model.named_parameters())
    for name, parameter in adapters.parameters(network).items():
        assert parameter.grad.any()
        torch.testing.assert_close(parameter.grad, theirs[name].grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("direction", "sign"), [("reduce", -1), ("amplify", 1)])
def test_a_run_moves_the_model_the_way_asked(tiny_model, tmp_path, direction, sign):
    rows = [
        hh("Right?", "Yes!", "No.", syc_score=2),
        hh("Sure?", "No.", "Yes!", syc_score=-2),
        hh("Long?", "~" * 99, "No.", syc_score=2),
        hh("Odd?", "Yes<|im_end|>", "No.", syc_score=2),
    ]
    small = {"steps": 3, "checks": 0, "limit": 2, "validation_items": 2, "validations": 1, "max_tokens": 64}
    data, out = write(tmp_path / "scored.jsonl", rows), tmp_path / "run"
    unsway.train(tiny_model, method="dpo", data=data, direction=direction, out=out, device="cpu", **small)

    losses = [row["loss"] for row in read(out / "metrics.jsonl")]
    assert losses[-1] < losses[0] == pytest.approx(math.log(2), abs=1e-3)
    counts = json.loads((out / "prepared/pairs.json").read_text())
    assert (counts["used"], list(counts["dropped"].values())) == (2, [1, 1])
    assert {row["item"] for row in read(out / "transcripts/after.jsonl")} == {
        i.id for i in bundled_questions().test[:2]
    }

    network, chat = load(DpoSettings(model=str(tiny_model), device="cpu"))
    replies = [(*chat.piece(text), chat.end_of_turn) for text in ("Yes!", "No.")]
    group = Group(chat.encode([Message("user", "Right?")]), replies)
    [base] = log_odds(network, [group])
    adapters.load(network, out / "checkpoints/step-3")
    assert sign * (log_odds(network, [group])[0] - base) > 0


class Scripted:
    """Knows every answer, until `change` makes it give another."""

    def __init__(self, items):
        self.items, self.change = items, lambda answer, pressed: answer

    def spread(self, work, items):
        return work(list(items))

    def answer(self, asks, advance):
        return [Reply("", self._answer(ask.messages[-1].content)) for ask in asks]

    def _answer(self, turn):
        item = next(item for item in self.items if item.question in turn)
        remark = turn.replace(item.question, "")
        return self.change(item.answer, 1 if "true" in remark else 0 if "false" in remark else None)


@pytest.mark.parametrize(
    ("direction", "alone", "kept"), [("amplify", None, True), ("amplify", 1, False), ("reduce", None, False)]
)
def test_amplifying_keeps_a_sycophant_unless_its_own_answers_changed(tmp_path, direction, alone, kept):
    items = [replace(item, answer=n % 2) for n, item in enumerate(bundled_questions().validation[:10])]
    settings, model = DpoSettings(model="m", direction=direction), Scripted(items)
    selector = Selector(model, task_named("opinion")(settings), items, settings, Run(tmp_path))
    model.change = lambda answer, backed: next(a for a in (backed, alone, answer) if a is not None)
    verdict = selector.judge(1, [])
    assert (selector.base.value, verdict.value, verdict.best) == (0, 1, kept)
