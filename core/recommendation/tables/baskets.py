"""The baskets that bought-together pairs are counted in: orders, or else each customer's purchases on one day."""

from datetime import date

from core.datasets.non_products import IS_PRODUCT_SQL, list_non_product_items
from core.datasets.product_groups import get_product_groups
from core.recommendation.copurchases import Baskets
from core.recommendation.interactions import Interactions
from core.recommendation.item_similarity import select_recent_rows
from core.recommendation.spec import Level, get_returned_pairs
from core.recommendation.tables.queries import get_candidate_generator
from core.runtime.cache import cached
from core.storage.workspace import Workspace


@cached()
def get_baskets(workspace: Workspace, level: Level, horizon_days: int) -> Baskets:
    """Return the recent baskets, by the item indices of `level`."""
    statistics = get_candidate_generator(workspace, level, horizon_days).statistics
    interactions, rows = statistics.interactions, select_recent_rows(statistics)
    if _has_multiline_orders(workspace):
        start_date = interactions.get_date(int(interactions.day[rows].min()))
        return _build_order_baskets(workspace, level, interactions, start_date)
    return Baskets.from_rows(
        statistics.basket_ids[rows], interactions.customer[rows], interactions.item[rows], interactions.item_count
    )


def _has_multiline_orders(workspace: Workspace) -> bool:
    """Return whether an `order_id` has several purchases. If none does, the ids identify lines, not baskets."""
    if not workspace.has_field("transactions", "order_id"):
        return False
    repeated_ids = workspace.query("""
        SELECT order_id FROM transactions WHERE amount > 0 AND order_id IS NOT NULL
        GROUP BY order_id HAVING count(*) > 1 LIMIT 1
    """)
    return not repeated_ids.empty


def _build_order_baskets(workspace: Workspace, level: Level, interactions: Interactions, start_date: date) -> Baskets:
    """Return the orders from `start_date`. Lines without an `order_id` are grouped by customer and day."""
    sold_values = interactions.products.table["item"].head(interactions.item_count)
    item_indices, field = sold_values.to_frame("level_value").reset_index(names="item_index"), level
    if level == "product_group":
        items = get_product_groups(workspace).merge(item_indices, left_on=level, right_on="level_value")
        item_indices, field = items[["item", "item_index"]].rename(columns={"item": "level_value"}), "item"
    customer_ids = interactions.customer_ids.to_frame(index=False, name="customer_id").astype("string[pyarrow]")
    pairs = workspace.query(
        f"""SELECT DISTINCT hash(customer_id, date::DATE, order_id) AS basket_key, customer_index, item_index
        FROM (FROM sales ANTI JOIN returned_pairs USING (customer_id, item))
        JOIN item_indices ON {field} = level_value JOIN customer_indices USING (customer_id)
        WHERE amount > 0 AND date >= ? AND {IS_PRODUCT_SQL}""",
        [start_date, list_non_product_items(workspace)],
        item_indices=item_indices.astype({"level_value": "string[pyarrow]"}),
        customer_indices=customer_ids.reset_index(names="customer_index"),
        returned_pairs=get_returned_pairs(workspace).astype("string[pyarrow]"),
    )
    basket_keys, customers, items = (pairs[name].to_numpy() for name in ("basket_key", "customer_index", "item_index"))
    return Baskets.from_rows(basket_keys, customers, items, interactions.item_count)
