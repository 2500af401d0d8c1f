"""The form that composes a campaign, with its estimates."""

from datetime import timedelta
from string import ascii_uppercase
from typing import Any

import streamlit as st

from core import clock
from core.campaigns.config import CampaignConfig
from core.campaigns.design import (
    GIFT_TYPES,
    MAX_ARM_COUNT,
    MAX_ITEM_COUNT,
    MAX_NAME_LENGTH,
    MAX_PERCENT,
    OFFER_TYPES,
    CampaignDesign,
    Offer,
)
from core.campaigns.service import (
    confirm_opt_in,
    draft_composed_plan,
    get_campaign_config,
    needs_consent_confirmation,
    save_draft,
)
from core.campaigns.tables.recipients import get_offerable_products
from core.formatting import format_people, get_currency_symbol
from core.storage.plans import MAX_LAUNCH_LEAD_DAYS, Plan
from core.storage.workspace import Workspace
from pages.components.errors import report_errors
from pages.components.plan_inputs import CONSENT_LABEL, render_audience_selector, render_config_input
from pages.components.plan_summary import render_plan_summary
from pages.components.text import render_section_header

MAX_PRODUCT_OPTIONS = 5000
"""Further products are entered by code or name."""
DEFAULT_PERCENT, DEFAULT_AMOUNT = 10, 5.0


def render_composer(workspace: Workspace) -> Plan | None:
    """Render the form and its estimates. Return the plan if the user saved it in this run."""
    with report_errors():
        design, config = _render_form(workspace)
        if needs_consent_confirmation(workspace):
            if not st.checkbox(CONSENT_LABEL, key="composer consent"):
                return None
            confirm_opt_in(workspace)
        with st.spinner("Estimating the cost and the lift…"):
            draft = draft_composed_plan(workspace, design, config)
        holdout_count = int(draft.offers["holdout"].sum())
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            render_section_header(
                f"{format_people(len(draft.offers) - holdout_count)} get an offer, and {holdout_count:,} are held out"
            )
            is_saved = st.button("Save the campaign", type="primary", icon=":material/campaign:")
        if is_saved:
            return save_draft(workspace, draft)
        render_plan_summary(workspace, draft)
    return None


def _build_widget_options(workspace: Workspace, name: str) -> dict[str, Any]:
    """Return the options that keep a widget's value, for `workspace`, while another view or page is open."""
    return {"key": f"composer {workspace.path.name} {name}", "persist_state": "session"}


def _render_form(workspace: Workspace) -> tuple[CampaignDesign, CampaignConfig]:
    saved_config, today = get_campaign_config(workspace), clock.get_current_date()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", "My campaign", MAX_NAME_LENGTH, width=240, **_build_widget_options(workspace, "name")
        )
        values: dict[str, Any] = {"audience": render_audience_selector(workspace, saved_config.audience)}
        latest_date = today + timedelta(MAX_LAUNCH_LEAD_DAYS)
        send_date = st.date_input(
            "Send on", today, today, latest_date, width=140, **_build_widget_options(workspace, f"date {today}")
        )
        values["offer_days"] = render_config_input(
            "offer_days", saved_config.offer_days, width=170, **_build_widget_options(workspace, "days")
        )
    items = _render_product_selector(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        arm_count = st.segmented_control(
            "Offers to compare",
            range(1, MAX_ARM_COUNT + 1),
            default=1,
            required=True,
            format_func=lambda count: "/".join(ascii_uppercase[:count]) if count > 1 else "One offer",
            help="People are split evenly and at random between these arms.",
            **_build_widget_options(workspace, "arm count"),
        )
        values["holdout_share"] = render_config_input(
            "holdout_share", saved_config.holdout_share, width=240, **_build_widget_options(workspace, "holdout")
        )
    arms = []
    for index, column in enumerate(st.columns(max(arm_count, 2))[:arm_count]):
        with column.container(border=True, height="stretch", horizontal=True):
            arms.append(_render_offer(workspace, index))
    config = CampaignConfig.model_validate(dict(saved_config) | values)
    return CampaignDesign(name=name, send_date=send_date, arms=arms, items=items), config


def _render_product_selector(workspace: Workspace) -> list[str]:
    products = get_offerable_products(workspace)
    if products.empty:
        return []
    labels = products.head(MAX_PRODUCT_OPTIONS).to_dict()
    return st.multiselect(
        "Products",
        labels,
        format_func=lambda item: labels.get(item, item),
        max_selections=MAX_ITEM_COUNT,
        placeholder="None: the offer is for the whole order",
        accept_new_options=len(products) > MAX_PRODUCT_OPTIONS,
        help="With several, each person gets the one that they are most likely to buy. A discount applies to it only.",
        **_build_widget_options(workspace, "products"),
    )


def _render_offer(workspace: Workspace, index: int) -> Offer:
    letter, symbol = ascii_uppercase[index], get_currency_symbol(workspace.currency).strip()
    offer_type = st.selectbox(
        f"Offer {letter}", OFFER_TYPES, 0, OFFER_TYPES.__getitem__, **_build_widget_options(workspace, f"{letter} type")
    )
    options, value, gift = _build_widget_options(workspace, f"{letter} {offer_type}"), 0.0, ""
    if offer_type == "percent":
        value = st.number_input("Percent", 1, MAX_PERCENT, DEFAULT_PERCENT + 5 * index, **options)
    elif offer_type != "none":
        label, minimum = ("Amount", 0.01) if offer_type == "amount" else ("Cost to you", 0.0)
        label = f"{label}, {symbol}" if symbol else label
        value = st.number_input(label, minimum, None, DEFAULT_AMOUNT, 1.0, **options)
    if offer_type in GIFT_TYPES:
        gift = st.text_input(
            OFFER_TYPES[offer_type],
            max_chars=200,
            placeholder="A name or product code",
            help="One of your products gets a code that takes its price off. Add anything else to the parcel yourself.",
            **_build_widget_options(workspace, f"{letter} gift name"),
        )
    return Offer(type=offer_type, value=value, gift=gift)
