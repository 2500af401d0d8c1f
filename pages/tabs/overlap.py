"""The Overlap and Impact tabs of the Segments page."""

from typing import Any

import streamlit as st

from core.comparison.tables.groups import (
    CustomerGroup,
    GroupKind,
    list_audience_groups,
    list_persona_groups,
    list_spend_groups,
)
from core.comparison.tables.overlap import get_item_sets, rank_by_coverage
from core.datasets.filters import SalesFilter
from core.errors import InsufficientDataError
from core.segments.charts import (
    PAIR_SELECTION,
    plot_item_set_sizes,
    plot_overlap_map,
    plot_pair_curves,
    select_default_curves,
)
from core.segments.item_sets import GroupItemSets, GroupName, format_group_name
from core.segments.report import describe_group_overlap, describe_impact
from core.segments.tables import (
    COMPARED_ITEM_COLUMNS,
    ScopeField,
    compare_group_items,
    list_scope_fields,
    select_compared_items,
    select_scope_field,
)
from core.storage.workspace import Workspace
from pages.components.opportunity import render_opportunity
from pages.components.tables import render_download, render_table
from pages.components.text import escape_markdown, render_section_header
from pages.components.url_state import bind_to_url

ITEM_LABELS = {"item": "items", "category": "categories"}
GROUP_KIND_LABELS: dict[GroupKind, str] = {"spend": "Spend groups", "personas": "Personas", "audiences": "Audiences"}
MAX_CURVES = 8
MAX_LISTED_ITEMS = 100
DEFAULT_AUDIENCE_COUNT = 6
MAP_STATE_KEY = "overlap map state"
"""The session state key of the overlap map's version, and the pair that it shows."""

type GroupsByName = dict[GroupName, CustomerGroup]


