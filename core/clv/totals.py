"""Totals of a forecast table, or of any subset of its rows, with prediction intervals."""

import numpy as np
import pandas as pd

from core.clv.ensemble import PeriodForecast
from core.clv.intervals import Interval, TotalError, compute_spend_variance, widen_interval
from core.clv.model import ClvModel
from core.clv.win_back import compute_lost_mask


def predict_total_buyers(forecast: pd.DataFrame, model: ClvModel) -> Interval:
    """Return the number of customers in `forecast` who will buy within the horizon of `model`."""
    probability = forecast["buy_probability"].to_numpy()
    interval = model.total_errors.buyers.predict_interval(probability.sum(), probability @ (1 - probability))
    return interval._replace(high=min(interval.high, len(forecast)))


def predict_total_spend(forecast: pd.DataFrame, model: ClvModel) -> Interval:
    """Return the spend of the customers in `forecast` within the horizon of `model`."""
    columns = forecast[["buy_probability", "expected_spend", "expected_orders"]]
    return _sum_spend(columns, model.total_errors.spend, model.dispersion)


def predict_total_annual_spend(forecast: pd.DataFrame, model: ClvModel) -> Interval:
    """Return the spend of the customers in `forecast` within 12 months, with the errors of `model`."""
    columns = forecast[["buy_probability_12_months", "value_12_months", "orders_12_months"]]
    return _sum_spend(columns, model.total_errors.annual_spend, model.dispersion)


def predict_total_revenue_at_risk(win_back_list: pd.DataFrame, model: ClvModel) -> Interval:
    """Return the total `revenue_at_risk` of `win_back_list`. The error of `model` scales each purchase hazard."""
    customers = win_back_list[~compute_lost_mask(win_back_list)]
    annual_spend, risk = (customers[name].to_numpy(float) for name in ("annual_spend", "churn_risk"))
    factor = np.exp(model.total_errors.buyers.log_margin)
    low, high = (float(annual_spend @ risk**exponent) for exponent in (factor, 1 / factor))
    total = float(customers["revenue_at_risk"].sum())
    interval = widen_interval(Interval(total, low, high), annual_spend**2 @ (risk * (1 - risk)))
    return interval._replace(high=min(interval.high, float(annual_spend.sum())))


def _sum_spend(columns: pd.DataFrame, error: TotalError, dispersion: float) -> Interval:
    """Return the total of `columns`, which hold the purchase probability, expected spend and expected orders."""
    probability, spend, orders = columns[columns.iloc[:, 0] > 0].to_numpy(float).T
    variance = compute_spend_variance(PeriodForecast(probability, spend), orders, dispersion)
    return error.predict_interval(spend.sum(), variance.sum())
