"""The Campaigns page: the automatic plan, the composer, and every stored plan with its downloads."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.campaigns.config import GOALS, MONEY_FIELDS, CampaignConfig
from core.campaigns.service import (
    find_stored_plan,
    get_campaign_config,
    needs_consent_confirmation,
    propose_plan,
    validate_audience,
)
from core.campaigns.tables.gift_response import get_gift_responsiveness
from core.campaigns.tables.offer_terms import format_plan_label, get_plan_name
from core.campaigns.tables.plans import (
    PLAN_COLUMNS,
    get_plan_table,
    get_plan_totals,
)
from core.campaigns.tables.responsiveness import RESPONDER_COLUMNS, get_responsiveness
from core.datasets.contact_status import add_contact_columns
from core.errors import UserError
from core.formatting import format_count, format_date, format_people
from core.runtime.amounts import has_amounts
from core.storage.plans import Plan, delete_plan, list_plans, mark_plan_exported
from core.storage.workspace import Workspace
from pages.components.empty_state import require_any_table
from pages.components.errors import report_errors
from pages.components.evaluation import render_evaluation_summary
from pages.components.plan_inputs import CONSENT_LABEL, render_audience_selector, render_config_input
from pages.components.plan_summary import render_plan_summary
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.tabs.campaign_composer import render_composer
from pages.tabs.plan_export import LAUNCHED_PLAN_KEY, render_export_tab

AUTOMATIC_VIEW, COMPOSE_VIEW, PLANS_VIEW = "Automatic plan", "Compose", "All plans"
VIEW_KEY, SAVED_PLAN_KEY, SELECTED_PLAN_KEY = "view", "saved plan", "selected plan"
DISPLAYED_OFFER_COLUMNS = ["customer_id", "item_name", "offer", "channel", "send_time", "holdout", "reason"]
METHOD_DESCRIPTION = """
Each person gets the first goal that suits them: a basket left in the last week, winning back someone who is
overdue or lapsed, a refill that is due, a second order from a one-time buyer, something new for an active one, or a
first purchase. Their product comes from whichever models you have trained, and their send time from when they are
usually active.

Only people with marketing consent are included, never anyone who unsubscribed, and one for each household.
Those who never open your emails are marked for ads. No offer is for Health, Credit or Gambling, or rests on a face.

The less likely someone is to buy anyway, the larger their discount, up to your ceiling and down to your margin floor.
If that would cost more than your budget, all discounts shrink together. Someone who has responded clearly better to
gifts and samples than to discounts gets a gift instead.

A campaign that you compose follows the same rules on consent, households and categories, with your own offers.

