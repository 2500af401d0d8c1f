"""The sidebar's layout."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.config import get_public_demo_directory
from pages.components.demos import render_demo_shortcuts, switch_to_demo
from pages.components.masking import load_masking_state, render_presenting_toggle
from pages.components.page_links import render_destination_links
from pages.components.workspace import render_workspace_selector
from pages.components.workspace_menu import render_workspace_menu


def render_sidebar(page_title: str) -> DeltaGenerator:
    """Render the sidebar of the page `page_title`, and return the container for the audience selector."""
    load_masking_state()
    render_workspace_selector()
    with st.sidebar:
        audience_container = st.container()
        render_destination_links(page_title)
        with st.container(gap="xxsmall"):
            render_presenting_toggle()
            render_workspace_menu()
            demo_key = render_demo_shortcuts()
        if get_public_demo_directory():
            st.caption("A public demo. What you add is yours alone, and is deleted soon after you leave or reload.")
    if demo_key:
        switch_to_demo(demo_key)
    return audience_container
