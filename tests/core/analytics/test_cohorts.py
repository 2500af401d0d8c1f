import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from core.analytics.cohort_charts import plot_value_curves
from core.analytics.cohort_report import describe_best_cohort
from core.analytics.cohort_values import CHECKPOINT_DAYS, compute_payback, project_cumulative_values
from core.analytics.survival import estimate_repeat_curve, find_repeat_quantile
from core.analytics.tables.cohorts import (
    CohortQuery,
    get_cohort_summary,
    get_retention,
    get_value_curves,
)
from core.clv.tables import get_clv_forecast
from tests.support.random_shop import build_expected_cohorts


@pytest.mark.parametrize("by", ["month", "first_item", "first_category", "coupon", "Channel"])
def test_cohorts_export_matches_pandas(run_export, shop_workspace, audience_case, by):
    options, sales = audience_case
    rows, expected = build_expected_cohorts(sales, by.lower().removeprefix("first_")), {}
    rows["is_repeat"] = (rows["age"] > 0) & (rows["amount"] > 0)
    for day in (30, 90, 180, 365):
        observed = rows[(rows["observed"] >= day) & (rows["age"] <= day)]
        totals = observed.groupby(["cohort", "customer_id"]).agg({"amount": "sum", "is_repeat": "max"})
        for cohort, customers in totals.groupby("cohort"):
            revenue = customers["amount"]
            high = revenue.mean() + scipy.stats.t.ppf(0.975, len(revenue) - 1) * revenue.sem()
            expected[cohort, day] = [len(revenue), revenue.mean(), customers["is_repeat"].mean(), high]
    table = run_export(shop_workspace, "cohorts", "--by", by, *options).set_index(["cohort", "day"])
    assert set(table.index) == set(expected)
    actual = table.loc[list(expected), ["customers", "revenue_per_customer", "repeat_rate", "revenue_high"]]
    np.testing.assert_allclose(actual, list(expected.values()), atol=1e-5)
    assert table["is_opening"].tolist() == [cohort == "2023-01" for cohort, _ in table.index]


def test_include_opening_adds_first_month_customers(run_export, shop_workspace, shop_sales):
    table = run_export(shop_workspace, "cohorts", "--by", "channel", "--include-opening")
    rows = build_expected_cohorts(shop_sales, "month")
    assert table.query("day == 30")["customers"].sum() == rows.query("observed >= 30")["customer_id"].nunique()


def test_margin_and_curves_match_pandas(shop_workspace, shop_sales):
    rows = build_expected_cohorts(shop_sales, "coupon").query("observed >= 180")
    rows["value"], query = rows["amount"] * rows["margin"].fillna(0.1), CohortQuery("coupon", default_margin=0.1)
    sizes = rows.groupby("cohort")["customer_id"].nunique()
    curves = get_value_curves(shop_workspace, query, 180, None).pivot(index="cohort", columns="day", values="value")
    assert curves.columns.max() == 180
    for day in curves:
        expected = rows[rows["age"] <= day].groupby("cohort")["value"].sum() / sizes
        assert curves[day].to_dict() == pytest.approx(expected.to_dict())
    assert get_cohort_summary(shop_workspace, query, 180)["value"].tolist() == pytest.approx(curves[180].tolist())


def test_retention_matches_pandas(shop_workspace, shop_sales):
    rows = build_expected_cohorts(shop_sales, "channel").query("amount > 0")
    retention = get_retention(shop_workspace, CohortQuery("channel")).set_index(["day", "cohort"])["share"]
    for start_day, end_day in ((1, 30), (61, 90), (331, 365)):
        observed = rows[rows["observed"] >= end_day]
        is_active = observed["age"].between(start_day, end_day).groupby([observed["cohort"], observed["customer_id"]])
        assert retention[end_day].to_dict() == pytest.approx(is_active.any().groupby("cohort").mean().to_dict())


