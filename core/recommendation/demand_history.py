"""The demand level in past windows: existing customers' purchases, relative to what their activity predicts.

A calibrator already knows each customer's recency and frequency. The level is what remains: season, trend and
promotions. Growth in the number of customers does not change it.
"""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from core.recommendation.interactions import Interactions

MAX_CUTOFFS = 210
MAX_CUSTOMERS = 50_000
MIN_HISTORY_DAYS = 7
FREQUENCY_HALF_LIFE_DAYS = 90
RECENCY_BINS, FREQUENCY_BINS = 9, 12
FIT_ITERATIONS = 10
VOLUME_SCALE = 3


@dataclass(frozen=True)
class DemandHistory:
    """Windows of `window_days` that start about a week apart. The last one starts on the day after the data."""

    window_days: int
    cutoffs: np.ndarray
    """The first day index of each window, ascending."""
    log_exposure: np.ndarray
    """The log of the volume that the customers' recency and frequency at each cutoff predict."""
    log_level: np.ndarray
    """The log of actual over predicted volume, for the windows that end within the data."""

    @property
    def steps_per_window(self) -> int:
        """The number of cutoffs between the starts of two adjacent, non-overlapping windows."""
        return _count_steps(self.window_days)

    @classmethod
    def from_interactions(cls, interactions: Interactions, window_days: int) -> Self:
        """Return the history of `interactions` in windows of `window_days`.

        A customer's volume is their purchase count, dampened above `VOLUME_SCALE` because a list has few items to hit.
        """
        steps = _count_steps(window_days)
        cutoffs = interactions.end_day - np.rint(np.arange(MAX_CUTOFFS)[::-1] * window_days / steps).astype(int)
        cutoffs = cutoffs[cutoffs >= min(MIN_HISTORY_DAYS, interactions.end_day)]
        customer_counts, volumes = _aggregate_activity_cells(interactions, cutoffs, window_days)
        complete_count = max(len(cutoffs) - steps, 0)
        volumes, level = volumes[:complete_count], np.ones(complete_count)
        # Iterative proportional fitting of volume = customers x cell rate x window level.
        for _ in range(FIT_ITERATIONS):
            cell_exposure = level @ customer_counts[:complete_count]
            mean_rate = (volumes.sum() + 1) / (cell_exposure.sum() + 1)
            exposure = customer_counts @ ((volumes.sum(axis=0) + mean_rate) / (cell_exposure + 1)) + 1
            level = (volumes.sum(axis=1) + 1) / exposure[:complete_count]
        return cls(window_days, cutoffs, np.log(exposure), np.log(level))


def count_daily_repeat_baskets(interactions: Interactions) -> np.ndarray:
    """Return, for each day of `interactions`, the number of buyers who had bought on an earlier day."""
    is_repeat = interactions.basket_index > 0
    keys = np.unique(
        interactions.customer[is_repeat].astype(np.int64) * interactions.end_day + interactions.day[is_repeat]
    )
    return np.bincount(keys % interactions.end_day, minlength=interactions.end_day)


def _count_steps(window_days: int) -> int:
    return ceil(window_days / 7)


def _aggregate_activity_cells(
    interactions: Interactions, cutoffs: np.ndarray, window_days: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return two `cutoffs` x cells matrices: the customers in each recency-frequency cell, and their volume."""
    stride = ceil(interactions.customer_count / MAX_CUSTOMERS)
    is_sampled, customer_count = interactions.customer % stride == 0, ceil(interactions.customer_count / stride)
    basket_keys, basket_sizes = np.unique(
        interactions.day[is_sampled].astype(np.int64) * customer_count + interactions.customer[is_sampled] // stride,
        return_counts=True,
    )
    day, customer = np.divmod(basket_keys, customer_count)
    last_day, frequency = np.full(customer_count, -1), np.zeros(customer_count)
    customer_counts, volumes = np.zeros((2, len(cutoffs), RECENCY_BINS * FREQUENCY_BINS))
    for index, (previous_cutoff, cutoff) in enumerate(zip([0, *cutoffs[:-1]], cutoffs, strict=True)):
        start, middle, end = np.searchsorted(day, [previous_cutoff, cutoff, cutoff + window_days])
        frequency *= 0.5 ** ((cutoff - previous_cutoff) / FREQUENCY_HALF_LIFE_DAYS)
        np.add.at(frequency, customer[start:middle], 0.5 ** ((cutoff - day[start:middle]) / FREQUENCY_HALF_LIFE_DAYS))
        np.maximum.at(last_day, customer[start:middle], day[start:middle])
        is_existing = last_day >= 0
        age = cutoff - last_day[is_existing]
        # The decay since the last purchase is undone, so the frequency bin does not depend on recency.
        log_frequency = np.log2(frequency[is_existing] + 1e-300) + age / FREQUENCY_HALF_LIFE_DAYS
        recency_bin = np.minimum(np.log2(age / 4 + 1), RECENCY_BINS - 1).astype(int)
        cell = recency_bin * FREQUENCY_BINS + np.clip(2 * log_frequency, 0, FREQUENCY_BINS - 1).astype(int)
        purchase_counts = np.bincount(customer[middle:end], basket_sizes[middle:end], customer_count)[is_existing]
        customer_counts[index] = np.bincount(cell, minlength=volumes.shape[1])
        volumes[index] = np.bincount(cell, VOLUME_SCALE * np.log1p(purchase_counts / VOLUME_SCALE), volumes.shape[1])
    return customer_counts, volumes
