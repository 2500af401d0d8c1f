"""Selects the text columns of a transactions table that are stored as dimensions."""

import re
from collections import defaultdict

from core import sql
from core.import_report import SITE_PATTERN
from core.ingest.header_aliases import normalize_header
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells

DIMENSION_FIELDS = ("coupon", "payment_type", "row_type")
"""Mapped fields whose columns are dimensions too."""
KNOWN_HEADER = re.compile(
    rf"({SITE_PATTERN})(name|id|no|number|code|city|type|region)?"
    "|(billing|shipping|ship|shipto|delivery|customer|buyer)?(country|region)(name|code|billing|shipping)?"
    "|(sales|order)?(channel|source)(name)?|marketplace|platform|land|pays|pais|kanal|canal"
    "|(payment|shipping|delivery)(method|type)(title)?"
)
"""Normalized headers that are dimensions even if the sample is too small to show that their values repeat."""
EXCLUDED_HEADER = re.compile(
    "name|nom(bre)?$|mail|phone|mobile|^tel|fax|addr|adres|street|strasse|city|town|^ort$|zip|postcode|postal|plz"
    "|note|comment|memo|message|remark|detail|descr|personali[sz]|instruction|metadata|attribute|tags?$|company"
    "|birth|gender|^sex$|^age|ethnic|holder|recipient|contact|employee|staff|cashier|seller$|salesp|salesrep|manager"
    "|(customer|client|buyer|user|member|kunde|payer|owner|agent|by|shipto|billto|soldto)$"
    "|iban|account|last4|fingerprint|token|url|tracking|ref(erence)?$|(?<!pa)id$|number|receipt|invoice"
    "|status|date|time|currency|tax|vat"
)
"""Normalized headers of personal data, free text, identifiers, and values that change between exports."""
EXCLUDED_VALUE = re.compile(r"@|://|\d[\d ().-]{5,}\d|\d[/:]\d|^.{81}")
"""An email, URL, phone, long id, date or free text."""
NON_TEXT_VALUE = re.compile(r"[\W\d]*|true|false", re.IGNORECASE)
MAX_VALUE_COUNT = 50
MAX_KNOWN_VALUE_COUNT = 500
MIN_OWNERS_PER_VALUE = 3
"""A column with about one value per customer or order is personal data or an id, whatever its header."""


def select_dimension_headers(plan: ParsePlan) -> list[str]:
    """Return the headers of `plan.table` that are dimensions, judging by the headers and the sample."""
    if plan.kind != "transactions":
        return []
    used_headers = {
        header for field, headers in plan.mapping.items() if field not in DIMENSION_FIELDS for header in headers
    }
    field_headers = {header for field in DIMENSION_FIELDS for header in plan.mapping.get(field, [])}
    owner_count = _count_sample_owners(plan)

    def is_dimension(header: str) -> bool:
        name, values = normalize_header(header), set(plan.table.list_sample_values(header))
        if any(map(EXCLUDED_VALUE.search, values)):
            return False
        if KNOWN_HEADER.fullmatch(name):
            return len(values) <= MAX_KNOWN_VALUE_COUNT
        return (
            (header in field_headers or not EXCLUDED_HEADER.search(name))
            and len(values) <= min(MAX_VALUE_COUNT, owner_count / MIN_OWNERS_PER_VALUE)
            and not all(map(NON_TEXT_VALUE.fullmatch, values))
        )

    headers = [header for header in plan.table.headers if header not in used_headers and is_dimension(header)]
    return list({header.casefold(): header for header in headers}.values())


def build_dimensions_sql(plan: ParsePlan, headers: list[str]) -> tuple[str, bool]:
    """Return SQL for a struct of `headers`, and whether it has a window function, which reorders the rows.

    A column that the file fills on only one line of an order is copied to the order's other lines.
    """
    entries, has_window = [], False
    for header in headers:
        value = cells.build_null_marker_sql(plan.table.get_trimmed_column_name(header))
        if _is_order_level(plan, header):
            order_value = f"min({value}) OVER (PARTITION BY order_id, date)"
            value, has_window = f"coalesce({value}, CASE WHEN order_id IS NOT NULL THEN {order_value} END)", True
        entries.append(f"{sql.quote_literal(header.casefold())}: {value}")
    return f"{{{', '.join(entries)}}}", has_window


def _count_sample_owners(plan: ParsePlan) -> int:
    """Return the number of customers in the sample, or else of orders, or else of rows."""
    for field in ("customer_id", "order_id"):
        if values := plan.table.list_sample_values(*plan.mapping.get(field, [])[:1]):
            return len(set(values))
    return len(plan.table.sample)


def _is_order_level(plan: ParsePlan, header: str) -> bool:
    """Return whether a sampled order has several lines, and none has `header` filled on more than one."""
    if "order_id" not in plan.mapping:
        return False
    order_index, value_index = map(plan.table.headers.index, (plan.mapping["order_id"][0], header))
    values_by_order = defaultdict(list)
    for row in plan.table.sample:
        if row[order_index]:
            values_by_order[row[order_index]].append(row[value_index])
    return max((sum(map(bool, values)) for values in values_by_order.values() if len(values) > 1), default=0) == 1
