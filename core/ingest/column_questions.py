"""Questions about a column of transactions that has two plausible meanings."""

from collections.abc import Collection
from dataclasses import dataclass

from core.ingest.column_mapping import find_uncertain_total_header
from core.ingest.equation_roles import find_unmapped_count_header
from core.ingest.options import ColumnMapping
from core.ingest.readers.table import Table


@dataclass(frozen=True)
class ColumnQuestion:
    """A question, with its answers for the dashboard and its `hint` for the command line."""

    text: str
    answers: dict[str, ColumnMapping]
    """The change to the mapping, by the label of each answer."""
    hint: str


def find_column_question(
    table: Table, mapping: ColumnMapping, settled_fields: Collection[str] = ()
) -> ColumnQuestion | None:
    """Return the question that `mapping` leaves open, unless its field is in `settled_fields`."""
    if "order_total" not in settled_fields and (header := find_uncertain_total_header(table, mapping)):
        return ColumnQuestion(
            f"Is {header} in {table.name} the total of each line, or of the whole order?",
            {"Of each line": {"amount": [header], "order_total": []}, "Of the whole order": {}},
            f'Answer with --map "amount={header}" or --map "order_total={header}".',
        )
    if "quantity" not in settled_fields and (header := find_unmapped_count_header(table, mapping)):
        return ColumnQuestion(
            f"{table.name} has unit prices. Is {header} the quantity?",
            {"Yes": {"quantity": [header]}, "No, each row is one unit": {}},
            f'Answer with --map "quantity={header}", or with --map quantity= if each row is one unit.',
        )
    return None
