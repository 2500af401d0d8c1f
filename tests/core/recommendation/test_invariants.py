"""Bulk orders, returns, past-due refills and audiences in the purchase tables."""

import numpy as np
import pandas as pd
import pytest

from core.datasets.member_sets import create_member_set
from core.families.tables.lists import get_family_lists
from core.recommendation.report import describe_recommendations, describe_refills
from core.recommendation.tables.items import get_bought_together, get_due_refills, get_item_buyers
from core.recommendation.tables.lists import get_recommendation_totals, get_recommendations
from core.recommendation.tables.queries import RecommendationQuery

START_DATE = pd.Timestamp("2025-01-01")
QUERY = RecommendationQuery()
FAMILIES = pd.DataFrame({"customer_id": [f"c{index}" for index in range(300)], "family_id": np.arange(300) // 2})


def build_sales(customer_ids, days, items, amount=5.0):
    sales = pd.DataFrame({"customer_id": customer_ids, "date": days, "item": items, "amount": amount})
    return sales.assign(date=START_DATE + pd.to_timedelta(sales["date"], "D"))


def generate_sales():
    """Return 1,200 random purchases of 300 customers and 60 items in 120 days."""
    rng = np.random.default_rng(0)
    customer_ids = [f"c{index}" for index in rng.integers(300, size=1200)]
    return build_sales(customer_ids, np.arange(1200) // 10, [f"i{rank % 60}" for rank in rng.geometric(0.08, 1200)])


def test_bulk_order_does_not_change_other_customers_probabilities(make_workspace):
    def sum_probabilities(sales):
        workspace = make_workspace(transactions=sales, families=FAMILIES.astype("str"))
        lists, family_lists = get_recommendations(workspace, QUERY), get_family_lists(workspace, QUERY)
        return [
            lists.query("customer_id != 'c0'")["probability"].sum(),
            family_lists.query("family_id != '0'")["score"].sum(),
        ]

    expected = sum_probabilities(generate_sales())
    for day in (91, 110):  # The last day before the calibration window, and a day within it.
        bulk_order = build_sales("c0", day, [f"i{index}" for index in range(20_000)])
        assert sum_probabilities(pd.concat([generate_sales(), bulk_order])) == pytest.approx(expected, rel=0.05)


def test_bought_together_needs_several_customers_and_narrows_to_audience(make_workspace):
    buyer_ids = [f"c{index}" for index in range(8)]
    pair_sales = [build_sales("solo", range(30), item) for item in ("nut", "bolt")]
    pair_sales += [build_sales(buyer_ids, 50, item) for item in ("cup", "saucer")]
    workspace = make_workspace(transactions=pd.concat([generate_sales(), *pair_sales]))
    (pair,) = get_bought_together(workspace, QUERY).itertuples()
    assert ({pair.item, pair.partner}, pair.baskets) == ({"cup", "saucer"}, 8)
    assert get_bought_together(workspace, QUERY, None, create_member_set(buyer_ids[:5]))["baskets"].tolist() == [5]
    assert get_bought_together(workspace, QUERY, None, create_member_set(["unknown"])).empty


def test_fully_returned_item_is_not_recommended(make_workspace):
    customer_ids = ["returner", "only-returns", "partial"]
    returns = [
        build_sales(customer_ids, 100, "i1", 10.0),
        build_sales(customer_ids, 105, "i1", [-10.0, -10.0, -4.0]),
        build_sales(["returner"], 100, "i2"),
    ]
    workspace = make_workspace(transactions=pd.concat([generate_sales(), *returns]))
    lists = get_recommendations(workspace, QUERY, 60, customer_ids=customer_ids)
    assert set(lists["customer_id"]) == set(customer_ids)
    assert lists.query("item == 'i1'")[["customer_id", "reason"]].to_numpy().tolist() == [
        ["partial", "Bought it once, 20 days ago"]
    ]
    assert set(get_item_buyers(workspace, QUERY, "i1")["customer_id"]) & set(customer_ids) == {"partial"}


def test_past_due_refills_are_marked(make_workspace):
    # The forecast starts on day 120. The due days are 115, 120 and 123.
    last_days = {"late": 105, "today": 110, "soon": 113}
    sales = [build_sales(name, range(day - 30, day + 1, 10), "tea") for name, day in last_days.items()]
    workspace = make_workspace(transactions=pd.concat([*sales, build_sales(["other"], 119, "jam")]))
    refills = get_due_refills(workspace, QUERY, 7).set_index("customer_id")
    assert refills["days_overdue"].to_dict() == {"late": 5, "today": 0, "soon": 0}
    assert refills.index[refills["past_due"]].tolist() == ["late"]
    assert describe_refills(refills, 7) == "2 refills are due in the next 7 days, and 1 more is past due"


def test_totals_count_customers_as_home_does_and_narrow_to_audience(make_workspace):
    sales = generate_sales()
    workspace = make_workspace(transactions=sales, customers=pd.DataFrame({"customer_id": ["c1", "p1", "p2"]}))
    headline, notes = describe_recommendations(get_recommendation_totals(workspace, QUERY), 28)
    assert headline.startswith(f"Your {sales['customer_id'].nunique()} customers")
    assert "2 people in your customers file with no orders" in notes
    assert "the season is unknown" in notes
    totals = get_recommendation_totals(workspace, QUERY, False, create_member_set(["c1", "c2"]))
    member_lists = get_recommendations(workspace, QUERY).query("customer_id in ['c1', 'c2']")
    assert (totals.customer_count, totals.expected_purchases) == (2, pytest.approx(member_lists["probability"].sum()))
