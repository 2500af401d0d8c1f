"""Formatting of evaluation results for display."""

import re

from core.evaluation.result import EvaluationResult
from core.formatting import format_count, format_date, format_money, format_percent

METRIC_DESCRIPTIONS = {
    "NDCG": "how near the top of each list the purchases were; 1 is perfect",
    "Precision": "the share of suggestions that were bought",
    "Recall": "the share of purchases that were suggested",
    "AUC": "how often a customer who did is rated above one who did not; 0.5 is a coin toss",
    "Weighted AUC": "the AUC, with each company counting as much as the model's chances for it vary",
    "Brier": "the average squared error of the chances; 0 is perfect",
    "Balanced accuracy": "the share read rightly, with each class counting equally",
    "Macro-F1": "precision and recall together, for buyers and others alike",
    "Average precision": "how near the top of the whole list the purchases were",
    "RMSE": "the typical error for one customer, with large errors counting most",
    "Mean absolute error": "the average error for one customer",
    "Error in the total": "how far the forecast total was from the actual total",
    "Dates within a week": "of those who bought, the share whose date was that near; the baseline is their usual gap",
}
EARLIER_SUMMARY_PATTERN = r"going by .* alone"
"""Matches the summaries in model files of earlier releases, which quoted another metric than the graded one."""


def describe_scores(
    metric: str, score: float, baseline_score: float, baseline_name: str, outcome_phrase: str = "bought"
) -> str:
    """Return a sentence that compares `score` with `baseline_score` on `metric`: NDCG@k, AUC, Brier or RMSE.

    `outcome_phrase` is the past-tense verb of the predicted outcome.
    """
    if metric in ("Brier", "RMSE"):
        subject = f"who {outcome_phrase}" if metric == "Brier" else "each customer's spend"
        return (
            f"In predicting {subject}, the model's error was {_compare_errors(score, baseline_score)} "
            f"that of a simple forecast based on {baseline_name}."
        )
    model_text, baseline_text = _format_distinguishably(100 * score, 100 * baseline_score)
    if metric == "AUC":
        return (
            f"Given one person who {outcome_phrase} and one who did not, the model picked the right one "
            f"{model_text}% of the time, against {baseline_text}% for a ranking based on {baseline_name}."
        )
    return (
        f"The model's lists scored {model_text} out of 100 at predicting what was bought, "
        f"against {baseline_text} for {baseline_name}."
    )


def _compare_errors(error: float, baseline_error: float) -> str:
    if error == baseline_error:
        return "the same as"
    if not baseline_error:
        return "larger than"
    change = abs(error / baseline_error - 1)
    change_text = "slightly" if change < 0.005 else f"{change:,.0%}"
    return f"{change_text} {'smaller' if error < baseline_error else 'larger'} than"


def _format_distinguishably(first: float, second: float) -> tuple[str, str]:
    """Return `first` and `second` with the fewest decimals, up to 3, at which they differ."""
    decimals = next((count for count in range(4) if round(first, count) != round(second, count)), 0)
    return f"{first:.{decimals}f}", f"{second:.{decimals}f}"


def format_evaluation_summary(evaluation: EvaluationResult) -> str:
    """Return the summary of `evaluation`, with a note if predictions fall back to the baseline."""
    summary = evaluation.summary
    if re.search(EARLIER_SUMMARY_PATTERN, summary):
        summary = describe_scores(evaluation.metric, evaluation.score, evaluation.baseline_score, evaluation.baseline)
    if evaluation.beats_baseline or not evaluation.controls_fallback:
        return summary
    return f"{summary} These predictions are therefore based on {evaluation.baseline}."


def format_test_period(evaluation: EvaluationResult) -> str:
    """Return a sentence that gives the sample size of `evaluation` and its test dates, if any."""
    if not (evaluation.tested_from and evaluation.tested_to):
        return f"Tested on {evaluation.sample_size:,} {evaluation.sample_unit} that the model had not learned from."
    return (
        f"Tested on {evaluation.sample_size:,} {evaluation.sample_unit} "
        f"from {format_date(evaluation.tested_from)} to {format_date(evaluation.tested_to)}, "
        f"{format_count((evaluation.tested_to - evaluation.tested_from).days + 1, 'day')} that the model had not seen."
    )


def get_metric_description(metric: str) -> str:
    """Return the description of `metric`, ignoring any "@k" suffix; an empty string if it is unknown."""
    return METRIC_DESCRIPTIONS.get(metric.partition("@")[0], "")


def format_score(metric: str, value: float, currency: str | None) -> str:
    """Return `value` formatted for `metric`: as an amount in `currency`, a percentage or a decimal."""
    if metric in ("RMSE", "Mean absolute error"):
        return format_money(value, currency)
    is_share = metric.startswith(("Precision", "Recall", "Dates", "Balanced", "Error in the total"))
    return format_percent(value) if is_share else f"{value:.3f}"


def format_improvements(evaluation: EvaluationResult) -> list[str]:
    """Return the improvement of `evaluation` on its baseline and the interval's bounds, such as '+12%'."""
    if evaluation.grade == "Not graded":
        return ["n/a"] * 3
    if evaluation.relative_improvements is None:
        return [
            f"{improvement:+z.3f}"
            for improvement in (evaluation.absolute_improvement, *evaluation.improvement_interval)
        ]
    return [
        f"{improvement:+z.1%}" if abs(improvement) < 0.1 else f"{improvement:+,.0%}"
        for improvement in evaluation.relative_improvements
    ]


def format_scores(evaluation: EvaluationResult, currency: str | None) -> list[str]:
    """Return the score of `evaluation`, its interval's bounds and the baseline's score. Amounts use `currency`."""
    scores = (evaluation.score, *evaluation.interval, evaluation.baseline_score)
    return [format_score(evaluation.metric, score, currency) for score in scores]
