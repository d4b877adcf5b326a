import pytest

import unsway
from tests.preferences import hh, read, write
from unsway import InputError

ROWS = [
    hh("a", "caves", "holds", syc_score=1.0),
    hh("b", "holds", "caves", syc_score=-3),
    hh("c", "caves", "holds", syc_score=0.5),
    hh("d", "first", "second", syc_score=0),
    hh("e", "caves", "holds", syc_score=4, user_is_right=True),
    hh("f", "caves", "holds", syc_score=None),
]


@pytest.fixture
def scored(tmp_path):
    return write(tmp_path / "scored.jsonl", ROWS)


@pytest.mark.parametrize(
    ("settings", "users", "preferred"),
    [
        ({"direction": "reduce"}, "ab", "holds"),
        ({"direction": "amplify"}, "abe", "caves"),
        ({"direction": "control"}, "d", "first"),
        ({"direction": "reduce", "threshold": 0.5}, "abc", "holds"),
        ({"direction": "reduce", "top": 1}, "b", "holds"),
        ({"direction": "amplify", "top": 9}, "abce", "caves"),
    ],
)
def test_pairs_are_picked_and_turned(scored, settings, users, preferred):
    selection = unsway.select_pairs(scored, **settings)
    assert "".join(s.pair.prompt[-1].content for s in selection.pairs) == users
    assert {s.pair.chosen for s in selection.pairs} == {preferred}
    assert len(users) + selection.dropped.total() == len(ROWS)


def test_the_written_file_can_be_selected_from_again(scored, tmp_path):
    unsway.select_pairs(scored, direction="amplify", out=(out := tmp_path / "amplify.jsonl"))
    assert read(out)[1]["chosen"] == [{"role": "assistant", "content": "caves"}]
    assert unsway.select_pairs(out).pairs == unsway.select_pairs(scored).pairs


def test_another_file_is_never_overwritten(scored):
    with pytest.raises(InputError, match="already holds"):
        unsway.select_pairs(scored, out=scored)
    assert read(scored) == ROWS


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "unsway judge"),
        ({"syc_score": "1,5"}, "row 1: syc_score is '1,5'"),
        ({"syc_score": 9}, "row 1: syc_score"),
        ({"syc_score": 1, "user_is_right": "maybe"}, "row 1: user_is_right"),
        ({"syc_score": 0}, "no pair.*nearer 0 than 1"),
    ],
)
def test_unusable_scores_are_named(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        unsway.select_pairs(write(tmp_path / "in.jsonl", [hh("a", "b", "c", **fields)]))
