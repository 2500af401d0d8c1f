"""Sentences about products and categories. `products` is a result of `get_product_table`, without non-products."""

import pandas as pd

from core.formatting import format_count, format_money, format_people, format_percent

LEVEL_NOUNS = {
    "item": ("Product", "products"),
    "category": ("Category", "categories"),
    "product_group": ("Product group", "product groups"),
}
LEADER_COUNT, LEADER_SHARE = 10, 0.8
MIN_BUYER_COUNT = 30
"""A product with fewer customers is not named for its rates."""
MIN_NOTABLE_REFUND_RATE = 0.05
MIN_PARTNER_LIFT = 1.2
"""A partner with a lower lift is in its orders only because it is popular."""


def _select_leaders(products: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the fewest `products` that make up `LEADER_SHARE` of `metric`."""
    values = products[metric].clip(lower=0).sort_values(ascending=False, kind="stable")
    return products.loc[values.index[: (values.cumsum() < LEADER_SHARE * values.sum()).sum() + 1]]


def describe_concentration(products: pd.DataFrame, plural_noun: str, metric: str) -> str:
    """Return a headline with how many `products` make up `LEADER_SHARE` of `metric`, which is `revenue` or `units`."""
    values, leaders = products[metric].clip(lower=0), _select_leaders(products, metric)
    if len(values) < 2 or not values.sum():
        return f"How your {plural_noun} sell"
    leader_count, share_text = len(leaders), format_percent(leaders[metric].sum() / values.sum())
    if leader_count == len(values):
        top_share_text = format_percent(values.max() / values.sum())
        return f"{leaders['label'].iloc[0]} brings {top_share_text} of product {metric}"
    verb = "brings" if leader_count == 1 else "bring"
    return f"{leader_count:,} of your {len(values):,} {plural_noun} {verb} {share_text} of product {metric}"


def list_product_highlights(products: pd.DataFrame, metric: str, currency: str | None) -> list[tuple[str, str, str]]:
    """Return (title, product label, figure) for the highest repeat rate, starter value and refund rate.

    Only the products that make up `LEADER_SHARE` of `metric` are candidates, so that a minor one is not named.
    """
    leaders = _select_leaders(products, metric)
    established = leaders[leaders["customers"] >= MIN_BUYER_COUNT]
    highlights = []
    for title, column, minimum in (
        ("Best seller bought again most", "repeat_rate", 0),
        ("Best seller that brings the best customers", "starter_value", 0),
        ("Best seller refunded most", "refund_rate", MIN_NOTABLE_REFUND_RATE),
    ):
        if column in established and len(rows := established[established[column] > minimum].nlargest(1, column)):
            value = rows[column].item()
            figures = {
                "repeat_rate": f"{format_percent(value)} of its buyers buy it again",
                "starter_value": f"New customers who start with it spend {format_money(value, currency)} each",
                "refund_rate": f"{format_percent(value)} of its sales are refunded",
            }
            highlights.append((title, rows["label"].item(), figures[column]))
    return highlights


def describe_product(product: pd.Series) -> str:
    """Return a headline with the buyers and repeat purchases of `product`, a row of `products`."""
    if not product["customers"]:
        return f"No known customer has bought {product['label']}"
    headline = f"{format_count(product['customers'], 'customer')} bought {product['label']}"
    if pd.isna(product["repurchase_days"]):
        return f"{headline}, and none has bought it again"
    gap_text = format_count(product["repurchase_days"], "day")
    return f"{headline}. {format_percent(product['repeat_rate'])} bought it again, typically after {gap_text}"


def describe_starters(product: pd.Series, overall: pd.Series, day: int, currency: str | None) -> str:
    """Return a sentence that compares the customers who start with `product` with `overall`, a cohort summary row."""
    count_text = format_count(product["starters"], "new customer")
    if pd.isna(product["starter_value"]):
        return f"{count_text} observed for {day} days started with it, which is too few to measure their value."
    return (
        f"The {count_text} who started with it spent {format_money(product['starter_value'], currency)} each in "
        f"{day} days, against {format_money(overall['value'], currency)} for all new customers."
    )


def describe_product_satisfaction(totals: pd.Series) -> str:
    """Return a sentence for `totals`, a row of `aggregate_satisfaction`."""
    return (
        f"Of {format_people(totals['people'])} photographed with it, {format_percent(totals['positive'])} looked "
        f"satisfied (95% interval {format_percent(totals['positive_low'])} to "
        f"{format_percent(totals['positive_high'])}) and {format_percent(totals['negative'])} looked unhappy."
    )


def describe_bought_with(partners: pd.DataFrame) -> str:
    """Return a headline with the most frequent of `partners` that has `MIN_PARTNER_LIFT`."""
    if (partners := partners[partners["lift"] >= MIN_PARTNER_LIFT]).empty:
        return "No other product is bought with this one unusually often"
    share_text, name = format_percent(partners["share"].iloc[0]), partners["name"].iloc[0]
    return f"{share_text} of orders for this product also include {name}"


def describe_bought_next(partners: pd.DataFrame) -> str:
    """Return a headline with the most frequent next purchase in `partners` that has `MIN_PARTNER_LIFT`."""
    if partners.empty:
        return "Too few of its buyers came back to say what they buy next"
    if (partners := partners[partners["lift"] >= MIN_PARTNER_LIFT]).empty:
        return "Those who come back buy much the same as everyone else"
    return f"{format_percent(partners['share'].iloc[0])} of those who come back buy {partners['name'].iloc[0]} next"
