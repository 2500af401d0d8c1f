"""The sidebar menu that renames or deletes the current workspace."""

import streamlit as st

from core.runtime.cache import clear_memory_cache
from core.storage.directory import (
    MAX_WORKSPACE_NAME_LENGTH,
    get_default_workspace_path,
    get_workspace_name,
    rename_workspace,
)
from core.storage.workspace import Workspace
from core.storage.workspace_deletion import delete_workspace, get_deletion_restriction
from pages.components.errors import report_errors
from pages.components.text import escape_markdown
from pages.components.workspace import get_current_workspace, get_selected_directory, switch_workspace


def render_workspace_menu() -> None:
    """Render the menu's button, and its contents while it is open."""
    key = f"workspace menu {get_selected_directory()}"
    menu = st.popover("Rename or delete workspace", type="tertiary", key=key, on_change="rerun")
    if menu.open:
        with menu, report_errors():
            workspace = get_current_workspace()
            _render_rename_form(workspace)
            _render_deletion(workspace)


def _render_rename_form(workspace: Workspace) -> None:
    with st.form("rename workspace", border=False):
        name = st.text_input("Name", get_workspace_name(workspace), max_chars=MAX_WORKSPACE_NAME_LENGTH)
        if st.form_submit_button("Rename", icon=":material/edit:"):
            with report_errors():
                rename_workspace(workspace, name)
                st.rerun()


def _render_deletion(workspace: Workspace) -> None:
    if restriction := get_deletion_restriction(workspace.path):
        st.caption(restriction)
        return
    is_confirmed = st.checkbox(
        f"Permanently delete “{escape_markdown(get_workspace_name(workspace))}”, with its data, audiences, campaigns "
        "and models",
        key=f"confirm deletion {workspace.path}",
    )
    if st.button("Delete this workspace", icon=":material/delete:", disabled=not is_confirmed) and is_confirmed:
        delete_workspace(workspace.path)
        clear_memory_cache()
        switch_workspace(get_default_workspace_path())
        st.rerun()
