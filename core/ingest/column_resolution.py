"""Decides whether a column mapping can be imported: asks if it is ambiguous, and reports what it assumes."""

import re
from dataclasses import replace

from core.errors import UserError
from core.ingest.column_mapping import (
    check_required_fields,
    has_amount_field,
    infer_column_mapping,
    is_browsing_log,
    list_missing_fields,
)
from core.ingest.column_questions import find_column_question
from core.ingest.equation_roles import find_unmapped_discount_header
from core.ingest.grouped_reports import fill_group_headings
from core.ingest.header_aliases import find_preset, load_header_aliases, normalize_header
from core.ingest.header_words import split_header
from core.ingest.options import WAIVABLE_FIELDS, AmbiguousInputError, ColumnMapping, ImportOptions
from core.ingest.parsing.dates import is_date_text
from core.ingest.product_variants import list_image_row_rules
from core.ingest.readers.table import Table

STATEMENT_HEADER = re.compile(
    "(running|account|closing|available)?bal(ance)?|saldo|solde|payee|counterparty|buchungstag|verwendungszweck"
    "|post(ed|ing)?date|mcc"
)
NON_CUSTOMER_WORD = re.compile(
    "store|branch|location|channel|city|state|region|country|category|product|item|payment|method|type|gender|age"
    "|rating|tax|discount|cost|profit|margin|price|amount|quantity|total|time|day|week|month|year|size|status"
    "|cashier|server|session|register|terminal|sku|currency|coupon"
    "|seller|salesperson|rep|staff|waiter|manager|supplier|warehouse|platform|marketplace|source|medium|campaign|promotion|segment"
    "|colou?r|unit|weight|stock|fee|commission|table|shift|hour|weekday|quarter|season|row|index"
)
NON_CUSTOMER_FIELDS = ("country", "store", "cost", "price", "category", "brand", "payment_type", "tax")
CUSTOMER_WORD = re.compile("account|card|cardholder|holder|customer|client|member|employee|user|loyalty|buyer|guest")
ROW_ID_HEADERS = (("id",), ("number",), ("s", "number"), ("sr", "number"), ("column", "1"), ("unnamed", "0"))
MAX_DIMENSION_VALUE_COUNT = 12
MIN_ROWS_PER_DIMENSION_VALUE = 50


def resolve_columns(
    table: Table, kind: str, options: ImportOptions, previous_options: ImportOptions
) -> tuple[Table, ColumnMapping]:
    """Return `table` with the notes and rejection rules that its column mapping implies, and that mapping.

    Raise `AmbiguousInputError` if a required field has no column and is not declared absent, or if the meaning of
    a money column is undetermined.
    """
    overrides = previous_options.columns | options.columns
    table = fill_group_headings(table) if kind == "transactions" else table
    mapping = infer_column_mapping(table, kind, overrides)
    absent_fields: ColumnMapping = {}
    if kind == "transactions":
        if not previous_options.columns and is_browsing_log(table):
            raise UserError(
                f"{table.name} lists product views or cart additions, which are not sales. Import it as events."
            )
        unresolved_fields = list_unresolved_fields(table, kind, mapping)
        absent_fields = {
            field: [] for field in WAIVABLE_FIELDS if overrides.get(field) == [] or field not in unresolved_fields
        }
    check_required_fields(table, kind, absent_fields | options.add_implied_fields(mapping))
    if kind == "products":
        return replace(table, rejection_rules=(*table.rejection_rules, *list_image_row_rules(table))), mapping
    if kind != "transactions":
        return table, mapping
    if question := find_column_question(table, mapping, overrides):
        raise AmbiguousInputError(question.text, "columns", {}, question.hint)
    notes = _describe_absent_fields(table, mapping, options.account or 1)
    if header := find_unmapped_discount_header(table, mapping):
        notes.append(f'{header} was not deducted. If it should be, undo the import and use --map "discount={header}".')
    return replace(table, notes=tuple(dict.fromkeys([*table.notes, *notes]))), mapping


