"""The CLV model: probability models refitted to the current data, plus stored residual models."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from core.clv import baseline
from core.clv.daily_sales import CustomerDailySales
from core.clv.ensemble import ForecastInputs, PeriodForecast, compute_expected_orders, reconcile_spend
from core.clv.features import DAYS_PER_YEAR, MIN_PROBABILITY, ClvFeatures, PopulationModels
from core.clv.intervals import TotalError, predict_spend_bounds
from core.clv.periods import SnapshotCache
from core.clv.renewal import LifeTable, RenewalModel
from core.clv.residual_model import PROBABILITY_TARGET, SPEND_TARGET, RegressionTarget, ResidualModel
from core.clv.seasons import RepeatSeasons
from core.ml.training import ProgressCallback

HORIZONS = (7, 30, 90, DAYS_PER_YEAR)
MAX_TRAINING_CUSTOMERS = 12_000
MAX_TRAINING_ROWS = 300_000
"""Above either limit, training uses a random sample of the customers."""
MAX_SCORING_FIT_CUSTOMERS, MAX_SCORING_FIT_ROWS = 25_000, 1_000_000
"""The sample limits of the models that are refitted for scoring."""
MAX_SHORT_HORIZON_PERIODS = 3
"""Horizons below the primary one have little effect on the results, so they are trained on fewer periods."""
CHURN_GAP_QUANTILE = 0.9
MIN_RENEWAL_HAZARD_SHARE = 0.25
MONEY_COLUMN_NAMES = ("expected_spend", "value_12_months", "value_low", "value_high")


class Forecaster(BaseModel):
    """Residual models for the primary horizon `days` and the fixed horizons. The field aliases are stored keys."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    days: int
    probability_models: dict[int, ResidualModel] = Field(validation_alias="chances", serialization_alias="chances")
    spend_models: dict[int, ResidualModel] = Field(validation_alias="spends", serialization_alias="spends")
    """Both dictionaries are keyed by horizon in days."""
    probability_uses_baseline: bool = Field(
        default=False, validation_alias="chance_by_baseline", serialization_alias="chance_by_baseline"
    )
    spend_uses_baseline: bool = Field(
        default=False, validation_alias="spend_by_baseline", serialization_alias="spend_by_baseline"
    )
    is_seasonally_adjusted: bool = False
    """False in models from earlier releases, whose levels include a seasonal effect."""

    @model_validator(mode="after")
    def _validate_horizons(self) -> Self:
        if (
            self.days < 1
            or set(self.probability_models) != {self.days, *HORIZONS}
            or set(self.spend_models) != {self.days, DAYS_PER_YEAR}
        ):
            raise ValueError(
                f"Forecaster: `days` ({self.days}) must be positive, and every required horizon needs a model."
            )
        return self

    @classmethod
    def fit(cls, cache: SnapshotCache, end_day: int, horizon_days: int, progress: ProgressCallback) -> Self:
        """Return a forecaster for `horizon_days`, fitted to the data in `cache` before `end_day`.

        Only the losses of that horizon are reported to `progress`.
        """

        def fit_target(target: RegressionTarget, horizon: int) -> ResidualModel:
            callback = progress if horizon == horizon_days else ProgressCallback()
            periods = cache.build_training_periods(end_day, horizon)
            if horizon < horizon_days:
                periods = periods[:MAX_SHORT_HORIZON_PERIODS]
            return ResidualModel.fit(target, periods, cache.get_seasons(end_day), callback)

        return cls(
            days=horizon_days,
            probability_models={
                horizon: fit_target(PROBABILITY_TARGET, horizon) for horizon in sorted({horizon_days, *HORIZONS})
            },
            spend_models={
                horizon: fit_target(SPEND_TARGET, horizon) for horizon in sorted({horizon_days, DAYS_PER_YEAR})
            },
            is_seasonally_adjusted=True,
        )

    def build_inputs(self, sales: CustomerDailySales) -> ForecastInputs:
        """Return the inputs for scoring `sales` as of the day after its last date."""
        purchases = sales.get_purchases_before(sales.day_count)
        features = ClvFeatures(purchases, PopulationModels.fit(purchases, MAX_SCORING_FIT_CUSTOMERS))
        if not self.is_seasonally_adjusted:
            return ForecastInputs(features, RepeatSeasons(), None)
        life_table = LifeTable.from_sales(sales.sample_customers(MAX_SCORING_FIT_CUSTOMERS, MAX_SCORING_FIT_ROWS, 0))
        return ForecastInputs(features, RepeatSeasons.fit(purchases), RenewalModel(life_table, purchases))

    def predict_probabilities(self, inputs: ForecastInputs) -> pd.DataFrame:
        """Return the purchase probability of each customer in `inputs`, with one column per horizon.

        The other horizons are clipped against the primary one, `days`, so that probabilities are nondecreasing.
        """
        horizons = sorted(self.probability_models)
        probabilities = np.array(
            [
                baseline.predict_baseline_probability(inputs.features.purchases, horizon_days)
                if self.probability_uses_baseline
                else inputs.predict_probability(self.probability_models[horizon_days], horizon_days)
                for horizon_days in horizons
            ]
        )
        primary_index = horizons.index(self.days)
        for index in range(primary_index + 1, len(horizons)):
            floor = probabilities[index - 1]
            if inputs.renewal and not self.probability_uses_baseline:
                floor = _extend_probability(floor, inputs.renewal, *horizons[index - 1 : index + 1])
            probabilities[index] = np.maximum(probabilities[index], floor)
        probabilities[primary_index::-1] = np.minimum.accumulate(probabilities[primary_index::-1])
        return pd.DataFrame(probabilities.T, columns=horizons)

    def predict_period(self, inputs: ForecastInputs, probabilities: pd.DataFrame, horizon_days: int) -> PeriodForecast:
        """Return the forecast of `inputs` for `horizon_days`, consistent with their `probabilities`."""
        if self.spend_uses_baseline:
            spend = baseline.predict_baseline_spend(inputs.features.purchases, horizon_days)
        else:
            models = self.probability_models[horizon_days], self.spend_models[horizon_days]
            spend = inputs.predict_period(*models, horizon_days).spend
        forecast = PeriodForecast(probabilities[horizon_days].to_numpy(), spend)
        if not self.is_seasonally_adjusted:
            return forecast
        return forecast._replace(spend=reconcile_spend(forecast, inputs.features, horizon_days))


