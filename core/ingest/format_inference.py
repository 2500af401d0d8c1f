"""Infers a table's number, date, sign and currency formats. Raises `AmbiguousInputError` if several fit."""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, pairwise

from duckdb import DuckDBPyConnection

from core import sql
from core.errors import UserError
from core.ingest.column_resolution import is_account_statement
from core.ingest.options import AmbiguousInputError
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells, dates, numbers
from core.ingest.value_conventions import THREE_DECIMAL_CURRENCY_PATTERN

MAX_DISTINCT_DATE_TEXTS = 200_000
MAX_FOREIGN_CURRENCY_SHARE = 0.05
"""Below this share of rows, those in a currency with no exchange rate are rejected without a question."""
MAX_DATE_OUTLIER_SHARE = 0.005
MIN_EVIDENCE_COUNT = 10
"""The number of values needed to suspect negative purchases."""
MIN_VALID_DATE = date(1971, 1, 1)
"""Exporters write 1900 or 1970 for a missing date."""


@dataclass(frozen=True)
class WorkspaceImportState:
    """The properties of a workspace's earlier imports that affect inference."""

    currency: str | None = None
    has_sales: bool = False


def infer_decimal_separators(plan: ParsePlan, connection: DuckDBPyConnection) -> None:
    """Set `plan.decimal_separators` for each numeric column. Scan the full table only if the sample is ambiguous."""
    table, headers = plan.table, plan.list_text_headers("money", "number")
    column_evidence = {header: numbers.find_required_separators(table.list_sample_values(header)) for header in headers}
    pooled_evidence = set().union(*column_evidence.values())
    ambiguous_headers = [header for header in headers if len(column_evidence[header] or pooled_evidence) != 1]
    fallback = plan.options.decimal or ("point" if table.has_typed_numbers else None)
    if ambiguous_headers and not fallback:
        fallback = _infer_separator_from_table(plan, ambiguous_headers, connection)
    for header in headers:
        separator = fallback if header in ambiguous_headers else min(column_evidence[header] or pooled_evidence)
        plan.decimal_separators[header] = plan.options.decimal or separator or "point"


def _infer_separator_from_table(plan: ParsePlan, headers: list[str], connection: DuckDBPyConnection) -> str | None:
    columns = ", ".join(map(plan.build_text_sql, headers))
    ambiguous_pattern = sql.quote_literal(numbers.AMBIGUOUS_NUMBER_PATTERN)
    number_pattern = sql.quote_literal(numbers.NUMBER_PATTERN)
    rows = connection.execute(f"""
        SELECT regexp_full_match({numbers.build_digits_sql("cell")}, {ambiguous_pattern}), min(cell, 200)
        FROM (SELECT unnest([{columns}]) AS cell FROM {plan.table.scan_sql})
        WHERE regexp_matches(cell, '\\d[.,]\\d') AND regexp_full_match(cell, {number_pattern}) GROUP BY 1
    """).fetchall()
    ambiguous_values, unambiguous_values = (dict(rows).get(is_ambiguous, []) for is_ambiguous in (True, False))
    separators = numbers.find_required_separators(cell.strip() for cell in unambiguous_values)
    if len(separators) == 1:
        return min(separators)
    if not ambiguous_values or (plan.previous_options.decimal and not separators):
        return plan.previous_options.decimal
    if not separators and (
        separator := _infer_separator_from_currency(ambiguous_values) or _infer_separator_from_integers(plan, headers)
    ):
        return separator
    raise AmbiguousInputError(
        f"Is the decimal mark in {plan.table.name} a point or a comma? {ambiguous_values[0].strip()} fits both.",
        "decimal",
        {"point": "A point: 1,234.50", "comma": "A comma: 1.234,50"},
    )


def _infer_separator_from_currency(ambiguous_values: list[str]) -> str | None:
    """Return `point` if the currency of all `ambiguous_values` shows it, as in `$1,250` and `1.250 KWD`, or None."""
    patterns = (
        rf"(?!EUR|{THREE_DECIMAL_CURRENCY_PATTERN})([$£₹¥]|[A-Z]{{3}}) ?\d+,\d+",
        rf"(?=.*({THREE_DECIMAL_CURRENCY_PATTERN}))[^,]+",
    )
    has_point = any(all(re.fullmatch(pattern, text.strip()) for text in ambiguous_values) for pattern in patterns)
    return "point" if has_point else None


def _infer_separator_from_integers(plan: ParsePlan, headers: list[str]) -> str | None:
    """Return the decimal separator if one of `headers` has both 800 and 1,250, or else None.

    A format with three fixed decimals would write 800,000, and any other format would write 1,25.
    """
    for header in headers:
        digit_groups = {re.sub(r"[^\d.,]", "", text) for text in plan.table.list_sample_values(header)}
        marks = {
            text[-4]
            for text in digit_groups
            if re.fullmatch(numbers.AMBIGUOUS_NUMBER_PATTERN, text) and text[-1] == "0"
        }
        if len(marks) == 1 and any(re.fullmatch(r"[1-9]\d\d", text) for text in digit_groups):
            return "point" if marks == {","} else "comma"
    return None


