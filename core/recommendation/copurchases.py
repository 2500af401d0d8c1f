"""Co-purchase counts of items that share baskets."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from core.recommendation.bulk_baskets import compute_basket_size_limit
from core.recommendation.matrices import build_sparse_matrix, rank_within_groups, split_into_blocks

MIN_BASKETS = 3
MIN_LIFT = 2.0
MAX_CUSTOMER_SHARE = 0.5
"""A pair is omitted if one customer has more than this share of its baskets."""
MIN_CUSTOMERS_FOR_SHARE_LIMIT = 10
SHORTLIST_FACTOR = 3


@dataclass(frozen=True)
class Baskets:
    """Baskets and their customers."""

    matrix: sparse.csr_array
    """Binary baskets x items matrix."""
    customer: np.ndarray
    """Each basket's customer index."""

    @classmethod
    def from_rows(cls, basket_keys: np.ndarray, customers: np.ndarray, items: np.ndarray, item_count: int) -> Self:
        """Return the baskets of the distinct pairs of `basket_keys` and `items` indices, without bulk baskets.

        `customers` holds each row's customer index, and `item_count` is the number of columns.
        """
        _, first_row, basket = np.unique(basket_keys, return_index=True, return_inverse=True)
        matrix = build_sparse_matrix(np.ones(len(items)), basket, items, (len(first_row), item_count))
        customer, sizes = customers[first_row], np.diff(matrix.indptr)
        return cls(matrix, customer).select_rows(sizes <= compute_basket_size_limit(customer, sizes))

    def select_rows(self, mask: np.ndarray) -> Self:
        """Return the baskets where `mask` is true."""
        return type(self)(self.matrix[np.flatnonzero(mask)], self.customer[mask])


def find_copurchased_items(
    all_baskets: Baskets, candidate_items: np.ndarray, items: np.ndarray, max_per_item: int
) -> pd.DataFrame:
    """Return up to `max_per_item` of `candidate_items` that share `all_baskets` with each of `items`.

    Pairs need `MIN_BASKETS` and `MIN_LIFT`. Columns: `item`, `partner`, `baskets`, `share` (of the item's baskets
    that contain the partner), `lift` (`share` over the partner's share of all baskets) and the sort key `strength`.
    """
    basket_matrix, customer = all_baskets.matrix, all_baskets.customer
    owners = build_sparse_matrix(
        np.ones(len(customer)), np.arange(len(customer)), customer, (len(customer), int(customer.max(initial=0)) + 1)
    )
    has_share_limit = len(np.unique(customer)) >= MIN_CUSTOMERS_FOR_SHARE_LIMIT
    basket_count = basket_matrix.shape[0]
    by_item, candidate_baskets, item_baskets = (
        basket_matrix.T.tocsr(),
        basket_matrix[:, candidate_items],
        basket_matrix.sum(axis=0),
    )
    frames = []
    for block in split_into_blocks(items, len(candidate_items)):
        cooccurrence = (by_item[block] @ candidate_baskets).tocoo()
        is_frequent = cooccurrence.data >= MIN_BASKETS
        item, partner, baskets = (
            block[cooccurrence.row[is_frequent]],
            candidate_items[cooccurrence.col[is_frequent]],
            cooccurrence.data[is_frequent],
        )
        expected = item_baskets[item] * item_baskets[partner] / basket_count
        table = pd.DataFrame(
            {
                "item": item,
                "partner": partner,
                "baskets": baskets.astype(int),
                "share": baskets / item_baskets[item],
                "lift": baskets / expected,
                # Rank by the standardized residual, because lift alone would favor the rarest items.
                "strength": (baskets - expected) / np.sqrt(expected + MIN_BASKETS),
            }
        ).query("item != partner and lift >= @MIN_LIFT")
        table = _select_strongest(table, SHORTLIST_FACTOR * max_per_item)
        if has_share_limit and len(table):
            shared_baskets = by_item[table["item"].to_numpy()].multiply(by_item[table["partner"].to_numpy()])
            largest_counts = (shared_baskets @ owners).max(axis=1).toarray()
            table = table[largest_counts <= MAX_CUSTOMER_SHARE * table["baskets"]]
        frames.append(_select_strongest(table, max_per_item))
    return pd.concat(frames).sort_values(
        ["strength", "item", "partner"], ascending=[False, True, True], ignore_index=True
    )


def _select_strongest(pairs: pd.DataFrame, max_per_item: int) -> pd.DataFrame:
    return pairs[rank_within_groups(pairs["item"].to_numpy(), pairs["strength"].to_numpy()) < max_per_item]