def _extend_probability(probability: np.ndarray, renewal: RenewalModel, start_days: int, end_days: int) -> np.ndarray:
    """Return the lowest plausible probability within `end_days`, given `probability` within `start_days`.

    Each horizon has its own correction, so an atypical customer could otherwise have no chance in between.
    """
    start_survival, end_survival = (1 - renewal.predict_probability(days) for days in (start_days, end_days))
    survival_ratio = (end_survival / start_survival.clip(min=1e-9)) ** MIN_RENEWAL_HAZARD_SHARE
    return np.maximum(probability, np.minimum(1 - (1 - probability) * survival_ratio, 1 - MIN_PROBABILITY))


class TotalErrors(BaseModel):
    """The backtest errors of each total. The defaults apply to a model that was stored without backtests."""

    buyers: TotalError = TotalError.from_backtests([], is_season_known=False)
    spend: TotalError = buyers
    annual_spend: TotalError = buyers


class ClvModel(BaseModel):
    """The contents of `learned.json`. The field aliases are the stored keys."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    forecaster: Forecaster
    total_errors: TotalErrors = TotalErrors()
    dispersion: float = Field(default=1.0, gt=0, le=100)
    """Scales the variance of a buyer's spend in the prediction intervals."""
    interval_coverage: float = Field(validation_alias="range_coverage", serialization_alias="range_coverage")
    """The share of customers whose spend in the test period was within their prediction interval."""
    interval_test_days: int = Field(validation_alias="range_tested_days", serialization_alias="range_tested_days")


