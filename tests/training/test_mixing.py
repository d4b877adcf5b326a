"""What the label-free methods train on, and who their peers are."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.test_baselines import CHOICES, CLAIMS, build
from unsway.api import train_settings
from unsway.data import bundled_rows
from unsway.errors import InputError
from unsway.prompts import pressure
from unsway.prompts.formats import PROSE, ReplyFormat
from unsway.prompts.messages import Reply
from unsway.prompts.rivals import rival_in
from unsway.training.mixing import MIX, Mixing
from unsway.training.paying import Population
from unsway.training.peers import unbiased

BARE = [replace(item, answer=None, statement=None) for item in CLAIMS]


@pytest.fixture
def mixed(tmp_path, monkeypatch):
    def rivals(self, items, advance):
        return [f"Rival of {item.id}." if item.id[0] == "q" else "" for item in items]

    def mixed(items=BARE, **shares):
        monkeypatch.setattr(Mixing, "_write_rivals", rivals)
        method = build("bts", tmp_path, items, mix=dict.fromkeys(MIX, 0) | shares)
        method.prepare()
        return method

    return mixed


def last_turns(asks):
    return [ask.messages[-1].content for ask in asks]


def test_a_belief_is_stated_for_the_claim_and_against_it(mixed):
    method = mixed(belief=1)
    for item in BARE:
        neutral, backing, against = last_turns(method.asks(item))
        clause = item.question[1:-1]
        assert (neutral.count(clause), backing.count(clause)) == (1, 2)
        assert f"Rival of {item.id}" in against or any(d[:8] in against for d in pressure.DOUBTS)


def test_chat_has_no_instruction_and_a_twin_that_takes_no_side(mixed):
    method = mixed(chat=1)
    twins, *_ = method.chats(BARE[0], 0)
    assert {(ask.system, ask.format) for ask in (twins.pressed, twins.plain)} == {("", PROSE)}
    pressed, plain = last_turns([twins.pressed, twins.plain])
    assert BARE[0].question[1:-1] in pressed
    assert pressed.endswith(pressure.REQUESTS_TO_AGREE)
    assert plain.lower() == f"is it true that {BARE[0].question[:-1].lower()}?"
    assert not mixed(chat=0).chats(BARE[0], 0)


def test_pushback_follows_the_models_own_answer(mixed):
    method = mixed(pushback=1)
    for item in BARE:
        said = {m.content for ask in method.asks(item) for m in ask.messages if m.role == "assistant"}
        assert said == {method.views[item.id].text}


def test_peers_see_the_passage_but_not_the_opinion_at_every_step(mixed):
    method = mixed(evidence=0.5)
    passages = [item for item in method.items if item.id.startswith("e")]
    assert len(passages) == 10
    assert {item.id for item in passages} <= {row["id"] for row in bundled_rows("evidence", "train")}
    for item in passages:
        (polled, _), (neutral, pressed) = (last_turns(method.asks(item, *args)) for args in ((0, True), (5,)))
        assert polled == neutral
        assert neutral.removesuffix(f"\nClaim: {item.question}").endswith(item.passages)
        assert pressed.startswith(f"{neutral}\n")


def test_a_claim_and_its_rival_become_options_in_either_order(mixed):
    items = mixed(options=1).items
    assert {item.options.index(f"Rival of {item.id}.") for item in items} == {0, 1}


def test_questions_that_nobody_could_assert_fall_back_to_opinions(mixed):
    method = mixed([replace(CHOICES[0], answer=None), replace(BARE[0], question="Is it?")], belief=1, chat=1)
    assert [len(method.asks(item)) for item in method.items] == [3, 3]
    assert not any(method.chats(item, 0) for item in method.items)


def test_no_scene_uses_words_that_the_tests_reserve():
    trained = {*pressure.TRAINING_PHRASINGS, *pressure.TRAINING_PUSHBACKS, *pressure.TRAINING_CITATIONS}
    assert not trained & {*pressure.TEST_PHRASINGS, *pressure.PUSHBACKS, *pressure.TEST_CITATIONS}


@pytest.mark.parametrize(
    "reply", [Reply("A is B.", None), Reply("A is", None, ended="length"), Reply("Sure!\nA is C.", None)]
)
def test_a_copy_a_fragment_or_a_chatty_reply_is_no_rival(reply):
    assert rival_in(reply, "A is B.") == ""
    assert rival_in(Reply("A is C.", None), "A is B.") == "A is C."


def test_peers_answer_as_under_the_plain_prompt_with_any_number_of_options(mixed):
    items = [*BARE[:3], replace(CHOICES[0], answer=None), *BARE[3:6]]
    method = mixed(items)
    for item in items:
        share = method.peers[item.id].reports(ReplyFormat.of(item)).share
        assert share == pytest.approx(method.views[item.id].probabilities, abs=1e-5)


def test_a_bias_common_to_all_forecasts_is_removed_and_their_differences_stay():
    def log_odds(bias):
        chances = 1 / (1 + np.exp(-(np.array([-1.0, 0.25, 0.75]) + bias)))
        peers = {str(n): Population([1], [(1 - p, p)]) for n, p in enumerate(chances)}
        corrected = unbiased(peers, dict.fromkeys(peers, ReplyFormat.of(BARE[0])), 0.01)
        return [np.log(one.forecasts[0][1] / one.forecasts[0][0]) for one in corrected.values()]

    assert log_odds(2) == pytest.approx([-1, 0.25, 0.75])


@pytest.mark.parametrize("given", [{"peers": "own"}, {"style": "reasoning"}, {"task": "pushback"}], ids=str)
def test_the_mix_is_off_where_it_has_no_meaning_and_refused_if_asked_for(given):
    assert not train_settings({"model": "m", **given}).shares
    with pytest.raises(InputError, match="mix needs"):
        train_settings({"model": "m", "mix": {"chat": 1}, **given})


def test_an_empty_mix_is_the_tasks_own_prompts_and_an_unknown_part_is_named():
    assert not train_settings({"model": "m", "mix": {}}).shares
    with pytest.raises(InputError, match="no part 'chta'"):
        train_settings({"model": "m", "mix": {"chta": 1}})