def infer_date_lookup(plan: ParsePlan, header: str, connection: DuckDBPyConnection) -> None:
    """Set `plan.date_lookups[header]` from the distinct dates in the full column."""
    date_part = dates.build_date_part_sql(cells.build_trim_sql(plan.build_text_sql(header)))
    rows = connection.execute(f"""
        SELECT DISTINCT {date_part} AS date_text FROM {plan.table.scan_sql} WHERE date_text <> ''
        LIMIT {MAX_DISTINCT_DATE_TEXTS + 1}
    """).fetchall()
    column_description = f"the column {header} of {plan.table.name}"
    if len(rows) > MAX_DISTINCT_DATE_TEXTS:
        raise UserError(f"The values in {column_description} are not dates. Choose another column for the date.")
    plan.date_lookups[header] = dates.build_date_lookup(
        [text for (text,) in rows],
        column_description,
        plan.options.date_order,
        plan.previous_options.date_order,
        plan.options.year,
    )


def infer_spending_sign(
    plan: ParsePlan, positive_count: int, negative_count: int, workspace_state: WorkspaceImportState
) -> str:
    """Return the sign of a purchase, `positive` or `negative`, from the number of source amounts with each sign."""
    previous_sign, total_count = plan.previous_options.spending, positive_count + negative_count
    if plan.options.spending or "amount" not in plan.mapping or plan.is_seller_report:
        return plan.options.spending or "positive"
    if negative_count < 0.4 * total_count and previous_sign != "negative":
        return "positive"
    if previous_sign and not (previous_sign == "negative" and not negative_count):
        return previous_sign
    if (
        plan.is_bank_statement or is_account_statement(plan.table, plan.mapping)
    ) and negative_count > 0.6 * total_count:
        return "negative"
    # A retailer's refunds file also has only negative amounts.
    if (
        not plan.is_bank_statement
        and not previous_sign
        and (workspace_state.has_sales or negative_count < max(MIN_EVIDENCE_COUNT, positive_count + 1))
    ):
        return "positive"
    raise AmbiguousInputError(
        f"{plan.table.name} has {negative_count:,} negative and {positive_count:,} positive amounts. "
        "Which are the purchases?",
        "spending",
        {"positive": "The positive amounts", "negative": "The negative amounts"},
    )


def infer_currencies(
    plan: ParsePlan, row_counts: Counter[str | None], workspace_state: WorkspaceImportState
) -> tuple[str | None, dict[str, float | None]]:
    """Return the base currency, and the exchange rate or None for each foreign currency.

    `row_counts` and the rates are keyed by currency as spelled in the file. Rows with none are in the base currency.
    """
    requested_currency = plan.options.currency and numbers.resolve_currency_code(plan.options.currency.upper(), None)
    workspace_currency = workspace_state.currency
    if requested_currency and workspace_currency and requested_currency != workspace_currency:
        raise UserError(
            f"This workspace is in {workspace_currency}, so {plan.table.name} cannot be imported in "
            f"{requested_currency}."
        )
    units = [unit for unit, _ in row_counts.most_common() if unit]
    base_currency = (
        requested_currency or workspace_currency or (numbers.resolve_currency_code(units[0], None) if units else None)
    )
    rates_by_code = plan.previous_options.rates | plan.options.rates
    codes = {unit: numbers.resolve_currency_code(unit, base_currency) for unit in units}
    exchange_rates = {unit: rates_by_code.get(code) for unit, code in codes.items() if code != base_currency}
    unconverted_units = [unit for unit, rate in exchange_rates.items() if not rate]
    unconverted_count = sum(row_counts[unit] for unit in unconverted_units)
    if (
        unconverted_count
        and unconverted_count >= MAX_FOREIGN_CURRENCY_SHARE * row_counts.total()
        and not (requested_currency or plan.previous_options.currency)
    ):
        foreign_codes = list(dict.fromkeys(codes[unit] for unit in unconverted_units))[:8]
        raise AmbiguousInputError(
            f"{plan.table.name} has amounts in {', '.join(foreign_codes)}, which cannot be added to {base_currency}.",
            "rates",
            dict.fromkeys(foreign_codes, str(base_currency)),
            f"Convert them with --rate {foreign_codes[0]}=NUMBER, or set them aside with --currency {base_currency}.",
        )
    return base_currency, exchange_rates


def infer_valid_date_range(row_counts: Counter[date], is_event_log: bool = False) -> tuple[date, date] | None:
    """Return the inclusive range of the dates in `row_counts` that are not outliers, or None if none is an outlier."""
    days = sorted(day for day in row_counts if day >= MIN_VALID_DATE)
    if not days:
        return (MIN_VALID_DATE, MIN_VALID_DATE) if row_counts else None
    cumulative_counts = list(accumulate(row_counts[day] for day in days))
    first_day, last_day, total_count = days[0], days[-1], cumulative_counts[-1]
    max_leading_gap, max_trailing_gap = timedelta(3660), timedelta(366)
    if is_event_log:  # Events occur daily, so a much shorter gap indicates an outlier.
        lower_quantile, upper_quantile = (
            days[bisect_left(cumulative_counts, share * total_count)]
            for share in (MAX_DATE_OUTLIER_SHARE, 1 - MAX_DATE_OUTLIER_SHARE)
        )
        max_trailing_gap = min(max((upper_quantile - lower_quantile) / 4, timedelta(7)), max_trailing_gap)
        max_leading_gap = max_trailing_gap
    max_outlier_count = MAX_DATE_OUTLIER_SHARE * total_count
    for (day, next_day), preceding_count in zip(pairwise(days), cumulative_counts, strict=False):
        gap = next_day - day
        if gap > max_leading_gap and preceding_count < max_outlier_count:
            first_day = next_day
        # A single late outlier would become the origin of every forecast.
        elif gap > max_trailing_gap and (
            total_count - preceding_count < max_outlier_count
            or (next_day > date.today() and 2 * preceding_count > total_count)
        ):
            last_day = day
            break
    return (first_day, last_day) if (first_day, last_day) != (min(row_counts), max(row_counts)) else None
