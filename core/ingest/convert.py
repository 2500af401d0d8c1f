"""Converts a table in a user's file to a typed Parquet file and an import report."""

import hashlib
from collections import Counter
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

import duckdb

from core import sql
from core.errors import UserError
from core.import_report import ImportReport
from core.ingest import margin_units, notes
from core.ingest.column_mapping import has_amount_field
from core.ingest.column_resolution import resolve_columns
from core.ingest.dimensions import select_dimension_headers
from core.ingest.discount_units import infer_discount_unit, is_amount_before_discount
from core.ingest.format_inference import (
    WorkspaceImportState,
    infer_currencies,
    infer_date_lookup,
    infer_decimal_separators,
    infer_spending_sign,
    infer_valid_date_range,
)
from core.ingest.guest_rows import GuestIdCounts, mark_guest_rows
from core.ingest.header_aliases import compute_header_signature, find_preset, normalize_header
from core.ingest.options import ALL_ROWS_KEY, ImportOptions
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells, dates
from core.ingest.parsing.rows import RAW_CELLS_SQL, ROUNDED_ID_REASON, build_typed_rows_sql
from core.ingest.readers.delimited import normalize_csv
from core.ingest.readers.table import SAMPLE_ROW_COUNT, Table
from core.ingest.reconciliation import describe_reconciliation
from core.ingest.revenue_rules import has_order_level_fields
from core.ingest.value_conventions import resolve_conventions
from core.order_pricing import BAD_DATE
from core.schema import NO_CUSTOMER, NOT_A_SALE, PRODUCT_FIELDS, SCHEMAS

VERBATIM_CANDIDATE_FIELDS = ("customer_id", "order_id", "item", *PRODUCT_FIELDS)
VERBATIM_CHECK_ROW_COUNT = 20_000
ENCODING_SAMPLE_FIELDS = ("item_name", "category", "brand", "product_type", "item")
"""Fields that a report may quote. Reports are not masked or erased, so they must contain no personal data."""


class RowGroupTotals(NamedTuple):
    """Aggregates of the converted rows that share a rejection reason, a currency and a day."""

    rejection_reason: str | None
    currency: str | None
    day: date | None
    row_count: int
    positive_count: int
    negative_count: int
    amount: float
    refund_count: int
    refunded_amount: float


def convert_table(
    table: Table,
    kind: str,
    output_path: Path,
    options: ImportOptions,
    previous_options: ImportOptions,
    workspace_state: WorkspaceImportState,
) -> ImportReport:
    """Write the typed rows of `table` to `output_path` as Parquet, and return the import report.

    `previous_options` are those of the last import with the same header signature. Temporary files are created
    in the directory of `output_path`.
    """
    resolved_table, mapping = resolve_columns(table, kind, options, previous_options)
    resolved_options = resolve_conventions(resolved_table, mapping, options, previous_options)
    plan = ParsePlan(resolved_table, kind, mapping, resolved_options, previous_options)
    with sql.connect_duckdb(output_path.parent) as connection:
        try:
            return _TableConverter(plan, output_path, connection, workspace_state).convert_rows()
        except duckdb.Error as error:
            # A quoted line break raises `duckdb.Error` itself, not a subclass.
            if type(error) not in (duckdb.Error, duckdb.InvalidInputException, duckdb.NotImplementedException):
                raise
            if not table.delimited_source:
                raise UserError(f"{table.name} is damaged. Export it again.") from error
    normalized_table = normalize_csv(table, output_path.parent)
    return convert_table(normalized_table, kind, output_path, options, previous_options, workspace_state)


