import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.comparison.statistics import compare_shares, compute_p_values, control_false_discoveries
from core.comparison.trait_values import build_attribute_values

SIZE_AND_COUNT = st.integers(1, 300).flatmap(lambda size: st.tuples(st.just(size), st.integers(0, size)))


def compute_fisher_p_value(size_a, count_a, size_b, count_b):
    table = [[count_a, size_a - count_a], [count_b, size_b - count_b]]
    return min(2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater")), 1)


@given(SIZE_AND_COUNT, SIZE_AND_COUNT)
def test_disjoint_and_nested_groups_match_fisher_test(first, second):
    (size_a, count_a), (size_b, count_b) = first, second
    expected = compute_fisher_p_value(size_a, count_a, size_b, count_b)
    disjoint = compute_p_values(np.array([[0, count_a, count_b, 0]]), np.array([0, size_a, size_b, 0]))
    nested = compute_p_values(np.array([[0, 0, count_b, count_a]]), np.array([0, 0, size_b, size_a]))
    assert [disjoint[0], nested[0]] == pytest.approx([expected, expected], rel=1e-6)


@pytest.mark.parametrize("sizes", [(15, 2000, 0), (300, 300, 300), (10, 1500, 200), (0, 40, 900), (5, 5, 1000)])
def test_p_values_of_unrelated_traits_are_not_too_small(sizes):
    rng, cell_sizes = np.random.default_rng(0), np.array([0, *sizes])
    counts = rng.binomial(cell_sizes, rng.choice([0.003, 0.03, 0.4], (20_000, 1)))
    p_values = compute_p_values(counts, cell_sizes)
    assert (p_values < 0.05).mean() < 0.055
    assert (p_values < 0.001).mean() < 0.0015


def test_partly_shared_groups_differ_only_if_their_shares_do():
    # Both groups have a share of 50% in the first row, although their disjoint parts differ.
    p_values = compute_p_values(np.array([[0, 100, 300, 0], [0, 90, 100, 50]]), np.array([0, 100, 500, 100]))
    assert p_values[0] == pytest.approx(1)
    assert p_values[1] < 1e-9


def test_identical_groups_have_no_difference():
    assert compute_p_values(np.array([[0, 0, 0, 7]]), np.array([0, 0, 0, 20])).tolist() == [1]


def test_q_values_follow_benjamini_yekutieli_and_skip_rare_traits():
    counts = pd.DataFrame([[0, 12, 8, 0], [0, 30, 0, 0], [0, 3, 1, 0]], ["weak", "strong", "rare"])
    table = control_false_discoveries(compare_shares(counts, np.array([0, 50, 50, 0])))
    p_values = compute_fisher_p_value(50, 30, 50, 0), compute_fisher_p_value(50, 12, 50, 8)
    assert table["q_value"].to_dict() == pytest.approx({"strong": 3 * p_values[0], "weak": 1.5 * p_values[1]})
    assert table["index"].tolist() == pytest.approx([np.nan, 1.5], nan_ok=True)


def test_numeric_attribute_becomes_bands_and_identifier_is_dropped():
    bands = build_attribute_values(pd.Series(range(20, 40)).astype("str"))
    assert bands.value_counts().to_dict() == {f"{low} to {low + 3}": 4 for low in range(20, 40, 4)}
    assert build_attribute_values(pd.Series([f"{index} High Street" for index in range(400)])).empty