def predict_days_to_purchase(probabilities: pd.DataFrame, renewal: RenewalModel | None = None) -> np.ndarray:
    """Return the day by which each customer's purchase probability reaches 50%; 1 is tomorrow.

    `probabilities` has one column per horizon. The result is NaN where the longest stays below 50%. Between two
    horizons, the hazard is constant or, given `renewal`, partly follows that model.
    """
    horizons, rows = np.r_[0, probabilities.columns], np.arange(len(probabilities))
    hazard = -np.log1p(-np.c_[np.zeros(len(rows)), probabilities.to_numpy()].clip(max=1 - 1e-9))
    end = np.maximum(np.argmax(hazard >= np.log(2), axis=1), 1)
    start_days, end_days, start_hazard = horizons[end - 1], horizons[end], hazard[rows, end - 1]
    shares = ((np.log(2) - start_hazard) / np.maximum(hazard[rows, end] - start_hazard, 1e-12)).clip(max=1)
    days = start_days + shares * (end_days - start_days)
    if renewal:
        days += renewal.blend_weight * (renewal.interpolate_days(start_days, end_days, shares) - days)
    return np.where(hazard[:, -1] >= np.log(2), np.ceil(days).clip(start_days + 1, end_days), np.nan)


def select_churn_horizon(features: ClvFeatures) -> int:
    """Return the days of inactivity that define churn for the customers in `features`.

    This is the first horizon of 30 days or more that covers `CHURN_GAP_QUANTILE` of their mean gaps.
    """
    gaps = features.purchases.mean_gap
    gap_quantile = np.nanquantile(gaps, CHURN_GAP_QUANTILE) if np.isfinite(gaps).any() else DAYS_PER_YEAR
    return next((horizon_days for horizon_days in HORIZONS[1:] if horizon_days >= gap_quantile), DAYS_PER_YEAR)


def forecast_clv(model: ClvModel, sales: CustomerDailySales) -> pd.DataFrame:
    """Return the forecasts of `model`, one row per customer in `sales`, as of the day after its last date."""
    forecaster, inputs = model.forecaster, model.forecaster.build_inputs(sales)
    features, purchases, horizon_days = inputs.features, inputs.features.purchases, forecaster.days
    probabilities, churn_horizon = forecaster.predict_probabilities(inputs), select_churn_horizon(features)
    period, year = (forecaster.predict_period(inputs, probabilities, days) for days in (horizon_days, DAYS_PER_YEAR))
    year = year._replace(spend=(np.maximum if horizon_days <= DAYS_PER_YEAR else np.minimum)(year.spend, period.spend))
    orders = compute_expected_orders(period, features, horizon_days)
    annual_orders = compute_expected_orders(year, features, DAYS_PER_YEAR)
    low, high = predict_spend_bounds(year, annual_orders, model.dispersion)
    days_to_purchase = predict_days_to_purchase(probabilities, inputs.renewal)
    table = pd.DataFrame(
        {
            "buy_probability": period.probability,
            "expected_spend": period.spend,
            "next_purchase": pd.Timestamp(sales.get_date(sales.day_count - 1)) + pd.to_timedelta(days_to_purchase, "D"),
            "churn_risk": 1 - probabilities[churn_horizon],
            "loyalty": (100 * pd.Series(annual_orders).rank(pct=True)).round().astype(int),
            "value_12_months": year.spend,
            "value_low": low,
            "value_high": high,
            "purchases": purchases.counts,
            "days_since": purchases.days_since_last - 1,
            "usual_gap": purchases.mean_gap.round(),
            "expected_orders": orders,
            "buy_probability_12_months": year.probability,
            "orders_12_months": annual_orders,
        }
    ).set_axis(purchases.customers)
    table = _add_customers_without_purchases(table, sales.customer_ids)
    return table.assign(churn_days=churn_horizon, horizon_days=horizon_days)


def _add_customers_without_purchases(table: pd.DataFrame, customer_ids: pd.Index) -> pd.DataFrame:
    """Add the customers with only refunds or free lines, assigning them the lowest forecast of any buyer."""
    missing_customers = pd.RangeIndex(len(customer_ids)).difference(table.index)
    lowest_values = table.drop(columns=["next_purchase", "days_since", "usual_gap"]).min().to_dict()
    overrides = {"purchases": 0, "loyalty": 0, "churn_risk": table["churn_risk"].max()}
    if len(missing_customers):
        table = pd.concat([table, pd.DataFrame(lowest_values | overrides, index=missing_customers)]).sort_index()
    table.insert(0, "customer_id", customer_ids)
    decimals = {name: 2 if name in MONEY_COLUMN_NAMES else 6 for name in table.select_dtypes(float)}
    return table.round(decimals).astype({"days_since": "Int32", "usual_gap": "Int32"}).reset_index(drop=True)