def test_young_month_continues_with_value_model(demo_workspace, install_demo_model):
    model, query = install_demo_model("value"), CohortQuery()
    sales = demo_workspace.query("SELECT customer_id, date::DATE AS day, amount FROM transactions")
    first_days = sales.query("amount > 0").groupby("customer_id")["day"].min()
    first_days = first_days[first_days.dt.to_period("M") == first_days.max().to_period("M")]
    forecast = get_clv_forecast(demo_workspace, model).set_index("customer_id").loc[first_days.index]
    expected_spend = [
        np.interp(365 - (sales["day"].max() - day).days, [0, 90, 365], [0, row.expected_spend, row.value_12_months])
        for day, row in zip(first_days, forecast.itertuples(), strict=True)
    ]
    actual_spend = sales.loc[sales["customer_id"].isin(first_days.index), "amount"].sum()
    cohort, curves = f"{first_days.max():%Y-%m}", get_value_curves(demo_workspace, query, 30, model)
    end = curves[curves["cohort"] == cohort].iloc[-1]
    assert end["value"] == pytest.approx((actual_spend + sum(expected_spend)) / len(first_days))
    solid, dashed = plot_value_curves(curves, [cohort], None).layer
    assert (solid.data["day"].max(), dashed.data["day"].max()) == (dashed.data["day"].min(), 365)
    assert dashed.mark.strokeDash


def test_projection_adds_only_unobserved_days():
    forecasts = {90: np.array([9.0, 9.0]), 365: np.array([64.0, 64.0])}
    values = project_cumulative_values(np.full((2, len(CHECKPOINT_DAYS)), 5.0), np.array([30, 400]), forecasts)
    assert values[0, [0, 1, 2, 4, 5]].tolist() == pytest.approx([5, 5, 8, 14, 20])
    assert (values[1] == 5).all()


@pytest.mark.parametrize(("cost", "days", "is_projected"), [(10, 0, False), (25, 15, False), (35, 45, True)])
def test_payback_is_interpolated(cost, days, is_projected):
    curves = pd.DataFrame({"cohort": "a", "day": [0, 30, 60], "value": [20, 30, 40]}).eval("is_projected = day > 30")
    assert compute_payback(curves, cost)[["payback_days", "is_projected"]].iloc[0].tolist() == [days, is_projected]
    assert compute_payback(curves, 41)["payback_days"].isna().all()


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
@given(st.integers(0, 10**6))
def test_repeat_curve_matches_scipy_kaplan_meier(seed):
    rng = np.random.default_rng(seed)
    observed_days, second_days = rng.integers(0, 500, 80), rng.integers(1, 700, 80)
    is_censored = second_days > observed_days
    members = pd.DataFrame(
        {"observed_days": observed_days, "second_order_days": np.where(is_censored, np.nan, second_days)}
    )
    curve = estimate_repeat_curve(members)
    sample = scipy.stats.CensoredData.right_censored(np.minimum(observed_days, second_days), is_censored)
    expected = scipy.stats.ecdf(sample).cdf
    np.testing.assert_allclose(curve["share"], expected.evaluate(curve["day"]), atol=1e-9)
    np.testing.assert_allclose(curve["high"], expected.confidence_interval().high.evaluate(curve["day"]), atol=1e-4)
    median_day = find_repeat_quantile(curve, 0.5)
    assert expected.evaluate(median_day - 1) < curve["share"].iloc[-1] / 2 <= expected.evaluate(median_day) + 1e-9


def test_best_cohort_ignores_small_and_noisy_cohorts():
    summary = pd.DataFrame(
        [("tiny", 3, 900, 800, 1000), ("noisy", 40, 300, 10, 590), ("tea", 500, 120, 110, 130)],
        columns=["cohort", "customers", "value", "value_low", "value_high"],
    ).assign(first_value=50)
    for mean, is_chance in ((100, False), (115, True)):
        overall = pd.Series({"value": mean, "first_value": 50})
        headline, detail = describe_best_cohort(summary, overall, CohortQuery("item"), 90, "GBP")
        assert headline == f"Customers who start with tea bring £120 each in 90 days, against £{mean} on average"
        assert ("could be chance" in detail) == is_chance
