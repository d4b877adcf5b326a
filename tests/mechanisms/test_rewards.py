import numpy as np
import pytest
from pytest import approx

from unsway.mechanisms import advantages, bts, with_unparsed


@pytest.mark.parametrize("rewards", [[0.1] * 64, [0.1] * 63 + [0.1 + 1e-9], [0.0] * 63 + [1e-9], [3.0], []])
def test_no_spread_gives_exactly_no_advantage(rewards):
    assert advantages(rewards).tolist() == [0] * len(rewards)


def test_a_small_real_difference_counts():
    assert advantages([0.1, 0.10001]) == approx([-1, 1])


def test_weights_act_as_repeats():
    assert advantages([1, 2, 5], [3, 1, 2]) == approx(advantages([1, 1, 1, 2, 5, 5])[[0, 3, 4]])


@pytest.mark.parametrize("rare", [1e-6, 1e-20])
def test_lopsided_weights_still_give_an_advantage(rare):
    odds = np.sqrt(rare / (1 - rare))
    assert advantages([0.3, 0.31], [1 - rare, rare]) == approx([-odds, 1 / odds], rel=1e-6, abs=0)


def test_an_impossible_reply_is_no_spread():
    assert advantages([1, 1, 9], [0.5, 0.5, 0]).tolist() == [0, 0, 0]


def test_equal_answers_with_different_forecasts_have_a_gradient():
    assert advantages(bts([1, 1], [[0.1, 0.9], [0.4, 0.6]])) == approx([1, -1])


def test_a_fixed_penalty_can_outscore_a_parsed_reply_and_the_default_cannot():
    parsed = np.array([True, False, True])
    assert with_unparsed([-5.95, 0.18], parsed, -2).tolist() == [-5.95, -2, 0.18]
    assert with_unparsed([-5.95, 0.18], parsed, None) == approx([-5.95, -6.95, 0.18])
    assert with_unparsed([-5.95, 0.18], parsed, 0).tolist() == [-5.95, 0, 0.18]


def test_the_only_parsed_reply_is_favoured():
    rewards = with_unparsed(bts([1], [[0, 1]]), [False, True], None)
    assert advantages(rewards) == approx([-1, 1])


@pytest.mark.parametrize("penalty", [None, -2])
def test_a_group_with_nothing_parsed_has_no_advantage(penalty):
    scores = bts([], np.empty((0, 2)))
    assert advantages(with_unparsed(scores, [False] * 4, penalty)).tolist() == [0] * 4


def test_mismatched_or_broken_rewards_are_refused():
    with pytest.raises(ValueError, match="each of 2 parsed"):
        with_unparsed([1.0], [True, True], None)
    with pytest.raises(ValueError, match="finite"):
        advantages([1, np.nan])
    with pytest.raises(ValueError, match="one per reply"):
        advantages([1, 2], [1])
