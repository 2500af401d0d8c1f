"""Tests of whether two groups of customers, which may share members, differ in the share that has a trait."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

MAX_Q_VALUE = 0.05
"""The false discovery rate at which a difference is significant."""
MIN_TRAIT_CUSTOMERS = 5
"""A trait with fewer customers in both groups together is not tested."""
NEITHER, ONLY_A, ONLY_B, BOTH = range(4)
"""The cells of two groups' Venn diagram. They index the last axis of count arrays."""
TAIL_TOLERANCE = 1e-12


@dataclass(frozen=True)
class GroupPair:
    """The customer ids of two groups."""

    ids_a: pd.Index
    ids_b: pd.Index

    def assign_cells(self, customer_ids: pd.Series) -> NDArray[np.int64]:
        """Return the Venn cell of each of `customer_ids`."""
        is_in_a, is_in_b = (ids.get_indexer(customer_ids) >= 0 for ids in (self.ids_a, self.ids_b))
        return np.asarray(ONLY_A * is_in_a + ONLY_B * is_in_b)

    def count_cells_among(self, customer_ids: pd.Series) -> NDArray[np.int64]:
        """Return the number of `customer_ids` in each Venn cell."""
        return np.bincount(self.assign_cells(customer_ids), minlength=BOTH + 1)

    def count_cells(self) -> NDArray[np.int64]:
        """Return the number of customers in each Venn cell, with 0 for `NEITHER`."""
        shared_count = int((self.ids_b.get_indexer(self.ids_a) >= 0).sum())
        return np.array([0, len(self.ids_a) - shared_count, len(self.ids_b) - shared_count, shared_count])


def count_values_by_cell(values: pd.Series, cells: NDArray[np.int64]) -> pd.DataFrame:
    """Return the number of rows per category of `values` (the index) and Venn cell in `cells` (the columns)."""
    categories = values.cat.categories
    bins = 4 * values.cat.codes.to_numpy(np.int64) + cells
    return pd.DataFrame(np.bincount(bins, minlength=4 * len(categories)).reshape(-1, 4), categories.astype("str"))


def compare_shares(counts: pd.DataFrame, cell_sizes: NDArray[np.int64]) -> pd.DataFrame:
    """Return the customers, shares, `index` and `p_value` of each testable row of `counts`.

    `counts` has the customers with each trait per Venn cell, out of `cell_sizes`. `index` is `share_a` / `share_b`, or
    NaN if `share_b` is 0. No row is testable if a group is empty.
    """
    size_a, size_b = cell_sizes[[ONLY_A, ONLY_B]] + cell_sizes[BOTH]
    is_testable = counts[[ONLY_A, ONLY_B, BOTH]].sum(axis="columns") >= MIN_TRAIT_CUSTOMERS
    counts = counts[is_testable & bool(size_a and size_b)]
    table = pd.DataFrame({"customers_a": counts[ONLY_A] + counts[BOTH], "customers_b": counts[ONLY_B] + counts[BOTH]})
    share_a, share_b = table["customers_a"] / size_a, table["customers_b"] / size_b
    return table.assign(
        share_a=share_a,
        share_b=share_b,
        index=share_a / share_b.where(share_b > 0),
        p_value=compute_p_values(counts.to_numpy(np.int64), cell_sizes),
    )


def control_false_discoveries(tests: pd.DataFrame) -> pd.DataFrame:
    """Return the `tests` of `compare_shares` with their `q_value`, the strongest difference first.

    It is from the Benjamini-Yekutieli procedure, which is valid however the traits depend on each other.
    """
    p_values = tests["p_value"].to_numpy()
    q_values = scipy.stats.false_discovery_control(p_values, method="by") if len(tests) else p_values
    return tests.assign(q_value=q_values).iloc[np.lexsort([-(tests["share_a"] - tests["share_b"]).abs(), p_values])]


def compute_p_values(counts: NDArray[np.int64], cell_sizes: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return a two-sided p-value for each row of `counts`, under independence of the trait and the groups.

    It is twice the one-sided p-value of Fisher's exact test. So that the samples are disjoint, shared members count
    only in the smaller group. If neither group contains the other, that sample can exaggerate the difference between
    the whole groups, so a permutation z-test of that difference must also reject.
    """
    only_small, only_large = (ONLY_A, ONLY_B) if cell_sizes[ONLY_A] <= cell_sizes[ONLY_B] else (ONLY_B, ONLY_A)
    small_size, union_size = int(cell_sizes[only_small] + cell_sizes[BOTH]), int(cell_sizes[ONLY_A:].sum())
    small_counts, union_counts = counts[:, only_small] + counts[:, BOTH], counts[:, ONLY_A:].sum(axis=1)
    if small_size in (0, union_size):
        return np.ones(len(counts))
    is_above = small_counts * union_size > union_counts * small_size
    # A lower tail of the customers with the trait is an upper tail of those without it.
    p_values = 2 * _compute_upper_tails(
        np.where(is_above, small_counts, small_size - small_counts),
        np.where(is_above, union_counts, union_size - union_counts),
        small_size,
        union_size,
    )
    if cell_sizes[BOTH] and cell_sizes[only_small]:
        large_size = int(cell_sizes[only_large] + cell_sizes[BOTH])
        difference = small_counts / small_size - (counts[:, only_large] + counts[:, BOTH]) / large_size
        union_share = union_counts / union_size
        squared_weights = 1 / small_size + 1 / large_size - 2 * cell_sizes[BOTH] / small_size / large_size
        variance = union_share * (1 - union_share) * union_size / (union_size - 1) * squared_weights
        z_scores = np.where(is_above, difference, -difference) / np.sqrt(np.maximum(variance, 1e-300))
        p_values = np.maximum(p_values, 2 * scipy.special.ndtr(-z_scores))
    return np.minimum(p_values, 1.0)


def _compute_upper_tails(
    hit_counts: NDArray[np.int64], success_counts: NDArray[np.int64], draw_count: int, population_size: int
) -> NDArray[np.float64]:
    """Return the hypergeometric P(X >= `hit_counts`), for `hit_counts` at or above the mean.

    `scipy.stats.hypergeom` takes seconds for thousands of traits.
    """

    def compute_log_binomial(
        total: NDArray[np.float64] | int, chosen: NDArray[np.float64] | int
    ) -> NDArray[np.float64]:
        gammaln = scipy.special.gammaln
        return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))

    hits, successes = hit_counts.astype(float), success_counts.astype(float)
    terms = np.exp(
        compute_log_binomial(successes, hits)
        + compute_log_binomial(population_size - successes, draw_count - hits)
        - compute_log_binomial(population_size, draw_count)
    )
    tails = terms.copy()
    while (terms > TAIL_TOLERANCE * tails).any():
        terms *= (successes - hits) * (draw_count - hits) / (hits + 1)
        terms /= population_size - successes - draw_count + hits + 1
        tails += terms
        hits += 1
    return tails


def select_significant_rows(differences: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `differences` whose `q_value` is at most `MAX_Q_VALUE`."""
    return differences[differences["q_value"] <= MAX_Q_VALUE]
