"""The Customer properties tab of the Audiences page."""

import pandas as pd
import streamlit as st

from core.audiences.property_files import PropertyFormat
from core.audiences.tables.customer_properties import CUSTOMER_PROPERTIES_TABLE, PropertyParameters
from core.audiences.tables.population import count_contactable_emails
from core.audiences.tables.properties import VALUE_REQUIREMENT
from core.campaigns.service import confirm_opt_in, needs_consent_confirmation
from core.datasets.sales import get_date_range
from core.formatting import format_count
from core.storage.workspace import Workspace
from pages.components.tables import render_download
from pages.components.text import render_section_header
from pages.components.training import get_training_state, render_training_panel

FORMAT_LABELS: dict[PropertyFormat, str] = {"klaviyo": "Klaviyo", "mailchimp": "Mailchimp", "table": "Every customer"}


def render_customer_properties(workspace: Workspace) -> None:
    """Render the download of `CUSTOMER_PROPERTIES_TABLE`."""
    get_date_range(workspace)  # Raises if no sale has a customer.
    email_count = count_contactable_emails(workspace)
    render_section_header(
        f"Put your predictions on {format_count(email_count, 'profile')} in Klaviyo or Mailchimp"
        if email_count
        else "Download every customer's predictions in one file",
        "Each row has the RFM segment, lifecycle stage, persona, predicted 12-month value, churn risk, next order "
        "date, three recommended products and audiences. Column names never change, so your flows keep working.",
    )
    spec, config = VALUE_REQUIREMENT.spec, VALUE_REQUIREMENT.config
    job, model = get_training_state(workspace, spec, config)
    if model is None:
        st.caption("Value, churn risk and next order date are empty until the Customer value model is trained.")
        render_training_panel(workspace, spec, config, job, "Train the model")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        file_format = st.segmented_control(
            "File for",
            list(FORMAT_LABELS),
            default="klaviyo" if email_count else "table",
            required=True,
            format_func=FORMAT_LABELS.__getitem__,
        )
        changed_only = st.toggle("Changed only", help="Only rows that changed materially since you downloaded them.")
    if file_format != "table" and needs_consent_confirmation(workspace):
        st.warning("Your files have no marketing consent column. Import one, or confirm that everyone opted in.")
        if st.button("Everyone opted in"):
            confirm_opt_in(workspace)
            st.rerun()
        return
    if file_format != "table" and not email_count:
        st.warning("Nobody who may be contacted has an email. Import a customers file with emails and consent.")
        return

    def compute_table() -> pd.DataFrame:
        parameters = PropertyParameters.model_validate({"format": file_format, "changed_only": changed_only})
        return CUSTOMER_PROPERTIES_TABLE.compute_table(workspace, parameters)

    render_download(compute_table, f"customer properties {file_format}")
    if file_format != "table":
        st.caption("It holds only people who may be contacted, and nothing about Health, Credit or Gambling.")
