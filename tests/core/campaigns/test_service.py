"""Plan proposal, the plan hash, frequency caps and launches."""

import json
from datetime import date, timedelta
from unittest.mock import patch

import pandas as pd
import pytest

from core.campaigns.config import GOALS, CampaignConfig
from core.campaigns.service import find_stored_plan, propose_plan
from core.campaigns.tables.exclusions import FREQUENCY_CAPPED
from core.campaigns.tables.plans import get_plan_table
from core.campaigns.tables.responsiveness import get_responsiveness
from core.datasets.eligibility import OPTED_IN
from core.datasets.products import get_catalog
from core.demo import load_tables
from core.errors import UserError
from core.profiles.tables.labels import get_label_edits
from core.storage.plans import find_plan, mark_plan_exported, read_offers, save_plan, set_launch_date
from tests.support.campaigns import EMAILS, compute_sha256, make_customer_ids, make_customers, make_sales

STORED_DEFAULTS = {
    "days": 14,
    "budget": None,
    "ceiling": 0.2,
    "margin_floor": 0.1,
    "usual_margin": 0.4,
    "response": 0.02,
    "holdout": 0.1,
    "rest_days": 14,
    "smallest": 20,
    "gift_cost": None,
    "goals": list(GOALS),
    "audience": None,
}


def compute_expected_key(workspace, settings):
    inputs = [workspace.version, get_label_edits(workspace), None, settings]
    return f"{compute_sha256(json.dumps(inputs, separators=(',', ':')))[:16]} v4"


def test_demo_plan_follows_default_rules(demo_workspace, install_demo_model):
    install_demo_model("value")
    table = get_plan_table(demo_workspace, propose_plan(demo_workspace, CampaignConfig()))
    assert {"win-back", "refill", "cross-sell", "abandoned cart"} <= set(table["goal"])
    assert table["customer_id"].is_unique

    def join_plan(clause):
        return demo_workspace.query(f"SELECT * FROM plan JOIN {clause}", plan=table)

    assert len(join_plan("customers USING (customer_id) WHERE marketing_consent")) == len(table) > 100
    assert join_plan("events USING (customer_id) WHERE event = 'unsubscribe'").empty
    assert join_plan("families USING (customer_id)")["family_id"].is_unique
    is_sensitive_sql = "regexp_matches(product_type, '(?i)pharm|dent|casino|bet|lend|loan')"
    assert join_plan(f"products USING (item) WHERE {is_sensitive_sql} OR NOT available").empty
    assert table["campaign"].value_counts().min() >= 20
    assert abs(table["holdout"].sum() - len(table) / 10) <= 1
    discounts = table.groupby("goal")["discount"].mean()
    assert discounts["win-back"] > discounts["cross-sell"] > discounts["refill"]
    assert get_responsiveness(demo_workspace).evaluation.score > 0.55


def test_demo_contact_formats_match_plan_recipients(demo_workspace, install_demo_model, run_cli, tmp_path):
    def export_plan(file_format):
        output_path = tmp_path / "plan.csv"
        options = ["--format", file_format, "--workspace", demo_workspace.path, "--output", output_path]
        assert "No marketing consent" in run_cli("export", "campaigns", *options).stderr
        return pd.read_csv(output_path, dtype=str)

    install_demo_model("value")
    emails = set(export_plan("table").query("holdout == 'false'")["email"])
    assert set(export_plan("klaviyo").iloc[:, 0]) == set(export_plan("mailchimp")["Email Address"]) == emails
    assert set(export_plan("meta")["email"]) == set(export_plan("google")["Email"]) == set(map(compute_sha256, emails))


def test_plan_uses_stored_setting_names_and_hash(workspace):
    plan = propose_plan(workspace, CampaignConfig())
    assert (plan.settings, plan.input_hash) == (STORED_DEFAULTS, compute_expected_key(workspace, STORED_DEFAULTS))


def test_plan_with_unnormalized_settings_is_still_found(workspace):
    offers = read_offers(workspace, propose_plan(workspace, CampaignConfig()).id)
    settings = STORED_DEFAULTS | {"goals": ["second order", "refill"], "response": 0.7 / 100}
    save_plan(workspace, compute_expected_key(workspace, settings), date(2025, 1, 3), json.dumps(settings), {}, offers)
    config = CampaignConfig(goals=["refill", "second order"], response_rate=0.007)
    assert find_stored_plan(workspace, config).settings == settings


def test_opt_in_is_confirmed_once_without_consent_column(make_workspace, run_cli, tmp_path):
    workspace = make_workspace(transactions=make_sales("abc"))
    command = ["export", "campaigns", "--workspace", workspace.path, "--output", tmp_path / "plan.csv"]
    result = run_cli(*command)
    assert (result.code, "--opted-in" in result.stderr) == (2, True)
    assert [run_cli(*command, "--opted-in").code, run_cli(*command).code] == [0, 0]
    assert len(pd.read_csv(tmp_path / "plan.csv")) == 3


def test_opt_in_is_not_saved_with_consent_column(workspace, run_export):
    run_export(workspace, "campaigns", "--opted-in")
    assert not OPTED_IN.get(workspace)


