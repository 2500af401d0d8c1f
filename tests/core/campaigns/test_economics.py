"""The expected sales, margin and ranges of a plan."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.campaigns.config import CampaignConfig
from core.campaigns.economics import add_margins_and_ranges, estimate_order_values
from core.campaigns.offers import assign_discounts
from core.campaigns.report import build_campaign_sections
from core.campaigns.service import propose_plan
from core.campaigns.tables.plans import get_plan_table
from core.errors import UserError
from core.runtime.report_section import ReportContext
from core.storage.plans import find_plan, set_launch_date
from tests.support.campaigns import EMAILS, make_sales


def test_expected_order_is_shrunk_to_median_customer():
    order_values = estimate_order_values(pd.Series([1000.0, 450.0, -5.0]), pd.Series([1, 9, 1]))
    assert order_values.tolist() == [525, 50, 25]


def test_converted_customer_places_whole_order_and_discount_is_on_item():
    offers = pd.DataFrame({"goal": ["win-back"], "buy_probability": 0.5, "item_probability": 0.1, "holdout": False})
    offers = offers.assign(price=40.0, average_order_value=400.0, margin=0.5, responsiveness=1.0)
    [offer] = assign_discounts(offers, CampaignConfig()).itertuples()
    # 15% off a tenth of the order is worth 1.5% of it, which adds 0.3% to the 2% response of the 50% who would not buy.
    assert (offer.discount, offer.extra_revenue, offer.cost) == pytest.approx((0.15, 0.0115 * 400, 6 * 0.1115))


@pytest.mark.parametrize("seed", range(5))
def test_economics_invariants_on_random_offers(seed):
    generator, size = np.random.default_rng(seed), 200
    offers = pd.DataFrame({name: generator.random(size) for name in ("buy_probability", "item_probability", "margin")})
    offers = offers.assign(
        goal="refill",
        price=generator.choice([np.nan, 0, 2, 80], size),
        average_order_value=generator.choice([0, 30.0, 500], size),
        responsiveness=generator.uniform(0, 3, size),
        holdout=generator.random(size) < 0.1,
    )
    table = add_margins_and_ranges(assign_discounts(offers, CampaignConfig()), offers["margin"])
    message_revenues = 0.02 * (1 - offers["buy_probability"]) * offers["average_order_value"] * ~offers["holdout"]
    message_revenues *= (offers["buy_probability"] / 0.02).clip(upper=1)
    assert (table["extra_revenue"] >= message_revenues - 1e-9).all()
    assert (table["extra_margin"] <= table["extra_revenue"] - table["cost"]).all()
    for name in ("extra_revenue", "extra_margin"):
        assert table[name].between(table[f"{name}_low"], table[f"{name}_high"]).all()
        assert (table.loc[table["holdout"], [f"{name}_low", f"{name}_high"]] == 0).all(axis=None)


def test_plan_and_report_use_margin_of_whole_order(make_workspace):
    sales = [make_sales(EMAILS, item=item, amount=amount) for item, amount in (("Lamp", 100.0), ("Sofa", 900.0))]
    products = pd.DataFrame({"item": ["Lamp", "Sofa"], "margin": [np.nan, 0.6]})
    workspace = make_workspace(transactions=pd.concat(sales).assign(marketing_consent=True), products=products)
    plan = propose_plan(workspace, CampaignConfig(max_discount=0))
    # One purchase 0 days ago gives a 90-day probability of 1/3. The margin is (100 * 40% + 900 * 60%) / 1000.
    revenue = 1000 * 0.02 * (2 / 3) ** (14 / 90)
    expected = {"extra_revenue": revenue, "extra_revenue_low": revenue / 2, "extra_margin_high": 2 * 0.58 * revenue}
    recipient = get_plan_table(workspace, plan).query("~holdout").iloc[0]
    assert recipient[list(expected)].to_dict() == pytest.approx(expected, abs=0.005)
    [section] = build_campaign_sections(ReportContext(workspace))
    assert section.finding == "Offers to 9 people may add about 169 in sales"
    assert "the extra margin is 98.02 (49.01 to 196)" in section.detail


def test_second_order_goal_includes_one_time_buyers_of_last_year(make_workspace):
    sales = make_sales(["new", "recent", "old"], date=pd.to_datetime(["2025-01-02", "2024-03-01", "2023-03-01"]))
    workspace = make_workspace(transactions=sales.assign(marketing_consent=True))
    table = get_plan_table(workspace, propose_plan(workspace, CampaignConfig(goals=["second order"])))
    assert table["reason"].tolist() == ["New: ordered once, 0 days ago", "One-time: ordered once, 307 days ago"]


def test_launch_date_is_at_most_31_days_ahead(workspace, set_date):
    set_date(2025, 1, 10)
    plan = propose_plan(workspace, CampaignConfig())
    set_launch_date(workspace, plan, date(2025, 2, 10))
    for launch_date in (date(2025, 2, 11), date.max):
        with pytest.raises(UserError, match="The latest launch date is 2025-02-10"):
            set_launch_date(workspace, plan, launch_date)
    assert find_plan(workspace, plan.id).launched_on == date(2025, 2, 10)
