"""The recommender, the selection of its rankers, and its serialization."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from core.errors import InsufficientDataError
from core.evaluation.result import EvaluationResult
from core.ml.boosting import TreeModel
from core.ml.training import TrainedModel
from core.recommendation.backtest import Backtest, split_interactions
from core.recommendation.candidates import CandidateGenerator
from core.recommendation.interactions import Interactions
from core.recommendation.purchase_calibration import PurchaseCalibrator
from core.recommendation.rankers import (
    CANDIDATE_CONFIGS,
    CANDIDATE_KINDS,
    CandidateKind,
    Ranker,
    RankingMethod,
    split_by_kind,
)


class _StoredParameters(BaseModel):
    """The contents of `learned.json`. The field aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    all_items: RankingMethod
    new_items: RankingMethod
    calibrators: dict[RankingMethod, dict[CandidateKind, PurchaseCalibrator]] = Field(
        validation_alias="odds", serialization_alias="odds"
    )
    uncalibrated_reason: str | None = Field(default=None, validation_alias="shortfall", serialization_alias="shortfall")


@dataclass(frozen=True)
class Recommender:
    """One ranker for lists of all items and one for lists of items that are new to the customer."""

    all_items_ranker: Ranker
    new_items_ranker: Ranker
    evaluations: list[EvaluationResult] = field(default_factory=list)
    uncalibrated_reason: str | None = None
    """Why the rankers give ranks but no probabilities; None if they are calibrated."""

    def get_ranker(self, new_only: bool) -> Ranker:
        """Return the ranker for new items if `new_only`, otherwise the ranker for all items."""
        return self.new_items_ranker if new_only else self.all_items_ranker

    def scale_demand(self, multiplier: float) -> Self:
        """Return this recommender with `multiplier` as the `demand_multiplier` of both rankers."""
        return replace(
            self,
            all_items_ranker=replace(self.all_items_ranker, demand_multiplier=multiplier),
            new_items_ranker=replace(self.new_items_ranker, demand_multiplier=multiplier),
        )

    def to_trained_model(self) -> TrainedModel:
        """Return this recommender as a serializable `TrainedModel`."""
        rankers = (self.all_items_ranker, self.new_items_ranker)
        calibrators = {ranker.method: ranker.calibrators for ranker in rankers}
        parameters = _StoredParameters(
            all_items=rankers[0].method,
            new_items=rankers[1].method,
            calibrators=calibrators,
            uncalibrated_reason=self.uncalibrated_reason,
        )
        artifacts = {f"{kind}.txt": trees.to_bytes() for ranker in rankers for kind, trees in ranker.trees.items()}
        return TrainedModel(self.evaluations, parameters.model_dump(mode="json"), artifacts)

    @classmethod
    def from_trained_model(cls, trained_model: TrainedModel) -> Self:
        """Return the recommender stored in `trained_model`."""
        parameters = _StoredParameters.model_validate(trained_model.parameters)
        trees = {
            kind: TreeModel.from_bytes(trained_model.artifacts[f"{kind}.txt"], _get_feature_names()[kind])
            for kind in CANDIDATE_KINDS
            if f"{kind}.txt" in trained_model.artifacts
        }
        all_items, new_items = (
            Ranker(method, parameters.calibrators[method], trees if method == "learned" else {})
            for method in (parameters.all_items, parameters.new_items)
        )
        return cls(all_items, new_items, trained_model.evaluations, parameters.uncalibrated_reason)


def fit_baseline_recommender(interactions: Interactions, horizon_days: int) -> Recommender:
    """Return a recommender for `horizon_days` based on recent `interactions` and similar customers.

    Only the calibrators are fitted, on the latest period. With too little data it is uncalibrated.
    """
    try:
        backtest = Backtest(interactions, split_interactions(interactions, horizon_days, 1).test_window)
        rankers = [Ranker("history"), Ranker("best sellers")]
        return select_best_ranker(backtest, rankers, rankers)
    except InsufficientDataError as error:
        return Recommender(Ranker("history"), Ranker("history"), uncalibrated_reason=str(error))


def select_best_ranker(backtest: Backtest, test_rankers: list[Ranker], final_rankers: list[Ranker]) -> Recommender:
    """Return a recommender with the best of `test_rankers` on `backtest` for each list type.

    The first ranker is evaluated against the others, of which the last must be best sellers. `final_rankers` holds
    the corresponding rankers to deploy; they are calibrated on the test period.
    """
    scores = [backtest.compute_scores(ranker) for ranker in test_rankers]
    predictions = [
        backtest.score_candidates(ranker, ranker_scores)
        for ranker, ranker_scores in zip(test_rankers, scores, strict=True)
    ]

    def compare_rankers(new_only: bool) -> tuple[int, list[EvaluationResult]]:
        evaluations = {
            index: backtest.evaluate_lists(predictions[0], predictions[index], test_rankers[index].method, new_only)
            for index in range(len(test_rankers) - 1, 0, -1)
        }
        best_baseline = max(evaluations, key=lambda index: evaluations[index].baseline_score)
        best_index = 0 if evaluations[best_baseline].beats_baseline else best_baseline
        return best_index, [
            evaluation.model_copy(update={"controls_fallback": index == best_baseline})
            for index, evaluation in evaluations.items()
        ]

    all_items_index, evaluations = compare_rankers(new_only=False)
    new_items_index = all_items_index
    with suppress(InsufficientDataError):
        new_items_index, new_item_evaluations = compare_rankers(new_only=True)
        evaluations += new_item_evaluations
    calibrated = {
        index: backtest.calibrate_ranker(final_rankers[index], scores[index])
        for index in {all_items_index, new_items_index}
    }
    return Recommender(calibrated[all_items_index], calibrated[new_items_index], evaluations)


@cache
def _get_feature_names() -> dict[CandidateKind, list[str]]:
    """Return the feature names of each kind, computed from two dummy purchases to avoid a duplicate list."""
    dates = np.array(["2000-01-01"] * 2, "datetime64[s]")
    item_days = pd.DataFrame({"customer_id": ["a", "b"], "item": ["x", "y"], "day": dates, "amount": 1.0})
    generator = CandidateGenerator(Interactions.from_tables(item_days, item_days[["item"]]), 1)
    candidates = next(generator.generate_candidates(CANDIDATE_CONFIGS["learned"]))
    return {
        kind: list(generator.feature_builder.build_features(candidates.iloc[rows]))
        for kind, rows in split_by_kind(candidates)
    }
