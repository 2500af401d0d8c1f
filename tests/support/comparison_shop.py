"""A seeded shop in which French customers buy more croissants and aspirin, with returns and incomplete attributes."""

from functools import cache

import numpy as np
import pandas as pd

from core.audiences.rule_json import parse_rule
from core.audiences.service import save_audience
from core.demo import load_tables
from core.storage.workspace import Workspace

CUSTOMER_COUNT = 400
CUSTOMER_IDS = pd.Series([f"c{index:03}" for index in range(CUSTOMER_COUNT)])
FRENCH_IDS = set(CUSTOMER_IDS[:120])
PRODUCTS = pd.DataFrame(
    [(f"G{index}", f"Widget {index}", "Widgets") for index in range(30)]
    + [("CRO", "Croissant", "Bakery"), ("ASP", "Aspirin", "Pharmacy"), ("OLD", "Baguette", "Bakery")],
    columns=["item", "item_name", "category"],
)
RULES = {
    "French": {"attribute": {"name": "town", "in": ["Paris"]}},
    "Recent": {"purchases": {"within_days": 45, "min": 1}},
    "Repeat": {"purchases": {"min": 3}},
}


@cache
def generate_sales():
    rng, rows = np.random.default_rng(0), []
    for customer_id in CUSTOMER_IDS:
        for order_index in range(rng.integers(1, 5)):
            day = pd.Timestamp("2024-01-01") + pd.Timedelta(days=rng.integers(400))
            items = list(rng.choice(PRODUCTS["item"][:30], 2, replace=False))
            probability = 0.5 if customer_id in FRENCH_IDS else 0.02
            items += [item for item in ("CRO", "ASP", "OLD") if rng.random() < probability]
            for item in items:
                if item != "OLD" or day < pd.Timestamp("2024-09-01"):
                    row = (customer_id, f"{customer_id}-{order_index}", day, item, float(rng.integers(5, 60)))
                    rows += [row, (*row[:4], -row[4])] if rng.random() < 0.05 else [row]
    return pd.DataFrame(rows, columns=["customer_id", "order_id", "date", "item", "amount"])


def generate_customers():
    """`tier` is known for all French customers and a quarter of the others, and is Gold for half of either."""
    indices = CUSTOMER_IDS.index
    return CUSTOMER_IDS.to_frame("customer_id").assign(
        town=np.where(CUSTOMER_IDS.isin(FRENCH_IDS), "Paris", "Leeds"),
        tier=pd.Series(np.where(indices % 2, "Gold", "Silver")).where(indices < 190),
    )


def get_kept_sales():
    """Return the sales without the customer and item pairs that net to zero."""
    sales = generate_sales()
    return sales[sales.groupby(["customer_id", "item"])["amount"].transform("sum") > 0]


def get_expected_members(name, offset_days=0):
    """Return the ids that the rule `name` selects without the last `offset_days` days."""
    sales = generate_sales()
    last_date = sales["date"].max() - pd.Timedelta(days=offset_days)
    sales = sales[sales["date"] <= last_date]
    if name == "Recent":
        return set(sales.loc[sales["date"] > last_date - pd.Timedelta(days=45), "customer_id"])
    if name == "Repeat":
        order_counts = sales.groupby("customer_id")["order_id"].nunique()
        return set(order_counts.index[order_counts >= 3])
    return FRENCH_IDS & set(sales["customer_id"])


def create_comparison_workspace(directory):
    tables = {"transactions": generate_sales(), "products": PRODUCTS, "customers": generate_customers()}
    workspace = load_tables(Workspace(directory, create=True), tables)
    for name, rule in RULES.items():
        save_audience(workspace, name, parse_rule(rule))
    return workspace
