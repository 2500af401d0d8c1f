"""What customers spend on an item in one order, and the margin of their orders."""

from contextlib import suppress

import pandas as pd

from core.campaigns.economics import compute_item_margins, estimate_order_values
from core.datasets.products import get_catalog
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.storage.workspace import Workspace


@cached()
def get_order_values(workspace: Workspace) -> pd.Series:
    """Return the expected order of each buyer by customer id. The result is empty if no sale has a customer."""
    with suppress(InsufficientDataError):
        stages = get_lifecycle_stages(workspace).set_index("customer_id")
        return estimate_order_values(stages["spend"], stages["order_count"])
    return pd.Series(dtype=float)


@cached()
def get_item_line_values(workspace: Workspace) -> pd.Series:
    """Return the median amount of a purchase line by item, which includes its usual quantity; or else its price."""
    prices = get_catalog(workspace).set_index("item")["price"].astype(float)
    line_values = workspace.query(
        "SELECT item, median(amount) AS amount FROM transactions WHERE amount > 0 AND item IS NOT NULL GROUP BY item"
    )
    return pd.Series(prices.index.map(line_values.set_index("item")["amount"]), prices.index, float).fillna(prices)


@cached()
def get_customer_margins(workspace: Workspace, default_margin: float) -> pd.Series:
    """Return the margin of each customer's purchases as a share of their amount, by customer id.

    Items without a margin count at `default_margin`. The result is empty if no item has a margin.
    """
    if (item_margins := compute_item_margins(get_catalog(workspace))).empty:
        return pd.Series(dtype=float)
    return workspace.query(
        """
        SELECT customer_id, sum(amount * coalesce(item_margins.margin, ?)) / sum(amount) AS margin
        FROM transactions LEFT JOIN item_margins USING (item) WHERE amount > 0 GROUP BY customer_id
        """,
        [default_margin],
        item_margins=item_margins.reset_index(),
    ).set_index("customer_id")["margin"]


def get_order_margins(workspace: Workspace, offers: pd.DataFrame, default_margin: float) -> pd.Series:
    """Return the margin share of each offer's order: its customer's, or else its item's, or else `default_margin`."""
    customer_margins = offers["customer_id"].map(get_customer_margins(workspace, default_margin)).astype(float)
    item_margins = offers["item"].map(compute_item_margins(get_catalog(workspace))).astype(float)
    return customer_margins.fillna(item_margins).fillna(default_margin)
