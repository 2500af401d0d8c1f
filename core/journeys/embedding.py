"""Analysis of journey embeddings: 2-D projection, lookalike scoring and anomaly detection."""

import numpy as np
import pandas as pd

from core.intent.event_log import EventLog
from core.intent.sequences import EventSequences
from core.ml.clusters import sample_rows

EMBEDDING_DIMENSIONS = 16
LANDMARK_COUNT = 500
MAX_LOOKALIKE_SAMPLE = 2000
CLUSTER_COUNT = 6
MAX_FIT_ROWS = 20_000
SUMMARY_LENGTHS = (1, 4, 16, 32)
ANOMALY_THRESHOLD = 4
"""Minimum anomaly score, in robust standard deviations."""
RAPID_EVENT_SECONDS = 2
LEGACY_CLUSTER_NAMES = {
    "view": "Browsers",
    "favourite": "Wish-listers",
    "cart": "Basket fillers",
    "purchase": "Buyers",
    "sent": "Email ignorers",
    "open": "Email openers",
    "click": "Email clickers",
    "unsubscribe": "Unsubscribers",
    "coupon": "Coupon holders",
    "sample": "Sample takers",
}


def reduce_dimensions(embeddings: np.ndarray) -> np.ndarray:
    """Standardize the columns of `embeddings` and return the first `EMBEDDING_DIMENSIONS` principal components."""
    sample = sample_rows(embeddings, MAX_FIT_ROWS)
    center, std = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    components = np.linalg.eigh(np.cov((sample - center) / std, rowvar=False))[1][:, ::-1][:, :EMBEDDING_DIMENSIONS]
    return ((embeddings - center) / std @ components).astype(np.float32)


def project_tsne(points: np.ndarray) -> np.ndarray:
    """Return 2-D coordinates for `points`.

    t-SNE is fitted on a sample of landmarks, and each point is interpolated from its three nearest landmarks.
    """
    from sklearn.manifold import TSNE
    from sklearn.neighbors import KNeighborsRegressor

    landmarks = np.unique(sample_rows(points, LANDMARK_COUNT), axis=0)
    if len(landmarks) < 10:
        return points[:, :2]
    landmark_coordinates = TSNE(perplexity=min(30, len(landmarks) / 4), max_iter=350, random_state=0).fit_transform(
        landmarks
    )
    return KNeighborsRegressor(3, weights="distance").fit(landmarks, landmark_coordinates).predict(points)


