import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from core.audiences.drafts import DraftNode
from core.audiences.rule_json import dump_rule, parse_rule
from core.audiences.service import save_audience
from core.audiences.tables import find_audience_rule, get_audience_members, list_audiences
from core.campaigns.service import CAMPAIGN_CONFIG
from pages.components.audiences import AudienceDraft, get_draft_key
from tests.support.campaigns import make_sales


@pytest.fixture
def workspace(make_workspace):
    columns = {"item": ["Lamp", "Rug", "Lamp", "Rug"], "amount": [10.0, 20, 30, 40], "currency": "GBP"}
    return make_workspace(transactions=make_sales("abcd", marketing_consent=[True, False, True, True], **columns))


def find_widget(widgets, label, index=0):
    return [widget for widget in widgets if widget.label == label][index]


def click_button(page, label, index=0):
    find_widget(page.button, label, index).click().run()
    assert not page.exception


def test_builder_updates_figures_and_saves_rule(workspace, open_page):
    save_audience(workspace, "Fixed", pd.Series(["d"]))
    page = open_page("audiences", workspace)
    click_button(page, "New audience")
    find_widget(page.multiselect, "Filter by").select("item").run()
    find_widget(page.multiselect, "Product").select("Rug").run()
    assert [metric.value for metric in page.metric] == ["2", "£60.00", "1"]
    click_button(page, "Group")
    click_button(page, "Saved audience")
    assert find_widget(page.button, "Save the audience").disabled
    find_widget(page.main.selectbox, "Audience").select("Fixed").run()
    assert page.header[0].value == "1 person matches"
    assert "Customers who bought Rug, and are in the audience “Fixed”." in [element.value for element in page.markdown]

    find_widget(page.number_input, "At least").set_value(2).run()
    assert page.header[0].value == "Nobody matches this rule"
    assert find_widget(page.button, "Save the audience").disabled
    page.checkbox[0].check().run()
    click_button(page, "Save the audience")
    purchases = {"where": {"item": ["Rug"]}, "order": "any", "measure": "orders", "min": 2}
    expected_rule = {"all": [{"purchases": purchases}, {"any": [{"audience": "Fixed"}]}]}
    assert dump_rule(find_audience_rule(workspace, "New audience")) == expected_rule
    assert page.header[0].value == "You have 2 saved audiences"


def test_opening_rule_in_builder_keeps_its_parameters(workspace, open_page):
    purchases = {"order": "first", "measure": "spend", "min": 12.5}
    conditions = [
        {"purchases": purchases | {"where": {"item": ["Rug", "Gone"]}, "within_days": 9, "start": "2025-01-01"}},
        {"not": {"attribute": {"name": "total_spend", "max": 30, "top_share": 0.75}}},
        {"attribute": {"name": "last_order_date", "min": "2025-01-02"}},
        {"spend": {"selection": {"first": "2025-01-01"}, "groups": 2, "group": 2}},
    ]
    page, draft = (
        open_page("audiences", workspace),
        AudienceDraft("Mixed", DraftNode.from_rule(parse_rule({"all": conditions}))),
    )
    page.session_state[get_draft_key(workspace)] = draft
    page.run()
    click_button(page, "Save the audience")
    assert dump_rule(find_audience_rule(workspace, "Mixed")) == {"all": conditions}


def test_rename_follows_into_campaign_and_delete_needs_confirmation(workspace, open_page):
    save_audience(workspace, "First", pd.Series(["a", "b"]))
    CAMPAIGN_CONFIG.save(workspace, {"audience": "First"})
    page = open_page("audiences", workspace)
    expected_card = "**First**  \n2 people, of whom 1 may be contacted · £30.00 spent · a fixed list"
    assert expected_card in [element.value for element in page.markdown]
    find_widget(page.text_input, "New name").set_value("Second")
    click_button(page, "Rename it")
    assert CAMPAIGN_CONFIG.get(workspace) == {"audience": "Second"}
    assert "Delete" not in [button.label for button in page.button]
    click_button(page, "Delete it")
    assert list_audiences(workspace) == []


def render_ranked_list_actions(workspace):
    from core.audiences.rule_json import parse_rule
    from pages.components.audiences import render_save_audience

    render_save_audience(workspace, "Top", parse_rule({"attribute": {"name": "total_spend", "top_share": 0.1}}))
    render_save_audience(workspace, "Nobody", parse_rule({"purchases": {"min": 9}}))


def test_save_as_audience_applies_threshold_and_refuses_empty_list(workspace):
    page = AppTest.from_function(render_ranked_list_actions, args=[workspace], default_timeout=60).run()
    find_widget(page.number_input, "Top % of the list").set_value(50)
    click_button(page, "Save the audience")
    click_button(page, "Save the audience", 1)
    assert "not saved" in page.error[0].value
    [audience] = list_audiences(workspace)
    assert get_audience_members(workspace, audience.rule).tolist() == ["c", "d"]
