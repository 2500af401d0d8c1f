"""Customers' imported attributes and computed properties. Each source of properties is computed on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from math import ceil

import numpy as np
import pandas as pd

from core.audiences.conditions import AttributeCondition
from core.audiences.property_columns import (
    AIO_PROPERTIES,
    EXPORTED_COLUMNS,
    ITEM_PROPERTIES,
    MASLOW_PROPERTIES,
    PROPERTY_COLUMNS,
)
from core.audiences.rule_json import suggest_names
from core.audiences.tables.activity import (
    RowFilter,
    get_purchase_totals,
    get_window_end,
    list_filter_fields,
    match_values,
)
from core.audiences.tables.models import ModelRequirement
from core.audiences.tables.population import Mask, align_rows, get_contact_statuses
from core.clv.spec import CLV_MODEL
from core.clv.tables import get_customer_values
from core.datasets.customers import get_buyer_ids, get_customer_attributes
from core.datasets.eligibility import get_people
from core.errors import InsufficientDataError, UserError
from core.intent.spec import INTENT_MODEL
from core.intent.tables.predictions import get_buyer_predictions
from core.profiles.tables.persona_audiences import resolve_persona_name
from core.profiles.tables.personas import get_persona_members
from core.profiles.tables.scores import (
    LIFE_ASPECT_BASIS,
    ProfileBasis,
    get_aio_scores,
    get_maslow_scores,
    get_profile_basis,
)
from core.recommendation.spec import RECOMMENDATION_MODEL
from core.recommendation.tables.lists import get_recommendations
from core.recommendation.tables.queries import build_recommendation_query
from core.runtime.amounts import NO_AMOUNTS_MESSAGE, has_amounts
from core.runtime.cache import cached
from core.runtime.columns import Column
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import get_customer_totals, get_rfm_scores
from core.storage.workspace import Workspace

VALUE_REQUIREMENT = ModelRequirement(CLV_MODEL)
INTENT_REQUIREMENT = ModelRequirement(INTENT_MODEL)
NUMBER_PATTERN = r"-?\d+(\.\d+)?"
DATE_PATTERN = r"\d{4}-\d\d-\d\d\b.*"
MIN_PARSED_SHARE = 0.9
"""An imported attribute is a number or a date if at least this share of its values are."""
MAX_ANONYMOUS_VALUES = 50
"""An imported attribute with more distinct values may identify people."""


@dataclass(frozen=True)
class PropertySource:
    """A function that returns the properties `names` with one row per person."""

    names: tuple[str, ...]
    compute: Callable[[Workspace], pd.DataFrame]
    requirement: ModelRequirement | None = None
    table_kind: str | None = "transactions"
    """The input table without which the page does not offer these properties."""


@cached()
def _get_rfm_properties(workspace: Workspace) -> pd.DataFrame:
    names = {"segment": "rfm_segment", "recency": "rfm_recency", "frequency": "rfm_frequency", "money": "rfm_monetary"}
    return align_rows(workspace, get_rfm_scores(workspace)).rename(columns=names)[list(names.values())]


@cached()
def _get_lifecycle_properties(workspace: Workspace) -> pd.DataFrame:
    stages = get_lifecycle_stages(workspace)[["customer_id", "stage"]]
    return align_rows(workspace, stages).rename(columns={"stage": "lifecycle_stage"})


@cached()
def _get_persona_properties(workspace: Workspace) -> pd.DataFrame:
    return align_rows(workspace, get_persona_members(workspace, get_profile_basis(workspace)))[["persona"]]


@cached()
def _get_order_dates(workspace: Workspace) -> pd.DataFrame:
    totals = align_rows(workspace, get_customer_totals(workspace))
    elapsed_days = (pd.Timestamp(get_window_end(workspace, "purchases")) - totals["last_visit"]).dt.days
    return pd.DataFrame(
        {
            "first_order_date": totals["first_visit"],
            "last_order_date": totals["last_visit"],
            "days_since_last_order": elapsed_days,
            "total_spend": totals["spend"],
        }
    )


@cached()
def _get_order_counts(workspace: Workspace) -> pd.DataFrame:
    order_counts = pd.Series(get_purchase_totals(workspace, RowFilter({}), "orders"))
    average_values = _get_order_dates(workspace)["total_spend"] / order_counts.where(order_counts > 0)
    return pd.DataFrame({"order_count": order_counts, "average_order_value": average_values.round(2)})


@cached()
def _get_value_properties(workspace: Workspace) -> pd.DataFrame:
    return align_rows(workspace, get_customer_values(workspace, VALUE_REQUIREMENT.get_model(workspace)))


@cached()
def _get_intent_properties(workspace: Workspace) -> pd.DataFrame:
    predictions = get_buyer_predictions(workspace, INTENT_REQUIREMENT.get_model(workspace))
    return align_rows(workspace, predictions)[["probability"]].rename(columns={"probability": "intent"})


@cached()
def _get_score_properties(workspace: Workspace) -> pd.DataFrame:
    maslow_scores = get_maslow_scores(workspace).rename(columns=lambda stratum: f"maslow_{stratum.lower()}")
    aio_scores = get_aio_scores(workspace, ProfileBasis(LIFE_ASPECT_BASIS)).rename(columns=str.lower).add_prefix("aio_")
    return align_rows(workspace, pd.concat([get_buyer_ids(workspace), maslow_scores, aio_scores], axis="columns"))


def get_ranked_items(workspace: Workspace) -> pd.DataFrame:
    """Return each `customer_id`'s recommended `item` and `item_name`, in rank order."""
    return get_recommendations(workspace, build_recommendation_query(workspace))[["customer_id", "item", "item_name"]]


