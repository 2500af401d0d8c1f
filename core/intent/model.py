"""The trained intent model: stored parameters and prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from core.formatting import format_count
from core.intent.base_estimator import Artifacts, extract_artifacts
from core.intent.ensemble import Ensemble, EnsembleParameters
from core.intent.event_log import EventLog
from core.intent.features import IntentFeatures
from core.intent.influence import trim_event_bursts
from core.intent.sequences import EventSequences

PREDICTION_BATCH_SIZE = 200_000


class EstimatorScore(BaseModel):
    """The test metrics and ensemble weight of one base estimator."""

    model: str
    auc: float
    average_precision: float
    weight: float


class TaskParameters(BaseModel):
    """The stored parameters of one prediction task: buyers, or customer-item pairs. Aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    ensemble: EnsembleParameters | None = Field(validation_alias="recipe", serialization_alias="recipe")
    """None if predictions fall back to the baseline."""
    baseline: tuple[float, float]
    """The slope and intercept that map baseline scores to log-odds."""
    scores: list[EstimatorScore]


class IntentParameters(BaseModel):
    """The contents of `learned.json`. Aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    event_types: list[str] = Field(min_length=5, validation_alias="kinds", serialization_alias="kinds")
    horizon_days: int = Field(ge=1, validation_alias="days", serialization_alias="days")
    requested_horizon_days: int = Field(ge=1, validation_alias="asked", serialization_alias="asked")
    """Exceeds `horizon_days` only in models from earlier releases, whose probabilities are extrapolated."""
    buyers: TaskParameters
    pairs: TaskParameters | None

    def describe_extrapolation(self) -> str | None:
        """Return a warning if the model was trained on a shorter horizon than requested, and otherwise None."""
        if self.horizon_days >= self.requested_horizon_days:
            return None
        trained_horizon = format_count(self.horizon_days, "day")
        return f"These probabilities are extrapolated from {trained_horizon} and may be too high. Train a new model."


@dataclass(frozen=True)
class IntentModel:
    """Predicts purchase probabilities from stored parameters and artifacts."""

    parameters: IntentParameters
    artifacts: Artifacts

    @classmethod
    def from_stored(cls, parameters: object, artifacts: Artifacts) -> Self:
        """Validate the stored `parameters` and return the model with its `artifacts`."""
        return cls(IntentParameters.model_validate(parameters), artifacts)

    def build_features(self, log: EventLog) -> IntentFeatures:
        """Return the feature builder for the end of `log`."""
        return IntentFeatures(trim_event_bursts(log), log.end_day, self.parameters.horizon_days)

    def _predict_baseline(self, task: TaskParameters, baseline_scores: np.ndarray) -> np.ndarray:
        probability = 1 / (1 + np.exp(-np.polyval(task.baseline, baseline_scores)))
        return 1 - (1 - probability) ** self._horizon_ratio

    @property
    def _horizon_ratio(self) -> float:
        return self.parameters.requested_horizon_days / self.parameters.horizon_days

    def predict_buyers(self, features: IntentFeatures) -> pd.Series:
        """Return the purchase probability of each active customer in `features`, by customer index."""
        customers, task = features.history.list_active_customers(), self.parameters.buyers
        if task.ensemble is None:
            return pd.Series(self._predict_baseline(task, features.score_activity(customers)), customers)
        embeddings = None
        if encoder_artifacts := extract_artifacts("journeys", self.artifacts):
            from core.intent.autoencoders import JourneyEncoders

            sequences = EventSequences.from_log(features.history, features.cutoff, customers)
            embeddings = JourneyEncoders.from_artifacts(encoder_artifacts, len(self.parameters.event_types)).embed(
                sequences
            )
        ensemble = Ensemble.from_artifacts(task.ensemble, extract_artifacts("buyers", self.artifacts))
        return pd.Series(
            ensemble(features.build_customer_inputs(customers, embeddings), self._horizon_ratio), customers
        )

    def predict_pairs(self, features: IntentFeatures) -> pd.Series:
        """Return the purchase probability of each candidate pair in `features`, by pair key."""
        keys, task = features.generate_candidates(), self.parameters.pairs
        if task is None or not len(keys):
            return pd.Series([], np.empty(0, np.int64), float)
        if task.ensemble is None:
            return pd.Series(self._predict_baseline(task, features.score_interest(keys)), keys)
        ensemble = Ensemble.from_artifacts(task.ensemble, extract_artifacts("pairs", self.artifacts))
        batches = np.array_split(keys, len(keys) // PREDICTION_BATCH_SIZE + 1)
        return pd.Series(
            np.concatenate([ensemble(features.build_pair_inputs(batch), self._horizon_ratio) for batch in batches]),
            keys,
        )
