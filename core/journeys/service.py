"""Commands that change the journey clusters."""

from core.journeys.tables import CLUSTER_KEY
from core.runtime import named_clusters
from core.storage.workspace import Workspace


def rename_journey_cluster(workspace: Workspace, name: str, new_name: str) -> None:
    """Give the cluster `name` the `new_name`, or its generated name if that is empty. Audiences follow it."""
    named_clusters.rename_cluster(workspace, CLUSTER_KEY, name, new_name)


def refit_journey_clusters(workspace: Workspace) -> None:
    """Find the clusters again. Each name passes to the cluster with most of its members."""
    named_clusters.request_refit(workspace, CLUSTER_KEY)
