"""The resolved parameters for parsing one table."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from core.ingest.header_aliases import Preset, find_preset, normalize_header
from core.ingest.options import ColumnMapping, ImportOptions
from core.ingest.parsing.dates import DateLookup
from core.ingest.readers.table import Table
from core.schema import FIELDS


@dataclass
class ParsePlan:
    """A table, its column mapping and its inferred formats. Conversion updates the formats as it reads more rows."""

    table: Table
    kind: str
    mapping: ColumnMapping
    options: ImportOptions
    """The user's options for this file."""
    previous_options: ImportOptions
    """The resolved options of the last import with this header signature. Evidence in the file overrides them."""
    decimal_separators: dict[str, str] = field(default_factory=dict)
    """`point` or `comma`, by header."""
    date_lookups: dict[str, DateLookup] = field(default_factory=dict)
    """By header, for each date column that is not in ISO format."""
    verbatim_fields: frozenset[str] = frozenset()
    """Fields that are copied without cleaning, which halves the import time."""
    discount_unit: str = "money"
    deducts_discount: bool = False
    """Whether the `amount` column precedes the `discount` column."""
    margin_unit: str = "fraction"
    spending_sign: str = "positive"
    is_bank_statement: bool = False
    """Whether a credit can be something other than a refund."""
    propagates_order_fields: bool = False
    """Whether order-level values on one line apply to all lines of that order."""
    pairs_refunds: bool = False
    """Whether a refund line is rejected together with the sale that is marked as refunded."""
    currency: str | None = None
    exchange_rates: dict[str, float | None] = field(default_factory=dict)
    """By foreign currency, as spelled in the file. Rows whose rate is None are rejected."""
    valid_date_range: tuple[date, date] | None = None

    @cached_property
    def preset(self) -> Preset | None:
        return find_preset(self.kind, self.table.headers)

    @property
    def is_seller_report(self) -> bool:
        """Whether a preset assigns the row types, so that sales are known to be the positive amounts."""
        return bool(self.preset and self.preset.row_types)

    def find_headers(self, *names: str) -> list[str]:
        """Return the table's headers that equal one of `names` after normalization."""
        normalized_names = set(map(normalize_header, names))
        return [header for header in self.table.headers if normalize_header(header) in normalized_names]

    def list_text_headers(self, *field_types: str) -> list[str]:
        """Return the headers that are mapped to a field of one of `field_types` and need parsing from text."""
        mapped_headers = (
            header for name, headers in self.mapping.items() if FIELDS[name].type in field_types for header in headers
        )
        return [header for header in dict.fromkeys(mapped_headers) if not self.has_native_type(header, field_types[0])]

    def has_native_type(self, header: str, field_type: str) -> bool:
        """Return whether the file stores the column `header` in an SQL type that matches `field_type`."""
        sql_type = self.table.sql_types.get(self.table.get_column_name(header), "")
        if field_type == "date":
            return sql_type.startswith(("DATE", "TIMESTAMP"))
        return field_type in ("money", "number") and (sql_type.startswith(("DOUBLE", "DECIMAL")) or "INT" in sql_type)

    def build_text_sql(self, header: str) -> str:
        """Return SQL for the column `header` of `table.scan_sql`, as text."""
        column_name = self.table.get_column_name(header)
        return f"{column_name}::VARCHAR" if self.table.sql_types else column_name
