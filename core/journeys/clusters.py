"""Clusters of journeys, described and named by what their members have done in absolute terms."""

import itertools

import numpy as np
import pandas as pd

from core.intent.event_log import OTHER_EVENT, PURCHASE, EventLog
from core.journeys.embedding import CLUSTER_COUNT, MAX_FIT_ROWS
from core.ml.clusters import ClusterSpace, sample_rows

MIN_TRUE_SHARE = 0.8
"""Each part of a cluster's name is true of at least this share of its members. Whether they bought is true of all."""
ACTION_NAMES = {
    "cart": ("Basket fillers", "use the basket"),
    "favourite": ("Wish-listers", "save favourites"),
    "unsubscribe": ("Unsubscribers", "unsubscribed"),
    "click": ("Email clickers", "click emails"),
    "view": ("Browsers", "browse"),
    "open": ("Email openers", "open emails"),
    "sent": ("Email recipients", "get emails"),
}
"""By descending purchase intent: the noun for non-buyers who have this event, and the phrase for anyone."""
DAY_THRESHOLDS = (3, 7, 14, 30, 60, 90, 180, 365)
EVENT_THRESHOLDS = (2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
FEATURE_WEIGHTS = {"bought": 20.0, "bought again": 2.0, "log events": 0.8, "log inactive days": 0.7}
"""Buyers and non-buyers are so far apart that no cluster has both. Other features have the weight 1."""
CLUSTER_EMBEDDING_WEIGHT, LOOKALIKE_EMBEDDING_WEIGHT = 0.5, 1.0


def summarize_behavior(log: EventLog, cutoff: int, customers: np.ndarray) -> pd.DataFrame:
    """Return what each of `customers` did in `log` before `cutoff`.

    `purchase_days` counts days with a purchase, `events` their own events, and `inactive_days` the whole days since the
    last of those. `has TYPE` tells whether they have an event of that type.
    """
    log = log[log.time < cutoff]
    events = pd.DataFrame({"customer": log.customer, "day": np.floor(log.time)})
    own_days = events[log.is_customer_initiated[log.event_type]].groupby("customer")["day"]
    last_day = own_days.max().reindex(customers).fillna(events.groupby("customer")["day"].min())
    purchase_days = events[log.event_type == PURCHASE].groupby("customer")["day"].nunique()
    return pd.DataFrame(
        {
            "purchase_days": purchase_days.reindex(customers, fill_value=0).to_numpy(),
            "events": own_days.size().reindex(customers, fill_value=0).to_numpy(),
            "inactive_days": cutoff - 1 - last_day.to_numpy(),
            **{
                f"has {event_type}": np.isin(customers, log.customer[log.event_type == index])
                for index, event_type in enumerate(log.event_types)
                if index != PURCHASE and event_type != OTHER_EVENT
            },
        }
    )


def build_behavior_space(behavior: pd.DataFrame) -> ClusterSpace:
    """Return the features of `behavior` (from `summarize_behavior`), which do not depend on a model."""
    features = pd.DataFrame(
        {
            "bought": behavior["purchase_days"] > 0,
            "bought again": behavior["purchase_days"] > 1,
            "log events": np.log1p(behavior["events"]),
            "log inactive days": np.log1p(behavior["inactive_days"]),
        }
    ).join(behavior.filter(regex="^has "))
    return ClusterSpace(features.astype(float), np.array([FEATURE_WEIGHTS.get(str(name), 1) for name in features]))


def _append_embeddings(points: np.ndarray, embeddings: np.ndarray, weight: float) -> np.ndarray:
    """Return `points` with `embeddings` as further columns, whose total standard deviation is `weight`."""
    return np.c_[points, weight * embeddings / (np.sqrt(embeddings.var(axis=0).sum()) or 1)]


def build_lookalike_points(behavior: pd.DataFrame, embeddings: np.ndarray) -> np.ndarray:
    """Return coordinates from `behavior` and `embeddings` in which a non-buyer can be near a buyer."""
    space = build_behavior_space(behavior)
    points = space.features.to_numpy() * np.minimum(space.weights, 1)
    return _append_embeddings(points, embeddings, LOOKALIKE_EMBEDDING_WEIGHT)


def fit_journey_clusters(space: ClusterSpace, embeddings: np.ndarray) -> np.ndarray:
    """Return each row's cluster, by k-means on `space` and `embeddings`, for buyers and non-buyers separately."""
    from sklearn.cluster import KMeans

    has_bought = space.features["bought"].to_numpy() > 0
    points = _append_embeddings(space.points, embeddings, CLUSTER_EMBEDDING_WEIGHT)
    labels = np.zeros(len(points), int)
    for index, is_included in enumerate((has_bought, ~has_bought)):
        if is_included.any():
            sample = sample_rows(points[is_included], MAX_FIT_ROWS)
            count = CLUSTER_COUNT if is_included.all() else np.clip(round(CLUSTER_COUNT * is_included.mean()), 2, 4)
            model = KMeans(min(int(count), len(np.unique(sample, axis=0))), n_init=3, random_state=0).fit(sample)
            labels[is_included] = model.predict(points[is_included]) + index * CLUSTER_COUNT
    return labels


def propose_cluster_names(behavior: pd.DataFrame, clusters: np.ndarray) -> list[list[str]]:
    """Return the names that are true of each of `clusters`, best first, from its members' rows of `behavior`.

    The best name is the shortest that is true of the fewest people outside the cluster.
    """
    qualifiers = _evaluate_qualifiers(behavior)
    proposals = []
    for cluster in np.unique(clusters):
        is_member = clusters == cluster
        noun, has_noun = _select_noun(behavior, is_member)
        true_qualifiers = qualifiers.loc[:, qualifiers[is_member].mean() >= MIN_TRUE_SHARE]
        others = true_qualifiers[has_noun & ~is_member]
        # Rounding lets a plainer phrase, which comes first, beat one that is only slightly more exclusive.
        ranked_phrases = list((4 * others.sum() / is_member.sum()).round().sort_values(kind="stable").index)
        names = [f"{noun}, {phrase}" for phrase in ranked_phrases]
        names += [f"{noun}, {ranked_phrases[0]}, {phrase}" for phrase in ranked_phrases[1:]]
        # The noun is enough if it describes few other people.
        names.insert(0 if len(others) <= (1 - MIN_TRUE_SHARE) * is_member.sum() else len(names), noun)
        proposals.append(names)
    return proposals


def _select_noun(behavior: pd.DataFrame, is_member: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the most specific noun that is true of the rows `is_member`, and a mask of every row that it describes."""
    purchase_days = behavior["purchase_days"].to_numpy()
    if purchase_days[is_member].all():
        nouns = {"Repeat buyers": purchase_days > 1, "One-time buyers": purchase_days == 1, "Buyers": purchase_days > 0}
    elif not purchase_days[is_member].any():
        nouns = {
            f"{noun} who never bought": behavior[f"has {event_type}"].to_numpy() & (purchase_days == 0)
            for event_type, (noun, _) in ACTION_NAMES.items()
            if f"has {event_type}" in behavior
        } | {"People who never bought": purchase_days == 0}
    else:
        nouns = {"Buyers and non-buyers": np.ones(len(behavior), bool)}
    return next((noun, mask) for noun, mask in nouns.items() if mask[is_member].mean() >= MIN_TRUE_SHARE)


def _evaluate_qualifiers(behavior: pd.DataFrame) -> pd.DataFrame:
    """Return whether each phrase, a column, is true of each row of `behavior`."""
    inactive_days, events = behavior["inactive_days"], behavior["events"]
    return pd.DataFrame(
        {f"active in the last {days} days": inactive_days < days for days in DAY_THRESHOLDS}
        | {f"quiet for {days}+ days": inactive_days >= days for days in reversed(DAY_THRESHOLDS)}
        | {
            f"last active {low} to {high} days ago": inactive_days.between(low, high)
            for low, high in itertools.combinations((1, *DAY_THRESHOLDS), 2)
        }
        | {f"{count}+ actions": events >= count for count in reversed(EVENT_THRESHOLDS)}
        | {f"under {count} actions": events < count for count in EVENT_THRESHOLDS}
        | {
            phrase: behavior[f"has {event_type}"]
            for event_type, (_, phrase) in ACTION_NAMES.items()
            if f"has {event_type}" in behavior
        }
    )
