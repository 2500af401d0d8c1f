from datetime import date

import pandas as pd
import pytest

from core.analytics.tables.insights import get_insights
from core.datasets.filters import NO_FILTER, SalesFilter
from core.errors import InsufficientDataError
from core.segments.report import describe_transitions
from core.segments.rfm import score_quintiles
from core.segments.tables import (
    compare_group_items,
    get_group_item_sets,
    get_rfm_scores,
    get_spend_groups,
    get_transition_counts,
    get_transitions,
    select_compared_items,
)
from tests.support.demo import get_demo_tables

CAPACITY_BY_GROUP = dict(enumerate(["weak"] * 2 + ["ordinary"] * 5 + ["strong"] * 3, 1))


def make_transactions(*rows):
    return pd.DataFrame(rows, columns=["customer_id", "date", "amount", "item"])


def compute_demo_spend():
    return get_demo_tables()["transactions"].groupby("customer_id")["amount"].sum().round(2)


def compute_demo_groups():
    spend = compute_demo_spend()
    ranked_ids = sorted(spend.index, key=lambda customer_id: (spend[customer_id], customer_id))
    return {customer_id: 10 * rank // len(ranked_ids) + 1 for rank, customer_id in enumerate(ranked_ids)}


def compute_demo_item_sets(field="item"):
    tables = get_demo_tables()
    purchases = tables["transactions"].query("amount > 0")[["customer_id", "item"]].merge(tables["products"], on="item")
    return purchases.groupby(purchases["customer_id"].map(compute_demo_groups()))[field].agg(set)


@pytest.fixture
def rfm_workspace(make_workspace):
    rows = [(f"once{day}", f"2025-05-{day:02}", 10.0, "tea") for day in range(1, 9)]
    rows += [("active", f"2025-0{month}-28", 100.0, "tea") for month in range(1, 7)]
    rows += [("lapsed", f"2025-01-{day:02}", 100.0, "tea") for day in range(1, 6)]
    return make_workspace(transactions=make_transactions(*rows, ("refunded", "2025-02-01", -5.0, "tea")))


def test_spend_groups_export_matches_ranking(run_export, demo_workspace):
    table = run_export(demo_workspace, "spend-groups").set_index("customer_id")
    assert table["group"].to_dict() == compute_demo_groups()
    assert table["spend"].to_dict() == pytest.approx(compute_demo_spend().to_dict())
    assert table["capacity"].equals(table["group"].map(CAPACITY_BY_GROUP))


@pytest.mark.parametrize(("options", "field"), [([], "item"), (["--scope", "category"], "category")])
def test_overlap_export_matches_jaccard_index(run_export, demo_workspace, options, field):
    item_sets, table = compute_demo_item_sets(field), run_export(demo_workspace, "overlap", *options)
    assert len(table) == 100
    for group_a, group_b, overlap in table.itertuples(index=False):
        items_a, items_b = item_sets[group_a], item_sets[group_b]
        assert overlap == pytest.approx(len(items_a & items_b) / len(items_a | items_b))


def test_impact_export_matches_set_arithmetic(run_export, demo_workspace):
    item_sets, table = compute_demo_item_sets(), run_export(demo_workspace, "impact")
    assert len(table) == 90
    for group_a, group_b, impact in table.itertuples(index=False):
        items_a, items_b, other_sets = item_sets[group_a], item_sets[group_b], item_sets.drop([group_a, group_b])
        assert impact == pytest.approx(
            sum(len((items_b & items) - items_a) / len(items_b | items) for items in other_sets)
        )


def test_rfm_export_matches_worked_example(run_export, rfm_workspace):
    table = run_export(rfm_workspace, "rfm").set_index("customer_id")
    # Ten buyers, as of 28 June. The eight one-time buyers tie at rank 4.5 in spend, and none is still new.
    assert table.loc[["active", "lapsed", "once8", "once1"]].to_numpy().tolist() == [
        ["Champions", 0, 6, 600, 5, 5, 5],
        ["Valuable but slipping", 174, 5, 500, 1, 5, 5],
        ["Cooling off", 51, 1, 10, 5, 1, 3],
        ["Dormant", 58, 1, 10, 1, 1, 3],
    ]
    assert table.loc["refunded"].dropna().to_dict() == {"segment": "No purchases", "visits": 0, "spend": -5}


def test_tied_values_get_equal_quintiles():
    assert list(score_quintiles(pd.Series([1] * 6 + [2, 3, 4, 9]))) == [2] * 6 + [4, 4, 5, 5]


def test_at_risk_segment_is_top_insight(rfm_workspace):
    assert (get_rfm_scores(rfm_workspace)["segment"] == "Valuable but slipping").sum() == 1
    assert get_insights(rfm_workspace)[0].headline == "1 repeat customer has stopped ordering"


def test_transitions_use_sales_up_to_cutoff(rfm_workspace):
    transitions = get_transitions(rfm_workspace, 90, "group", 2).set_index("customer_id").astype(str)
    assert list(transitions.loc["active"]) == ["Group 1", "Group 2"]
    assert list(transitions.loc["once1"]) == ["Not yet a customer", "Group 1"]
    counts = get_transition_counts(rfm_workspace, 90, "group", 2, NO_FILTER)
    assert describe_transitions(counts, 90) == "In 90 days, 1 customer changed group and you gained 8 new customers"


def test_transitions_reject_cutoff_before_first_sale(rfm_workspace):
    with pytest.raises(InsufficientDataError, match="do not go back 365 days"):
        get_transitions(rfm_workspace, 365)


def test_group_comparison_uses_item_names(make_workspace):
    rows = [("a", 1.0, "T"), ("b", 2.0, "T"), ("b", 4.0, "M")]
    workspace = make_workspace(
        transactions=pd.DataFrame(rows, columns=["customer_id", "amount", "item"]).assign(date="2025-01-02"),
        products=pd.DataFrame({"item": ["T", "M"], "item_name": ["Tea", "Mug"]}),
    )
    comparison = compare_group_items(workspace, get_group_item_sets(workspace, 2), "item", 1, 2)
    item_lists = [select_compared_items(comparison, bought_by).to_numpy().tolist() for bought_by in ("both", "a", "b")]
    assert item_lists == [[["Tea", 3]], [], [["Mug", 4]]]


def test_filter_by_date_category_and_attribute(make_workspace):
    workspace = make_workspace(
        transactions=make_transactions(
            ("a", "2025-01-01 10:00:00", 1.0, "tea"),
            ("a", "2025-01-02 23:59:00", 2.0, "mug"),
            ("b", "2025-01-03 00:00:00", 4.0, "tea"),
        ),
        products=pd.DataFrame({"item": ["tea", "mug"], "category": ["Drinks", "Men's"]}),
        customers=pd.DataFrame({"customer_id": ["a", "b"], "town": ["Leeds", "St John's"]}),
    )

    def get_spend(**conditions):
        return dict(get_spend_groups(workspace, 10, SalesFilter(**conditions))[["customer_id", "spend"]].to_numpy())

    assert get_spend(first_date=date(2025, 1, 2), last_date=date(2025, 1, 2)) == {"a": 2}
    assert get_spend(categories=["Men's"]) == {"a": 2}
    assert get_spend(attributes={"town": ["St John's"]}) == {"b": 4}
    item_sets = get_group_item_sets(workspace, 2, "category", SalesFilter(attributes={"town": ["Leeds"]}))
    assert item_sets.count_items()["scope"].item() == 2
    with pytest.raises(InsufficientDataError, match="No sales match"):
        get_spend(categories=["Men's"], attributes={"town": ["St John's"]})
