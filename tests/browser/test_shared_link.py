import re

from playwright.sync_api import expect

from core.audiences.service import save_audience
from core.demo import load_tables
from core.storage.directory import compute_workspace_id, create_workspace
from tests.browser.conftest import Dashboard
from tests.support.demo import get_demo_tables


def test_link_restores_workspace_tab_audience_filter_and_horizon(dashboard):
    sales, page = get_demo_tables()["transactions"], dashboard.page
    workspace = load_tables(create_workspace("North"), {"transactions": sales})
    save_audience(workspace, "Sample", sales["customer_id"].drop_duplicates().head(120))
    page.set_viewport_size({"width": 1280, "height": 800})
    dashboard.start()
    dashboard.open_path(f"data?workspace_id={compute_workspace_id(workspace.path)}")
    page.get_by_role("combobox", name="Audience").click()
    page.get_by_role("option", name="Sample").click()
    dashboard.expect_text("Not narrowed to")
    expect(page.get_by_text("Presenting", exact=True)).to_be_in_viewport()
    dashboard.open_sidebar_page("Segments")
    dashboard.expect_text("What each group spends")
    page.get_by_role("combobox", name="Spend groups").click()
    page.get_by_role("option", name="4", exact=True).click()
    expect(page).to_have_url(re.compile("groups=4"))
    page.get_by_role("tab", name="Moves").click()
    page.get_by_text("90 days", exact=True).click()
    headline = page.get_by_test_id("stMain").locator("h2")
    expect(headline).to_contain_text("90 days")
    dashboard.expect_text("Only “Sample”")

    colleague = Dashboard(page.context.browser.new_page(), dashboard.directory)
    colleague.page.goto(page.url)
    colleague.expect_text(headline.inner_text())
    for label, value in {"Workspace": "North", "Audience": "Sample", "Spend groups": "4"}.items():
        expect(colleague.page.get_by_role("combobox", name=label)).to_have_value(value)
    expect(colleague.page.get_by_role("tab", selected=True)).to_have_text("Moves")
