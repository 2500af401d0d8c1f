"""SQL that converts a table's cells to typed fields and assigns a rejection reason to each invalid row."""

import tomllib
from functools import cache

from core import sql
from core.guests import build_is_placeholder_sql
from core.ingest import dimensions, margin_units, suppressions
from core.ingest.derived_fields import build_derived_fields_sql
from core.ingest.header_aliases import normalize_header
from core.ingest.options import ALL_ROWS_KEY
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells, dates, numbers
from core.ingest.revenue_rules import (
    build_currency_sql,
    build_sale_lines_sql,
    has_order_level_fields,
    list_sale_rejection_rules,
)
from core.ingest.value_conventions import is_phone_id_column
from core.order_pricing import BAD_DATE
from core.paths import ASSETS_DIRECTORY
from core.phone_ids import build_phone_id_sql
from core.schema import FIELDS, NO_CUSTOMER, SCHEMAS

DATE_OUTLIER_REASON = "The date is far from all the others"
ROUNDED_ID_REASON = "A spreadsheet has rounded an id"
RAW_CELLS_SQL = "cells::JSON::VARCHAR[]"
"""The source cells of a rejected row, as a list."""


def build_typed_rows_sql(plan: ParsePlan) -> str:
    """Return a query for the nonempty rows of `plan.table`.

    Its columns are the typed fields, `problem` (the rejection reason, or NULL) and `cells` (the source cells of a
    rejected row, as JSON). These column names are stored in workspaces.
    """
    schema = SCHEMAS[plan.kind]
    query, typed_fields = _build_fields_query(plan)
    rejection_rules = _list_common_rejection_rules(plan)
    columns = [field for field in schema.stored_fields if field in typed_fields]
    if plan.kind == "transactions":
        query = build_sale_lines_sql(plan, query)
        columns = list(dict.fromkeys([*columns, "amount", "currency", "refunded"]))
        if any(plan.exchange_rates.values()):
            columns.append("foreign_amount")
        if has_order_level_fields(plan):
            columns.append("pricing")  # A merge reapplies adjustments and statuses from this column.
        rejection_rules += list_sale_rejection_rules(plan)
    if "source_event" in typed_fields:
        columns.append("source_event")
    if schema.keeps_other_columns:
        columns.append("attributes")
    order_clause = ""
    if dimension_headers := dimensions.select_dimension_headers(plan):
        dimensions_sql, has_window = dimensions.build_dimensions_sql(plan, dimension_headers)
        columns.append(f"{dimensions_sql} AS dimension_values")
        if has_window:  # A merge relies on a file's first and last rows.
            query = f"SELECT *, row_number() OVER () AS source_row_index FROM ({query})"
            order_clause = "ORDER BY source_row_index"
    for field in schema.required_fields[::-1]:
        if field not in ("date", "amount"):
            reason = NO_CUSTOMER if field == "customer_id" else f"No {FIELDS[field].label.lower()}"
            rejection_rules.append((f"{field} IS NULL", reason))
    cases = " ".join(f"WHEN {condition} THEN {sql.quote_literal(reason)}" for condition, reason in rejection_rules)
    raw_cells = ", ".join(map(plan.build_text_sql, plan.table.headers))
    return f"""
        SELECT {", ".join(columns)}, problem,
               CASE WHEN problem IS NOT NULL THEN to_json([{raw_cells}, overflow])::VARCHAR END AS cells
        FROM (SELECT *, CASE {cases} END AS problem FROM ({query})) {order_clause}
    """


def normalize_event_name(name: str) -> str:
    """Return the event type that `name` is an alias of, or `name` itself if it is unknown."""
    return _load_event_aliases().get(normalize_header(name), name)


