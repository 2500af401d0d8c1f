from datetime import date
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.analytics.performance import Period, build_period_presets, decompose_revenue_change
from core.analytics.performance_charts import plot_waterfall
from core.analytics.performance_report import describe_performance, describe_revenue_effects, describe_unusual_weeks
from core.analytics.tables.performance import (
    get_daily_comparison,
    get_lapse_days,
    get_performance,
    get_period_customers,
)
from tests.support.random_shop import FIRST_DATE
from tests.support.shop_sales import import_unpriced_sales

PERIOD_OPTIONS = ("--start", "2024-04-01", "--end", "2024-05-30")
PERIOD_DATES = {
    "current": ("2024-04-01", "2024-05-30"),
    "previous": ("2024-02-01", "2024-03-31"),
    "last_year": ("2023-04-03", "2023-06-01"),
}


def compute_expected_metrics(sales, start, end, lapse_days):
    rows, purchases = sales[sales["day"].between(start, end)], sales[sales["amount"] > 0]
    orders = rows[rows["amount"] > 0].drop_duplicates("order_id")
    first_days = orders.groupby("customer_id")["day"].min()
    gaps = (first_days - purchases[purchases["day"] < start].groupby("customer_id")["day"].max()).dt.days
    gaps = gaps.reindex(first_days.index)
    new_ids, reactivated_ids = gaps.index[gaps.isna()], gaps.index[gaps >= lapse_days]
    is_new, is_reactivated = (rows["customer_id"].isin(ids) for ids in (new_ids, reactivated_ids))
    is_guest = rows["customer_id"].isna()
    return {
        "revenue": rows["amount"].sum(),
        "orders": len(orders),
        "average_order_value": rows["amount"].sum() / len(orders) if len(orders) else np.nan,
        "refunds": -rows["amount"].clip(upper=0).sum(),
        "customers": len(first_days),
        "orders_per_customer": orders.groupby("customer_id").size().mean(),
        "new_customers": len(new_ids),
        "returning_customers": (gaps < lapse_days).sum(),
        "reactivated_customers": len(reactivated_ids),
        "guest_orders": orders["customer_id"].isna().sum(),
        "new_revenue": rows.loc[is_new, "amount"].sum(),
        "returning_revenue": rows.loc[~(is_new | is_reactivated | is_guest), "amount"].sum(),
        "reactivated_revenue": rows.loc[is_reactivated, "amount"].sum(),
        "guest_revenue": rows.loc[is_guest, "amount"].sum(),
    }


def test_performance_export_matches_pandas(run_export, shop_workspace, audience_case):
    options, sales = audience_case
    table = run_export(shop_workspace, "performance", *PERIOD_OPTIONS, *options).set_index("metric")
    for column, dates in PERIOD_DATES.items():
        expected = compute_expected_metrics(sales, *dates, get_lapse_days(shop_workspace))
        assert table[column].to_dict() == pytest.approx(expected, abs=1e-5)
    assert table["current"]["reactivated_customers"] > 0


@given(st.integers(0, 546), st.integers(0, 200))
def test_random_period_matches_pandas(shop_workspace, shop_sales, offset, length):
    start, end = FIRST_DATE + pd.Timedelta(days=offset), FIRST_DATE + pd.Timedelta(days=min(offset + length, 546))
    period = Period(start.date(), end.date())
    table = get_performance(shop_workspace, period)
    expected = compute_expected_metrics(shop_sales, start, end, get_lapse_days(shop_workspace))
    assert table["current"].to_dict() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    assert table["last_year"].isna().all() == (offset < 364)
    assert len(get_period_customers(shop_workspace, period, "new")) == expected["new_customers"]
    daily_revenue = shop_sales.groupby("day")["amount"].sum().reindex(pd.date_range(start, end), fill_value=0)
    assert get_daily_comparison(shop_workspace, period)["current"].tolist() == pytest.approx(daily_revenue.tolist())
    if offset:
        change = table["current"]["revenue"] - table["previous"]["revenue"]
        assert decompose_revenue_change(table["current"], table["previous"]).sum() == pytest.approx(change, abs=1e-4)


