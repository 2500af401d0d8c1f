"""Maps the columns that qualify a transaction's amount: its row type, tax, shipping and stated totals."""

import re

from core.ingest.header_aliases import find_preset, load_row_type_rules, normalize_header
from core.ingest.header_words import expand_header
from core.ingest.included_charges import GRAND_TOTAL_PATTERN
from core.ingest.options import ColumnMapping
from core.ingest.parsing.numbers import is_number_text
from core.ingest.readers.table import Table
from core.ingest.revenue_rules import REVERSED_STATUS_PATTERN

HEADER_PATTERNS = {
    "tax": "(order|total|ordertotal|sales)?(tax|taxes|vat|gst|mwst|tva|iva|impuestos?)(amount|total|\\d+percent)?",
    "shipping": "(order|total)?(shipping|freight|postage|versand)"
    "(amount|total|costs?|charges?|fees?|rate|value|kosten)?"
    "|delivery(amount|costs?|charges?|fees?)",
    "order_subtotal": "(order)?subtotal(amount)?",
    "charged_total": GRAND_TOTAL_PATTERN,
}
"""Regular expressions for normalized headers."""
ROW_TYPE_HEADER_PATTERN = "(transaction|row|record|event|document|receipt|invoice|sales?|entry)?type"
COMPLETED_STATUS = re.compile(
    "paid|completed?|delivered|shipped|fulfilled|success(ful)?|approved|confirmed|closed|done|not returned"
    "|(pag|complet|entreg|aprob|aprov|confirm|finaliz|envi)ad[oa]|pag[oa]|entregue|conclu[ií]d[oa]"
    "|(pay|livr|termin|valid)[ée]e?|bezahlt|geliefert|abgeschlossen|(pag|complet|consegn)at[oa]|selesai|sukses|lunas",
    re.IGNORECASE,
)
MAX_STATUS_COUNT = 12
AMOUNT_CHANGING_FIELDS = ("row_type", "tax", "shipping", "charged_total")


def map_revenue_columns(table: Table, mapping: ColumnMapping) -> None:
    """Add the fields of `HEADER_PATTERNS`, and `row_type`, to `mapping` from unused columns. Entries are retained."""
    preset = find_preset("transactions", table.headers)
    if preset and preset.columns:
        return
    used_headers = {header for headers in mapping.values() for header in headers}
    names = {header: normalize_header(header) for header in table.headers if header not in used_headers}

    def map_number_column(field: str, pattern: str) -> None:
        for header, name in names.items():
            if any(re.fullmatch(pattern, text) for text in (name, expand_header(header))) and all(
                map(is_number_text, set(table.list_sample_values(header)))
            ):
                mapping.setdefault(field, [header])

    def has_known_type(header: str) -> bool:
        pattern = "|".join(rule.fields["row_type"] for rule in load_row_type_rules() if "row_type" in rule.fields)
        return any(re.fullmatch(pattern, text, re.IGNORECASE) for text in set(table.list_sample_values(header)))

    for field, pattern in HEADER_PATTERNS.items():
        map_number_column(field, pattern)
    if any(map(mapping.get, ("tax", "shipping", "discount"))):
        map_number_column("charged_total", "total(amount|paid)?")
    if status_headers := [header for header in names if _is_status_column(table, header)]:
        mapping.setdefault("status", status_headers[:1])
    # A column with no known type is mapped too, because later files with these headers reuse the mapping.
    if type_headers := [header for header, name in names.items() if re.fullmatch(ROW_TYPE_HEADER_PATTERN, name)]:
        mapping.setdefault("row_type", [max(type_headers, key=has_known_type)])


def _is_status_column(table: Table, header: str) -> bool:
    """Return whether the column `header` has few distinct values, among them a completed and a reversed status."""
    values = set(table.list_sample_values(header))
    return (
        len(values) <= MAX_STATUS_COUNT
        and any(map(COMPLETED_STATUS.fullmatch, values))
        and any(re.search(REVERSED_STATUS_PATTERN, text.lower()) for text in values)
    )


def upgrade_stored_mapping(mapping: ColumnMapping) -> ColumnMapping:
    """Return a stored `mapping`, with the `AMOUNT_CHANGING_FIELDS` that it predates disabled if it has no `order_id`.

    Such rows are deduplicated by their amount, so an overlapping export must yield the same amounts as before.
    """
    if mapping.get("order_id") == []:
        return {field: [] for field in AMOUNT_CHANGING_FIELDS} | mapping
    return mapping
