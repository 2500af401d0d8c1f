"""The frame around every page, with messages about damaged stored files and the control that restores a backup."""

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from core.config import get_public_demo_directory
from core.errors import DamagedFileError
from core.storage.backup import restore_backup
from core.storage.database import DamagedDatabaseError
from core.storage.directory import DEFAULT_WORKSPACE_NAME, generate_workspace_path
from core.storage.erasure import finish_erasure
from core.storage.settings import WORKSPACE_NAME
from pages.components.navigation import get_page
from pages.components.page_links import render_page_links
from pages.components.scope import apply_audience_scope
from pages.components.sidebar import render_sidebar
from pages.components.text import escape_markdown
from pages.components.workspace import get_current_workspace, schedule_precompute, switch_workspace


def render_workspace(page: StreamlitPage) -> None:
    """Render the sidebar and then run `page`, below one error message for each damaged file."""
    messages: list[str] = []
    try:
        audience_container = render_sidebar(page.title)
        finish_erasure(get_current_workspace())
        render_page_links(get_current_workspace(), page.title)
        messages = list(get_current_workspace().find_damaged_files().values())
        for message in messages:
            st.error(escape_markdown(message), icon=":material/error:")
        with apply_audience_scope(get_current_workspace(), audience_container):
            page.run()
        if not messages:
            schedule_precompute()
    except DamagedDatabaseError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        if not get_public_demo_directory():
            render_restore_menu("damaged")
    except DamagedFileError:
        if not messages:
            raise
        st.page_link(get_page("data"), label="Undo an import or restore a backup", icon=":material/upload_file:")
        st.page_link(get_page("models"), label="Delete a model", icon=":material/model_training:")


def render_restore_menu(key: str) -> None:
    """Render the menu that restores a backup as a new workspace. `key` makes its widget keys unique."""
    with st.popover("Restore a backup", icon=":material/settings_backup_restore:", key=f"restore {key}"):
        file = st.file_uploader("It becomes a new workspace, beside this one", "zip", key=f"backup {key}")
        if file and st.button("Restore", type="primary"):
            workspace = restore_backup(file, file.name, generate_workspace_path())
            WORKSPACE_NAME.save(workspace, f"{WORKSPACE_NAME.get(workspace) or DEFAULT_WORKSPACE_NAME}, restored")
            switch_workspace(workspace.path)
            st.rerun()
