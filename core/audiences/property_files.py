"""Customer properties as the import files of email tools."""

from typing import Literal

import pandas as pd

from core.contact_details import normalize_emails, truncate_mailchimp_fields

type PropertyFormat = Literal["table", "klaviyo", "mailchimp"]

EMAIL_HEADERS = {"klaviyo": "Email", "mailchimp": "Email Address"}
AUDIENCE_SEPARATOR = "; "
NO_AUDIENCES = "None"
"""An importer may skip an empty cell, which would leave a profile in the audiences that it has left."""
DECIMALS = {"value_12_months": 2, "churn_risk": 2}


def build_vendor_table(properties: pd.DataFrame, file_format: PropertyFormat) -> pd.DataFrame:
    """Return one row for each valid email in `properties`. Of ids with one email, the first with an order is used."""
    table = properties.assign(email=normalize_emails(properties["email"])).dropna(subset="email").round(DECIMALS)
    rank_columns = [name for name in ("value_12_months", "rfm_segment") if name in table]
    table = table.sort_values(rank_columns, ascending=False, kind="stable").drop_duplicates("email").sort_index()
    table = table.drop(columns="customer_id").fillna({"audiences": NO_AUDIENCES})
    table["next_purchase"] = table["next_purchase"].dt.strftime("%Y-%m-%d")
    table = table.rename(columns={"email": EMAIL_HEADERS[file_format]}).reset_index(drop=True)
    return truncate_mailchimp_fields(table) if file_format == "mailchimp" else table
