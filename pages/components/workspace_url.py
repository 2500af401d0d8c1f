"""Keeping a tab's workspace in its URL, so that a reload restores it."""

from collections.abc import Iterable
from pathlib import Path

import streamlit as st

from core.storage.directory import compute_workspace_id
from pages.components.url_state import bind_to_url

WORKSPACE_ID_PARAMETER = "workspace_id"
RETRY_KEY = "workspace URL retry"


def find_linked_directory(directories: Iterable[Path]) -> Path | None:
    """Return the member of `directories` whose ID is in the URL. The URL value is never used as a path."""
    requested_id = st.query_params.get(WORKSPACE_ID_PARAMETER)
    return next((directory for directory in directories if compute_workspace_id(directory) == requested_id), None)


def write_to_url(directory: Path) -> None:
    """Bind the ID of `directory` to the URL through a hidden widget.

    Page navigation drops unbound parameters, and restoring one adds a history entry. The visible selector cannot be
    bound, because Streamlit omits a widget's default value from the URL.
    """
    workspace_id = compute_workspace_id(directory)
    if WORKSPACE_ID_PARAMETER not in st.session_state:
        st.query_params[WORKSPACE_ID_PARAMETER] = (
            workspace_id  # Streamlit does not copy a widget's initial value to the URL.
        )
    st.session_state[WORKSPACE_ID_PARAMETER] = workspace_id
    st.html(f"<style>.st-key-{WORKSPACE_ID_PARAMETER} {{display: none}}</style>")
    st.text_input("Workspace ID", **bind_to_url(WORKSPACE_ID_PARAMETER))
    # On history navigation the restored URL overrides the assigned value; one rerun writes it back.
    is_retry = st.session_state.pop(RETRY_KEY, False)
    if st.query_params.get(WORKSPACE_ID_PARAMETER) != workspace_id and not is_retry:
        st.session_state[RETRY_KEY] = True
        st.rerun()
