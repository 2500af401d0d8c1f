"""The Performance, Cohorts and Products pages, on a shop whose figures are computed here."""

from datetime import date

import pytest

from core.analytics.tables.cohorts import ACQUISITION_COST
from core.audiences.service import save_audience
from core.audiences.tables import find_audience_rule, get_audience_members
from tests.support.random_shop import build_expected_cohorts, generate_sales
from tests.support.workspace_builder import WorkspaceBuilder

SALES = generate_sales(order_count=300).assign(day=lambda sales: sales["date"].dt.normalize())
MEMBER_SALES = SALES[SALES["customer_id"].str.contains("[13579]$", na=False)]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    builder = WorkspaceBuilder(tmp_path_factory.mktemp("shop"))
    builder.import_file(SALES.drop(columns="day").to_csv(index=False), currency="GBP")
    save_audience(builder.workspace, "odd", MEMBER_SALES["customer_id"].drop_duplicates())
    return builder.workspace


def test_custom_period_against_last_year_for_audience(open_page, workspace):
    page = open_page(
        "performance",
        workspace,
        audience="odd",
        performance_period="Custom dates",
        performance_dates=(date(2024, 3, 1), date(2024, 5, 31)),
        performance_baseline="last_year",
        performance_tab="Movers",
        performance_by="channel",
    )
    current, last_year = (
        MEMBER_SALES[MEMBER_SALES["day"].between(*dates)].groupby("channel")["amount"].sum()
        for dates in (("2024-03-01", "2024-05-31"), ("2023-03-03", "2023-06-02"))
    )
    revenue = page.metric[0]
    assert (revenue.value, revenue.delta) == (f"£{current.sum():,.0f}", f"{current.sum() / last_year.sum() - 1:+.0%}")
    changes = page.dataframe[0].value.set_index("name")["change"]
    assert changes.to_dict() == pytest.approx((current - last_year).to_dict())


def test_saved_new_customer_rule_selects_listed_customers(open_page, workspace):
    page = open_page("performance", workspace, performance_tab="Customers")
    listed_ids = page.dataframe[1].value["customer_id"]
    name = page.text_input[0].value
    next(button for button in page.button if button.label == "Save the audience").click().run()
    first_days = SALES[SALES["amount"] > 0].groupby("customer_id")["day"].min()
    saved_ids = get_audience_members(workspace, find_audience_rule(workspace, name))
    assert set(saved_ids) == set(listed_ids) == set(first_days.index[first_days >= "2024-06-03"])


def test_payback_uses_and_stores_entered_cost(open_page, workspace):
    rows = build_expected_cohorts(MEMBER_SALES, "channel").query("observed >= 180 >= age")
    margin = 0.4 * rows["amount"].sum() / rows["customer_id"].nunique()
    page = open_page("cohorts", workspace, audience="odd", cohorts_tab="Payback", cohorts_cost=5000.0, cohorts_day=180)
    assert page.header[0].value == f"A customer who costs £5,000 returns only £{margin:.2f} of margin in 180 days"
    assert ACQUISITION_COST.get(workspace) == 5000


def test_product_ranking_is_narrowed_and_omits_postage(open_page, workspace):
    table = open_page("products", workspace, audience="odd").dataframe[0].value.set_index("label")
    expected = MEMBER_SALES.groupby("item")["amount"].sum().drop("Postage")
    assert table["revenue"].to_dict() == pytest.approx(expected.to_dict())


def test_first_product_cohort_is_saved_as_rule(open_page, workspace):
    page = open_page("cohorts", workspace, cohorts_by="item", cohort_item="tea")
    next(button for button in page.button if button.label == "Save the audience").click().run()
    first_orders = SALES[SALES["amount"] > 0].dropna(subset="customer_id").drop_duplicates("customer_id")
    expected_ids = SALES.loc[SALES["order_id"].isin(first_orders["order_id"]) & (SALES["item"] == "tea"), "customer_id"]
    assert set(get_audience_members(workspace, find_audience_rule(workspace, "Cohort tea"))) == set(expected_ids)
