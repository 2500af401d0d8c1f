"""The Data page's Refresh tab."""

from streamlit.testing.v1 import AppTest

from core.config import PASSPHRASE_VARIABLE
from core.refresh.service.configuration import load_config


def render_tab(workspace_path):
    from core.storage.workspace import Workspace
    from pages.tabs.refresh import render_refresh

    render_refresh(Workspace(workspace_path))


def test_presets_are_saved_and_shared_deployment_has_no_forms(make_workspace, tmp_path, monkeypatch):
    workspace = make_workspace()
    page = AppTest.from_function(render_tab, args=(workspace.path,), default_timeout=120).run()
    page.text_input[1].set_value("klaviyo.csv")
    assert "Enter a full path" in page.button[-1].click().run().error[0].value
    page.text_input[1].set_value(str(tmp_path / "klaviyo.csv"))
    page.selectbox[1].set_value("Customer properties for Klaviyo")
    page.checkbox[0].check()
    page.button[-1].click().run()
    [destination] = load_config(workspace).destinations
    assert destination.describe_contents() == "customer-properties, format: klaviyo, changed only"
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "correct horse battery")
    page.run()
    assert (len(page.info), len(page.text_input), len(page.button)) == (1, 0, 0)
