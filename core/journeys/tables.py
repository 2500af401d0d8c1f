"""Results from the journey embeddings: the map, clusters, lookalikes and anomalies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.datasets.member_sets import select_member_rows
from core.errors import InsufficientDataError
from core.intent.event_log import EventLog
from core.intent.sequences import EventSequences
from core.intent.spec import INTENT_INPUT_KINDS
from core.intent.tables.events import get_event_log
from core.intent.tables.predictions import HorizonParameters
from core.intent.training_sets import CutoffSchedule
from core.journeys.clusters import (
    build_behavior_space,
    build_lookalike_points,
    fit_journey_clusters,
    propose_cluster_names,
    summarize_behavior,
)
from core.journeys.embedding import (
    EMBEDDING_DIMENSIONS,
    detect_anomalies,
    is_inside_polygon,
    name_legacy_clusters,
    project_tsne,
    reduce_dimensions,
    score_lookalikes,
    summarize_sequences,
)
from core.journeys.spec import JOURNEYS_MODEL, load_journey_encoders, load_journeys_parameters
from core.ml.clusters import ClusterSpace, fit_classifier_scores
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, REASON, Column, Columns
from core.runtime.named_clusters import find_cluster_members, follow_legacy_clusters, get_named_clusters
from core.runtime.table_spec import TableSpec
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

MAX_MAP_POINTS = 3000
MIN_RATE_CUSTOMERS = 10
MIN_FEATURE_STD = 0.02
CLUSTER_KEY = "journeys"
COMPONENT_NAMES = [f"component_{index}" for index in range(EMBEDDING_DIMENSIONS)]
CLUSTER = Column("Cluster")
CLUSTER_SUMMARY_COLUMNS: Columns = {
    "cluster": CLUSTER,
    "customer_count": Column("People now", "integer"),
    "events": Column("Actions", "integer", description="The median number of a member's own events and purchases."),
    "inactive_days": Column("Days quiet", "integer", description="The median number of days since the last action."),
    "purchase_rate": Column(
        "Went on to buy", "share", description="Of those in the cluster before your latest period, who bought in it."
    ),
}
LOOKALIKE_COLUMNS: Columns = {"customer_id": CUSTOMER_ID, "likeness": Column("Likeness", "share"), "cluster": CLUSTER}


def get_journeys(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `JOURNEYS_TABLE`: each customer's current cluster and map coordinates under `model`."""
    return get_cluster_members(workspace, model).join(_get_coordinates(workspace, model))