class _TableConverter:
    """Converts with the cheapest plan that fits the sample, and again only if the full table changes the plan."""

    def __init__(
        self,
        plan: ParsePlan,
        output_path: Path,
        connection: duckdb.DuckDBPyConnection,
        workspace_state: WorkspaceImportState,
    ) -> None:
        self.plan = plan
        self.output_path = output_path
        self.connection = connection
        self.workspace_state = workspace_state
        self.output_scan = sql.build_parquet_scan([output_path])
        self.groups: list[RowGroupTotals] = []
        self.id_counts = GuestIdCounts(0, 0, 0)
        self.accepted_reasons = (None, NO_CUSTOMER) if plan.kind == "transactions" else (None,)

    def convert_rows(self) -> ImportReport:
        plan = self.plan
        self._infer_formats_from_sample()
        self._write_output()
        verbatim_columns = {field: field for field in plan.verbatim_fields}
        self._update_plan(verbatim_fields=self._find_clean_fields(verbatim_columns, self.output_scan))
        self._check_rounded_ids()
        if self._has_non_iso_dates():
            for header in plan.list_text_headers("date"):
                infer_date_lookup(plan, header, self.connection)
            self._write_output()
        if plan.kind == "transactions":
            self._infer_transaction_rules()
        daily_row_counts = Counter[date]()
        for group in self.groups:
            if group.day and "date" in SCHEMAS[plan.kind].required_fields:
                daily_row_counts[group.day] += group.row_count
        self._update_plan(valid_date_range=infer_valid_date_range(daily_row_counts, plan.kind == "events"))
        if plan.kind == "transactions":
            self.id_counts = mark_guest_rows(plan, self.output_path, self.connection)
            if self.id_counts.has_guest_ids:
                self._aggregate_output()
        return self._build_report()

    def _infer_formats_from_sample(self) -> None:
        plan, table = self.plan, self.plan.table
        infer_decimal_separators(plan, self.connection)
        if len(table.sample) == SAMPLE_ROW_COUNT:
            candidate_columns = {
                field: f"coalesce({', '.join(map(plan.build_text_sql, headers))})"
                for field, headers in plan.mapping.items()
                if field in VERBATIM_CANDIDATE_FIELDS
            }
            self.connection.execute(
                f"CREATE TEMP TABLE first_rows AS FROM {table.scan_sql} LIMIT {VERBATIM_CHECK_ROW_COUNT}"
            )
            plan.verbatim_fields = self._find_clean_fields(candidate_columns, "first_rows")
        for header in plan.list_text_headers("date"):
            is_iso = all(
                dates.ISO_TIMESTAMP.fullmatch(text) or not any(map(str.isdigit, text))
                for text in table.list_sample_values(header)
            )
            if not is_iso or "date" not in SCHEMAS[plan.kind].required_fields:
                infer_date_lookup(plan, header, self.connection)
        if "margin" in plan.mapping:
            plan.margin_unit = margin_units.infer_margin_unit(plan, self.connection)
        if plan.kind == "transactions":
            plan.discount_unit = infer_discount_unit(plan)
            plan.deducts_discount = is_amount_before_discount(plan)
            preset = find_preset(plan.kind, table.headers)
            is_retail_export = normalize_header(plan.mapping.get("customer_id", [""])[0]) == "customerid"
            has_bank_headers = bool(preset and preset.is_bank_statement and not is_retail_export)
            plan.is_bank_statement = "debit" in plan.mapping or has_bank_headers
            plan.propagates_order_fields = "order_id" in plan.mapping and has_order_level_fields(plan)

    def _find_clean_fields(self, column_sql_by_field: dict[str, str], source_sql: str) -> frozenset[str]:
        """Return the fields whose values in `source_sql` need no cleaning."""

        def is_clean(field: str) -> bool:
            query = f"""
                SELECT count(*) FILTER ({cells.build_needs_cleaning_sql("cell", field)})
                FROM (
                    SELECT DISTINCT {column_sql_by_field[field]} AS cell FROM {source_sql}
                    WHERE NOT {cells.build_is_plain_number_sql("cell")}
                )
            """
            return self.connection.execute(query).fetchall() == [(0,)]

        return frozenset(filter(is_clean, column_sql_by_field))

    def _infer_transaction_rules(self) -> None:
        plan = self.plan
        has_refund_lines = any(group.negative_count for group in self._list_accepted_groups())
        self._update_plan(
            propagates_order_fields=plan.propagates_order_fields or self._has_incomplete_order_lines(),
            pairs_refunds=self._has_rejections(NOT_A_SALE) and has_refund_lines,
        )
        positive_count = sum(group.positive_count for group in self.groups)
        negative_count = sum(group.negative_count for group in self.groups)
        if infer_spending_sign(plan, positive_count, negative_count, self.workspace_state) == "negative":
            self._update_plan(spending_sign="negative", is_bank_statement=True)
        plan.currency, exchange_rates = infer_currencies(plan, self._count_rows_by_currency(), self.workspace_state)
        self._update_plan(exchange_rates=exchange_rates)

    def _count_rows_by_currency(self) -> Counter[str | None]:
        row_counts = Counter[str | None]()
        for group in self._list_accepted_groups():
            row_counts[group.currency] += group.row_count
        return row_counts

    def _list_accepted_groups(self) -> list[RowGroupTotals]:
        return [group for group in self.groups if group.rejection_reason in self.accepted_reasons]

    def _update_plan(self, **changes: object) -> None:
        """Set attributes of the plan, and rewrite the output if any value changed."""
        if any(getattr(self.plan, name) != value for name, value in changes.items()):
            vars(self.plan).update(changes)
            self._write_output()

    def _write_output(self) -> None:
        query = build_typed_rows_sql(self.plan)
        self.connection.execute(f"COPY ({query}) TO {sql.quote_literal(self.output_path)} ({sql.PARQUET_OPTIONS})")
        self._aggregate_output()

    def _aggregate_output(self) -> None:
        plan = self.plan
        day = "date::DATE" if "date" in plan.mapping else "NULL"
        currency, amount, refunded = (
            ("currency", "amount", "refunded") if plan.kind == "transactions" else ("NULL::VARCHAR", "0", "0")
        )
        is_refund = f"({amount} < 0 OR {refunded} > 0)"
        order_id = "order_id" if "order_id" in plan.mapping else "NULL"
        rows = self.connection.execute(f"""
            SELECT problem, {currency}, {day}, count(*), sum(({amount} > 0)::INT), sum(({amount} < 0)::INT),
                   sum({amount})
            FROM {self.output_scan} GROUP BY 1, 2, 3
        """).fetchall()
        refund_rows = self.connection.execute(f"""
            SELECT problem, {currency}, {day}, count(*) - count({order_id}) + count(DISTINCT {order_id}),
                   sum(greatest(-{amount}, {refunded}))
            FROM {self.output_scan} WHERE {is_refund} GROUP BY 1, 2, 3
        """).fetchall()
        refunds = {row[:3]: row[3:] for row in refund_rows}
        self.groups = [
            RowGroupTotals._make([*row[:3], *(total or 0 for total in row[3:]), *refunds.get(row[:3], (0, 0))])
            for row in rows
        ]

    def _has_rejections(self, *reasons: str) -> bool:
        return any(group.rejection_reason in reasons for group in self.groups)

    def _query_scalar(self, expression: str, condition: str) -> str | None:
        """Return the first value of `expression` over the output rows that satisfy `condition`, as text, or None."""
        query = f"SELECT {expression} FROM {self.output_scan} WHERE {condition} LIMIT 1"
        rows = self.connection.execute(query).fetchall()
        return str(rows[0][0]) if rows else None

    def _check_rounded_ids(self) -> None:
        if self._has_rejections(ROUNDED_ID_REASON):
            rounded_cell = f"list_filter({RAW_CELLS_SQL}, lambda cell: contains(lower(cell), 'e+'))[1]"
            example = self._query_scalar(rounded_cell, f"problem = {sql.quote_literal(ROUNDED_ID_REASON)}")
            raise UserError(
                f"A spreadsheet has rounded the ids in {self.plan.table.name} to numbers such as {example}, so "
                "different ones look the same. Export the file again, and import it without saving it in Excel."
            )

    def _has_non_iso_dates(self) -> bool:
        headers = self.plan.list_text_headers("date")
        if self.plan.date_lookups or not self._has_rejections(BAD_DATE) or not headers:
            return False
        has_digit = " OR ".join(
            f"regexp_matches(({RAW_CELLS_SQL})[{self.plan.table.headers.index(header) + 1}], '\\d')"
            for header in headers
        )
        return bool(self._query_scalar("1", f"date IS NULL AND ({has_digit})"))

    def _has_incomplete_order_lines(self) -> bool:
        """Return whether a line lacks a customer or date that another line of the same order has."""
        if "order_id" not in self.plan.mapping or not self._has_rejections(NO_CUSTOMER, BAD_DATE):
            return False
        incomplete_orders = f"SELECT order_id FROM {self.output_scan} WHERE customer_id IS NULL OR date IS NULL"
        condition = f"customer_id IS NOT NULL AND date IS NOT NULL AND order_id IN ({incomplete_orders})"
        return bool(self._query_scalar("1", condition))

    def _build_report(self) -> ImportReport:
        plan, table = self.plan, self.plan.table
        accepted_groups = self._list_accepted_groups()
        rejection_counts = Counter[str]()
        for group in self.groups:
            if group.rejection_reason and group.rejection_reason not in self.accepted_reasons:
                rejection_counts[group.rejection_reason] += group.row_count
        # A file with only cancellations is valid, because it cancels orders from earlier imports.
        if not accepted_groups and not (self.workspace_state.has_sales and self._has_rejections(NOT_A_SALE)):
            reasons = "; ".join(f"{reason.lower()} ({count:,})" for reason, count in rejection_counts.most_common(3))
            columns = ", ".join(f"{field} from {' or '.join(headers)}" for field, headers in plan.mapping.items())
            raise UserError(f"No row of {table.name} can be used: {reasons}. Check the columns read: {columns}.")
        days = [group.day for group in accepted_groups if group.day]
        guest_groups = [group for group in accepted_groups if group.rejection_reason]
        priced_groups = accepted_groups if has_amount_field(plan.mapping) else []
        return ImportReport(
            kind=plan.kind,
            name=table.name,
            accepted_count=sum(group.row_count for group in accepted_groups),
            rejection_counts=dict(rejection_counts.most_common()),
            customer_count=self._count_customers(),
            first_date=str(min(days)) if days else None,
            last_date=str(max(days)) if days else None,
            revenue=round(sum(group.amount for group in priced_groups if not group.rejection_reason), 2),
            unattributed_revenue=round(sum(group.amount for group in priced_groups if group.rejection_reason), 2),
            refund_count=sum(group.refund_count for group in accepted_groups),
            refunded_amount=round(sum(group.refunded_amount for group in priced_groups), 2),
            currency=plan.currency,
            fields=self._list_nonempty_fields(),
            headers=table.headers,
            header_signature=compute_header_signature(plan.kind, table.headers),
            sample_hash=hashlib.sha256(repr(table.sample).encode()).hexdigest(),
            options=asdict(self._resolve_options()),
            notes=self._build_notes(),
            guest_count=sum(group.row_count for group in guest_groups),
            has_guest_ids=self.id_counts.has_guest_ids,
            has_id_variants=self.id_counts.variant_count > 0,
            dimensions=self._list_nonempty_dimensions(),
        )

    def _build_notes(self) -> list[str]:
        plan = self.plan
        sample_headers = [header for field in ENCODING_SAMPLE_FIELDS for header in plan.mapping.get(field, [])]
        messages = notes.describe_encoding(plan.table, sample_headers)
        messages += notes.describe_rates(plan, self._count_rows_by_currency())
        messages += [*plan.table.notes, *self.id_counts.format_notes()]
        if plan.kind == "transactions":
            messages += describe_reconciliation(plan, self.output_scan, self.connection)
        if "margin" in plan.mapping:
            messages += margin_units.describe_margins(plan, self.output_scan, self.connection)
        if plan.kind == "customers" and "marketing_consent" in self._list_nonempty_fields():
            messages += notes.describe_consent(plan, int(self._query_scalar("count(*)", "NOT marketing_consent") or 0))
        return messages

    def _count_customers(self) -> int | None:
        if self.plan.kind == "transactions":
            return self.id_counts.customer_count
        if "customer_id" not in self.plan.mapping:
            return None
        return int(self._query_scalar("count(DISTINCT customer_id)", "problem IS NULL") or 0)

    def _list_nonempty_fields(self) -> list[str]:
        rows = self.connection.execute(f"""
            SELECT DISTINCT path_in_schema FROM parquet_metadata({sql.quote_path(self.output_path)})
            WHERE stats_null_count < num_values
        """).fetchall()
        fields = [field for field in SCHEMAS[self.plan.kind].stored_fields if (field,) in rows]
        return [field for field in fields if field != "amount" or has_amount_field(self.plan.mapping)]

    def _list_nonempty_dimensions(self) -> list[str]:
        keys = {header.casefold(): header for header in select_dimension_headers(self.plan)}
        return [
            key
            for key, header in keys.items()
            if self.plan.table.list_sample_values(header)
            or self._query_scalar("1", f"dimension_values[{sql.quote_literal(key)}] IS NOT NULL")
        ]

    def _resolve_options(self) -> ImportOptions:
        """Return the options to store in the report, which later imports with this header signature reuse."""
        plan, options, previous = self.plan, self.plan.options, self.plan.previous_options
        date_orders = [lookup.date_order for lookup in plan.date_lookups.values() if lookup.date_order]
        has_separator = any(set(text) & set(".,") for text in plan.table.list_sample_values(*plan.decimal_separators))
        inferred_decimal = next(iter(plan.decimal_separators.values())) if has_separator else None
        rate_unit = None if plan.discount_unit == "money" else plan.discount_unit
        event_names = previous.event_names | options.event_names
        return replace(
            options,
            columns={field: [] for field in SCHEMAS[plan.kind].mappable_fields} | plan.mapping,
            date_order=date_orders[0] if date_orders else previous.date_order,
            decimal=inferred_decimal or options.decimal or previous.decimal,
            spending=options.spending or (plan.spending_sign if plan.is_bank_statement else previous.spending),
            discounts=options.discounts or previous.discounts or rate_unit,
            shared_ids=options.shared_ids or previous.shared_ids,
            margins=options.margins or previous.margins,
            currency=options.currency or previous.currency,
            rates=previous.rates | options.rates,
            event_names={value: event for value, event in event_names.items() if value != ALL_ROWS_KEY},
        )
