"""Properties that the forecasts must have in any shop: consistent rows, seasons, intervals and robustness."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.clv.daily_sales import CustomerDailySales
from core.clv.model import ClvModel, Forecaster, forecast_clv
from core.clv.renewal import GAP_EDGES, LifeTable
from core.clv.report import describe_forecast, describe_win_back
from core.clv.totals import predict_total_buyers, predict_total_revenue_at_risk, predict_total_spend
from core.clv.training import grade_total, train_clv_model
from core.clv.win_back import add_revenue_at_risk
from core.ml.training import TrainingOptions

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
START = pd.Timestamp("2022-01-01")
PEAK_START_DAY = 275


def make_rows(customer_ids, days, amounts):
    dates = START + pd.to_timedelta(days, "D")
    return pd.DataFrame({"customer_id": customer_ids, "day": dates, "spend": amounts, "gross": amounts})


def simulate_shop(seed, customer_count, day_count, repeat_share=0.4, peak_ratio=1.0):
    """Return daily sales in which `repeat_share` of the customers reorder, faster in each year's last quarter."""
    rng, calendar = np.random.default_rng(seed), np.arange(day_count)
    first_day = rng.integers(0, day_count, (customer_count, 1))
    rate = rng.gamma(2, 0.005, first_day.shape) * (rng.random(first_day.shape) < repeat_share)
    is_active = (calendar > first_day) & (calendar < first_day + rng.exponential(700, first_day.shape))
    season = np.where(calendar % 365 >= PEAK_START_DAY, peak_ratio, 1)
    customer, day = np.nonzero((calendar == first_day) | (is_active & (rng.random(is_active.shape) < rate * season)))
    amounts = rng.gamma(4, rng.lognormal(2.5, 0.5, customer_count)[customer]).round(2)
    return make_rows([f"c{index}" for index in customer], day, amounts)


def train_and_forecast(rows, horizon_days=90):
    sales = CustomerDailySales.from_frame(rows)
    trained_model = train_clv_model(sales, horizon_days, TrainingOptions())
    model = ClvModel.model_validate(trained_model.parameters)
    return trained_model.evaluations, model, forecast_clv(model, sales).set_index("customer_id")


@pytest.mark.parametrize(("seed", "horizon_days"), [(0, 30), (1, 90), (2, 365), (3, 730)])
def test_figures_in_row_are_consistent(seed, horizon_days):
    rng = np.random.default_rng(seed)
    day_count = int(rng.integers(200, 900))
    shop = simulate_shop(seed, int(rng.integers(60, 400)), day_count, rng.uniform(0.1, 1), rng.uniform(1, 3))
    table = train_and_forecast(pd.concat([shop, make_rows("daily", range(day_count), 40.0)]), horizon_days)[2]

    assert table.eval("0 <= buy_probability <= expected_orders <= horizon_days").all()
    assert table.eval("0 <= value_low <= value_12_months <= value_high").all()
    assert ((table["value_low"] > 0) <= (table["buy_probability_12_months"] > 0.9)).all()
    sign = 1 if horizon_days <= 365 else -1
    for period_name, annual_name in [
        ("buy_probability", "buy_probability_12_months"),
        ("expected_orders", "orders_12_months"),
        ("expected_spend", "value_12_months"),
    ]:
        assert (sign * (table[annual_name] - table[period_name]) >= 0).all()
    churn_sign = np.sign(table["churn_days"] - horizon_days)
    assert (churn_sign * (1 - table["churn_risk"] - table["buy_probability"]) > -1e-5).all()
    is_due = table["next_purchase"] < START + pd.Timedelta(days=day_count + horizon_days)
    assert is_due.equals(table["buy_probability"] >= 0.5)

    daily_buyer = table.loc["daily"]
    assert 0 < daily_buyer["value_low"] < 40 * 365 < daily_buyer["value_high"]
    assert daily_buyer["expected_spend"] == pytest.approx(40 * horizon_days, rel=0.35)


@pytest.mark.parametrize("cutoff", [2 * 365 + PEAK_START_DAY, 3 * 365], ids=["peak", "after peak"])
def test_totals_follow_season(cutoff):
    rows = simulate_shop(0, 2000, 3 * 365 + 90, repeat_share=0.8, peak_ratio=3)
    days = (rows["day"] - START).dt.days
    _, model, table = train_and_forecast(rows[days < cutoff])
    future_rows = rows[days.between(cutoff, cutoff + 89) & rows["customer_id"].isin(table.index)]
    for interval, actual in [
        (predict_total_spend(table, model), future_rows["spend"].sum()),
        (predict_total_buyers(table, model), future_rows["customer_id"].nunique()),
    ]:
        assert interval.expected == pytest.approx(actual, rel=0.25)  # Plain MBG/NBD is off by a factor of 2.
        assert actual / 2 < interval.low < actual < interval.high < 2 * actual