def get_cluster_members(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return each `customer_id` with its current `cluster`."""
    table = _get_clusters(workspace, model)
    return table.loc[table["bought"].isna(), ["customer_id", "cluster"]]


def select_cluster_members(workspace: Workspace, model: SavedModel, name: str, stable: bool = False) -> pd.DataFrame:
    """Return `get_cluster_members` for the cluster that is or was called `name`.

    `stable` is False for a name that an earlier release saved. Raises `InsufficientDataError` if there is no member.
    """
    members = get_cluster_members(workspace, model)
    legacy_clusters = None if stable else _get_legacy_clusters(workspace, model)["cluster"]
    return members[find_cluster_members(workspace, CLUSTER_KEY, name, members["cluster"], legacy_clusters)]


def get_map_points(workspace: Workspace, model: SavedModel, member_set: str | None = None) -> pd.DataFrame:
    """Return `x`, `y` and `cluster` for up to `MAX_MAP_POINTS` customers in `member_set` at the test period's start.

    `bought` is 1 for those who bought in the test period, otherwise 0.
    """
    table = _get_clusters(workspace, model).join(_get_coordinates(workspace, model)).dropna(subset="bought")
    table = select_member_rows(table, member_set)
    return table[["x", "y", "cluster", "bought"]].sample(min(len(table), MAX_MAP_POINTS), random_state=0)


def get_cluster_summary(workspace: Workspace, model: SavedModel, member_set: str | None = None) -> pd.DataFrame:
    """Return `CLUSTER_SUMMARY_COLUMNS` for each cluster with a member in `member_set`, by descending `purchase_rate`.

    `purchase_rate` is the share of its members at the test period's start who bought in that period, or NaN if there
    were fewer than `MIN_RATE_CUSTOMERS`. Raises `InsufficientDataError` if nobody in `member_set` has an event.
    """
    table = select_member_rows(_get_clusters(workspace, model), member_set)
    if table.empty:
        raise InsufficientDataError("No member of this audience has an event, so it has no journeys.")
    outcomes = table.groupby("cluster")["bought"]
    summary = (
        table[table["bought"].isna()]
        .groupby("cluster")
        .agg(customer_count=("events", "size"), events=("events", "median"), inactive_days=("inactive_days", "median"))
        .assign(purchase_rate=outcomes.mean().where(outcomes.count() >= MIN_RATE_CUSTOMERS))
    )
    return summary.sort_values("purchase_rate", ascending=False, kind="stable").reset_index()


def get_customers_in_polygon(
    workspace: Workspace, model: SavedModel, vertices: Sequence[tuple[float, float]]
) -> pd.DataFrame:
    """Return `customer_id` and `cluster` for the current journeys inside the polygon with `vertices` on the map."""
    journeys = get_journeys(workspace, model)
    is_inside = is_inside_polygon(journeys[["x", "y"]].to_numpy(), np.array(vertices))
    return journeys.loc[is_inside, ["customer_id", "cluster"]]


def get_lookalikes(workspace: Workspace, model: SavedModel, seed_ids: pd.Series) -> pd.DataFrame:
    """Return `LOOKALIKE_COLUMNS` for the customers not in `seed_ids`, by descending similarity to that group.

    Customers with an anomalous journey are omitted, because they may be bots.
    """
    table = get_cluster_members(workspace, model)
    is_seed = table["customer_id"].isin(seed_ids).to_numpy()
    if is_seed.all() or not is_seed.any():
        raise InsufficientDataError(
            "Look-alikes need a group that contains some, but not all, of the people in your events."
        )
    behavior, embeddings = (
        rows.head(len(table)) for rows in (_get_behavior(workspace, model), _get_embeddings(workspace, model))
    )
    table["likeness"] = score_lookalikes(build_lookalike_points(behavior, embeddings.to_numpy()), is_seed)
    is_anomalous = table["customer_id"].isin(get_unusual_journeys(workspace, model)["customer_id"]).to_numpy()
    lookalikes = table.loc[~(is_seed | is_anomalous), list(LOOKALIKE_COLUMNS)]
    return lookalikes.sort_values("likeness", ascending=False, kind="stable", ignore_index=True)


@cached(persist=True)
def get_unusual_journeys(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `UNUSUAL_JOURNEYS_TABLE`: the anomalous journeys under `model`, by descending anomaly score."""
    log = _get_model_event_log(workspace, model)
    customers = log.list_active_customers()
    sequences = EventSequences.from_log(log, log.end_day, customers)
    errors = load_journey_encoders(model.trained_model).compute_reconstruction_error(sequences)
    return detect_anomalies(log, customers, errors)


def _get_model_event_log(workspace: Workspace, model: SavedModel) -> EventLog:
    return get_event_log(workspace, load_journeys_parameters(model.trained_model).event_types)


class _Snapshot(NamedTuple):
    """The `customers` who are active in `log`, which ends at the day `cutoff`."""

    log: EventLog
    cutoff: int
    customers: np.ndarray


def _build_schedule(workspace: Workspace, model: SavedModel) -> CutoffSchedule:
    horizon_days = load_journeys_parameters(model.trained_model).horizon_days
    return CutoffSchedule.from_log(_get_model_event_log(workspace, model), horizon_days)


def _build_snapshots(workspace: Workspace, model: SavedModel) -> tuple[_Snapshot, _Snapshot]:
    """Return the current snapshot and that at the test period's start. Cached tables have their rows in this order."""
    log, test_start = _get_model_event_log(workspace, model), _build_schedule(workspace, model).test_start
    test_start_log = log.truncate_at(test_start)
    return (
        _Snapshot(log, log.end_day, log.list_active_customers()),
        _Snapshot(test_start_log, test_start, test_start_log.list_active_customers()),
    )


def _build_sequences(workspace: Workspace, model: SavedModel) -> EventSequences:
    current, earlier = _build_snapshots(workspace, model)
    return EventSequences.from_log(*current) + EventSequences.from_log(*earlier)


@cached(persist=True)
def _get_embeddings(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    embeddings = load_journey_encoders(model.trained_model).embed(_build_sequences(workspace, model))
    return pd.DataFrame(reduce_dimensions(embeddings), columns=COMPONENT_NAMES)


@cached(persist=True)
def _get_behavior(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    return pd.concat(
        [summarize_behavior(*snapshot) for snapshot in _build_snapshots(workspace, model)], ignore_index=True
    )


@cached(persist=True)
def _get_coordinates(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    return pd.DataFrame(project_tsne(_get_embeddings(workspace, model).to_numpy()), columns=["x", "y"])


@cached(persist=True)
def _get_clusters(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return each customer's current cluster (`bought` is NaN), then each one's at the test period's start."""
    current, earlier = _build_snapshots(workspace, model)
    behavior = _get_behavior(workspace, model)
    current_behavior = behavior.head(len(current.customers))
    space = build_behavior_space(current_behavior)
    clustering = get_named_clusters(
        workspace,
        CLUSTER_KEY,
        space,
        lambda: fit_journey_clusters(space, _get_embeddings(workspace, model).head(len(current_behavior)).to_numpy()),
        lambda clusters: propose_cluster_names(current_behavior, clusters),
    )
    test_purchases = current.log.select_purchases(earlier.cutoff, _build_schedule(workspace, model).test_window.days)
    return behavior[["events", "inactive_days"]].assign(
        customer_id=current.log.customers[np.r_[current.customers, earlier.customers]],
        cluster=clustering.assign_names(build_behavior_space(behavior).features),
        bought=np.r_[np.full(len(current.customers), np.nan), np.isin(earlier.customers, test_purchases.customer)],
    )


@cached(persist=True)
def _get_legacy_clusters(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return each customer's current `cluster` under the names of earlier releases."""
    log, sequences = _get_model_event_log(workspace, model), _build_sequences(workspace, model)
    row_count = len(log.list_active_customers())

    def compute_names() -> np.ndarray:
        points = _get_embeddings(workspace, model).to_numpy()
        return name_legacy_clusters(points, sequences, log.event_types)[:row_count]

    features = summarize_sequences(sequences, log.event_types).head(row_count)
    space = ClusterSpace(features, 1 / features.std(ddof=0).clip(lower=MIN_FEATURE_STD).to_numpy())
    version = f"{model.id} {workspace.get_version(INTENT_INPUT_KINDS)}"
    names = follow_legacy_clusters(workspace, CLUSTER_KEY, space, version, compute_names, fit_classifier_scores)
    return pd.DataFrame({"cluster": names})


JOURNEYS_TABLE = TableSpec(
    name="journeys",
    description="Each customer's behavior cluster and coordinates on the map.",
    parameters=HorizonParameters,
    compute=lambda request: get_journeys(request.workspace, request.get_model()),
    columns={
        "customer_id": CUSTOMER_ID,
        "cluster": CLUSTER,
        "x": Column("X", "number"),
        "y": Column("Y", "number"),
    },
    model=JOURNEYS_MODEL,
    precompute=True,
)
UNUSUAL_JOURNEYS_TABLE = TableSpec(
    name="unusual-journeys",
    description="Visitors whose behavior is anomalous, such as bots.",
    parameters=HorizonParameters,
    compute=lambda request: get_unusual_journeys(request.workspace, request.get_model()),
    columns={
        "customer_id": CUSTOMER_ID,
        "events": Column("Events", "integer"),
        "reason": REASON,
        "oddness": Column(
            "Anomaly score", "number", description="The distance from the median, in robust standard deviations."
        ),
    },
    model=JOURNEYS_MODEL,
)
TABLES = (JOURNEYS_TABLE, UNUSUAL_JOURNEYS_TABLE)
