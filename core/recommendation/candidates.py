"""Candidate generation: selects the items to score for each customer, with each source's score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from core.parallel import map_in_threads
from core.recommendation.candidate_sources import CandidateSource, build_model_sources, build_neighbor_sources
from core.recommendation.features import FeatureBuilder
from core.recommendation.interaction_statistics import MAX_CANDIDATE_ITEMS, InteractionStatistics
from core.recommendation.interactions import Interactions
from core.recommendation.matrices import (
    Matrix,
    find_top_k_columns,
    multiply_dense,
    rank_within_groups,
    split_into_blocks,
)

BATCH_CUSTOMERS = 2000


@dataclass(frozen=True)
class CandidateConfig:
    """The candidate sources and the number of candidates per customer."""

    source_weights: dict[str, float]
    """Maps each source to compute to its weight in selecting new items."""
    max_repeat_items: int
    """The maximum number of items from the customer's own purchases."""
    max_new_items: int


class CandidateGenerator:
    """Generates candidate rows: `customer`, `item`, `pair` (-1 if new to the customer) and each source's score."""

    def __init__(
        self, interactions: Interactions, horizon_days: int, available: np.ndarray | None = None, seed: int = 0
    ) -> None:
        """Prepare a forecast of `horizon_days` after `interactions`. `available` masks the recommendable items."""
        self.interactions, self.horizon_days, self._seed = interactions, horizon_days, seed
        self.statistics = InteractionStatistics(interactions)
        self.feature_builder = FeatureBuilder(self.statistics, horizon_days)
        self.available = np.ones(interactions.item_count, bool) if available is None else available
        self._item_columns: dict[str, Matrix] = {}

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each item's share of recent buyers."""
        buyers = self.statistics.count_buyers(14)
        return buyers / buyers.sum()

    def generate_candidates(
        self, config: CandidateConfig, customers: np.ndarray | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield candidates under `config`, in batches of whole customers. `customers` must be sorted; default: all."""
        customers = np.arange(self.interactions.customer_count) if customers is None else customers
        sources = {name: self._get_source(name) for name in config.source_weights if name not in self._item_columns}
        columns = map_in_threads(
            lambda source: source.get_item_columns(self.statistics.candidate_items), sources.values()
        )
        self._item_columns |= dict(zip(sources, columns, strict=True))
        for start in range(0, len(customers), BATCH_CUSTOMERS):
            batch = split_into_blocks(customers[start : start + BATCH_CUSTOMERS], MAX_CANDIDATE_ITEMS)
            yield pd.concat(map_in_threads(lambda block: self._generate_block(block, config), batch), ignore_index=True)

    def build_pair_candidates(self, customer: np.ndarray, item: np.ndarray, config: CandidateConfig) -> pd.DataFrame:
        """Return candidate rows under `config` for the (`customer`, `item`) pairs, which must be sorted by customer.

        Every item must have been sold. Source scores of items outside `statistics.candidate_items` are too costly to
        compute, unless only one item is requested.
        """
        statistics, items = self.statistics, np.unique(item)
        pair, is_candidate = statistics.find_pairs(customer, item), statistics.candidate_index[item] >= 0
        if len(items) == 1 and not is_candidate[0]:
            columns = {name: self._get_source(name).get_item_columns(items) for name in config.source_weights}
            column = np.zeros(len(item), int)
        else:
            candidate_indices = np.unique(statistics.candidate_index[item].clip(0))
            columns = {name: self._get_item_columns(name)[:, candidate_indices] for name in config.source_weights}
            column = np.where(is_candidate, np.searchsorted(candidate_indices, statistics.candidate_index[item]), -1)

        def score_block(block: np.ndarray) -> np.ndarray:
            rows = slice(*np.searchsorted(customer, [block[0], block[-1] + 1]))
            cells = np.searchsorted(block, customer[rows]), column[rows]
            return np.column_stack(
                [self._score_source(name, block, columns[name])[cells] for name in config.source_weights]
            )

        scores = np.vstack(map_in_threads(score_block, split_into_blocks(np.unique(customer), MAX_CANDIDATE_ITEMS)))
        scores[column < 0] = 0
        # Matches training, where a repeat item outside the candidate items has no source scores.
        scores[(pair >= 0) & ~is_candidate] = np.nan
        return pd.DataFrame(
            {
                "customer": customer,
                "item": item,
                "pair": pair,
                **dict(zip(config.source_weights, scores.T, strict=True)),
            }
        )

    def _get_source(self, name: str) -> CandidateSource:
        if name == "trending":
            return CandidateSource(
                lambda rows: np.ones((len(rows), 1), np.float32), lambda items: self.popularity[None, items]
            )
        return self._neighbor_sources.get(name) or self._model_sources[name]

    def _get_item_columns(self, name: str) -> Matrix:
        if name not in self._item_columns:
            self._item_columns[name] = self._get_source(name).get_item_columns(self.statistics.candidate_items)
        return self._item_columns[name]

    def _score_source(self, name: str, customers: np.ndarray, columns: Matrix) -> np.ndarray:
        return multiply_dense(self._get_source(name).get_customer_rows(customers), columns)

    def _generate_block(self, customers: np.ndarray, config: CandidateConfig) -> pd.DataFrame:
        statistics = self.statistics
        scores = {
            name: self._score_source(name, customers, self._get_item_columns(name)) for name in config.source_weights
        }
        combined_scores = np.zeros((len(customers), len(statistics.candidate_items)), np.float32)
        for name, weight in config.source_weights.items():
            if weight:
                combined_scores += scores[name] * (weight / (np.abs(scores[name].max(axis=1, keepdims=True)) + 1e-12))

        pairs = statistics.get_customer_pairs(customers)
        pair_row, pair_column = (
            np.searchsorted(customers, statistics.customer[pairs]),
            statistics.candidate_index[statistics.item[pairs]],
        )
        combined_scores[pair_row[pair_column >= 0], pair_column[pair_column >= 0]] = -np.inf
        combined_scores[:, ~self.available[statistics.candidate_items]] = -np.inf
        if (excluded := self.interactions.excluded_pairs) is not None:
            excluded = excluded[excluded["customer"].isin(customers) & (excluded["item"] < len(self.available))]
            excluded_column = statistics.candidate_index[excluded["item"]]
            excluded_row = np.searchsorted(customers, excluded["customer"])
            combined_scores[excluded_row[excluded_column >= 0], excluded_column[excluded_column >= 0]] = -np.inf
        top_columns = np.sort(find_top_k_columns(combined_scores, config.max_new_items), axis=1)
        new_row, top_index = np.nonzero(np.take_along_axis(combined_scores, top_columns, axis=1) > -np.inf)
        new_column = top_columns[new_row, top_index]

        repeat_index = np.flatnonzero(self.available[statistics.item[pairs]])
        repeat_index = repeat_index[
            rank_within_groups(pair_row[repeat_index], self._repeat_priority[pairs[repeat_index]])
            < config.max_repeat_items
        ]
        repeat_pairs = pairs[repeat_index]
        repeat_items, new_items = statistics.item[repeat_pairs], statistics.candidate_items[new_column]
        row, column = np.r_[pair_row[repeat_index], new_row], np.r_[pair_column[repeat_index], new_column]
        cell = row * len(statistics.candidate_items) + np.maximum(column, 0)
        return pd.DataFrame(
            {
                "customer": customers[row],
                "item": np.r_[repeat_items, new_items],
                "pair": np.r_[repeat_pairs, np.full(len(new_column), -1)],
                **{
                    name: np.where(column >= 0, source_scores.ravel()[cell], np.nan)
                    for name, source_scores in scores.items()
                },
            }
        )

    @cached_property
    def _repeat_priority(self) -> np.ndarray:
        """Each pair's priority, used when a customer has more than `max_repeat_items` purchased items."""
        return self.statistics.count_purchases(90) * self.popularity[self.statistics.item] ** 0.15

    @cached_property
    def _neighbor_sources(self) -> dict[str, CandidateSource]:
        return build_neighbor_sources(self.statistics)

    @cached_property
    def _model_sources(self) -> dict[str, CandidateSource]:
        return build_model_sources(self.statistics, self._seed)
