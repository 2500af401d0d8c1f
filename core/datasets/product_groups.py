"""Product groups derived from names and co-purchase: the substitute for categories in a shop that has none."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from core.datasets.non_products import drop_non_products
from core.datasets.product_grouping import (
    StoredGroups,
    assign_product_families,
    assign_product_groups,
    has_long_tail,
    select_group_families,
)
from core.keywords import RELATED_SUFFIX
from core.runtime.cache import cached
from core.storage.read_tracking import track_reads
from core.storage.settings import Setting
from core.storage.workspace import Workspace

GROUP_COLUMNS = ["item", "product_group", "product_family"]
STORED_GROUPS = Setting[dict[str, Any] | None]("product groups", None)
GROUP_REVISION = Setting[int]("product group revision", 0)
"""Counts resets. Cached results depend on it, and not on `STORED_GROUPS`, which they write."""


def has_product_groups(workspace: Workspace) -> bool:
    """Return whether the sales have no category, product type or merchant code, and have several product groups."""
    if any(workspace.has_field("sales", field) for field in ("category", "product_type", "mcc")):
        return False
    return get_product_groups(workspace)["product_group"].nunique() > 1


@cached(persist=True)
def get_product_groups(workspace: Workspace) -> pd.DataFrame:
    """Return the `product_group` and `product_family` of each `item` that was sold, except non-products.

    The groups are stored, so that an import does not move products between them.
    """
    items = workspace.query("""
        SELECT item, coalesce(arg_min(name, (-line_count, name)), item) AS item_name, round(sum(revenue), 2) AS revenue
        FROM (
            SELECT item, coalesce(item_name, description) AS name, count(*) AS line_count,
                   sum(greatest(amount, 0)) AS revenue
            FROM shop_sales WHERE item IS NOT NULL GROUP BY ALL
        ) GROUP BY item ORDER BY item
    """).astype({"item": "str", "item_name": "str"})
    items = drop_non_products(workspace, items).reset_index(drop=True)
    if items.empty:
        return pd.DataFrame(columns=GROUP_COLUMNS, dtype="str")
    items["product_family"] = assign_product_families(items["item_name"], items["revenue"])
    stored_groups = _read_stored_groups(workspace)
    groups = stored_groups.apply_to(items) if stored_groups else None
    if stored_groups is None or groups is None or stored_groups.is_outdated(groups):
        stored_groups = StoredGroups.from_items(items.assign(product_group=_derive_groups(workspace, items)))
        with track_reads(propagate=False):
            STORED_GROUPS.save(workspace, stored_groups.model_dump(mode="json"))
        groups = stored_groups.apply_to(items)
    return groups[GROUP_COLUMNS]


def _read_stored_groups(workspace: Workspace) -> StoredGroups | None:
    GROUP_REVISION.get(workspace)
    with track_reads(propagate=False):
        stored_value = STORED_GROUPS.get(workspace)
    return StoredGroups.model_validate(stored_value) if stored_value else None


def reset_product_groups(workspace: Workspace) -> None:
    """Make the next `get_product_groups` derive the groups again from the current sales."""
    STORED_GROUPS.save(workspace, None)
    GROUP_REVISION.save(workspace, GROUP_REVISION.get(workspace) + 1)


def _derive_groups(workspace: Workspace, items: pd.DataFrame) -> pd.Series:
    family_revenue = items.groupby("product_family")["revenue"].sum()
    pairs = None
    if has_long_tail(family_revenue):
        pairs = _count_shared_orders(workspace, items, select_group_families(family_revenue))
    return items["product_family"].map(assign_product_groups(family_revenue, pairs))


def _count_shared_orders(workspace: Workspace, items: pd.DataFrame, group_families: pd.Index) -> pd.DataFrame:
    """Return the `pairs` of `assign_product_groups`. An order is a customer's day or a guest's `order_id`."""
    return workspace.query(
        """
        WITH lines AS (
            SELECT DISTINCT hash(coalesce(customer_id, order_id), date::DATE) AS order_key, family, is_group
            FROM shop_sales JOIN item_families USING (item)
            WHERE amount > 0 AND coalesce(customer_id, order_id) IS NOT NULL
        ), counted_lines AS (
            SELECT *, count(*) OVER (PARTITION BY family) AS order_count FROM lines
        )
        SELECT a.family, b.family AS group_family, count(*) AS shared_orders,
               min(a.order_count * b.order_count) / (SELECT count(DISTINCT order_key) FROM lines) AS expected_orders
        FROM counted_lines a JOIN counted_lines b USING (order_key)
        WHERE b.is_group AND NOT a.is_group GROUP BY a.family, b.family
        """,
        item_families=pd.DataFrame(
            {
                "item": items["item"].astype("string[pyarrow]"),
                "family": items["product_family"].astype("string[pyarrow]"),
                "is_group": items["product_family"].isin(group_families),
            }
        ),
    ).astype({"family": "str", "group_family": "str"})


def get_group_family(group_name: str) -> str:
    """Return the family that `group_name` is named after. Unlike the name, it does not depend on co-purchase."""
    return group_name.removesuffix(RELATED_SUFFIX)


def list_group_items(workspace: Workspace, group_names: Iterable[str]) -> list[str]:
    """Return the item codes in `group_names`. A stored name that is no longer a group selects its family."""
    groups, families = get_product_groups(workspace), set(map(get_group_family, group_names))
    is_selected = groups["product_group"].map(get_group_family).isin(families) | groups["product_family"].isin(families)
    return groups.loc[is_selected, "item"].tolist()
