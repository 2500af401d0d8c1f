"""The Families page's tabs for the neighborhood models."""

from functools import partial

import streamlit as st

from core.families.charts import plot_precision_recall
from core.families.neighborhood import NeighborhoodConfig
from core.families.report import describe_best_model
from core.families.tables.contacts import add_family_contacts
from core.families.tables.members import get_family_labels
from core.families.tables.neighbors import (
    SIMILAR_BUY_TABLE,
    SIMILAR_FAMILY_COLUMNS,
    SIMILARITY_TITLES,
    get_backtest_split,
    get_neighbor_recommendations,
    get_neighborhood_config,
    get_precision_recall_curves,
    get_similar_families,
)
from core.formatting import format_date
from core.recommendation.spec import LEVEL_TITLES, Level, list_levels
from core.runtime.columns import ITEM_NAME
from core.storage.workspace import Workspace
from pages.components.tables import render_download, render_table
from pages.components.text import render_section_header


def render_similar_families(workspace: Workspace, horizon_days: int, family_id: str, new_only: bool) -> None:
    """Render the families most similar to `family_id` and their purchases, with a config tuned for `horizon_days`.

    With `new_only`, items that the family has bought are excluded.
    """
    level, config = _render_config_controls(workspace, horizon_days)
    neighbors = get_similar_families(workspace, family_id, config)
    render_section_header(
        f"The closest family is {neighbors['similarity'].iloc[0]:.0%} similar to this one"
        if len(neighbors)
        else "No other family is like this one"
    )
    labels = neighbors["family_id"].map(get_family_labels(workspace))
    render_table(neighbors.assign(family_id=labels), SIMILAR_FAMILY_COLUMNS)

    render_section_header("What families like this one buy")
    get_lists = partial(get_neighbor_recommendations, workspace, level, config, new_only=new_only)
    columns = {**SIMILAR_BUY_TABLE.columns, "item_name": ITEM_NAME.with_label(LEVEL_TITLES[level])}
    render_table(get_lists(subject_id=family_id)[["rank", "item_name", "score"]], columns)
    render_download(
        lambda: add_family_contacts(workspace, get_lists()), f"similar families {level}", "For every family"
    )


def render_precision_recall(workspace: Workspace, horizon_days: int) -> None:
    """Render the precision and recall curves of the models in `workspace`, on the test window for `horizon_days`."""
    level, config = _render_config_controls(workspace, horizon_days)
    target = st.segmented_control(
        "Judged on the purchases of", ["Families", "Members"], default="Families", required=True
    )
    with st.spinner("Testing…"):
        all_curves = get_precision_recall_curves(workspace, horizon_days, level, config)
    curves = all_curves[all_curves["target"] == target]
    window = get_backtest_split(workspace, horizon_days).test_window
    render_section_header(
        describe_best_model(curves),
        f"Tested from {format_date(window.start)} to {format_date(window.last_date)}, on a sample of those who bought.",
    )
    for column, metric in zip(st.columns(2, gap="large"), ("precision", "recall"), strict=True):
        column.altair_chart(plot_precision_recall(curves, metric))
    st.caption("Precision is the share of suggestions that were bought; recall, the share of purchases suggested.")
    render_download(all_curves, "family-curves")


def _render_config_controls(workspace: Workspace, horizon_days: int) -> tuple[Level, NeighborhoodConfig]:
    """Render the widgets for the level, the weights and the neighbor count, and return their values."""
    with st.spinner("Tuning the blend on an earlier period…"):
        tuned_config = get_neighborhood_config(workspace, horizon_days)
    levels = list_levels(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        level = st.segmented_control(
            "Recommend",
            levels,
            default=levels[0],
            required=True,
            format_func=LEVEL_TITLES.__getitem__,
            key="family level",
            persist_state="page",
        )
        with st.popover("What makes families alike", icon=":material/tune:"):
            st.caption("These start at what did best in an earlier period.")
            weights = {}
            for name, weight in tuned_config.weights.items():
                key = f"weight {name} {horizon_days}"
                weights[name] = st.slider(SIMILARITY_TITLES[name], 0.0, 5.0, weight, 0.5, key=key, persist_state="page")
            key = f"neighbors {horizon_days}"
            neighbor_count = st.slider(
                "Neighbours", 5, 200, tuned_config.neighbor_count, 5, key=key, persist_state="page"
            )
    return level, get_neighborhood_config(workspace, horizon_days, weights, neighbor_count)
