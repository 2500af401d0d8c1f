"""The widgets of each type of audience condition. Each function returns the condition's new parameters."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import pandas as pd
import streamlit as st

from core.audiences.conditions import CONDITION_CLASSES, DEFAULT_TOP_SHARE, MAX_WINDOW_DAYS
from core.audiences.drafts import DraftNode
from core.audiences.sentences import EVENT_LABELS
from core.audiences.tables.activity import EVENT_TYPE_FIELD, Source, get_window_end, list_filter_fields
from core.audiences.tables.options import (
    get_attribute_labels,
    get_attribute_value_labels,
    get_parameter_labels,
    get_value_labels,
)
from core.audiences.tables.properties import find_attribute, get_attribute_column, is_identifying_attribute
from core.runtime.amounts import has_amounts
from core.storage.workspace import Workspace
from pages.components.masking import is_masking_enabled, pseudonymize_value
from pages.components.text import escape_markdown

type Parameters = dict[str, Any]

MAX_VALUE_OPTIONS = 5000
DEFAULT_WINDOW_DAYS = 90
MIN_DATE, MAX_DATE = date(1900, 1, 1), date(2200, 1, 1)
MEASURE_LABELS = {"orders": "Orders", "spend": "Spend", "quantity": "Units"}
ORDER_LABELS = {"any": "Any order", "first": "First order", "last": "Last order"}
WINDOW_PARAMETERS = {
    "At any time": (),
    "In the last": ("within_days",),
    "Before the last": ("before_days",),
    "Between days ago": ("within_days", "before_days"),
    "Between dates": ("start", "end"),
    "Days and dates": ("within_days", "before_days", "start", "end"),
}
PERCENTAGE_PARAMETERS = ("top_share", "min_probability")


def render_activity_fields(workspace: Workspace, node: DraftNode) -> Parameters:
    """Render the fields of a `purchases` or `events` condition. Call it inside a horizontal container."""
    source: Source = "events" if node.type == "events" else "purchases"
    previous = node.parameters
    parameters: Parameters = {}
    if source == "events":
        labels = get_value_labels(workspace, source, EVENT_TYPE_FIELD).replace(EVENT_LABELS).str.capitalize()
        parameters["event"] = _render_values("Event", labels, previous.get("event"), f"{node.id} event") or None
    field_labels = {field: _format_field(field) for field in list_filter_fields(workspace, source)}
    where = {name.casefold(): values for name, values in previous.get("where", {}).items()}
    fields = st.multiselect(
        "Filter by",
        list(dict.fromkeys([*field_labels, *where])),
        list(where),
        _format_field,
        f"{node.id} fields",
        placeholder="Anything",
        width=220,
        wrap=True,
    )
    selected_values = {
        field: _render_values(
            _format_field(field),
            get_value_labels(workspace, source, field) if field in field_labels else pd.Series(dtype="str"),
            where.get(field),
            f"{node.id} where {field}",
        )
        for field in fields
    }
    parameters["where"] = {field: values for field, values in selected_values.items() if values} or None
    parameters |= _render_window(node, get_window_end(workspace, source))
    if source == "purchases":
        measures = {key: label for key, label in MEASURE_LABELS.items() if key != "spend" or has_amounts(workspace)}
        parameters["order"] = _render_choice("In", ORDER_LABELS, node, "order", "any", width=135)
        parameters["measure"] = _render_choice("Count", measures, node, "measure", "orders", width=115)
    return parameters | {
        "min": _render_number("At least", node, "min", placeholder="Any"),
        "max": _render_number(
            "At most", node, "max", placeholder="Any", help="On its own, it also includes people with none."
        ),
    }


def _render_window(node: DraftNode, last_date: date) -> Parameters:
    used_names = {name for name in WINDOW_PARAMETERS["Days and dates"] if node.parameters.get(name)}
    initial_mode = next(mode for mode, names in WINDOW_PARAMETERS.items() if used_names.issubset(names))
    modes = [mode for mode in WINDOW_PARAMETERS if mode != "Days and dates" or mode == initial_mode]
    mode = st.selectbox(
        "When",
        modes,
        modes.index(initial_mode),
        key=f"{node.id} window",
        help=f"Days count back from the last date in the data, {last_date.day} {last_date:%b %Y}, and include it.",
        width=170,
    )
    names, is_initial = WINDOW_PARAMETERS[mode], mode == initial_mode
    parameters: Parameters = {}
    for name in names:
        key, value = f"{node.id} {mode} {name}", node.parameters.get(name)
        if name.endswith("_days"):
            is_second = len(names) > 1 and name == "before_days"
            default = None if is_initial else DEFAULT_WINDOW_DAYS // (3 if is_second else 1)
            label = "Days" if len(names) == 1 else "Except the last" if is_second else "In the last days"
            parameters[name] = st.number_input(label, 1, MAX_WINDOW_DAYS, value or default, key=key, width=115)
        else:
            default_date = last_date - timedelta(DEFAULT_WINDOW_DAYS - 1) if name == "start" else last_date
            label = "From" if name == "start" else "To"
            parameters[name] = _render_date(label, value or (None if is_initial else default_date), key)
    return parameters


def render_attribute_fields(workspace: Workspace, node: DraftNode) -> Parameters | None:
    """Render the fields of an `attribute` condition. Return None until an attribute is selected."""
    labels = get_attribute_labels(workspace)
    previous_name = node.parameters.get("name", "")
    previous_name = next((name for name in labels if name.casefold() == previous_name.casefold()), previous_name)
    node.parameters = node.parameters | {"name": previous_name}
    if not (name := _render_choice("Attribute or prediction", labels, node, "name", None, width=260)):
        return None
    if name != previous_name:
        node.parameters = {"name": name}
    attribute = find_attribute(workspace, name)
    column, previous = get_attribute_column(workspace, attribute), node.parameters
    parameters: Parameters = {"name": name}
    if column.format == "text" or "in" in previous:
        value_labels = get_attribute_value_labels(workspace, attribute)
        if is_masking_enabled() and is_identifying_attribute(workspace, name):
            value_labels = value_labels.map(pseudonymize_value)
        parameters["in"] = _render_values("Is", value_labels, previous.get("in"), f"{node.id} {name} in") or None
    bounds = [previous[bound] for bound in ("min", "max") if bound in previous]
    if isinstance(bounds[0], str) if bounds else column.format == "date":
        for bound, label in (("min", "From"), ("max", "To")):
            parameters[bound] = _render_date(label, previous.get(bound), f"{node.id} {name} {bound}")
    elif column.format != "text" or bounds or "top_share" in previous:
        scale, unit = (100, ", %") if column.format == "share" else (1, "")
        for bound, label in (("min", "At least"), ("max", "At most")):
            parameters[bound] = _render_number(label + unit, node, bound, scale, name, help=column.description)
        parameters["top_share"] = _render_number(
            "Top %", node, "top_share", 100, name, help="Keeps this share of customers, from the highest value."
        )
    return parameters


def render_list_fields(workspace: Workspace, node: DraftNode) -> Parameters | None:
    """Render a widget for each titled field of the condition's class. Return None while a required one is empty."""
    parameters, fields = dict(node.parameters), CONDITION_CLASSES[node.type].model_fields
    if node.type in ("product", "hot") and not parameters.keys() & set(PERCENTAGE_PARAMETERS):
        node.parameters = parameters | {"top_share": DEFAULT_TOP_SHARE}
    for name in sorted(fields, key=lambda name: name in PERCENTAGE_PARAMETERS):
        field, key = fields[name], f"{node.id} {name}"
        value = parameters.get(name, None if field.is_required() else field.default)
        if not field.title:
            continue
        if name in PERCENTAGE_PARAMETERS:
            parameters[name] = _render_number(field.title, node, name, 100, width=150)
        elif field.annotation is bool:
            parameters[name] = st.checkbox(field.title, bool(value), key)
        elif field.annotation in (int, int | None):
            parameters[name] = st.number_input(field.title, 1, None, value, key=key, width=170)
        else:
            labels = get_parameter_labels(workspace, node.type, name, parameters).head(MAX_VALUE_OPTIONS)
            if name == "level" and len(labels) == 1:
                continue
            default, width = (labels.index[0], 150) if name in ("level", "by") else (None, 300)
            parameters[name] = _render_choice(field.title, labels.to_dict(), node, name, default, width)
            if parameters[name] != (value or default):
                _reset_dependent_parameters(node, parameters, name)
    if any(field.is_required() and parameters.get(name) is None for name, field in fields.items()):
        node.parameters = {name: value for name, value in parameters.items() if value is not None}
        return None
    return parameters