def is_inside_polygon(points: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Return a mask of the 2-D `points` inside the polygon with `vertices`, by the even-odd rule."""
    (x, y), is_inside = points.T, np.zeros(len(points), bool)
    for (x1, y1), (x2, y2) in zip(vertices, np.roll(vertices, 1, axis=0), strict=True):
        if y1 != y2:
            is_inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return is_inside


def name_legacy_clusters(points: np.ndarray, sequences: EventSequences, event_types: list[str]) -> np.ndarray:
    """Return the cluster name that earlier releases gave to each of `points`. Their audiences store these names.

    A cluster is named after the entry of `event_types` that is most over-represented in its `sequences`.
    """
    from sklearn.cluster import KMeans

    sample = sample_rows(points, MAX_FIT_ROWS)
    cluster_index = (
        KMeans(min(CLUSTER_COUNT, len(np.unique(sample, axis=0))), n_init=3, random_state=0).fit(sample).predict(points)
    )
    counts = pd.DataFrame({name: (sequences.event_type == index).sum(axis=1) for index, name in enumerate(event_types)})
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    excess_shares = (shares.groupby(cluster_index).mean() - shares.mean()) / np.sqrt(shares.mean() + 0.01)
    mean_event_count, mean_inactivity = (
        pd.Series(values).groupby(cluster_index).mean() for values in (counts.sum(axis=1), sequences.gap[:, -1])
    )
    names = excess_shares.idxmax(axis=1).map(
        lambda event_type: LEGACY_CLUSTER_NAMES.get(event_type, f"Mostly {event_type}")
    )
    for statistic, (low_label, high_label) in (
        (mean_event_count, ("light", "heavy")),
        (mean_inactivity, ("recent", "gone quiet")),
    ):
        qualifier = np.where(statistic > statistic.groupby(names).transform("median"), high_label, low_label)
        names = names.mask(names.duplicated(keep=False), names + ", " + qualifier)
    names = names.mask(names.duplicated(), names + " " + (names.groupby(names).cumcount() + 1).astype("str"))
    return names[cluster_index].to_numpy()


def summarize_sequences(sequences: EventSequences, event_types: list[str]) -> pd.DataFrame:
    """Return statistics of `sequences` that approximate their embeddings without a model."""
    statistics = {}
    for length in SUMMARY_LENGTHS:
        recent_types = sequences.event_type[:, -length:]
        statistics[f"gap in last {length}"] = sequences.gap[:, -length:].mean(axis=1)
        for index, name in enumerate(["padding", *event_types], -1):
            statistics[f"{name} in last {length}"] = (recent_types == index).mean(axis=1)
    return pd.DataFrame(statistics)


def score_lookalikes(points: np.ndarray, in_group: np.ndarray) -> np.ndarray:
    """Return, for each of `points`, the share of its nearest neighbors where `in_group` is true.

    The share is rescaled to a 50% prior, so it does not depend on the group's size.
    """
    from sklearn.neighbors import KNeighborsRegressor

    positives, negatives = (sample_rows(points[mask], MAX_LOOKALIKE_SAMPLE) for mask in (in_group, ~in_group))
    labels = np.r_[np.ones(len(positives)), np.zeros(len(negatives))]
    neighbor_count = int(np.clip(len(labels) // 20, 1, 50))
    share = KNeighborsRegressor(neighbor_count).fit(np.r_[positives, negatives], labels).predict(points)
    return share * len(negatives) / (share * len(negatives) + (1 - share) * len(positives))


def detect_anomalies(log: EventLog, customers: np.ndarray, reconstruction_error: np.ndarray) -> pd.DataFrame:
    """Return the `customers` who are outliers in daily event count, event rate or `reconstruction_error`.

    `customers` indexes `log.customers`. Columns: `customer_id`, `events`, `reason` and `oddness` (the anomaly score,
    descending).
    """
    customer_events = log[log.is_customer_initiated[log.event_type] & ~log.from_transactions]
    seconds = np.diff(customer_events.time, prepend=-np.inf) * 86400
    # Timestamps without a time of day carry no information on the event rate.
    is_rapid = (
        (seconds >= 0)
        & (seconds < RAPID_EVENT_SECONDS)
        & (customer_events.time % 1 > 0)
        & (np.diff(customer_events.customer, prepend=-1) == 0)
    )
    events = pd.DataFrame(
        {"customer": customer_events.customer, "day": customer_events.time.astype(int), "is_rapid": is_rapid}
    )
    rapid_statistics = events.groupby("customer")["is_rapid"].agg(["size", "mean"]).reindex(customers, fill_value=0)
    max_daily_events = (
        events.groupby(["customer", "day"]).size().groupby("customer").max().reindex(customers, fill_value=0)
    )

    def compute_robust_z_scores(values: np.ndarray, min_scale: float) -> np.ndarray:
        median, upper_quantile = np.quantile(values, [0.5, 0.84])
        return (values - median) / max(upper_quantile - median, min_scale)

    anomaly_scores = np.c_[
        compute_robust_z_scores(np.log1p(max_daily_events.to_numpy()), 0.5),
        compute_robust_z_scores(rapid_statistics["mean"].to_numpy(), 0.1) * (rapid_statistics["size"] >= 30),
        compute_robust_z_scores(reconstruction_error, 0.01),
    ]
    reasons = [
        max_daily_events.astype("str") + " events in one day",
        (100 * rapid_statistics["mean"]).round().astype(int).astype("str")
        + f"% of events under {RAPID_EVENT_SECONDS} seconds apart",
        "An order of events unlike anyone else's",
    ]
    table = pd.DataFrame(
        {
            "customer_id": log.customers[customers],
            "events": rapid_statistics["size"].to_numpy(),
            "reason": np.choose(anomaly_scores.argmax(axis=1), [np.asarray(reason, object) for reason in reasons]),
            "oddness": anomaly_scores.max(axis=1).round(1),
        }
    )
    return table[table["oddness"] >= ANOMALY_THRESHOLD].sort_values(
        "oddness", ascending=False, kind="stable", ignore_index=True
    )