@pytest.mark.parametrize(
    ("by", "noun"), [("item", ""), ("category", "category"), ("CHANNEL", ""), ("coupon", "coupon")]
)
def test_drivers_export_matches_pandas(run_export, shop_workspace, audience_case, by, noun):
    options, sales = audience_case
    table = run_export(shop_workspace, "drivers", *PERIOD_OPTIONS, "--by", by, *options).set_index("name")
    for column in ("current", "previous"):
        rows = sales[sales["day"].between(*PERIOD_DATES[column])]
        assert table[column].to_dict() == pytest.approx(
            rows.groupby(rows[by.lower()].fillna(f"No {noun}"))["amount"].sum().to_dict()
        )
    assert table["change"].tolist() == pytest.approx(sorted(table["current"] - table["previous"], key=abs)[::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start", "soon"], "Invalid value soon for --start"),
        (["--start", "0001-01-01"], "Invalid value 0001-01-01 for --start"),
        (["--start", "2024-02-02", "--end", "2024-02-01"], "is after --end"),
        (["--by", "planet"], "broken down by: item, category, coupon, channel"),
    ],
)
def test_invalid_option_is_explained(run_cli, shop_workspace, tmp_path, options, message):
    result = run_cli("export", "drivers", *options, "--workspace", shop_workspace.path, "--output", tmp_path / "a.csv")
    assert result.code == 2
    assert message in result.stderr


def test_sales_without_amounts_have_no_money_metrics(run_export, workspace_builder):
    table = run_export(import_unpriced_sales(workspace_builder), "performance")
    assert not table["metric"].str.contains("revenue|value|refunds").any()


def test_revenue_effects_average_every_factor_order():
    before, after = (10, 2, 5), (12, 1.5, 8)
    expected = np.zeros(3)
    for order in permutations(range(3)):
        factors = list(before)
        for index in order:
            previous_revenue, factors[index] = np.prod(factors), after[index]
            expected[index] += (np.prod(factors) - previous_revenue) / 6
    metrics = pd.DataFrame(
        {"current": [12, 19, 1, 151, 7], "previous": [10, 22, 2, 110, 10]},
        ["customers", "orders", "guest_orders", "revenue", "guest_revenue"],
    )
    effects = decompose_revenue_change(metrics["current"], metrics["previous"])
    assert effects.tolist() == pytest.approx([*expected, -3])
    assert (
        describe_revenue_effects(metrics, "previous", "GBP")[0] == f"Larger orders raised revenue by £{expected[2]:.2f}"
    )
    bars = plot_waterfall(effects, 110, "Before", "GBP").data
    assert bars["end"].tolist() == pytest.approx([110, *(110 + expected.cumsum()), 151, 151])


@pytest.mark.parametrize(
    ("current", "previous", "expected"),
    [
        (90, 100, "£90.00, down 10% on the period before"),
        (100.1, 100, "£100, level with the period before"),
        (3200, 100, "£3,200, 32.0 times as much as the period before"),
        (50, 0, "£50.00, against £0.00 the period before"),
    ],
)
def test_headline_describes_change(current, previous, expected):
    metrics = pd.DataFrame({"current": current, "previous": previous}, ["revenue"])
    period = Period(date(2025, 1, 8), date(2025, 1, 14))
    assert describe_performance(metrics, period, ["previous"], "GBP") == (
        f"Revenue was {expected}",
        "8 Jan 2025 to 14 Jan 2025, against 1 Jan 2025 to 7 Jan 2025.",
    )


def test_presets_are_whole_weeks_and_months_within_data():
    presets = build_period_presets(Period(date(2024, 1, 15), date(2024, 3, 6)))
    assert list(presets) == ["Last 7 days", "Last full week", "Last 4 weeks", "Last full month"]
    assert presets["Last full week"] == Period(date(2024, 2, 26), date(2024, 3, 3))
    assert presets["Last full month"] == Period(date(2024, 2, 1), date(2024, 2, 29))


def test_unusual_week_is_named_only_if_it_overlaps_period():
    starts = pd.to_datetime(["2025-01-06", "2025-01-13"])
    weeks = pd.DataFrame({"start": starts, "revenue": [500, 900], "expected": 900, "is_unusual": [True, False]})
    assert [
        describe_unusual_weeks(weeks, Period(date(2025, 1, day), date(2025, 1, 19)), "GBP") for day in (12, 13)
    ] == [
        "The week from 6 Jan 2025 was unusually low: £500, against £900 expected",
        "No week in this period was unusual",
    ]
