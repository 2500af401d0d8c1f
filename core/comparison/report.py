"""Sentences and table layouts for comparisons. Spend groups are passed as numbers, and other groups by name."""

import math
from collections.abc import Callable

import pandas as pd

from core.comparison.statistics import BOTH, MAX_Q_VALUE, ONLY_A, ONLY_B, GroupPair, select_significant_rows
from core.comparison.tables.exports import COMPARISON_TABLE
from core.comparison.tables.groups import EVERYONE_ELSE
from core.comparison.tables.history import SizeHistory
from core.comparison.tables.overlap import CURRENT_RANGE_DAYS, Opportunity
from core.formatting import format_count, format_date, format_money, format_percent
from core.runtime.columns import Column, Columns
from core.segments.item_sets import GroupName

FIELD_NOUNS = {"item": ("product", "products"), "category": ("category", "categories")}
TRAIT_LABELS = {"item": "Product", "rfm_segment": "RFM segment"}
TRAIT_PREDICATES = {
    "Product": "bought {value}",
    "Category": "bought from {value}",
    "Brand": "bought {value}",
    "Persona": "are {value}",
}
"""By trait label, the phrase that says that customers have a value of it."""
MAX_QUOTED_INDEX = 50
MEASURES = {
    "customers": Column("People", "integer"),
    "buyers": Column("Customers", "integer", description="People with an order. The averages are over these."),
    "revenue": Column("Revenue", "money", description="All time, after refunds."),
    "orders": Column("Orders", "integer", description="All time."),
    "revenue_per_customer": Column("Revenue per customer", "money", description="All time, after refunds."),
    "orders_per_customer": Column("Orders per customer", "number", description="All time."),
    "average_order_value": Column("Average order value (AOV)", "money", description="Revenue divided by orders."),
    "repeat_rate": Column("Repeat rate", "rate", description="Customers who ordered on more than one day."),
    "stopped_rate": Column(
        "Repeat customers who stopped", "rate", description="The share of them who are overdue or lapsed."
    ),
    "value_12_months": Column("12-month value (CLV)", "money", description="Expected spend per customer."),
    "churn_risk": Column("Churn risk", "rate", description="The average, as on the Customer value page."),
}
TOTAL_MEASURES = ("customers", "buyers", "revenue", "orders")


def quote_group(name: GroupName) -> str:
    """Return `name` for the middle of a sentence: 'spend group 3', 'everyone else' or '“VIP”'."""
    if isinstance(name, int):
        return f"spend group {name}"
    return name.lower() if name == EVERYONE_ELSE else f"“{name}”"


def _capitalize_text(text: str) -> str:
    return text[:1].upper() + text[1:]


def _describe_buyers(name: GroupName) -> str:
    return f"Spend group {name} buys" if isinstance(name, int) else f"{_capitalize_text(quote_group(name))} buy"


def _format_frequency(index: float) -> str:
    return f"{index:.{0 if index >= 10 else 1}f} times as often" if index <= MAX_QUOTED_INDEX else "far more often"


def build_share_columns(label_a: str, label_b: str) -> Columns:
    """Return the declarations of `share_a`, `share_b` and `index`, labeled with the groups' names."""
    description = "The share of its buyers to whom it applies, or for an attribute, of the members who have one."
    return {
        "share_a": Column(label_a, "share", description=description),
        "share_b": Column(label_b, "share", description=description),
        "index": COMPARISON_TABLE.columns["index"],
    }


def label_traits(differences: pd.DataFrame) -> pd.DataFrame:
    """Return `differences` with each `trait` as a label, such as 'Lifecycle stage'."""
    labels = {
        trait: TRAIT_LABELS.get(trait, _capitalize_text(trait.replace("_", " "))) for trait in set(differences["trait"])
    }
    return differences.assign(trait=differences["trait"].map(labels).astype("str"))


def describe_comparison(measures: pd.DataFrame, name_a: str, name_b: str, currency: str | None) -> str:
    """Return a headline with the revenue per customer in `measures`, or else the orders or the sizes."""
    subject, other = _capitalize_text(quote_group(name_a)), quote_group(name_b)
    if not measures.loc["buyers"].all():
        size_a, size_b = measures.loc["customers"]
        return f"{subject} has {format_count(size_a, 'member')}, against {size_b:,.0f} for {other}"
    if "revenue_per_customer" in measures.index:
        spend_a, spend_b = (format_money(spend, currency) for spend in measures.loc["revenue_per_customer"])
        return f"{subject} have spent {spend_a} each, against {spend_b} for {other}"
    orders_a, orders_b = measures.loc["orders_per_customer"]
    return f"{subject} have placed {orders_a:,.1f} orders each, against {orders_b:,.1f} for {other}"


