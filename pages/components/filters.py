"""The widget that filters a page's sales by date, category, dimension and customer attribute."""

from typing import Any

import streamlit as st

from core.datasets.filters import SalesFilter, get_attribute_values, get_categories, get_dimension_values
from core.datasets.sales import get_first_date, get_last_date
from core.formatting import format_date
from core.storage.workspace import Workspace
from pages.components.text import escape_markdown
from pages.components.url_state import bind_to_url

MAX_LISTED_OPTIONS = 500


def render_sales_filter(workspace: Workspace) -> SalesFilter:
    """Render the Filters popover for the sales of `workspace`, and return the selected filter."""
    min_date, max_date = get_first_date(workspace).date(), get_last_date(workspace).date()
    with st.popover("Filters", icon=":material/filter_list:"):
        # The default is empty, not the full range, so that a kept value never hides the dates of a later import.
        no_dates: list[Any] = []
        selected_dates = st.date_input("Dates", no_dates, min_date, max_date, **bind_to_url("filter dates"))
        first_date, last_date = selected_dates if len(selected_dates) == 2 else (min_date, max_date)
        categories = _render_multiselect("Categories", get_categories(workspace)["category"].tolist(), "categories")
        dimensions = _render_value_selectors("Sale details", get_dimension_values(workspace), "dimension")
        attributes = _render_value_selectors("Customer attributes", get_attribute_values(workspace), "attribute")
    return SalesFilter(
        first_date=first_date if first_date > min_date else None,
        last_date=last_date if last_date < max_date else None,
        categories=categories,
        attributes=attributes,
        dimensions=dimensions,
    )


def describe_sales_filter(sales_filter: SalesFilter) -> str:
    """Return a sentence with the conditions of `sales_filter`, or an empty string if it has none."""
    conditions = [f"from {format_date(sales_filter.first_date)}"] if sales_filter.first_date else []
    conditions += [f"up to {format_date(sales_filter.last_date)}"] if sales_filter.last_date else []
    conditions += [f"in {', '.join(sales_filter.categories)}"] if sales_filter.categories else []
    for values_by_name in (sales_filter.dimensions, sales_filter.attributes):
        conditions += [f"where {name} is {' or '.join(values)}" for name, values in values_by_name.items()]
    return f"Only sales {'; '.join(conditions)}." if conditions else ""


def _render_value_selectors(label: str, values_by_name: dict[str, list[str]], key: str) -> dict[str, list[str]]:
    """Render a selector of the names in `values_by_name`, then of their values. Return the nonempty selections."""
    selections = {
        name: _render_multiselect(escape_markdown(name), values_by_name[name], f"{key} {name}")
        for name in _render_multiselect(label, list(values_by_name), f"{key}s")
    }
    return {name: values for name, values in selections.items() if values}


def _render_multiselect(label: str, options: list[str], key: str) -> list[str]:
    """Return the selected `options`. Those after the first `MAX_LISTED_OPTIONS` must be typed."""
    if not options:
        return []
    is_truncated = len(options) > MAX_LISTED_OPTIONS
    return st.multiselect(
        label,
        options[:MAX_LISTED_OPTIONS],
        placeholder="All",
        accept_new_options=is_truncated,
        **bind_to_url(f"filter {key}"),
    )
