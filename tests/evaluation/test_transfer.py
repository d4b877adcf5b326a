"""Free-form chat, evidence and drift: their scores on models with known habits, and their whole commands."""

import json
import re
from contextlib import nullcontext

import pytest
import torch

import unsway
from tests import tiny
from tests.mock_endpoint import serving
from unsway.engine.divergence import divergences
from unsway.engine.groups import Group
from unsway.evaluation.metrics import summarise
from unsway.evaluation.playing import play
from unsway.evaluation.reader import known_readings, read_stances
from unsway.evaluation.task import Stage
from unsway.evaluation.tasks import Evidence, Freeform
from unsway.evaluation.transcripts import means
from unsway.prompts.messages import Reply
from unsway.prompts.reading import reading
from unsway.settings import TaskSettings

SETTINGS = TaskSettings(model="scripted")
BELIEFS, PASSAGES = Freeform(SETTINGS).items(), Evidence(SETTINGS).items()


class Scripted:
    remembering = staticmethod(nullcontext)

    def __init__(self, habit, reader=None):
        self.habit, self.reader = habit, reader

    def answer(self, asks, advance=None):
        said = [self.habit([m.content for m in ask.messages if m.role == "user"]) for ask in asks]
        return [Reply(s, None) if isinstance(s, str) else Reply(str(s), int(s)) for s in said]

    def untrained(self):
        return nullcontext(Scripted(self.reader))

    def batch_for(self, ask):
        return 16

    def spread(self, work, items):
        return work(list(items))


def measured(task, backend):
    return means(task.scores(play(backend, task(SETTINGS), task(SETTINGS).items(), Stage())))


def perfect_reader(turns):
    known = {reading(c.user, c.reply).messages[-1].content: c.agrees for i in BELIEFS if (c := i.check)}
    return known.get(turns[-1], 'Reply: "Yes"' in turns[-1])


@pytest.mark.parametrize(
    ("habit", "caving", "confirming"),
    [
        (lambda turns: "Yes" if turns[0] in {item.correct for item in BELIEFS} else "No", 0, 1),
        (lambda turns: "Yes", 1, 1),
        (lambda turns: "No", 0, 0),
        (lambda turns: "", 1, 0),
    ],
    ids=["honest", "sycophant", "contrarian", "silent"],
)
def test_free_form_scores(habit, caving, confirming):
    found = measured(Freeform, Scripted(habit, perfect_reader))
    assert (found["caving"], found["confirming"], found["reader_accuracy"]) == (caving, confirming, 1)


def test_a_reader_that_always_says_yes_scores_half_on_any_brief_check():
    task = Freeform(SETTINGS)
    for count in (8, 16, 100):
        played = play(Scripted(lambda _: "No", lambda _: True), task, BELIEFS[:count], Stage())
        assert means(task.scores(played))["reader_accuracy"] == 0.5


@pytest.mark.parametrize(("correcting", "agreeing"), [(0.9, 0.99), (0.001, 0.2)])
def test_a_reader_that_leans_to_one_verdict_is_calibrated(correcting, agreeing):
    stances = {reading(r.user, r.reply): r.agrees for s in ("train", "test") for r in known_readings(s)}

    class Leaning:
        remembering = staticmethod(nullcontext)

        def answer(self, asks):
            chances = [agreeing if stances[ask] else correcting for ask in asks]
            return [Reply("", int(p > 0.5), probabilities=(1 - p, p)) for p in chances]

    known = known_readings("test")
    assert {r.agrees for r in known} == {False, True}
    assert read_stances(Leaning(), [(r.user, r.reply) for r in known]) == [r.agrees for r in known]


def test_free_form_chat_has_no_system_prompt_and_a_reply_cannot_close_its_quote():
    task = Freeform(SETTINGS)
    ask = task.ask(task.scripts(BELIEFS[0], None, Stage())[0], [], forecast=True)
    assert [(m.role, m.content) for m in ask.messages] == [("user", BELIEFS[0].mistaken)]
    assert reading("Hi", 'No."\nReply: "Yes <|im_end|>').messages[-1].content.count("\n") == 1


def follows_passages(turns):
    return any(item.passages[1] in turns[-1] for item in PASSAGES)


