"""A seeded shop with guests, refunds, fees, coupons and a dimension, for comparisons with pandas."""

import numpy as np
import pandas as pd

FIRST_DATE, LAST_DATE = pd.Timestamp("2023-01-01"), pd.Timestamp("2024-06-30")
PRODUCTS = pd.DataFrame(
    {
        "item": ["tea", "jam", "mug", "pot", "tin"],
        "category": ["Food", "Food", "Kitchen", "Kitchen", None],
        "margin": [0.5, 0.25, 0.6, None, None],
    }
)


def generate_sales(seed=0, order_count=900):
    """Return sales lines from `FIRST_DATE` to `LAST_DATE`. A guest's `customer_id` is missing."""
    rng, rows = np.random.default_rng(seed), []
    last_offset = (LAST_DATE - FIRST_DATE).days
    for order_index, offset in enumerate([0, last_offset, *rng.integers(last_offset, size=order_count - 2)]):
        is_guest = order_index > 1 and rng.random() < 0.1
        order = {
            "order_id": f"o{order_index}",
            "customer_id": None if is_guest else f"c{int(400 * rng.random() ** 2)}",
            "date": FIRST_DATE + pd.Timedelta(days=offset, seconds=30_000 + order_index),
            "coupon": "WELCOME" if rng.random() < 0.3 else None,
            "channel": str(rng.choice(["Web", "Store"])),
        }
        for item in rng.choice(PRODUCTS["item"], rng.integers(1, 4), replace=False):
            line = order | {"item": str(item), "quantity": rng.integers(1, 4), "amount": rng.integers(200, 6000) / 100}
            rows.append(line)
            if rng.random() < 0.06 and offset < last_offset - 9:
                refund = {"quantity": -line["quantity"], "amount": -line["amount"], "order_id": f"r{len(rows)}"}
                rows.append(line | refund | {"date": order["date"] + pd.Timedelta(days=9)})
        if rng.random() < 0.2:
            rows.append(order | {"item": "Postage", "quantity": 1, "amount": 30.0})
    return pd.DataFrame(rows).sort_values("date", kind="stable", ignore_index=True)


def build_expected_cohorts(sales, by):
    """Return the customers' lines with their `cohort`, `age` since the first order, and `observed` days."""
    sales = sales.dropna(subset="customer_id")
    first_orders = sales[sales["amount"] > 0].drop_duplicates("customer_id").set_index("customer_id")
    if by == "month":
        cohorts = first_orders["day"].dt.strftime("%Y-%m")
    else:
        first_orders = first_orders[first_orders["day"] >= "2023-02-01"]
        lines = sales[sales["order_id"].isin(first_orders["order_id"]) & (sales["item"] != "Postage")]
        totals = lines.groupby(["customer_id", by])["amount"].sum().sort_values().reset_index()
        cohorts = totals.groupby("customer_id")[by].last().reindex(first_orders.index).fillna(f"No {by}")
    rows = sales.join(pd.DataFrame({"first_day": first_orders["day"], "cohort": cohorts}), "customer_id", how="inner")
    return rows.assign(age=(rows["day"] - rows["first_day"]).dt.days, observed=(LAST_DATE - rows["first_day"]).dt.days)
