"""A life table of repeat purchases (a Cox model with a piecewise constant hazard, Cook and Lawless 2007).

The daily purchase rate is hazard[purchase count, days since the last purchase] x a calendar effect. Unlike BG/NBD,
this learns replenishment cycles and yearly renewals, and separates the season and the recent level from changes in the
mix of customers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.clv.daily_sales import CustomerDailySales, PurchaseDays
from core.ml.seasonality import Seasonality

COUNT_EDGES = np.array([1, 2, 3, 4, 6, 9, 15, 30, 60])
"""The lowest purchase count of each frequency class."""
GAP_EDGES = np.r_[
    [1, 3, 6, 9, 15, 22, 33, 45, 60, 80, 100, 130, 165, 200, 250, 300],
    [335, 355, 376, 400, 450, 550, 700, 760, 1100, 1800],
]
"""The first day of each bin of days since the last purchase. Bins are narrow around one year."""
MAX_GAP = int(GAP_EDGES[-1])
PRIOR_PURCHASES = 10.0
"""The weight of each estimate's prior, as a number of purchases."""
HALF_LIFE_DAYS = 365
FIT_ITERATIONS = 2
CALENDAR_BIN_DAYS = 14
MIN_BLEND_WEIGHT = 0.33
MIN_REGULARITY_DAYS = 14
"""Shorter pairs of gaps look regular only because purchases are counted by day."""


def _get_frequency_class(purchase_counts: np.ndarray) -> np.ndarray:
    return np.searchsorted(COUNT_EDGES, purchase_counts, side="right") - 1


@dataclass(frozen=True)
class LifeTable:
    """Repeat purchases and customers at risk, indexed by frequency class, gap bin and day.

    A day's entries depend only on that day and earlier ones, so one table serves every cutoff.
    """

    purchases: np.ndarray
    exposure: np.ndarray

    @classmethod
    def from_sales(cls, sales: CustomerDailySales) -> Self:
        """Return the table of `sales`."""
        history, day_count = sales.get_purchases_before(sales.day_count), sales.day_count
        start = day_count - history.days_ago
        frequency_class = _get_frequency_class(np.arange(len(start)) - np.repeat(history.first_row, history.counts) + 1)
        end = np.roll(start, -1)
        end[history.last_row] = day_count
        shape = (len(COUNT_EDGES), day_count + 1)
        offset = frequency_class * shape[1]

        def count_by_day(index: np.ndarray) -> np.ndarray:
            return np.bincount(index, minlength=shape[0] * shape[1]).reshape(shape)[:, :day_count]

        purchases, exposure = [], []
        for first_gap, next_gap in zip(GAP_EDGES, [*GAP_EDGES[1:], MAX_GAP + day_count], strict=True):
            rows = end - start >= first_gap
            start, end, offset = start[rows], end[rows], offset[rows]
            after_end, next_gap_start = end + 1, start + next_gap
            exit_day = np.minimum(after_end, next_gap_start).clip(max=day_count)
            purchases.append(count_by_day((offset + end)[end - start < next_gap]))
            exposure.append(np.cumsum(count_by_day(offset + start + first_gap) - count_by_day(offset + exit_day), 1))
        return cls(np.stack(purchases, 1).astype(float), np.stack(exposure, 1).astype(float))


