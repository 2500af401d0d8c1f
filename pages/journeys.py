"""The Journeys page: the map of journey embeddings, clusters, lookalikes and anomalies."""

import pandas as pd
import streamlit as st

from core.audiences.rules import AudienceRule
from core.audiences.tables import get_audience_members, list_audiences
from core.formatting import format_count
from core.intent.spec import IntentConfig
from core.journeys.charts import plot_journey_map
from core.journeys.report import describe_clusters, describe_embedding_effect
from core.journeys.service import refit_journey_clusters, rename_journey_cluster
from core.journeys.spec import JOURNEYS_MODEL, load_journeys_parameters
from core.journeys.tables import (
    CLUSTER_SUMMARY_COLUMNS,
    JOURNEYS_TABLE,
    LOOKALIKE_COLUMNS,
    UNUSUAL_JOURNEYS_TABLE,
    get_cluster_members,
    get_cluster_summary,
    get_customers_in_polygon,
    get_lookalikes,
    get_map_points,
    get_unusual_journeys,
)
from core.plotting.charts import plot_bars, plot_roc_curves
from core.runtime.columns import Columns
from core.runtime.jobs import list_horizon_options
from core.storage.models import SavedModel
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.evaluation import render_model_evaluations
from pages.components.rename import render_rename_control
from pages.components.responsive import create_wide_container
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.training import require_model
from pages.components.url_state import render_horizon_selector

METHOD_TEXT = """
A journey is a person's last 32 events, with the gaps between them. Three autoencoders (LSTM, CNN, and the two
together) each learn to squeeze a journey into a few numbers and rebuild it. They never see who went on to buy.

Those numbers place similar journeys near each other on the map. They also feed the model on the Intent page, where
they help.

Look-alikes and clusters are found from those numbers and from what people have done. Once clusters are found, what a
person has done decides their cluster, so an import or a new model does not change what a cluster means. Buyers and
people who never bought are always apart, and the rest of a name is true of four in five members.

An unusual journey is far from the rest in its busiest day, its pace, or how badly it is rebuilt.
Such people may be bots, so they are never listed as look-alikes.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Journeys page for `workspace`."""
    require_tables(workspace, "events")
    config = IntentConfig()
    if len(horizon_options := list_horizon_options(workspace, JOURNEYS_MODEL, [config.days])) > 1:
        config = IntentConfig(days=render_horizon_selector("journeys", horizon_options, config.days))
    model = require_model(workspace, JOURNEYS_MODEL, config, auto_train=True)
    with st.spinner("Grouping the journeys…"):
        clusters = get_cluster_summary(workspace, model, get_member_set(workspace))
    header_container = st.container()
    render_tabs(
        "journeys",
        {
            "Map": lambda: _render_map(workspace, model),
            "Clusters": lambda: _render_clusters(workspace, model, clusters),
            "Look-alikes": lambda: _render_lookalikes(workspace, model, clusters),
            "Unusual": lambda: _render_anomalies(workspace, model),
            "Proof": lambda: _render_ablation(model),
            "Method": lambda: st.markdown(METHOD_TEXT),
        },
        TabHeader(header_container, lambda: render_page_header("Journeys", describe_clusters(clusters))),
    )


def _render_customer_list(
    workspace: Workspace, table: pd.DataFrame, columns: Columns, name: str, rule: AudienceRule | None = None
) -> None:
    render_table(table, columns, height=280)
    render_list_actions(workspace, table, name, rule)


def _build_cluster_rule(cluster_name: str) -> AudienceRule:
    return AudienceRule(type="cluster", parameters={"name": cluster_name, "stable": True})


def _render_map(workspace: Workspace, model: SavedModel) -> None:
    render_section_header(
        "Draw around a promising area to see who is there now", "Each dot is a person before your latest period."
    )
    with st.spinner("Drawing the map…"):
        figure = plot_journey_map(get_map_points(workspace, model, get_member_set(workspace)))
    chart_state = create_wide_container().plotly_chart(
        figure, on_select="rerun", selection_mode="lasso", config={"displayModeBar": False}
    )
    if lassos := chart_state["selection"]["lasso"]:
        vertices = list(zip(lassos[-1]["x"], lassos[-1]["y"], strict=True))
        customers = narrow_rows(workspace, get_customers_in_polygon(workspace, model, vertices))
        render_section_header(f"{format_count(len(customers), 'person', 'people')} there today")
        _render_customer_list(workspace, customers, JOURNEYS_TABLE.columns, "From the map")


def _render_clusters(workspace: Workspace, model: SavedModel, clusters: pd.DataFrame) -> None:
    render_section_header(
        describe_clusters(clusters), "How often each kind of journey led to a purchase in your latest period."
    )
    if not (rated_clusters := clusters.dropna(subset="purchase_rate")).empty:
        st.altair_chart(plot_bars(rated_clusters, "cluster", "purchase_rate", "Went on to buy", ".0%"))
    render_table(clusters, CLUSTER_SUMMARY_COLUMNS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cluster_name = st.selectbox("People now among", clusters["cluster"], width=460)
        render_rename_control(
            cluster_name,
            lambda new_name: rename_journey_cluster(workspace, cluster_name, new_name),
            lambda: refit_journey_clusters(workspace),
        )
    journeys = narrow_rows(workspace, get_cluster_members(workspace, model))
    members = journeys.loc[journeys["cluster"] == cluster_name, ["customer_id"]]
    _render_customer_list(workspace, members, JOURNEYS_TABLE.columns, cluster_name, _build_cluster_rule(cluster_name))


def _render_lookalikes(workspace: Workspace, model: SavedModel, clusters: pd.DataFrame) -> None:
    rules = {audience.name: audience.rule for audience in list_audiences(workspace)}
    rules |= {f"Cluster: {name}": _build_cluster_rule(name) for name in clusters["cluster"]}
    with st.container(horizontal=True):
        seed_name = st.selectbox(
            "People who behave like", rules, help="Any audience that you save is listed here.", width=360
        )
        customer_count = st.number_input("How many", 10, 1_000_000, 100, 50, width=160)
    lookalikes = get_lookalikes(workspace, model, get_audience_members(workspace, rules[seed_name]))
    lookalikes = narrow_rows(workspace, lookalikes.head(customer_count))
    render_section_header(f"The {format_count(len(lookalikes), 'person', 'people')} most like “{seed_name}”")
    rule = AudienceRule(type="lookalikes", parameters={"count": customer_count}, children=[rules[seed_name]])
    _render_customer_list(workspace, lookalikes, LOOKALIKE_COLUMNS, f"Like {seed_name}", rule)


def _render_anomalies(workspace: Workspace, model: SavedModel) -> None:
    anomalies = narrow_rows(workspace, get_unusual_journeys(workspace, model))
    render_section_header(
        f"{format_count(len(anomalies), 'journey')} far from the rest", "Some may be bots or test accounts."
    )
    if len(anomalies):
        _render_customer_list(workspace, anomalies, UNUSUAL_JOURNEYS_TABLE.columns, "Unusual journeys")


def _render_ablation(model: SavedModel) -> None:
    render_section_header(
        describe_embedding_effect(model.evaluation), "The higher a curve, the better. AUC is the area under it."
    )
    parameters = load_journeys_parameters(model.trained_model)
    curves = {f"{variant} (AUC {auc:.3f})": parameters.roc[variant] for variant, auc in parameters.auc.items()}
    st.altair_chart(plot_roc_curves(curves))
    render_model_evaluations(model, None)
