"""The tabs of the Profiles page that compare groups, customers and companies."""

from typing import NamedTuple

import pandas as pd
import streamlit as st

from core.datasets.contact_status import add_contact_columns
from core.datasets.member_sets import select_member_rows
from core.errors import InsufficientDataError
from core.formatting import format_count
from core.profiles.charts import (
    MIN_RADAR_AXES,
    plot_maslow_scores,
    plot_radar,
    plot_score_heat_map,
    plot_similarity_curves,
    select_default_curves,
    select_radar_axes,
)
from core.profiles.report import (
    describe_company_profile,
    describe_group_similarity,
    describe_largest_gap,
    describe_maslow_scores,
)
from core.profiles.tables.labels import LABEL_FIELD_TITLES, get_measure_name
from core.profiles.tables.personas import (
    PERSONA_GROUPING,
    SPEND_GROUPING,
    get_group_profiles,
    get_group_similarity,
    list_groupings,
)
from core.profiles.tables.scores import (
    GroupProfiles,
    ProfileBasis,
    get_company_profiles,
    get_customer_scores,
    get_selected_profiles,
    list_company_fields,
    list_top_spenders,
)
from core.storage.workspace import Workspace
from pages.components.masking import pseudonymize_value
from pages.components.responsive import render_wide_chart
from pages.components.scope import get_member_set, get_selected_audience_name
from pages.components.tables import render_download
from pages.components.text import escape_markdown, render_section_header
from pages.components.url_state import bind_to_url

CUSTOMER_GROUPING = "Single customers"
MAX_COMPARED_GROUPS = 4
MAX_CURVES = 6
MAX_LISTED_CUSTOMERS = 200
MAX_PLOTTED_COMPANIES = 12


class ScoreDisplay(NamedTuple):
    """The AIO scores or percentiles of some groups, and how to plot them."""

    scores: pd.DataFrame
    title: str
    number_format: str
    max_value: float | None


