"""Buttons that open a demo workspace."""

import streamlit as st

from core import demo
from core.demo.training import start_demo_training
from pages.components.workspace import check_demo_quota, switch_workspace


def render_demo_buttons() -> None:
    """Render one card per demo, with a button that opens it."""
    for column, (key, demo_spec) in zip(st.columns(len(demo.DEMOS)), demo.DEMOS.items(), strict=True):
        with column.container(border=True, height="stretch"):
            st.markdown(f"**{demo_spec.name}**")
            st.caption(demo_spec.description)
            if st.button(f"Open the {key} demo", icon=":material/play_arrow:"):
                switch_to_demo(key)


def render_demo_shortcuts() -> str | None:
    """Render one row with a button per demo, and return the key of the clicked demo."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Demos", width="content")
        clicked_keys = [key for key in demo.DEMOS if st.button(key.capitalize(), f"demo {key}", type="tertiary")]
    return next(iter(clicked_keys), None)


def switch_to_demo(key: str) -> None:
    """Open the demo `key`, start training its missing models, and rerun."""
    check_demo_quota()
    with st.spinner("Setting up the demo…"):
        workspace = demo.open_demo(key)
        start_demo_training(workspace)
        switch_workspace(workspace.path)
    st.rerun()
