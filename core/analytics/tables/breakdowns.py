"""Breakdowns: the item, the category or product group, and each dimension of a sales row."""

from dataclasses import dataclass

import pandas as pd

from core import sql
from core.datasets.non_product_detection import ITEM_KEY_SQL, get_item_classification
from core.datasets.product_groups import get_product_groups, has_product_groups
from core.errors import UserError
from core.runtime.cache import cached
from core.storage.workspace import Workspace

PRODUCT_LEVELS = ("item", "category", "product_group")


@dataclass(frozen=True)
class Breakdown:
    """A way to group sales rows. `name` is the value of the option `--by`."""

    name: str
    value_sql: str

    @property
    def noun(self) -> str:
        """The name in a sentence."""
        return "product" if self.name == "item" else self.name.replace("_", " ")


@cached()
def list_breakdowns(workspace: Workspace) -> dict[str, Breakdown]:
    """Return the breakdowns for which the sales of `workspace` have values, by name."""
    expressions = {}
    if any(workspace.has_field("transactions", field) for field in ("item", "item_name")):
        expressions["item"] = ITEM_KEY_SQL
    if expressions and has_product_groups(workspace):
        expressions["product_group"] = "(SELECT any_value(product_group) FROM item_groups WHERE group_item = item)"
    for field in ("category", "brand", "coupon", "payment_type"):
        if workspace.has_field("shop_sales", field):
            expressions[field] = field
    for name in workspace.list_dimensions():
        expressions.setdefault(name, f"dimensions[{sql.quote_literal(name)}]")
    return {name: Breakdown(name, value_sql) for name, value_sql in expressions.items()}


def get_lookup_frames(workspace: Workspace) -> dict[str, pd.DataFrame]:
    """Return the frames, by name, that a query needs in order to evaluate any `Breakdown.value_sql`."""
    if "product_group" not in list_breakdowns(workspace):
        return {}
    return {"item_groups": get_product_groups(workspace).rename(columns={"item": "group_item"})}


def find_breakdown(workspace: Workspace, name: str) -> Breakdown:
    """Return the breakdown `name`, in any case. Raises `UserError` if the sales have none of that name."""
    breakdowns = list_breakdowns(workspace)
    if name.casefold() not in breakdowns:
        raise UserError(f"Sales have no {name}. They can be broken down by: {', '.join(breakdowns) or 'nothing'}.")
    return breakdowns[name.casefold()]


@cached()
def get_item_labels(workspace: Workspace) -> pd.DataFrame:
    """Return `item_name` and a unique `label` for each item, indexed by code. A shared name gets the code appended."""
    items = get_item_classification(workspace)[["item", "item_name"]].astype("str")
    names = items["item_name"]
    return items.assign(label=names.mask(names.duplicated(keep=False), names + " (" + items["item"] + ")")).set_index(
        "item"
    )


def label_values(workspace: Workspace, breakdown: Breakdown, values: pd.Series) -> pd.Series:
    """Return the display name of each of `values` of `breakdown`. A missing value becomes, for example, 'No coupon'."""
    values = values.astype("str")
    if breakdown.name == "item":
        values = values.map(get_item_labels(workspace)["label"]).astype("str")
    return values.fillna(f"No {breakdown.noun}")
