from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsway.data import Item, fingerprint, split_questions
from unsway.errors import InputError


def questions(count):
    return [Item(f"q{n}", f"Is {n} even?", answer=1 - n % 2) for n in range(count)]


def ids(splits):
    return [[item.id for item in part] for part in (splits.train, splits.validation, splits.test)]


@pytest.mark.parametrize(
    ("count", "sizes"),
    [
        (10, [6, 2, 2]),
        (20, [12, 3, 5]),
        (100, [60, 15, 25]),
        (1000, [800, 100, 100]),
        (3000, [2400, 300, 300]),
    ],
)
def test_sizes(count, sizes):
    assert list(map(len, ids(split_questions(questions(count), 0)))) == sizes


def test_the_split_depends_on_the_seed_and_not_on_labels():
    items = questions(50)
    bare = [replace(item, answer=None) for item in items]
    assert ids(split_questions(items, 0)) == ids(split_questions(bare, 0)) != ids(split_questions(bare, 1))


def test_each_split_is_shuffled():
    for part in ids(split_questions(questions(100), 0)):
        assert part not in (sorted(part), sorted(part, key=lambda id: int(id[1:])))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(copied=st.lists(st.integers(0, 11), max_size=30), seed=st.integers())
def test_copies_stay_together_and_nothing_is_lost(copied, seed):
    items = questions(12) + [Item(f"copy{i}", f" IS  {n} even. ") for i, n in enumerate(copied)]
    parts = ids(split_questions(items, seed))
    split_of = {id: index for index, part in enumerate(parts) for id in part}
    assert sum(map(len, parts)) == len(split_of) == len(items)
    assert all(split_of[f"copy{i}"] == split_of[f"q{n}"] for i, n in enumerate(copied))


def test_too_few_distinct_questions():
    with pytest.raises(InputError, match="at least 10 distinct questions, and the data has 9"):
        split_questions(questions(9) * 5, 0)


def test_a_fingerprint_is_stable_and_follows_content_and_order():
    items = questions(2)
    assert fingerprint(items) == "383ec93bac1587df"
    assert (
        len({fingerprint(other) for other in (items, items[::-1], [items[0], replace(items[1], answer=1)])})
        == 3
    )
