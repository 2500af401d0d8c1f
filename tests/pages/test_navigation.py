"""Links, headlines, the workspace menu and the demo buttons."""

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from core import demo
from core.config import PASSPHRASE_VARIABLE
from core.demo.training import DISABLE_TRAINING_VARIABLE
from core.errors import UserError
from core.storage import jobs
from core.storage.directory import (
    compute_workspace_id,
    create_workspace,
    get_default_workspace_path,
    get_workspace_name,
    rename_workspace,
)
from core.storage.plans import list_plans
from core.storage.workspace import Workspace
from core.storage.workspace_deletion import delete_workspace
from tests.support.demo import get_demo_tables


def run_dashboard():
    import app

    app.main()


def open_link(workspace, **query_params):
    page = AppTest.from_function(run_dashboard, default_timeout=120)
    page.query_params.update(query_params, workspace_id=compute_workspace_id(workspace.path))
    assert not page.run().exception
    return page


def run_with_open_menu(page):
    page.session_state[f"workspace menu {page.session_state['workspace']}"] = True
    assert not page.run().exception


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def test_link_with_renamed_tab_restores_tab_headline_and_filter(monkeypatch):
    monkeypatch.setattr("pages.components.navigation.DEFAULT_PAGE", "segments")
    sales = pd.DataFrame({"customer_id": list("abcdefgh"), "date": "2025-01-02", "amount": range(1, 9)})
    workspace = demo.load_tables(create_workspace("North"), {"transactions": sales.assign(category=["Tea", "Jam"] * 4)})
    page = open_link(workspace, tab="Loyalty", **{"filter categories": "Jam"})
    assert [header.value.startswith("Your biggest source of revenue") for header in page.header] == [True]
    assert set(page.dataframe[-1].value["customer_id"]) == set("bdfh")
    assert "Only sales in Jam." in [caption.value for caption in page.caption]
    assert open_link(workspace, tab="Method").header[0].value == "How these results are calculated"


def test_menu_renames_and_deletes_after_confirmation():
    north, south = create_workspace("North"), create_workspace("South")
    page, other_page = open_link(north), open_link(north)
    run_with_open_menu(page)
    for name, expected_name in (("south", "North"), (" North  shop ", "North shop")):
        find_widget(page.text_input, "Name").set_value(name)
        find_widget(page.button, "Rename").click()
        run_with_open_menu(page)
        assert get_workspace_name(Workspace(north.path)) == expected_name
    run_with_open_menu(page)
    assert find_widget(page.button, "Delete this workspace").disabled
    find_widget(page.checkbox, "Permanently delete").check()
    run_with_open_menu(page)
    find_widget(page.button, "Delete this workspace").click()
    run_with_open_menu(page)
    assert (
        other_page.run().session_state["workspace"] == page.session_state["workspace"] == get_default_workspace_path()
    )
    assert (north.path.exists(), south.path.exists()) == (False, True)


def test_deletion_is_refused_outside_data_directory_and_on_shared_server(tmp_path, monkeypatch):
    external, north = Workspace(tmp_path / "external", create=True), create_workspace("North")
    with pytest.raises(UserError, match="outside"):
        delete_workspace(external.path)
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "correct horse battery")
    with pytest.raises(UserError, match="share this dashboard"):
        delete_workspace(north.path)
    assert external.path.exists() and north.path.exists()


def test_demo_button_starts_each_model_once_and_adds_finished_campaign(monkeypatch):
    commands = []
    monkeypatch.setattr(jobs, "_spawn_process", lambda arguments, _: commands.append(arguments[1]) or 1)
    monkeypatch.setattr(jobs, "STARTING_SECONDS", 3600)
    monkeypatch.setattr("core.demo.mall.generate_mall", get_demo_tables)
    monkeypatch.setattr("pages.components.navigation.DEFAULT_PAGE", "models")
    monkeypatch.delenv(DISABLE_TRAINING_VARIABLE)
    page = open_link(create_workspace("North"))
    assert not page.button("demo mall").click().run().exception
    workspace = Workspace(page.session_state["workspace"])
    rename_workspace(workspace, "Pitch")
    page.button("demo mall").click().run()
    assert commands == ["value", "purchases", "intent", "journeys", "families"]
    assert [plan.launched_on is not None for plan in list_plans(workspace)] == [True]
    assert get_workspace_name(Workspace(workspace.path)) == "Pitch"
