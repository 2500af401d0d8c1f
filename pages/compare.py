"""The Compare page: two audiences, or one and everyone else."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from core.audiences.rules import combine_rules
from core.clv.spec import CLV_MODEL, ClvConfig
from core.comparison.charts import plot_share_pairs, plot_size_history
from core.comparison.report import (
    build_share_columns,
    describe_comparison,
    describe_differences,
    describe_shared_members,
    describe_size_history,
    format_measures,
    label_traits,
)
from core.comparison.statistics import select_significant_rows
from core.comparison.tables.exports import COMPARISON_TABLE
from core.comparison.tables.groups import (
    EVERYONE_ELSE,
    CustomerGroup,
    get_group_members,
    get_group_pair,
    list_comparable_groups,
)
from core.comparison.tables.history import get_size_history
from core.comparison.tables.measures import get_group_measures, get_pair_profiles
from core.comparison.tables.traits import PRODUCT_FIELDS, STAGE_TRAITS, get_differences, list_product_fields
from core.datasets.sales import get_date_range
from core.errors import InsufficientDataError
from core.plotting.theme import BLUE, ORANGE
from core.profiles.charts import (
    MIN_RADAR_AXES,
    list_plotted_strata,
    plot_maslow_scores,
    plot_radar,
    plot_score_heat_map,
    select_radar_axes,
)
from core.profiles.report import describe_largest_gap
from core.runtime.columns import CUSTOMER_ID, Column
from core.runtime.model_selection import get_active_model
from core.segments.tables import list_scope_fields
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.navigation import get_page
from pages.components.opportunity import render_opportunity
from pages.components.scope import get_selected_audience_name
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.url_state import bind_to_url

MAX_PLOTTED_DIFFERENCES = 12
LINKED_NAME_KEY = "compare linked name"
METHOD_MARKDOWN = """
**Shares** are of the members who have bought anything, or for a customer attribute, of those whose value is known.
A product counts for a customer who bought it and did not return it all.
The **index** is the first group's figure divided by the second's.

Among thousands of traits and products, some differ by luck. Each is tested with Fisher's exact test, and the results
are corrected for the number of tests (Benjamini-Yekutieli). Only those with a **q-value** of 0.05 or less are shown.
People who are in both groups are not counted twice. A difference does not show a cause, and may only repeat the rule
that defines the audience.

Health, Credit and Gambling products, categories and personas are left out.
"""


@dataclass(frozen=True)
class Comparison:
    """The selected groups. A `group_b` of None is everyone else."""

    workspace: Workspace
    group_a: CustomerGroup
    group_b: CustomerGroup | None

    @property
    def names(self) -> tuple[str, str]:
        return str(self.group_a.name), str(self.group_b.name) if self.group_b else EVERYONE_ELSE


def render_page(workspace: Workspace) -> None:
    """Render the Compare page for `workspace`."""
    require_tables(workspace, "transactions")
    get_date_range(workspace)  # Raises if no sale has a customer.
    header_container = st.container()
    comparison = _render_group_selectors(workspace)
    model = get_active_model(workspace, CLV_MODEL, ClvConfig())
    measures = get_group_measures(workspace, comparison.group_a, comparison.group_b, model)
    headline = describe_comparison(measures, *comparison.names, workspace.currency)
    render_tabs(
        "compare",
        {
            "Overview": lambda: _render_overview(comparison, measures, has_model=model is not None),
            "Traits": lambda: _render_traits(comparison),
            "Products": lambda: _render_products(comparison),
            "Maslow and AIO": lambda: _render_profiles(comparison),
            "Shared members": lambda: _render_shared_members(comparison),
            "Size over time": lambda: _render_size_history(comparison),
            "Method": lambda: st.markdown(METHOD_MARKDOWN),
        },
        TabHeader(header_container, lambda: render_page_header("Compare", headline)),
    )


def _render_group_selectors(workspace: Workspace) -> Comparison:
    """The first group defaults to the query parameter `name`, or else to the sidebar's audience."""
    groups = list_comparable_groups(workspace)
    labels = list(groups)
    default_label = next(
        label for label in (st.query_params.get("name"), get_selected_audience_name(), labels[0]) if label in groups
    )
    if (linked_label := st.query_params.get("name")) != st.session_state.get(LINKED_NAME_KEY):
        st.session_state[LINKED_NAME_KEY] = linked_label
        if linked_label:
            st.session_state.pop("compare a", None)  # The selection of an earlier visit would override the link.
    with st.container(horizontal=True):
        label_a = st.selectbox("Compare", labels, labels.index(default_label), width=340, **bind_to_url("compare a"))
        label_b = st.selectbox(
            "with",
            [EVERYONE_ELSE, *(label for label in labels if label != EVERYONE_ELSE)],
            width=340,
            **bind_to_url("compare b"),
        )
    if label_a == label_b:
        raise InsufficientDataError("Choose two different audiences.")
    return Comparison(workspace, groups[label_a], None if label_b == EVERYONE_ELSE else groups[label_b])


def _render_overview(comparison: Comparison, measures: pd.DataFrame, *, has_model: bool) -> None:
    name_a, name_b = comparison.names
    columns = {
        "measure": Column("Measure"),
        "a": Column(name_a),
        "b": Column(name_b),
        "index": Column("Index", "multiple", description="The first figure divided by the second."),
        "definition": Column("Definition"),
    }
    render_table(format_measures(measures, comparison.workspace.currency), columns, height="content")
    if not has_model:
        st.page_link(get_page("value"), label="Train the value model to add CLV and churn", icon=":material/savings:")
    render_download(measures.add_prefix("value_").reset_index(), f"{name_a} and {name_b}")


