"""Finds the equations that a sample's money columns satisfy, such as base - discount + tax = total."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from core.ingest.header_aliases import find_preset
from core.ingest.header_words import split_header
from core.ingest.options import ColumnMapping
from core.ingest.parsing.numbers import estimate_magnitude, is_number_text
from core.ingest.readers.table import Table
from core.order_totals import TOLERANCE

TAX_WORDS = frozenset({"tax", "vat", "gst", "cgst", "sgst", "igst", "hst", "pst", "cess"})
CHARGE_WORDS = TAX_WORDS | {"shipping", "freight", "postage", "delivery", "handling", "packing", "tip", "gratuity"}
NON_REVENUE_WORDS = CHARGE_WORDS | frozenset(
    [
        "cost",
        "costs",
        "cogs",
        "profit",
        "margin",
        "income",
        "earnings",
        "commission",
        "fee",
        "fees",
        "discount",
        "weight",
        "kg",
        "volume",
        "points",
        "stock",
        "due",
        "balance",
        "refund",
        "refunded",
        "payout",
        "target",
        "budget",
    ]
)
QUALIFIER_WORDS = frozenset(
    ["with", "without", "after", "before", "incl", "inc", "including", "excl", "ex", "excluding", "pre"]
)
"""Words that make a header such as `Total incl. VAT` a total, and not a charge."""
TOTAL_WORDS = frozenset(
    [
        "amount",
        "total",
        "subtotal",
        "sales",
        "revenue",
        "value",
        "price",
        "gross",
        "net",
        "paid",
        "payable",
        "ttc",
        "ht",
    ]
)
RATE_DIVISORS = {"money": 0, "percent": 100, "fraction": 1}
"""By unit, the value that equals the whole base, or 0 if the unit is not a rate."""
ROW_COUNT = 20
"""The number of first rows, and of first rows with a discount, on which an equation is tested."""
MAX_COLUMN_COUNT = 6
MAX_CHARGE_COUNT = 3
MIN_MATCHING_SHARE = 0.8
MIN_ROUNDED_TOTAL = 200
"""From this value, a column of integers can be totals that are rounded to a whole unit."""

type Charge = tuple[str, str]
"""A header and a key of `RATE_DIVISORS`."""


@dataclass(frozen=True)
class AmountEquation:
    """States that `base_header`, less the discount and plus `charges`, equals `total_header`."""

    base_header: str | None
    """None for the quantity times the unit price."""
    discount_unit: str | None
    """None if the discount is not a term."""
    charges: tuple[Charge, ...]
    total_header: str


def is_revenue_header(header: str) -> bool:
    """Return whether `header` has no word that excludes revenue, such as `cost` or `weight`."""
    words = set(split_header(header))
    return not words & (
        NON_REVENUE_WORDS - CHARGE_WORDS - {"discount"} if words & QUALIFIER_WORDS else NON_REVENUE_WORDS
    )


def read_numeric_columns(table: Table, headers: list[str], rows: list[list[str]]) -> dict[str, list[float]]:
    """Return the magnitudes in `rows` of each of `headers` whose nonempty cells are mostly numbers."""
    columns = {}
    for header in headers:
        index = table.headers.index(header)
        texts = [row[index] for row in rows]
        if sum(map(is_number_text, texts)) > MIN_MATCHING_SHARE * sum(map(bool, texts)):
            columns[header] = list(map(estimate_magnitude, texts))
    return columns


def find_amount_equations(table: Table, mapping: ColumnMapping) -> list[AmountEquation]:
    """Return the equations of `table` that have a discount or a charge, the simplest first. A preset has none."""
    preset = find_preset("transactions", table.headers)
    if preset and preset.columns:
        return []
    header_by_field = {field: headers[0] for field, headers in mapping.items() if headers}
    discount_header, price_header = header_by_field.get("discount"), header_by_field.get("unit_price")
    total_headers = [
        header
        for header in table.headers
        if header != price_header
        and (header == header_by_field.get("amount") or TOTAL_WORDS.intersection(split_header(header)))
        and is_revenue_header(header)
    ]
    charge_headers = [
        header
        for header in table.headers
        if CHARGE_WORDS.intersection(split_header(header)) and header not in total_headers
    ]
    if not (total_headers and (discount_header or charge_headers)):
        return []
    rows = table.sample[:ROW_COUNT]
    if discount_header:
        index = table.headers.index(discount_header)
        rows += [row for row in table.sample[ROW_COUNT:] if row[index].strip("0.,")][:ROW_COUNT]

    def read_columns(*headers: str | None) -> dict[str, list[float]]:
        columns = read_numeric_columns(table, list(filter(None, headers)), rows)
        return dict([item for item in columns.items() if any(item[1])][:MAX_COLUMN_COUNT])

    totals, charges = read_columns(*total_headers), read_columns(*charge_headers)
    bases: dict[str | None, list[float]] = dict(totals.items())
    if prices := next(iter(read_columns(price_header).values()), None):
        quantities = next(iter(read_columns(header_by_field.get("quantity")).values()), [1.0] * len(rows))
        bases[None] = [quantity * price for quantity, price in zip(quantities, prices, strict=True)]
    discounts = next(iter(read_columns(discount_header).values()), None)
    equations = [
        equation
        for base_header, base in bases.items()
        for total_header, total in totals.items()
        if base_header != total_header
        and (equation := _fit_equation(base_header, total_header, base, total, discounts, charges))
    ]
    return sorted(equations, key=lambda equation: (bool(equation.discount_unit), len(equation.charges)))


def _fit_equation(
    base_header: str | None,
    total_header: str,
    bases: list[float],
    totals: list[float],
    discounts: list[float] | None,
    charge_columns: dict[str, list[float]],
) -> AmountEquation | None:
    """Return the equation between `bases` and `totals` that matches the most rows, or None if none fits."""
    indexes = [index for index, pair in enumerate(zip(bases, totals, strict=True)) if all(pair)]
    is_rounded = not any(total % 1 for total in totals)
    tolerances = [0.5 + TOLERANCE if is_rounded and total >= MIN_ROUNDED_TOTAL else TOLERANCE for total in totals]
    best_equation, best_count = None, sum(abs(totals[index] - bases[index]) <= TOLERANCE for index in indexes)
    for unit in (None, *RATE_DIVISORS) if discounts else (None,):
        deductions = _convert_to_money(discounts, unit, bases) if discounts and unit else [0.0] * len(bases)
        nets = [base - deduction for base, deduction in zip(bases, deductions, strict=True)]
        if sum(totals[index] >= nets[index] - tolerances[index] for index in indexes) < MIN_MATCHING_SHARE * len(
            indexes
        ):
            continue
        for charges, terms in _list_charge_terms(charge_columns, nets):
            matches = {
                index
                for index in indexes
                if abs(nets[index] + sum(term[index] for term in terms) - totals[index]) <= tolerances[index]
            }
            if len(matches) <= best_count:
                continue
            row_groups = [
                [index for index in indexes if term[index] > tolerances[index]]
                for term in [*terms, *([deductions] if unit else [])]
            ]
            if row_groups and all(
                len(matches.intersection(group)) >= MIN_MATCHING_SHARE * len(group) > 0
                for group in [indexes, *row_groups]
            ):
                best_equation, best_count = AmountEquation(base_header, unit, charges, total_header), len(matches)
    return best_equation


def _list_charge_terms(
    charge_columns: dict[str, list[float]], nets: list[float]
) -> Iterator[tuple[tuple[Charge, ...], list[list[float]]]]:
    """Yield each combination of charges with their amounts, the shortest first. A tax can be a rate of `nets`."""
    amounts = {
        (header, unit): _convert_to_money(values, unit, nets)
        for header, values in charge_columns.items()
        for unit, divisor in RATE_DIVISORS.items()
        if not divisor or (divisor / 100 < max(values) < divisor / 2 and TAX_WORDS.intersection(split_header(header)))
    }
    for charge_count in range(MAX_CHARGE_COUNT + 1):
        for charges in combinations(amounts, charge_count):
            if len(dict(charges)) == charge_count:
                yield charges, [amounts[charge] for charge in charges]


def _convert_to_money(values: list[float], unit: str, bases: list[float]) -> list[float]:
    divisor = RATE_DIVISORS[unit]
    return [value * base / divisor for value, base in zip(values, bases, strict=True)] if divisor else values
