"""Recognizes a customer list with lifetime totals, which has the id, date and amount that sales also have."""

import re

from core.ingest.header_aliases import normalize_header
from core.ingest.options import ColumnMapping
from core.ingest.readers.table import Table

LIFETIME_TOTAL_HEADER = re.compile(
    "(total|amount)spen[dt]|.*lifetime(value|spend|revenue|sales)|c?ltv|clv"
    "|(total|numberof|num)?(orders|visits|transactions)|(order|visit|transaction)s?count"
)
PROFILE_DATE_HEADER = re.compile("creat|added|since|sign|join|regist|first|last|updat")
ORDER_NUMBER_HEADER = re.compile("(order|invoice|receipt|transaction|sale|ticket|basket)(id|no|nr|num|number|ref)?")


def is_customer_summary(table: Table, sales_mapping: ColumnMapping) -> bool:
    """Return whether `table` has a lifetime total, but no order number, item, date of sale or repeated customer.

    `sales_mapping` is the mapping of `table` as transactions.
    """
    headers = [normalize_header(header) for header in table.headers]
    if not any(map(LIFETIME_TOTAL_HEADER.fullmatch, headers)) or any(map(ORDER_NUMBER_HEADER.fullmatch, headers)):
        return False
    if "item" in sales_mapping or "customer_id" not in sales_mapping:
        return False
    customer_ids = table.list_sample_values(sales_mapping["customer_id"][0])
    return len(set(customer_ids)) == len(customer_ids) and all(
        PROFILE_DATE_HEADER.search(normalize_header(header)) for header in sales_mapping.get("date", [])
    )
