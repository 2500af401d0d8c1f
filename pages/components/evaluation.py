"""Rendering the evaluation results of a model."""

import pandas as pd
import streamlit as st

from core.evaluation.grading import GRADE_DESCRIPTIONS
from core.evaluation.result import EvaluationResult, Grade, SecondaryMetric
from core.evaluation.summaries import (
    format_evaluation_summary,
    format_improvements,
    format_score,
    format_scores,
    format_test_period,
    get_metric_description,
)
from core.plotting.evaluation import plot_calibration, plot_lift_curve
from core.runtime.columns import Column, Columns
from core.runtime.model_selection import get_model_warning
from core.storage.models import SavedModel
from pages.components.tables import render_table
from pages.components.text import escape_markdown

GRADE_BADGES: dict[Grade, str] = {
    "Strong": ":green-badge[:material/verified: Strong]",
    "Good": ":blue-badge[:material/thumb_up: Good]",
    "Fair": ":orange-badge[:material/balance: Fair]",
    "No better than the baseline": ":gray-badge[:material/info: No better than the baseline]",
    "Not graded": ":gray-badge[:material/help: Not graded]",
}
METRIC_COLUMNS: Columns = {
    "metric": Column("Measure"),
    "model": Column("Model"),
    "baseline": Column("Baseline"),
    "direction": Column("Better when"),
    "description": Column("What it means"),
}


def render_evaluation_summary(evaluation: EvaluationResult) -> None:
    """Render the grade and summary of `evaluation`. The summary states any fallback to the baseline."""
    st.markdown(
        f"{GRADE_BADGES[evaluation.grade]} {escape_markdown(format_evaluation_summary(evaluation))}",
        help=GRADE_DESCRIPTIONS[evaluation.grade],
    )


def render_evaluation_summaries(evaluations: list[EvaluationResult]) -> None:
    """Render the summary of the first of `evaluations`, and of any other that causes a fallback to the baseline."""
    for index, evaluation in enumerate(evaluations):
        if index == 0 or (evaluation.controls_fallback and not evaluation.beats_baseline):
            render_evaluation_summary(evaluation)


def render_model_evaluations(model: SavedModel, currency: str | None) -> None:
    """Render the warning and evaluations of `model`. `currency` is the workspace's."""
    if warning := get_model_warning(model):
        st.caption(warning)
    render_evaluation_selector(model.metadata.evaluations, model.id, model.get_currency(currency))


def render_evaluation_selector(evaluations: list[EvaluationResult], key: str, currency: str | None) -> None:
    """Render one of `evaluations`, with a selector identified by `key` if there are several."""
    selected_index = 0
    if len(evaluations) > 1:
        selected_index = st.segmented_control(
            "Test",
            range(len(evaluations)),
            default=0,
            required=True,
            format_func=lambda index: escape_markdown(evaluations[index].title),
            key=f"evaluation {key} {len(evaluations)}",
            label_visibility="collapsed",
        )
    render_evaluation(evaluations[selected_index], currency)


def render_evaluation(evaluation: EvaluationResult, currency: str | None = None) -> None:
    """Render the scores, charts and metrics of `evaluation`, with amounts in `currency`."""
    render_evaluation_summary(evaluation)
    st.caption(escape_markdown(format_test_period(evaluation)))
    if evaluation.grade == "Not graded":
        return
    _render_scores(evaluation, currency)
    lift_column, calibration_column = st.columns(2, gap="large")
    if evaluation.lift:
        lift_column.markdown("**Does the list find more?**")
        lift_column.caption("The higher a line, the more it reaches for the same effort.")
        lift_column.altair_chart(plot_lift_curve(evaluation))
    if evaluation.calibration:
        calibration_column.markdown("**Do the predictions come true?**")
        calibration_column.caption("Each dot is a group of predictions. On the dashed line, they came true exactly.")
        calibration_column.altair_chart(plot_calibration(evaluation, currency))
    render_table(_build_metric_table(evaluation, currency), METRIC_COLUMNS)


def _render_scores(evaluation: EvaluationResult, currency: str | None) -> None:
    score, min_score, max_score, baseline_score = map(escape_markdown, format_scores(evaluation, currency))
    improvement, min_improvement, max_improvement = format_improvements(evaluation)
    direction = "Higher" if evaluation.higher_is_better else "Lower"
    metrics = [
        (
            f"The model ({escape_markdown(evaluation.metric)})",
            score,
            f"{direction} is better. 95% interval: {min_score} to {max_score}",
        ),
        ("The baseline", baseline_score, escape_markdown(f"Based on {evaluation.baseline}")),
        (
            "Fewer pairs misranked" if evaluation.metric.endswith("AUC") else "Improvement",
            improvement,
            f"95% interval: {min_improvement} to {max_improvement}",
        ),
    ]
    for column, (label, value, caption) in zip(st.columns(len(metrics), border=True), metrics, strict=True):
        column.metric(label, value)
        column.caption(caption)


def _build_metric_table(evaluation: EvaluationResult, currency: str | None) -> pd.DataFrame:
    primary_metric = SecondaryMetric(
        name=evaluation.metric,
        model=evaluation.score,
        baseline=evaluation.baseline_score,
        higher_is_better=evaluation.higher_is_better,
    )
    return pd.DataFrame(
        {
            "metric": metric.name,
            "model": format_score(metric.name, metric.model, currency),
            "baseline": format_score(metric.name, metric.baseline, currency),
            "direction": "higher" if metric.higher_is_better else "lower",
            "description": get_metric_description(metric.name),
        }
        for metric in [primary_metric, *evaluation.secondary_metrics]
    )
