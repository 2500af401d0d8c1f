"""Labeled past periods for training the CLV model."""

from dataclasses import dataclass

from core.clv.daily_sales import CustomerDailySales, PeriodTargets
from core.clv.features import ClvFeatures, PopulationModels
from core.clv.renewal import LifeTable, RenewalModel
from core.clv.seasons import RepeatSeasons

MAX_PERIODS = 8
MAX_STRIDE_DAYS = 52
HALF_LIFE_DAYS = 120


@dataclass(frozen=True)
class LabeledPeriod:
    """Features at a cutoff, the targets in the following `days`, and the period's training weight."""

    features: ClvFeatures
    days: int
    targets: PeriodTargets
    weight: float = 1.0

    @property
    def cutoff(self) -> int:
        """The day index of the period's first day."""
        return self.features.purchases.cutoff


class SnapshotCache:
    """Caches the features of `sales` by cutoff. Each snapshot is fitted only to the data before its cutoff."""

    def __init__(self, sales: CustomerDailySales) -> None:
        self.sales = sales
        self.first_purchase_day = int(sales.day[sales.gross > 0].min())
        self._snapshots: dict[int, ClvFeatures] = {}
        self._life_table = LifeTable.from_sales(sales)
        self._seasons: dict[int, RepeatSeasons] = {}
        self._renewal_models: dict[int, RenewalModel] = {}

    def get_features(self, cutoff: int) -> ClvFeatures:
        """Return the features at the day index `cutoff`, computing them on first use."""
        if cutoff not in self._snapshots:
            purchases = self.sales.get_purchases_before(cutoff)
            nearest_cutoff = min(self._snapshots, key=lambda other: abs(other - cutoff), default=None)
            warm_start = None if nearest_cutoff is None else self._snapshots[nearest_cutoff].population
            self._snapshots[cutoff] = ClvFeatures(purchases, PopulationModels.fit(purchases, warm_start=warm_start))
        return self._snapshots[cutoff]

    def get_seasons(self, cutoff: int) -> RepeatSeasons:
        """Return the seasonality that the data before the day index `cutoff` shows."""
        if cutoff not in self._seasons:
            self._seasons[cutoff] = RepeatSeasons.fit(self.sales.get_purchases_before(cutoff))
        return self._seasons[cutoff]

    def get_renewal_model(self, cutoff: int) -> RenewalModel:
        """Return the renewal model at the day index `cutoff`."""
        if cutoff not in self._renewal_models:
            self._renewal_models[cutoff] = RenewalModel(self._life_table, self.get_features(cutoff).purchases)
        return self._renewal_models[cutoff]

    def build_period(self, cutoff: int, horizon_days: int, weight: float = 1.0) -> LabeledPeriod:
        """Return the labeled period of `horizon_days` from `cutoff`, with the training weight `weight`."""
        features = self.get_features(cutoff)
        return LabeledPeriod(
            features, horizon_days, self.sales.compute_targets(features.purchases, horizon_days), weight
        )

    def build_training_periods(self, end_day: int, horizon_days: int) -> list[LabeledPeriod]:
        """Return the periods that end by `end_day`, newest first and with decreasing weights.

        On short data they are shorter than `horizon_days`. All but the newest start on a common grid, so that all
        horizons share cached snapshots.
        """
        history_days = end_day - self.first_purchase_day
        horizon_days = max(min(horizon_days, history_days // 3), 1)
        stride = min(max((self.sales.day_count - self.first_purchase_day) // 15, 1), MAX_STRIDE_DAYS)
        latest_cutoff = end_day - horizon_days
        grid = range(self.sales.day_count, self.first_purchase_day + history_days // 5, -stride)
        cutoffs = [latest_cutoff, *(cutoff for cutoff in grid if cutoff < latest_cutoff - stride / 2)][:MAX_PERIODS]
        # Overlapping periods repeat purchases, so they share the total weight of the disjoint periods that would fit.
        overlap_weight = min(1, ((latest_cutoff - cutoffs[-1]) / horizon_days + 1) / len(cutoffs))
        return [
            self.build_period(
                period_cutoff, horizon_days, overlap_weight * 0.5 ** ((latest_cutoff - period_cutoff) / HALF_LIFE_DAYS)
            )
            for period_cutoff in cutoffs
        ]
