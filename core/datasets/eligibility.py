"""All customers in a workspace, with their marketing consent and contact channel."""

from functools import partial

import numpy as np
import pandas as pd

from core.contact_details import normalize_emails
from core.datasets.customers import get_contacts
from core.datasets.events import get_visitors
from core.datasets.shared_emails import find_shared_emails
from core.datasets.suppressions import BOUNCE_EVENT_PATTERN, build_attribute_opt_out_sql, build_file_opt_out_sql
from core.guests import IS_GUEST_SQL
from core.runtime.cache import cached
from core.schema import SCHEMAS
from core.storage.identifiers import build_phone_keys_sql
from core.storage.imports import list_imports
from core.storage.settings import Setting
from core.storage.tombstones import Tombstones
from core.storage.workspace import Workspace, build_rows_sql

OPTED_IN = Setting[bool]("opted in", False)
"""The user's confirmation that all customers opted in. It applies only if no import has a consent column."""
MIN_UNOPENED_EMAILS = 5
"""A customer who was sent this many emails, and opened and clicked none, has `ignores_email` set."""
PERSONAL_COLUMNS = ["first_name", "last_name", "phone", "country", "postcode"]
UNSUBSCRIBED, NO_CONSENT, NO_ADDRESS = "Unsubscribed", "No marketing consent", "No email or phone"
OWNER_ID_SQL = f"CASE WHEN NOT {IS_GUEST_SQL} THEN customer_id END"
"""A row's `customer_id`, or NULL for a guest sale: a placeholder or shared id does not own the row's email."""


def has_consent_column(workspace: Workspace) -> bool:
    """Return whether any import of customers or transactions has `marketing_consent`."""
    return any(workspace.has_field(kind, "marketing_consent") for kind in ("customers", "transactions"))


def build_identifier_history_sql(workspace: Workspace, field: str) -> str:
    """Return SQL for each `customer_id` and `identifier`: a current or earlier value of `field` (email or phone)."""
    kinds = [kind for kind in ("customers", "transactions") if field in SCHEMAS[kind].stored_fields]
    records = [record for record in list_imports(workspace, kinds) if field in record.report.fields]
    files = {kind: [record.file for record in records if record.report.kind == kind] for kind in kinds}
    selects = (
        f"SELECT {OWNER_ID_SQL} AS customer_id, {field} AS identifier FROM {build_rows_sql(kind, files[kind])}"
        for kind in kinds
    )
    return f"(SELECT DISTINCT * FROM ({' UNION ALL '.join(selects)}) WHERE identifier IS NOT NULL)"


