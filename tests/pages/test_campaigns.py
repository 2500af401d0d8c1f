import shutil
from datetime import date

import pandas as pd
import pytest

from core.audiences.service import save_audience
from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan
from core.clv.spec import CLV_MODEL, ClvConfig
from core.errors import UserError
from core.runtime.model_selection import get_active_model
from core.storage.audiences import edit_audience_rules
from core.storage.plans import find_plan, list_plans, mark_plan_exported, read_offers, set_launch_date
from core.storage.workspace import Workspace
from tests.support.campaigns import make_customer_ids, make_sales
from tests.support.demo import get_demo_tables

CUSTOMER_IDS = make_customer_ids(40)
PROPOSE_LABEL = "Propose today's campaigns"


@pytest.fixture
def workspace(make_workspace):
    return make_workspace(transactions=make_sales(CUSTOMER_IDS, marketing_consent=True))


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_page_and_command_propose_same_plan(make_workspace, open_page, run_cli, tmp_path):
    page_workspace = make_workspace(transactions=get_demo_tables()["transactions"][["customer_id", "date", "amount"]])
    command_workspace = Workspace(shutil.copytree(page_workspace.path, tmp_path / "copy"))

    page = open_page("campaigns", page_workspace)
    assert find_widget(page.button, PROPOSE_LABEL).disabled
    page.checkbox[0].check()
    find_widget(page.button_group, "Goals").set_value(["win-back", "second order"])
    find_widget(page.number_input, "Extra buyers from a message alone, %").set_value(0.7).run()
    find_widget(page.button, PROPOSE_LABEL).click().run()
    assert not page.exception and "are held out" in page.markdown[0].value

    options = ["--opted-in", "--set", "goals=second order,win-back", "--set", "response=0.007"]
    paths = ["--workspace", command_workspace.path, "--output", tmp_path / "plan.csv"]
    assert run_cli("export", "campaigns", *options, *paths).code == 0

    [page_plan], [command_plan] = list_plans(page_workspace), list_plans(command_workspace)
    assert (page_plan.input_hash, page_plan.settings) == (command_plan.input_hash, command_plan.settings)
    page_offers = read_offers(page_workspace, page_plan.id)
    assert len(page_offers) > 20 and get_active_model(page_workspace, CLV_MODEL, ClvConfig())
    pd.testing.assert_frame_equal(page_offers, read_offers(command_workspace, command_plan.id))


def test_empty_goals_give_same_plan_on_page_and_command(workspace, open_page, run_export):
    propose_plan(workspace, CampaignConfig(goals=["refill"]))
    page = open_page("campaigns", workspace)
    find_widget(page.button_group, "Goals").set_value([]).run()
    find_widget(page.button, PROPOSE_LABEL).click().run()
    assert len(run_export(workspace, "campaigns", "--set", "goals=")) == 40
    assert len(list_plans(workspace)) == 2


def test_deleted_audience_is_rejected_by_page_and_command(workspace, open_page, run_cli, tmp_path):
    save_audience(workspace, "Subset", pd.Series(CUSTOMER_IDS[:10]))
    propose_plan(workspace, CampaignConfig(audience="Subset"))
    with edit_audience_rules(workspace) as rules:
        del rules["Subset"]
    command = ["export", "campaigns", "--workspace", workspace.path, "--output", tmp_path / "plan.csv"]
    assert "no audience called Subset" in run_cli(*command).stderr
    page = open_page("campaigns", workspace)
    assert "no audience called Subset" in page.warning[0].value
    assert PROPOSE_LABEL not in [button.label for button in page.button]

    find_widget(page.selectbox, "For").select_index(0).run()
    find_widget(page.button, PROPOSE_LABEL).click().run()
    assert run_cli(*command, "--set", "audience=").code == 0
    assert [plan.audience for plan in list_plans(workspace)] == [None, "Subset"]


def test_empty_plan_cannot_be_launched(make_workspace, open_page):
    workspace = make_workspace(transactions=make_sales(CUSTOMER_IDS, marketing_consent=False))
    plan = propose_plan(workspace, CampaignConfig())
    with pytest.raises(UserError, match="no recipients"):
        set_launch_date(workspace, plan, plan.send_date)
    page = open_page("campaigns", workspace, campaigns_tab="Export and launch")
    assert "Mark as launched" not in [button.label for button in page.button]


def test_launch_form_uses_typed_date_and_reports_overlap(workspace, open_page):
    plans = [propose_plan(workspace, CampaignConfig(offer_days=offer_days)) for offer_days in (5, 6, 7)][:2]
    for plan in plans:
        mark_plan_exported(workspace, plan)
    page = open_page("campaigns", workspace, view="All plans", campaigns_tab="Export and launch")
    for plan in plans:
        page.session_state["campaigns tab"] = "Export and launch"
        page.selectbox("selected plan").set_value(plan.id).run()
        page.session_state["campaigns tab"] = "Export and launch"
        page.date_input(f"sent {plan.id}").set_value(date(2025, 1, 10))
        page.button(f"launch {plan.id}").click().run()
    assert [find_plan(workspace, plan.id).launched_on for plan in plans] == [date(2025, 1, 10), None]
    assert not page.exception and "same people" in page.error[0].value


def test_launch_is_cleared_only_by_confirmation(workspace, open_page):
    plan = propose_plan(workspace, CampaignConfig())
    set_launch_date(workspace, plan, plan.send_date)
    page = open_page("campaigns", workspace, campaigns_tab="Export and launch")
    assert "It was not sent" not in [button.label for button in page.button]
    page.session_state["campaigns tab"] = "Export and launch"
    find_widget(page.button, "Mark as not sent").click().run()
    assert find_plan(workspace, plan.id).launched_on is None


def test_contact_file_without_addresses_is_disabled(workspace, open_page):
    propose_plan(workspace, CampaignConfig())
    page = open_page("campaigns", workspace, campaigns_tab="Export and launch")
    assert find_widget(page.get("download_button"), "0 contacts for Klaviyo").disabled
    assert any("import your customer list" in caption.value for caption in page.caption)