def pivot_top_items(workspace: Workspace, ranked_items: pd.DataFrame) -> pd.DataFrame:
    """Return the `ITEM_PROPERTIES` and their names for each person, from their first rows in `ranked_items`."""
    ranks = ranked_items.groupby("customer_id").cumcount()
    columns: dict[str, pd.Series] = {}
    for rank, name in enumerate(ITEM_PROPERTIES):
        rows = align_rows(workspace, ranked_items[ranks == rank]).astype("str")
        columns |= {name: rows["item"], f"{name}_name": rows["item_name"]}
    return pd.DataFrame(columns)


@cached()
def _get_item_properties(workspace: Workspace) -> pd.DataFrame:
    return pivot_top_items(workspace, get_ranked_items(workspace))


@cached()
def _get_join_dates(workspace: Workspace) -> pd.DataFrame:
    return align_rows(workspace, workspace.query("SELECT customer_id, joined::DATE AS joined FROM customers"))


ITEM_SOURCE = PropertySource(
    (*ITEM_PROPERTIES, *(f"{name}_name" for name in ITEM_PROPERTIES)),
    _get_item_properties,
    ModelRequirement(RECOMMENDATION_MODEL, has_baseline=True),
)
PROPERTY_SOURCES = (
    PropertySource(("customer_id", "email"), get_people, table_kind=None),
    PropertySource(("lifecycle_stage",), _get_lifecycle_properties),
    PropertySource(("rfm_segment", "rfm_recency", "rfm_frequency", "rfm_monetary"), _get_rfm_properties),
    PropertySource(("persona",), _get_persona_properties),
    PropertySource(("total_spend", "first_order_date", "last_order_date", "days_since_last_order"), _get_order_dates),
    PropertySource(("order_count", "average_order_value"), _get_order_counts),
    PropertySource(
        ("value_12_months", "churn_risk", "next_purchase", "buy_probability", "expected_spend", "revenue_at_risk"),
        _get_value_properties,
        VALUE_REQUIREMENT,
    ),
    PropertySource(("intent",), _get_intent_properties, INTENT_REQUIREMENT, "events"),
    ITEM_SOURCE,
    PropertySource(("may_contact", "exclusion_reason"), get_contact_statuses, table_kind=None),
    PropertySource(("joined",), _get_join_dates, table_kind="customers"),
    PropertySource((*MASLOW_PROPERTIES, *AIO_PROPERTIES), _get_score_properties),
)
SOURCES_BY_PROPERTY = {name: source for source in PROPERTY_SOURCES for name in source.names}


@dataclass(frozen=True)
class Attribute:
    """A computed property, or an imported attribute if `source` is None."""

    name: str
    source: PropertySource | None = None


def list_imported_attributes(workspace: Workspace) -> list[str]:
    """Return the names of the attributes in the customers files."""
    if not workspace.has_table("customers"):
        return []
    return [name for name in get_customer_attributes(workspace) if name != "customer_id"]


def find_attribute(workspace: Workspace, name: str) -> Attribute:
    """Return the attribute or property called `name`, in any case. Raises `UserError` if there is none."""
    key = name.casefold()
    imported_names = [] if key in EXPORTED_COLUMNS else list_imported_attributes(workspace)
    if matches := [imported_name for imported_name in imported_names if imported_name.casefold() == key]:
        return Attribute(name if name in matches else matches[0])
    if key in SOURCES_BY_PROPERTY:
        return Attribute(key, SOURCES_BY_PROPERTY[key])
    hint = suggest_names(name, [*imported_names, *SOURCES_BY_PROPERTY])
    if key in list_filter_fields(workspace, "purchases"):
        hint = "It is a field of the sales: use it in the `where` of a `purchases` condition."
    raise UserError(f"Customers have no attribute called {name}. {hint}")


@cached()
def get_attribute_values(workspace: Workspace, name: str) -> pd.Series:
    """Return each person's value of the imported attribute `name`, as text."""
    return align_rows(workspace, get_customer_attributes(workspace)[["customer_id", name]])[name].astype("str")


