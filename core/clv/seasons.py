"""The seasonality of repeat purchases and of repeat revenue."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from core.clv.bgnbd import PurchaseTiming
from core.clv.daily_sales import PurchaseDays
from core.clv.features import ClvFeatures
from core.ml.seasonality import Seasonality

AMOUNT_CAP_RANK = 5
"""Amounts are capped at the largest purchase of the customer with this rank, so that no customer makes a season."""
EXPOSURE_SCALE_DAYS, MAX_EXPOSURE_DAYS = 60, 1500
RATE_HORIZON_DAYS = 90
WARM_UP_DAYS = 30
"""The first days of the data have too few known customers to show repeat purchases."""


@dataclass(frozen=True)
class RepeatSeasons:
    """The yearly profiles of existing customers' `purchases` and `spend`. The default has no seasonality."""

    purchases: Seasonality = field(default_factory=Seasonality)
    spend: Seasonality = field(default_factory=Seasonality)

    @classmethod
    def fit(cls, history: PurchaseDays) -> Self:
        """Return the seasonality of the repeat purchases in `history`.

        Each purchase raises the expected repeat purchases of the following days, by a weight that falls with time.
        Measuring against that exposure keeps a growing customer base from appearing as a season.
        """
        day_count = history.cutoff
        day = day_count - history.days_ago
        is_repeat = (history.gaps > 0) & (day >= day.min() + WARM_UP_DAYS)
        largest_amounts = np.sort(np.maximum.reduceat(history.amount, history.first_row))
        amounts = np.minimum(history.amount, largest_amounts[-min(AMOUNT_CAP_RANK, len(largest_amounts))])
        kernel = np.r_[0, 1 / (np.arange(min(day_count, MAX_EXPOSURE_DAYS)) + EXPOSURE_SCALE_DAYS)]
        exposure = np.convolve(np.bincount(day, minlength=day_count), kernel)[:day_count]
        exposure *= is_repeat.sum() / (exposure.sum() or 1)
        return cls(
            *(
                Seasonality.fit(np.bincount(day[is_repeat], weights, day_count), exposure)
                for weights in (None, amounts[is_repeat] / amounts.mean())
            )
        )

    def compute_history_correction(self, features: ClvFeatures) -> float:
        """Return the factor that removes past seasons from the MBG/NBD forecasts in `features`.

        Just after a peak, customers appear more active than they are, and just before one, less. The factor compares
        the total forecast with the one in operational time, where each past day counts by its seasonal multiplier.
        """
        if not self.purchases.is_known:
            return 1.0
        history, cutoff = features.purchases, features.purchases.cutoff
        elapsed = np.cumsum(self.purchases.get_daily_multipliers(0, cutoff))
        first, last = elapsed[cutoff - history.tenure], elapsed[cutoff - history.days_since_last]
        timing = PurchaseTiming(features.timing.frequency, last - first, elapsed[-1] - first)
        adjusted_count, count = (
            features.population.mbgnbd.predict_purchase_count(values, RATE_HORIZON_DAYS).sum() + 1
            for values in (timing, features.timing)
        )
        return float(adjusted_count / count)
