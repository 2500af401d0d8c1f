"""The traits and purchases that set two groups apart. Sensitive products, categories and personas are left out."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from core.audiences.tables import is_sensitive_audience
from core.comparison.statistics import GroupPair, compare_shares, control_false_discoveries, count_values_by_cell
from core.comparison.tables.groups import CustomerGroup, get_group_members, get_group_pair, list_persona_groups
from core.comparison.trait_values import build_attribute_values
from core.datasets.customers import get_buyer_ids, get_customer_attributes
from core.datasets.filters import NO_FILTER, SalesFilter
from core.errors import InsufficientDataError
from core.profiles.tables.labels import get_sensitive_values
from core.runtime.cache import cached
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import get_purchased_values, get_rfm_scores, get_value_names
from core.storage.workspace import Workspace

type ProductField = Literal["item", "category", "brand"]

PRODUCT_FIELDS: tuple[ProductField, ...] = ("item", "category", "brand")
STAGE_TRAITS = ("lifecycle_stage", "rfm_segment")
BEHAVIOR_TRAITS = (*STAGE_TRAITS, "persona")
TRAIT_LEVELS = ["trait", "value"]


def list_product_fields(workspace: Workspace) -> list[ProductField]:
    """Return the `PRODUCT_FIELDS` that have values in the sales of `workspace`."""
    return [field for field in PRODUCT_FIELDS if workspace.has_field("sales", field)]


@cached()
def _get_guarded_values(workspace: Workspace, field: ProductField) -> pd.Index:
    """Return the sensitive values of `field`, or none if every item is a non-product."""
    try:
        return pd.Index(list(get_sensitive_values(workspace, field)), dtype="str")
    except InsufficientDataError:
        return pd.Index([], dtype="str")


def count_buyers_by_cell(
    workspace: Workspace, pair: GroupPair, field: ProductField, sales_filter: SalesFilter = NO_FILTER
) -> pd.DataFrame:
    """Return the customers who bought and kept each value of `field` that is not sensitive, per Venn cell of `pair`."""
    purchases = get_purchased_values(workspace, field, sales_filter.drop_member_set())
    cells = pair.assign_cells(get_buyer_ids(workspace)["customer_id"])[purchases["buyer_index"]]
    counts = count_values_by_cell(purchases["value"], cells * (purchases["spend"].to_numpy() > 0))
    return counts[_get_guarded_values(workspace, field).get_indexer(counts.index) < 0]


@cached(persist=True)
def _get_dimension_values(workspace: Workspace, dimension: str) -> pd.DataFrame:
    """Return each `buyer_index` with each categorical `value` of `dimension` on their purchases."""
    buyer_ids = get_buyer_ids(workspace)
    return workspace.query(
        """SELECT DISTINCT buyer_index, dimensions[$1] AS value FROM transactions JOIN buyer_ids USING (customer_id)
        WHERE amount > 0 AND dimensions[$1] IS NOT NULL""",
        [dimension],
        buyer_ids=buyer_ids.assign(buyer_index=buyer_ids.index.astype("int32")),
    ).astype({"value": "category"})


@cached()
def _get_customer_traits(workspace: Workspace) -> pd.DataFrame:
    """Return a categorical column for each trait with one value per customer, indexed by customer id."""
    traits = {
        "lifecycle_stage": get_lifecycle_stages(workspace).set_index("customer_id")["stage"],
        "rfm_segment": get_rfm_scores(workspace).set_index("customer_id")["segment"],
    }
    personas = [
        pd.Series(group.name, pd.Index(get_group_members(workspace, group)))
        for group in list_persona_groups(workspace)
        if not is_sensitive_audience(workspace, group.rule)
    ]
    if personas:
        traits["persona"] = pd.concat(personas)
    if workspace.has_table("customers"):
        for name, values in get_customer_attributes(workspace).set_index("customer_id").items():
            is_reserved = name in (*BEHAVIOR_TRAITS, *PRODUCT_FIELDS)
            traits[f"{name} (customer)" if is_reserved else str(name)] = build_attribute_values(values)
    return pd.DataFrame(traits).dropna(axis="columns", how="all").astype("category")


def _compare_traits(workspace: Workspace, pair: GroupPair) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each trait's name and the `compare_shares` of its values."""
    traits, buyer_ids = _get_customer_traits(workspace), get_buyer_ids(workspace)["customer_id"]
    # With non-buyers in the denominators, the group that has fewer of them would lead in every product.
    buyer_sizes = pair.count_cells_among(buyer_ids)
    cells = pair.assign_cells(traits.index.to_series())
    for name, values in traits.items():
        is_known = values.notna().to_numpy()
        if name in BEHAVIOR_TRAITS:
            sizes = buyer_sizes
        elif len(values.cat.categories) > 1:  # Otherwise the group with fuller records would lead in every value.
            sizes = np.bincount(cells[is_known], minlength=len(buyer_sizes))
        else:  # A lone value is a flag.
            sizes = pair.count_cells()
        yield str(name), compare_shares(count_values_by_cell(values[is_known], cells[is_known]), sizes)
    buyer_cells = pair.assign_cells(buyer_ids)
    for dimension in workspace.list_dimensions():
        rows = _get_dimension_values(workspace, dimension)
        counts = count_values_by_cell(rows["value"], buyer_cells[rows["buyer_index"].to_numpy(np.int64)])
        is_name_used = dimension in (*PRODUCT_FIELDS, *traits)
        yield f"{dimension} (order)" if is_name_used else dimension, compare_shares(counts, buyer_sizes)
    for field in list_product_fields(workspace):
        yield field, compare_shares(count_buyers_by_cell(workspace, pair, field), buyer_sizes)


@cached()
def get_differences(workspace: Workspace, group_a: CustomerGroup, group_b: CustomerGroup | None) -> pd.DataFrame:
    """Return the test of every `trait` and `value`. An item's `value` is its name, and `item` is its code.

    The shares of a customer attribute are of the members whose value is known, and all others are of the buyers.
    """
    tests = pd.concat(dict(_compare_traits(workspace, get_group_pair(workspace, group_a, group_b))), names=TRAIT_LEVELS)
    table = control_false_discoveries(tests.reset_index().astype(dict.fromkeys(TRAIT_LEVELS, "str")))
    items = table["value"].where(table["trait"] == "item")
    names = get_value_names(workspace, "item", items)
    return table.assign(value=names.fillna(table["value"]), item=items).reset_index(drop=True)


def precompute_traits(workspace: Workspace) -> None:
    """Fill the disk cache with the inputs of `get_differences` that do not depend on the groups."""
    for field in list_product_fields(workspace):
        get_purchased_values(workspace, field)
    for dimension in workspace.list_dimensions():
        _get_dimension_values(workspace, dimension)
