"""Empty states for pages whose input tables are missing."""

import streamlit as st

from core.ingest.templates import get_template
from core.storage.workspace import Workspace
from pages.components.demos import render_demo_buttons
from pages.components.navigation import get_page
from pages.components.text import render_page_header

TABLE_DESCRIPTIONS = {
    "transactions": "one row for each purchase: who bought, when, for how much, and ideally what",
    "customers": "one row for each customer, with contact details and anything else you know",
    "products": "one row for each product, with its name and category",
    "families": "one row for each member of a family",
    "activities": "one row for each store event or visit that a customer attended",
    "events": "one row for each page view, basket addition, email open or click",
    "experiments": "one row for each person in a randomised test: their arm, and what they bought or spent",
}


def render_template_button(kind: str) -> None:
    """Render a button that downloads the CSV template of the table `kind`."""
    st.download_button(
        f"Template for {kind}", get_template(kind), f"{kind}.csv", icon=":material/download:", on_click="ignore"
    )


def require_tables(workspace: Workspace, *kinds: str) -> None:
    """If `workspace` lacks one of `kinds`, render what to add and stop the page."""
    for kind in kinds:
        if not workspace.has_table(kind):
            render_page_header(
                "Data needed", f"Add your {kind} to see this page", f"The file has {TABLE_DESCRIPTIONS[kind]}."
            )
            with st.container(horizontal=True):
                if st.button("Upload a file", type="primary", icon=":material/upload_file:"):
                    st.switch_page(get_page("data"))
                render_template_button(kind)
            st.markdown("Or look around with a demo first:")
            render_demo_buttons()
            st.stop()


def require_any_table(workspace: Workspace, *kinds: str) -> None:
    """If `workspace` has none of `kinds`, ask for the first and stop the page."""
    if not any(map(workspace.has_table, kinds)):
        require_tables(workspace, kinds[0])
