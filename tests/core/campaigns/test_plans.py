"""Plan tables and contact files, which must give no address for a customer who opted out or is held out."""

from datetime import date

import pandas as pd
import pytest

from core.audiences.service import save_audience
from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan
from core.campaigns.tables.plans import build_contact_file, get_plan_table
from core.datasets.contact_status import add_contact_columns
from core.demo import load_tables
from core.storage.plans import read_offers, set_launch_date
from tests.support.campaigns import EMAILS, make_customers, make_sales


def test_export_campaigns(make_workspace, run_export, set_date):
    set_date(2025, 1, 3)
    workspace = make_workspace(transactions=make_sales(EMAILS, amount=100.0, marketing_consent=True))
    table = run_export(workspace, "campaigns")
    assert table["customer_id"].str.startswith("withheld-").tolist() == table["holdout"].tolist()
    recipients = table[~table["holdout"]]
    assert len(set(recipients["email"]) & set(EMAILS)) == len(table) - 1 == 9
    # Equal probabilities share percentile rank 0.55, which is level 2 of 4: half of the 20% maximum discount.
    expected = {"campaign": "Second order", "goal": "second order", "item": "Lamp", "discount": 0.1}
    expected |= {"channel": "email", "send_time": "10:00", "may_contact": True}
    assert recipients[list(expected)].drop_duplicates().to_dict("records") == [expected]
    assert set(pd.to_datetime(table["send_date"])) == {pd.Timestamp("2025-01-03")}
    # One purchase 0 days ago gives a 90-day probability of 1/3. The response rate is 2% plus 2% for the discount.
    expected_revenue = 100 * (2 / 3) ** (14 / 90) * 0.04
    assert recipients["extra_revenue"].tolist() == pytest.approx([expected_revenue] * 9, abs=0.005)
    assert table.loc[table["holdout"], ["cost", "extra_revenue"]].to_numpy().tolist() == [[0, 0]]


def test_export_plans(workspace, run_export, set_date):
    set_date(2025, 1, 10)
    set_launch_date(workspace, propose_plan(workspace, CampaignConfig()), date(2025, 1, 5))
    propose_plan(workspace, CampaignConfig(offer_days=7))
    assert run_export(workspace, "plans").drop(columns="name").to_csv(index=False, header=False).split() == [
        "2,2025-01-10,,0",
        "1,2025-01-05,2025-01-05,40",
    ]


@pytest.mark.parametrize("customer_ids", [EMAILS, list("abcdefghij"), [f"+1202555014{index}" for index in range(10)]])
def test_plan_table_has_no_address_for_excluded_customers(make_workspace, customer_ids):
    workspace = make_workspace(
        transactions=make_sales(customer_ids), customers=make_customers(customer_ids, email=EMAILS)
    )
    plan = propose_plan(workspace, CampaignConfig())
    offers = read_offers(workspace, plan.id)
    [holdout_id], opt_out_id = offers.query("holdout")["customer_id"], offers.query("~holdout")["customer_id"].iloc[0]
    opt_outs = pd.DataFrame({"customer_id": [opt_out_id], "marketing_consent": False})
    workspace = load_tables(workspace, {"customers": opt_outs})

    table = get_plan_table(workspace, plan)
    excluded = table[~table["may_contact"]]
    assert (len(table), table["email"].count(), table["customer_id"].nunique()) == (10, 8, 10)
    assert sorted(excluded["exclusion_reason"]) == ["Held out", "No marketing consent"]
    assert not {"@", "+"} & set(excluded.to_csv())
    if customer_ids[0] == "a":
        assert set(excluded["customer_id"]) == {holdout_id, opt_out_id}


def test_lists_mark_opt_outs_and_active_holdouts(make_workspace, run_export, set_date):
    customer_ids = [*EMAILS, "opt-out@example.com"]
    workspace = make_workspace(
        transactions=make_sales(customer_ids),
        customers=make_customers(customer_ids, email=customer_ids, marketing_consent=[True] * 10 + [False]),
    )
    plan = propose_plan(workspace, CampaignConfig())
    set_launch_date(workspace, plan, date(2025, 1, 3))
    [holdout_id] = read_offers(workspace, plan.id).query("holdout")["customer_id"]
    save_audience(workspace, "All", pd.Series(customer_ids))

    def get_exclusions(table):
        return table[~table["may_contact"]].set_index("customer_id")["exclusion_reason"].to_dict()

    opt_outs = {"opt-out@example.com": "No marketing consent"}
    for day, expected in ((16, opt_outs | {holdout_id: "Held out"}), (17, opt_outs)):
        set_date(2025, 1, day)
        assert get_exclusions(add_contact_columns(workspace, pd.DataFrame({"customer_id": customer_ids}))) == expected
        for arguments in (["audience", "--name", "All"], ["who-will-buy", "--item", "Lamp", "--instant"]):
            assert get_exclusions(run_export(workspace, *arguments)) == expected


def test_older_plan_contact_file_omits_running_holdout(make_workspace):
    workspace = make_workspace(transactions=make_sales(EMAILS, marketing_consent=True))
    older_plan, running_plan = (propose_plan(workspace, CampaignConfig(holdout_share=share)) for share in (0.1, 0.5))
    set_launch_date(workspace, running_plan, date.today())
    holdout_ids = set(read_offers(workspace, running_plan.id).query("holdout")["customer_id"])
    assert len(holdout_ids) == 5
    assert holdout_ids.isdisjoint(build_contact_file(workspace, older_plan, "klaviyo").rows["Email"])


def test_email_files_do_not_label_sku_as_code(make_workspace):
    workspace = make_workspace(transactions=make_sales(EMAILS, marketing_consent=True))
    plan = propose_plan(workspace, CampaignConfig())
    for file_format in ("klaviyo", "mailchimp"):
        rows = build_contact_file(workspace, plan, file_format).rows
        assert "Offer Code" not in rows and set(rows["Offer Product SKU"]) == {"Lamp"}
