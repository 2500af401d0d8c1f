"""Purchases net of returns. An item is fully returned when a customer's refunds for it cancel their spend on it."""

import narwhals as nw

from core.rollups import SalesRows


def find_returned_pairs(sales: SalesRows) -> SalesRows:
    """Return the `customer_id` and `item` pairs in `sales` that have a refund and a net amount of 0 or less."""
    return (
        sales.filter(~nw.col("item").is_null())
        .group_by("customer_id", "item")
        .agg(net_amount=nw.col("amount").sum(), min_amount=nw.col("amount").min())
        .filter((nw.col("min_amount") < 0) & (nw.col("net_amount").round(2) <= 0))
        .select("customer_id", "item")
    )


def drop_returned_purchases(sales: SalesRows) -> SalesRows:
    """Return `sales` without the purchase and refund lines of the pairs from `find_returned_pairs`."""
    return sales.join(find_returned_pairs(sales), on=["customer_id", "item"], how="anti")