def test_plan_excludes_opt_outs_and_sensitive_items(make_workspace):
    customers = make_customers("abcdef")
    customers.loc[5, ["email", "marketing_consent"]] = "e@example.com", False
    events = pd.DataFrame(
        {"customer_id": ["b@example.com", "a"], "date": pd.Timestamp("2025-01-02"), "event": ["unsubscribe", "cart"]}
    )
    workspace = make_workspace(
        transactions=make_sales(
            "abcde", item="Pills", category="Pharmacy", marketing_consent=[True, True, False, True, True]
        ),
        customers=customers,
        events=events.assign(item=[None, "X1"], category=[None, "Gambling"]),
    )
    plan = propose_plan(workspace, CampaignConfig())
    table = get_plan_table(workspace, plan)
    assert (table["customer_id"].tolist(), table["item"].count()) == (["a", "d"], 0)
    assert plan.exclusion_counts == {"No marketing consent": 2, "Unsubscribed": 1}


def test_stored_money_margin_limits_discount(make_workspace):
    workspace = make_workspace(transactions=make_sales(EMAILS, item="Sofa", amount=900.0, marketing_consent=True))
    # Workspace format 2 stored margins as imported, with no unit.
    with patch("core.campaigns.tables.targeting.get_catalog", return_value=get_catalog(workspace).assign(margin=90.0)):
        table = get_plan_table(workspace, propose_plan(workspace, CampaignConfig()))
    assert set(zip(table["item"], table["discount"], strict=True)) == {("Sofa", 0)}


def test_send_and_launch_dates_default_to_today(workspace, run_cli):
    plan = propose_plan(workspace, CampaignConfig())
    assert set(get_plan_table(workspace, plan)["send_date"].dt.date) == {date.today()}
    for options, exit_code, expected_date in (
        ([], 0, date.today()),
        (["--on", "2025-01-03"], 0, date(2025, 1, 3)),
        (["--on", "2025-01-02"], 2, date(2025, 1, 3)),
    ):
        assert run_cli("launch", plan.id, *options, "--workspace", workspace.path).code == exit_code
        assert find_plan(workspace, plan.id).launched_on == expected_date


@pytest.mark.parametrize("days_ahead", [0, 20])
def test_plan_can_launch_today_when_data_ends_today_or_later(make_workspace, days_ahead):
    last_date = date.today() + timedelta(days_ahead)
    workspace = make_workspace(transactions=make_sales(EMAILS, last_date, marketing_consent=True))
    plan = propose_plan(workspace, CampaignConfig())
    set_launch_date(workspace, plan, plan.send_date)
    assert find_plan(workspace, plan.id).launched_on == date.today()


def test_plan_is_stable_until_frequency_cap_ends(workspace, set_date):
    set_date(2025, 2, 1)
    plan = propose_plan(workspace, CampaignConfig())
    set_date(2025, 2, 2)
    assert (propose_plan(workspace, CampaignConfig()).id, plan.send_date) == (plan.id, date(2025, 2, 2))
    set_launch_date(workspace, plan, plan.send_date)
    set_date(2025, 2, 15)
    assert propose_plan(workspace, CampaignConfig()).id == plan.id
    assert propose_plan(workspace, CampaignConfig(offer_days=7)).exclusion_counts == {FREQUENCY_CAPPED: 40}
    set_date(2025, 2, 16)
    for config in (CampaignConfig(), CampaignConfig(offer_days=7)):
        next_plan = propose_plan(workspace, config)
        assert (next_plan.launched_on, len(read_offers(workspace, next_plan.id))) == (None, 40)


def test_holdout_is_reused_for_offer_duration_after_export(workspace, set_date):
    def get_random_values(offer_days):
        plan = propose_plan(workspace, CampaignConfig(offer_days=offer_days))
        return read_offers(workspace, plan.id)["draw"].tolist()

    set_date(2025, 6, 1)
    mark_plan_exported(workspace, propose_plan(workspace, CampaignConfig(offer_days=14)))
    set_date(2025, 6, 14)
    assert get_random_values(7) == get_random_values(14)
    set_date(2025, 6, 15)
    assert get_random_values(8) != get_random_values(14)


def test_holdout_is_reused_after_import_and_overlapping_launch_is_rejected(make_workspace):
    customer_ids = make_customer_ids(100)
    workspace = make_workspace(transactions=make_sales(customer_ids), customers=make_customers(customer_ids))
    first_plan = propose_plan(workspace, CampaignConfig())
    mark_plan_exported(workspace, first_plan)
    workspace = load_tables(workspace, {"transactions": make_sales(["new"], "2025-01-03")})
    second_plan = propose_plan(workspace, CampaignConfig())
    first_holdout, second_holdout = (
        set(get_plan_table(workspace, plan).query("holdout")["customer_id"]) for plan in (first_plan, second_plan)
    )
    assert first_plan.id != second_plan.id and first_holdout == second_holdout and len(first_holdout) == 10
    set_launch_date(workspace, first_plan, first_plan.send_date)
    with pytest.raises(UserError, match="same people"):
        set_launch_date(workspace, second_plan, second_plan.send_date)
