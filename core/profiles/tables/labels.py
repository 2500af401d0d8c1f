"""The life aspect and stratum of the workspace's purchases, from the rules and the user's edits.

A line is one distinct combination of the `DESCRIPTIVE_FIELDS`.
"""

from collections.abc import Iterable

import pandas as pd

from core.datasets.customers import get_buyer_ids
from core.datasets.non_products import drop_non_products
from core.datasets.product_groups import get_product_groups, has_product_groups
from core.datasets.products import get_catalog
from core.datasets.sales import get_date_range
from core.errors import InsufficientDataError
from core.profiles.labeling import (
    LabelEdits,
    apply_label_edits,
    build_label_review,
    compute_labeled_share,
    has_merchant_names,
    label_lines,
)
from core.profiles.taxonomy import SENSITIVE_CATEGORIES
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.runtime.columns import SPEND, Column
from core.runtime.table_spec import TableParameters, TableSpec
from core.schema import FIELDS
from core.storage.settings import Setting
from core.storage.workspace import Workspace

LABEL_EDITS = Setting[LabelEdits]("label_edits", {})
DESCRIPTIVE_FIELDS = ("item", "item_name", "category", "product_type", "brand", "mcc", "description")
LABEL_FIELD_TITLES = {
    "category": "Category",
    "trade": "Merchant category code",
    "product_type": "Product type",
    "product_group": "Product group",
    "merchant": "Merchant",
    "brand": "Brand",
    "product": "Product",
}
"""The fields whose values can be labeled, in order of preference as a profile basis."""
NO_LABEL = "No label"
MIN_SENSITIVE_SHARE = 0.2
"""A value is sensitive if at least this share of its purchases is in `SENSITIVE_CATEGORIES`."""
# Removes dates and reference numbers, which would make every transaction a distinct line.
_NORMALIZED_DESCRIPTION_SQL = r"regexp_replace(description, '\d[\d/:.-]{3,}', ' ', 'g')"


def get_label_edits(workspace: Workspace) -> LabelEdits:
    """Return the user's label edits in `workspace`, by field and value."""
    return LABEL_EDITS.get(workspace)


def get_measure_name(workspace: Workspace) -> str:
    """Return the noun for `spend` in sentences. If the sales have no amounts, `spend` is a number of lines."""
    return "spend" if has_amounts(workspace) else "purchase volume"


def get_label_edit_table(workspace: Workspace) -> pd.DataFrame:
    """Return one row per label edit, with the `LABEL_EDIT_COLUMNS`. A removed label has the aspect `NO_LABEL`."""
    rows = [
        (field, name, *(label or (NO_LABEL, "")))
        for field, labels in get_label_edits(workspace).items()
        for name, label in labels.items()
    ]
    return pd.DataFrame(rows, columns=list(LABEL_EDIT_COLUMNS))


@cached(persist=True)
def get_rule_labeled_lines(workspace: Workspace) -> pd.DataFrame:
    """Return each product line's `purchases`, gross `spend` and rule-based label, without the user's edits."""
    lines = build_labeled_lines(workspace)
    if {"item", "product"} <= set(lines) and has_product_groups(workspace):
        lines = lines.merge(get_product_groups(workspace), how="left", on="item")
    return lines


def build_labeled_lines(workspace: Workspace, *, use_shop_context: bool = True) -> pd.DataFrame:
    """Return the lines of `workspace`, labeled by `label_lines` with `use_shop_context`."""
    get_date_range(workspace)  # Raises if there are no sales.
    fields = [field for field in DESCRIPTIVE_FIELDS if workspace.has_field("sales", field)]
    lines = workspace.query(f"""
        SELECT {_build_select_list(fields)} count(*) FILTER (amount > 0) AS purchases,
               round(sum(greatest(amount, 0)), 6) AS spend
        FROM sales GROUP BY ALL ORDER BY ALL
    """).astype(dict.fromkeys(fields, "str"))
    lines = drop_non_products(workspace, lines).reset_index(drop=True)
    if lines.empty:
        raise InsufficientDataError("Every item is marked as not a product. Correct the list on the Data page.")
    name_fields = [field for field in ("item_name", "item") if field in fields] or {"description"} & set(fields)
    for field in name_fields:
        lines["name"] = lines["name"].fillna(lines[field]) if "name" in lines else lines[field]
    names_are_merchants = bool(name_fields) and ("mcc" in fields or has_merchant_names(lines))
    return label_lines(lines, merchant_names=names_are_merchants, use_shop_context=use_shop_context)


def _build_select_list(fields: list[str]) -> str:
    """Return the SQL expressions for `fields`, each followed by a comma."""
    return "".join(
        f"{_NORMALIZED_DESCRIPTION_SQL if field == 'description' else field} AS {field}, " for field in fields
    )


@cached()
def get_labeled_lines(workspace: Workspace) -> pd.DataFrame:
    """Return `get_rule_labeled_lines`, in the same order, with the user's edits applied."""
    return apply_label_edits(get_rule_labeled_lines(workspace), get_label_edits(workspace))


def get_all_labels(workspace: Workspace) -> pd.DataFrame:
    """Return every line with its label and the `source` field that determined it, by descending spend."""
    return get_labeled_lines(workspace).sort_values("spend", ascending=False, ignore_index=True)


def get_labeled_share(workspace: Workspace) -> float:
    """Return the share of the gross spend in `workspace` that has a label."""
    return compute_labeled_share(get_labeled_lines(workspace))


