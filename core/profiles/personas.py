"""Clusters customers by their purchase mix."""

import numpy as np
import pandas as pd

from core.errors import InsufficientDataError
from core.ml.clusters import ClusterSpace, sample_rows
from core.profiles.persona_names import MIN_BUYER_SHARE, format_trait, load_aspect_titles
from core.profiles.scores import normalize_by_row_total, rank_lifts

PERSONA_COUNTS = range(2, 11)
CANDIDATE_COUNTS = range(3, 9)
MIN_CUSTOMERS_PER_PERSONA = 3
MIN_PERSONA_SHARE = 0.02
FIT_SAMPLE_SIZE = 10_000
SILHOUETTE_SAMPLE_SIZE = 1_500
LEGACY_TITLES = {"Shop": "Browsers"}
NO_PERSONA = "No persona"
INSUFFICIENT_VARIETY_MESSAGE = (
    f"Personas need at least {2 * MIN_CUSTOMERS_PER_PERSONA} customers who buy different things. "
    "Import more sales, or label more of them."
)


def build_persona_space(purchases: pd.DataFrame) -> ClusterSpace:
    """Return the square roots of each row's shares of `purchases`, with weights that standardize them.

    Shares remove purchase volume, which would only reproduce the spend groups. Standardization keeps common aspects
    from dominating. The lower bound on the standard deviation keeps a few buyers of a rare aspect from forming a
    persona. Every row needs a purchase. Raises `InsufficientDataError` if there are too few rows.
    """
    if len(purchases) < 2 * MIN_CUSTOMERS_PER_PERSONA:
        raise InsufficientDataError(INSUFFICIENT_VARIETY_MESSAGE)
    counts = purchases.to_numpy()
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True), dtype=np.float32)
    std = roots.std(axis=0)
    return ClusterSpace(pd.DataFrame(roots, columns=purchases.columns), 1 / np.maximum(std, max(std.max() / 3, 0.01)))


def cluster_personas(
    purchases: pd.DataFrame, persona_count: int | None = None, *, is_legacy: bool = False
) -> np.ndarray:
    """Return the cluster of each row of `purchases`, numbered by descending size; -1 for rows without purchases.

    If `persona_count` is None, the count with the highest silhouette score is used, preferring counts that give
    every cluster `MIN_PERSONA_SHARE` of the rows, and that leave no mixed majority. `is_legacy` omits both
    preferences, as earlier releases did. Raises if too few customers differ.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    has_purchases = purchases.to_numpy().any(axis=1)
    points = build_persona_space(purchases[has_purchases]).points
    sample = sample_rows(points, FIT_SAMPLE_SIZE)
    silhouette_sample = sample[:SILHOUETTE_SAMPLE_SIZE]
    max_count = min(len(np.unique(sample.round(4), axis=0)), len(sample) // MIN_CUSTOMERS_PER_PERSONA)
    if max_count < 2:
        raise InsufficientDataError(INSUFFICIENT_VARIETY_MESSAGE)
    counts = sorted(
        {
            min(candidate_count, max_count)
            for candidate_count in ([persona_count] if persona_count else CANDIDATE_COUNTS)
        }
    )
    models = [KMeans(candidate_count, n_init=4, random_state=0).fit(sample) for candidate_count in counts]
    if not is_legacy:
        min_size = MIN_PERSONA_SHARE * len(sample)
        models = [model for model in models if not _has_mixed_majority(sample, model.labels_)] or models
        models = [model for model in models if np.bincount(model.labels_).min() >= min_size] or models
    distances = pairwise_distances(silhouette_sample)

    def compute_silhouette(model: KMeans) -> float:
        labels = model.labels_[: len(silhouette_sample)]
        return silhouette_score(distances, labels, metric="precomputed") if np.ptp(labels) else -1.0

    assignments = max(models, key=compute_silhouette).predict(points)
    clusters = np.full(len(purchases), -1)
    clusters[has_purchases] = np.argsort(np.argsort(-np.bincount(assignments), kind="stable"))[assignments]
    return clusters


def _has_mixed_majority(points: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether most `points` are in one cluster of `labels` whose members have no common purchase."""
    is_member = labels == np.bincount(labels).argmax()
    return bool(is_member.mean() > 0.5 and (points[is_member] > 0).mean(axis=0).max() < MIN_BUYER_SHARE)


def compute_persona_traits(purchases: pd.DataFrame, clusters: np.ndarray) -> list[pd.Series]:
    """Return, for each of `clusters`, the lifts of the columns of `purchases` where its share is above average."""
    shares = normalize_by_row_total(purchases)
    mean_shares = shares.mean()
    return [
        rank_lifts(cluster_shares, mean_shares)
        for _, cluster_shares in shares.groupby(clusters).mean().loc[0:].iterrows()
    ]


def build_legacy_persona_names(traits: list[pd.Series], *, by_aspect: bool) -> list[str]:
    """Return the name that earlier releases gave to each cluster with `traits`. Their audiences store these names.

    `by_aspect` indicates that the traits are life aspects, which have predefined names.
    """
    titles = load_aspect_titles() | LEGACY_TITLES if by_aspect else {}
    names: list[str] = []
    for lifts in traits:
        trait_names = list(map(format_trait, lifts.index))
        title = titles.get(trait_names[0], f"{trait_names[0]} buyers") if trait_names else "All-rounders"
        candidates = [
            title,
            *(f"{title} (and {trait_name})" for trait_name in trait_names[1:]),
            f"{title} {len(names) + 1}",
        ]
        names.append(next(candidate for candidate in candidates if candidate not in names))
    return names
