"""The Customer page: one customer's results, their data archive, and erasure."""

from functools import partial

import pandas as pd
import streamlit as st

from core.clv.tables import VALUE_TABLE
from core.datasets.identity import parse_id_list
from core.datasets.sales import GUESTS_ONLY_MESSAGE, has_guest_sales
from core.defaults import INTENT_HORIZON_DAYS, PURCHASE_HORIZON_DAYS, SPEND_GROUP_COUNT
from core.errors import InsufficientDataError
from core.faces.tables.satisfaction import SATISFACTION_TABLE
from core.formatting import format_count, format_date, format_money, format_percent
from core.intent.tables.predictions import BUYERS_TABLE
from core.privacy.service import build_customer_archive, erase_customers
from core.privacy.tables import (
    OFFER_COLUMNS,
    RELATIVE_COLUMNS,
    TIMELINE_COLUMNS,
    compute_customer_rows,
    describe_contact_status,
    get_customer_offers,
    get_customer_percentiles,
    get_customer_timeline,
    get_relatives,
    search_customers,
)
from core.profiles.charts import plot_radar
from core.profiles.personas import NO_PERSONA
from core.profiles.tables.personas import PERSONAS_TABLE
from core.recommendation.tables.lists import PURCHASES_TABLE
from core.runtime.amounts import has_amounts
from core.segments.lifecycle_report import describe_customer_stage
from core.segments.lifecycle_tables import LIFECYCLE_TABLE
from core.segments.tables import RFM_TABLE, SPEND_GROUPS_TABLE
from core.storage.workspace import Workspace
from pages.components.empty_state import require_any_table
from pages.components.errors import report_errors
from pages.components.masking import is_masking_enabled, pseudonymize_value
from pages.components.responsive import create_metric_columns
from pages.components.tables import render_table
from pages.components.tabs import render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header

MAX_RADAR_AXES = 17
METRIC_COLUMN_COUNT = 4
ERASURE_MESSAGE_KEY = "erasure message"
ERASURE_COUNT_KEY = "erasure count"
"""The count is part of the keys of the search and erasure widgets, so an erasure resets them."""


def render_page(workspace: Workspace) -> None:
    """Render the customer search, and the selected customer's header, metrics and tabs."""
    require_any_table(workspace, "transactions", "customers", "events", "photos")
    if message := st.session_state.pop(ERASURE_MESSAGE_KEY, None):
        st.success(escape_markdown(message), icon=":material/check_circle:")
    header_container = st.container()
    if (customer := _render_search(workspace)) is None:
        is_guests_only = search_customers(workspace, "").empty and has_guest_sales(workspace)
        with header_container:
            if is_guests_only:
                render_page_header("Customer", "There are no customers yet", GUESTS_ONLY_MESSAGE)
            else:
                render_page_header("Customer", "No one matches that")
        return
    customer_id = customer["customer_id"]
    stages = compute_customer_rows(workspace, customer_id, LIFECYCLE_TABLE)
    with header_container:
        _render_header(workspace, customer, stages)
    _render_metrics(workspace, customer_id, stages)

    tabs = {"Timeline": partial(_render_timeline, workspace, customer_id)}
    if len(stages):
        tabs["Profile"] = partial(_render_profile, workspace, customer_id)
        tabs["Next purchases"] = partial(_render_next_purchases, workspace, customer_id)
    if len(relatives := get_relatives(workspace, customer_id)):
        tabs["Family"] = partial(render_table, relatives, RELATIVE_COLUMNS)
    if len(offers := get_customer_offers(workspace, customer_id).dropna(subset="launched_on")):
        tabs["Campaigns"] = partial(render_table, offers[list(OFFER_COLUMNS)], OFFER_COLUMNS)
    render_tabs("customer", tabs | {"Their data": partial(_render_data_requests, workspace, customer_id)})


def _render_search(workspace: Workspace) -> pd.Series | None:
    """Return the selected row of `search_customers`, or None if there is no match."""
    erasure_count = st.session_state.get(ERASURE_COUNT_KEY, 0)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input(
            "Search by id, name or email",
            type="password" if is_masking_enabled() else "default",
            width=320,
            key=f"search {erasure_count}",
        )
        matches = search_customers(workspace, query).set_index("customer_id", drop=False)
        labels = {customer_id: _format_option(customer_id, name) for customer_id, name in matches["name"].items()}
        selected_id = st.selectbox("Customer", labels, format_func=labels.__getitem__, width=360)
        if not is_masking_enabled():
            _render_bulk_erasure(workspace, f"bulk erasure {erasure_count}")
    return None if selected_id is None else matches.loc[selected_id]


def _format_option(customer_id: str, name: str) -> str:
    return pseudonymize_value(customer_id) if is_masking_enabled() or name == customer_id else f"{name} ({customer_id})"


def _render_header(workspace: Workspace, customer: pd.Series, stages: pd.DataFrame) -> None:
    customer_id = customer["customer_id"]
    name = pseudonymize_value(customer_id) if is_masking_enabled() else customer["name"]
    if not name[:1].isalpha():
        name = f"Customer {name}"
    segments = compute_customer_rows(workspace, customer_id, RFM_TABLE).query("visits > 0")["segment"]
    if len(stages):
        history = stages.iloc[0]
        start_text = format_date(history["first_order_date"])
        if has_amounts(workspace):
            headline = f"{name} has spent {format_money(history['spend'], workspace.currency)} since {start_text}"
            headline += ", after refunds" if history["spend"] <= 0 else ""
        else:
            headline = f"{name} has been a customer since {start_text}"
    else:
        headline = f"{name} has no orders in your sales"
    details = [*segments, customer["email"], describe_contact_status(workspace, customer_id)]
    render_page_header("Customer", headline, " · ".join(detail for detail in details if isinstance(detail, str)))


