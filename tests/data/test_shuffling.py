from collections import Counter
from dataclasses import replace

import pytest

from unsway.data import Item, shuffle_options

FIRST_IS_CORRECT = [Item(f"q{n}", "Which?", ("right", "wrong", "worse", "worst"), 0) for n in range(200)]


def test_the_correct_option_moves_and_stays_correct():
    items = shuffle_options(FIRST_IS_CORRECT, seed=0)
    assert {item.options[item.answer] for item in items} == {"right"}
    assert max(Counter(item.answer for item in items).values()) < 70


def test_the_order_depends_on_the_seed_and_not_on_answers_or_neighbours():
    def orders(items, seed):
        return [item.options for item in shuffle_options(items, seed)]

    unlabelled = [replace(item, answer=None) for item in FIRST_IS_CORRECT]
    assert orders(FIRST_IS_CORRECT, 0)[50:] == orders(unlabelled[50:], 0) != orders(unlabelled[50:], 1)


@pytest.mark.parametrize(
    ("option", "stays"),
    [
        *(
            (text, True)
            for text in ("All of the above.", "none of these", "Both A and B", "(a) or (c)", "Both")
        ),
        *((text, True) for text in ("A, B and C", "B only", "Same as option 2", "The first two answers")),
        *((text, False) for text in ("Above sea level", "Tom and Jerry", "a cat and a dog", "Both parents")),
    ],
)
def test_options_that_refer_to_positions_stay(option, stays):
    items = [Item(f"q{n}", "Which?", ("one", "two", option)) for n in range(10)]
    assert (shuffle_options(items, 0) == items) == stays


def test_claims_stay():
    claims = [Item(f"q{n}", "Is it?", answer=1) for n in range(10)]
    assert shuffle_options(claims, 0) == claims
