"""The Compare page, the audience in the sidebar, and the Overlap tab's pair selection."""

import pytest

from core.audiences.tables import find_audience_rule, get_audience_members
from tests.support.comparison_shop import FRENCH_IDS, create_comparison_workspace, get_expected_members


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return create_comparison_workspace(tmp_path_factory.mktemp("compare") / "workspace")


def get_text(elements):
    return " ".join(element.value for element in elements)


def test_selected_audience_narrows_page_and_saved_list(open_page, workspace):
    page = open_page("segments", workspace, audience="French")
    assert "Only “French”] 120 customers" in get_text(page.markdown)
    assert page.dataframe[0].value["customers"].sum() == 120
    listed_ids = set(page.dataframe[-1].value["customer_id"])
    assert listed_ids < FRENCH_IDS
    next(field for field in page.text_input if field.label == "Audience name").set_value("Top French")
    next(button for button in page.button if button.label == "Save the audience").click().run()
    assert set(get_audience_members(workspace, find_audience_rule(workspace, "Top French"))) == listed_ids


def test_page_that_does_not_narrow_says_so(open_page, workspace):
    page = open_page("data", workspace, audience="French")
    assert "Not narrowed to “French”" in get_text(page.caption)
    assert "French" not in get_text(page.markdown)


def test_compare_lists_shared_members(open_page, workspace):
    page = open_page("compare", workspace, compare_a="French", compare_b="Recent", compare_tab="Shared members")
    assert set(page.dataframe[-1].value["customer_id"]) == FRENCH_IDS & get_expected_members("Recent")


def test_map_click_replaces_both_dropdown_values(open_page, workspace):
    page = open_page("segments", workspace, segments_tab="Overlap")
    page.session_state["segments tab"] = "Overlap"
    page.selectbox("overlap group_b").select(2).run()
    assert "Groups 5 and 2 share" in get_text(page.subheader)
    version, _ = page.session_state["overlap map state"]
    page.session_state[f"overlap map {version}"] = {"selection": {"pair": [{"group_a": 3, "group_b": 10}]}}
    page.session_state["segments tab"] = "Overlap"
    assert "Groups 3 and 10 share" in get_text(page.run().subheader)


@pytest.mark.parametrize(("tab", "kind"), [("Overlap", "personas"), ("Impact", "audiences")])
def test_overlap_tabs_compare_personas_and_audiences(open_page, workspace, tab, kind):
    page = open_page("segments", workspace, segments_tab=tab, overlap_groups=kind)
    assert not page.error
    assert not page.info
    assert page.header[0].value.startswith("“")
