from datetime import date
from math import log2

import numpy as np
import pytest

from core.errors import InsufficientDataError
from core.evaluation.bootstrap import bootstrap_means, compute_confidence_interval
from core.evaluation.evaluators import evaluate_classification, evaluate_ranking, evaluate_regression
from core.evaluation.grading import assign_grade
from core.evaluation.summaries import format_evaluation_summary, format_improvements, format_scores
from core.evaluation.windows import Window

WINDOW = Window(date(2024, 3, 1), 28)


def test_ranking_scores_buyers_and_calibrates_all_customers():
    has_purchase = np.arange(100)[:, None] < 40
    evaluation = evaluate_ranking(
        "Next purchases",
        WINDOW,
        model=has_purchase & [True, True],
        baseline=has_purchase & [False, True],
        relevant_counts=2 * has_purchase[:, 0],
        baseline_name="best sellers",
        probabilities=np.full((100, 2), 0.5),
    )
    assert evaluation.summary == (
        "The model's lists scored 100 out of 100 at predicting what was bought, against 39 for best sellers."
    )
    assert (evaluation.score, evaluation.baseline_score) == pytest.approx((1, 1 / (1 + log2(3))))
    assert (evaluation.sample_size, evaluation.grade, evaluation.tested_to) == (40, "Good", date(2024, 3, 28))
    assert [(point.model, point.baseline) for point in evaluation.lift] == [(0, 0), (0.5, 0), (1, 0.5)]
    assert [(point.predicted, point.actual) for point in evaluation.calibration] == [(0.5, 0.4)]


@pytest.mark.parametrize(
    ("metric", "scores", "improvement", "summary_part"),
    [
        ("Brier", ["0.010", "0.160"], "+94%", "who bought, the model's error was 94% smaller than"),
        ("AUC", ["1.000", "0.500"], "+100%", "picked the right one 100% of the time, against 50% for"),
    ],
)
def test_evaluate_classification(metric, scores, improvement, summary_part):
    y_true = np.arange(100) < 20
    evaluation = evaluate_classification(
        "Buying",
        WINDOW,
        y_true=y_true,
        model=np.where(y_true, 0.9, 0.1),
        baseline=np.full(100, 0.2),
        baseline_name="the average",
        metric=metric,
    )
    assert format_scores(evaluation, None)[::3] == scores
    assert format_improvements(evaluation)[0] == improvement
    assert summary_part in format_evaluation_summary(evaluation)


def evaluate_with_errors(model_error, baseline_error, spend=None):
    spend = np.arange(1.0, 51) if spend is None else spend
    return evaluate_regression(
        "Spend",
        WINDOW,
        y_true=spend,
        model=spend + model_error,
        baseline=spend + baseline_error,
        baseline_name="past spend",
    )


def test_evaluate_regression():
    evaluation = evaluate_with_errors(3, -4)
    assert format_scores(evaluation, "GBP") == ["£3.00", "£3.00", "£3.00", "£4.00"]
    assert "spend, the model's error was 25% smaller than" in evaluation.summary


@pytest.mark.parametrize("error", [4, 5])
def test_summary_reports_baseline_fallback(error):
    evaluation = evaluate_with_errors(error, 4)
    assert (evaluation.beats_baseline, evaluation.grade) == (False, "No better than the baseline")
    assert format_evaluation_summary(evaluation).endswith("predictions are therefore based on past spend.")
    assert format_evaluation_summary(evaluation.model_copy(update={"controls_fallback": False})) == evaluation.summary


def test_regression_handles_zero_spend():
    evaluation = evaluate_with_errors(0, 0, spend=np.zeros(20))
    assert not evaluation.beats_baseline
    assert format_improvements(evaluation) == ["n/a"] * 3


def test_small_sample_error_reports_minimum():
    with pytest.raises(InsufficientDataError, match=r"at least 10 customers.* have 9"):
        evaluate_with_errors(1, 2, spend=np.ones(9))


@pytest.mark.parametrize(
    ("improvement", "lower_bound", "sample_size", "expected"),
    [
        (0.3, 0.11, 200, "Strong"),
        (0.3, 0.11, 60, "Good"),
        (0.3, 0.09, 200, "Good"),
        (0.3, -0.01, 500, "Fair"),
        (0.3, 0.2, 29, "Fair"),
        (0.0, -0.1, 500, "No better than the baseline"),
    ],
)
def test_assign_grade(improvement, lower_bound, sample_size, expected):
    assert assign_grade(improvement, lower_bound, 1.0, sample_size) == expected


@pytest.mark.parametrize("sample_size", [200, 50_000])
def test_paired_bootstrap_matches_normal_interval(sample_size):
    terms = np.random.default_rng(0).normal(5, 2, sample_size)
    model_means, baseline_means = bootstrap_means(terms, terms - 0.01, seed=0)
    low, high = compute_confidence_interval(model_means)
    assert high - low == pytest.approx(2 * 1.96 * 2 / sample_size**0.5, rel=0.1)
    assert compute_confidence_interval(model_means - baseline_means) == pytest.approx((0.01, 0.01))


def test_grade_false_positive_rate():
    rng = np.random.default_rng(0)
    grades = [evaluate_with_errors(*rng.normal(size=(2, 200)), spend=np.arange(1.0, 201)).grade for _ in range(200)]
    # The one-sided error rate of a 95% interval is 2.5%, so 5 of 200 are expected.
    assert grades.count("Good") + grades.count("Strong") <= 10