def _reset_dependent_parameters(node: DraftNode, parameters: Parameters, changed_name: str) -> None:
    for name in {"level": ["item"], "by": ["was", "now"]}.get(changed_name, []):
        for values in (parameters, node.parameters):
            values.pop(name, None)
        st.session_state.pop(f"{node.id} {name}", None)
    if changed_name == "name":
        parameters["stable"] = True


def render_reference_fields(node: DraftNode, audience_names: list[str]) -> Parameters | None:
    """Render the field of an `audience` condition. Return None until an audience is selected."""
    name = _render_choice("Audience", {name: name for name in audience_names}, node, "name", None, width=360)
    return {"name": name} if name else None


def _render_choice(
    label: str, labels: Mapping[Any, str], node: DraftNode, name: str, default: str | None, width: int
) -> Any:
    """A stored value that is not in `labels` stays selected, so that opening a rule never changes it."""
    value = node.parameters.get(name) or default
    options = [*labels] if value is None or value in labels else [value, *labels]
    key = f"{node.id} {name}"
    if key not in st.session_state:
        st.session_state[key] = value
    return st.selectbox(
        label, options, 0 if default else None, lambda option: labels.get(option, option), key, width=width
    )


def _render_values(label: str, labels: pd.Series, selected_values: list[str] | None, key: str) -> list[str]:
    labels_by_value = labels.head(MAX_VALUE_OPTIONS).to_dict()
    labels_by_value |= {value: labels.get(value, value) for value in selected_values or []}
    return st.multiselect(
        escape_markdown(label),
        list(labels_by_value),
        selected_values,
        lambda value: labels_by_value.get(value, value),
        key,
        placeholder="Any",
        accept_new_options=len(labels) > MAX_VALUE_OPTIONS,
        width=340,
        wrap=True,
    )


def _render_number(
    label: str, node: DraftNode, name: str, scale: int = 1, key_suffix: str = "", width: int = 105, **options: Any
) -> float | None:
    """The widget shows the parameter `name` times `scale`, and can be cleared."""
    key, value = f"{node.id} {name} {key_suffix}", node.parameters.get(name)
    if key not in st.session_state:
        st.session_state[key] = None if value is None else round(float(value) * scale, 8)
    number = st.number_input(label, value=None, step=1.0, format="%g", key=key, width=width, **options)
    return None if number is None else round(number / scale, 10)


def _render_date(label: str, value: str | date | None, key: str) -> str | None:
    if key not in st.session_state:
        st.session_state[key] = min(max(date.fromisoformat(str(value)), MIN_DATE), MAX_DATE) if value else None
    selected_date = st.date_input(label, None, MIN_DATE, MAX_DATE, key, format="YYYY-MM-DD", width=175)
    return selected_date.isoformat() if selected_date else None


def _format_field(field: str) -> str:
    return "Product" if field == "item" else field.replace("_", " ").capitalize()
