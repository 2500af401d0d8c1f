"""Customer-item interactions as integer-coded arrays that can be truncated at any day."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import narwhals as nw
import numpy as np
import pandas as pd

from core.errors import InsufficientDataError
from core.recommendation.catalog import ProductCatalog
from core.rollups import SalesRows, build_day_expression, build_purchase_predicate


def aggregate_item_days(sales: SalesRows, field: str = "item") -> SalesRows:
    """Return the purchase `amount` in `sales` by `customer_id`, `item` and `day`. `field` is the item column."""
    return (
        sales.filter(build_purchase_predicate() & ~nw.col(field).is_null())
        .select("customer_id", "amount", build_day_expression(), item=nw.col(field))
        .group_by("customer_id", "item", "day")
        .agg(nw.col("amount").sum().round(4))
    )


@dataclass(frozen=True)
class Interactions:
    """One row per customer, item and day, sorted in that order.

    Customers and items are indexed in order of first purchase. Indices before a cutoff are therefore independent of
    later rows, which cannot leak into features through them.
    """

    customer: np.ndarray
    item: np.ndarray
    day: np.ndarray
    """Days since `start_date`."""
    amount: np.ndarray
    basket_index: np.ndarray
    """The number of earlier days on which the customer made a purchase."""
    end_day: int
    """The index of the first day after the data."""
    start_date: date
    customer_ids: pd.Index
    products: ProductCatalog
    excluded_pairs: pd.DataFrame | None = None
    """The `customer` and `item` pairs that have no rows but are not new, such as fully returned items."""

    @classmethod
    def from_tables(cls, item_days: pd.DataFrame, catalog: pd.DataFrame, last_date: date | None = None) -> Self:
        """Return the interactions in `item_days` (from `aggregate_item_days`), with products from `catalog`.

        `last_date` is the last date of the data; it defaults to that of the last purchase.
        """
        if item_days.empty:
            raise InsufficientDataError(
                "No purchase names a product or merchant. Import transactions with a column for it."
            )
        dates = item_days["day"].to_numpy().astype("datetime64[D]")
        start_date = dates.min()
        day = (dates - start_date).astype(np.int32)
        customer, customer_ids = _encode_by_first_purchase(item_days["customer_id"], day)
        item, item_ids = _encode_by_first_purchase(item_days["item"], day)
        day_count = int(day.max()) + 1
        order = np.argsort((customer.astype(np.int64) * len(item_ids) + item) * day_count + day)
        customer, item, day = customer[order], item[order], day[order]
        return cls(
            customer=customer,
            item=item,
            day=day,
            amount=item_days["amount"].to_numpy(np.float32)[order],
            basket_index=_compute_basket_index(customer, day),
            end_day=(last_date - start_date.item()).days + 1 if last_date else day_count,
            start_date=start_date.item(),
            customer_ids=customer_ids,
            products=ProductCatalog.from_frame(catalog, item_ids),
        )

    def exclude_pairs(self, pairs: pd.DataFrame) -> Self:
        """Return these interactions with the `customer_id` and `item` codes in `pairs` as `excluded_pairs`."""
        indices = pd.DataFrame(
            {
                "customer": self.customer_ids.get_indexer(pairs["customer_id"]),
                "item": pd.Index(self.products.table["item"]).get_indexer(pairs["item"]),
            }
        )
        return replace(self, excluded_pairs=indices[(indices >= 0).all(axis="columns")])

    def find_excluded_rows(self, predictions: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows of `predictions` that offer one of `excluded_pairs` as a new item."""
        if self.excluded_pairs is None:
            return np.zeros(len(predictions), bool)
        return self.match_pairs(predictions, self.excluded_pairs) & (predictions["pair"].to_numpy() < 0)

    @cached_property
    def customer_count(self) -> int:
        """The number of customers with a purchase."""
        return int(self.customer.max(initial=-1)) + 1

    @cached_property
    def item_count(self) -> int:
        """The number of items with a sale. The remaining rows of `products` are unsold."""
        return int(self.item.max(initial=-1)) + 1

    def get_date(self, day: int) -> date:
        """Return the date of the day index `day`."""
        return self.start_date + timedelta(days=day)

    def get_day_index(self, calendar_date: date) -> int:
        """Return the day index of `calendar_date`."""
        return (calendar_date - self.start_date).days

    def truncate_before(self, day: int) -> Self:
        """Return the interactions before the day index `day`."""
        mask = self.day < day
        columns = ("customer", "item", "day", "amount", "basket_index")
        return replace(self, end_day=day, excluded_pairs=None, **{name: getattr(self, name)[mask] for name in columns})

    def group_customers(self, customers: np.ndarray, groups: np.ndarray) -> Self:
        """Return interactions with each group as one customer. `groups` holds a 0-based index for each of
        `customers`.

        A customer may belong to several groups. Apply any truncation before grouping.
        """
        rows = pd.DataFrame({"member": self.customer, "item": self.item, "day": self.day, "amount": self.amount})
        rows = rows.merge(pd.DataFrame({"member": customers.astype(np.int32), "group": groups.astype(np.int32)}))
        keys = (
            self.encode_pairs(rows["group"].to_numpy(), rows["item"].to_numpy()) * self.end_day + rows["day"].to_numpy()
        )
        _, first_row, merged_row = np.unique(keys, return_index=True, return_inverse=True)
        group, item, day = (rows[name].to_numpy()[first_row] for name in ("group", "item", "day"))
        amount, group_ids = np.bincount(merged_row, rows["amount"]).astype(np.float32), pd.RangeIndex(groups.max() + 1)
        excluded_pairs = self.excluded_pairs
        if excluded_pairs is not None:
            memberships = pd.DataFrame({"customer": customers, "group": groups})
            excluded_pairs = excluded_pairs.merge(memberships)[["group", "item"]].rename(columns={"group": "customer"})
        return replace(
            self,
            excluded_pairs=excluded_pairs,
            customer=group,
            item=item,
            day=day,
            amount=amount,
            basket_index=_compute_basket_index(group, day),
            customer_ids=group_ids,
        )

    def encode_pairs(self, customer: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Return one integer key per (`customer`, `item`) pair. Keys sort in row order."""
        return customer.astype(np.int64) * len(self.products.table) + item

    def match_pairs(self, pairs: pd.DataFrame, reference_pairs: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows of `pairs` whose `customer` and `item` also occur in `reference_pairs`."""
        keys = [
            self.encode_pairs(frame["customer"].to_numpy(), frame["item"].to_numpy())
            for frame in (pairs, reference_pairs)
        ]
        return pd.Index(keys[0]).isin(keys[1])

    def get_purchased_pairs(self, start_day: int, horizon_days: int) -> pd.DataFrame:
        """Return the `customer` and `item` pairs bought in the `horizon_days` from `start_day`.

        Only customers with an earlier purchase are included. Column `new` marks pairs with no earlier purchase.
        """
        key = self.encode_pairs(self.customer, self.item)
        is_first = np.r_[True, key[1:] != key[:-1]]
        is_existing_customer = self.customer <= self.customer[self.day < start_day].max(initial=-1)
        rows = np.flatnonzero(is_existing_customer & (self.day >= start_day) & (self.day < start_day + horizon_days))
        rows = rows[np.diff(key[rows], prepend=-1) != 0]
        return pd.DataFrame({"customer": self.customer[rows], "item": self.item[rows], "new": is_first[rows]})


def _encode_by_first_purchase(ids: pd.Series, day: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    codes, unique_ids = pd.factorize(ids, sort=True)
    first_day = np.full(len(unique_ids), day.max())
    np.minimum.at(first_day, codes, day)
    order = np.argsort(first_day, kind="stable")
    return np.argsort(order).astype(np.int32)[codes], unique_ids[order]


def _compute_basket_index(customer: np.ndarray, day: np.ndarray) -> np.ndarray:
    day_count = int(day.max()) + 1
    basket_keys, basket_id = np.unique(customer.astype(np.int64) * day_count + day, return_inverse=True)
    first_basket = np.searchsorted(basket_keys, np.arange(customer.max() + 1, dtype=np.int64) * day_count)
    return (basket_id - first_basket[customer]).astype(np.int32)
