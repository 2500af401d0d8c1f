"""The control that renames a persona or a journey cluster, or finds the groups again."""

from collections.abc import Callable

import streamlit as st

from core.errors import UserError
from pages.components.text import escape_markdown


def render_rename_control(name: str, rename_group: Callable[[str], None], refit_groups: Callable[[], None]) -> None:
    """Render a form that passes a new name for the group `name` to `rename_group`, and a button for `refit_groups`."""
    with st.popover("Rename", icon=":material/edit:"), st.form(f"rename {name}", border=False):
        new_name = st.text_input("New name", name)
        st.caption("Saved audiences follow the group. Leave it empty for the automatic name.")
        if st.form_submit_button("Save the name", type="primary"):
            try:
                rename_group(new_name)
            except UserError as error:
                st.error(escape_markdown(error))
            else:
                st.rerun()
    with st.popover("Regroup", icon=":material/refresh:"):
        st.caption(
            "Groups stay the same after an import. Regroup if your range or customers have changed a lot. "
            "Names and saved audiences pass to the new group that has most of their people."
        )
        if st.button("Find the groups again"):
            refit_groups()
            st.rerun()