def render_overlap(workspace: Workspace, group_count: int, sales_filter: SalesFilter) -> None:
    """Render what to offer one of a selected pair of groups, every pair's overlap, and the selected pair's items."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        groups, field, item_sets = _render_group_controls(workspace, group_count, sales_filter)
        names = list(groups)
        name_a, name_b, map_key = _render_pair_selectors(names)
    target, reference = (name_a, name_b) if isinstance(name_a, str) else sorted([name_a, name_b])
    render_opportunity(workspace, groups[reference], groups[target], field, sales_filter)
    overlap = item_sets.compute_overlap()
    map_column, curve_column = st.columns(2, gap="large")
    with map_column:
        render_section_header(
            f"Which groups buy the same {ITEM_LABELS[field]}",
            "Darker means more in common. Click a pair to compare them.",
        )
        st.altair_chart(plot_overlap_map(overlap, (name_a, name_b)), on_select="rerun", key=map_key)
    with curve_column:
        render_section_header("Each group against the others")
        st.altair_chart(plot_pair_curves(overlap, "overlap", _render_curve_selector(names)))
    render_section_header(
        describe_group_overlap(overlap, name_a, name_b, ITEM_LABELS[field]),
        "The lists leave out purchases that were fully returned.",
    )
    _render_item_lists(workspace, item_sets, field, name_a, name_b)
    render_download(overlap, "overlap", "Every pair's overlap")


def render_impact(workspace: Workspace, group_count: int, sales_filter: SalesFilter) -> None:
    """Render what the group with the best coverage buys and another lacks, every pair's impact, and the scopes."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        groups, field, item_sets = _render_group_controls(workspace, group_count, sales_filter)
        impact = item_sets.compute_impact()
        reference, *ranked_names = rank_by_coverage(impact)
        if has_impact := len(groups) > 2:
            targets = [name for name in groups if name != reference]
            default = ranked_names[-1] if isinstance(reference, str) else targets[len(targets) // 2]
            target = st.selectbox("Offer to", targets, targets.index(default), format_func=format_group_name, width=220)
    if not has_impact:
        raise InsufficientDataError("Impact measures a pair of groups against the others, so it needs three or more.")
    render_opportunity(workspace, groups[reference], groups[target], field, sales_filter)
    curve_column, size_column = st.columns(2, gap="large")
    with curve_column:
        render_section_header(
            describe_impact(reference), "The lower a group's line, the more of the others' shared choices it buys too."
        )
        st.altair_chart(plot_pair_curves(impact, "impact", _render_curve_selector(list(groups))))
    with size_column:
        item_label = ITEM_LABELS[field]
        render_section_header("How widely each group buys", f"Its scope: the number of different {item_label}.")
        st.altair_chart(plot_item_set_sizes(item_sets.count_items(), item_label))
    render_download(impact, "impact", "Every pair's impact")


def _render_group_controls(
    workspace: Workspace, group_count: int, sales_filter: SalesFilter
) -> tuple[GroupsByName, ScopeField, GroupItemSets]:
    """Render the selectors of the groups and the scope field. Return the nonempty groups, the field and the sets."""
    kind = st.segmented_control(
        "Between",
        list(GROUP_KIND_LABELS),
        default="spend",
        required=True,
        format_func=GROUP_KIND_LABELS.__getitem__,
        **bind_to_url("overlap groups"),
    )
    field = _render_scope_selector(workspace)
    if kind == "spend":
        groups = list_spend_groups(workspace, group_count, sales_filter)
    else:
        groups = list_persona_groups(workspace) if kind == "personas" else _render_audience_selector(workspace)
    item_sets = get_item_sets(workspace, groups, field, sales_filter)
    return {group.name: group for group in groups if group.name in item_sets.spend}, field, item_sets


def _render_audience_selector(workspace: Workspace) -> list[CustomerGroup]:
    audiences = {group.name: group for group in list_audience_groups(workspace)}
    if len(audiences) < 2:
        raise InsufficientDataError("Save at least two audiences to compare them here.")
    with st.popover("Audiences", icon=":material/groups:"):
        names = st.multiselect("Include", list(audiences), list(audiences)[-DEFAULT_AUDIENCE_COUNT:])
    return [audiences[name] for name in names]


def _render_scope_selector(workspace: Workspace) -> ScopeField:
    """Return the selected scope field. The widget is omitted unless `workspace` has more than one."""
    fields = list_scope_fields(workspace)
    if len(fields) < 2:
        return select_scope_field(workspace, None)
    return st.segmented_control(
        "Compare by",
        fields,
        default=fields[0],
        required=True,
        format_func=lambda field: ITEM_LABELS[field].capitalize(),
        **bind_to_url("overlap by"),
    )


def _render_pair_selectors(names: list[GroupName]) -> tuple[GroupName, GroupName, str]:
    """Render two dropdowns of `names`, which a click on the map sets. Return the pair and the map's widget key.

    The key changes with the pair. That clears the map's selection, so that every later click is reported.
    """
    version, shown_pair = st.session_state.get(MAP_STATE_KEY, (0, None))
    selection = st.session_state.get(f"overlap map {version}", {}).get("selection", {})
    clicked_cell: dict[str, Any] = next(iter(selection.get(PAIR_SELECTION) or []), {})
    default_pair = (names[0], names[1]) if isinstance(names[0], str) else (names[(len(names) - 1) // 2], names[-1])
    pair = []
    for field, label, default in zip(("group_a", "group_b"), ("Compare", "with"), default_pair, strict=True):
        key = f"overlap {field}"
        candidates = (clicked_cell.get(field), st.session_state.get(key), default)
        st.session_state[key] = next(name for name in candidates if name in names)
        pair.append(st.selectbox(label, names, format_func=format_group_name, key=key, width=200))
    version += pair != shown_pair
    st.session_state[MAP_STATE_KEY] = (version, pair)
    return pair[0], pair[1], f"overlap map {version}"


def _render_curve_selector(names: list[GroupName]) -> list[GroupName]:
    return st.multiselect(
        "Groups to draw", names, select_default_curves(names), format_func=format_group_name, max_selections=MAX_CURVES
    )


def _render_item_lists(
    workspace: Workspace, item_sets: GroupItemSets, field: ScopeField, name_a: GroupName, name_b: GroupName
) -> None:
    comparison = compare_group_items(workspace, item_sets, field, name_a, name_b)
    label_a, label_b = format_group_name(name_a), format_group_name(name_b)
    titles = {"both": "Both buy", "a": f"Only {label_a}", "b": f"Only {label_b}"}
    for column, (bought_by, title) in zip(st.columns(len(titles)), titles.items(), strict=True):
        items = select_compared_items(comparison, bought_by)
        with column:
            st.markdown(f"**{escape_markdown(title)}** · {len(items):,}")
            render_table(
                items.head(MAX_LISTED_ITEMS),
                COMPARED_ITEM_COLUMNS,
                height=300,
                column_config={"name": st.column_config.Column("Name", width=190)},
            )
    render_download(
        lambda: comparison.assign(bought_by=comparison["bought_by"].map(titles)),
        f"{label_a} and {label_b}",
        "This comparison",
    )
