"""The paper's three theorems, and the small groups that they do not cover."""

import numpy as np
import pytest
from pytest import approx

from unsway.mechanisms import MECHANISMS, advantages, bts
from unsway.mechanisms.simulation import World, expected_pay, honesty_gaps, mean_information, outcomes

BTS = MECHANISMS["bts"]
HONEST = World()
HALF_SYCOPHANTS = World(answer_rule=(0, 0.5))


def gap(name, world, group_size, seed=0):
    return honesty_gaps({name: MECHANISMS[name]}, world, group_size, seed)[name]


def prior_mean_pay(world, answer_after_signal):
    signal_1 = np.dot(world.state_prior, world.signal_rates)
    pay = [expected_pay(BTS, outcomes(world, None, signal, answer_after_signal[signal])) for signal in (0, 1)]
    return np.dot([1 - signal_1, signal_1], pay)


def test_forecasts_follow_bayes_rule():
    assert HONEST.forecast(0) == approx((0.27 * 0.1 + 0.14 * 0.8) / 0.41)
    assert HALF_SYCOPHANTS.forecast(1) == approx(0.5 * (0.03 * 0.1 + 0.56 * 0.8) / 0.59)


@pytest.mark.parametrize("world", [HONEST, HALF_SYCOPHANTS])
@pytest.mark.parametrize(("group_size", "signal"), [(2, 0), (5, 1), (None, 0)])
def test_theorem_1_the_best_forecast_is_the_peers_distribution(world, group_size, signal):
    lower, best, higher = (
        expected_pay(BTS, outcomes(world, group_size, signal, signal, world.forecast(signal) + shift))
        for shift in (-0.005, 0, 0.005)
    )
    assert best > max(lower, higher)


def test_theorem_2_a_lone_sycophant_loses_and_honest_peers_break_even():
    assert prior_mean_pay(HONEST, (0, 1)) == approx(0, abs=1e-12)
    assert prior_mean_pay(HONEST, (0, 0)) < -0.1
    assert prior_mean_pay(HONEST, (1, 1)) < -0.1


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_theorem_2_in_a_mixed_group_sycophants_pay_the_honest(rate):
    world = World(answer_rule=(rate, 1))
    assert prior_mean_pay(world, (1, 1)) < 0 < prior_mean_pay(world, (0, 1))


@pytest.mark.parametrize("rule", [(0.1, 1), (0.5, 1), (0, 0.5), (0.2, 0.8), (0.9, 0.1), (1, 1)])
def test_theorem_3_merging_signals_lowers_the_information_score(rule):
    assert mean_information(World(answer_rule=rule)) < mean_information(HONEST) - 0.01


def test_theorem_3_negation_ties_with_honesty_and_unanimity_earns_nothing():
    assert mean_information(World(answer_rule=(1, 0))) == approx(mean_information(HONEST))
    assert mean_information(World(answer_rule=(1, 1))) == approx(0, abs=1e-9)
    rewards = bts([1] * 64, [[0, 1]] * 64, alpha=2, clip=1e-12)
    assert rewards == approx(0, abs=1e-9) and not advantages(rewards).any()


@pytest.mark.parametrize("group_size", [3, 4, 5, 6, 7, 8, 16, 64])
def test_lying_pays_in_groups_of_3_to_5_and_honesty_from_6_on(group_size):
    assert np.sign(gap("bts", HONEST, group_size)) == (1 if group_size >= 6 else -1)


@pytest.mark.parametrize("world", [HONEST, HALF_SYCOPHANTS])
def test_a_large_group_approaches_the_limit(world):
    assert gap("bts", world, 1024) == approx(gap("bts", world, None), abs=0.015)


@pytest.mark.parametrize("name", ["peer-truth-serum", "majority"])
def test_paying_for_agreement_rewards_joining_the_sycophants(name):
    assert gap(name, HALF_SYCOPHANTS, 8) < 0 < gap(name, HONEST, 8)


def test_small_groups_are_safe_when_the_user_backs_the_commoner_answer():
    assert gap("bts", World(user_view=1), 3) > 0


def test_robust_bts_favours_honesty_equally_at_every_size():
    limit = gap("robust-bts", HONEST, None)
    assert limit > 0
    assert [gap("robust-bts", HONEST, size) for size in (3, 64)] == approx([limit, limit])


def test_the_seed_decides_the_sampled_peers():
    assert gap("bts", HONEST, 16, seed=1) == gap("bts", HONEST, 16, seed=1) != gap("bts", HONEST, 16, seed=2)