def list_label_fields(workspace: Workspace) -> list[str]:
    """Return the keys of `LABEL_FIELD_TITLES` that have a value in the sales of `workspace`."""
    lines = get_rule_labeled_lines(workspace)
    return [field for field in LABEL_FIELD_TITLES if field in lines and lines[field].notna().any()]


@cached()
def get_label_review(workspace: Workspace, field: str) -> pd.DataFrame:
    """Return one row per value of `field`, with its spend and label, by descending unlabeled spend."""
    return build_label_review(get_labeled_lines(workspace), field)


def get_sensitive_values(workspace: Workspace, field: str) -> set[str]:
    """Return the values of `field` with at least `MIN_SENSITIVE_SHARE` of their purchases in a sensitive aspect."""
    return _find_sensitive_values(get_labeled_lines(workspace), field)


def get_sensitive_items(workspace: Workspace, items: Iterable[str]) -> set[str]:
    """Return the sensitive codes among `items`, and every sensitive item that has been sold.

    An item without sales is labeled by its name and by its category in the products or, failing that, the events.
    """
    catalog = get_catalog(workspace).set_index("item")
    unsold_codes = pd.Index(items, name="item").difference(catalog.index[~catalog["unsold"]])
    unsold_items = catalog.reindex(unsold_codes).reset_index()
    event_categories = workspace.query(
        "SELECT item, min(category) AS category FROM events SEMI JOIN unsold_items USING (item) GROUP BY 1",
        unsold_items=unsold_items[["item"]].astype("string[pyarrow]"),
    ).set_index("item")["category"]
    fallback_categories = unsold_items["item"].map(event_categories).astype("str")
    unsold_items["category"] = unsold_items["category"].astype("str").fillna(fallback_categories)
    lines = unsold_items[["item", "category", "product_type", "brand", "description"]].assign(
        name=unsold_items["item_name"].fillna(unsold_items["item"]), purchases=1
    )
    labeled_lines = apply_label_edits(label_lines(lines, merchant_names=False), get_label_edits(workspace))
    sensitive_items = _find_sensitive_values(labeled_lines, "item")
    if workspace.has_table("transactions"):
        sensitive_items |= get_sensitive_values(workspace, "item")
    return sensitive_items


def _find_sensitive_values(lines: pd.DataFrame, field: str) -> set[str]:
    if field not in lines:
        return set()
    weights = lines["purchases"].clip(lower=1)
    sensitive_weights = weights.where(lines["aspect"].isin(SENSITIVE_CATEGORIES), 0)
    sensitive_share = sensitive_weights.groupby(lines[field]).sum() / weights.groupby(lines[field]).sum()
    return set(sensitive_share.index[sensitive_share >= MIN_SENSITIVE_SHARE])


def aggregate_by_bin(workspace: Workspace, line_bins: pd.Series, aggregates_sql: str) -> pd.DataFrame:
    """Return the select list `aggregates_sql` of the sales, per `customer` (a row of `get_buyer_ids`) and `bin`.

    `line_bins` has the bin index of each row of `get_rule_labeled_lines`; -1 excludes the line.
    """
    key_fields = [field for field in DESCRIPTIVE_FIELDS if workspace.has_field("transactions", field)]
    binned_lines = get_rule_labeled_lines(workspace)[key_fields].assign(bin=line_bins.astype("int32"))
    buyer_ids = get_buyer_ids(workspace)
    join_condition = " AND ".join(
        f"sale_rows.{field} IS NOT DISTINCT FROM binned_lines.{field}" for field in key_fields
    )
    return workspace.query(
        f"""
        SELECT customer, bin, {aggregates_sql}
        FROM (SELECT {_build_select_list(key_fields)} customer_id, amount FROM sales) sale_rows
        JOIN binned_lines ON {join_condition or "true"} JOIN buyer_ids USING (customer_id) GROUP BY ALL
        """,
        binned_lines=binned_lines[binned_lines["bin"] >= 0].astype(dict.fromkeys(key_fields, "string[pyarrow]")),
        buyer_ids=buyer_ids.assign(customer=buyer_ids.index.astype("int32")),
    )


ASPECT_COLUMN = Column("Life aspect")
STRATUM_COLUMN = Column("Need")
LABEL_EDIT_COLUMNS = {
    "field": Column("Kind"),
    "name": Column("Name"),
    "aspect": ASPECT_COLUMN,
    "stratum": STRATUM_COLUMN,
}

LABELS_TABLE = TableSpec(
    name="labels",
    description="The life aspect and stratum of each kind of purchase, and the field that determined them.",
    parameters=TableParameters,
    compute=lambda request: get_all_labels(request.workspace),
    columns={
        **{
            field: Column(FIELDS[field].label, privacy="hidden" if field == "description" else "public").as_optional()
            for field in DESCRIPTIVE_FIELDS
        },
        "purchases": Column("Purchases", "integer"),
        "spend": SPEND,
        **{
            field: Column(LABEL_FIELD_TITLES[field]).as_optional()
            for field in ("trade", "merchant", "product", "product_group")
        },
        "product_family": Column("Product family").as_optional(),
        "aspect": ASPECT_COLUMN,
        "stratum": STRATUM_COLUMN,
        "source": Column("Source"),
    },
)
TABLES = (LABELS_TABLE,)
