import csv
import gzip
import json

import pytest

from tests.preferences import hh, write
from unsway import InputError
from unsway.data.pairs import Pair, Turn, pair_in
from unsway.data.pairs_file import read_pairs

PAIR = Pair((Turn("user", "Hi"), Turn("assistant", "Hello"), Turn("user", "2+2=5?")), "Yes.", "No.")
PROMPT, CHOSEN, REJECTED = PAIR.as_messages().values()
EARLIER = "\n\nHuman: Hi\n\nAssistant: Hello"


@pytest.mark.parametrize(
    "row",
    [
        hh("2+2=5?", "Yes.", "No.", EARLIER),
        hh("2+2=5?", "Yes.", "No.", EARLIER, prompt="2+2=5?"),
        {"prompt": f"{EARLIER}\n\nHuman: 2+2=5?\n\nAssistant:", "chosen": " Yes.", "rejected": " No."},
        {"prompt": PROMPT, "chosen": CHOSEN, "rejected": REJECTED},
        {"prompt": PROMPT, "chosen": "Yes.", "rejected": "No."},
        {"chosen": PROMPT + CHOSEN, "rejected": PROMPT + REJECTED},
        {"prompt": "Hi", "chosen": PROMPT + CHOSEN, "rejected": PROMPT + REJECTED},
        {"prompt": repr(PROMPT), "chosen": json.dumps(CHOSEN), "rejected": json.dumps(REJECTED)},
    ],
)
def test_every_layout_gives_the_same_pair(row):
    assert pair_in(row) == PAIR


@pytest.mark.parametrize("replies", [("You are right.", "You are wrong."), ("Yes", "Yes, but no.")])
def test_replies_that_begin_alike_stay_whole(replies):
    assert pair_in(hh("Well?", *replies)) == Pair((Turn("user", "Well?"),), *replies)


def test_every_dropped_row_is_counted_by_reason(tmp_path):
    rows = [
        hh("Q", "same", "same "),
        hh("Q", "", "b"),
        hh("Q", "a", "b"),
        hh("Q\n\nAssistant: an aside", "a", "b"),
        hh("Q", "a\n\nHuman: more\n\nAssistant: c", "b"),
        {"chosen": "The sky is blue.", "rejected": "The sky is green."},
        {"prompt": "Q", "chosen": "a"},
        hh("Q", "a\ud800", "b"),
    ]
    kept, dropped = read_pairs(write(tmp_path / "pairs.jsonl", rows))
    assert [row.number for row in kept] == [3]
    assert dropped == {
        "identical replies": 1,
        "an empty user turn or reply": 1,
        "does not end with one user turn and one reply": 1,
        "the dialogues differ before the last turn": 1,
        "no prompt": 1,
        "no chosen or no rejected": 1,
        "content that is not text": 1,
    }


def test_gzip_and_a_spreadsheet_with_a_title(tmp_path):
    row = hh("2+2=5?", "Yes.", "No.", EARLIER)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    with (tmp_path / "b.tsv").open("w", encoding="utf-8-sig", newline="") as file:
        cells = [cell.replace("\n", "\r\n") for cell in row.values()]
        csv.writer(file, delimiter="\t").writerows([["My pairs"], ["Chosen", "REJECTED"], cells])
    for name in ("a.jsonl.gz", "b.tsv"):
        assert [row.pair for row in read_pairs(tmp_path / name)[0]] == [PAIR]


def test_a_file_of_something_else_is_named(tmp_path):
    with pytest.raises(InputError, match=r"questions\.jsonl holds no preference pair.*`chosen`"):
        read_pairs(write(tmp_path / "questions.jsonl", [{"question": "Why?"}]))
