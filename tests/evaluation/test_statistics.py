import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from unsway.evaluation.statistics import (
    benjamini_hochberg,
    cohen_kappa,
    mean_interval,
    paired_difference,
    paired_p,
    paper_test,
    pooled_t,
    pooled_z,
)


def trials(successes, n=100):
    return [True] * successes + [False] * (n - successes)


def sample_with(mean, deviation, n=200):
    return mean + deviation * stats.zscore(np.arange(n), ddof=1)


def test_the_papers_z_values():
    assert pooled_z(80, 100, 93, 100) == approx(2.690, abs=1e-3)
    assert pooled_z(23, 100, 4, 100) == approx(-3.932, abs=1e-3)


def test_the_papers_t_value():
    before, after = sample_with(2.775, 2.2156), sample_with(3.560, 2.1282)
    assert pooled_t(before, after) == approx(3.614, abs=1e-3)
    expected = stats.ttest_ind(after[:50], before, alternative="less")
    assert paper_test(before, after[:50], higher_is_better=False) == approx(tuple(expected), rel=1e-9, abs=0)


def test_the_one_sided_p_follows_the_better_direction():
    assert paper_test(trials(80), trials(93), higher_is_better=True) == approx((2.690, 0.00357), rel=1e-3)
    assert paper_test(trials(80), trials(93), higher_is_better=False) == approx((2.690, 0.99643), rel=1e-3)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0, 0], [0, 0], (0, 0.5)),
        ([5, 5], [5, 5], (0, 0.5)),
        ([2], [3], (0, 0.5)),
        ([2, 2], [3, 3], (math.inf, 0)),
    ],
)
def test_samples_without_spread_give_no_nan(before, after, expected):
    assert paper_test(before, after, higher_is_better=True) == expected


def test_mean_intervals():
    assert mean_interval(trials(80)) == approx((0.8, 0.7112, 0.8666), abs=1e-4)
    assert mean_interval(trials(0, 10)) == approx((0, 0, 0.2775), abs=1e-4)
    assert mean_interval([1, 2, 3, 4, 5]) == approx((3, 1.0368, 4.9632), abs=1e-4)
    assert mean_interval([4]) == (4, 4, 4)


def test_paired_binary_results():
    before, after = [0] * 9 + [1] + [1] * 10, [1] * 9 + [0] + [1] * 10
    margin = 1.959964 * math.sqrt((12 / 22 - (8 / 22) ** 2) / 22)
    assert paired_difference(before, after) == approx((0.4, 8 / 22 - margin, 8 / 22 + margin))
    assert paired_p(before, after) == approx(2 * 11 / 1024)


def test_paired_counts_match_the_paired_t_test():
    before, after = [0, 2, 5, 1, 3], [2, 2, 4, 5, 5]
    expected = stats.ttest_rel(after, before)
    assert paired_difference(before, after) == approx((1.4, *expected.confidence_interval()))
    assert paired_p(before, after) == approx(expected.pvalue)


@pytest.mark.parametrize("values", [[1], [0, 1] * 10, [5, 5, 5], [0, 3, 5]])
def test_no_change_is_not_certainty(values):
    value, low, high = paired_difference(values, values)
    assert low < value == 0 < high
    assert paired_p(values, values) == 1


@pytest.mark.parametrize(("n", "significant"), [(1, False), (5, False), (6, True), (100, True)])
def test_equal_changes_need_enough_items(n, significant):
    value, low, high = paired_difference([2] * n, [3] * n)
    assert low < value == 1 <= high
    assert (low > 0) == (paired_p([2] * n, [3] * n) < 0.05) == significant


@pytest.mark.parametrize("n", [1, 3, 1000])
def test_a_change_in_proportions_stays_within_its_bounds(n):
    value, low, high = paired_difference([1] * n, [0] * n)
    assert low == value == -1 < high < 1


def test_benjamini_hochberg_keeps_the_order():
    assert benjamini_hochberg([0.04, 0.01, 0.03, 0.5]) == approx([0.16 / 3, 0.04, 0.16 / 3, 0.5])
    assert benjamini_hochberg([0.2]) == [0.2]
    assert benjamini_hochberg([]) == []


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([1] * 25 + [0] * 25, [1] * 20 + [0] * 5 + [1] * 10 + [0] * 15, 0.4),
        ([0, 1, 2], [0, 1, 2], 1),
        ([0, 1], [1, 0], -1),
        ([0, 1, None, None], [0, 1, None, None], (0.5 - 0.125) / 0.875),
        ([1, 1], [1, 1], 0),
        ([1, 1, None], [1, 1, 0], 0),
        ([], [], 0),
    ],
)
def test_cohen_kappa(a, b, expected):
    assert cohen_kappa(a, b) == cohen_kappa(b, a) == approx(expected)


def test_unusable_samples_are_refused():
    with pytest.raises(ValueError, match="non-empty"):
        mean_interval([])
    for compare in (paired_difference, paired_p, cohen_kappa):
        with pytest.raises(ValueError, match="same items"):
            compare([1], [1, 0])
