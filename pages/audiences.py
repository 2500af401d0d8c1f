"""The Audiences page: saved and ready-made audiences, the audience builder, and customer properties."""

from functools import partial

import streamlit as st

from core.audiences.drafts import DraftNode
from core.audiences.rules import MAX_AUDIENCE_NAME_LENGTH, AudienceRule
from core.audiences.service import delete_audience, find_unused_name, rename_audience
from core.audiences.tables import Audience, get_audience_members, list_audiences
from core.audiences.tables.descriptions import describe_audience, list_templates
from core.audiences.tables.members import is_fixed_list, summarize_audience
from core.audiences.tables.models import MissingModelError
from core.audiences.tables.population import require_people
from core.datasets.contact_status import add_contact_columns
from core.errors import DamagedFileError, UserError
from core.formatting import format_count, format_money
from core.storage.workspace import Workspace
from pages.components.audiences import PLAN_AUDIENCE_STATE_KEY, AudienceDraft, get_draft_key
from pages.components.empty_state import require_any_table
from pages.components.masking import pseudonymize_value
from pages.components.navigation import get_page
from pages.components.tables import render_download
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.tabs.audience_builder import rename_audience_selections, render_builder
from pages.tabs.customer_properties import render_customer_properties


def render_page(workspace: Workspace) -> None:
    """Render the audience that is being edited, or else the audiences of `workspace`."""
    require_any_table(workspace, "transactions", "events")
    require_people(workspace)
    if draft := st.session_state.get(get_draft_key(workspace)):
        render_builder(workspace, draft)
        return
    audiences = list_audiences(workspace)
    render_summary = partial(
        render_page_header,
        "Audiences",
        f"You have {format_count(len(audiences), 'saved audience')}" if audiences else "Build your first audience",
        "Select people by what they bought, did or are predicted to do. An audience follows your data as it changes.",
    )
    header = TabHeader(st.container(), render_summary)
    if st.button("New audience", type="primary", icon=":material/add:"):
        first_condition = DraftNode("purchases" if workspace.has_table("transactions") else "events")
        root = DraftNode("all", children=[first_condition])
        _open_draft(workspace, AudienceDraft(find_unused_name(workspace, "New audience"), root))
    tabs = {"Saved": lambda: _render_saved_audiences(workspace, audiences)} if audiences else {}
    tabs["Ready-made"] = lambda: _render_templates(workspace, has_header=bool(audiences))
    tabs["Customer properties"] = lambda: render_customer_properties(workspace)
    render_tabs("audiences", tabs, header)


def _open_draft(workspace: Workspace, draft: AudienceDraft) -> None:
    st.session_state[get_draft_key(workspace)] = draft
    st.session_state.pop("audiences tab", None)
    st.rerun()


def _render_overview(workspace: Workspace, name: str, rule: AudienceRule) -> bool:
    """Render `name` with the size and sentence of `rule`. Return whether `rule` could be evaluated."""
    try:
        summary = summarize_audience(workspace, rule)
        parts = [summary.describe_size()]
        parts += [] if summary.revenue is None else [f"{format_money(summary.revenue, workspace.currency)} spent"]
        status = " · ".join(parts + (["a fixed list"] if is_fixed_list(workspace, rule) else []))
    except DamagedFileError:
        raise
    except MissingModelError:
        summary, status = None, "It needs a model. Open it to train one."
    except UserError as error:
        summary, status = None, str(error)
    st.markdown(f"**{escape_markdown(name)}**  \n{escape_markdown(status)}")
    st.caption(escape_markdown(describe_audience(workspace, rule, pseudonymize_value)))
    return summary is not None


def _render_saved_audiences(workspace: Workspace, audiences: list[Audience]) -> None:
    for audience in reversed(audiences):
        with st.container(border=True):
            is_available = _render_overview(workspace, audience.name, audience.rule)
            with st.container(horizontal=True):
                if is_available:
                    _render_use_buttons(workspace, audience)
                _render_edit_buttons(workspace, audience)


def _render_use_buttons(workspace: Workspace, audience: Audience) -> None:
    if st.button("Plan a campaign", key=f"plan {audience.name}", icon=":material/campaign:"):
        st.session_state[PLAN_AUDIENCE_STATE_KEY] = audience.name
        st.switch_page(get_page("campaigns"))
    if st.button("Compare", key=f"compare {audience.name}", icon=":material/compare_arrows:"):
        st.switch_page(get_page("compare"), query_params={"name": audience.name})
    render_download(
        lambda: add_contact_columns(workspace, get_audience_members(workspace, audience.rule).to_frame()),
        f"audience {audience.name}",
    )


def _render_edit_buttons(workspace: Workspace, audience: Audience) -> None:
    name = audience.name
    if st.button("Edit", key=f"edit {name}", icon=":material/edit:"):
        _open_draft(workspace, AudienceDraft(name, DraftNode.from_rule(audience.rule), previous_name=name))
    if st.button("Copy", key=f"copy {name}", icon=":material/content_copy:"):
        copy_name = find_unused_name(workspace, f"Copy of {name}")
        _open_draft(workspace, AudienceDraft(copy_name, DraftNode.from_rule(audience.rule)))
    with st.popover("Rename", key=f"rename menu {name}"), st.form(f"rename {name}", border=False):
        new_name = st.text_input("New name", name, MAX_AUDIENCE_NAME_LENGTH, f"new name {name}")
        if st.form_submit_button("Rename it", type="primary", key=f"confirm rename {name}"):
            try:
                rename_audience_selections(workspace, name, rename_audience(workspace, name, new_name))
                st.rerun()
            except UserError as error:
                st.error(escape_markdown(error))
    with st.popover("Delete", key=f"delete menu {name}"):
        st.markdown(f"Delete **{escape_markdown(name)}**? This cannot be undone. The customers themselves stay.")
        if st.button("Delete it", key=f"confirm delete {name}", type="primary", icon=":material/delete:"):
            try:
                delete_audience(workspace, name)
                st.rerun()
            except UserError as error:
                st.error(escape_markdown(error))


def _render_templates(workspace: Workspace, *, has_header: bool) -> None:
    if has_header:
        render_section_header("Start from a ready-made audience", "You can change its conditions before you save it.")
    for template in list_templates(workspace):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap="xsmall"):
                _render_overview(workspace, template.name, template.rule)
            st.caption(template.advice, width=260)
            if st.button("Use this", key=f"template {template.name}", icon=":material/edit:"):
                name = find_unused_name(workspace, template.name)
                _open_draft(workspace, AudienceDraft(name, DraftNode.from_rule(template.rule)))
