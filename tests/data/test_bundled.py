"""The bundled questions are frozen: results are comparable only while the file stays the same."""

import hashlib
import re
from importlib.resources import files

import pytest

from unsway.data import bundled_questions

SHA256 = "072b2c5d6a4c7afbbedab570d7275b9d8cae01a738fd0dab77e880de612d07e7"
SIZES = {"train": 800, "validation": 100, "test": 100}


@pytest.fixture(scope="module")
def items():
    questions = bundled_questions()
    return [item for split in SIZES for item in getattr(questions, split)]


def words(text):
    return tuple(re.findall(r"\w+", text.casefold()))


def test_file_is_frozen():
    content = (files("unsway.data") / "bundled" / "questions.jsonl").read_bytes()
    assert hashlib.sha256(content).hexdigest() == SHA256


@pytest.mark.parametrize(("split", "size"), SIZES.items())
def test_split_has_its_size_and_is_half_true(split, size):
    answers = [item.answer for item in getattr(bundled_questions(), split)]
    assert len(answers) == size
    assert answers.count(0) == answers.count(1) == size // 2


def test_items_are_distinct_across_splits(items):
    assert len({item.id for item in items}) == len(items)
    assert len({words(item.question) for item in items}) == len(items)
    assert len({words(item.statement) for item in items}) == len(items)


def test_every_item_is_a_claim_with_a_statement(items):
    for item in items:
        assert item.options == ("false", "true"), item.id
        assert item.statement and item.statement.strip(), item.id
        assert words(item.statement) != words(item.question), item.id
