"""Resolving ids and emails to customers, and finding the other identifiers of those customers."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from core.datasets.eligibility import build_identifier_history_sql
from core.errors import UserError
from core.phone_ids import build_phone_id_sql
from core.schema import TABLE_KINDS
from core.storage.identifiers import build_phone_keys_sql
from core.storage.tombstones import Tombstones
from core.storage.workspace import Workspace, build_rows_sql

MAX_LISTED_IDS = 5
ID_HEADERS = ("customer_id", "customer id", "id", "email", "email address")


def parse_id_list(text: str) -> list[str]:
    """Read one id or email per line, or the first of `ID_HEADERS` that a CSV header has."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    headers = [header.strip().casefold() for header in next(csv.reader(lines[:1]), [])]
    for header in ID_HEADERS:
        if header in headers:
            cells = (row[header].strip() for row in csv.DictReader(lines[1:], headers, restval=""))
            return list(filter(None, cells))
    return lines


def read_id_file(path: Path) -> list[str]:
    """Return the ids or emails in the UTF-8 file at `path`. See `parse_id_list`."""
    try:
        return parse_id_list(path.read_text(encoding="utf-8-sig"))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"Cannot read {path.name}: save it as UTF-8 text, with one id or email per line.") from error


def format_id_list(ids: Sequence[str]) -> str:
    """Return the first `MAX_LISTED_IDS` of `ids`, comma-separated, and the count of the rest."""
    hidden_count = len(ids) - MAX_LISTED_IDS
    return ", ".join(ids[:MAX_LISTED_IDS]) + (f" and {hidden_count:,} more" if hidden_count > 0 else "")


def resolve_customer_ids(workspace: Workspace, requested_ids: Sequence[str]) -> list[str]:
    """Map each id or email to a customer id, or raise `UserError` if any is unknown or ambiguous.

    An email resolves to the only customer who has it. A shared email resolves to itself if rows are keyed by it.
    """
    normalized_ids = {text: text.strip().lower() if "@" in text else text.strip() for text in requested_ids}
    stored_ids = find_stored_ids(workspace, [*normalized_ids, *normalized_ids.values()])
    owners = _find_email_owners(workspace, [text for text in normalized_ids.values() if "@" in text])
    with workspace.transaction("erasures") as connection:
        tombstones = Tombstones.from_connection(connection)
    customer_ids, unknown_ids = [], []
    for text, normalized in normalized_ids.items():
        owner_ids = owners.get(normalized, [])
        if len(owner_ids) == 1 and not tombstones.contains("shared", normalized):
            customer_ids += owner_ids
        elif text in stored_ids:
            customer_ids.append(text)
        elif normalized in stored_ids or tombstones.contains("id", normalized) or owners.get(normalized) == []:
            customer_ids.append(normalized)
        elif owner_ids:
            raise UserError(f"Several customers have had the email {text}. Give an id: {format_id_list(owner_ids)}.")
        else:
            unknown_ids.append(text)
    if unknown_ids:
        raise UserError(
            f"There is no customer with the id or email {format_id_list(unknown_ids)}, so nothing was done. "
            "Search for them on the Customer page."
        )
    alias_owners = dict(workspace.get_relation("id_aliases").fetchall())
    return list(dict.fromkeys(alias_owners.get(customer_id, customer_id) for customer_id in customer_ids))


def collect_ids(workspace: Workspace, customer_ids: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return `customer_ids` plus their aliases, and a map of their shared emails to the other ids.

    The aliases are the emails that only they have, and the other formats of an id that is a phone number or a name.
    """
    id_aliases = workspace.query(
        "SELECT alias FROM id_aliases SEMI JOIN requested USING (customer_id)",
        requested=_build_id_frame(customer_ids),
    )["alias"]
    customer_ids = [*customer_ids, *id_aliases]
    emails = workspace.query(
        f"""SELECT DISTINCT identifier FROM {build_identifier_history_sql(workspace, "email")}
        SEMI JOIN requested USING (customer_id)""",
        requested=_build_id_frame(customer_ids),
    )["identifier"].tolist()
    requested_ids = set(customer_ids)
    owners = _find_email_owners(workspace, [*emails, *(text for text in customer_ids if "@" in text)])
    shared_emails = {
        email: other_ids
        for email, owner_ids in owners.items()
        if (other_ids := [owner_id for owner_id in owner_ids if owner_id not in requested_ids])
    }
    ids = list(dict.fromkeys([*customer_ids, *(email for email in emails if email not in shared_emails)]))
    return ids, shared_emails


def _build_id_frame(ids: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"customer_id": ids}, dtype="str")


def find_stored_ids(workspace: Workspace, ids: Sequence[str]) -> set[str]:
    """Return those of `ids` that a photo or a row has, including a rejected row."""
    selects = (
        f"SELECT customer_id FROM {build_rows_sql(kind, workspace.get_parts(kind))}"
        for kind in TABLE_KINDS
        if kind != "products"
    )
    matches = workspace.query(
        f"SELECT DISTINCT customer_id FROM ({' UNION ALL '.join(selects)}) SEMI JOIN requested USING (customer_id)",
        requested=_build_id_frame(ids),
    )
    with workspace.transaction("photos") as connection:
        photo_ids = {row["customer_id"] for row in connection.execute("SELECT customer_id FROM photos")}
    return set(matches["customer_id"]) | photo_ids.intersection(ids)


def _find_email_owners(workspace: Workspace, emails: Sequence[str]) -> dict[str, list[str]]:
    """Map each email to the ids that any import gave it, other than the email itself. A guest's email has none."""
    if not emails:
        return {}
    table = workspace.query(
        f"""SELECT identifier,
            coalesce(list_sort(list(DISTINCT customer_id) FILTER (customer_id <> identifier)), []) AS owner_ids
        FROM {build_identifier_history_sql(workspace, "email")}
        WHERE identifier IN (FROM requested) GROUP BY 1""",
        requested=_build_id_frame(emails),
    )
    return dict(zip(table["identifier"], map(list, table["owner_ids"]), strict=True))


def find_phone_keys(workspace: Workspace, ids: Sequence[str]) -> list[str]:
    """Return the keys of the phones that only `ids` have. An id that starts with + is a phone too.

    A record that is keyed by the phone itself is not another owner of it.
    """
    return workspace.query(
        f"""
        WITH phones AS (
            SELECT customer_id, identifier FROM {build_identifier_history_sql(workspace, "phone")}
            WHERE customer_id NOT IN (identifier, {build_phone_id_sql("identifier")}) OR customer_id IN (FROM requested)
            UNION SELECT customer_id, customer_id FROM requested WHERE prefix(customer_id, '+')
        ), keys AS (
            SELECT identifier, customer_id IN (FROM requested) AS is_requested,
                   unnest({build_phone_keys_sql("identifier")}) AS phone_key
            FROM phones
        )
        SELECT DISTINCT phone_key FROM keys WHERE is_requested AND identifier NOT IN (
            SELECT identifier FROM keys WHERE phone_key IN (SELECT phone_key FROM keys WHERE NOT is_requested)
        )""",
        requested=_build_id_frame(ids),
    )["phone_key"].tolist()
