"""The grade and the summary of an evaluation rest on the same metric."""

import re
from datetime import date

import numpy as np
import pytest

from core.evaluation.calibration import fit_calibrator
from core.evaluation.evaluators import evaluate_classification, evaluate_ranking, evaluate_regression
from core.evaluation.summaries import format_evaluation_summary
from core.evaluation.windows import Window

WINDOW = Window(date(2024, 3, 1), 28)


def evaluate_predictions(metric, y_true, model, baseline):
    arguments = {"y_true": y_true, "model": model, "baseline": baseline, "baseline_name": "past spend"}
    if metric == "RMSE":
        return evaluate_regression("Test", WINDOW, **arguments)
    return evaluate_classification("Test", WINDOW, metric=metric, **arguments)


def evaluate_hits(model, baseline):
    relevant_counts = np.full(len(model), model.shape[1])
    return evaluate_ranking(
        "Test", WINDOW, model=model, baseline=baseline, relevant_counts=relevant_counts, baseline_name="best sellers"
    )


def parse_scores(summary):
    return [float(number) for number in re.findall(r"(?:scored|right one|against) ([\d.]+)", summary)]


@pytest.mark.parametrize("metric", ["NDCG", "AUC", "Brier", "RMSE"])
def test_summary_and_grade_agree_on_the_winner(metric):
    rng, winners = np.random.default_rng(1), set()
    for _ in range(20):
        if metric == "NDCG":
            evaluation = evaluate_hits(*rng.random((2, 60, 10)) < 0.2)
        else:
            evaluation = evaluate_predictions(metric, rng.random(60) < 0.4, *rng.random((2, 60)))
        scores = parse_scores(evaluation.summary)
        is_model_ahead = scores[0] > scores[1] if scores else "smaller than" in evaluation.summary
        assert is_model_ahead == (evaluation.grade != "No better than the baseline")
        winners.add(is_model_ahead)
    assert winners == {True, False}


def test_summary_follows_ndcg_when_precision_disagrees():
    evaluation = evaluate_hits(np.tile(np.arange(10) < 1, (50, 1)), np.tile(np.arange(10) >= 8, (50, 1)))
    # The ideal DCG is 4.544; rank 1 gains 1, and ranks 9 and 10 gain 0.590.
    assert (evaluation.grade, parse_scores(evaluation.summary)) == ("Good", [22, 13])


@pytest.mark.parametrize("metric", ["AUC", "Brier", "RMSE"])
def test_no_positives_gives_no_grade(metric):
    evaluation = evaluate_predictions(metric, np.zeros(500), np.full(500, 0.01), np.full(500, 0.3))
    assert evaluation.grade == "Not graded"
    assert evaluation.summary.startswith("None of the 500 customers in the test")


@pytest.mark.parametrize(("positive_count", "expected"), [(9, "Fair"), (29, "Good"), (30, "Strong"), (995, "Fair")])
def test_grade_is_limited_by_the_rarer_class(positive_count, expected):
    y_true = np.arange(1000) < positive_count
    assert evaluate_predictions("Brier", y_true, 0.001 + 0.998 * y_true, np.full(1000, 0.5)).grade == expected


@pytest.mark.parametrize("customer_count", [60, 2000])
@pytest.mark.parametrize("metric", ["Brier", "RMSE"])
def test_beating_a_noisy_baseline_on_random_data_is_at_most_fair(metric, customer_count):
    y_true, previous_period = np.random.default_rng(0).random((2, customer_count)) < 0.5
    evaluation = evaluate_predictions(metric, y_true, np.full(customer_count, 0.45), previous_period)
    assert (evaluation.grade, evaluation.beats_baseline) == ("Fair", True)


def test_summary_from_an_earlier_release_is_rebuilt_from_the_graded_scores():
    evaluation = evaluate_hits(np.tile([True, False], (50, 1)), np.tile([False, True], (50, 1)))
    stored = evaluation.model_copy(update={"summary": "1.76 were bought; going by best sellers alone gets 1.82."})
    assert parse_scores(format_evaluation_summary(stored)) == [61, 39]


def test_calibrator_weights_correct_for_sampled_negatives():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    y_true = rng.random(20_000) < 0.1 / (1 + np.exp(-scores))
    is_sampled = y_true | (rng.random(20_000) < 0.2)
    calibrator = fit_calibrator(scores[is_sampled], y_true[is_sampled], np.where(y_true, 1.0, 5.0)[is_sampled])
    assert calibrator(scores).mean() == pytest.approx(y_true.mean(), rel=0.05)
