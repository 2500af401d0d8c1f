"""Widgets that download a customer list, save it as an audience, or open it in the audience builder."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from core.audiences.conditions import AttributeCondition, RankedCondition, get_condition
from core.audiences.drafts import DraftNode
from core.audiences.rules import MAX_AUDIENCE_NAME_LENGTH, AudienceRule, build_reference
from core.datasets.contact_status import add_contact_columns
from core.errors import UserError
from core.formatting import format_people
from core.storage.workspace import Workspace
from pages.components.navigation import get_page
from pages.components.scope import get_applied_audience_name
from pages.components.tables import render_download
from pages.components.text import escape_markdown

PLAN_AUDIENCE_STATE_KEY = "selected campaign audience"
"""The session state key of the audience that is selected on the Campaigns page."""


@dataclass
class AudienceDraft:
    """The audience that is open in the builder."""

    name: str
    root: DraftNode
    previous_name: str | None = None
    """The saved audience that it replaces."""


def get_draft_key(workspace: Workspace) -> str:
    """Return the session state key of the `AudienceDraft` of `workspace`."""
    return f"audience draft {workspace.path}"


def open_builder(workspace: Workspace, name: str, rule: AudienceRule, previous_name: str | None = None) -> None:
    """Switch to the audience builder with `rule`. Saving it there replaces the audience `previous_name`."""
    st.session_state[get_draft_key(workspace)] = AudienceDraft(name, DraftNode.from_rule(rule), previous_name)
    st.switch_page(get_page("audiences"))


def render_save_audience(workspace: Workspace, default_name: str, definition: AudienceRule | pd.Series) -> None:
    """Render a form that saves or edits `definition`, a rule or a fixed list of customer ids, as an audience.

    On a page that is narrowed to an audience, a rule is combined with that audience.
    """
    with st.popover("Save as audience", icon=":material/group_add:"), st.form(f"audience {default_name}", border=False):
        name = st.text_input("Audience name", default_name[:MAX_AUDIENCE_NAME_LENGTH])
        if isinstance(definition, AudienceRule):
            definition = _render_threshold(definition)
            if scope_name := get_applied_audience_name():
                definition = AudienceRule(type="all", children=[build_reference(scope_name), definition])
            st.caption("Its members are updated with each import.")
        else:
            st.caption("It keeps these very people.")
        with st.container(horizontal=True):
            is_saved = st.form_submit_button("Save the audience", type="primary")
            is_edited = st.form_submit_button("Edit the rule", icon=":material/edit:")
        if is_saved or is_edited:
            try:
                _submit_audience(workspace, name, definition, is_edited)
            except UserError as error:
                st.error(escape_markdown(error))


def _render_threshold(rule: AudienceRule) -> AudienceRule:
    """Return `rule`, with the share that the user selects if it is the top of a ranked list."""
    match get_condition(rule):
        case RankedCondition() as condition:
            top_share = condition.get_top_share()
        case AttributeCondition(top_share=float() as top_share):
            pass
        case _:
            return rule
    percentage = st.number_input(
        "Top % of the list",
        0.01,
        100.0,
        100.0 * top_share,
        5.0,
        "%g",
        help="A share of the whole ranked list, before it is narrowed to an audience.",
    )
    return rule.model_copy(update={"parameters": rule.parameters | {"top_share": round(percentage / 100, 6)}})


def _submit_audience(workspace: Workspace, name: str, definition: AudienceRule | pd.Series, is_edited: bool) -> None:
    # Imported here, because they import most features.
    from core.audiences.service import create_narrowed_list_rule, save_audience
    from core.audiences.tables import get_audience_members

    if not isinstance(definition, AudienceRule):
        definition = create_narrowed_list_rule(workspace, definition, get_applied_audience_name())
    if is_edited:
        open_builder(workspace, name, definition)
    if (members := get_audience_members(workspace, definition)).empty:
        raise UserError("Nobody is in this audience, so it was not saved. Edit the rule to widen it.")
    save_audience(workspace, name, definition)
    st.success(f"Saved, with {format_people(len(members))}. You can plan for it on the Campaigns page.")


def render_list_actions(
    workspace: Workspace, customers: pd.DataFrame, name: str, rule: AudienceRule | None = None
) -> None:
    """Render download and save buttons for `customers`. Without a `rule`, the audience is a fixed list."""
    with st.container(horizontal=True):
        render_download(lambda: add_contact_columns(workspace, customers), name, "Download the list")
        render_save_audience(workspace, name, rule or customers["customer_id"])
