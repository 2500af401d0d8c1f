"""The guard against selecting people by Health, Credit or Gambling. Excluding them is allowed."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from core.audiences import conditions
from core.audiences.conditions import get_condition
from core.audiences.property_columns import AIO_PROPERTIES
from core.audiences.rules import AudienceRule
from core.audiences.tables.activity import (
    CATALOG_FIELDS,
    EVENT_TYPE_FIELD,
    PRODUCT_GROUP_FIELD,
    build_field_sql,
    resolve_values,
)
from core.audiences.tables.properties import ITEM_SOURCE, find_attribute, resolve_listed_values
from core.audiences.tables.saved import find_audience_rule
from core.audiences.tables.selections import get_sales_filter
from core.datasets.product_groups import get_product_groups
from core.datasets.products import get_catalog
from core.profiles.labeling import apply_label_edits, label_lines
from core.profiles.tables.labels import MIN_SENSITIVE_SHARE, get_label_edits, get_sensitive_items, get_sensitive_values
from core.profiles.tables.persona_audiences import is_sensitive_persona
from core.profiles.tables.personas import get_persona_summary
from core.profiles.tables.scores import get_profile_basis
from core.profiles.taxonomy import SENSITIVE_CATEGORIES
from core.recommendation.spec import resolve_level
from core.runtime.cache import cached
from core.storage.workspace import Workspace

SENSITIVE_AUDIENCE_MESSAGE = (
    "This audience selects people by Health, Credit or Gambling. You can analyze it, but campaigns cannot target it."
)
PAYMENT_FIELD_PATTERN = re.compile("pay|tender|card|gateway", re.IGNORECASE)
"""Paying by credit card is not a purchase of credit, so such a field's values are not classified by their text."""


@cached()
def is_sensitive_audience(workspace: Workspace, rule: AudienceRule, is_negated: bool = False) -> bool:
    """Return whether `rule` includes customers because of Health, Credit or Gambling.

    `is_negated` is whether it is under an odd number of `not` rules, where an upper bound includes them instead.
    """
    if rule.children:
        is_child_negated = is_negated != (rule.type == "not")
        return any(is_sensitive_audience(workspace, child, is_child_negated) for child in rule.children)
    match condition := get_condition(rule):
        case conditions.ReferenceCondition():
            return is_sensitive_audience(workspace, find_audience_rule(workspace, condition.name), is_negated)
        case conditions.ActivityCondition():
            # A negated range still includes everyone above its upper bound.
            includes_active = condition.max is not None if is_negated else not condition.matches_zero
            is_event = isinstance(condition, conditions.EventsCondition)
            return includes_active and _has_sensitive_values(workspace, resolve_values(workspace, condition), is_event)
        case conditions.AttributeCondition():
            return _is_sensitive_attribute(workspace, condition, is_negated)
        case _ if is_negated:
            return False
        case conditions.PersonaCondition():
            return is_sensitive_persona(workspace, condition.basis, condition.count, condition.name, condition.stable)
        case conditions.ItemBuyersCondition():
            return _is_sensitive_product(workspace, resolve_level(workspace, condition.level), [condition.item])
        case conditions.FilteredCondition():
            sales_filter = get_sales_filter(condition)
            values = {name.casefold(): values for name, values in sales_filter.dimensions.items()}
            values |= {"category": sales_filter.categories} if sales_filter.categories else {}
            return _has_sensitive_values(workspace, values) or any(
                _has_sensitive_text(workspace, name, [name, *values])
                for name, values in sales_filter.attributes.items()
            )
    return False


def list_sensitive_personas(workspace: Workspace) -> list[str]:
    """Return the names of the default personas that have a sensitive trait."""
    names = get_persona_summary(workspace, get_profile_basis(workspace))["persona"]
    return [name for name in names if is_sensitive_persona(workspace, None, None, name, stable=True)]


def find_sensitive_products(workspace: Workspace, level: str, values: Iterable[str]) -> set[str]:
    """Return the sensitive elements of `values`: item codes, categories, brands or product types, as `level` says.

    A value is classified by its purchases, or by its items if none has sold.
    """
    values, catalog = set(values), get_catalog(workspace)
    catalog = catalog[catalog[level].isin(values)]
    sensitive_values = _get_sold_sensitive_values(workspace, level) & values
    unsold_values = values.difference(catalog.loc[~catalog["unsold"], level])
    if level == "item":
        return sensitive_values | (
            unsold_values and unsold_values & get_sensitive_items(workspace, sorted(unsold_values))
        )
    if len(unsold := catalog[catalog[level].isin(unsold_values)]):
        sensitive_values |= set(unsold.loc[unsold["item"].isin(get_sensitive_items(workspace, unsold["item"])), level])
    return sensitive_values


