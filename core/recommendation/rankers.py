"""Three ranking methods with one interface: best sellers, recent history and gradient-boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from core.ml.boosting import TreeModel
from core.recommendation.candidates import CandidateConfig, CandidateGenerator
from core.recommendation.matrices import rank_within_groups
from core.recommendation.purchase_calibration import PurchaseCalibrator, build_activity_features, scale_probabilities

type RankingMethod = Literal["learned", "history", "best sellers"]
type CandidateKind = Literal["repeat", "new"]
CANDIDATE_KINDS: tuple[CandidateKind, CandidateKind] = ("repeat", "new")

METHOD_LABELS: dict[RankingMethod, str] = {
    "learned": "the learned model",
    "history": "recent history and similar customers",
    "best sellers": "best sellers",
}
BATCH_PAIRS = 250_000
_NEIGHBOR_WEIGHTS = {"trending": 0.3, "neighbours": 1.0, "neighbours_lately": 1.0, "similar_buyers": 0.0}
_MODEL_WEIGHTS = {"factors": 0.5, "together": 0.5, "follows": 0.5, "text": 0.2, "ridge": 1.0, "ridge_tried": 1.0}
CANDIDATE_CONFIGS: dict[RankingMethod, CandidateConfig] = {
    "learned": CandidateConfig(
        _NEIGHBOR_WEIGHTS | _MODEL_WEIGHTS | {"trending": 1.0}, max_repeat_items=50, max_new_items=70
    ),
    "history": CandidateConfig(_NEIGHBOR_WEIGHTS, max_repeat_items=30, max_new_items=20),
    "best sellers": CandidateConfig({"trending": 1.0}, max_repeat_items=2**30, max_new_items=20),
}


def split_by_kind(candidates: pd.DataFrame) -> Iterator[tuple[CandidateKind, np.ndarray]]:
    """Yield each nonempty kind ("repeat" or "new") with the positions of its rows in `candidates`."""
    is_new = candidates["pair"].to_numpy() < 0
    for kind, rows in zip(CANDIDATE_KINDS, (np.flatnonzero(~is_new), np.flatnonzero(is_new)), strict=True):
        if len(rows):
            yield kind, rows


@dataclass(frozen=True)
class Ranker:
    """Scores candidates with one `method`."""

    method: RankingMethod
    calibrators: dict[CandidateKind, PurchaseCalibrator] = field(default_factory=dict)
    """Empty when there was too little data for calibration."""
    trees: dict[CandidateKind, TreeModel] = field(default_factory=dict)
    """A kind with too few purchases for training is absent, and is scored by the history method."""
    demand_multiplier: float = 1.0
    """The demand in the forecast window, relative to the calibration window. It does not affect the order."""

    def get_candidate_config(self, depth: int) -> CandidateConfig:
        """Return the method's candidate config, with limits of at least `depth` repeat items and `depth` new items."""
        default = CANDIDATE_CONFIGS[self.method]
        return replace(
            default,
            max_repeat_items=max(default.max_repeat_items, depth),
            max_new_items=max(default.max_new_items, depth),
        )

    def compute_scores(self, generator: CandidateGenerator, candidates: pd.DataFrame) -> np.ndarray:
        """Return the uncalibrated score of each row of `candidates`, which come from `generator`."""
        if self.method == "best sellers":
            return np.log(candidates["trending"].fillna(0).to_numpy() + 1e-9)
        scores = _score_by_history(generator, candidates)
        for kind, rows in split_by_kind(candidates):
            if kind in self.trees:
                scores[rows] = self.trees[kind].predict(
                    generator.feature_builder.build_features(candidates.iloc[rows]), raw=True
                )
        return scores

    def score_candidates(
        self, generator: CandidateGenerator, candidates: pd.DataFrame, scores: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Return `candidates` from `generator` with `probability` (NaN if uncalibrated) and the sort key `order`.

        `scores` is the result of `compute_scores`, if already computed.
        """
        scores = self.compute_scores(generator, candidates) if scores is None else scores
        probability = np.full(len(candidates), np.nan)
        for kind, rows in split_by_kind(candidates):
            if kind in self.calibrators:
                activity = build_activity_features(generator.feature_builder, candidates["customer"].to_numpy()[rows])
                probability[rows] = self.calibrators[kind](scores[rows], activity, generator.horizon_days)
        rank_by_probability = len(self.calibrators) == len(CANDIDATE_KINDS)
        return candidates.filter(["customer", "item", "pair", "similar_buyers"]).assign(
            probability=scale_probabilities(probability, self.demand_multiplier),
            order=np.log(probability + 1e-30) if rank_by_probability else scores,
        )

    def predict_top_items(
        self, generator: CandidateGenerator, depth: int, customers: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Return the top `depth` repeat items and top `depth` new items from `generator` for `customers` (default:
        all).
        """
        predictions = (
            self.score_candidates(generator, block)
            for block in generator.generate_candidates(self.get_candidate_config(depth), customers)
        )
        return pd.concat(
            [block[rank_by_kind(block, block["order"].to_numpy()) < depth] for block in predictions],
            ignore_index=True,
        )

    def predict_pairs(self, generator: CandidateGenerator, customer: np.ndarray, item: np.ndarray) -> pd.DataFrame:
        """Return predictions from `generator` for the (`customer`, `item`) pairs, which must be sorted by customer."""
        batches = (slice(start, start + BATCH_PAIRS) for start in range(0, len(item), BATCH_PAIRS))
        predictions = [
            self.score_candidates(
                generator, generator.build_pair_candidates(customer[batch], item[batch], self.get_candidate_config(0))
            )
            for batch in batches
        ]
        return pd.concat(predictions, ignore_index=True)


def rank_by_kind(rows: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    """Return the 0-based rank of each of `rows` by descending `scores`, within its customer and kind."""
    return rank_within_groups(2 * rows["customer"].to_numpy() + (rows["pair"].to_numpy() < 0), scores)


def select_top_items(predictions: pd.DataFrame, list_length: int, new_only: bool = False) -> pd.DataFrame:
    """Return each customer's top `list_length` rows of `predictions`, sorted, with a 1-based `rank`.

    With `new_only`, repeat items are excluded.
    """
    rows = predictions[predictions["pair"] < 0] if new_only else predictions
    rows = rows.assign(rank=rank_within_groups(rows["customer"].to_numpy(), rows["order"].to_numpy()) + 1)
    return rows[rows["rank"] <= list_length].sort_values(["customer", "rank"], ignore_index=True)


def _score_by_history(generator: CandidateGenerator, candidates: pd.DataFrame) -> np.ndarray:
    """Return the log of the approximate recent purchase count of each item by the customer and their neighbors."""
    statistics, pair = generator.statistics, candidates["pair"].to_numpy()
    pair_purchase_counts = np.where(
        pair >= 0, (statistics.count_purchases(30)[pair] + statistics.count_purchases(180)[pair]) / 2, 0
    )
    shares = candidates[["neighbours", "neighbours_lately", "trending"]].fillna(0).to_numpy() @ [
        0.3,
        0.5,
        0.2,
    ]
    activity_scale = np.sqrt(statistics.sum_by_customer(statistics.count_purchases(90)) + 1)[
        candidates["customer"].to_numpy()
    ]
    return np.log(pair_purchase_counts + 3 * activity_scale * shares + 1e-9)
