"""Clusters of customers that keep their identity and names across imports and retraining.

The first fit stores each cluster's boundaries, in features that do not depend on a model, and later data is assigned by
them. Each cluster also stores every name that it has had, and no other cluster may take one, so a name in a
saved audience always identifies one group. No customer id is stored.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from pydantic import BaseModel

from core.errors import InsufficientDataError, UserError
from core.ml.clusters import ClusterSpace, LinearScore, assign_clusters, fit_centroid_scores
from core.storage.read_tracking import track_reads
from core.storage.settings import Setting
from core.storage.workspace import Workspace

MAX_CLUSTER_NAME_LENGTH = 60
MIN_STABLE_ROWS = 200
"""Clusters that were fitted on fewer customers are fitted again each time that number doubles."""
CLUSTER_REVISION = Setting[int]("cluster revision", 0)
"""Counts the user's changes. Cached results depend on it, and not on the stored clusters, which they write."""
_LEGACY_QUALIFIER = re.compile(r"(, (light|heavy|recent|gone quiet))*( \(and .*\))?( \d+)?$")


class StoredCluster(BaseModel):
    """One cluster. The field names are stored in workspaces."""

    score: LinearScore
    generated_name: str = ""
    custom_name: str | None = None
    known_names: list[str] = []
    """Every name that identifies the cluster, including the current one."""

    @property
    def name(self) -> str:
        return self.custom_name or self.generated_name


class StoredClustering(BaseModel):
    """The clusters of one key. The field names are stored in workspaces."""

    clusters: list[StoredCluster] = []
    row_count: int = 0
    is_refit_requested: bool = False
    retired_names: list[str] = []
    """The names of clusters that lost all their members."""
    version: str = ""
    """For an earlier release's clusters, the version of the inputs from which they were stored."""

    def assign_labels(self, features: pd.DataFrame) -> np.ndarray:
        """Return the index in `clusters` of each row of `features`."""
        return assign_clusters(features, [cluster.score for cluster in self.clusters])

    def assign_names(self, features: pd.DataFrame) -> np.ndarray:
        """Return the cluster name of each row of `features`."""
        return np.array([cluster.name for cluster in self.clusters], object)[self.assign_labels(features)]

    def find_cluster(self, name: str) -> StoredCluster | None:
        """Return the cluster that has or once had `name`, or None."""
        return next((cluster for cluster in self.clusters if name in cluster.known_names), None)

    def is_name_free(self, name: str, cluster: StoredCluster) -> bool:
        """Return whether no cluster other than `cluster` has ever had `name`, in any case."""
        used_names = [used for other in self.clusters if other is not cluster for used in other.known_names]
        return name.casefold() not in map(str.casefold, used_names + self.retired_names)


def _read_clustering(workspace: Workspace, key: str) -> StoredClustering:
    CLUSTER_REVISION.get(workspace)
    with track_reads(propagate=False):
        return StoredClustering.model_validate(workspace.read_setting(f"clusters of {key}", {}))


def _write_clustering(workspace: Workspace, key: str, clustering: StoredClustering) -> None:
    with track_reads(propagate=False):
        workspace.write_setting(f"clusters of {key}", clustering.model_dump())


def get_named_clusters(
    workspace: Workspace,
    key: str,
    space: ClusterSpace,
    fit_labels: Callable[[], np.ndarray],
    propose_names: Callable[[np.ndarray], list[list[str]]],
) -> StoredClustering:
    """Return the clusters of `key`, each of which has a row of `space`, and store any change.

    `fit_labels` clusters the rows from scratch. `propose_names` takes each row's cluster index and returns the names
    that are true of each cluster, best first. A cluster keeps its name while it is among them.
    """
    stored_clustering = _read_clustering(workspace, key)
    clustering = stored_clustering.model_copy(deep=True)
    labels = clustering.assign_labels(space.features) if clustering.clusters else None
    is_outgrown = clustering.row_count < MIN_STABLE_ROWS and len(space.features) >= 2 * clustering.row_count
    if labels is None or clustering.is_refit_requested or is_outgrown or len(set(labels)) < len(clustering.clusters):
        clustering = _refit_clustering(clustering, labels, space, fit_labels())
    _update_names(clustering, propose_names(clustering.assign_labels(space.features)))
    if clustering != stored_clustering:
        _write_clustering(workspace, key, clustering)
    return clustering


def _refit_clustering(
    previous: StoredClustering, previous_labels: np.ndarray | None, space: ClusterSpace, fitted_labels: np.ndarray
) -> StoredClustering:
    """Return the clusters of `fitted_labels`. Each takes the names of the `previous` ones whose members it has most."""
    scores = fit_centroid_scores(space, fitted_labels)
    used_indices, labels = np.unique(assign_clusters(space.features, scores), return_inverse=True)
    clusters = [StoredCluster(score=scores[index]) for index in used_indices]
    overlap = np.zeros((len(previous.clusters), len(clusters)), int)
    if previous_labels is not None:
        np.add.at(overlap, (previous_labels, labels), 1)
    retired_names = list(previous.retired_names)
    for index in np.argsort(-overlap.max(axis=1), kind="stable"):
        old_cluster, new_cluster = previous.clusters[index], clusters[overlap[index].argmax()]
        if not overlap[index].any():
            retired_names += old_cluster.known_names
            continue
        new_cluster.known_names = new_cluster.known_names + old_cluster.known_names
        new_cluster.generated_name = new_cluster.generated_name or old_cluster.generated_name
        new_cluster.custom_name = new_cluster.custom_name or old_cluster.custom_name
    return StoredClustering(clusters=clusters, row_count=len(labels), retired_names=retired_names)


