"""Orders of customers and guests."""

import pandas as pd

from core.runtime.cache import cached
from core.storage.workspace import Workspace

_IS_SINGLE_ROW_ORDER_SQL = "customer_id IS NULL AND order_id IS NULL AND (item IS NULL OR date = date::DATE)"
"""Matches a guest row that cannot be grouped with others: it has no order id, and no item or no time of day."""
ORDERS_SQL = f"""
    SELECT customer_id, min(date)::DATE AS day FROM shop_sales WHERE amount > 0 AND NOT ({_IS_SINGLE_ROW_ORDER_SQL})
    GROUP BY customer_id, order_id, CASE WHEN order_id IS NULL THEN if(customer_id IS NULL, date, date::DATE) END
    UNION ALL SELECT customer_id, date::DATE FROM shop_sales WHERE amount > 0 AND {_IS_SINGLE_ROW_ORDER_SQL}
"""
"""A query with one row per order: its `customer_id` (NULL for a guest) and the `day` on which it starts."""
BASKET_KEY_SQL = f"""CASE WHEN NOT ({_IS_SINGLE_ROW_ORDER_SQL})
    THEN hash(customer_id, order_id, if(customer_id IS NULL AND order_id IS NULL, date, date::DATE)) END"""
"""Equal for the rows of one order on one day. NULL for a guest row that cannot be grouped with others."""


@cached(persist=True)
def get_daily_orders(workspace: Workspace) -> pd.DataFrame:
    """Return the number of `orders` that start on each `day`, including guests' orders.

    An order is the rows with one `order_id` and customer, and counts if one has a positive `amount`. Without an
    `order_id`, it is a customer's rows of one day, the guest items with one timestamp, or else one guest row.
    """
    return workspace.query(f"SELECT day, count(*) AS orders FROM ({ORDERS_SQL}) GROUP BY day ORDER BY day")