def describe_shared_members(pair: GroupPair, name_a: str, name_b: str) -> str:
    """Return a headline with the number of people in both groups of `pair`."""
    sizes, label_a, label_b = pair.count_cells(), quote_group(name_a), quote_group(name_b)
    if not sizes[BOTH]:
        return "Nobody is in both"
    if not sizes[ONLY_A] and not sizes[ONLY_B]:
        return "They have exactly the same members"
    if not (sizes[ONLY_A] and sizes[ONLY_B]):
        return "Everyone in {} is also in {}".format(*((label_b, label_a) if sizes[ONLY_A] else (label_a, label_b)))
    share_a, share_b = (format_percent(sizes[BOTH] / len(ids)) for ids in (pair.ids_a, pair.ids_b))
    return f"{sizes[BOTH]:,} in both: {share_a} of {label_a} and {share_b} of {label_b}"


def describe_differences(differences: pd.DataFrame, name_a: str, name_b: str, noun: str) -> tuple[str, str]:
    """Return a headline with the strongest significant row of `differences`, and a sentence about the tests.

    `differences` comes from `label_traits`. `noun` is what a row is, such as 'trait'.
    """
    significant, tested_text = select_significant_rows(differences), format_count(len(differences), noun)
    if significant.empty:
        return f"No {noun} differs by more than chance", f"{tested_text} had enough customers to test."
    top = significant.iloc[0]
    trait, value = top["trait"], f"“{top['value']}”"
    predicate = TRAIT_PREDICATES.get(trait, "have the {trait} {value}").format(
        value=value, trait=trait if trait.startswith("RFM") else trait.lower()
    )
    return (
        f"{format_percent(top['share_a'])} of {quote_group(name_a)} {predicate}, "
        f"against {format_percent(top['share_b'])} of {quote_group(name_b)}",
        f"Of {tested_text}, {len(significant):,} differed by more than chance. "
        f"At most {format_percent(MAX_Q_VALUE)} of those are expected to be coincidences.",
    )


def describe_opportunity(
    opportunity: Opportunity, reference_name: GroupName, target_name: GroupName, field: str
) -> tuple[str, str]:
    """Return a headline that says how much more often the reference group buys, and who has not tried the products."""
    count, (singular, plural) = len(opportunity.products), FIELD_NOUNS[field]
    products, pronoun = (f"this {singular}", "it") if count == 1 else (f"these {plural}", "them")
    customer_count = len(opportunity.customers)
    customers = format_count(customer_count, "customer")
    customers = (
        format_count(customer_count, "other customer")
        if target_name == EVERYONE_ELSE
        else f"{customers} in {quote_group(target_name)}"
    )
    action = f"{customers} {'has' if customer_count == 1 else 'have'} not tried {pronoun}"
    return (
        f"{_describe_buyers(reference_name)} {products} {_format_frequency(opportunity.index)}; "
        + (action if customer_count else f"everyone in {quote_group(target_name)} has tried one"),
        f"The table shows what share of each group has bought each {singular}. It lists the largest differences that "
        f"chance does not explain, among {plural} sold in the last {CURRENT_RANGE_DAYS} days.",
    )


def describe_missing_opportunity(reference_name: GroupName, target_name: GroupName, field: str) -> tuple[str, str]:
    """Return a headline and a sentence for a pair of groups without an `Opportunity`."""
    return (
        f"{_describe_buyers(reference_name)} no {FIELD_NOUNS[field][0]} clearly more often than "
        f"{quote_group(target_name)}",
        f"Only {FIELD_NOUNS[field][1]} sold in the last {CURRENT_RANGE_DAYS} days count. Try another pair of groups.",
    )


def describe_size_history(history: SizeHistory, name: str) -> tuple[str, str]:
    """Return a headline with the first and last sizes in `history`, and a sentence that says what is counted."""
    first_date, sizes = format_date(history.sizes["date"].iloc[0]), history.sizes["customers"]
    if history.is_replayed:
        return (
            f"{quote_group(name)} has {format_count(sizes.iloc[-1], 'member')}, "
            f"against {sizes.iloc[0]:,} on {first_date}",
            "Its rule, applied to the data up to each date. Customers' own attributes are today's.",
        )
    return (
        f"{sizes.iloc[0]:,} of the {sizes.iloc[-1]:,} now in {quote_group(name)} had arrived by {first_date}",
        "This is not its past size: it counts today's members from the day that each first appears in your data. "
        "A fixed list, a persona, a prediction or a condition on the last order cannot be applied to a past date.",
    )


def format_measures(measures: pd.DataFrame, currency: str | None) -> pd.DataFrame:
    """Return `measures` as text: each `measure`'s label, `a`, `b`, the `index` of an average, and its `definition`."""
    formatters: dict[str, Callable[[float], str]] = {
        "integer": "{:,.0f}".format,
        "number": "{:,.2f}".format,
        "rate": format_percent,
        "money": lambda amount: format_money(amount, currency),
    }
    if measures.loc["customers"].equals(measures.loc["buyers"]):
        measures = measures.drop(index="customers")
    rows = []
    for name, value_a, value_b in measures.itertuples():
        column = MEASURES[name]
        texts = ["" if math.isnan(value) else formatters[column.format](value) for value in (value_a, value_b)]
        has_index = name not in TOTAL_MEASURES and value_a >= 0 and value_b > 0
        rows.append([column.label, *texts, value_a / value_b if has_index else math.nan, column.description or ""])
    return pd.DataFrame(rows, columns=["measure", "a", "b", "index", "definition"])
