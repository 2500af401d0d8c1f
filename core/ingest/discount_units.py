"""Infers the unit of a discount column, and whether the amount column precedes the discount."""

import re
from statistics import median

from core.ingest.amount_equations import MIN_MATCHING_SHARE, find_amount_equations
from core.ingest.header_aliases import extract_currency_suffix, normalize_header
from core.ingest.header_words import expand_header, split_header
from core.ingest.options import AmbiguousInputError
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import numbers
from core.order_totals import TOLERANCE

MIN_EVIDENCE_COUNT = 10
"""The number of discounts below 1 that are read as fractions without a question."""
MIN_AMBIGUOUS_COUNT = 2
"""The number of discounts that resemble rates from which the user is asked, if the amount depends on their unit."""
MIN_FRACTION_LINE_AMOUNT = 20
"""From this median line amount, discounts that are all below 1 are not plausible as money."""
PERCENTAGE_STEP = 5


def infer_discount_unit(plan: ParsePlan) -> str:
    """Return the unit of the discount column: `money`, `fraction` or `percent`."""
    if "discount" not in plan.mapping:
        return "money"
    if plan.options.discounts:
        return plan.options.discounts
    header = plan.mapping["discount"][0]
    values = plan.table.list_sample_values(header)
    magnitudes = [magnitude for text in values if (magnitude := numbers.estimate_magnitude(text))]
    if any("%" in text for text in values):
        return "percent"
    if re.search("percent|pct|rate", normalize_header(header) + expand_header(header)):
        return "fraction" if magnitudes and max(magnitudes) < 1 else "percent"
    if plan.previous_options.discounts:
        return plan.previous_options.discounts
    if len(units := {item.discount_unit for item in find_amount_equations(plan.table, plan.mapping)} - {None}) == 1:
        return str(units.pop())
    has_many_fractions = len(magnitudes) >= MIN_EVIDENCE_COUNT and max(magnitudes) < 1
    if "amount" in plan.mapping and not is_amount_before_discount(plan):
        return "fraction" if has_many_fractions else "money"
    rows = _list_discounted_rows(plan)
    if not rows or "order_discount" in plan.mapping:
        return "money"
    # A single small value can be a fixed discount, such as one for a reusable cup.
    has_varied_fractions = has_many_fractions and len(set(magnitudes)) > 1
    if has_varied_fractions and median(gross for _, gross, _ in rows) >= MIN_FRACTION_LINE_AMOUNT:
        return "fraction"
    if _can_be_rates(plan, rows):
        raise AmbiguousInputError(
            f"Is {header} in {plan.table.name} an amount of money or a share of the price?",
            "discounts",
            {"money": "Money taken off", "fraction": "A fraction: 0.1 is 10%", "percent": "A percentage: 10 is 10%"},
        )
    return "money"


def is_amount_before_discount(plan: ParsePlan) -> bool:
    """Return whether another column, or the word `gross` in its header, shows that `amount` precedes the discount."""
    mapping = plan.mapping
    is_generic_layout = plan.options.normalizes_values and not (plan.preset and plan.preset.columns)
    if not (is_generic_layout and {"amount", "discount"} <= mapping.keys()):
        return False
    header = mapping["amount"][0]
    if equations := [item for item in find_amount_equations(plan.table, mapping) if item.base_header == header]:
        return any(equation.discount_unit for equation in equations)
    words = set(split_header(header))
    if "unit_price" in mapping:
        return bool(words & {"gross", "subtotal"}) and is_amount_undiscounted(plan)
    # Beside a tax column, `gross` can mean that the amount includes tax.
    return "gross" in words and mapping.keys().isdisjoint({"tax", "charged_total"})


def is_amount_undiscounted(plan: ParsePlan) -> bool:
    """Return whether `amount` equals the quantity times the unit price on the rows that have a discount."""
    if not {"amount", "unit_price", "discount"} <= plan.mapping.keys():
        return False
    matches = [abs(gross - amount) <= TOLERANCE for _, gross, amount in _list_discounted_rows(plan)]
    return sum(matches) >= MIN_MATCHING_SHARE * len(matches) > 0


def _list_discounted_rows(plan: ParsePlan) -> list[tuple[float, float, float]]:
    """Return the discount, the undiscounted value and the `amount` of each sampled row that has a discount."""
    indexes = {field: plan.table.headers.index(headers[0]) for field, headers in plan.mapping.items()}

    def read_magnitude(row: list[str], field: str, default: float) -> float:
        return numbers.estimate_magnitude(row[indexes[field]]) if field in indexes else default

    rows = []
    for row in plan.table.sample:
        if discount := read_magnitude(row, "discount", 0):
            amount = read_magnitude(row, "amount", 0)
            price_amount = read_magnitude(row, "quantity", 1) * read_magnitude(row, "unit_price", 0)
            if price_amount or amount:
                rows.append((discount, price_amount or amount, amount))
    return rows


def _can_be_rates(plan: ParsePlan, rows: list[tuple[float, float, float]]) -> bool:
    """Return whether the discounts in `rows` resemble rates, and nothing shows them to be money."""
    header, discounts = plan.mapping["discount"][0], [discount for discount, _, _ in rows]
    if max(discounts) < 1:
        return len(discounts) >= MIN_AMBIGUOUS_COUNT
    if max(discounts) > 100:
        return False
    if any(discount > gross for discount, gross, _ in rows):
        return True
    is_labeled_money = (
        re.search("amount|value|total", expand_header(header))
        or extract_currency_suffix(header)
        or any(re.search(numbers.UNIT_PATTERN + "|-", text) for text in plan.table.list_sample_values(header))
    )
    if is_labeled_money or (plan.preset and plan.preset.columns) or len(rows) < MIN_AMBIGUOUS_COUNT:
        return False
    if not plan.mapping.keys().isdisjoint({"order_subtotal", "charged_total"}):
        return False
    # Money that a till computed from a rate is a round share of the line.
    has_round_shares = all(
        abs(discount - gross * round(100 * discount / gross / PERCENTAGE_STEP) * PERCENTAGE_STEP / 100) <= TOLERANCE
        for discount, gross, _ in rows
    )
    is_round = not any(discount % PERCENTAGE_STEP for discount in discounts)
    return is_round or not (has_round_shares or any(discount % 0.5 for discount in discounts))
