"""Features of customers, items and customer-item pairs at a cutoff (Purchase Intention, eqs. 1 to 4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from core.intent.event_log import CART, FAVORITE, PURCHASE, SHOPPING_EVENTS, VIEW, EventLog

TIME_STEP_COUNT = 16
LOOKBACK_WINDOWS = np.array([0.25, 1, 4])
"""Window lengths, in multiples of the forecast horizon."""
INTEREST_WEIGHTS = np.array([1.0, 3.0, 5.0, 3.0, 1.0])
"""Weights of view, favorite, cart, purchase and other events, for candidate generation and the baseline."""
CANDIDATES_PER_CUSTOMER, MAX_CANDIDATES = 50, 400_000
BEST_SELLER_COUNT = 5


@dataclass(frozen=True)
class EstimatorInputs:
    """Model inputs with one row per customer, or per customer-item pair."""

    customer: np.ndarray
    features: np.ndarray
    time_series: np.ndarray
    """Rows × behaviors × recent time steps, oldest first."""
    embeddings: np.ndarray
    """Journey embeddings. Has no columns for pairs."""

    def __len__(self) -> int:
        return len(self.customer)

    def __getitem__(self, rows: np.ndarray) -> EstimatorInputs:
        return EstimatorInputs(*(values[rows] for values in vars(self).values()))

    @classmethod
    def concatenate(cls, batches: list[EstimatorInputs]) -> EstimatorInputs:
        """Return the rows of all `batches`, in order."""
        return cls(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))


def _mark_first_occurrences(*keys: np.ndarray) -> np.ndarray:
    """Return a mask of the rows where a combination of the integer `keys` first occurs."""
    combined = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        combined = combined * (np.ptp(key) + 1 if len(key) else 1) + key
    return ~pd.Index(combined).duplicated()


class GroupedEvents:
    """Events assigned to `group_count` groups. Events with a negative `group` are dropped; `age` is in days."""

    def __init__(
        self, group: np.ndarray, group_count: int, event_type: np.ndarray, event_type_count: int, age: np.ndarray
    ) -> None:
        has_group = group >= 0
        self.group, self.event_type, self.age = group[has_group].astype(np.int64), event_type[has_group], age[has_group]
        self.group_count, self.event_type_count = group_count, event_type_count

    def count_events(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return event counts, or sums of `weights`, as groups × event types."""
        counts = np.bincount(
            self.group * self.event_type_count + self.event_type, weights, self.group_count * self.event_type_count
        )
        return counts.reshape(self.group_count, self.event_type_count).astype(np.float32)

    def count_recent_events(self, max_age_days: float) -> np.ndarray:
        """Return the counts of events at most `max_age_days` old, as groups × event types."""
        return self.count_events(self.age <= max_age_days)

    def compute_decayed_counts(self, half_life: float) -> np.ndarray:
        """Return counts decayed exponentially with `half_life` in days, as groups × event types."""
        return self.count_events(np.exp2(-self.age / half_life))

    def compute_latest_ages(self) -> np.ndarray:
        """Return the age of the latest event as groups × event types; infinite where there is none."""
        ages = np.full(self.group_count * self.event_type_count, np.inf)
        np.minimum.at(ages, self.group * self.event_type_count + self.event_type, self.age)
        return ages.reshape(self.group_count, self.event_type_count)

    def count_active_days(self, half_life: float) -> np.ndarray:
        """Return each group's number of active days, decayed with `half_life`.

        There is one column per event type, and a last column for any type.
        """
        day, weight = np.ceil(self.age).astype(int), np.exp2(-self.age / half_life)
        any_type_days = np.bincount(self.group, weight * _mark_first_occurrences(self.group, day), self.group_count)
        return np.c_[
            self.count_events(weight * _mark_first_occurrences(self.group, self.event_type, day)), any_type_days
        ]

    def build_time_series(self, days_per_step: int) -> np.ndarray:
        """Return log(1 + count) as groups × event types × time steps of `days_per_step` days, oldest first."""
        step = TIME_STEP_COUNT - np.ceil(self.age / days_per_step).astype(int)
        flat_index = ((self.group * self.event_type_count + self.event_type) * TIME_STEP_COUNT + step)[step >= 0]
        counts = np.zeros(self.group_count * self.event_type_count * TIME_STEP_COUNT, np.float32)
        np.add.at(counts, flat_index, 1)
        return np.log1p(counts).reshape(self.group_count, self.event_type_count, TIME_STEP_COUNT)


