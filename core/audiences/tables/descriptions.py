"""The sentence of a rule, and the ready-made audiences of a workspace."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import TypeAdapter

from core.audiences.conditions import AttributeCondition, get_condition
from core.audiences.property_columns import PROPERTY_COLUMNS
from core.audiences.rules import AudienceRule, transform_rule
from core.audiences.sentences import SentenceContext, describe_rule
from core.audiences.tables.activity import EVENT_TYPE_FIELD, get_field_values, get_window_end
from core.audiences.tables.members import evaluate_rule
from core.audiences.tables.properties import find_attribute, is_identifying_attribute
from core.audiences.tables.selections import get_sales_filter
from core.audiences.templates import (
    AudienceTemplate,
    build_event_templates,
    build_non_buyer_template,
    build_sales_templates,
)
from core.datasets.filters import SalesFilter
from core.datasets.products import get_catalog
from core.datasets.sales import get_first_date
from core.errors import InsufficientDataError, UserError
from core.runtime.amounts import has_amounts
from core.runtime.columns import Column
from core.storage.workspace import Workspace


def describe_audience(workspace: Workspace, rule: AudienceRule, mask_value: Callable[[str], str] = str) -> str:
    """Return `rule` as a sentence, with product names and the currency of `workspace`.

    `mask_value` is applied to each listed value of an attribute that may identify people.
    """

    def mask_node(node: AudienceRule) -> AudienceRule:
        match get_condition(node):
            case AttributeCondition(name=name, values=list() as values) if is_identifying_attribute(workspace, name):
                return node.model_copy(update={"parameters": node.parameters | {"in": list(map(mask_value, values))}})
        return node

    def get_item_name(item: str) -> str:
        catalog = get_catalog(workspace)
        return str(next(iter(catalog.loc[catalog["item"] == item, "item_name"]), item))

    def get_attribute_column(name: str) -> Column:
        with suppress(UserError):
            if (attribute := find_attribute(workspace, name)).source:
                return PROPERTY_COLUMNS[attribute.name]
        return Column(name.replace("_", " "))

    context = SentenceContext(
        currency=workspace.currency,
        get_item_name=get_item_name,
        get_attribute_column=get_attribute_column,
        count_list_members=lambda list_rule: int(evaluate_rule(workspace, list_rule).sum()),
        get_selection=lambda condition: TypeAdapter(SalesFilter).dump_python(get_sales_filter(condition), mode="json"),
    )
    return describe_rule(transform_rule(rule, mask_node), context)


def list_templates(workspace: Workspace) -> list[AudienceTemplate]:
    """Return the ready-made audiences that the data of `workspace` supports."""
    templates = []
    with suppress(InsufficientDataError):
        first_date, last_date = get_first_date(workspace).date(), get_window_end(workspace, "purchases")
        templates += build_sales_templates(first_date, last_date, has_amounts(workspace))
        templates += [build_non_buyer_template()] if workspace.has_table("customers") else []
    if workspace.has_table("events"):
        event_types = get_field_values(workspace, "events", EVENT_TYPE_FIELD)["value"].tolist()
        templates += build_event_templates(event_types, has_sales=bool(templates))
    return templates
