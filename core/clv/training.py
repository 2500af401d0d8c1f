"""Evaluates the CLV model on the latest period, then fits it to all the data."""

import numpy as np
import pandas as pd

from core.clv import baseline
from core.clv.backtests import backtest_totals
from core.clv.daily_sales import CustomerDailySales
from core.clv.ensemble import ForecastInputs, PeriodForecast, compute_expected_orders, reconcile_spend
from core.clv.features import DAYS_PER_YEAR, compute_amount_limit
from core.clv.intervals import fit_dispersion, predict_spend_bounds
from core.clv.model import (
    MAX_TRAINING_CUSTOMERS,
    MAX_TRAINING_ROWS,
    ClvModel,
    Forecaster,
    TotalErrors,
    predict_days_to_purchase,
)
from core.clv.periods import LabeledPeriod, SnapshotCache
from core.clv.residual_model import PROBABILITY_TARGET, SPEND_TARGET, ResidualModel
from core.errors import InsufficientDataError
from core.evaluation.evaluators import MIN_SAMPLE_SIZE, evaluate_classification, evaluate_regression
from core.evaluation.grading import MIN_GOOD_SAMPLE_SIZE
from core.evaluation.result import EvaluationResult, Grade, SecondaryMetric
from core.evaluation.windows import Window, split_by_time
from core.formatting import format_percent
from core.ml.training import ProgressCallback, TrainedModel, TrainingOptions

SPEND_CAP_QUANTILE = 0.99
"""Spend is capped at this quantile of buyers for scoring, or a few wholesale accounts would dominate."""
DATE_TOLERANCE_DAYS = 7
MAX_TOTAL_ERRORS: dict[Grade, float] = {"Strong": 0.15, "Good": 0.3}
"""The largest relative error in the total that each grade allows."""


def train_clv_model(sales: CustomerDailySales, horizon_days: int, options: TrainingOptions) -> TrainedModel:
    """Return a CLV model trained on `sales` for `horizon_days`, with the seed and callback in `options`."""
    cache, progress = (
        SnapshotCache(sales.sample_customers(MAX_TRAINING_CUSTOMERS, MAX_TRAINING_ROWS, options.seed)),
        options.progress,
    )
    progress.report_progress(0.1, "Testing on the latest period")
    window, test_period = _build_test_period(cache, horizon_days)
    forecast = _predict_period(cache, _fit_models(cache, test_period), test_period)
    probability_evaluation, bgnbd_evaluation = _evaluate_probabilities(
        cache, forecast.probability, test_period, window, options.seed
    )
    spend_evaluation = _evaluate_spend("What each will spend", forecast.spend, test_period, window, options.seed)
    for evaluation in (probability_evaluation, spend_evaluation):
        # The baseline ignores the season and ties many customers, so it is selected only on clear evidence.
        is_undecided = evaluation.improvement_interval[1] > 0 or evaluation.sample_size < MIN_GOOD_SAMPLE_SIZE
        evaluation.controls_fallback = evaluation.beats_baseline or not is_undecided
    evaluations = [probability_evaluation, spend_evaluation, bgnbd_evaluation]

    progress.report_progress(0.4, "Testing the long view")
    long_window, long_period = _build_test_period(cache, DAYS_PER_YEAR)
    long_models = _fit_models(cache, long_period)
    long_forecast = _predict_period(cache, long_models, long_period)
    earlier_period = cache.build_training_periods(long_period.cutoff, long_period.days)[0]
    low, high = predict_spend_bounds(
        long_forecast,
        compute_expected_orders(long_forecast, long_period.features, long_period.days),
        _fit_dispersion(_predict_period(cache, long_models, earlier_period), earlier_period),
    )
    if long_period.days > test_period.days:
        title = f"Spend over {long_period.days} days"
        evaluations.append(_evaluate_spend(title, long_forecast.spend, long_period, long_window, options.seed))
        evaluations[-1].controls_fallback = False

    progress.report_progress(0.6, "Learning from all the data")
    fallback_flags = {
        f"{name}_uses_baseline": evaluation.controls_fallback and not evaluation.beats_baseline
        for name, evaluation in (("probability", probability_evaluation), ("spend", spend_evaluation))
    }
    buyer_error, spend_error = backtest_totals(cache, horizon_days)
    model = ClvModel(
        forecaster=Forecaster.fit(cache, sales.day_count, horizon_days, progress).model_copy(update=fallback_flags),
        total_errors=TotalErrors(
            buyers=buyer_error, spend=spend_error, annual_spend=backtest_totals(cache, DAYS_PER_YEAR)[1]
        ),
        dispersion=_fit_dispersion(long_forecast, long_period),
        interval_coverage=float(np.mean((low <= long_period.targets.spend) & (long_period.targets.spend <= high))),
        interval_test_days=long_period.days,
    )
    return TrainedModel(evaluations, model.model_dump(mode="json"))


def _fit_models(cache: SnapshotCache, test_period: LabeledPeriod) -> tuple[ResidualModel, ResidualModel]:
    """Return the probability and spend corrections, fitted to the data in `cache` before `test_period`."""
    periods = cache.build_training_periods(test_period.cutoff, test_period.days)
    seasons = cache.get_seasons(test_period.cutoff)
    return (
        ResidualModel.fit(PROBABILITY_TARGET, periods, seasons, ProgressCallback()),
        ResidualModel.fit(SPEND_TARGET, periods, seasons, ProgressCallback()),
    )


