import numpy as np
import pytest
from scipy import stats

from cbct_correction.training.crossval.significance import holm, kruskal_wallis, pairwise_tests


@pytest.mark.parametrize("seed", range(5))
def test_two_methods_get_scipys_paired_t_test_and_a_dunn_test_that_equals_kruskal_wallis(seed):
    values = np.random.default_rng(seed).normal([[0], [1]], 2, (2, 9)).round()  # with ties
    (found,), oracle = pairwise_tests(values), stats.ttest_rel(values[1], values[0])
    assert (found.t_p, *found.interval) == pytest.approx((oracle.pvalue, *oracle.confidence_interval()))
    assert found.dunn_p == pytest.approx(kruskal_wallis(values))


def test_dunn_ranks_all_methods_together():
    # Mean ranks of 2, 5 and 8, and a standard error of sqrt(9 * 10 / 12 * 2 / 3).
    found = pairwise_tests(np.arange(9.0).reshape(3, 3))
    assert [one.dunn_p for one in found] == pytest.approx(2 * stats.norm.sf(np.array([3, 6, 3]) / 5**0.5))


def test_holm_steps_down_and_passes_over_tests_that_were_not_made():
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9])), [0.09, np.nan, 0.04, 0.09, 0.9])


def test_equal_methods_are_told_apart_in_about_one_study_of_twenty():
    studies = np.random.default_rng(0).normal(size=(100, 3, 8))
    assert np.mean([min(one.t_holm for one in pairwise_tests(values)) < 0.05 for values in studies]) < 0.09


@pytest.mark.parametrize("values", [np.ones((3, 5)), np.array([[1.0, 2], [3, 5]])])
def test_too_few_patients_or_no_variation_give_no_p_value(values):
    assert np.isnan(
        [kruskal_wallis(values), pairwise_tests(values)[0].t_holm, pairwise_tests(values)[0].dunn_holm]
    ).all()
