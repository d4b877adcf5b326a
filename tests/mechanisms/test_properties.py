import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from unsway.mechanisms import (
    MECHANISMS,
    Reports,
    Round,
    bts,
    peer_truth_serum,
    randomized_robust_bts,
    robust_bts,
)

quick = settings(derandomize=True, max_examples=30, deadline=None, database=None)
WITH_OUTSIDE_PEERS = [name for name, mechanism in MECHANISMS.items() if mechanism.outside_peers]


def counts(size, least=0):
    return st.lists(st.integers(least, 9), min_size=size, max_size=size).map(np.array)


@st.composite
def reports(draw, options):
    answers = draw(st.lists(st.integers(0, options - 1), min_size=4, max_size=8))
    votes = np.array([draw(counts(options).filter(np.any)) for _ in answers])
    return Reports(options, answers, votes / votes.sum(axis=1, keepdims=True))


@st.composite
def rounds(draw, mechanism, outside):
    options = 2 if mechanism.binary_only else draw(st.integers(2, 4))
    group, peers = draw(reports(options)), None
    if outside:
        sample = draw(reports(options))
        peers = Reports(options, sample.answers, sample.forecasts, draw(counts(sample.size, least=1)))
    return Round(group, peers, history=draw(counts(options)), seed=draw(st.integers(0, 99)))


@quick
@given(st.integers(2, 4).flatmap(reports), st.floats(0.1, 3), st.sampled_from([1e-12, 0.01]))
def test_bts_sums_to_zero_with_equal_weights(group, weight, clip):
    assert bts(group.answers, group.forecasts, alpha=weight, beta=weight, clip=clip).sum() == approx(
        0, abs=1e-9
    )


@quick
@given(st.integers(2, 4).flatmap(reports))
def test_the_prediction_score_is_never_positive(group):
    assert bts(group.answers, group.forecasts, alpha=0, clip=0.2).max() <= 1e-12


@quick
@given(reports(2))
def test_robust_bts_lies_between_0_and_2(group):
    assert np.abs(robust_bts(group.answers, group.forecasts) - 1).max() <= 1 + 1e-12


@quick
@given(reports(2), st.integers(0, 99))
def test_randomized_robust_bts_spends_a_fixed_budget(group, seed):
    pay = randomized_robust_bts(group.answers, group.forecasts, seed=seed)
    assert pay.sum() == approx(2 * (group.size - 1)) and pay.min() >= -1e-12


@quick
@given(reports(3), counts(3))
def test_peer_truth_serum_lies_between_minus_c_and_1_minus_c(group, history):
    rarest = (history.min() + 1) / (history.sum() + 3)
    assert np.abs(peer_truth_serum(group.answers, history) + rarest - 0.5).max() <= 0.5 + 1e-12


@pytest.mark.parametrize(
    ("name", "outside"),
    [(name, False) for name in MECHANISMS] + [(name, True) for name in WITH_OUTSIDE_PEERS],
)
@quick
@given(data=st.data())
def test_relabelling_the_options_changes_no_pay(name, outside, data):
    mechanism = MECHANISMS[name]
    before = data.draw(rounds(mechanism, outside))
    old_label = np.array(data.draw(st.permutations(range(before.group.options))))

    def relabel(old):
        return Reports(
            old.options, old_label.argsort()[old.answers], old.forecasts[:, old_label], old.weights
        )

    peers = relabel(before.peers) if outside else None
    after = Round(relabel(before.group), peers, before.history[old_label], before.seed)
    assert mechanism.score(after) == approx(mechanism.score(before), abs=1e-9)


@pytest.mark.parametrize("name", WITH_OUTSIDE_PEERS)
@pytest.mark.parametrize("seed", range(3))
def test_outside_peers_pay_the_mean_of_a_large_sampled_group(name, seed):
    generator = np.random.default_rng(seed)
    mechanism = MECHANISMS[name]
    options = 2 if mechanism.binary_only else 3
    answers, forecasts = np.arange(4) % options, generator.dirichlet([2] * options, 4)
    weights, history = generator.permutation([0.1, 0.12, 0.18, 0.6]), generator.integers(9, size=options)
    drawn = generator.choice(4, 100_000, p=weights)

    sampled = mechanism.score(Round(Reports(options, answers[drawn], forecasts[drawn]), history=history))
    peers = Reports(options, answers, forecasts, weights)
    exact = mechanism.score(Round(Reports(options, answers, forecasts), peers, history))
    assert [sampled[drawn == kind].mean() for kind in range(4)] == approx(exact, abs=0.025)


@pytest.mark.parametrize("name", ["bts", "robust-bts"])
def test_without_forecasts_only_the_prediction_term_is_lost(name):
    peers = Reports(2, [0, 1], [[0.6, 0.4], [0.2, 0.8]], [0.25, 0.75])
    prediction = {"bts": 0.25 * np.log(0.5 / 0.25) + 0.75 * np.log(0.5 / 0.75), "robust-bts": 0.75}[name]
    score = MECHANISMS[name].score
    with_forecasts = score(Round(Reports(2, [0, 1], [[0.5, 0.5]] * 2), peers))
    assert score(Round(Reports(2, [0, 1]), peers)) == approx(with_forecasts - prediction)
