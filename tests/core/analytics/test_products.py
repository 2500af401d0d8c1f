import pandas as pd
import pytest

from core.analytics.tables.products import get_bought_next, get_bought_with, get_product_satisfaction, get_product_trend
from core.audiences.rule_json import parse_rule
from core.audiences.tables import get_audience_members, is_sensitive_audience
from core.datasets.member_sets import create_member_set
from core.faces.spec.satisfaction import SATISFACTION_MODEL
from core.faces.tables.satisfaction import get_photo_satisfaction
from core.runtime.model_selection import get_active_model
from tests.support.photo_workspace import copy_photo_workspace
from tests.support.random_shop import build_expected_cohorts


@pytest.mark.parametrize("level", ["item", "category"])
def test_products_export_matches_pandas(run_export, shop_workspace, audience_case, level):
    options, sales = audience_case
    table = run_export(shop_workspace, "products", "--level", level, *options).set_index("item")
    assert set(table.index) == set(sales[level].dropna())
    cohort_rows = build_expected_cohorts(sales, level)
    median_days = cohort_rows.drop_duplicates("customer_id")["observed"].median()
    horizon = max(day for day in (30, 90, 180, 365) if day <= median_days)
    for value, rows in sales.groupby(level):
        purchases = rows[rows["amount"] > 0]
        days = purchases.groupby("customer_id")["day"].agg(["min", "max", "nunique"])
        starters = cohort_rows[cohort_rows["cohort"] == value].query(f"observed >= {horizon} >= age")
        starter_values = starters.groupby("customer_id")["amount"].sum()
        recent, earlier = (
            rows.loc[rows["day"].between(*dates), "amount"]
            for dates in (("2024-04-01", "2024-06-30"), ("2024-01-01", "2024-03-31"))
        )
        assert table.loc[value].to_dict() == pytest.approx(
            {
                "item_name": value,
                "revenue": rows["amount"].sum(),
                "units": rows["quantity"].sum(),
                "customers": len(days),
                "repeat_rate": (days["nunique"] > 1).mean(),
                "refund_rate": -rows["amount"].clip(upper=0).sum() / purchases["amount"].sum(),
                "is_product": value != "Postage",
                "orders": purchases["order_id"].nunique(),
                "repurchase_days": ((days["max"] - days["min"]).dt.days / (days["nunique"] - 1)).median(),
                "growth": recent.sum() / earlier.sum() - 1 if (earlier > 0).sum() >= 10 else float("nan"),
                "starters": len(starter_values),
                "starter_value": starter_values.mean() if len(starter_values) >= 30 else float("nan"),
            },
            abs=1e-5,
            nan_ok=True,
        )
    assert options or table["starter_value"].notna().any()


def test_partners_match_pandas(shop_workspace, audience_case):
    options, sales = audience_case
    member_set = create_member_set(sales["customer_id"]) if options else None
    purchases = sales[sales["amount"] > 0]
    baskets = pd.crosstab(purchases["order_id"], purchases["item"]).drop(columns="Postage")
    shares = baskets[baskets["tea"] > 0].mean().drop("tea")
    partners = get_bought_with(shop_workspace, "item", "tea", member_set).set_index("name")
    assert partners["share"].to_dict() == pytest.approx(shares.to_dict())
    assert partners["lift"].to_dict() == pytest.approx((shares / baskets.mean()).dropna().to_dict())

    first_days = purchases[purchases["item"] == "tea"].groupby("customer_id")["day"].min()
    later = purchases[purchases["day"] > first_days.reindex(purchases["customer_id"]).to_numpy()]
    next_lines = later[later["day"] == later.groupby("customer_id")["day"].transform("min")]
    shares = next_lines.groupby("item")["customer_id"].nunique().drop("Postage") / later["customer_id"].nunique()
    partners = get_bought_next(shop_workspace, "item", "tea", member_set).set_index("name")
    assert partners["share"].to_dict() == pytest.approx(shares.to_dict())


def test_category_trend_matches_pandas(shop_workspace, shop_sales):
    expected = shop_sales[shop_sales["category"] == "Food"].resample("MS", on="day")["amount"].sum()
    trend = get_product_trend(shop_workspace, "category", "Food").set_index("start")["revenue"]
    assert trend.to_dict() == pytest.approx(expected.to_dict())


def test_sales_without_categories_have_product_groups(run_export, make_workspace):
    names = ["Rose soap", "Pine soap", "Mint soap", "Rose serum", "Pine serum", "Mint serum"]
    sales = pd.DataFrame({"customer_id": list("abcdef"), "date": "2025-01-02", "item": names, "amount": range(1, 7)})
    table = run_export(make_workspace(transactions=sales), "products", "--level", "product_group")
    assert table[["item", "revenue", "customers"]].to_numpy().tolist() == [["Serum", 15, 3], ["Soap", 6, 3]]


def test_likeliest_buyers_of_product_group_are_its_regular_buyers(make_workspace):
    names = {
        "soap": ["Rose soap", "Pine soap", "Mint soap"],
        "aspirin": ["Mild aspirin", "Max aspirin", "Kids aspirin"],
    }
    rows = [
        (f"{group}{index}", f"{group}{index}-{week}", pd.Timestamp("2025-01-06") + pd.Timedelta(weeks=week), item, 5)
        for group, items in names.items()
        for index in range(4)
        for week in range(8)
        for item in (items[week % 3], items[(week + 1) % 3])
    ]
    sales = pd.DataFrame(rows, columns=["customer_id", "order_id", "date", "item", "amount"])
    workspace = make_workspace(transactions=sales)
    for group in names:
        rule = parse_rule({"product": {"level": "product_group", "item": group, "top_share": 0.5}})
        assert get_audience_members(workspace, rule).tolist() == [f"{group}{index}" for index in range(4)]
        assert is_sensitive_audience(workspace, rule) == (group == "aspirin")


def test_satisfaction_counts_people_photographed_with_product(tmp_path_factory):
    workspace = copy_photo_workspace(tmp_path_factory)
    photos = get_photo_satisfaction(
        workspace, get_active_model(workspace, SATISFACTION_MODEL, SATISFACTION_MODEL.create_config())
    )
    item = photos["item"].iloc[0]
    rows = photos[(photos["item"] == item) & photos["satisfaction"].isin(["positive", "neutral", "negative"])]
    shares = (rows["satisfaction"] == "positive").groupby(rows["person"]).mean()
    totals = get_product_satisfaction(workspace, "item", item)
    assert totals[["people", "positive"]].iloc[0].tolist() == pytest.approx([len(shares), shares.mean()])
    assert get_product_satisfaction(workspace, "item", "never photographed").empty
