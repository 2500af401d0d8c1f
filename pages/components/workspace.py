"""The session's current workspace, and the sidebar that selects it."""

import os
from pathlib import Path

import streamlit as st

from core.config import get_public_demo_directory
from core.runtime.jobs import start_precompute_job
from core.storage.database import DATABASE_FILE
from core.storage.demo_sessions import check_session_quota
from core.storage.directory import (
    build_workspace_labels,
    get_data_directory,
    get_default_workspace_path,
    get_last_opened_path,
    list_workspace_directories,
    save_last_opened_path,
)
from core.storage.models import list_saved_models
from core.storage.workspace import Workspace
from pages.components.auth import SESSION_KEYS
from pages.components.browser_identity import get_preferences_directory
from pages.components.masking import PRESENTING_KEY
from pages.components.workspace_url import WORKSPACE_ID_PARAMETER, find_linked_directory, write_to_url


def _get_launch_directories() -> list[Path]:
    """Return the `--workspace` directory as a list, which is empty in a public demo."""
    directory = os.environ.get("TILLSIGHT_WORKSPACE")
    return [Path(directory).resolve()] if directory and not get_public_demo_directory() else []


@st.cache_resource
def _get_opened_directories() -> set[Path]:
    """Return the directories that this server has opened. A last-opened workspace can be outside the data directory."""
    return set()


def _select_initial_directory() -> Path:
    """Prefer the workspace in the URL, then `--workspace`, then the one that this user last selected."""
    if get_public_demo_directory():
        return get_default_workspace_path()
    defaults = [
        *_get_launch_directories(),
        get_last_opened_path(get_preferences_directory()),
        get_default_workspace_path(),
    ]
    opened_directories = _get_opened_directories()
    directory = find_linked_directory([*defaults, *opened_directories, *list_workspace_directories()])
    if directory is None:
        directory = defaults[0]
        st.session_state["unknown workspace"] = WORKSPACE_ID_PARAMETER in st.query_params
    opened_directories.add(directory)
    return directory


def get_selected_directory() -> Path:
    """Return the directory of the session's workspace."""
    if "workspace" not in st.session_state:
        st.session_state["workspace"] = _select_initial_directory()
    return st.session_state["workspace"]


def get_current_workspace() -> Workspace:
    """Return a new snapshot of the session's workspace, which is created if it does not exist."""
    return Workspace(get_selected_directory(), create=True)


def switch_workspace(directory: Path) -> None:
    """Select the workspace in `directory`. Clears widget state, whose values refer to the previous workspace."""
    for key in st.session_state.keys() - {PRESENTING_KEY, WORKSPACE_ID_PARAMETER, *SESSION_KEYS}:
        del st.session_state[key]
    st.session_state["workspace"] = directory
    save_last_opened_path(get_preferences_directory(), directory)


def render_workspace_selector() -> None:
    """Render the sidebar's workspace selector, and a warning if the requested workspace is not available."""
    _deselect_deleted_workspace()
    labels = build_workspace_labels(*_get_launch_directories())
    if get_selected_directory() not in labels:
        labels = build_workspace_labels(*_get_launch_directories(), get_selected_directory())
    with st.sidebar:
        selected_directory = st.selectbox(
            "Workspace", labels, list(labels).index(get_selected_directory()), format_func=labels.__getitem__
        )
        if selected_directory != get_selected_directory():
            switch_workspace(selected_directory)
            st.rerun()
        write_to_url(get_selected_directory())
    if st.session_state.pop("unknown workspace", False):
        st.warning("The workspace in this link is not available, so another is open.", icon=":material/link_off:")


def _deselect_deleted_workspace() -> None:
    """Select the default workspace if another session deleted the selected one, which opening would create again."""
    directory, default_directory = get_selected_directory(), get_default_workspace_path()
    if directory not in (default_directory, *_get_launch_directories()) and not (directory / DATABASE_FILE).exists():
        switch_workspace(default_directory)
        st.session_state["unknown workspace"] = True


def schedule_precompute() -> None:
    """Start a precompute job once per version of the data and the models, except in a public demo."""
    if not get_public_demo_directory():
        workspace = get_current_workspace()
        _start_precompute_once(
            workspace, workspace.version, [(model.id, model.is_pinned) for model in list_saved_models(workspace)]
        )


@st.cache_resource(show_spinner=False, max_entries=20)
def _start_precompute_once(_workspace: Workspace, version: str, model_states: object) -> None:
    """`version` and `model_states` are the cache key; Streamlit does not hash `_workspace`."""
    start_precompute_job(_workspace)


def check_demo_quota(added_bytes: int = 0) -> None:
    """In a public demo, raise `UserError` if `added_bytes` would exceed the session's quota."""
    if get_public_demo_directory():
        check_session_quota(get_data_directory(), added_bytes)
