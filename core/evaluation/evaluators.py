"""Builds an `EvaluationResult` from a model's and a baseline's predictions on held-out data.

`title` labels the result, `window` is the test period and `seed` seeds the bootstrap. `baseline_name` is a lowercase
noun phrase for use in a sentence, such as "best sellers". `sample_unit` is the plural noun for the rows. Evaluations
on a window raise `InsufficientDataError` for fewer than `MIN_SAMPLE_SIZE` rows.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from core.errors import InsufficientDataError
from core.evaluation import curves, metrics
from core.evaluation.bootstrap import bootstrap_means, compute_confidence_interval
from core.evaluation.grading import assign_grade
from core.evaluation.result import EvaluationResult, SecondaryMetric, get_improvement_scale
from core.evaluation.summaries import describe_scores
from core.evaluation.windows import Window

MIN_SAMPLE_SIZE = 10
CONSTANT_FORECAST_NOTE = "It was no more accurate than using the same figure for everyone."


@dataclass(frozen=True)
class _Metric:
    """A metric that is the mean of one term per customer, or the square root of that mean."""

    name: str
    higher_is_better: bool
    take_root: bool = False

    def compute_score(self, mean: Any) -> Any:
        """Return the score for `mean`, the mean of the per-customer terms."""
        return np.sqrt(mean) if self.take_root else np.clip(mean, 0, 1)


def evaluate_ranking(
    title: str,
    window: Window,
    *,
    model: np.ndarray,
    baseline: np.ndarray,
    relevant_counts: np.ndarray,
    baseline_name: str,
    probabilities: np.ndarray | None = None,
    sample_weights: np.ndarray | None = None,
    sample_unit: str = "customers",
    purchase_phrase: str = "came back",
    seed: int = 0,
) -> EvaluationResult:
    """Return the NDCG evaluation of the hit arrays `model` and `baseline`, which have the same shape.

    See `metrics.find_hits` for hits and `relevant_counts`. Only customers with a purchase are scored;
    `purchase_phrase` describes them in the sample unit. `probabilities` has the shape of the hits, with NaN as padding.
    Its calibration is measured on all customers, because the buyers are unknown at prediction time.
    `sample_weights` holds each customer's inverse sampling rate, which must be equal for all buyers.
    """
    calibration = []
    if probabilities is not None:
        has_probability = ~np.isnan(probabilities)
        weights = None if sample_weights is None else sample_weights[np.nonzero(has_probability)[0]]
        if has_probability.any():
            calibration = curves.build_calibration_table(
                model[has_probability], probabilities[has_probability], weights
            )
    has_purchase = relevant_counts > 0
    _require_sample_size(int(has_purchase.sum()), f"{sample_unit} who {purchase_phrase}", window)
    model, baseline, relevant_counts, k = (
        model[has_purchase],
        baseline[has_purchase],
        relevant_counts[has_purchase],
        model.shape[1],
    )
    return _build_result(
        _Metric(f"NDCG@{k}", higher_is_better=True),
        metrics.compute_ndcg(model, relevant_counts),
        metrics.compute_ndcg(baseline, relevant_counts),
        window,
        seed,
        title=title,
        kind="lists",
        sample_unit=f"{sample_unit} who {purchase_phrase}",
        baseline=baseline_name,
        secondary_metrics=[
            _build_secondary_metric(
                f"Precision@{k}", [metrics.compute_precision_at_k(hits, k) for hits in (model, baseline)]
            ),
            _build_secondary_metric(
                f"Recall@{k}", [metrics.compute_recall_at_k(hits, relevant_counts, k) for hits in (model, baseline)]
            ),
        ],
        lift=curves.build_ranking_lift_table(model, baseline, relevant_counts),
        calibration=calibration,
    )


def evaluate_classification(
    title: str,
    window: Window,
    *,
    y_true: ArrayLike,
    model: ArrayLike,
    baseline: ArrayLike,
    baseline_name: str,
    sample_unit: str = "customers",
    outcome_phrase: str = "bought",
    metric: Literal["Brier", "AUC"] = "Brier",
    seed: int = 0,
) -> EvaluationResult:
    """Return the evaluation of the probabilities `model` and `baseline` against `y_true`, one per customer.

    `outcome_phrase` is a past-tense verb for the summary. `metric` determines the grade.
    """
    labels = np.asarray(y_true, dtype=bool)
    _require_sample_size(len(labels), sample_unit, window)
    prediction_sets = (model, baseline)
    compute_terms = metrics.compute_auc_terms if metric == "AUC" else metrics.compute_squared_errors
    secondary_metric = (
        _build_secondary_metric(
            "Brier",
            [metrics.compute_brier_score(labels, predictions) for predictions in prediction_sets],
            higher_is_better=False,
        )
        if metric == "AUC"
        else _build_secondary_metric(
            "AUC", [metrics.compute_auc(labels, predictions) for predictions in prediction_sets]
        )
    )
    result = _build_result(
        _Metric(metric, higher_is_better=metric == "AUC"),
        compute_terms(labels, model),
        compute_terms(labels, baseline),
        window,
        seed,
        title=title,
        kind="probabilities",
        baseline=baseline_name,
        sample_unit=sample_unit,
        outcome_count=int(min(labels.sum(), (~labels).sum())),
        outcome_phrase=outcome_phrase,
        secondary_metrics=[secondary_metric],
        lift=curves.build_lift_table(labels, model, baseline),
        calibration=curves.build_calibration_table(labels, model),
    )
    if result.grade == "Not graded":
        subject = f"{'All' if labels.any() else 'None'} of the {len(labels):,} {sample_unit}"
        return result.model_copy(update={"summary": f"{subject} in the test {outcome_phrase}, so there is no grade."})
    return _require_discrimination(result, labels, model) if metric == "Brier" else result


def evaluate_regression(
    title: str,
    window: Window,
    *,
    y_true: ArrayLike,
    model: ArrayLike,
    baseline: ArrayLike,
    baseline_name: str,
    seed: int = 0,
) -> EvaluationResult:
    """Return the RMSE evaluation of the amounts `model` and `baseline` against `y_true`, one per customer.

    The summary names no currency, because a model can be loaded into another workspace.
    """
    amounts = np.asarray(y_true, dtype=float)
    _require_sample_size(len(amounts), "customers", window)
    result = _build_result(
        _Metric("RMSE", higher_is_better=False, take_root=True),
        metrics.compute_squared_errors(amounts, model),
        metrics.compute_squared_errors(amounts, baseline),
        window,
        seed,
        title=title,
        kind="amounts",
        baseline=baseline_name,
        outcome_count=int((amounts > 0).sum()),
        secondary_metrics=[
            _build_secondary_metric(
                "Mean absolute error",
                [float(np.abs(amounts - np.asarray(predictions)).mean()) for predictions in (model, baseline)],
                higher_is_better=False,
            )
        ],
        lift=curves.build_lift_table(amounts, model, baseline),
        calibration=curves.build_calibration_table(amounts, model),
    )
    if result.grade == "Not graded":
        summary = f"None of the {len(amounts):,} customers in the test spent anything, so there is no grade."
        return result.model_copy(update={"summary": summary})
    return _require_discrimination(result, amounts, model)


def evaluate_grouped_holdout(
    metric: str, *, model: np.ndarray, baseline: np.ndarray, baseline_name: str, seed: int = 0, **fields: Any
) -> EvaluationResult:
    """Return the evaluation of `metric` on held-out people. `fields` are passed to `EvaluationResult`.

    `model` and `baseline` hold one term per person, whose mean is a score from 0 to 1.
    """
    return _build_result(
        _Metric(metric, higher_is_better=True), model, baseline, None, seed, baseline=baseline_name, **fields
    )


def _require_discrimination(result: EvaluationResult, y_true: np.ndarray, y_pred: ArrayLike) -> EvaluationResult:
    """Return `result`, graded at most Fair unless `y_pred` has a smaller squared error than the mean of `y_true`.

    On random data, a constant beats a noisy baseline by a wide margin.
    """
    if result.grade not in ("Good", "Strong") or metrics.compute_rmse(y_true, y_pred) < y_true.std():
        return result
    return result.model_copy(update={"grade": "Fair", "summary": f"{result.summary} {CONSTANT_FORECAST_NOTE}"})


def _build_result(
    metric: _Metric,
    model_terms: np.ndarray,
    baseline_terms: np.ndarray,
    window: Window | None,
    seed: int,
    outcome_count: int | None = None,
    outcome_phrase: str = "bought",
    **fields: Any,
) -> EvaluationResult:
    score, baseline_score = (
        float(metric.compute_score(model_terms.mean())),
        float(metric.compute_score(baseline_terms.mean())),
    )
    scores, baseline_scores = (
        metric.compute_score(means) for means in bootstrap_means(model_terms, baseline_terms, seed)
    )
    direction = 1 if metric.higher_is_better else -1
    improvement = direction * (score - baseline_score)
    improvement_interval = compute_confidence_interval(direction * (scores - baseline_scores))
    scale = get_improvement_scale(metric.name, baseline_score)
    grade = assign_grade(improvement, improvement_interval[0], scale, len(model_terms), outcome_count)
    if "summary" not in fields:
        summary = describe_scores(metric.name, score, baseline_score, fields["baseline"], outcome_phrase)
        fields["summary"] = f"{summary} The difference could be chance." if grade == "Fair" else summary
    return EvaluationResult(
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        score=score,
        interval=compute_confidence_interval(scores),
        baseline_score=baseline_score,
        improvement_interval=improvement_interval,
        beats_baseline=improvement > 0,
        grade=grade,
        tested_from=window.start if window else None,
        tested_to=window.last_date if window else None,
        sample_size=len(model_terms),
        **fields,
    )


def _build_secondary_metric(name: str, scores: list[float], higher_is_better: bool = True) -> SecondaryMetric:
    return SecondaryMetric(name=name, model=scores[0], baseline=scores[1], higher_is_better=higher_is_better)


def _require_sample_size(sample_size: int, sample_unit: str, window: Window) -> None:
    if sample_size < MIN_SAMPLE_SIZE:
        raise InsufficientDataError(
            f"Evaluation requires at least {MIN_SAMPLE_SIZE} {sample_unit} and a history for each; the latest "
            f"{window.days} days of your data have {sample_size}. Import more customers or a longer history."
        )