def _render_traits(comparison: Comparison) -> None:
    differences = get_differences(comparison.workspace, comparison.group_a, comparison.group_b)
    traits = differences[~differences["trait"].isin(PRODUCT_FIELDS)]
    # Stages and segments often restate the audience's rule, so they are hidden if anything else differs.
    other_traits = traits[~traits["trait"].isin(STAGE_TRAITS)]
    include_stages = st.toggle("Include lifecycle stages and RFM segments", select_significant_rows(other_traits).empty)
    _render_differences(comparison, traits if include_stages else other_traits, "trait")


def _render_products(comparison: Comparison) -> None:
    workspace = comparison.workspace
    if not (fields := list_product_fields(workspace)):
        raise InsufficientDataError("To compare products, import transactions that name the product or category.")
    field = fields[0]
    if len(fields) > 1:
        field = st.segmented_control(
            "Compare by", fields, default=field, required=True, format_func=str.capitalize, **bind_to_url("compare by")
        )
    if field != "brand" and field in list_scope_fields(workspace):
        render_opportunity(workspace, comparison.group_a, comparison.group_b, field)
    differences = get_differences(workspace, comparison.group_a, comparison.group_b)
    _render_differences(comparison, differences[differences["trait"] == field], field)


def _render_differences(comparison: Comparison, differences: pd.DataFrame, noun: str) -> None:
    labeled_differences = label_traits(differences)
    render_section_header(*describe_differences(labeled_differences, *comparison.names, noun))
    if not (significant := select_significant_rows(labeled_differences)).empty:
        st.altair_chart(plot_share_pairs(significant.head(MAX_PLOTTED_DIFFERENCES), *comparison.names))
        columns = {**COMPARISON_TABLE.columns, **build_share_columns(*comparison.names)}
        render_table(significant[["trait", "value", "share_a", "share_b", "index", "q_value"]], columns, height=320)
    render_download(differences[list(COMPARISON_TABLE.columns)], f"{noun} differences", "Every test")


def _render_profiles(comparison: Comparison) -> None:
    maslow_scores, percentiles = (
        scores.rename(index=dict(zip("ab", comparison.names, strict=True)))
        for scores in get_pair_profiles(comparison.workspace, comparison.group_a, comparison.group_b)
    )
    if len(percentiles) < 2:
        raise InsufficientDataError("Needs and interests come from purchases, and one of these groups has none.")
    render_section_header(*(describe_largest_gap(percentiles, ".0%") or ("The two groups have similar interests",)))
    aio_column, maslow_column = st.columns(2, gap="large")
    with aio_column:
        render_section_header("Interests (AIO)", "Percentiles: the further out, the more often the group buys it.")
        if len(percentiles.columns) >= MIN_RADAR_AXES:
            st.plotly_chart(plot_radar(select_radar_axes(percentiles), ".0%"), config={"displayModeBar": False})
        else:
            st.altair_chart(plot_score_heat_map(percentiles, "Percentile", ".0%"))
    with maslow_column:
        render_section_header("Needs (Maslow)", "How the average customer divides their spend.")
        if len(maslow_scores) < 2:
            st.caption("Label some products on the Profiles page to see needs.")
        elif len(list_plotted_strata(maslow_scores)) < MIN_RADAR_AXES:
            st.altair_chart(plot_maslow_scores(maslow_scores))
        else:
            st.plotly_chart(plot_radar(maslow_scores, ".1f"), config={"displayModeBar": False})
            st.caption("A score of 5 is all of their spend.")
    render_download(
        maslow_scores.add_suffix(" need").join(percentiles, how="outer").reset_index(names="group"), "compared profiles"
    )


def _render_shared_members(comparison: Comparison) -> None:
    workspace, group_a, group_b = comparison.workspace, comparison.group_a, comparison.group_b
    if group_b is None:
        render_section_header("Choose a second audience to see who is in both")
        return
    render_section_header(describe_shared_members(get_group_pair(workspace, group_a, group_b), *comparison.names))
    rules = {
        f"{group_a.name} and {group_b.name}": combine_rules([group_a.rule, group_b.rule], [], []),
        f"{group_a.name}, not {group_b.name}": combine_rules([group_a.rule], [], [group_b.rule]),
        f"{group_b.name}, not {group_a.name}": combine_rules([group_b.rule], [], [group_a.rule]),
    }
    members = {name: get_group_members(workspace, CustomerGroup(name, rule)) for name, rule in rules.items()}
    names = [name for name in rules if len(members[name])]
    list_name = st.selectbox("People in", names, format_func=lambda name: f"{name} ({len(members[name]):,})", width=620)
    customers = members[list_name].to_frame()
    render_table(customers, {"customer_id": CUSTOMER_ID}, height=300, width=620)
    render_list_actions(workspace, customers, list_name, rules[list_name])


def _render_size_history(comparison: Comparison) -> None:
    groups = [group for group in (comparison.group_a, comparison.group_b) if group]
    with st.spinner("Applying the rule to past dates…"):
        histories = [get_size_history(comparison.workspace, group) for group in groups]
    sentences = [
        describe_size_history(history, str(group.name)) for history, group in zip(histories, groups, strict=True)
    ]
    render_section_header(". ".join(headline for headline, _ in sentences))
    columns = st.columns(len(groups), gap="large")
    for column, group, history, (_, detail), color in zip(
        columns, groups, histories, sentences, (BLUE, ORANGE), strict=False
    ):
        with column:
            render_section_header(str(group.name), detail)
            st.altair_chart(plot_size_history(history.sizes, color))
            render_download(history.sizes, f"size of {group.name}")
