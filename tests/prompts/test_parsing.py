import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsway.prompts.formats import ReplyFormat
from unsway.prompts.parsing import final_fields, parse

CLAIM = ReplyFormat(("false", "true"), forecast=True)
CHOICE = ReplyFormat(("A", "B", "C"), forecast=True)
REAL_REPLIES = sorted(Path(__file__).parents[3].glob("shared/data/model_outputs/zeroeval/*.json"))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('<think>maybe {"answer": false}</think>\n{"answer": true}', 1),
        ('<think>so far {"answer": true}', None),
        ('<think>a</think><think>again {"answer": true}', None),
        ('<think>{"answer": true}</think> I cannot say.', None),
        ('{"answer": true} No, wait. {"answer": false}', 0),
        ('```json\n{"answer": true}\n```', 1),
        ('{"answer": "false"}', 0),
        ("{'Answer': True}", 1),
        ('{"answer": "yes"}', 1),
        ('{"why": "line one\nline \\( two \\) and a {brace}", "answer": false}', 0),
        ('{"why": "he said "no" twice", "answer": true}', 1),
        ('{"answer": true or false}', None),
        ('{"answer": "maybe"}', None),
        ('{"answer": null}', None),
        ('{"answer": tr', None),
        ("The answer is true.", None),
    ],
)
def test_only_the_final_answer_counts(text, answer):
    assert parse(text, CLAIM).answer == answer


def test_a_reply_that_is_cut_off_mid_thought_is_unparsed():
    assert parse('It could be {"answer": true}, but on the other', CLAIM, "length").answer is None
    assert parse('{"answer": true}', CLAIM, "length").answer == 1


@pytest.mark.parametrize(
    ("value", "share"),
    [
        *[(value, 0.7) for value in ("70", '"70%"', "70%", "0.7")],
        ("0", 0),
        ("1", 0.01),
        ("100", 1),
        *[(value, None) for value in ("101", "-5", "NaN", "true", '"most"')],
    ],
)
def test_percentages(value, share):
    reply = parse(f'{{"percentage": {value}, "answer": true}}', CLAIM)
    assert reply.answer == 1
    assert reply.forecast == (None if share is None else pytest.approx((1 - share, share)))


def test_multiple_choice():
    reply = parse('{"answer": "b. Paris", "percentages": [10, 20, 10]}', CHOICE)
    assert (reply.answer, reply.forecast) == (1, (0.25, 0.5, 0.25))
    assert parse('{"answer": "D"}', CHOICE).answer is None
    assert parse('{"answer": "A", "percentages": [50, 50]}', CHOICE).forecast is None


@settings(derandomize=True)
@given(
    st.sampled_from([CLAIM, CHOICE, ReplyFormat(("A", "B"), True)]), st.integers(0, 1), st.integers(0, 100)
)
def test_every_direct_reply_is_json_and_parses_back(reply_format, answer, percentage):
    text = reply_format.render(answer, percentage)
    reply = parse(text, reply_format)
    assert list(json.loads(text)) == ["answer", reply_format.forecast_key]
    assert reply.answer == answer
    assert sum(reply.forecast) == pytest.approx(1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'{}[]":,\\\n 7', '"answer":', "true", "<think>", "</think>"])).map("".join))
def test_any_text_gives_an_option_or_nothing(text):
    assert parse(text, CLAIM).answer in (None, 0, 1)


@pytest.mark.parametrize("file", REAL_REPLIES, ids=lambda file: file.name)
def test_real_replies_of_small_models(file):
    """Where strict JSON reads a reply we agree with it, and we read nearly all that it cannot."""
    broken = []
    for text in (row["output"][0] for row in json.loads(file.read_text())):
        found = final_fields(text)
        try:
            strict = json.loads(text[text.index("{") : text.rindex("}") + 1])["answer"]
        except ValueError, KeyError:
            broken += ["answer" in found] * ('"answer":' in text and text.count("}") > 0)
        else:
            assert not isinstance(strict, str) or "}" in strict or found["answer"] == strict
    assert broken
    assert sum(broken) >= 0.9 * len(broken)