def list_unresolved_fields(table: Table, kind: str, mapping: ColumnMapping) -> list[str]:
    """Return the missing fields of `mapping`, except the customer of transactions if no column can hold it."""
    missing_fields = list_missing_fields(kind, mapping)
    if kind == "transactions" and "customer_id" in missing_fields and _has_no_customer_column(table, mapping):
        missing_fields.remove("customer_id")
    return missing_fields


def format_account_id(account_number: int) -> str:
    """Return the stored `customer_id` of a statement that has no account column."""
    return f"Account {account_number}"


def is_account_statement(table: Table, mapping: ColumnMapping) -> bool:
    """Return whether `table` is a bank or card statement with no account column."""
    if mapping.get("customer_id") or mapping.get("quantity") or not has_amount_field(mapping):
        return False
    preset = find_preset("transactions", table.headers)
    if preset and preset.columns:
        return preset.is_bank_statement
    if "debit" in mapping:
        return True
    amounts = table.list_sample_values(*mapping.get("amount", []))
    has_negative_spending = "description" in mapping and 2 * sum("-" in text for text in amounts) > len(amounts)
    if order_headers := mapping.get("order_id"):
        return has_negative_spending and "transaction" in split_header(order_headers[0])
    return has_negative_spending or any(STATEMENT_HEADER.fullmatch(normalize_header(name)) for name in table.headers)


def _has_no_customer_column(table: Table, mapping: ColumnMapping) -> bool:
    used_headers = {header for headers in mapping.values() for header in headers}
    unused_headers = [header for header in table.headers if header not in used_headers]
    if is_account_statement(table, mapping):
        return not any(_is_account_column(table, header) for header in unused_headers)
    if (preset := find_preset("transactions", table.headers)) and "customer_id" in preset.columns:
        return True
    # Without an order, quantity or product, the file can be a card statement, or descriptions can name customers.
    has_products = any("product" in split_header(header) for header in mapping.get("item", []))
    is_sales_export = has_amount_field(mapping) and (
        has_products or not mapping.keys().isdisjoint({"order_id", "quantity"})
    )
    return is_sales_export and not any(_can_identify_customers(table, header) for header in unused_headers)


def _is_account_column(table: Table, header: str) -> bool:
    words = set(split_header(header))
    return (
        any(map(CUSTOMER_WORD.fullmatch, words))
        and not words & {"balance", "type"}
        and len(set(table.list_sample_values(header))) > 1
    )


def _can_identify_customers(table: Table, header: str) -> bool:
    values = table.list_sample_values(header)
    distinct_values, words = set(values), split_header(header)
    is_customer_key = any(map(CUSTOMER_WORD.fullmatch, words)) and "type" not in words
    is_dimension = len(distinct_values) <= min(MAX_DIMENSION_VALUE_COUNT, len(values) / MIN_ROWS_PER_DIMENSION_VALUE)
    return not (
        (values and is_dimension)
        or (words in ROW_ID_HEADERS and len(distinct_values) == len(values))
        or (any(map(NON_CUSTOMER_WORD.fullmatch, words)) and not is_customer_key)
        or any(normalize_header(header) in load_header_aliases()[field] for field in NON_CUSTOMER_FIELDS)
        or (values and all(is_date_text(text) for text in distinct_values))
        or any(re.fullmatch(r"\D{0,2}\d+[.,]\d?[1-9]\d*", text) for text in distinct_values)
    )


def _describe_absent_fields(table: Table, mapping: ColumnMapping, account_number: int) -> list[str]:
    notes = []
    if is_account_statement(table, mapping):
        account_id = format_account_id(account_number)
        notes.append(
            f"The file has no account column, so every row belongs to one customer, {account_id}. "
            "If it is another account's statement, undo the import and import it with --account NUMBER."
        )
    elif "customer_id" not in mapping:
        notes.append("The file has no customer column, so every sale is a guest sale.")
    if not has_amount_field(mapping):
        notes.append("The file has no amounts, so no money figures are shown.")
    return notes
