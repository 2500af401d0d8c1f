"""The products that one group buys and another has yet to try, with the list of people to offer them to."""

import streamlit as st

from core.comparison.report import build_share_columns, describe_missing_opportunity, describe_opportunity
from core.comparison.tables.groups import EVERYONE_ELSE, CustomerGroup
from core.comparison.tables.overlap import find_opportunity
from core.datasets.filters import NO_FILTER, SalesFilter
from core.runtime.columns import Column
from core.segments.item_sets import format_group_name
from core.segments.tables import ScopeField
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.tables import render_table
from pages.components.text import render_section_header


def render_opportunity(
    workspace: Workspace,
    reference: CustomerGroup,
    target: CustomerGroup | None,
    field: ScopeField,
    sales_filter: SalesFilter = NO_FILTER,
) -> None:
    """Render the values of `field` that `reference` buys more often than `target`, which None makes everyone else."""
    target_name = target.name if target else EVERYONE_ELSE
    opportunity = find_opportunity(workspace, reference, target, field, sales_filter)
    if opportunity is None:
        render_section_header(*describe_missing_opportunity(reference.name, target_name, field))
        return
    render_section_header(*describe_opportunity(opportunity, reference.name, target_name, field))
    target_label = format_group_name(target_name)
    columns = {
        "name": Column(field.capitalize()),
        **build_share_columns(format_group_name(reference.name), target_label),
    }
    with st.container(width=900):
        render_table(opportunity.products[list(columns)], columns)
    if not opportunity.customers.empty:
        render_list_actions(workspace, opportunity.customers, f"{target_label}, yet to try", opportunity.rule)