@cached(persist=True)
def get_people(workspace: Workspace) -> pd.DataFrame:
    """Return each `customer_id` with contact details, `consent` (NA if unknown), `unsubscribed` and `ignores_email`.

    A refusal applies from any source: the latest order, another id with the same email, an earlier email, or a
    rejected row. Only consent on a sale with a later date overrides a refusal on an order; consent on a refund or a
    rejected row is treated as undated.
    """
    event_rows, transaction_rows = (
        build_rows_sql(kind, workspace.get_parts(kind)) for kind in ("events", "transactions")
    )
    table = workspace.query(
        f"""
        WITH order_consent AS (
            SELECT coalesce(id_aliases.customer_id, sale.customer_id) AS customer_id,
                   count(problem) < count(*) AS has_accepted_row,
                   arg_max(marketing_consent, (
                       CASE WHEN NOT marketing_consent THEN coalesce(date::DATE, 'infinity')
                            WHEN problem IS NULL AND amount >= 0 THEN date::DATE ELSE '-infinity' END,
                       NOT marketing_consent
                   )) AS consent
            FROM {transaction_rows} sale LEFT JOIN id_aliases ON sale.customer_id = alias GROUP BY 1
        ), person_ids AS (
            SELECT customer_id FROM transactions UNION SELECT customer_id FROM customers
            UNION SELECT customer_id FROM visitors
        ), all_customers AS (
            SELECT customer_id FROM order_consent WHERE has_accepted_row UNION FROM person_ids
        ), opt_outs AS (
            SELECT customer_id FROM {event_rows} WHERE customer_id IS NOT NULL
               AND (event = 'unsubscribe' OR regexp_full_match(event, '{BOUNCE_EVENT_PATTERN}'))
            UNION ({build_attribute_opt_out_sql(workspace)})
            UNION ({build_file_opt_out_sql(workspace)})
        ), unsubscribed_ids AS (
            FROM opt_outs UNION SELECT customer_id FROM {build_identifier_history_sql(workspace, "email")}
            WHERE identifier IN (FROM opt_outs) AND customer_id IS NOT NULL
        ), non_openers AS (
            SELECT v.customer_id FROM events e JOIN visitors v ON e.customer_id = visitor GROUP BY 1
            HAVING count(*) FILTER (event = 'sent') >= {MIN_UNOPENED_EMAILS}
               AND count(*) FILTER (event = 'open' OR event = 'click') = 0
        )
        SELECT customer_id, coalesce(k.email, CASE WHEN contains(customer_id, '@') THEN customer_id END) AS email,
               c.first_name, c.last_name, phone, country, postcode, least(c.marketing_consent, consent) AS consent,
               customer_id IN (FROM unsubscribed_ids) AS unsubscribed,
               customer_id IN (FROM non_openers) AS ignores_email, customer_id IN (FROM person_ids) AS is_person
        FROM all_customers LEFT JOIN order_consent USING (customer_id) LEFT JOIN customers c USING (customer_id)
        LEFT JOIN contacts k USING (customer_id) ORDER BY customer_id
        """,
        contacts=get_contacts(workspace),
        visitors=get_visitors(workspace),
    )
    table = table.astype(dict.fromkeys(["customer_id", "email", *PERSONAL_COLUMNS], "str") | {"consent": "boolean"})
    # Orders are often keyed by email, while `customers` has the same person's details under a numeric id.
    is_keyed_by_email = table["customer_id"] == table["email"]
    details_by_email = table[~is_keyed_by_email].dropna(subset="email").drop_duplicates("email").set_index("email")
    # A shared email identifies no one, so only its consent is copied.
    details_by_email.loc[details_by_email.index.isin(find_shared_emails(workspace)), PERSONAL_COLUMNS] = None
    for name in [*PERSONAL_COLUMNS, "consent"] if is_keyed_by_email.any() and len(details_by_email) else []:
        table[name] = table[name].fillna(
            table.loc[is_keyed_by_email, "email"].map(details_by_email[name]).astype(table[name].dtype)
        )

    def propagate_by_email(flags: pd.Series) -> pd.Series:
        return flags | table["email"].isin(table.loc[flags, "email"].dropna())

    with workspace.transaction("erasures") as connection:
        tombstones = Tombstones.from_connection(connection)
    if tombstones.digests:
        table["unsubscribed"] |= table["email"].fillna("").map(partial(tombstones.contains, "shared")).astype(bool)
    has_refused = table["consent"].eq(False).fillna(False)
    email_history = workspace.query(f"FROM {build_identifier_history_sql(workspace, 'email')}").astype("str")
    refused_emails = email_history.loc[
        email_history["customer_id"].isin(table.loc[has_refused, "customer_id"]), "identifier"
    ]
    has_refused = propagate_by_email(has_refused) | table["email"].isin(refused_emails)
    has_refused |= table["email"].isin(_find_unattributed_refusals(workspace))
    table = table.assign(
        consent=table["consent"].mask(has_refused, False), unsubscribed=propagate_by_email(table["unsubscribed"])
    )
    # A stored id that the view `transactions` resolves to a guest or to another customer only contributes refusals.
    is_person = table.pop("is_person")
    return table[is_person].reset_index(drop=True)


def _find_unattributed_refusals(workspace: Workspace) -> pd.Series:
    """Return the emails on rows that refuse consent and have no customer, such as guest sales."""
    kinds = ["customers", "transactions"]
    records = list_imports(workspace, kinds)
    selects = (
        "SELECT email FROM "
        + build_rows_sql(kind, [record.file for record in records if record.report.kind == kind])
        + f" WHERE {OWNER_ID_SQL} IS NULL AND email IS NOT NULL AND NOT marketing_consent"
        for kind in kinds
    )
    return workspace.query(" UNION ".join(selects))["email"]


def get_contact_details(workspace: Workspace) -> pd.DataFrame:
    """Return `get_people` without each `phone` that a customer who refused or unsubscribed also has."""
    table = get_people(workspace)
    has_opted_out = table["unsubscribed"] | table["consent"].eq(False).fillna(False)
    phones = table[["phone"]].assign(has_opted_out=has_opted_out).dropna()
    if not phones["has_opted_out"].any():
        return table
    blocked_phones = workspace.query(
        f"""WITH keys AS (SELECT *, unnest(coalesce({build_phone_keys_sql("phone")}, [phone])) AS phone_key FROM phones)
        SELECT phone FROM keys WHERE phone_key IN (SELECT phone_key FROM keys WHERE has_opted_out)""",
        phones=phones,
    )["phone"]
    is_blocked = ~has_opted_out & table["phone"].isin(blocked_phones)
    return table.assign(phone=table["phone"].mask(is_blocked))


def get_contact_eligibility(workspace: Workspace) -> pd.DataFrame:
    """Return `get_contact_details` with `exclusion_reason` (NA if contactable) and `channel` (email or ads)."""
    table = get_contact_details(workspace)
    default_consent = not has_consent_column(workspace) and OPTED_IN.get(workspace)
    has_email = normalize_emails(table["email"]).notna()
    has_address = has_email | table["phone"].notna()
    reason_masks = {
        UNSUBSCRIBED: table["unsubscribed"],
        NO_CONSENT: ~table["consent"].fillna(default_consent).astype(bool),
        # If no customer has an address, the user's other tools look addresses up by id, so no one is excluded.
        NO_ADDRESS: ~has_address & has_address.any(),
    }
    reasons = pd.Series(np.select(list(reason_masks.values()), list(reason_masks), ""), dtype="str")
    channel = np.where(has_address & (~has_email | table["ignores_email"]), "ads", "email")
    return table.assign(exclusion_reason=reasons.mask(reasons == ""), channel=channel)
