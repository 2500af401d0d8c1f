"""The summary of one import, which is stored as JSON in `imports.report`."""

import json
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, Self

from core.formatting import format_count, format_date, format_money
from core.schema import NO_CUSTOMER

STORED_KEYS = {
    "accepted_count": "kept",
    "rejection_counts": "set_aside",
    "customer_count": "customers",
    "unattributed_revenue": "without_customer",
    "refund_count": "refunds",
    "refunded_amount": "refunded",
    "header_signature": "layout",
    "sample_hash": "opening",
    "options": "choices",
    "added_count": "added",
    "replaced_count": "replaced",
}
"""The JSON key of each field that is not stored under its own name."""
FIELD_NAMES = {key: name for name, key in STORED_KEYS.items()}
SITE_PATTERN = "store|shop|branch|outlet|location|site|filiale|magasin|tienda"
"""The start of a key in `ImportReport.dimensions` that names where a sale was made."""


@dataclass(frozen=True)
class ImportReport:
    """Row counts, totals and options of one imported table. `Workspace` reads the keys `currency` and `fields`."""

    kind: str
    name: str
    accepted_count: int
    """Includes `guest_count`."""
    rejection_counts: dict[str, int]
    """The number of rejected rows for each rejection reason."""
    customer_count: int | None
    first_date: str | None
    last_date: str | None
    revenue: float
    """The total amount of the accepted rows that have a customer."""
    unattributed_revenue: float
    """The total amount of the guest sales."""
    refund_count: int
    refunded_amount: float
    currency: str | None
    fields: list[str]
    """The fields that have a value in at least one row."""
    headers: list[str]
    header_signature: str
    sample_hash: str
    """A digest of the first rows, which identifies a file that is imported again."""
    options: dict[str, Any]
    """The serialized `ImportOptions`."""
    added_count: int = 0
    """The number of accepted rows that were not stored already."""
    replaced_count: int = 0
    """The number of stored rows that this import replaced."""
    notes: list[str] = field(default_factory=list)
    """Sentences that `format_lines` appends, such as the encoding or an exchange rate that was applied."""
    guest_count: int = 0
    """The number of accepted rows that are guest sales."""
    has_guest_ids: bool = False
    """Whether a guest sale has a placeholder or shared `customer_id`."""
    has_id_variants: bool = False
    """Whether the file spells a customer id in several ways. See `core.name_ids`."""
    dimensions: list[str] = field(default_factory=list)
    """The keys of the column `dimensions`."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the report that `to_json`, in this or an earlier release, serialized as `text`."""
        values = {FIELD_NAMES.get(key, key): value for key, value in json.loads(text).items()}
        if values["kind"] == "transactions" and "guest_count" not in values:
            # Earlier releases counted guest sales as rejected rows.
            values["guest_count"] = guest_count = values["rejection_counts"].pop(NO_CUSTOMER, 0)
            values["accepted_count"] += guest_count
            if values.get("added_count"):
                values["added_count"] += guest_count
        return cls(**values)

    def to_json(self) -> str:
        """Return the report as JSON, with the stored keys."""
        return json.dumps({STORED_KEYS.get(name, name): value for name, value in asdict(self).items()})

    @property
    def rejected_count(self) -> int:
        return sum(self.rejection_counts.values())

    @property
    def row_count(self) -> int:
        return self.accepted_count + self.rejected_count

    def format_lines(self, currency: str | None) -> list[str]:
        """Return the report as sentences for the user, with amounts in `currency`."""
        lines = [
            f"{format_count(self.row_count, 'row')} read: {self.accepted_count:,} kept, "
            f"{self.rejected_count:,} set aside."
        ]
        lines += [f"Set aside, {row_count:,}: {reason}." for reason, row_count in self.rejection_counts.items()]
        if self.added_count != self.accepted_count or self.replaced_count:
            lines.append(
                f"{format_count(self.added_count, 'row')} new or changed; "
                f"{format_count(self.replaced_count, 'earlier row')} replaced."
            )
        if self.first_date and self.last_date:
            first_date, last_date = (format_date(date.fromisoformat(iso)) for iso in (self.first_date, self.last_date))
            lines.append(f"{format_count(self.customer_count or 0, 'customer')}, from {first_date} to {last_date}.")
        if self.kind == "transactions":
            lines += self._format_revenue_lines(currency)
        if self.dimensions:
            lines.append(f"Columns kept for filters: {', '.join(self.dimensions)}.")
        return lines + self.notes

    def _format_revenue_lines(self, currency: str | None) -> list[str]:
        def format_amount(amount: float) -> str:
            return format_money(amount, currency, exact=True)

        guest_rows = format_count(self.guest_count, "row")
        if "amount" not in self.fields:
            return [f"Guest sales, which have no customer: {guest_rows}."] if self.guest_count else []
        refund_clause = f", after {format_count(self.refund_count, 'refund')} of {format_amount(self.refunded_amount)}"
        shop_revenue = format_amount(self.revenue + self.unattributed_revenue)
        lines = [f"Revenue {shop_revenue}{refund_clause if self.refund_count else ''}."]
        if self.guest_count:
            lines.append(
                f"Of that, {format_amount(self.revenue)} is from customers, and "
                f"{format_amount(self.unattributed_revenue)} from guest sales ({guest_rows} with no customer)."
            )
        return lines
