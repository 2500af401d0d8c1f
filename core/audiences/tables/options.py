"""The values that the rule editor offers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from core.audiences.property_columns import IDENTIFIER_PROPERTIES, PROPERTY_COLUMNS
from core.audiences.rules import RuleType
from core.audiences.tables.activity import PRODUCT_GROUP_FIELD, Source, get_field_values
from core.audiences.tables.properties import (
    PROPERTY_SOURCES,
    Attribute,
    get_values,
    list_imported_attributes,
)
from core.audiences.tables.selections import select_unfiltered_rows
from core.clv.tables import RISK_BANDS
from core.datasets.non_products import list_non_product_items
from core.datasets.product_groups import has_product_groups
from core.datasets.products import get_catalog
from core.recommendation.spec import list_levels, resolve_level
from core.recommendation.tables.labels import get_item_options
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.segments.lifecycle import WIN_BACK_STAGES
from core.segments.spend import CAPACITIES
from core.storage.workspace import Workspace

LIST_COLUMNS = {
    ("loyalty", "segment"): "segment",
    ("moved", "was"): "was",
    ("moved", "now"): "now",
    ("persona", "name"): "persona",
    ("cluster", "name"): "cluster",
}
"""For a rule type and one of its parameters, the column of the rule's list that has the parameter's values."""


def list_condition_types(workspace: Workspace, has_other_audiences: bool) -> list[RuleType]:
    """Return the types of condition that the editor can add in `workspace`."""
    has_sales, has_events = workspace.has_table("transactions"), workspace.has_table("events")
    has_products = has_sales and bool(list_levels(workspace))
    availability: dict[RuleType, bool] = {
        "purchases": has_sales,
        "events": has_events,
        "attribute": True,
        "product": has_products,
        "refills": has_products,
        "carts": has_events,
        "audience": has_other_audiences,
    }
    return [rule_type for rule_type, is_available in availability.items() if is_available]


def get_attribute_labels(workspace: Workspace) -> dict[str, str]:
    """Return the label of each attribute and property that a condition can use in `workspace`, by name."""
    names = [
        name
        for source in PROPERTY_SOURCES
        if source.table_kind is None or workspace.has_table(source.table_kind)
        for name in source.names
        if name not in IDENTIFIER_PROPERTIES
        and not name.endswith("_name")
        and (has_amounts(workspace) or PROPERTY_COLUMNS[name].format != "money")
    ]
    scores = [name for name in names if name.startswith(("maslow_", "aio_"))]
    labels = {name: PROPERTY_COLUMNS[name].label for name in names if name not in scores}
    labels |= {name: name[:1].upper() + name[1:].replace("_", " ") for name in list_imported_attributes(workspace)}
    return labels | {name: PROPERTY_COLUMNS[name].label for name in scores}


@cached()
def get_value_labels(workspace: Workspace, source: Source, field: str) -> pd.Series:
    """Return a label for each value of `field` in `source`, indexed by value, the most frequent first.

    Non-product items come last.
    """
    values = get_field_values(workspace, source, field)["value"]
    if field == "item" and source == "purchases":
        non_products = list_non_product_items(workspace)
        values = values.sort_values(key=lambda items: items.isin(non_products), kind="stable")
    return _label_values(workspace, values, is_item=field == "item")


def get_attribute_value_labels(workspace: Workspace, attribute: Attribute) -> pd.Series:
    """Return a label for each value of the text `attribute`, indexed by value, the most frequent first."""
    values = get_values(workspace, attribute).value_counts().index.to_series()
    return _label_values(workspace, values, is_item=bool(attribute.source) and attribute.name.startswith("item_"))


def _label_values(workspace: Workspace, values: pd.Series, is_item: bool) -> pd.Series:
    """An item is labeled by its name, and by its code too if the name is not unique."""
    labels = pd.Series(values.to_numpy(), values.to_numpy(), dtype="str")
    if not is_item:
        return labels
    names = get_catalog(workspace).set_index("item")["item_name"].reindex(labels.index).fillna(labels)
    return names.mask(names.duplicated(keep=False), names + " (" + labels + ")")


def get_parameter_labels(
    workspace: Workspace, rule_type: RuleType, name: str, parameters: Mapping[str, Any]
) -> pd.Series:
    """Return a label for each value of the text parameter `name`, indexed by value, given the other `parameters`."""
    values: list[str]
    match name:
        case "item":
            level = resolve_level(workspace, parameters.get("level"))
            return get_item_options(workspace, level).set_index("item")["label"]
        case "level":
            levels = [*list_levels(workspace), *([PRODUCT_GROUP_FIELD] if has_product_groups(workspace) else [])]
            return pd.Series({level: level.replace("_", " ").capitalize() for level in levels})
        case "by":
            return pd.Series({"segment": "RFM segments", "group": "Spend groups"})
        case "capacity":
            values = list(CAPACITIES)
        case "stage":
            values = list(WIN_BACK_STAGES)
        case "band":
            values = list(RISK_BANDS)
        case _:
            rows = select_unfiltered_rows(workspace, rule_type, parameters)
            values = rows[LIST_COLUMNS[rule_type, name]].astype("str").value_counts().index.tolist()
    return pd.Series(values, values, dtype="str")
