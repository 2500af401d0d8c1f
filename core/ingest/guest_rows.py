"""Marks the converted sales whose `customer_id` is a placeholder or a shared till id as guest sales."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from core import sql
from core.formatting import format_count
from core.guests import build_email_owners_sql, build_id_filter_sql, classify_customer_ids, has_separate_email_column
from core.ingest.options import AmbiguousInputError
from core.ingest.parse_plan import ParsePlan
from core.name_ids import build_name_keys_sql
from core.schema import NO_CUSTOMER


@dataclass(frozen=True)
class GuestIdCounts:
    """The number of distinct ids of each type in a file."""

    customer_count: int
    placeholder_count: int
    shared_count: int
    variant_count: int = 0
    """The number of ids that are another spelling of a counted id."""

    @property
    def has_guest_ids(self) -> bool:
        return bool(self.placeholder_count or self.shared_count)

    def format_notes(self) -> list[str]:
        """Return sentences for the import report. They omit the ids, because reports are not masked or erased."""
        notes = []
        if self.placeholder_count:
            notes.append("Rows whose customer is a placeholder, such as Guest or N/A, are guest sales.")
        if self.shared_count:
            notes.append(
                f"Rows of {format_count(self.shared_count, 'shared till account')} are guest sales. "
                "If that is wrong, undo the import and import with --shared-ids customers."
            )
        if self.variant_count:
            notes.append("Customers whose names or ids differ only in case, spacing or accents count as one.")
        return notes


def mark_guest_rows(plan: ParsePlan, file: Path, connection: DuckDBPyConnection) -> GuestIdCounts:
    """Set `problem` to `NO_CUSTOMER` on the sales in the Parquet `file` that have a placeholder or shared id.

    Raises `AmbiguousInputError` if an id may be shared and the option `shared_ids` is not set.
    """
    scan, answer = sql.build_parquet_scan([file]), plan.options.shared_ids or plan.previous_options.shared_ids
    has_card_accounts = plan.is_bank_statement or "mcc" in plan.mapping
    classification = classify_customer_ids(
        connection,
        scan,
        has_order_ids="order_id" in plan.mapping,
        detects_shared_ids=answer != "customers" and not has_card_accounts,
    )
    if classification.ambiguous_ids and not answer:
        shares = " and ".join(
            f"customer {customer_id} has {share:.0%}" for customer_id, share in classification.ambiguous_ids.items()
        )
        raise AmbiguousInputError(
            f"In {plan.table.name}, {shares} of the rows. Is that a shared till account or a real customer?",
            "shared_ids",
            {"guests": "A shared account: count its sales as guest sales", "customers": "A real customer"},
        )
    shared_ids = [*classification.shared_ids, *classification.ambiguous_ids]
    if guest_ids := classification.placeholder_ids + shared_ids:
        marked_file = file.with_name(f"{file.name}.marked")
        problem = f"CASE WHEN {build_id_filter_sql(guest_ids)} THEN {sql.quote_literal(NO_CUSTOMER)} END"
        connection.execute(f"""
            COPY (SELECT * REPLACE (coalesce(problem, {problem}) AS problem) FROM {scan})
            TO {sql.quote_literal(marked_file)} ({sql.PARQUET_OPTIONS})
        """)
        marked_file.replace(file)
    variant_count = _count_id_variants(plan, scan, connection)
    customer_count = classification.id_count - len(guest_ids) - variant_count
    if has_separate_email_column(plan.mapping):
        owners = build_email_owners_sql(f"FROM {scan} WHERE problem IS NULL")
        customer_count -= connection.execute(f"SELECT count(*) FROM ({owners})").fetchall()[0][0]
    return GuestIdCounts(customer_count, len(classification.placeholder_ids), len(shared_ids), variant_count)


def _count_id_variants(plan: ParsePlan, scan: str, connection: DuckDBPyConnection) -> int:
    ids = plan.table.list_sample_values(*plan.mapping.get("customer_id", []))
    if not any(text[0].isalpha() and "@" not in text for text in ids):
        return 0
    keys = build_name_keys_sql(f"SELECT DISTINCT customer_id FROM {scan} WHERE problem IS NULL")
    return int(connection.execute(f"SELECT count(*) - count(DISTINCT name_key) FROM ({keys})").fetchall()[0][0])