@pytest.mark.parametrize("customer_count", [80, 300])
def test_huge_order_does_not_change_other_forecasts(customer_count):
    rows = simulate_shop(1, customer_count, 500, repeat_share=0.8)
    table = train_and_forecast(rows)[2]
    outlier_rows = make_rows("bulk", [100, 330, 480], [30.0, 2e6, 30.0])
    other_table = train_and_forecast(pd.concat([rows, outlier_rows]))[2].drop("bulk")
    for name in ("buy_probability", "expected_spend", "value_12_months"):
        assert (other_table[name] - table[name]).abs().sum() < 0.08 * table[name].sum()


def test_yearly_renewers_differ_from_those_who_missed_two_renewals():
    sales = pd.read_csv(CASES_DIRECTORY / "yearly-renewals.csv", parse_dates=["date"])
    table = train_and_forecast(make_rows(sales["customer_id"], (sales["date"] - START).dt.days, sales["amount"]))[2]
    renewers, former_customers = table.filter(like="renews", axis=0), table.filter(like="left", axis=0)
    assert renewers["churn_risk"].max() < 0.5 and former_customers["churn_risk"].min() > 0.9
    assert renewers["value_12_months"].between(80, 140).all() and (former_customers["value_12_months"] < 12).all()
    assert ((renewers["next_purchase"] - sales.groupby("customer_id")["date"].max()).dropna().dt.days > 320).all()
    assert renewers["next_purchase"].notna().all() and former_customers["next_purchase"].isna().all()


def test_only_overdue_and_lapsed_customers_have_revenue_at_risk():
    forecast = pd.DataFrame({"customer_id": list("abcdef"), "churn_risk": 0.75, "value_high": 0.0, "days_since": 90})
    stages = forecast.head(5).assign(
        stage=["New", "Active", "Overdue", "Lapsed", "One-time"], overdue_after_days=60, annual_spend=200.0
    )
    assert add_revenue_at_risk(forecast, stages)["revenue_at_risk"].tolist() == [0, 0, 150, 150, 0, 0]


def test_customer_overdue_for_a_year_is_lost_and_adds_no_revenue_at_risk():
    forecast = pd.DataFrame({"customer_id": range(300), "churn_risk": 0.15, "value_high": 0.0})
    stage = pd.Categorical(["Lapsed"] * 300, ["Overdue", "Lapsed"])
    stages = forecast.assign(stage=stage, overdue_after_days=60, annual_spend=200.0)
    table = add_revenue_at_risk(forecast.assign(days_since=np.repeat([424, 425, 2000], 100)), stages)
    assert table["revenue_at_risk"].tolist() == [30] * 100 + [0] * 200
    model = ClvModel.model_construct()
    total = predict_total_revenue_at_risk(table, model)
    assert 1000 < total.low < total.expected == 3000 < total.high < 6000
    detail = describe_win_back(table, model, None, True)[1]
    assert "Of them, 200 are at least a year late, and count as already lost." in detail


def test_headline_states_no_spend_if_no_buyer_is_expected():
    forecast = pd.DataFrame({"buy_probability": [0.002] * 100, "expected_spend": 0.1, "expected_orders": 0.002})
    model = ClvModel.model_construct(forecaster=Forecaster.model_construct(days=90))
    assert describe_forecast(forecast, model, None, True)[0] == "In the next 90 days, probably no one will buy again"


def test_grade_reflects_error_in_total():
    evaluations = train_and_forecast(simulate_shop(0, 60, 300))[0]
    assert "Strong" not in [evaluation.grade for evaluation in evaluations]
    strong_evaluation = evaluations[1].model_copy(update={"grade": "Strong"})
    results = [grade_total(strong_evaluation, "total spend", 100, total, 100) for total in (110, 80, 144)]
    assert [result.grade for result in results] == ["Strong", "Good", "Fair"]
    assert results[2].summary.endswith("Its total spend was 44% too high.")


def test_life_table_counts_each_day_at_risk_once():
    table = LifeTable.from_sales(CustomerDailySales.from_frame(make_rows(["a", "a", "b"], [0, 4, 9], 10.0)))
    assert table.exposure[0].sum(axis=0).tolist() == [0, 1, 1, 1, 1, 0, 0, 0, 0, 0]
    assert table.exposure[1].sum(axis=0).tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    assert np.argwhere(table.purchases).tolist() == [[0, GAP_EDGES.tolist().index(3), 4]]