class IntentFeatures:
    """Feature builder for `log` at `cutoff`.

    It retains only earlier events, so later ones cannot leak into a feature.
    """

    def __init__(self, log: EventLog, cutoff: int, horizon_days: int) -> None:
        self.history, self.cutoff, self.horizon_days = log.truncate_at(cutoff), cutoff, horizon_days
        self.age = cutoff - self.history.time
        self._shopping_event_type = np.minimum(self.history.event_type, len(SHOPPING_EVENTS))
        self._days_per_step = -(-horizon_days // 7)

    def group_by_customer(self, customers: np.ndarray) -> GroupedEvents:
        """Return the events of `customers`, with one group per customer in that order."""
        history = self.history
        return GroupedEvents(
            pd.Index(customers).get_indexer(history.customer),
            len(customers),
            history.event_type,
            len(history.event_types),
            self.age,
        )

    def _group_events(self, group: np.ndarray, group_count: int) -> GroupedEvents:
        return GroupedEvents(group, group_count, self._shopping_event_type, len(SHOPPING_EVENTS) + 1, self.age)

    def _compute_recency(self, ages: np.ndarray) -> np.ndarray:
        return 1 / np.sqrt(1 + 4 * ages / self.horizon_days)

    def build_count_features(self, customers: np.ndarray) -> np.ndarray:
        """Return the basic features of the behavior sequences article for `customers`.

        These are counts per event type and overall recency, with no information on event order.
        """
        groups = self.group_by_customer(customers)
        counts = [
            groups.count_recent_events(window_days) for window_days in (*LOOKBACK_WINDOWS * self.horizon_days, np.inf)
        ]
        return np.c_[
            np.log1p(np.hstack(counts)), self._compute_recency(groups.compute_latest_ages().min(axis=1))
        ].astype(np.float32)

    def score_activity(self, customers: np.ndarray) -> np.ndarray:
        """Return the baseline score of `customers`: the log of their decayed count of customer-initiated events."""
        return np.log1p(
            self.group_by_customer(customers).compute_decayed_counts(self.horizon_days)
            @ self.history.is_customer_initiated
        )

    def score_interest(self, keys: np.ndarray) -> np.ndarray:
        """Return the baseline score of the pairs in `keys`: the log of their weighted, decayed event count."""
        return np.log1p(self._pair_statistics["interest"].reindex(keys, fill_value=0).to_numpy())

    @cached_property
    def _pair_statistics(self) -> pd.DataFrame:
        """Per observed pair: `interest`, `purchase_days`, `revisit_recency` and `open_cart_recency`."""
        pair, keys = pd.factorize(self.history.pair_key, sort=True)
        groups = self._group_events(pair, len(keys))
        latest_ages = groups.compute_latest_ages()
        older_counts = 0.1 * groups.compute_decayed_counts(4 * self.horizon_days)
        counts = groups.compute_decayed_counts(self.horizon_days) + older_counts
        interest = np.sqrt(counts) @ INTEREST_WEIGHTS
        columns = {
            "interest": interest,
            "purchase_days": (active_days := groups.count_active_days(np.inf))[:, PURCHASE],
            "revisit_recency": (active_days[:, -1] > 1) * self._compute_recency(latest_ages.min(axis=1)),
            "open_cart_recency": self._compute_recency(
                np.where(latest_ages[:, CART] < latest_ages[:, PURCHASE], latest_ages[:, CART], np.inf)
            ),
        }
        return pd.DataFrame(columns, keys)[keys >= 0]

    @cached_property
    def _conversion_features(self) -> list[np.ndarray]:
        """Two arrays, for customers and for items, with log reach, conversion lift, repurchase lift and open carts."""
        pairs, features = self._pair_statistics, []
        purchase_days = pairs["purchase_days"].to_numpy()
        entity_indices = np.divmod(pairs.index.to_numpy(), max(len(self.history.items), 1))
        for entity_index, entity_ids in zip(entity_indices, (self.history.customers, self.history.items), strict=True):
            pair_count, purchase_count, repurchase_count, open_carts = (
                np.bincount(entity_index, weights, len(entity_ids))
                for weights in (None, purchase_days > 0, purchase_days > 1, pairs["open_cart_recency"])
            )
            mean_conversion_rate = (purchase_count.sum() + 1) / (pair_count.sum() + 2)
            mean_repurchase_rate = (repurchase_count.sum() + 1) / (purchase_count.sum() + 2)
            conversion_lift = (purchase_count + 2) / (pair_count * mean_conversion_rate + 2)
            repurchase_lift = (repurchase_count + 1) / (purchase_count * mean_repurchase_rate + 1)
            features.append(
                np.log(
                    np.c_[
                        (pair_count + 1) / (pair_count.mean() + 1) if len(pair_count) else pair_count,
                        conversion_lift,
                        repurchase_lift,
                        1 + open_carts,
                    ]
                )
            )
        return features

    def _build_interest_features(self) -> np.ndarray:
        """Return per customer: maximum interest, revisited items, and the items' conversion and repurchase lift."""
        pairs, customer_count = self._pair_statistics, len(self.history.customers)
        customer, item = np.divmod(pairs.index.to_numpy(), max(len(self.history.items), 1))
        interest, max_interest = pairs["interest"].to_numpy(), np.zeros(customer_count)
        np.maximum.at(max_interest, customer, interest)
        total_interest = np.bincount(customer, interest, customer_count) + 3
        item_lifts = [
            np.bincount(customer, interest * self._conversion_features[1][item, column], customer_count)
            / total_interest
            for column in (1, 2)
        ]
        return np.column_stack(
            [
                np.log1p(max_interest),
                np.log1p(np.bincount(customer, pairs["revisit_recency"], customer_count)),
                *item_lifts,
            ]
        )

    def build_customer_inputs(self, customers: np.ndarray, embeddings: np.ndarray | None = None) -> EstimatorInputs:
        """Return the inputs of the buyer model for `customers`, with their journey `embeddings` if given."""
        groups = self.group_by_customer(customers)
        counts = groups.count_events()
        features = np.c_[
            np.log1p(
                np.c_[
                    groups.count_recent_events(LOOKBACK_WINDOWS[0] * self.horizon_days),
                    groups.compute_decayed_counts(self.horizon_days),
                ]
            ),
            np.log1p(groups.count_active_days(LOOKBACK_WINDOWS[-1] * self.horizon_days)),
            self._compute_recency(groups.compute_latest_ages()),
            np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + 10)),
            self._conversion_features[0][customers],
            np.log1p(groups.count_active_days(self.horizon_days)[:, [CART, PURCHASE, -1]]),
            np.log1p(counts[:, PURCHASE]) - np.log1p(counts[:, PURCHASE].mean()),
            self._build_interest_features()[customers],
        ]
        embedding_columns = np.empty((len(customers), 0), np.float32) if embeddings is None else embeddings
        return EstimatorInputs(
            customers, features.astype(np.float32), groups.build_time_series(self._days_per_step), embedding_columns
        )

    def generate_candidates(self) -> np.ndarray:
        """Return the sorted keys of the pairs to score.

        These are the pairs with the highest interest, each customer's top pair, and the best sellers for every
        customer.
        """
        active_customers, item_count = self.history.list_active_customers(), len(self.history.items)
        pairs = self._pair_statistics[np.isin(self._pair_statistics.index // max(item_count, 1), active_customers)]
        if pairs.empty:
            return np.empty(0, np.int64)
        customer = pairs.index.to_numpy() // item_count
        order = np.argsort(
            -pairs["interest"].to_numpy() * np.exp(self._conversion_features[0][customer, 1]), kind="stable"
        )
        is_selected = _mark_first_occurrences(customer[order])
        is_selected[: min(CANDIDATES_PER_CUSTOMER * len(active_customers), MAX_CANDIDATES)] = True
        sales = self._group_events(self.history.item, item_count).compute_decayed_counts(self.horizon_days)[:, PURCHASE]
        best_sellers = np.argsort(-sales, kind="stable")[:BEST_SELLER_COUNT]
        return np.union1d(
            pairs.index[order[is_selected]], (active_customers[:, None] * item_count + best_sellers).ravel()
        )

    def build_pair_inputs(self, keys: np.ndarray) -> EstimatorInputs:
        """Return the inputs of the item model for the pairs in `keys`."""
        history, horizon_days = self.history, self.horizon_days
        customer, item = np.divmod(keys, len(history.items))
        groups = self._group_events(pd.Index(keys).get_indexer(history.pair_key), len(keys))
        latest_ages, decayed_counts = groups.compute_latest_ages(), groups.compute_decayed_counts(horizon_days)
        last_event_age = latest_ages.min(axis=1)
        customer_groups = self._group_events(history.customer, len(history.customers))
        sales = self._group_events(history.item, len(history.items)).compute_decayed_counts(horizon_days)
        features = np.c_[
            np.log1p(
                np.c_[
                    groups.count_recent_events(LOOKBACK_WINDOWS[0] * horizon_days),
                    decayed_counts,
                    groups.count_active_days(LOOKBACK_WINDOWS[-1] * horizon_days),
                ]
            ),
            self._compute_recency(np.c_[latest_ages, last_event_age]),
            self._pair_statistics["open_cart_recency"].reindex(keys, fill_value=0),
            self._compute_recency(
                np.where(np.floor(latest_ages[:, PURCHASE]) > np.floor(last_event_age), last_event_age, np.inf)
            ),
            np.sqrt(
                decayed_counts.sum(axis=1)
                / (customer_groups.compute_decayed_counts(horizon_days).sum(axis=1)[customer] + 1)
            ),
            np.log1p(customer_groups.count_active_days(horizon_days)[customer][:, [CART, PURCHASE, -1]]),
            self._conversion_features[0][customer],
            np.log1p(sales[item][:, [VIEW, FAVORITE, CART, PURCHASE]]),
            self._conversion_features[1][item],
            self._build_category_features(customer, item, last_event_age),
            # Interaction: a past purchase weighs more where the customer or the item has a high repurchase rate.
            np.isfinite(latest_ages[:, [PURCHASE]])
            * np.c_[self._conversion_features[0][customer, 2], self._conversion_features[1][item, 2]],
            np.c_[np.isinf(last_event_age), np.isfinite(latest_ages[:, PURCHASE])],
            np.log1p(groups.count_active_days(horizon_days)[:, -1])
            / (1 + np.log1p(customer_groups.count_active_days(horizon_days)[customer, -1])),
        ]
        return EstimatorInputs(
            customer,
            features.astype(np.float32),
            groups.build_time_series(self._days_per_step),
            np.empty((len(keys), 0), np.float32),
        )

    def _build_category_features(
        self, customer: np.ndarray, item: np.ndarray, last_event_age: np.ndarray
    ) -> np.ndarray:
        """Return per pair: interest in the item's category, a later purchase in it, and its conversion lift."""
        history, has_category = self.history, (self.history.item >= 0) & (self.history.category >= 0)
        category, category_count = np.full(len(history.items) + 1, -1), history.category.max(initial=0) + 2
        category[history.item[has_category]] = history.category[has_category]
        event_category = category[history.item]
        key_index, keys = pd.factorize(customer * category_count + category[item])
        groups = self._group_events(
            pd.Index(keys).get_indexer(
                np.where(event_category >= 0, history.customer * category_count + event_category, -2)
            ),
            len(keys),
        )
        latest_ages = groups.compute_latest_ages()[key_index]
        totals = self._group_events(event_category, category_count).count_events()
        mean_conversion_rate = (totals[:, PURCHASE].sum() + 1) / (totals.sum() + 2)
        return np.c_[
            np.log1p(groups.compute_decayed_counts(self.horizon_days)[key_index][:, [VIEW, CART]]),
            self._compute_recency(latest_ages.min(axis=1)),
            latest_ages[:, PURCHASE] <= last_event_age,
            np.log((totals[:, PURCHASE] + 3) / (totals.sum(axis=1) * mean_conversion_rate + 3))[category[item]],
        ]