def _predict_period(
    cache: SnapshotCache, models: tuple[ResidualModel, ResidualModel], period: LabeledPeriod
) -> PeriodForecast:
    forecast = ForecastInputs.from_cache(cache, period.cutoff).predict_period(*models, period.days)
    return forecast._replace(spend=reconcile_spend(forecast, period.features, period.days))


def _fit_dispersion(forecast: PeriodForecast, period: LabeledPeriod) -> float:
    orders = compute_expected_orders(forecast, period.features, period.days)
    return fit_dispersion(forecast, orders, period.targets.spend)


def _build_test_period(cache: SnapshotCache, horizon_days: int) -> tuple[Window, LabeledPeriod]:
    sales = cache.sales
    window = split_by_time(
        sales.get_date(cache.first_purchase_day), sales.get_date(sales.day_count - 1), horizon_days
    ).test_window
    cutoff = sales.day_count - window.days
    customer_count = len(sales.get_purchases_before(cutoff).customers)
    if customer_count < MIN_SAMPLE_SIZE:
        raise InsufficientDataError(
            f"Evaluation requires at least {MIN_SAMPLE_SIZE} customers who bought before the latest "
            f"{window.days} days; your data has {customer_count}. Import more customers or a longer history."
        )
    return window, cache.build_period(cutoff, window.days)


def _evaluate_probabilities(
    cache: SnapshotCache, probability: np.ndarray, test_period: LabeledPeriod, window: Window, seed: int
) -> tuple[EvaluationResult, EvaluationResult]:
    features, targets = test_period.features, test_period.targets

    def evaluate_against(title: str, baseline_name: str, baseline_probability: np.ndarray) -> EvaluationResult:
        return evaluate_classification(
            title,
            window,
            y_true=targets.has_purchase,
            model=probability,
            baseline=baseline_probability,
            baseline_name=baseline_name,
            seed=seed,
        )

    baseline_probability = baseline.predict_baseline_probability(features.purchases, test_period.days)
    primary = grade_total(
        evaluate_against("Who will buy", baseline.BASELINE_NAME, baseline_probability),
        "number of buyers",
        *(float(values.sum()) for values in (targets.has_purchase, probability, baseline_probability)),
    )
    days_to_purchase = predict_days_to_purchase(
        pd.DataFrame({test_period.days: probability}), cache.get_renewal_model(test_period.cutoff)
    )
    if (has_dates := targets.has_purchase & np.isfinite(days_to_purchase)).any():
        model_values, baseline_values = (
            float(np.mean(np.abs(days - targets.days_to_purchase)[has_dates] <= DATE_TOLERANCE_DAYS))
            for days in (days_to_purchase, baseline.predict_baseline_days_to_purchase(features.purchases))
        )
        primary.secondary_metrics.append(
            SecondaryMetric(name="Dates within a week", model=model_values, baseline=baseline_values)
        )
    bgnbd_probability = features.population.bgnbd.predict_purchase_probability(features.timing, test_period.days)
    bgnbd_evaluation = evaluate_against("Against the textbook model", "the BG/NBD model", bgnbd_probability)
    return primary, bgnbd_evaluation.model_copy(update={"controls_fallback": False})


def _evaluate_spend(
    title: str, forecast: np.ndarray, test_period: LabeledPeriod, window: Window, seed: int
) -> EvaluationResult:
    actual = test_period.targets.spend
    amounts = np.array(
        [actual, forecast, baseline.predict_baseline_spend(test_period.features.purchases, test_period.days)]
    )
    cap = np.inf
    if len(buyer_spend := actual[actual > 0]):
        amounts = np.minimum(amounts, compute_amount_limit(buyer_spend))
        cap = float(np.quantile(buyer_spend, SPEND_CAP_QUANTILE))
    capped_actual, model_values, baseline_values = np.minimum(amounts, cap)
    evaluation = evaluate_regression(
        title,
        window,
        y_true=capped_actual,
        model=model_values,
        baseline=baseline_values,
        baseline_name=baseline.BASELINE_NAME,
        seed=seed,
    )
    return grade_total(evaluation, "total spend", *amounts.sum(axis=1).tolist())


def grade_total(
    evaluation: EvaluationResult, total_name: str, actual: float, forecast: float, baseline_forecast: float
) -> EvaluationResult:
    """Return `evaluation` with the error of the total `forecast` against `actual`, and a grade that reflects it.

    `total_name` is a noun phrase for the summary. `baseline_forecast` is the baseline's total.
    """
    if actual <= 0:
        return evaluation
    error, grade, summary = abs(forecast / actual - 1), evaluation.grade, evaluation.summary
    if grade in MAX_TOTAL_ERRORS and error > MAX_TOTAL_ERRORS[grade]:
        grade = "Good" if error <= MAX_TOTAL_ERRORS["Good"] else "Fair"
    if error > MAX_TOTAL_ERRORS["Strong"]:
        summary += f" Its {total_name} was {format_percent(error)} too {'high' if forecast > actual else 'low'}."
    metric = SecondaryMetric(
        name="Error in the total", model=error, baseline=abs(baseline_forecast / actual - 1), higher_is_better=False
    )
    return evaluation.model_copy(
        update={"grade": grade, "summary": summary, "secondary_metrics": [*evaluation.secondary_metrics, metric]}
    )
