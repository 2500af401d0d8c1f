"""The two levels of navigation: destinations in the sidebar, and the current destination's pages above the page."""

import streamlit as st

from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace
from pages.components.navigation import SECTIONS, get_page
from pages.components.responsive import RESPONSIVE_STYLE
from pages.components.text import PAGE_TITLE_KEY, escape_markdown

DESTINATION_HINTS = {
    "Sales": "Forecast, cohorts, products",
    "Customers": "Overlap, impact, Maslow, AIO",
    "Predictions": "Next purchases, CLV, families",
    "Campaigns": "Audiences, A/B tests, results",
    "Satisfaction": "From customers' photos",
}
LINK_LABELS = {"profiles": "Maslow and AIO profiles", "customer": "Find a customer"}
"""By page name, the link labels that differ from the page's title."""
REQUIRED_TABLES = {"journeys": "events", "intent": "events", "families": "families", "faces": "photos"}
"""By page name, the optional table that it needs. Without it, the page's link is last and gray."""
_STYLE = """<style>
.st-key-destinations a p {line-height: 1.2}
.st-key-destinations a p span {font-size: 0.8rem !important; font-weight: 400}
.st-key-destinations a {padding-block: 0.25rem}
.st-key-page-links {border-bottom: 1px solid rgb(128 128 128 / 25%); padding-bottom: 0.6rem}
[data-testid=stMain] h2 {padding-block: 0.25rem 0.5rem}
[data-testid=stMetricLabel] :is(div, p) {white-space: normal}
</style>"""


def render_destination_links(current_title: str) -> None:
    """Render a link per destination. That of the page `current_title` links to that page, which highlights it."""
    st.html(_STYLE + RESPONSIVE_STYLE)
    with st.container(key="destinations", gap="small"):
        for destination, entries in SECTIONS.items():
            name = next((name for name, title, _ in entries if title == current_title), entries[0][0])
            hint = DESTINATION_HINTS.get(destination)
            label = f"{destination}  \n:small[:gray[{hint}]]" if hint else destination
            st.page_link(get_page(name), label=label, icon=f":material/{entries[0][2]}:", width="stretch")


def render_page_links(workspace: Workspace, current_title: str) -> None:
    """Render the links to the pages of the destination that has `current_title`, and the badge of a demo."""
    st.session_state[PAGE_TITLE_KEY] = current_title
    entries = next(entries for entries in SECTIONS.values() if any(title == current_title for _, title, _ in entries))
    missing_tables = {name: kind for name, kind in REQUIRED_TABLES.items() if not workspace.has_table(kind)}
    with st.container(horizontal=True, vertical_alignment="center", key="page-links"):
        for name, title, _ in sorted(entries, key=lambda entry: entry[0] in missing_tables):
            label = LINK_LABELS.get(name, title)
            if kind := missing_tables.get(name):
                st.page_link(get_page(name), label=f":gray[{label}]", icon=":material/add:", help=f"Needs {kind} data")
            else:
                st.page_link(get_page(name), label=label)
        if origin := DEMO_ORIGIN.get(workspace):
            st.space("stretch")
            source = escape_markdown(origin.partition(":")[0])
            st.caption(
                f":orange-badge[:material/science: Demo] {source}", help=escape_markdown(origin), width="content"
            )