def _render_metrics(workspace: Workspace, customer_id: str, stages: pd.DataFrame) -> None:
    compute_rows, metrics = partial(compute_customer_rows, workspace, customer_id), []
    shows_money = has_amounts(workspace)
    for _, history in stages.head(1).iterrows():
        metrics.append(("Lifecycle stage", history["stage"], describe_customer_stage(history)))
    for row in compute_rows(SPEND_GROUPS_TABLE).itertuples() if shows_money else ():
        caption = f"{row.capacity.capitalize()} capacity, by all-time spend after refunds"
        metrics.append(("Spend group", f"{row.group} of {SPEND_GROUP_COUNT}", caption))
    for row in compute_rows(VALUE_TABLE).dropna(subset="churn_risk").itertuples() if len(stages) else ():
        risk_text = format_percent(row.churn_risk)
        period_text = f"no order in the next {format_count(row.churn_days, 'day')}, judged by past orders"
        if shows_money:
            value = format_money(row.value_12_months, workspace.currency)
            metrics.append(("Expected spend, next 12 months", value, f"{risk_text} chance of {period_text}"))
        else:
            metrics.append(("Churn risk", risk_text, f"The chance of {period_text}"))
    for row in compute_rows(BUYERS_TABLE).head(1).itertuples():
        label = f"Chance of buying in {INTENT_HORIZON_DAYS} days"
        metrics.append((label, format_percent(row.probability), f"Judged by browsing: {row.reason}"))
    for row in compute_rows(SATISFACTION_TABLE).dropna(subset="satisfaction").tail(1).itertuples():
        metrics.append(("Latest expression", row.satisfaction.capitalize(), "A hint, not proof"))
    columns = create_metric_columns(len(metrics), max(METRIC_COLUMN_COUNT, len(metrics)))
    for column, (label, value, caption) in zip(columns, metrics, strict=False):
        with column.container(border=True, height="stretch"):
            st.metric(label, escape_markdown(value))
            st.caption(escape_markdown(caption))


def _render_timeline(workspace: Workspace, customer_id: str) -> None:
    timeline = get_customer_timeline(workspace, customer_id)
    if timeline.empty:
        render_section_header("No purchases or events yet")
    else:
        render_table(timeline.dropna(axis="columns", how="all"), TIMELINE_COLUMNS)


def _render_profile(workspace: Workspace, customer_id: str) -> None:
    percentiles = get_customer_percentiles(workspace, customer_id)
    personas = compute_customer_rows(workspace, customer_id, PERSONAS_TABLE)
    personas = personas[personas["persona"] != NO_PERSONA]
    render_section_header(
        f"Persona: {personas['persona'].iloc[0]}" if len(personas) else "What they buy",
        "Each spoke is the share of customers who buy that less often.",
    )
    figure = plot_radar(percentiles.iloc[:, :MAX_RADAR_AXES].set_axis(["This customer"]), ".0%", 1)
    st.plotly_chart(figure, config={"displayModeBar": False})


def _render_next_purchases(workspace: Workspace, customer_id: str) -> None:
    with st.spinner("Working out their list…"):
        recommendations = compute_customer_rows(workspace, customer_id, PURCHASES_TABLE)
    if recommendations.empty:
        raise InsufficientDataError("To predict their purchases, import transactions that name the product.")
    probability_column = PURCHASES_TABLE.columns["probability"].with_label(f"Chance in {PURCHASE_HORIZON_DAYS} days")
    render_table(
        recommendations[["item_name", "probability", "reason"]],
        {**PURCHASES_TABLE.columns, "probability": probability_column},
    )


def _render_data_requests(workspace: Workspace, customer_id: str) -> None:
    render_section_header(
        "Give them a copy", "Every row held on them, their face crops, and all that was worked out from those."
    )
    st.download_button(
        "Download their data",
        partial(build_customer_archive, workspace, customer_id),
        "customer.zip",
        icon=":material/download:",
        on_click="ignore",
    )
    render_section_header(
        "Erase them",
        "This cannot be undone, and later imports leave them out. "
        "It also stops running jobs and discards files that are waiting to be imported.",
    )
    is_confirmed = st.checkbox("I mean to erase them for good", key=f"confirm erasure {customer_id}")
    if st.button("Erase this person", icon=":material/delete_forever:", disabled=not is_confirmed):
        _run_erasure(workspace, [customer_id])


def _render_bulk_erasure(workspace: Workspace, key: str) -> None:
    with st.popover("Erase several", icon=":material/delete_forever:", key=key), st.form(f"{key} form", border=False):
        id_text = st.text_area("Customer ids or emails, one per line", key=f"{key} ids")
        is_confirmed = st.checkbox("I mean to erase them all for good", key=f"{key} confirmed")
        if st.form_submit_button("Erase these people"):
            if is_confirmed:
                _run_erasure(workspace, parse_id_list(id_text))
            else:
                st.warning("Tick the box to confirm. Erasure cannot be undone.")


def _run_erasure(workspace: Workspace, requested_ids: list[str]) -> None:
    with report_errors():
        with st.spinner("Erasing…"):
            message = erase_customers(workspace, *requested_ids)
        # The full message can name other customers' ids.
        st.session_state[ERASURE_MESSAGE_KEY] = "Erased." if is_masking_enabled() else message
        st.session_state[ERASURE_COUNT_KEY] = st.session_state.get(ERASURE_COUNT_KEY, 0) + 1
        st.rerun()
