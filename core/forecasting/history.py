"""A daily series, grouped into the 7-day weeks that end on its last date."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]

WEEKS_PER_YEAR = 52
MAX_HORIZON_WEEKS = 53
MAX_HISTORY_DAYS = 3653
MAX_GAP_DAYS = 365
"""Values before a longer period without any are stray dates, not history."""
CLOSED_BASE_SHARE, LAUNCH_SHARE = 0.02, 0.25
"""Shares of revenue from first orders: below the first almost nobody joins, and above the second many do."""


@dataclass(frozen=True)
class WeeklyHistory:
    """Week `i` starts on `get_week_starts()[i]`. Origin `i` is the end of week `i`, from which a forecast is made."""

    daily: pd.Series
    """One value per calendar day, for a whole number of weeks."""

    @classmethod
    def from_daily(cls, values: pd.Series, last_date: pd.Timestamp) -> WeeklyHistory:
        """Return the history of `values`, which is indexed by ascending date, without its incomplete first week."""
        dates = values.index.to_series()
        first_date = max([dates.iloc[0], *dates[dates.diff().dt.days > MAX_GAP_DAYS]])
        day_count = min((last_date - first_date).days + 1, MAX_HISTORY_DAYS) // 7 * 7
        return cls(values.reindex(pd.date_range(end=last_date, periods=day_count), fill_value=0).astype(float))

    def drop_launch(self, first_order_values: pd.Series) -> WeeklyHistory:
        """Return the history after its launch. `first_order_values` is the part of each day from first orders.

        If almost nobody joins any more, the opening weeks in which people joined say nothing about the future.
        """
        first_orders = first_order_values.reindex(self.daily.index, fill_value=0).to_numpy().reshape(-1, 7).sum(axis=1)
        # Clipping keeps weeks of net refunds from appearing as a closed customer base or as a launch.
        first_orders, weekly = first_orders.clip(min=0), self.weekly.clip(min=0)
        recent = slice(-WEEKS_PER_YEAR // 2, None)
        if first_orders[recent].sum() >= CLOSED_BASE_SHARE * weekly[recent].sum():
            return self
        launch_week_count = int((first_orders > LAUNCH_SHARE * weekly).argmin())
        return WeeklyHistory(self.daily.iloc[7 * launch_week_count :])

    @property
    def week_count(self) -> int:
        return len(self.daily) // 7

    @property
    def shows_season(self) -> bool:
        """Whether the history covers a year."""
        return self.week_count >= WEEKS_PER_YEAR

    @cached_property
    def weekly(self) -> FloatArray:
        """The total of each week."""
        return self.daily.to_numpy().reshape(-1, 7).sum(axis=1)

    def get_week_starts(self, future_week_count: int = 0) -> pd.DatetimeIndex:
        """Return the first date of each week, including `future_week_count` weeks after the history."""
        return pd.date_range(self.daily.index[0], periods=self.week_count + future_week_count, freq="7D")

    def get_target_weeks(self) -> NDArray[np.int64]:
        """Return the index of the week that is forecast, by origin and horizon."""
        return np.arange(self.week_count)[:, None] + 1 + np.arange(MAX_HORIZON_WEEKS)

    def get_actuals(self) -> FloatArray:
        """Return the weekly totals by origin and horizon, with NaN after the history."""
        return np.append(self.weekly, np.full(MAX_HORIZON_WEEKS, np.nan))[self.get_target_weeks()]