def _build_fields_query(plan: ParsePlan) -> tuple[str, list[str]]:
    """Return a query that adds the typed fields to the table's nonempty rows, and the names of those fields."""
    table = plan.table
    trimmed_cells = {header: table.get_trimmed_column_name(header) for header in table.headers}
    expressions = {
        field: "coalesce(" + ", ".join(_build_value_sql(plan, field, header) for header in headers) + ")"
        for field, headers in plan.mapping.items()
    }
    if plan.kind == "transactions":
        expressions["customer_id"] = _build_sale_customer_sql(plan)
    if "time" in expressions:
        time_of_day = dates.build_time_of_day_sql(expressions["time"])
        offset = f"CASE WHEN {expressions['date']}::TIME = '00:00' THEN {time_of_day} END"
        expressions["date"] += f" + coalesce({offset}, INTERVAL 0 SECOND)"
    if plan.kind == "events" and ALL_ROWS_KEY in plan.options.event_names:
        expressions["event"] = sql.quote_literal(normalize_event_name(plan.options.event_names[ALL_ROWS_KEY]))
    elif "event" in expressions:
        expressions["source_event"] = expressions["event"]
        expressions["event"] = _build_event_sql(plan, expressions["event"])
    if plan.kind == "transactions":
        expressions["currency"] = build_currency_sql(plan, expressions.get("currency"))
    if plan.kind == "customers":
        expressions |= suppressions.build_consent_sql(plan, expressions, trimmed_cells)
    if "margin" in expressions:
        price = expressions.get("price", "NULL")
        expressions["margin"] = margin_units.build_fraction_sql(plan, expressions["margin"], price)
    expressions |= build_derived_fields_sql(plan, expressions)
    if SCHEMAS[plan.kind].keeps_other_columns:
        expressions["attributes"] = _build_attributes_sql(plan, trimmed_cells)
    raw_cells = list(map(plan.build_text_sql, table.headers))
    trimmed_columns = ", ".join(
        f"{cells.build_trim_sql(plan.build_text_sql(header))} AS {alias}" for header, alias in trimmed_cells.items()
    )
    # Fast path: a cell that sorts after the space is nonempty, so unmapped columns rarely need trimming.
    has_visible_text = " OR ".join(f"{cell} >= '!'" for cell in raw_cells)
    is_nonblank = f"trim(concat({', '.join(raw_cells)}, overflow), {cells.WHITESPACE_SQL}) <> ''"
    query = f"""
        SELECT *, {", ".join(f"{expression} AS {field}" for field, expression in expressions.items())}
        FROM (
            SELECT *, {trimmed_columns} FROM {table.scan_sql}
            WHERE CASE WHEN {has_visible_text} THEN true ELSE {is_nonblank} END
        )
    """
    return query, list(expressions)


def _build_sale_customer_sql(plan: ParsePlan) -> str:
    """Return SQL for the first id that is neither a placeholder nor 0, or else the first nonempty id."""
    ids = [_build_value_sql(plan, "customer_id", header) for header in plan.mapping.get("customer_id", [])]
    if not ids:
        return "NULL::VARCHAR"
    if len(ids) == 1:
        return ids[0]
    valid_ids = [
        f"CASE WHEN NOT {build_is_placeholder_sql(plan.table.get_trimmed_column_name(header))} "
        f"THEN nullif({customer_id}, '0') END"
        for header, customer_id in zip(plan.mapping["customer_id"], ids, strict=True)
    ]
    return f"coalesce({', '.join(valid_ids + ids)})"


