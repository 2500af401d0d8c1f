"""The audience that is selected once in the sidebar, and that analysis and prediction pages narrow to.

A page narrows by calling `get_member_set` or `narrow_rows`. The first call renders the notice above the page, so the
notice appears exactly on the pages that apply the audience.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.datasets.member_sets import create_member_set, select_member_rows
from core.errors import InsufficientDataError
from core.formatting import format_count
from core.storage.audiences import read_audience_rules
from core.storage.workspace import Workspace
from pages.components.text import escape_markdown
from pages.components.url_state import bind_to_url

AUDIENCE_PARAMETER = "audience"
_STATE_KEY = "audience scope"


@dataclass
class _ScopeState:
    """The selected audience during one script run."""

    name: str
    notice_container: DeltaGenerator
    is_applied: bool = False
    member_set: str | None = None


@contextmanager
def apply_audience_scope(workspace: Workspace, selector_container: DeltaGenerator) -> Iterator[None]:
    """Render the audience selector in `selector_container`, and above the block's page, whether it is narrowed."""
    st.session_state.pop(_STATE_KEY, None)
    name = _render_selector(workspace, selector_container)
    notice_container = st.container()
    if name is None:
        yield
        return
    state = st.session_state[_STATE_KEY] = _ScopeState(name, notice_container)
    yield
    if not state.is_applied:
        notice_container.caption(f":gray-badge[:material/filter_alt_off: Not narrowed to “{escape_markdown(name)}”]")


def get_selected_audience_name() -> str | None:
    """Return the name of the audience in the sidebar, without marking the page as narrowed."""
    state: _ScopeState | None = st.session_state.get(_STATE_KEY)
    return state.name if state else None


def get_applied_audience_name() -> str | None:
    """Return the name of the selected audience if the current page has narrowed to it, and otherwise None."""
    state: _ScopeState | None = st.session_state.get(_STATE_KEY)
    return state.name if state and state.is_applied else None


def get_member_set(workspace: Workspace) -> str | None:
    """Return the member set of the selected audience, or None for everyone, and mark the page as narrowed.

    Call it while the page renders, not in a deferred download, which has no session.
    Raises `InsufficientDataError` if the audience is empty or needs a model that is not trained.
    """
    state: _ScopeState | None = st.session_state.get(_STATE_KEY)
    if state is None:
        return None
    if state.member_set is None:
        from core.audiences.tables import find_audience_rule, get_audience_members  # Imports most features.

        members = get_audience_members(workspace, find_audience_rule(workspace, state.name))
        if members.empty:
            raise InsufficientDataError(
                f"The audience {state.name} has no members now. Clear it in the sidebar, or choose another."
            )
        state.member_set, state.is_applied = create_member_set(members), True
        state.notice_container.markdown(
            f":blue-badge[:material/filter_alt: Only “{escape_markdown(state.name)}”] "
            f"{format_count(len(members), 'customer')}. Clear the audience in the sidebar to see everyone."
        )
    return state.member_set


def narrow_rows(workspace: Workspace, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `frame` whose `customer_id` is in the selected audience, or all if none is selected."""
    return select_member_rows(frame, get_member_set(workspace))


def _render_selector(workspace: Workspace, container: DeltaGenerator) -> str | None:
    """Return the name of the selected audience. The selector is omitted if `workspace` has no audiences."""
    names, linked_name = list(read_audience_rules(workspace)), st.query_params.get(AUDIENCE_PARAMETER)
    if linked_name and linked_name not in names and AUDIENCE_PARAMETER not in st.session_state:
        st.warning(f"There is no audience called {escape_markdown(linked_name)} here, so everyone is shown.")
    if not names:
        return None
    with container:
        return st.selectbox(
            "Audience",
            names,
            index=None,
            placeholder="Everyone",
            help="Narrows the analysis and prediction pages to one saved audience.",
            **bind_to_url(AUDIENCE_PARAMETER),
        )
