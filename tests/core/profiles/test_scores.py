import math
import statistics

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from core.errors import InsufficientDataError
from core.profiles import companies, personas, scores


def test_life_scores_are_relative_to_column_max():
    result = scores.compute_life_scores(pd.DataFrame({"Home": [4, 1, 0], "Tax": [0, 0, 0]}))
    assert result.to_dict("list") == {"Home": [5, 1.25, 0], "Tax": [0, 0, 0]}


def test_stratum_scores_are_spend_shares():
    result = scores.compute_stratum_scores(pd.DataFrame([[60, 30, 10], [20, -5, 0], [0, 0, 0], [-3, 0, 0]]))
    np.testing.assert_allclose(result, [[3, 1.5, 0.5], [5, 0, 0], [np.nan] * 3, [np.nan] * 3])


def test_percentiles_are_robust_to_outliers():
    result = scores.compute_purchase_percentiles(pd.DataFrame({"Home": [0, 2, 2, 3, 9000]}))
    assert result["Home"].tolist() == [0, 0.2, 0.2, 0.6, 0.8]


def test_group_similarity_is_negated_std():
    means = pd.DataFrame([[1, 1], [2, 4], [3, 3]], index=["a", "b", "c"])
    result = scores.compute_group_similarity(means).set_index(["group_a", "group_b"])["similarity"]
    assert result["a"].tolist() == [0, -1, 0]
    assert result["b", "a"] == -1


@pytest.mark.parametrize("seed", range(3))
def test_company_scores_match_equation_24(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 5, (30, 3)))
    table.iloc[::7, 0] = np.nan
    buyer_mask = rng.random((4, 30)) < 0.5
    expected = [
        [
            math.log(30 / row.sum()) * sum(buyer_scores) / statistics.pstdev(buyer_scores)
            for buyer_scores in (table.loc[row, column].dropna().tolist() for column in table)
        ]
        for row in buyer_mask
    ]
    np.testing.assert_allclose(companies.compute_company_scores(sparse.csr_array(buyer_mask), table), expected)


def test_company_scores_handle_zero_variance():
    table = pd.DataFrame({"same": [0.1, 0.1, 0.1, 4], "none": [0, 0, 0, 5]})
    result = companies.compute_company_scores(sparse.csr_array([[True, True, True, False]]), table)
    np.testing.assert_equal(result.to_numpy(), [[np.nan, 0]])


def test_personas_ignore_purchase_volume():
    rng = np.random.default_rng(0)
    expected_clusters = np.repeat([0, 1, 2], [150, 100, 50])
    purchase_rates = np.array([[8, 1, 1, 4], [1, 8, 1, 4], [1, 1, 8, 4]])[expected_clusters]
    counts = rng.poisson(purchase_rates * rng.choice([3, 30], (300, 1)))
    purchases = pd.DataFrame([*counts, [0] * 4], columns=["Home", "Fashion", "Travel", "Daily"])

    clusters = personas.cluster_personas(purchases)

    assert clusters.tolist() == [*expected_clusters, -1]
    names = personas.build_legacy_persona_names(personas.compute_persona_traits(purchases, clusters), by_aspect=True)
    assert names == ["Homemakers", "Style seekers", "Travellers"]
    assert personas.cluster_personas(purchases, 2).max() == 1


def test_legacy_persona_names_are_unique():
    traits = [pd.Series({"TEAS": 3.0}), pd.Series({"TEAS": 2.0, "Jam": 1.5}), *[pd.Series(dtype=float)] * 2]
    names = personas.build_legacy_persona_names(traits, by_aspect=False)
    assert names == ["Teas buyers", "Teas buyers (and Jam)", "All-rounders", "All-rounders 4"]


@pytest.mark.parametrize("rows", [[[1, 0]], [[1, 2], [2, 4]] * 10, [[0, 0]] * 10])
def test_personas_require_distinct_profiles(rows):
    with pytest.raises(InsufficientDataError):
        personas.cluster_personas(pd.DataFrame(rows))