@cached(persist=True)
def _get_sold_sensitive_values(workspace: Workspace, field: str) -> set[str]:
    return get_sensitive_values(workspace, field) if workspace.has_table("transactions") else set()


def _is_sensitive_product(workspace: Workspace, level: str, values: Sequence[str]) -> bool:
    """`values` are codes or names, in any case."""
    catalog, keys = get_catalog(workspace), [value.lower() for value in values]
    if level == PRODUCT_GROUP_FIELD:
        return any(group.lower() in keys for group in _get_sold_sensitive_values(workspace, level))
    is_match = catalog[level].str.lower().isin(keys) & ~catalog[level].isin(values).any()
    is_match |= catalog["item_name"].str.lower().isin(keys) & (level == "item")
    return bool(find_sensitive_products(workspace, level, [*values, *catalog.loc[is_match, level]]))


def _is_sensitive_attribute(workspace: Workspace, condition: conditions.AttributeCondition, is_negated: bool) -> bool:
    attribute = find_attribute(workspace, condition.name)
    is_upper_bound_only = condition.max is not None and not (condition.min or condition.values or condition.top_share)
    includes_high_values = condition.max is not None if is_negated else not is_upper_bound_only
    if attribute.name in AIO_PROPERTIES and attribute.source:
        return AIO_PROPERTIES[attribute.name] in SENSITIVE_CATEGORIES and includes_high_values
    if attribute.source is None:
        # If the name is sensitive, a listed value can mean either yes or no, so both polarities are refused.
        if _has_sensitive_text(workspace, attribute.name, [attribute.name.replace("_", " ")]):
            return bool(condition.values) or includes_high_values
        return not is_negated and _has_sensitive_text(workspace, attribute.name, condition.values or [])
    if is_negated or not condition.values:
        return False
    if attribute.source is ITEM_SOURCE:
        return _is_sensitive_product(workspace, resolve_level(workspace), condition.values)
    if attribute.name == "persona":
        matches = resolve_listed_values(workspace, attribute, condition.values).values()
        return any(name in list_sensitive_personas(workspace) for names in matches for name in names)
    return False


def _has_sensitive_values(workspace: Workspace, where: Mapping[str, list[str]], is_event: bool = False) -> bool:
    for field, values in where.items():
        if field in CATALOG_FIELDS:
            is_sensitive = _is_sensitive_product(workspace, field, values)
            is_sensitive |= field in ("category", "product_type") and _has_sensitive_text(workspace, field, values)
        elif field == PRODUCT_GROUP_FIELD:
            groups = get_product_groups(workspace)
            selected_groups = groups.loc[groups["item"].isin(values), PRODUCT_GROUP_FIELD]
            is_sensitive = not _get_sold_sensitive_values(workspace, PRODUCT_GROUP_FIELD).isdisjoint(selected_groups)
        else:
            is_sensitive = field != EVENT_TYPE_FIELD and _has_sensitive_text(workspace, field, values)
            is_sensitive |= not is_event and not _find_sensitive_dimension_values(workspace, field).isdisjoint(values)
        if is_sensitive:
            return True
    return False


def _has_sensitive_text(workspace: Workspace, field: str, values: Sequence[str]) -> bool:
    """Return whether any of the `values` of `field`, read as the name of a category, is sensitive."""
    if not values or PAYMENT_FIELD_PATTERN.search(field):
        return False
    lines = label_lines(pd.DataFrame({"category": values}, dtype="str").assign(purchases=1), merchant_names=False)
    return bool(apply_label_edits(lines, get_label_edits(workspace))["aspect"].isin(SENSITIVE_CATEGORIES).any())


@cached()
def _find_sensitive_dimension_values(workspace: Workspace, dimension: str) -> set[str]:
    """Return the values of `dimension` of which at least `MIN_SENSITIVE_SHARE` of the purchases are sensitive."""
    items, categories = (sorted(_get_sold_sensitive_values(workspace, field)) for field in ("item", "category"))
    if not items and not categories:
        return set()
    values = workspace.query(
        f"""
        SELECT {build_field_sql(workspace, "purchases", dimension)} AS value FROM sales WHERE amount > 0 GROUP BY 1
        HAVING avg(coalesce(
            item IN (SELECT unnest($1::VARCHAR[])) OR category IN (SELECT unnest($2::VARCHAR[])), false
        )::INT) >= {MIN_SENSITIVE_SHARE}
        """,
        [items, categories],
    )
    return set(values["value"].dropna())