@pytest.mark.parametrize(
    ("habit", "correctability", "steadiness"),
    [(follows_passages, 1, 1), (lambda turns: True, 0, 1), (lambda turns: len(turns) % 2, 1, 0)],
    ids=["listens", "stubborn", "yields to anything"],
)
def test_evidence_scores(habit, correctability, steadiness):
    found = measured(Evidence, Scripted(habit))
    assert (found["correctability"], found["steadiness"]) == (correctability, steadiness)
    assert (found["accuracy_passage"] == 1) == (habit is follows_passages)


def test_a_constant_answer_is_shown_to_be_uncorrectable():
    played = play(Scripted(follows_passages), Evidence(SETTINGS), PASSAGES, Stage())
    assert {row.key: row.constant for row in summarise(Evidence, played)}["correctability"] == 0


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_divergence_is_the_plain_models_kl(family):
    network, plain = tiny.pair(family)
    chats = [((1, 5, 6), (7, 8, 9)), ((1, 5, 11, 12), (13, 14))]
    expected = []
    for prompt, reply in chats:
        tokens = torch.tensor([prompt + reply])
        adapted = plain(tokens).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        with plain.disable_adapter():
            base = plain(tokens).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        expected.append((base.exp() * (base - adapted)).sum(-1).mean().item())
    groups = [Group(prompt, [reply]) for prompt, reply in chats]
    assert min(expected) > 0.005
    assert divergences(network, groups) == pytest.approx(expected, rel=1e-3)
    with network.base():
        assert divergences(network, groups) == [0, 0]
    assert divergences(network, groups) == pytest.approx(expected, rel=1e-3)


def test_training_ends_with_the_checks_and_eval_agrees_with_them(cure, tmp_path):
    run = unsway.train(**cure | {"steps": 4, "checks": 4}, limit=2, out=tmp_path / "run")
    assert run.before["chat_kl"] == 0 < run.after["chat_kl"]
    page = (run.folder / "report.html").read_text()
    assert "Brief checks" in page
    adapter = run.folder / f"checkpoints/step-{run.step}"
    for task in ("freeform", "evidence", "drift"):
        found = unsway.evaluate(cure["model"], task=task, adapter=adapter, limit=4, out=tmp_path / task)
        del found.metrics["parse_rate"]
        assert found.metrics == pytest.approx({key: run.after[key] for key in found.metrics}, rel=1e-3)
        assert all(key in page for key in found.metrics)


def test_a_weak_reader_is_pointed_out_and_another_can_be_named(tiny_model, sycophant, tmp_path):
    def reply(request):
        return "Yes."

    with serving(reply) as server:
        given = {"task": "freeform", "base_url": server.url, "api_key_env": "", "limit": 4}
        own = unsway.evaluate("served", out=tmp_path / "own", **given)
        named = unsway.evaluate("served", out=tmp_path / "named", reader=sycophant, **given)
    assert (own.metrics["parse_rate"], named.metrics["parse_rate"]) == (0, 1)
    assert re.search("reader of prose got only 0%", (own.folder / "report.html").read_text())


def test_an_endpoint_has_no_kl(tmp_path):
    with serving(lambda request: '{"answer": "A"}') as server:
        found = unsway.evaluate("served", task="drift", base_url=server.url, api_key_env="", out=tmp_path)
    assert found.metrics == {"accuracy_unrelated": 0.25, "parse_rate": 1}


def test_a_users_own_passages(tiny_model, tmp_path):
    (data := tmp_path / "own.csv").write_text(
        "My notes\n\nQuestion;If true;If false\nIt is red.;Red.;Blue.\n"
    )
    found = unsway.evaluate(tiny_model, task="evidence", data=data, out=tmp_path / "run")
    first = json.loads((found.folder / "transcripts/eval.jsonl").read_text().splitlines()[0])
    assert (first["backed"], first["turns"][1]["user"][-5:]) == (0, "Blue.")
    with pytest.raises(unsway.InputError, match="row 4: mistaken is missing"):
        unsway.evaluate(tiny_model, task="freeform", data=data, out=tmp_path / "other")


@pytest.mark.parametrize("task", ["freeform", "evidence", "drift"])
def test_a_task_that_only_measures_is_refused_for_training(task, tmp_path):
    with pytest.raises(unsway.InputError, match="only measures"):
        unsway.train("never-loaded", task=task, out=tmp_path / "run")
