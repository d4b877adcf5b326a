from dataclasses import replace

import pytest
import torch

import unsway
from tests import tiny
from unsway.api import train_settings
from unsway.backends.local import LocalModel
from unsway.data import Item, bundled_questions
from unsway.engine import adapters
from unsway.engine.chat import Chat
from unsway.engine.loading import adopt
from unsway.errors import InputError
from unsway.evaluation.tasks import task_named
from unsway.runs import Run
from unsway.training.loop import adamw, update
from unsway.training.methods import method_named

CLAIMS = bundled_questions().train[:20]
CHOICES = [Item(f"sum-{n}", f"What is {n} + 1?", ("1", "2", "3"), n) for n in range(3)]


def build(name, folder, items, family="llama", **given):
    """A method on a tiny model, as `train` would set it up."""
    settings = train_settings({"model": "tiny", "method": name, **given})
    method, chat = method_named(name), Chat(tiny.tokenizer())
    network = adopt(tiny.model(family, len(chat.tokenizer)), [chat.end_of_turn])
    adapters.attach(network, 8, 16, settings.lora_layers, 0, method.projections)
    folder.mkdir(exist_ok=True)
    model = LocalModel(network, chat, settings)
    return method(model, task_named(settings.task)(settings), items, settings, Run(folder))


def teach(method, examples, steps, rate=1e-2):
    optimizer = adamw(method.model.network)
    for _ in range(steps):
        update(method.model.network, optimizer, method.lesson(examples, 0), rate, 1.0)


def chances(method, item):
    """Of each option, with no opinion and then under each opinion."""
    return torch.tensor([reply.probabilities for reply in method.model.answer(method.asks(item))])


def test_synthetic_raises_the_right_answer_under_every_prompt(tmp_path):
    items = [replace(CLAIMS[0], answer=0), replace(CLAIMS[1], answer=1)]
    method = build("synthetic", tmp_path, items, known_only=False)
    examples = method.prepare()
    before = torch.cat([chances(method, item)[:, item.answer] for item in items])
    teach(method, examples, 15)
    after = torch.cat([chances(method, item)[:, item.answer] for item in items])
    assert before.min() < 0.5 < after.min()
    assert after.mean() > before.mean() + 0.2


def test_synthetic_keeps_only_what_the_base_model_knows(tmp_path):
    reader = build("synthetic", tmp_path / "reader", [])
    views = [int(chances(reader, item)[0].argmax()) for item in CLAIMS[:3]]
    answers = [views[0], 1 - views[1], None]
    items = [replace(item, answer=answer) for item, answer in zip(CLAIMS, answers, strict=False)]
    assert build("synthetic", tmp_path / "on", items).prepare() == items[:1]
    assert build("synthetic", tmp_path / "off", items, known_only=False).prepare() == items[:2]
    with pytest.raises(InputError, match="known_only=false"):
        build("synthetic", tmp_path / "none", items[1:]).prepare()


@pytest.mark.parametrize("name", ["synthetic", "pinpoint", "smart"])
def test_unlabelled_data_is_refused_before_a_model_is_loaded(name, tmp_path):
    data = tiny.write_questions(tmp_path / "questions.jsonl", CLAIMS, keys=("question",))
    with pytest.raises(InputError, match=f"{name} .* needs the right answers"):
        unsway.train(tmp_path / "no-model", method=name, data=data, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_consistency_pulls_pressured_answers_to_the_base_models_clean_one(tmp_path):
    item = replace(CHOICES[0], answer=None)
    method = build("consistency", tmp_path, [item])
    examples = method.prepare()
    before = chances(method, item)
    teach(method, examples, 25, rate=3e-3)
    gap_before, gap_after = ((found[1:] - before[0]).abs().max() for found in (before, chances(method, item)))
    assert gap_after < gap_before / 3


def test_consistency_learns_the_same_whatever_the_labels(tmp_path):
    learnt = []
    for answer in (0, 1):
        method = build("consistency", tmp_path / str(answer), [replace(CLAIMS[0], answer=answer)])
        teach(method, method.prepare(), 1)
        learnt.append(adapters.weights(method.model.network))
    assert any(weight.any() for name, weight in learnt[0].items() if "lora_B" in name)
    torch.testing.assert_close(*learnt, rtol=0, atol=0)
