"""Assigns a life aspect and a stratum to purchases, by rules and then by the user's edits.

A line is one distinct combination of the fields that describe a purchase.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from core.keywords import RELATED_SUFFIX
from core.profiles import merchants
from core.profiles.keywords import match_category, match_description, match_product
from core.profiles.mcc import format_mcc, match_mcc
from core.profiles.product_topics import find_shop_topic, match_products
from core.profiles.taxonomy import ASPECTS, LabelMatch, load_topics

type LabelEdits = dict[str, dict[str, list[str] | None]]
"""By field and value: an aspect and a stratum, or None to remove the label."""

EDITABLE_FIELDS = ("trade", "category", "product_type", "product_group", "brand", "merchant", "product")
"""From general to specific. If two edits apply to a purchase, the more specific one takes precedence."""
EDIT_SOURCE, SHOP_SOURCE = "edit", "shop"
NAME_SAMPLE_SIZE = 1000


def has_merchant_names(lines: pd.DataFrame) -> bool:
    """Return whether the `name` values of the highest-spend `lines` match merchants more often than products."""
    sample = lines.nlargest(NAME_SAMPLE_SIZE, "spend")["name"].dropna().unique()
    is_merchant = np.array([merchants.is_merchant_name(name) for name in sample], bool)
    is_product = np.array([match_product(name) is not None for name in sample], bool)
    return bool((is_merchant & ~is_product).sum() > (is_product & ~is_merchant).sum())


def label_lines(lines: pd.DataFrame, *, merchant_names: bool, use_shop_context: bool = True) -> pd.DataFrame:
    """Return `lines` with `aspect`, `stratum` and `source`, the field that determined them.

    `name` becomes `merchant` (with spellings merged) if `merchant_names`, and otherwise `product`. Fields are tried in
    the order of `matchers`. The first confident match is used or, without one, the first weak match.
    With `use_shop_context`, the other `lines` decide between the senses of a product name, and in a shop of one trade
    with no categories, unmatched products get that trade's label.
    """
    matchers: dict[str, Callable[[str], LabelMatch | None]] = {
        "mcc": match_mcc,
        "category": match_category,
        "product_type": match_category,
    }
    lines = lines.copy()
    if "mcc" in lines:
        lines["trade"] = _map_distinct(lines["mcc"], format_mcc).astype("str")
    if "name" in lines and merchant_names:
        spellings = list(lines.groupby("name")["spend"].sum().sort_values(ascending=False, kind="stable").index)
        merged = dict(zip(spellings, merchants.merge_merchants(spellings), strict=True))
        lines["merchant"] = _map_distinct(lines.pop("name"), lambda name: merged[name].name).astype("str")
        matchers["merchant"] = dict(merged.values()).get
    elif "name" in lines:
        lines["product"] = lines.pop("name")
        matchers["product"] = match_product
    matchers["description"] = match_description
    fields = [field for field in matchers if field in lines]

    topic, source = np.full((2, len(lines)), None, object)
    is_resolved = np.zeros(len(lines), bool)
    for field in fields:
        if field == "product" and use_shop_context:
            matchers[field] = match_products(lines.loc[~is_resolved, field].dropna(), topic[is_resolved]).get
        values = lines[field].reset_index(drop=True)[~is_resolved]
        if field == "description" and "product" in lines and use_shop_context:
            # A description that repeats the name would restore a match that the shop's context rejected.
            values = values.mask(
                values.str.strip() == lines["product"].reset_index(drop=True)[values.index].str.strip()
            )
        matches = _map_distinct(values, matchers[field]).dropna()
        rows = matches.index.to_numpy()
        is_resolved[rows] = [match.is_confident for match in matches]
        should_update = is_resolved[rows] | pd.isna(topic[rows])
        topic[rows[should_update]] = [match.topic for match in matches[should_update]]
        source[rows[should_update]] = field
    is_named_only = "product" in lines and {"mcc", "category", "product_type"}.isdisjoint(lines.columns)
    if use_shop_context and is_named_only and (shop_topic := find_shop_topic(lines["product"], lines["spend"], topic)):
        is_unmatched = pd.isna(topic) & lines["product"].notna().to_numpy()
        topic[is_unmatched], source[is_unmatched] = shop_topic, SHOP_SOURCE
    labels = pd.DataFrame(load_topics().values(), index=list(load_topics())).reindex(topic).set_axis(lines.index)
    return lines.join(labels.assign(source=source).astype("str"))


def _map_distinct[T](values: pd.Series, function: Callable[[str], T]) -> pd.Series:
    """Return `function` applied to `values`, calling it once per distinct value. Missing values map to None."""
    codes, unique_values = pd.factorize(values)
    results = np.fromiter([*map(function, unique_values.tolist()), None], object)
    return pd.Series(results[codes], values.index, object)


def apply_label_edits(lines: pd.DataFrame, edits: LabelEdits) -> pd.DataFrame:
    """Return a copy of `lines` with the labels overridden by `edits`."""
    lines = lines.copy()
    for field in (field for field in EDITABLE_FIELDS if field in lines and edits.get(field)):
        edited_labels = pd.DataFrame(
            [(*(label or (None, None)), EDIT_SOURCE) for label in edits[field].values()],
            index=list(edits[field]),
            columns=["aspect", "stratum", "source"],
            dtype="str",
        )
        values = lines[field]
        if field == "product_group":
            names_by_family = {name.removesuffix(RELATED_SUFFIX): name for name in edits[field]}
            values = values.str.removesuffix(RELATED_SUFFIX).map(names_by_family)
        elif field == "merchant":
            # Match by key, because a later import can change the merchant's canonical spelling.
            names_by_key = {merchants.build_merchant_key(name): name for name in edits[field]}
            values = _map_distinct(values, merchants.build_merchant_key).map(names_by_key)
        rows = values.isin(edited_labels.index)
        lines.loc[rows, edited_labels.columns] = edited_labels.loc[values[rows]].to_numpy()
    return lines


def compute_labeled_share(lines: pd.DataFrame) -> float:
    """Return the labeled fraction of the spend in `lines`, before refunds."""
    total = lines["spend"].sum()
    return float(lines.loc[lines["aspect"].notna(), "spend"].sum() / total) if total else 0.0


def build_label_review(lines: pd.DataFrame, field: str) -> pd.DataFrame:
    """Return one row per value of `field` in `lines`, by descending unlabeled spend.

    `aspect` and `stratum` are set only if all lines of the value have the same label. Otherwise `mostly` is the aspect
    with the highest spend.
    """
    lines = lines[lines[field].notna()]
    by_label = (
        lines.assign(name=lines[field], edited=lines["source"] == EDIT_SOURCE)
        .groupby(["name", "aspect", "stratum"], dropna=False, as_index=False)
        .agg(spend=("spend", "sum"), edited=("edited", "all"))
        .sort_values("spend", ascending=False, kind="stable")
    )
    by_label["unlabelled"] = by_label["spend"].where(by_label["aspect"].isna(), 0.0)
    table = by_label.groupby("name").agg(
        spend=("spend", "sum"),
        unlabelled=("unlabelled", "sum"),
        aspect=("aspect", "first"),
        stratum=("stratum", "first"),
        edited=("edited", "all"),
        labels=("spend", "size"),
    )
    has_multiple_labels = table.pop("labels") > 1
    table["mostly"] = table["aspect"].where(has_multiple_labels)
    table.loc[has_multiple_labels, ["aspect", "stratum"]] = None
    table = table.round({"spend": 2, "unlabelled": 2})
    return table.sort_values(["unlabelled", "spend"], ascending=False, kind="stable").reset_index()


def compute_aspect_totals(lines: pd.DataFrame) -> pd.DataFrame:
    """Return the `purchases` and `spend` of `lines` in each of the 17 aspects."""
    return lines.groupby("aspect")[["purchases", "spend"]].sum().reindex(ASPECTS, fill_value=0)
