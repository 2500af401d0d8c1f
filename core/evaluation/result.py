"""The stored result of one model evaluation."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

type Grade = Literal["Strong", "Good", "Fair", "No better than the baseline", "Not graded"]


def get_improvement_scale(metric: str, baseline_score: float) -> float:
    """Return the denominator of a relative improvement in `metric`: `baseline_score`, or its complement for AUC.

    Random scores have an AUC of 0.5, so an AUC improvement is relative to the baseline's error.
    """
    return 1 - baseline_score if metric.endswith("AUC") else baseline_score


class _FiniteModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class LiftPoint(_FiniteModel):
    """One point of the cumulative gains curves of the model and the baseline."""

    contacted: float
    """Share of the ranked list, counted from the top."""
    model: float
    baseline: float
    """`model` and `baseline` are the shares of all outcomes within that part of each ranking."""


class CalibrationPoint(_FiniteModel):
    """The mean prediction and the mean outcome in a bin of `count` samples."""

    predicted: float
    actual: float
    count: int


class SecondaryMetric(_FiniteModel):
    """An additional score from the same evaluation. It does not affect the grade."""

    name: str
    model: float
    baseline: float
    higher_is_better: bool = True


class EvaluationResult(_FiniteModel):
    """A model's score compared with a baseline's. The field aliases are the keys stored in `card.json`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    title: str
    kind: Literal["lists", "probabilities", "amounts"] = "probabilities"
    summary: str = Field(validation_alias="sentence", serialization_alias="sentence")
    metric: str
    higher_is_better: bool = True
    score: float
    interval: tuple[float, float]
    """95% confidence interval of `score`, bootstrapped over customers."""
    baseline: str
    baseline_score: float
    improvement_interval: tuple[float, float] = Field(
        validation_alias="gain_interval", serialization_alias="gain_interval"
    )
    """95% confidence interval of the improvement on the baseline, paired by customer. Positive is better."""
    beats_baseline: bool
    controls_fallback: bool = Field(default=True, validation_alias="decides", serialization_alias="decides")
    """Whether predictions fall back to the baseline when `beats_baseline` is false."""
    grade: Grade
    tested_from: date | None = None
    tested_to: date | None = None
    """Both dates are None for a grouped holdout, which tests on other people instead of a later period."""
    sample_size: int = Field(validation_alias="customers", serialization_alias="customers")
    sample_unit: str = Field(default="customers", validation_alias="who", serialization_alias="who")
    """The plural noun for what `sample_size` counts."""
    secondary_metrics: list[SecondaryMetric] = Field(
        default=[], validation_alias="measures", serialization_alias="measures"
    )
    lift: list[LiftPoint] = []
    calibration: list[CalibrationPoint] = []

    @property
    def absolute_improvement(self) -> float:
        """The difference between the model's score and the baseline's. Positive is better."""
        return (self.score - self.baseline_score) * (1 if self.higher_is_better else -1)

    @property
    def relative_improvements(self) -> tuple[float, float, float] | None:
        """The relative improvement and its interval's bounds, or None if the denominator is not positive."""
        scale = get_improvement_scale(self.metric, self.baseline_score)
        low, high = self.improvement_interval
        return (self.absolute_improvement / scale, low / scale, high / scale) if scale > 0 else None