def _build_value_sql(plan: ParsePlan, field: str, header: str) -> str:
    """Return SQL for the column `header`, parsed as `field`."""
    field_type = FIELDS[field].type
    raw_cell, trimmed_cell = plan.build_text_sql(header), plan.table.get_trimmed_column_name(header)
    if is_phone_id_column(plan, field, header):
        return build_phone_id_sql(cells.build_clean_text_sql(trimmed_cell, field))
    if field in plan.verbatim_fields:
        return raw_cell
    native_column = plan.table.get_column_name(header) if plan.has_native_type(header, field_type) else None
    if field_type == "date":
        if native_column:
            return f"{native_column}::TIMESTAMP"
        if lookup := plan.date_lookups.get(header):
            return dates.build_lookup_timestamp_sql(trimmed_cell, lookup)
        return dates.build_iso_timestamp_sql(raw_cell)
    if field_type in ("money", "number"):
        if native_column:
            value = f"{native_column}::DOUBLE"
        elif field == "discount" and plan.discount_unit == "percent":
            value = numbers.build_number_sql(f"replace({trimmed_cell}, '%', '')", plan.decimal_separators[header])
        else:
            value = numbers.build_number_sql(raw_cell, plan.decimal_separators[header])
        # `list_sale_rejection_rules` rejects a row with a non-finite amount, so `amount` is not parsed twice.
        return value if field == "amount" else numbers.build_finite_sql(value)
    if field_type == "flag":
        return cells.build_flag_sql(cells.build_null_marker_sql(trimmed_cell), field)
    return cells.build_clean_text_sql(trimmed_cell, field)


def _build_attributes_sql(plan: ParsePlan, trimmed_cells: dict[str, str]) -> str:
    """Return SQL for a map of the row's nonempty unmapped cells, keyed by case-folded header."""
    mapped_headers = {header for headers in plan.mapping.values() for header in headers}
    entries = ", ".join(
        f"{{key: {sql.quote_literal(header.casefold())}, "
        f"value: {cells.build_unescape_sql(cells.build_null_marker_sql(cell), cells.NUMERIC_TEXT_PATTERN)}}}"
        for header, cell in trimmed_cells.items()
        if header not in mapped_headers
    )
    entry_list = f"[{entries}]::STRUCT(key VARCHAR, value VARCHAR)[]"
    return f"map_from_entries(list_filter({entry_list}, lambda entry: entry.value IS NOT NULL))"


def _list_common_rejection_rules(plan: ParsePlan) -> list[tuple[str, str]]:
    """Return the (SQL condition, rejection reason) pairs that apply to every table kind, in priority order."""
    required_fields = SCHEMAS[plan.kind].required_fields
    key_header = next(headers[0] for field in required_fields if (headers := plan.mapping.get(field)))
    rules = [
        *plan.table.rejection_rules,
        (f"trim(overflow, {cells.WHITESPACE_SQL}) <> ''", "It has more cells than the header"),
        (f"prefix({plan.build_text_sql(plan.table.headers[0])}, '```')", "It is a Markdown code fence"),
        (f"{plan.build_text_sql(key_header)} = {sql.quote_literal(key_header)}", "It repeats the header"),
    ]
    rules += [
        (cells.build_is_rounded_sql(field), ROUNDED_ID_REASON)
        for field in ("customer_id", "item", "order_id", "family_id")
        if field in plan.mapping and field not in plan.verbatim_fields
    ]
    if "date" in required_fields:
        rules.append(("date IS NULL", BAD_DATE))
        if plan.valid_date_range:
            first_day, last_day = plan.valid_date_range
            rules.append((f"date::DATE NOT BETWEEN '{first_day}' AND '{last_day}'", DATE_OUTLIER_REASON))
    return rules


def _build_event_sql(plan: ParsePlan, cell: str) -> str:
    overrides = plan.previous_options.event_names | plan.options.event_names
    aliases = _load_event_aliases() | {
        normalize_header(value): normalize_event_name(event) for value, event in overrides.items()
    }
    entries = ", ".join(f"{sql.quote_literal(alias)}: {sql.quote_literal(event)}" for alias, event in aliases.items())
    return f"coalesce(MAP {{{entries}}}[regexp_replace(lower({cell}), '[^\\pL\\d]', '', 'g')], {cell})"


@cache
def _load_event_aliases() -> dict[str, str]:
    """Return event types by normalized alias."""
    aliases_by_event = tomllib.loads((ASSETS_DIRECTORY / "event-names.toml").read_text(encoding="utf-8"))
    return {
        normalize_header(alias): event for event, aliases in aliases_by_event.items() for alias in [event, *aliases]
    }