A random share is held out, and is in no contact file. Comparing with them shows what the campaign really added.
"""


def render_page(workspace: Workspace) -> None:
    """Render the selected view: the automatic plan, the composer or the stored plans."""
    require_any_table(workspace, "transactions", "events")
    header_container = st.container()
    if saved_plan_id := st.session_state.pop(SAVED_PLAN_KEY, None):
        st.session_state[VIEW_KEY], st.session_state[SELECTED_PLAN_KEY] = PLANS_VIEW, saved_plan_id
    views = {AUTOMATIC_VIEW: _render_automatic_plan, COMPOSE_VIEW: _render_composer, PLANS_VIEW: _render_stored_plans}
    view = st.segmented_control(
        "View",
        views,
        default=None if saved_plan_id else AUTOMATIC_VIEW,
        required=True,
        key=VIEW_KEY,
        label_visibility="collapsed",
        bind="query-params",
    )
    views[view or AUTOMATIC_VIEW](workspace, header_container)


def _render_automatic_plan(workspace: Workspace, header_container: DeltaGenerator) -> None:
    config = _render_config_inputs(workspace)
    plan, launched_plan_id = find_stored_plan(workspace, config), st.session_state.pop(LAUNCHED_PLAN_KEY, None)
    if plan is None and launched_plan_id:  # Its frequency cap has already ended, so it is no longer today's plan.
        st.session_state[SAVED_PLAN_KEY] = launched_plan_id
        st.rerun()
    if plan is None:
        with header_container:
            render_page_header(
                "Campaigns",
                "One click finds the right offer for each person",
                "Nothing is sent: you get files for the tools that you already use.",
            )
        _render_propose_button(workspace, config)
    else:
        _render_plan_tabs(workspace, plan, header_container)


def _render_composer(workspace: Workspace, header_container: DeltaGenerator) -> None:
    with header_container:
        render_page_header("Campaigns", "Design your own campaign, and see its cost before you send it")
    if plan := render_composer(workspace):
        st.session_state[SAVED_PLAN_KEY] = plan.id
        st.rerun()


def _render_stored_plans(workspace: Workspace, header_container: DeltaGenerator) -> None:
    st.session_state.pop(LAUNCHED_PLAN_KEY, None)
    plans = {plan.id: plan for plan in list_plans(workspace)}
    if not plans:
        with header_container:
            render_page_header("Campaigns", "There are no plans yet", "Propose or compose one, and it appears here.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # A label must not change with the launch date, or the selection would be reset.
        labels = {
            plan.id: f"{format_plan_label(plan)}, made on {format_date(plan.proposed_at.astimezone())}"
            for plan in plans.values()
        }
        plan = plans[st.selectbox("Plan", plans, format_func=labels.__getitem__, key=SELECTED_PLAN_KEY, width=560)]
        if plan.launched_on:
            st.badge("Launched", color="green")
        elif not plan.is_exported:
            with st.popover("Delete", icon=":material/delete:"), report_errors():
                if st.button("Delete this plan", type="primary"):
                    delete_plan(workspace, plan)
                    st.rerun()
    _render_plan_tabs(workspace, plan, header_container)


def _render_plan_tabs(workspace: Workspace, plan: Plan, header_container: DeltaGenerator) -> None:
    tabs: dict[str, Callable[[], object]] = {
        "The plan": partial(render_plan_summary, workspace, plan),
        "People": partial(_render_offers_tab, workspace, plan),
        "Export and launch": partial(render_export_tab, workspace, plan),
        "Who responds": partial(_render_responsiveness_tab, workspace),
        "Method": partial(st.markdown, METHOD_DESCRIPTION),
    }
    render_tabs("campaigns", tabs, TabHeader(header_container, partial(_render_header, workspace, plan)))


def _render_header(workspace: Workspace, plan: Plan) -> None:
    if (totals := get_plan_totals(workspace, plan)).campaign_count:
        subject = format_count(totals.campaign_count, "offer" if plan.is_composed else "campaign")
        subject = f"{get_plan_name(plan)}: {subject}" if plan.is_composed else subject
        render_page_header(
            "Campaigns",
            f"{subject} for {format_people(totals.recipient_count)}, from {format_date(plan.send_date)}",
            f"Another {totals.holdout_count:,} are held out, to prove what the offers add.",
        )
    else:
        render_page_header("Campaigns", "There is no one to contact under these rules today")


def _render_config_inputs(workspace: Workspace) -> CampaignConfig:
    saved_config = get_campaign_config(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        audience = render_audience_selector(workspace, saved_config.audience)
        with st.popover("Budget and rules", icon=":material/tune:"):
            goals = st.pills(
                "Goals", GOALS, selection_mode="multi", default=saved_config.goals, format_func=GOALS.__getitem__
            )
            values, layout_columns = {}, st.columns(2)
            omitted_fields = ("goals", "audience") if has_amounts(workspace) else ("goals", "audience", *MONEY_FIELDS)
            numeric_fields = [name for name in CampaignConfig.model_fields if name not in omitted_fields]
            for index, name in enumerate(numeric_fields):
                with layout_columns[index % 2]:
                    values[name] = render_config_input(name, getattr(saved_config, name))
    return CampaignConfig(audience=audience, goals=goals, **values)


def _render_propose_button(workspace: Workspace, config: CampaignConfig) -> None:
    try:
        validate_audience(workspace, config)
    except UserError as error:
        st.warning(escape_markdown(error), icon=":material/warning:")
        return
    needs_confirmation = needs_consent_confirmation(workspace)
    is_confirmed = needs_confirmation and st.checkbox(CONSENT_LABEL)
    is_disabled = needs_confirmation and not is_confirmed
    if st.button("Propose today's campaigns", type="primary", icon=":material/campaign:", disabled=is_disabled):
        with st.spinner("Finding the right offer for each person…"):
            propose_plan(workspace, config, is_opt_in_confirmed=is_confirmed)
        st.rerun()


def _render_offers_tab(workspace: Workspace, plan: Plan) -> None:
    def export_plan_table() -> pd.DataFrame:
        mark_plan_exported(workspace, plan)
        return get_plan_table(workspace, plan)

    offers = get_plan_table(workspace, plan)
    render_section_header("Who gets which offer, and why", "People who are held out get nothing.")
    campaigns = [None, *offers["campaign"].unique()]
    if campaign := st.selectbox("Campaign", campaigns, format_func=lambda name: name or "All", width=420):
        offers = offers[offers["campaign"] == campaign]
    render_table(offers[DISPLAYED_OFFER_COLUMNS], PLAN_COLUMNS)
    render_download(export_plan_table, "campaigns", "The whole plan")
    st.caption("People who are held out, or may no longer be contacted, have no email address in it.")


def _render_responsiveness_tab(workspace: Workspace) -> None:
    estimates = {"discounts": get_responsiveness(workspace), "gifts and samples": get_gift_responsiveness(workspace)}
    for subject, responsiveness in estimates.items():
        responders = responsiveness.list_responders()
        headline = f"{format_people(len(responders))} respond to {subject} well above the average"
        render_section_header(
            headline if len(responders) else f"No one stands out for {subject}", responsiveness.source_description
        )
        if responsiveness.evaluation:
            render_evaluation_summary(responsiveness.evaluation)
        if len(responders):
            render_table(responders, RESPONDER_COLUMNS, height=300)
            render_download(partial(add_contact_columns, workspace, responders), f"responders to {subject}")
