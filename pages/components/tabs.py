"""Lazily rendered tabs, with the open one in the URL and its finding as the page's headline."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.errors import InsufficientDataError
from pages.components.text import escape_markdown, promote_section_header, render_headline

TAB_PARAMETER = "tab"
RENAMED_TABS = {"Needs and interests": "Maslow and AIO", "Loyalty": "Loyalty (RFM)", "With and without": "Proof"}
"""The current label for each label that existing links may contain."""
DEFAULT_HEADLINES = {
    "Method": "How these results are calculated",
    "Proof": "How the predictions did on data that the model had not seen",
}


@dataclass(frozen=True)
class TabHeader:
    """The position of a page's headline, and the function that renders the first tab's headline."""

    container: DeltaGenerator
    render_summary: Callable[[], object]


def render_tabs(page: str, tabs: Mapping[str, Callable[[], object]], header: TabHeader | None = None) -> None:
    """Render the labels of `tabs`, and call the open tab's function. `page` prefixes the widget key.

    With `header`, the first section header of any tab but the first becomes the page's headline. A tab without one
    gets its entry in `DEFAULT_HEADLINES`, or else the summary. An `InsufficientDataError` is shown inside its tab.
    """
    labels, key = list(tabs), f"{page} tab"
    linked_label = _open_linked_tab(key, labels)
    containers = st.tabs(labels, key=key, on_change="rerun")
    for label, tab in zip(labels, containers, strict=True):
        if not tab.open:
            continue
        if label != linked_label:
            st.query_params[TAB_PARAMETER] = st.session_state[f"{key} link"] = label
        if header and label == labels[0]:
            with header.container:
                header.render_summary()
        promotion = promote_section_header(header.container) if header and label != labels[0] else nullcontext(None)
        with tab, promotion as pending_containers:
            try:
                tabs[label]()
            except InsufficientDataError as error:
                st.info(escape_markdown(error), icon=":material/info:")
        if header and pending_containers:
            with header.container:
                render_headline(DEFAULT_HEADLINES[label]) if label in DEFAULT_HEADLINES else header.render_summary()


def _open_linked_tab(key: str, labels: list[str]) -> str:
    """Return the label that the URL selects. Open that tab on arrival, and whenever the URL changes, as on Back.

    `bind` is not used: with one parameter name on every page, it would carry the open tab to the next page.
    """
    url_value = st.query_params.get(TAB_PARAMETER, "")
    linked_label = next(label for label in (url_value, RENAMED_TABS.get(url_value, ""), labels[0]) if label in labels)
    if key not in st.session_state or url_value != st.session_state.get(f"{key} link", ""):
        st.session_state[key] = linked_label
    st.session_state[f"{key} link"] = url_value
    return linked_label
