"""Import options, and the error raised when a file is ambiguous without one."""

from dataclasses import dataclass, field
from typing import Any

from core.errors import UserError

ALL_ROWS_KEY = "*"
"""The key of `ImportOptions.event_names` that assigns one event type to every row."""
WAIVABLE_FIELDS = {
    "customer_id": "This file names no customers: import its rows as guest sales",
    "amount": "This file has no amounts: import it without money figures",
}
"""The required fields of transactions that the user can declare absent, with the label of that answer."""
type ColumnMapping = dict[str, list[str]]
"""Headers by field name. If a field has several headers, each row uses the first nonempty cell."""


@dataclass(frozen=True)
class ImportOptions:
    """How to parse a file. An empty option is inferred from the file.

    The field names are stored in import reports and are command-line option names: do not rename them.
    """

    columns: ColumnMapping = field(default_factory=dict)
    date_order: str | None = None
    """The first component of a date: `day`, `month` or `year`."""
    decimal: str | None = None
    """The decimal separator: `point` or `comma`."""
    spending: str | None = None
    """The sign of a purchase: `positive` or `negative`."""
    discounts: str | None = None
    """The unit of the discount column: `money`, `fraction` or `percent`."""
    currency: str | None = None
    rates: dict[str, float] = field(default_factory=dict)
    """The value of one unit of each foreign currency in the base currency."""
    year: int | None = None
    """The year of dates that have none."""
    event_names: dict[str, str] = field(default_factory=dict)
    """Event types by source value."""
    margins: str | None = None
    """The unit of the margin column: `money`, `fraction` or `percent`."""
    restore_consent: bool = False
    """Whether this file may replace stored refusals with consent. Never inherited from an earlier import."""
    shared_ids: str | None = None
    """Whether ids with an implausible share of the rows are `guests` (a shared till account) or `customers`."""
    amount_unit: str | None = None
    """The unit of the money columns: `major`, or `minor` (cents)."""
    account: int | None = None
    """The number of the account that a statement with no account column belongs to."""
    normalizes_values: bool = False
    """Whether phone ids lose their separators, and amounts take the sign of a negative quantity.

    The import sets it. It is false for headers that an earlier release imported, whose stored rows must still match.
    """

    def add_implied_fields(self, mapping: ColumnMapping) -> ColumnMapping:
        """Return `mapping`, with an empty `event` entry if `event_names` assigns one event type to every row."""
        return {"event": [], **mapping} if ALL_ROWS_KEY in self.event_names else mapping


class AmbiguousInputError(UserError):
    """A file has more than one valid interpretation.

    `option_name` is the import option that resolves it, and `answers` maps that option's values to labels.
    `hint` replaces the default command-line instruction, which lists `answers`.
    """

    table_name = ""

    def __init__(self, question: str, option_name: str, answers: dict[Any, str], hint: str | None = None) -> None:
        flag = "--" + option_name.replace("_", "-")
        hint = hint or "Answer with " + " or ".join(f"{flag} {answer}" for answer in answers) + "."
        super().__init__(f"{question} {hint}")
        self.question, self.option_name, self.answers = question, option_name, answers
