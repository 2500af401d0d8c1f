"""Daily sales per customer as arrays, with the purchases before and the targets after a cutoff day."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from core.errors import InsufficientDataError

MIN_NET_SHARE = 1e-3
"""Replaces 0 for fully refunded customers, because the models take logarithms of amounts."""


@dataclass(frozen=True)
class PurchaseDays:
    """The purchase days before a cutoff, sorted by customer and then by day."""

    cutoff: int
    customers: np.ndarray
    """Indices of the customers with a purchase before the cutoff."""
    counts: np.ndarray
    net_share: np.ndarray
    """The share of each customer's spend that was not refunded."""
    days_ago: np.ndarray
    """Days before the cutoff; 1 for the last day of data."""
    amount: np.ndarray
    sample_keys: np.ndarray
    """Each customer's entry in `CustomerDailySales.sample_keys`."""

    @cached_property
    def last_row(self) -> np.ndarray:
        """The row index of each customer's last purchase."""
        return np.cumsum(self.counts) - 1

    @cached_property
    def first_row(self) -> np.ndarray:
        """The row index of each customer's first purchase."""
        return self.last_row - self.counts + 1

    @cached_property
    def days_since_last(self) -> np.ndarray:
        """Days from each customer's last purchase to the cutoff."""
        return self.days_ago[self.last_row]

    @cached_property
    def tenure(self) -> np.ndarray:
        """Days from each customer's first purchase to the cutoff."""
        return self.days_ago[self.first_row]

    @cached_property
    def mean_amount(self) -> np.ndarray:
        """Each customer's mean net amount per purchase day."""
        return self.sum_by_customer(self.amount) / self.counts

    @cached_property
    def gaps(self) -> np.ndarray:
        """Each row's days since the customer's previous purchase; 0 for their first."""
        gaps = -np.diff(self.days_ago, prepend=0)
        gaps[self.first_row] = 0
        return gaps

    @property
    def mean_gap(self) -> np.ndarray:
        """Each customer's mean days between purchases; NaN for one-time buyers."""
        return (self.tenure - self.days_since_last) / np.where(self.counts > 1, self.counts - 1, np.nan)

    def sum_by_customer(self, values: np.ndarray) -> np.ndarray:
        """Return each customer's sum of `values`, which has one value per row."""
        return np.add.reduceat(values, self.first_row, dtype=float)


class PeriodTargets(NamedTuple):
    """Each customer's observed outcomes in a period."""

    days_to_purchase: np.ndarray
    """The 1-based day of the first purchase; infinite if there was none."""
    spend: np.ndarray
    """Net of refunds and clipped at 0."""

    @property
    def has_purchase(self) -> np.ndarray:
        """A mask of the customers who bought in the period."""
        return np.isfinite(self.days_to_purchase)


@dataclass(frozen=True)
class CustomerDailySales:
    """One row per customer and day, sorted in that order. Day indices count from `first_date`."""

    customer_ids: pd.Index
    first_date: date
    day_count: int
    customer: np.ndarray
    day: np.ndarray
    spend: np.ndarray
    gross: np.ndarray
    sample_keys: np.ndarray
    """A hash of each customer id, uniform on [0, 1). Samples drawn by it barely change when a customer is added."""

    @classmethod
    def from_frame(cls, customer_days: pd.DataFrame) -> Self:
        """Return the sales in `customer_days`, the daily rollup with `customer_id`, `day`, `spend` and `gross`.

        Raises `InsufficientDataError` if it contains no purchase.
        """
        # Rounding removes floating-point differences caused by the database's summation order.
        spend, gross = (customer_days[name].to_numpy(dtype=float).round(6) for name in ("spend", "gross"))
        if not (gross > 0).any():
            raise InsufficientDataError("No transaction has a positive amount. Import sales other than refunds.")
        customer, customer_ids = pd.factorize(customer_days["customer_id"], sort=True)
        dates = customer_days["day"].to_numpy().astype("datetime64[D]")
        day = (dates - dates.min()).astype(np.int32)
        day_count = int(day.max()) + 1
        order = np.argsort(customer.astype(np.int64) * day_count + day)
        keys = pd.util.hash_array(customer_ids.to_numpy(object), categorize=False) / 2.0**64
        return cls(
            customer_ids, dates.min().item(), day_count, customer[order], day[order], spend[order], gross[order], keys
        )

    def get_date(self, day: int) -> date:
        """Return the date of the day index `day`."""
        return self.first_date + timedelta(day)

    def sample_customers(self, max_customers: int, max_rows: int, seed: int) -> Self:
        """Return all rows of a random sample of customers, drawn with `seed`.

        The expected sample size is at most `max_customers` customers and `max_rows` rows.
        """
        sampling_rate = min(max_customers / len(self.customer_ids), max_rows / len(self.day))
        if sampling_rate >= 1:
            return self
        is_sampled = (self.sample_keys + np.random.default_rng(seed).random()) % 1 < sampling_rate
        rows = is_sampled[self.customer]
        return replace(
            self,
            customer_ids=self.customer_ids[is_sampled],
            customer=(np.cumsum(is_sampled) - 1)[self.customer[rows]],
            day=self.day[rows],
            spend=self.spend[rows],
            gross=self.gross[rows],
            sample_keys=self.sample_keys[is_sampled],
        )

    def get_purchases_before(self, cutoff: int) -> PurchaseDays:
        """Return the purchases before the day index `cutoff`.

        Refunds rarely identify their purchase, so they reduce all of the customer's amounts proportionally.
        """
        is_before = self.day < cutoff
        rows = is_before & (self.gross > 0)
        buyer, gross = self.customer[rows], self.gross[rows]
        counts = np.bincount(buyer, minlength=len(self.customer_ids))
        customers = np.flatnonzero(counts)
        net = np.bincount(self.customer[is_before], self.spend[is_before], len(self.customer_ids))[customers]
        net_share = np.clip(net / np.bincount(buyer, gross)[customers], MIN_NET_SHARE, 1)
        counts = counts[customers]
        days_ago, amount = cutoff - self.day[rows], gross * np.repeat(net_share, counts)
        return PurchaseDays(cutoff, customers, counts, net_share, days_ago, amount, self.sample_keys[customers])

    def compute_targets(self, purchases: PurchaseDays, horizon_days: int) -> PeriodTargets:
        """Return the outcomes of the customers in `purchases` during the `horizon_days` from its cutoff."""
        rows = np.flatnonzero((self.day >= purchases.cutoff) & (self.day < purchases.cutoff + horizon_days))
        spend = np.bincount(self.customer[rows], self.spend[rows], len(self.customer_ids))
        purchase_rows = rows[self.gross[rows] > 0]
        days_to_purchase = np.full(len(self.customer_ids), np.inf)
        np.minimum.at(days_to_purchase, self.customer[purchase_rows], self.day[purchase_rows] - purchases.cutoff + 1.0)
        return PeriodTargets(days_to_purchase[purchases.customers], np.maximum(spend[purchases.customers], 0.0))