def _smooth_hazard(purchases: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return `purchases` / `exposure` by class and gap bin, shrunk toward a class effect x a gap effect.

    Both effects multiply a gamma-Poisson hazard, which falls as 1 / (gap + scale). A class or bin without data takes
    its effect from the previous one.
    """
    centers = (GAP_EDGES + np.r_[GAP_EDGES[1:], 2 * MAX_GAP]) / 2
    mean_gap = (purchases.sum(axis=0) @ centers + 60) / (purchases.sum() + 1)
    shape = 1 / (centers + ((purchases @ centers + mean_gap) / (purchases.sum(axis=1) + 1))[:, None])
    class_effects, gap_effects = np.ones(len(COUNT_EDGES)), np.ones(len(GAP_EDGES))
    for _ in range(2):
        prior = 0.3
        for index, expected in enumerate((exposure * shape) @ gap_effects):
            class_effects[index] = (purchases[index].sum() + prior) / (expected + 1)
            prior = 1.5 * class_effects[index]
        prior = 1.0
        for index, expected in enumerate(class_effects @ (exposure * shape)):
            gap_effects[index] = (purchases[:, index].sum() + prior / 4) / (expected + 1 / 4)
            prior = min(gap_effects[index], 1)
    hazard = shape * np.outer(class_effects, gap_effects)
    return hazard * (purchases + PRIOR_PURCHASES) / (exposure * hazard + PRIOR_PURCHASES)


def _compute_regularity(purchases: PurchaseDays) -> float:
    """Return 0 if `purchases` are as irregular as a Poisson process, and up to 1 if they follow a fixed schedule.

    For a Poisson process, one gap's share of two consecutive gaps has a variance of 1/12 (Wheat and Morrison 1990).
    """
    rows = purchases.last_row[purchases.counts > 2]
    pair_days = purchases.gaps[rows] + purchases.gaps[rows - 1]
    shares = (purchases.gaps[rows] / pair_days)[pair_days >= MIN_REGULARITY_DAYS]
    return max(1 - (12 * float(np.sum((shares - 0.5) ** 2)) + 1) / (len(shares) + 1), 0)


class RenewalModel:
    """The hazard fitted to `table` before the cutoff of `purchases`, and its forecasts for their customers."""

    def __init__(self, table: LifeTable, purchases: PurchaseDays) -> None:
        self._cutoff = cutoff = purchases.cutoff
        counts, exposure = table.purchases[:, :, :cutoff], table.exposure[:, :, :cutoff].reshape(-1, cutoff)
        days_ago, daily_counts = np.arange(cutoff)[::-1], counts.sum(axis=(0, 1))
        weights, calendar_bin = 0.5 ** (days_ago / HALF_LIFE_DAYS), days_ago // CALENDAR_BIN_DAYS
        calendar = np.ones(cutoff)
        weighted_counts = counts @ weights
        for _ in range(FIT_ITERATIONS):
            hazard = _smooth_hazard(weighted_counts, (exposure @ (weights * calendar)).reshape(counts.shape[:2]))
            daily_expected = hazard.ravel() @ exposure
            observed, expected = (np.bincount(calendar_bin, values) for values in (daily_counts, daily_expected))
            calendar = ((observed + PRIOR_PURCHASES) / (expected + PRIOR_PURCHASES))[calendar_bin]
        self._seasonality = Seasonality.fit(daily_counts, daily_expected)
        daily_expected *= self._seasonality.get_daily_multipliers(0, cutoff)
        level = (weights @ daily_counts + PRIOR_PURCHASES) / (weights @ daily_expected + PRIOR_PURCHASES)
        gap_bins = np.maximum(np.searchsorted(GAP_EDGES, np.arange(MAX_GAP + 1), side="right") - 1, 0)
        self._hazard = level * hazard[:, gap_bins]
        self._classes = _get_frequency_class(purchases.counts)
        self._gaps = np.minimum(purchases.days_since_last, MAX_GAP)
        self.blend_weight = MIN_BLEND_WEIGHT + (1 - MIN_BLEND_WEIGHT) * _compute_regularity(purchases) ** 4
        """This model's weight against MBG/NBD, which assumes irregular purchases and cannot predict a subscription."""

    def _extend_hazard(self, day_count: int) -> np.ndarray:
        return np.pad(self._hazard, [(0, 0), (0, day_count)], "edge")

    def predict_probability(self, horizon_days: int) -> np.ndarray:
        """Return each customer's probability of a purchase within `horizon_days`."""
        season = self._seasonality.get_daily_multipliers(self._cutoff, horizon_days)
        cumulative_hazard = np.array([np.correlate(row, season) for row in self._extend_hazard(horizon_days)])
        return -np.expm1(-cumulative_hazard[self._classes, self._gaps])

    def interpolate_days(self, start_days: np.ndarray, end_days: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the day by which `shares` of each customer's hazard from `start_days` to `end_days` has elapsed."""
        days = np.empty(len(shares))
        for frequency_class, hazard in enumerate(self._extend_hazard(int(end_days.max()))):
            rows, cumulative = self._classes == frequency_class, np.r_[0, np.cumsum(hazard)]
            start, end = (cumulative[self._gaps[rows] + bound[rows]] for bound in (start_days, end_days))
            gaps = np.interp(start + shares[rows] * (end - start), cumulative, np.arange(len(cumulative)))
            days[rows] = gaps - self._gaps[rows]
        return days
