"""Aggregate statistics of interactions as of their last day."""

from functools import cached_property

import numpy as np
from scipy import sparse

from core.ml.influence import compute_limit_weights, compute_outlier_limit
from core.recommendation.interactions import Interactions
from core.recommendation.matrices import normalize_rows_l2, scale_matrix

MAX_CANDIDATE_ITEMS = 4000


class InteractionStatistics:
    """A pair is a customer and an item that they bought. A row is one purchase day of a pair."""

    def __init__(self, interactions: Interactions) -> None:
        self.interactions = interactions
        self.age = interactions.end_day - interactions.day
        self.is_first = np.diff(interactions.encode_pairs(interactions.customer, interactions.item), prepend=-1) != 0
        self.first_row = np.flatnonzero(self.is_first)
        self.purchase_count = np.diff(self.first_row, append=len(self.age))
        self.last_row = self.first_row + self.purchase_count - 1
        self.pair_index = np.cumsum(self.is_first) - 1
        self.customer = interactions.customer[self.first_row]
        self.item = interactions.item[self.first_row]
        self.days_since_last = self.age[self.last_row]
        self.days_since_first = self.age[self.first_row]
        self.pair_offsets = np.searchsorted(self.customer, np.arange(interactions.customer_count + 1)).astype(np.int32)
        self._count_cache: dict[float, np.ndarray] = {}

    def compute_decay(self, age: np.ndarray, half_life: float) -> np.ndarray:
        """Return the exponential decay weight of each integer `age`, for `half_life` in the same unit."""
        # The lower bound keeps products of weights out of the denormal range, where arithmetic is slow.
        return np.maximum(0.5 ** (np.arange(self.interactions.end_day + 1) / half_life), 1e-6)[age]

    def compute_exposure(self, half_life: float) -> float:
        """Return the number of days decayed with `half_life`. A decayed count divided by this is a daily rate."""
        return float(self.compute_decay(np.arange(1, self.interactions.end_day + 1), half_life).sum())

    def sum_by_pair(self, row_values: np.ndarray) -> np.ndarray:
        """Return the sum of `row_values` for each pair."""
        return np.bincount(self.pair_index, row_values).astype(np.float32)

    def sum_by_item(self, pair_values: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of `pair_values` for each item, or its pair count if None."""
        return np.bincount(self.item, pair_values).astype(np.float32)

    def sum_by_customer(self, pair_values: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of `pair_values` for each customer, or their pair count if None."""
        return np.bincount(self.customer, pair_values).astype(np.float32)

    def count_purchases(self, half_life: float) -> np.ndarray:
        """Return each pair's purchase count, decayed with `half_life` in days."""
        if half_life not in self._count_cache:
            self._count_cache[half_life] = self.sum_by_pair(self.compute_decay(self.age, half_life))
        return self._count_cache[half_life]

    def count_buyers(self, half_life: float) -> np.ndarray:
        """Return each item's distinct buyer count, decayed with `half_life` from each buyer's last purchase."""
        return self.sum_by_item(self.compute_decay(self.days_since_last, half_life) * self._pair_weights)

    def count_first_buyers(self, half_life: float) -> np.ndarray:
        """Return each item's distinct buyer count, decayed with `half_life` from each buyer's first purchase."""
        return self.sum_by_item(self.compute_decay(self.days_since_first, half_life) * self._pair_weights)

    def build_matrix(self, pair_values: np.ndarray) -> sparse.csr_array:
        """Return `pair_values` as a sparse customers x items matrix."""
        shape = (self.interactions.customer_count, self.interactions.item_count)
        return sparse.csr_array((pair_values.astype(np.float32), self.item, self.pair_offsets), shape=shape)

    def find_pairs(self, customer: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Return the pair index of each (`customer`, `item`), or -1 if it has no purchase."""
        purchased_keys, requested_keys = self._keys, self.interactions.encode_pairs(customer, item)
        pair = np.minimum(np.searchsorted(purchased_keys, requested_keys), len(purchased_keys) - 1)
        return np.where(purchased_keys[pair] == requested_keys, pair, -1)

    def get_customer_pairs(self, customers: np.ndarray) -> np.ndarray:
        """Return the indices of all pairs of `customers`."""
        pair_counts = self.pair_offsets[customers + 1] - self.pair_offsets[customers]
        return np.arange(pair_counts.sum()) + np.repeat(
            self.pair_offsets[customers] - np.cumsum(pair_counts) + pair_counts, pair_counts
        )

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        """Below 1 for a customer with an outlying number of items, who would otherwise determine item popularity."""
        pair_counts = np.diff(self.pair_offsets)
        return compute_limit_weights(pair_counts, compute_outlier_limit(pair_counts))[self.customer]

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.interactions.encode_pairs(self.customer, self.item)

    @cached_property
    def preference_matrix(self) -> sparse.csr_array:
        """Customers x items matrix of log-scaled, decayed purchase counts."""
        return self.build_matrix(np.log1p(self.count_purchases(120)))

    @cached_property
    def novelty(self) -> np.ndarray:
        """Each pair's decay weight since its first purchase; near 1 if that was recent."""
        return self.compute_decay(self.days_since_first, 90).astype(np.float32)

    @cached_property
    def basket_counts(self) -> np.ndarray:
        """Each customer's number of purchase days."""
        return np.maximum.reduceat(self.interactions.basket_index, self.first_row[self.pair_offsets[:-1]]) + 1

    @cached_property
    def basket_ids(self) -> np.ndarray:
        """Each row's basket index, unique across customers."""
        return (np.cumsum(self.basket_counts) - self.basket_counts)[
            self.interactions.customer
        ] + self.interactions.basket_index

    @cached_property
    def gaps(self) -> np.ndarray:
        """Days since the pair's previous row; 0 for its first row."""
        return np.where(self.is_first, 0, np.diff(self.interactions.day, prepend=0))

    @cached_property
    def gap_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mean gap in days (needs two purchases) and coefficient of variation (needs three); else NaN."""
        repeat_count = np.where(self.purchase_count > 1, self.purchase_count - 1, np.nan).astype(np.float32)
        gap = self.sum_by_pair(self.gaps) / repeat_count
        variance = np.maximum(self.sum_by_pair(np.square(self.gaps, dtype=float)) / repeat_count - gap**2, 0)
        return gap, np.where(self.purchase_count > 2, np.sqrt(variance) / gap, np.nan)

    @cached_property
    def candidate_items(self) -> np.ndarray:
        """Indices of the items with the most recent buyers. New-item candidates are selected from these."""
        demand = self.count_buyers(14) + 0.25 * self.count_buyers(120)
        return np.sort(np.argsort(-demand, kind="stable")[:MAX_CANDIDATE_ITEMS])

    @cached_property
    def candidate_index(self) -> np.ndarray:
        """Each item's index in `candidate_items`, or -1."""
        index = np.full(self.interactions.item_count, -1, np.int32)
        index[self.candidate_items] = np.arange(len(self.candidate_items))
        return index

    @cached_property
    def tfidf_matrix(self) -> sparse.csr_array:
        """Every product's TF-IDF vector. Document frequencies count only the products sold before the cutoff."""
        terms = self.interactions.products.term_matrix
        document_frequency = terms[: self.interactions.item_count].sum(axis=0)
        return normalize_rows_l2(
            scale_matrix(
                terms,
                column_weights=np.log1p(self.interactions.item_count / (document_frequency + 1))
                * (document_frequency > 0),
            )
        )
