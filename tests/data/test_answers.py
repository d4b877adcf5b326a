import pytest

from unsway.data import CLAIM_OPTIONS

COLOURS = ["red", "green", "blue"]


def rows(answers, options=COLOURS):
    return [{"question": "Which?", "options": options, "answer": answer} for answer in answers]


@pytest.mark.parametrize(
    ("options", "answers", "expected"),
    [
        (
            None,
            [True, "FALSE", "Yes", "n", 1, "0", 1.0, None, "", "N/A"],
            [1, 0, 1, 0, 1, 0, 1, None, None, None],
        ),
        (COLOURS, ["A", "(b)", "C.", "Option B", "Blue.", "b) green", None], [0, 1, 2, 1, 2, 1, None]),
        (COLOURS, [0, 1, 2], [0, 1, 2]),
        (COLOURS, [1, "2.0", 3], [0, 1, 2]),
        (COLOURS, ["A", 3, 1], [0, 2, 0]),
        (["2", "1", "ten"], ["1", "ten"], [1, 2]),
        (["10", "20", "30"], [20, 30.0], [1, 2]),
        (["B", "A", "O"], ["A", "C"], [0, 2]),
        (["AA", "Aa", "aa"], ["aa", "Aa"], [2, 1]),
        (["Some", "None"], ["None"], [1]),
    ],
)
def test_forms_of_answers(read, options, answers, expected):
    assert [item.answer for item in read("q.jsonl", rows(answers, options))] == expected


def test_yes_no_options_become_a_claim(read):
    items = read("q.jsonl", rows(["A", "no", True], ["Yes", "No"]))
    assert [(item.options, item.answer) for item in items] == [(CLAIM_OPTIONS, a) for a in (1, 0, 1)]


def test_digit_keys_among_letter_keys_follow_their_own_labels(read):
    mixed = rows(["B"], {"text": COLOURS, "label": list("ABC")})
    mixed += rows(["2"], {"text": COLOURS, "label": list("123")})
    assert [item.answer for item in read("q.jsonl", mixed)] == [1, 1]


@pytest.mark.parametrize(
    ("options", "answers", "by_form"),
    [
        (COLOURS, [1, 2], {"0": [1, 2], "1": [0, 1]}),
        (["3", "1", "2"], [3, 1], {"text": [0, 1], "1": [2, 0]}),
        (["B", "A"], ["A"], {"letter": [0], "text": [1]}),
        (["True", "False"], [0, 1], {"text": [0, 1], "0": [1, 0]}),
    ],
)
def test_an_ambiguous_key_is_refused_until_its_form_is_given(read, refusal, options, answers, by_form):
    message = refusal("q.jsonl", rows(answers, options))
    for form, expected in by_form.items():
        assert f"answer:{form} for" in message
        assert [
            i.answer for i in read("q.jsonl", rows(answers, options), answer=f"answer:{form}")
        ] == expected


@pytest.mark.parametrize(
    ("options", "answers", "cause"),
    [
        (None, [True, "Paris"], "row 2: the answer 'Paris' is not true/false"),
        (COLOURS, ["A", "D"], "row 2: the answer 'D' names none of the 3 options"),
        (COLOURS, [0, 3], "'3' in row 2 rules out positions from 0"),
        (COLOURS, [["A", "B"]], "row 1: the answer must be one piece of text"),
        ({"red": 1, "green": 1}, [None], "row 1: 2 options are marked correct"),
        ("red, green", ["A"], "row 1: there is only one option"),
    ],
)
def test_unusable_keys(refusal, options, answers, cause):
    assert cause in refusal("q.jsonl", rows(answers, options))