@cached()
def is_identifying_attribute(workspace: Workspace, name: str) -> bool:
    """Return whether `name`, in any case, is an imported attribute with over `MAX_ANONYMOUS_VALUES` values."""
    return any(
        get_attribute_values(workspace, imported_name).nunique() > MAX_ANONYMOUS_VALUES
        for imported_name in list_imported_attributes(workspace)
        if imported_name.casefold() == name.casefold()
    )


def get_values(workspace: Workspace, attribute: Attribute) -> pd.Series:
    """Return each person's value of `attribute`."""
    if attribute.source is None:
        return get_attribute_values(workspace, attribute.name)
    if PROPERTY_COLUMNS[attribute.name].format == "money" and not has_amounts(workspace):
        raise InsufficientDataError(f"There is no {attribute.name}. {NO_AMOUNTS_MESSAGE}")
    values = attribute.source.compute(workspace)[attribute.name]
    return values.astype("str") if PROPERTY_COLUMNS[attribute.name].format == "text" else values


def get_attribute_column(workspace: Workspace, attribute: Attribute) -> Column:
    """Return the label and format of `attribute`. The format of an imported attribute is inferred from its values."""
    return PROPERTY_COLUMNS[attribute.name] if attribute.source else _infer_column(workspace, attribute.name)


@cached()
def _infer_column(workspace: Workspace, name: str) -> Column:
    values = get_attribute_values(workspace, name).dropna()
    if values.nunique() > 2 and values.str.fullmatch(NUMBER_PATTERN).mean() >= MIN_PARSED_SHARE:
        return Column(name, "number")
    return Column(name, "date" if values.str.fullmatch(DATE_PATTERN).mean() >= MIN_PARSED_SHARE else "text")


def match_attribute(workspace: Workspace, condition: AttributeCondition) -> Mask:
    """Return whether each person satisfies `condition`. Raises `UserError` if a bound has the wrong type."""
    attribute = find_attribute(workspace, condition.name)
    values = get_values(workspace, attribute)
    is_match = values.notna()
    if condition.values:
        is_match &= _match_listed_values(workspace, attribute, condition.values)
    for bound, compare in ((condition.min, pd.Series.ge), (condition.max, pd.Series.le)):
        if bound is not None:
            is_date = isinstance(bound, date)
            comparable_values = _convert_values(values, condition.name, is_date=is_date)
            is_match &= compare(comparable_values, np.datetime64(bound) if isinstance(bound, date) else bound)
    if condition.top_share:
        ranks = _convert_values(values, condition.name, is_date=False).rank(ascending=False, method="min")
        is_match &= ranks <= ceil(round(condition.top_share * ranks.count(), 6))
    return is_match.to_numpy(bool)


def resolve_listed_values(
    workspace: Workspace, attribute: Attribute, requested_values: list[str]
) -> dict[str, list[str]]:
    """Return the values of the text `attribute` that each of `requested_values` matches. A renamed persona follows."""
    known_values = pd.Series(get_values(workspace, attribute).dropna().unique(), dtype="str")
    exact_values = set(known_values[known_values.isin(requested_values)])

    def resolve_value(value: str) -> list[str]:
        if value in exact_values:
            return [value]
        return match_values(
            known_values, resolve_persona_name(workspace, value) if attribute.name == "persona" else value
        )

    return {value: resolve_value(value) for value in requested_values}


def _match_listed_values(workspace: Workspace, attribute: Attribute, requested_values: list[str]) -> pd.Series:
    values = get_values(workspace, attribute)
    if values.dtype == "str":
        matches = resolve_listed_values(workspace, attribute, requested_values)
        return values.isin([value for matched_values in matches.values() for value in matched_values])
    is_date = values.dtype.kind == "M"
    parsed_values = _convert_values(pd.Series(requested_values, dtype="str"), "`in`", is_date=is_date)
    return _convert_values(values, str(values.name), is_date=is_date).isin(parsed_values)


def _convert_values(values: pd.Series, name: str, *, is_date: bool) -> pd.Series:
    """Return `values` as dates or numbers. Raises `UserError`, citing `name`, if none of them is one."""
    if values.dtype != "str":
        if is_date == (values.dtype.kind == "M"):
            return values.dt.normalize() if is_date else values.astype(float)
    else:
        converted_values = (
            pd.to_datetime(values.str[:10], format="%Y-%m-%d", errors="coerce")
            if is_date
            else pd.to_numeric(values, errors="coerce").astype(float)
        )
        if converted_values.notna().any() or values.isna().all():
            return converted_values
    example = values.dropna().astype("str").head(1).tolist()
    raise UserError(
        f"The values of {name} are not {'dates' if is_date else 'numbers'}"
        f"{f' (one is {example[0]})' if example else ''}. Use bounds of their type, or list values with `in`."
    )
