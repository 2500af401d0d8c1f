"""Page text. Streamlit renders labels as Markdown, so user text and `$` must be escaped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.components.masking import mask_text

PAGE_TITLE_KEY = "page title"
"""The session state key of the title that the page links already show."""
_HEADLINE_CONTAINERS: ContextVar[list[DeltaGenerator] | None] = ContextVar("headline containers", default=None)


def escape_markdown(text: object) -> str:
    """Return `text` on one line, masked while presenting, and escaped so that Markdown renders it literally."""
    escaped = re.sub(r"([\\`*_{}\[\]()<>#+\-!|~$&=])", r"\\\1", mask_text(" ".join(str(text).split())))
    # Escapes do not stop emoji codes, bare links or numbered lists; a word joiner does.
    return re.sub(r"(:(?=\S)|@|(?<=www)(?=\.)|^\d+(?=\. ))", "\\1\u2060", escaped)


def render_page_header(page: str, headline: str, detail: str | None = None) -> None:
    """Render a one-sentence `headline` and an optional `detail`, under the `page` name unless the links show it."""
    if page != st.session_state.get(PAGE_TITLE_KEY):
        st.caption(page.upper())
    render_headline(headline, detail)


def render_headline(headline: str, detail: str | None = None) -> None:
    """Render the page's `headline` and optional `detail`."""
    st.header(escape_markdown(headline), anchor=False)
    if detail:
        st.markdown(escape_markdown(detail))


def render_section_header(headline: str, detail: str | None = None) -> None:
    """Render the `headline` and optional `detail` of a tab or card. See also `promote_section_header`."""
    if pending_containers := _HEADLINE_CONTAINERS.get():
        with pending_containers.pop():
            render_headline(headline, detail)
        return
    st.subheader(escape_markdown(headline), anchor=False)
    if detail:
        st.caption(escape_markdown(detail))


@contextmanager
def promote_section_header(container: DeltaGenerator) -> Iterator[list[DeltaGenerator]]:
    """Render the block's first section header as the page's headline, in `container`.

    Yields a list that contains `container` until it has been used.
    """
    pending_containers = [container]
    token = _HEADLINE_CONTAINERS.set(pending_containers)
    try:
        yield pending_containers
    finally:
        _HEADLINE_CONTAINERS.reset(token)
