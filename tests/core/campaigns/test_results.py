from datetime import date

import pandas as pd
import pytest

from core.campaigns.config import CampaignConfig
from core.campaigns.report import describe_campaign_outcome
from core.campaigns.service import propose_plan
from core.campaigns.tables.exclusions import FREQUENCY_CAPPED
from core.campaigns.tables.plans import get_offers, get_plan_table
from core.campaigns.tables.results import ALL_CAMPAIGNS, get_campaign_outcomes, get_offer_sales
from core.demo import load_tables
from core.errors import InsufficientDataError
from core.storage.plans import list_plans, set_launch_date
from tests.support.campaigns import make_customer_ids, make_customers, make_sales
from tests.support.report import render_html_report


def test_launched_plan_is_frequency_capped_and_measured(make_workspace, run_export, set_date):
    set_date(2025, 1, 3)
    customer_ids = make_customer_ids(400)
    workspace = make_workspace(transactions=make_sales(customer_ids), customers=make_customers(customer_ids))
    plan = propose_plan(workspace, CampaignConfig())
    assert len(get_plan_table(workspace, propose_plan(workspace, CampaignConfig(offer_days=7)))) == 400
    set_launch_date(workspace, plan, date(2025, 1, 3))
    assert propose_plan(workspace, CampaignConfig()).id == plan.id
    assert propose_plan(workspace, CampaignConfig(offer_days=7)).exclusion_counts == {FREQUENCY_CAPPED: 400}

    table = get_plan_table(workspace, plan)
    treatment_ids, holdout_ids = table.query("~holdout")["customer_id"], table.query("holdout")["customer_id"]
    later_sales = [
        make_sales(treatment_ids[:180], "2025-01-05", amount=20.0),
        make_sales(holdout_ids[:4], "2025-01-16", amount=20.0),
        make_sales(holdout_ids, "2025-01-17"),  # One day after the offer period.
    ]
    workspace = load_tables(workspace, {"transactions": pd.concat(later_sales)})
    total = run_export(workspace, "campaign-results").iloc[0]
    # 360 * (180 / 360 - 4 / 40) = 144 orders of 20 each.
    expected = {"people": 360, "held_out": 40, "extra_orders": 144, "extra_revenue": 2880, "verdict": "it worked"}
    assert total[list(expected)].to_dict() == expected
    assert "about 144 orders more" in render_html_report(workspace)


def test_orders_identified_by_email_are_attributed_to_customer_id(make_workspace):
    workspace = make_workspace(transactions=make_sales(["1@example.com"]), customers=make_customers("12"))
    plan = propose_plan(workspace, CampaignConfig())
    set_launch_date(workspace, plan, plan.send_date)
    goals = get_offers(workspace, plan.id).set_index("customer_id")["goal"].to_dict()
    assert (goals, plan.exclusion_counts) == ({"1@example.com": "second order", "2": "first purchase"}, {})
    workspace = load_tables(workspace, {"transactions": make_sales(["1@example.com", "2@example.com"], "2025-01-05")})
    assert get_offer_sales(workspace, plan.id, date(2025, 1, 3), 14)["orders"].tolist() == [1, 1]


def test_results_name_missing_dates(workspace_builder):
    def import_sales(start_date, end_date):
        dates = pd.date_range(start_date, end_date)
        sales = pd.DataFrame({"customer_id": dates.strftime("c%j"), "date": dates, "amount": 10, "consent": "yes"})
        workspace_builder.import_file(sales.to_csv(index=False))

    def get_outcome():
        workspace = workspace_builder.workspace
        return get_campaign_outcomes(workspace, list_plans(workspace)[0])[ALL_CAMPAIGNS]

    import_sales("2025-01-01", "2025-01-31")
    plan = propose_plan(workspace_builder.workspace, CampaignConfig())
    set_launch_date(workspace_builder.workspace, plan, date(2025, 2, 1))
    import_sales("2025-02-01", "2025-02-05")
    assert "from 6 Feb 2025 to 14 Feb 2025" in describe_campaign_outcome(get_outcome(), None)[1]
    import_sales("2025-03-01", "2025-03-05")
    with pytest.raises(InsufficientDataError, match="from 6 Feb 2025 to 14 Feb 2025"):
        get_outcome()
    import_sales("2025-02-06", "2025-02-14")
    assert get_outcome().verdict == "too small to tell"