def _update_names(clustering: StoredClustering, proposals: list[list[str]]) -> None:
    for cluster, names in zip(clustering.clusters, proposals, strict=True):
        if cluster.generated_name in names:
            continue
        # A retired name can return with its group.
        clustering.retired_names = [name for name in clustering.retired_names if name != names[0]]
        name_count = sum(len(other.known_names) for other in clustering.clusters) + len(clustering.retired_names)
        candidates = [*names, *(f"{names[0]} ({number})" for number in range(2, name_count + 3))]
        cluster.generated_name = next(name for name in candidates if clustering.is_name_free(name, cluster))
        cluster.known_names = list(dict.fromkeys([*cluster.known_names, cluster.generated_name]))


def list_known_names(workspace: Workspace, key: str, name: str) -> list[str]:
    """Return every name of the cluster of `key` that has or once had `name`; empty if there is none."""
    cluster = _read_clustering(workspace, key).find_cluster(name)
    return cluster.known_names if cluster else []


def rename_cluster(workspace: Workspace, key: str, name: str, new_name: str) -> None:
    """Give the cluster `name` of `key` the `new_name`. An empty `new_name` restores the generated name.

    Raises `UserError` if `new_name` is too long, or if another cluster has ever had it.
    """
    clustering, new_name = _read_clustering(workspace, key), " ".join(new_name.split())
    if not (cluster := clustering.find_cluster(name)):
        raise UserError(f"There is no group called {name}. Reload the page.")
    if len(new_name) > MAX_CLUSTER_NAME_LENGTH:
        raise UserError(f"The name must have at most {MAX_CLUSTER_NAME_LENGTH} characters, not {len(new_name)}.")
    if not clustering.is_name_free(new_name, cluster):
        raise UserError(f"Another group is or was called {new_name}, and audiences may use it. Choose another name.")
    cluster.custom_name = new_name or None
    cluster.known_names = list(dict.fromkeys([*cluster.known_names, cluster.name]))
    _save_user_change(workspace, key, clustering)


def request_refit(workspace: Workspace, key: str) -> None:
    """Make the next `get_named_clusters` of `key` cluster the customers from scratch."""
    _save_user_change(workspace, key, _read_clustering(workspace, key).model_copy(update={"is_refit_requested": True}))


def _save_user_change(workspace: Workspace, key: str, clustering: StoredClustering) -> None:
    _write_clustering(workspace, key, clustering)
    CLUSTER_REVISION.save(workspace, CLUSTER_REVISION.get(workspace) + 1)


def follow_legacy_clusters(
    workspace: Workspace,
    key: str,
    space: ClusterSpace,
    version: str,
    compute_names: Callable[[], np.ndarray],
    fit_scores: Callable[[ClusterSpace, np.ndarray], list[LinearScore]] = fit_centroid_scores,
) -> np.ndarray:
    """Return the name that an earlier release gave to the cluster of each row of `space`.

    `compute_names` is that release's clustering, whose names change with its inputs. It is used at the first `version`
    of the inputs. Later versions use the boundaries that `fit_scores` learned from its result.
    """
    clustering = _read_clustering(workspace, f"legacy {key}")
    if clustering.clusters and clustering.version != version:
        return clustering.assign_names(space.features)
    row_names = compute_names()
    names, labels = np.unique(row_names, return_inverse=True)
    clusters = [
        StoredCluster(score=score, generated_name=name)
        for name, score in zip(names, fit_scores(space, labels), strict=True)
    ]
    _write_clustering(workspace, f"legacy {key}", StoredClustering(clusters=clusters, version=version))
    return row_names


def find_cluster_members(
    workspace: Workspace, key: str, name: str, row_names: pd.Series, legacy_row_names: pd.Series | None = None
) -> pd.Series:
    """Return a mask of the rows in the cluster of `key` that has or once had `name`.

    `row_names` has each row's current cluster. For a `name` that an earlier release saved, `legacy_row_names` is tried
    first, and last without qualifiers. Raises `InsufficientDataError` if no row matches.
    """
    masks = [row_names.isin([name, *list_known_names(workspace, key, name)])]
    if legacy_row_names is not None:
        stem = _LEGACY_QUALIFIER.sub("", name)
        similar_names = [
            other for other in legacy_row_names.dropna().unique() if _LEGACY_QUALIFIER.sub("", other) == stem
        ]
        masks = [legacy_row_names.isin([name]), *masks, legacy_row_names.isin(similar_names)]
    for mask in masks:
        if mask.any():
            return mask
    current_names = "; ".join(sorted(row_names.dropna().unique()))
    raise InsufficientDataError(
        f"The group “{name}” is no longer in your data. Edit the audience and choose one of these: {current_names}."
    )
