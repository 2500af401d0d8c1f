"""Non-product items, such as postage and shipping insurance: those detected, with the user's corrections.

Their lines count as revenue, but not in recommendations, offers, baskets, scopes or profiles.
"""

from collections.abc import Iterable

import narwhals as nw
import pandas as pd

from core.datasets.non_product_detection import ITEM_KEY_SQL, get_item_classification
from core.errors import UserError
from core.rollups import SalesRows
from core.runtime.cache import cached
from core.runtime.columns import ITEM, ITEM_NAME, REASON, Column
from core.runtime.table_spec import TableParameters, TableSpec
from core.storage.settings import Setting
from core.storage.workspace import PRODUCT_OVERRIDES_SETTING_KEY, Workspace

PRODUCT_OVERRIDES = Setting[dict[str, bool]](PRODUCT_OVERRIDES_SETTING_KEY, {})
"""For each item code that the user corrected, whether it is a product."""
IS_PRODUCT_SQL = f"NOT list_contains(?::VARCHAR[], coalesce({ITEM_KEY_SQL}, ''))"
"""A predicate on a sales row. Its parameter is the result of `list_non_product_items`."""
USER_KIND, USER_REASON = "Other", "Your choice"


@cached(persist=True)
def get_non_products(workspace: Workspace) -> pd.DataFrame:
    """Return `NON_PRODUCTS_TABLE`: one row per non-product item, by descending `line_count`."""
    items, overrides = get_item_classification(workspace), PRODUCT_OVERRIDES.get(workspace)
    is_overridden = items["item"].isin(overrides)
    is_marked = items["item"].isin([item for item, is_product in overrides.items() if not is_product])
    table = items[is_marked | (items["kind"].notna() & ~is_overridden)]
    return table.fillna({"kind": USER_KIND, "reason": USER_REASON}).reset_index(drop=True)


def list_non_product_items(workspace: Workspace) -> list[str]:
    """Return the codes of the non-product items. A line without a code is listed by its name."""
    return get_non_products(workspace)["item"].tolist()


def search_products(workspace: Workspace, search_text: str) -> pd.DataFrame:
    """Return the `item` and `item_name` of the products whose code or name contains `search_text`, in any case."""
    items = drop_non_products(workspace, get_item_classification(workspace))
    is_match = (items["item"] + "\n" + items["item_name"]).str.contains(search_text, case=False, regex=False)
    return items.loc[is_match, ["item", "item_name"]]


def require_known_items(workspace: Workspace, items: Iterable[str]) -> None:
    """Raise `UserError` if one of the codes `items` is in neither the sales nor the products."""
    if unknown_items := sorted(set(items) - set(get_item_classification(workspace)["item"])):
        raise UserError(f"There is no item with the code {', '.join(unknown_items)}, so nothing was changed.")


def save_product_overrides(workspace: Workspace, items: Iterable[str], *, is_product: bool) -> None:
    """Store whether the codes `items` are products. This takes precedence over detection, also after later imports."""
    PRODUCT_OVERRIDES.save(workspace, PRODUCT_OVERRIDES.get(workspace) | dict.fromkeys(items, is_product))


def drop_non_products(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `table` whose `item`, or without one whose `item_name`, is not a non-product."""
    keys = table.reindex(columns=["item", "item_name"]).astype("str")
    return table[~keys["item"].fillna(keys["item_name"]).isin(list_non_product_items(workspace))]


def get_product_sales(workspace: Workspace, view: str = "sales") -> SalesRows:
    """Return the rows of `view`, `sales` or `transactions`, without the lines of non-product items."""
    sales = workspace.get_lazy_frame(view)
    if items := list_non_product_items(workspace):
        return sales.filter(~nw.coalesce("item", "item_name", nw.lit("")).is_in(items))
    return sales


NON_PRODUCTS_TABLE = TableSpec(
    name="non-products",
    description="The items that are charges or adjustments, and are excluded from predictions and profiles.",
    parameters=TableParameters,
    compute=lambda request: get_non_products(request.workspace),
    columns={
        "item": ITEM,
        "item_name": ITEM_NAME,
        "line_count": Column("Lines", "integer"),
        "revenue": Column("Revenue", "money"),
        "kind": Column("Kind"),
        "reason": REASON,
    },
)
TABLES = (NON_PRODUCTS_TABLE,)
