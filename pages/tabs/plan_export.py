"""The downloads and the launch controls of a stored plan."""

from datetime import date

import streamlit as st

from core.campaigns.codes import CODE_FORMATS
from core.campaigns.contact_formats import AD_FORMATS, CONTACT_FORMATS, MIN_AD_AUDIENCE_SIZE
from core.campaigns.service import save_link_template
from core.campaigns.tables.offer_terms import LINK_TEMPLATE
from core.campaigns.tables.plans import ContactFile, build_contact_file, get_plan_summary, get_plan_totals
from core.formatting import format_count, format_date
from core.runtime.file_writers import serialize_table
from core.storage.plans import Plan, mark_plan_exported, set_launch_date
from core.storage.workspace import Workspace
from pages.components.errors import report_errors
from pages.components.navigation import get_page
from pages.components.text import escape_markdown, render_section_header

LAUNCHED_PLAN_KEY = "launched plan"
"""The session state key of the id of the plan that the previous run launched."""
SHOP_NAMES = {"shopify": "Shopify", "woocommerce": "WooCommerce"}


def render_export_tab(workspace: Workspace, plan: Plan) -> None:
    """Render the steps that send `plan`: contacts, discount codes and the launch date."""
    render_section_header("Launch this plan in three steps")
    render_section_header(
        "1. Take the contacts to your tool", "Tillsight sends nothing itself. For ads, the details are hashed."
    )
    _render_contact_download(workspace, plan)
    render_section_header(
        "2. Load the discount codes into your shop",
        "Each works once, and is in that person's row of the Klaviyo and Mailchimp files. Import the Shopify file with "
        "the Matrixify app, and the WooCommerce file with WebToffee's coupon import. Try one code before you send.",
    )
    with st.container(horizontal=True):
        for file_format in CODE_FORMATS:
            code_file = build_contact_file(workspace, plan, file_format)
            label = f"{format_count(len(code_file.rows), 'code')} for {SHOP_NAMES[file_format]}"
            # Matrixify recognizes the sheet by the word "discount" in the file name.
            _render_file_button(workspace, plan, code_file, label, f"{file_format}-discounts.csv")
    render_section_header(
        "3. Say when it went out", "From then it counts towards the frequency cap, and your later sales measure it."
    )
    _render_launch_controls(workspace, plan)


def _render_contact_download(workspace: Workspace, plan: Plan) -> None:
    with st.container(horizontal=True):
        file_format = st.segmented_control(
            "Tool", CONTACT_FORMATS, default="klaviyo", required=True, format_func=str.capitalize
        )
        campaigns = [None, *get_plan_summary(workspace, plan)["campaign"]]
        campaign = st.selectbox("Campaign", campaigns, format_func=lambda name: name or "All", width=320)
        channel = st.selectbox(
            "Channel", [None, "email", "ads"], format_func=lambda name: (name or "Both").capitalize(), width=120
        )
    if file_format not in AD_FORMATS:
        _render_link_input(workspace)
    contact_file = build_contact_file(workspace, plan, file_format, campaign, channel)
    label = f"{format_count(len(contact_file.rows), 'contact')} for {file_format.capitalize()}"
    _render_file_button(workspace, plan, contact_file, label, f"{file_format}.csv", is_primary=True)
    exclusions = "; ".join(f"{reason} ({count:,})" for reason, count in contact_file.exclusion_counts.items())
    st.caption(escape_markdown(f"Not in this file: {exclusions}." if exclusions else "No one is left out."))
    if contact_file.rows.empty:
        st.caption("To add emails and phone numbers, import your customer list on the Data page.")
    elif file_format in AD_FORMATS and len(contact_file.rows) < MIN_AD_AUDIENCE_SIZE:
        st.caption(f"Ad platforms can do little with fewer than {MIN_AD_AUDIENCE_SIZE} people.")


def _render_link_input(workspace: Workspace) -> None:
    saved_template = LINK_TEMPLATE.get(workspace) or ""
    template = st.text_input(
        "Product link",
        saved_template,
        placeholder="https://example.com/products/{handle}",
        help="Each row gets this address with UTM tags for the campaign and the arm. `{item}` becomes the product's "
        "code, `{name}` its name, and `{handle}` its name in lower case with hyphens.",
        width=640,
    )
    if template != saved_template:
        with report_errors():
            save_link_template(workspace, template)


def _render_file_button(
    workspace: Workspace, plan: Plan, file: ContactFile, label: str, file_name: str, is_primary: bool = False
) -> None:
    def export_file() -> bytes:
        mark_plan_exported(workspace, plan)
        return serialize_table(file.rows, ".csv")

    st.download_button(
        label,
        export_file,
        file_name,
        type="primary" if is_primary else "secondary",
        icon=":material/download:",
        on_click="ignore",
        disabled=file.rows.empty,
    )


def _render_launch_controls(workspace: Workspace, plan: Plan) -> None:
    if plan.launched_on:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.page_link(
                get_page("results"),
                label=f"Launched on {format_date(plan.launched_on)}. See its results",
                icon=":material/arrow_forward:",
                query_params={"plan": str(plan.id)},
            )
            with st.popover("It was not sent"):
                st.markdown("This removes the plan from Results, and its people can get another offer at once.")
                if st.button("Mark as not sent", key=f"unlaunch {plan.id}", type="primary"):
                    _save_launch_date(workspace, plan, None)
    elif not get_plan_totals(workspace, plan).recipient_count:
        st.caption("This plan has no recipients, so there is nothing to launch.")
    else:
        # A form submits the typed date together with the click.
        with st.form(f"launch form {plan.id}", border=False):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                launch_date = st.date_input("Sent on", plan.send_date, key=f"sent {plan.id}", width=160)
                is_submitted = st.form_submit_button("Mark as launched", key=f"launch {plan.id}")
            if is_submitted:
                _save_launch_date(workspace, plan, launch_date)


def _save_launch_date(workspace: Workspace, plan: Plan, launch_date: date | None) -> None:
    with report_errors():
        set_launch_date(workspace, plan, launch_date)
        st.session_state[LAUNCHED_PLAN_KEY] = plan.id if launch_date else None
        st.rerun()
