"""Cluster boundaries as linear scores of named features, which can be stored and applied to later data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

MAX_CLASSIFIER_ROWS = 20_000


@dataclass(frozen=True)
class ClusterSpace:
    """The `features` of each customer, and the `weights` that multiply its columns in distances."""

    features: pd.DataFrame
    weights: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.features.to_numpy() * self.weights


class LinearScore(BaseModel):
    """One cluster's score. A row belongs to the cluster with the highest. The field names are stored in workspaces."""

    coefficients: dict[str, float]
    intercept: float


def sample_rows(points: np.ndarray, max_rows: int) -> np.ndarray:
    """Return a repeatable random sample of at most `max_rows` rows of `points`."""
    return points[np.random.default_rng(0).permutation(len(points))[:max_rows]]


def assign_clusters(features: pd.DataFrame, scores: Sequence[LinearScore]) -> np.ndarray:
    """Return the index of the highest of `scores` for each row of `features`. A missing feature counts as 0."""
    coefficients = pd.DataFrame([score.coefficients for score in scores]).reindex(columns=features.columns).fillna(0)
    return (features.to_numpy() @ coefficients.to_numpy().T + [score.intercept for score in scores]).argmax(axis=1)


def _build_scores(space: ClusterSpace, coefficients: np.ndarray, intercepts: np.ndarray) -> list[LinearScore]:
    """`coefficients` has a row per cluster, and applies to the weighted points of `space`."""
    return [
        LinearScore(coefficients=dict(zip(map(str, space.features), row.tolist(), strict=True)), intercept=intercept)
        for row, intercept in zip(coefficients * space.weights, intercepts.tolist(), strict=True)
    ]


def fit_centroid_scores(space: ClusterSpace, labels: np.ndarray) -> list[LinearScore]:
    """Return a score per distinct value of `labels`, in sorted order, that is highest for the nearest centroid."""
    points = space.points
    centroids = np.array([points[labels == label].mean(axis=0, dtype=float) for label in np.unique(labels)])
    return _build_scores(space, 2 * centroids, -(centroids**2).sum(axis=1))


def fit_classifier_scores(space: ClusterSpace, labels: np.ndarray) -> list[LinearScore]:
    """Like `fit_centroid_scores`, by logistic regression: for clusters that were found in another space."""
    from sklearn.linear_model import LogisticRegression

    first_rows = np.unique(labels, return_index=True)[1]
    if len(first_rows) < 3:
        return fit_centroid_scores(space, labels)
    rows = np.union1d(first_rows, sample_rows(np.arange(len(labels)), MAX_CLASSIFIER_ROWS))
    center = space.points.mean(axis=0)
    model = LogisticRegression(max_iter=1000).fit(space.points[rows] - center, labels[rows])
    return _build_scores(space, model.coef_, model.intercept_ - model.coef_ @ center)
