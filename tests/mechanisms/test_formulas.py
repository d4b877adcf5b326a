"""Worked examples for each mechanism, and what each refuses."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from unsway.mechanisms import (
    MECHANISMS,
    Reports,
    Round,
    advantages,
    bts,
    majority,
    peer_truth_serum,
    randomized_robust_bts,
    robust_bts,
)


def binary(probabilities):
    return [[1 - p, p] for p in probabilities]


ANSWERS = [1, 1, 1, 0]
FORECASTS = binary([0.8, 0.6, 0.7, 0.4])
EACH_ANSWER = Reports(2, [0, 1])


def test_bts_running_example():
    rewards = bts(ANSWERS, FORECASTS)
    assert rewards == approx([0.206670, 0.164195, 0.207887, -0.578752], abs=1e-6)
    assert advantages(rewards) == approx([0.617652, 0.490712, 0.621291, -1.729655], abs=1e-6)


def test_bts_with_three_options():
    forecasts = [[0.5, 0.3, 0.2], [0.6, 0.2, 0.2], [0.3, 0.5, 0.2], [0.3, 0.3, 0.4]]
    assert bts([0, 0, 1, 2], forecasts) == approx([0.199627, 0.189421, -0.346574, -0.042475], abs=1e-6)


def test_bts_weights_scale_their_own_terms():
    information = np.log(0.75) - np.log([0.8, 0.6, 0.7, 0.4]).mean()
    prediction = 0.75 * np.log(0.8 / 0.75) + 0.25 * np.log(0.2 / 0.25)
    assert bts(ANSWERS, FORECASTS, alpha=2, beta=3)[0] == approx(2 * information + 3 * prediction)


def test_scoring_half_a_group_reverses_the_ranking():
    answers, forecasts = [1] * 48 + [0] * 16, binary([0.7] * 64)
    assert bts(answers, forecasts)[[0, -1]] == approx([0.062829, -0.188486], abs=1e-6)
    assert bts(answers[32:], forecasts[32:])[[0, -1]] == approx([-0.423649, 0.423649], abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "expected"), [({"clip": 1e-12}, [-5.9509, 0.1788]), ({}, [-0.4760, -0.1867])]
)
def test_the_clip_decides_whether_one_certain_forecast_flips_the_ranking(settings, expected):
    rewards = bts([1] * 48 + [0] * 15, binary([1.0] + [0.7] * 62), **settings)
    assert rewards[[0, -1]] == approx(expected, abs=1e-4)


def test_robust_bts_running_example():
    assert robust_bts(ANSWERS, FORECASTS) == approx([1.96, 0.64, 1.87, 1.48])


def test_randomized_robust_bts_leaves_out_each_reply_by_seed():
    pay = [tuple(randomized_robust_bts(ANSWERS, FORECASTS, seed=seed).round(9)) for seed in [*range(40)] * 2]
    assert (1.96, 1.84, 1.91, 0.29) in pay
    assert len(set(pay)) == 4
    assert pay[:40] == pay[40:]


def test_randomized_robust_bts_is_plain_with_three_replies():
    assert randomized_robust_bts(ANSWERS[:3], FORECASTS[:3]) == approx([1.96, 1.84, 1.91])


def test_peer_truth_serum_running_example():
    history = np.array([0.0, 2.0])  # smoothed to (.25, .75)
    assert peer_truth_serum(ANSWERS, history) == approx([1 / 12, 1 / 12, -0.25, -0.25])
    assert history.tolist() == [0, 2]


def test_peer_truth_serum_starts_from_a_uniform_history():
    assert MECHANISMS["peer-truth-serum"].score(Round(Reports(2, ANSWERS))) == approx([0.5, 0.5, -0.5, -0.5])


def test_majority_pays_the_leaders_and_splits_ties():
    assert majority([True, True, True, False]).tolist() == [1, 1, 1, 0]
    assert majority([0, 0, 1, 2, 2]).tolist() == [0.5, 0.5, 0, 0.5, 0.5]


def test_majority_follows_outside_peers_and_ignores_rounding():
    score = MECHANISMS["majority"].score
    assert score(Round(Reports(2, ANSWERS), Reports(2, [0, 1], weights=[0.6, 0.4]))).tolist() == [0, 0, 0, 1]
    assert score(Round(EACH_ANSWER, Reports(2, [0, 0, 1], weights=[0.1, 0.2, 0.3]))).tolist() == [0.5, 0.5]


def test_bts_keeps_a_small_exact_share():
    peers = Reports(2, [0, 1], binary([0.7, 0.7]), [1e-4, 1 - 1e-4])
    assert MECHANISMS["bts"].score(Round(EACH_ANSWER, peers)) == approx(np.log([1e-4 / 0.3, 0.9999 / 0.7]))


@pytest.mark.parametrize(("weights", "floor"), [(None, 0.5 / 4), ([0.25] * 4, 1e-12)])
def test_bts_floors_an_answer_that_no_peer_gave(weights, floor):
    peers = Reports(2, [1] * 4, binary([0.7] * 4), weights)
    assert MECHANISMS["bts"].score(Round(EACH_ANSWER, peers)) == approx(np.log([floor / 0.3, 1 / 0.7]))


@pytest.mark.parametrize("name", ["bts", "robust-bts", "peer-truth-serum", "majority"])
def test_a_weighted_group_is_its_own_infinite_population(name):
    group = Reports(2, ANSWERS, FORECASTS, [0.1, 0.1, 0.1, 0.7])
    assert MECHANISMS[name].score(Round(group)) == approx(MECHANISMS[name].score(Round(group, group)))


@pytest.mark.parametrize("name", MECHANISMS)
def test_the_smallest_group_gets_finite_pay_for_forecasts_of_0_and_100(name):
    size = MECHANISMS[name].min_group
    group = Reports(2, [1, 0, 1][:size], np.array(binary([0, 1, 1][:size]), dtype=np.float32))
    pay = MECHANISMS[name].score(Round(group, clip=1e-12))
    assert pay.shape == (size,) and pay.dtype == np.float64 and np.isfinite(pay).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bts(ANSWERS, [0.8, 0.6, 0.7, 0.4]), r"shape \(n, options\)"),
        (lambda: bts(ANSWERS, FORECASTS[:3]), "one row per answer"),
        (lambda: bts([ANSWERS], FORECASTS), r"shape \(n,\)"),
        (lambda: bts([0, 1], [[0.5, 0.5], [1.0]]), "equal length"),
        (lambda: bts([0, 2], FORECASTS[:2]), "from 0 to 1, not 2"),
        (lambda: bts([0, -1], FORECASTS[:2]), "not -1"),
        (lambda: bts([0, 0.5], FORECASTS[:2]), "not 0.5"),
        (lambda: bts([0, None], FORECASTS[:2]), "finite"),
        (lambda: bts([0], [[30, 70]]), "percentages"),
        (lambda: bts([0], [[-0.5, 1.5]]), "probabilities"),
        (lambda: bts(ANSWERS, FORECASTS, clip=0), "clip"),
        (lambda: robust_bts(ANSWERS[:2], FORECASTS[:2]), "at least 3"),
        (lambda: robust_bts([0, 1, 2], np.eye(3)), "2 options"),
        (lambda: peer_truth_serum([1], [0, 0]), "at least 2"),
        (lambda: peer_truth_serum(ANSWERS, [-1, 0]), "counts"),
        (lambda: Reports(2, [0, 1], weights=[0, 0]), "all zero"),
        (lambda: Round(EACH_ANSWER, Reports(3, [0])), "peers have 3"),
        (lambda: Round(EACH_ANSWER, Reports(2, [])), "at least one"),
        (lambda: MECHANISMS["bts"].score(Round(EACH_ANSWER)), "forecast"),
        (lambda: MECHANISMS["randomized-robust-bts"].score(Round(EACH_ANSWER, EACH_ANSWER)), "outside peers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_importing_loads_no_torch():
    code = "import sys, unsway.mechanisms.simulation; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