def render_needs_and_interests(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    """Render the mean Maslow scores, and the mean AIO scores for `basis`, under a selected grouping."""
    grouping = _render_grouping_selector("Group by", list_groupings(workspace), SPEND_GROUPING)
    member_set = get_member_set(workspace)
    profiles = get_group_profiles(workspace, basis, grouping, persona_count, member_set)
    maslow_scores = profiles.maslow_scores.dropna()
    if maslow_scores.empty:
        st.info("Needs come from labelled spend, and there is none yet. Add some on the Labels tab.")
    else:
        measure = get_measure_name(workspace)
        order_note = " Group 1 spends least." if grouping == SPEND_GROUPING else ""
        render_section_header(
            describe_maslow_scores(maslow_scores, measure),
            f"How each group's average customer divides their {measure}.{order_note}",
        )
        st.altair_chart(plot_maslow_scores(maslow_scores))
    render_section_header("Activities, interests and opinions (AIO): how often each group buys")
    display = _render_percentile_toggle(profiles)
    render_wide_chart(plot_score_heat_map(display.scores, display.title, display.number_format))
    render_download(profiles.to_frame(basis), "group profiles", "These groups")
    render_download(
        lambda: add_contact_columns(
            workspace, select_member_rows(get_customer_scores(workspace, basis.field), member_set)
        ),
        "profiles",
        "Every customer's scores",
    )


def render_profile_comparison(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    """Render the profiles for `basis` of up to `MAX_COMPARED_GROUPS` selected groups or customers."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        groupings = [CUSTOMER_GROUPING, *list_groupings(workspace)]
        grouping = _render_grouping_selector("Compare", groupings, PERSONA_GROUPING)
        if grouping == CUSTOMER_GROUPING:
            profiles = _render_customer_selector(workspace, basis)
            selected_groups = profiles.group_names
        else:
            profiles = get_group_profiles(workspace, basis, grouping, persona_count, get_member_set(workspace))
            selected_groups = _render_group_selector(profiles.group_names, grouping)
        display = _render_percentile_toggle(profiles)
    if not selected_groups:
        raise InsufficientDataError(f"Pick up to {MAX_COMPARED_GROUPS} to compare.")
    aio_scores = display.scores.loc[selected_groups]
    if gap_description := describe_largest_gap(aio_scores, display.number_format):
        render_section_header(*gap_description)
    aio_column, maslow_column = st.columns([3, 2], gap="large", vertical_alignment="center")
    with aio_column:
        if len(aio_scores.columns) >= MIN_RADAR_AXES:
            radar = plot_radar(select_radar_axes(aio_scores), display.number_format, display.max_value)
            st.plotly_chart(radar, config={"displayModeBar": False})
        else:
            st.altair_chart(plot_score_heat_map(aio_scores, display.title, display.number_format))
    if not (maslow_scores := profiles.maslow_scores.loc[selected_groups].dropna()).empty:
        maslow_column.altair_chart(plot_maslow_scores(maslow_scores))
    render_download(profiles.to_frame(basis).loc[lambda table: table["group"].isin(selected_groups)], "comparison")


def render_profile_differences(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    """Render the pairwise similarity of the groups' mean AIO scores for `basis`, under a selected grouping."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        grouping = _render_grouping_selector("Between", list_groupings(workspace), SPEND_GROUPING)
        similarity = get_group_similarity(workspace, basis, grouping, persona_count, get_member_set(workspace))
        groups = similarity["group_a"].unique().tolist()
        if len(groups) < 2:
            raise InsufficientDataError("Differences need at least two groups of customers.")
        selected_groups = st.multiselect("Curves for", groups, select_default_curves(groups), max_selections=MAX_CURVES)
    headline, detail = describe_group_similarity(similarity)
    render_section_header(headline, f"{detail} The lower a curve falls, the less one message will suit both groups.")
    st.altair_chart(plot_similarity_curves(similarity, selected_groups))
    render_download(similarity, "profile differences")


def render_company_profiles(workspace: Workspace, basis: ProfileBasis) -> None:
    """Render the profile for `basis` of a selected company, followed by those of the largest ones."""
    fields = list_company_fields(workspace)
    if not fields:
        raise InsufficientDataError("Company profiles need sales of more than one merchant, brand or category.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = st.selectbox("Customers of a", fields, format_func=LABEL_FIELD_TITLES.__getitem__, width=230)
        profiles = get_company_profiles(workspace, basis, field)
        company = st.selectbox(LABEL_FIELD_TITLES[field], profiles.sizes.index, width=360)
    render_section_header(
        describe_company_profile(profiles, company),
        f"{format_count(profiles.sizes.loc[company, 'customers'], 'customer')}"
        f"{' bought it under this exact name' if field == 'product' else ''}. "
        "In each row below, darker cells are more typical of its customers."
        + (" Company profiles cover all customers, not only the audience." if get_selected_audience_name() else ""),
    )
    plotted_companies = list(dict.fromkeys([company, *profiles.sizes.index]))[:MAX_PLOTTED_COMPANIES]
    render_wide_chart(plot_score_heat_map(profiles.normalize_scores().loc[plotted_companies], "Strength", ".0%"))
    render_download(profiles.to_frame(basis), "company profiles")


def _render_grouping_selector(label: str, groupings: list[str], default: str) -> str:
    return st.selectbox(
        label,
        groupings,
        groupings.index(default),
        format_func=lambda grouping: grouping.replace("_", " ").capitalize(),
        width=230,
        **bind_to_url(f"profiles {label.lower()}"),
    )


def _render_percentile_toggle(profiles: GroupProfiles) -> ScoreDisplay:
    use_percentiles = st.toggle(
        "Percentiles",
        True,
        help="The share of customers who bought less often. "
        "Off: scores from 0 to 5, where 5 is the most frequent buyer.",
    )
    if use_percentiles:
        return ScoreDisplay(profiles.percentiles, "Percentile", ".0%", max_value=1)
    return ScoreDisplay(profiles.aio_scores, "Score", ".2f", max_value=None)


def _render_group_selector(groups: list[str], grouping: str) -> list[str]:
    """Return the selected `groups`: by default, the two largest personas, or the first and the last group."""
    default_groups = dict.fromkeys(groups[:2] if grouping == PERSONA_GROUPING else [groups[0], groups[-1]])
    return st.multiselect("Groups", groups, list(default_groups), max_selections=MAX_COMPARED_GROUPS)


def _render_customer_selector(workspace: Workspace, basis: ProfileBasis) -> GroupProfiles:
    """Return the profiles of the selected customers, pseudonymized while presenting."""
    top_spender_ids = list_top_spenders(workspace, MAX_LISTED_CUSTOMERS)
    customer_ids = st.multiselect(
        "Customers",
        top_spender_ids,
        top_spender_ids[:2],
        format_func=pseudonymize_value,
        max_selections=MAX_COMPARED_GROUPS,
        accept_new_options=True,
        help="The biggest spenders are listed. Type any other customer's id.",
    )
    profiles = get_selected_profiles(workspace, basis, customer_ids)
    for customer_id in customer_ids:
        if customer_id not in profiles.group_names:
            st.warning(f"There are no transactions for a customer called {escape_markdown(customer_id)}.")
    return profiles.rename_groups(pseudonymize_value)
