"""Backtesting on one past window: candidates generated at its start, and the purchases within it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from core.defaults import LIST_LENGTH
from core.evaluation.evaluators import evaluate_ranking
from core.evaluation.metrics import find_hits
from core.evaluation.result import EvaluationResult
from core.evaluation.windows import TimeSplit, Window, split_by_time
from core.ml.influence import compute_limit_weights, compute_outlier_limit
from core.recommendation.candidates import CandidateGenerator
from core.recommendation.interactions import Interactions
from core.recommendation.purchase_calibration import PurchaseCalibrator, build_activity_features
from core.recommendation.rankers import (
    METHOD_LABELS,
    Ranker,
    RankingMethod,
    rank_by_kind,
    select_top_items,
    split_by_kind,
)

CALIBRATION_DEPTH = 20
MAX_CUSTOMERS = 4000
MIN_HIT_LIMIT = 2
EVALUATION_TITLES = {False: "All items", True: "New to the customer"}


def split_interactions(interactions: Interactions, horizon_days: int, max_train_windows: int) -> TimeSplit:
    """Return a split of `interactions` into a test window and up to `max_train_windows`, of up to `horizon_days`."""
    return split_by_time(
        interactions.start_date, interactions.get_date(interactions.end_day - 1), horizon_days, max_train_windows
    )


class Backtest:
    """Candidates and labels of a random sample of customers for one window."""

    def __init__(
        self,
        interactions: Interactions,
        window: Window,
        seed: int = 0,
        max_customers: int = MAX_CUSTOMERS,
        buyers_only: bool = False,
    ) -> None:
        """Sample up to `max_customers` using `seed`; with `buyers_only`, only those who bought in `window`.

        Where buyers are rare, they are oversampled to up to half of the sample.
        """
        start_day = interactions.get_day_index(window.start)
        self.window, self.seed = window, seed
        self.generator = CandidateGenerator(interactions.truncate_before(start_day), window.days, seed=seed)
        purchased_pairs = interactions.get_purchased_pairs(start_day, window.days)
        is_buyer = np.bincount(purchased_pairs["customer"], minlength=self.generator.interactions.customer_count) > 0
        eligible_customers = np.flatnonzero(is_buyer | (not buyers_only))
        shuffled = np.random.default_rng([seed, start_day]).permutation(eligible_customers)
        buyers, others = shuffled[is_buyer[shuffled]], shuffled[~is_buyer[shuffled]]
        buyer_count = min(max(int(is_buyer[shuffled[:max_customers]].sum()), max_customers // 2), len(buyers))
        other_count = min(max_customers - buyer_count, len(others))
        self.customers = np.sort(np.r_[buyers[:buyer_count], others[:other_count]])
        self._sample_weights = np.ones(len(is_buyer))
        """Each customer's inverse sampling rate, relative to a buyer's."""
        if buyer_count and other_count:
            self._sample_weights[others] = len(others) / other_count * buyer_count / len(buyers)
        self.purchased_pairs = purchased_pairs[purchased_pairs["customer"].isin(self.customers)]
        self._candidate_cache: dict[RankingMethod, pd.DataFrame] = {}

    def get_candidates(self, method: RankingMethod) -> pd.DataFrame:
        """Return the sampled customers' candidates for `method`. The result is cached."""
        if method not in self._candidate_cache:
            blocks = self.generator.generate_candidates(
                Ranker(method).get_candidate_config(CALIBRATION_DEPTH), self.customers
            )
            self._candidate_cache[method] = pd.concat(blocks, ignore_index=True)
        return self._candidate_cache[method]

    def restrict_customers(self, customers: np.ndarray) -> None:
        """Reduce the sample to `customers`, in place."""
        self.customers = np.sort(customers)
        self.purchased_pairs = self.purchased_pairs[self.purchased_pairs["customer"].isin(customers)]
        self._candidate_cache = {
            method: rows[rows["customer"].isin(customers)] for method, rows in self._candidate_cache.items()
        }

    def get_labels(self, pairs: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows of `pairs` that were bought in the window."""
        return self.generator.interactions.match_pairs(pairs, self.purchased_pairs)

    def compute_scores(self, ranker: Ranker) -> np.ndarray:
        """Return the uncalibrated scores of `ranker` for its candidates."""
        return ranker.compute_scores(self.generator, self.get_candidates(ranker.method))

    def calibrate_ranker(self, ranker: Ranker, scores: np.ndarray) -> Ranker:
        """Return `ranker` with calibrators fitted to `scores` in this window, on the top `CALIBRATION_DEPTH` ranks."""
        candidates = self.get_candidates(ranker.method)
        is_top_ranked = rank_by_kind(candidates, scores) < CALIBRATION_DEPTH
        candidates, scores = candidates[is_top_ranked], scores[is_top_ranked]
        customer, labels = candidates["customer"].to_numpy(), self.get_labels(candidates)
        activity, calibrators = build_activity_features(self.generator.feature_builder, customer), {}
        for kind, rows in split_by_kind(candidates):
            # A customer who bought nearly every candidate would otherwise raise everyone's probabilities.
            hit_counts = np.bincount(customer[rows], labels[rows], len(self._sample_weights))
            hit_limit = compute_outlier_limit(hit_counts, factor=1, minimum=MIN_HIT_LIMIT)
            weights = (self._sample_weights * compute_limit_weights(hit_counts, hit_limit))[customer[rows]]
            calibrators[kind] = PurchaseCalibrator.fit(
                scores[rows], activity[rows], labels[rows], self.window.days, weights
            )
        return replace(ranker, calibrators=calibrators)

    def score_candidates(self, ranker: Ranker, scores: np.ndarray) -> pd.DataFrame:
        """Return the candidates of `ranker` with the `probability` and `order` derived from `scores`."""
        return ranker.score_candidates(self.generator, self.get_candidates(ranker.method), scores)

    def evaluate_lists(
        self,
        predictions: pd.DataFrame,
        baseline_predictions: pd.DataFrame,
        baseline_method: RankingMethod,
        new_only: bool,
    ) -> EvaluationResult:
        """Return the evaluation of `predictions` against the `baseline_predictions` of `baseline_method`.

        Both come from `score_candidates`. With `new_only`, only items new to the customer count.
        """
        purchased_pairs = self.purchased_pairs[self.purchased_pairs["new"]] if new_only else self.purchased_pairs
        purchase_rows = np.searchsorted(self.customers, purchased_pairs["customer"])
        (items, probabilities), (baseline_items, _) = (
            self._build_list_arrays(scored, new_only) for scored in (predictions, baseline_predictions)
        )
        hits, relevant_counts = find_hits(items, purchase_rows, purchased_pairs["item"])
        return evaluate_ranking(
            EVALUATION_TITLES[new_only] + ("" if baseline_method == "best sellers" else ", against history"),
            self.window,
            model=hits,
            baseline=find_hits(baseline_items, purchase_rows, purchased_pairs["item"])[0],
            relevant_counts=relevant_counts,
            baseline_name=METHOD_LABELS[baseline_method],
            probabilities=probabilities,
            sample_weights=self._sample_weights[self.customers],
            purchase_phrase="tried something new" if new_only else "came back",
            seed=self.seed,
        )

    @cached_property
    def _list_shape(self) -> tuple[int, int]:
        return len(self.customers), min(LIST_LENGTH, self.generator.interactions.item_count)

    def _build_list_arrays(self, scored: pd.DataFrame, new_only: bool) -> tuple[np.ndarray, np.ndarray]:
        top_items = select_top_items(scored, LIST_LENGTH, new_only)
        cells = np.searchsorted(self.customers, top_items["customer"]), top_items["rank"].to_numpy() - 1
        items, probabilities = np.full(self._list_shape, -1), np.full(self._list_shape, np.nan)
        items[cells], probabilities[cells] = top_items["item"], top_items["probability"]
        return items, probabilities
