"""Data points of the lift, calibration and ROC charts."""

import numpy as np
from numpy.typing import ArrayLike

from core.evaluation.result import CalibrationPoint, LiftPoint

LIFT_STEPS = 20
ROC_STEPS = 30
MAX_CALIBRATION_BINS = 10
MIN_BIN_SIZE = 20


def compute_cumulative_gains(y_true: ArrayLike, y_score: ArrayLike, top_shares: ArrayLike) -> np.ndarray:
    """Return the share of the total of `y_true` in each of `top_shares` of the customers, ranked by `y_score`.

    Tied customers share their outcomes equally. Negative outcomes count as 0.
    """
    gains = np.clip(np.asarray(y_true, dtype=float), 0, None)
    _, tie_group, tie_sizes = np.unique(-np.asarray(y_score, dtype=float), return_inverse=True, return_counts=True)
    cumulative_customers = np.cumsum(np.r_[0, tie_sizes]) / len(gains)
    cumulative_gains = np.cumsum(np.r_[0, np.bincount(tie_group, gains)]) / (gains.sum() or 1)
    return np.interp(np.asarray(top_shares, dtype=float), cumulative_customers, cumulative_gains)


def build_lift_table(y_true: ArrayLike, model_scores: ArrayLike, baseline_scores: ArrayLike) -> list[LiftPoint]:
    """Return the cumulative gains in `y_true` for `model_scores` and `baseline_scores` at evenly spaced shares."""
    shares = np.linspace(0, 1, LIFT_STEPS + 1)
    return _build_lift_points(
        shares,
        compute_cumulative_gains(y_true, model_scores, shares),
        compute_cumulative_gains(y_true, baseline_scores, shares),
    )


def build_ranking_lift_table(
    model_hits: np.ndarray, baseline_hits: np.ndarray, relevant_counts: np.ndarray
) -> list[LiftPoint]:
    """Return the pooled recall of `model_hits` and `baseline_hits` at each rank, given `relevant_counts`."""
    recalls = (np.cumsum(np.r_[0, hits.sum(axis=0)]) / relevant_counts.sum() for hits in (model_hits, baseline_hits))
    return _build_lift_points(np.linspace(0, 1, model_hits.shape[1] + 1), *recalls)


def build_calibration_table(
    y_true: ArrayLike, y_pred: ArrayLike, weights: np.ndarray | None = None
) -> list[CalibrationPoint]:
    """Return the means of `y_pred` and `y_true` in bins of about equal size. Equal predictions share a bin.

    The means are weighted by `weights`, if given.
    """
    outcomes, forecasts = np.asarray(y_true, dtype=float), np.asarray(y_pred, dtype=float)
    weights = np.ones(len(forecasts)) if weights is None else weights
    bin_count = np.clip(len(forecasts) // MIN_BIN_SIZE, 1, MAX_CALIBRATION_BINS)
    edges = np.quantile(forecasts, np.linspace(0, 1, bin_count + 1)[1:-1])
    _, bin_index = np.unique(np.searchsorted(edges, forecasts), return_inverse=True)
    bin_weights = np.bincount(bin_index, weights)
    means = zip(
        np.bincount(bin_index, weights * forecasts) / bin_weights,
        np.bincount(bin_index, weights * outcomes) / bin_weights,
        np.bincount(bin_index).tolist(),
        strict=True,
    )
    return [CalibrationPoint(predicted=predicted, actual=actual, count=size) for predicted, actual, size in means]


def _build_lift_points(shares: np.ndarray, *curves: np.ndarray) -> list[LiftPoint]:
    return [
        LiftPoint(contacted=share, model=model, baseline=baseline)
        for share, model, baseline in zip(shares, *curves, strict=True)
    ]


def compute_roc_curve(y_true: ArrayLike, y_score: ArrayLike) -> list[tuple[float, float]]:
    """Return (false positive rate, true positive rate) points of `y_score` against `y_true`, on a fixed grid."""
    from sklearn.metrics import roc_curve

    is_positive = np.asarray(y_true, dtype=bool)
    if is_positive.all() or not is_positive.any():
        return [(0.0, 0.0), (1.0, 1.0)]
    false_rates, true_rates, _ = roc_curve(is_positive, y_score, drop_intermediate=False)
    grid = np.linspace(0, 1, ROC_STEPS + 1) ** 2
    return [
        (0.0, 0.0),
        *zip(grid.round(4).tolist(), np.interp(grid, false_rates, true_rates).round(4).tolist(), strict=True),
    ]
