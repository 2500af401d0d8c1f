"""Trains the buyer and item models, evaluates them on the latest period, then refits them including that period."""

from dataclasses import dataclass

import numpy as np

from core.errors import InsufficientDataError
from core.evaluation import metrics
from core.evaluation.evaluators import evaluate_classification
from core.evaluation.result import EvaluationResult, SecondaryMetric
from core.formatting import format_count
from core.intent.autoencoders import JourneyEncoders
from core.intent.base_estimator import Artifacts, flatten_artifacts
from core.intent.ensemble import Ensemble
from core.intent.event_log import EventLog
from core.intent.features import EstimatorInputs, IntentFeatures
from core.intent.influence import select_limited_rows, trim_event_bursts
from core.intent.model import EstimatorScore, IntentParameters, TaskParameters
from core.intent.sequences import EventSequences
from core.intent.training_sets import CutoffSchedule, NegativeSampler, TrainingSet, compute_days_to_purchase
from core.ml.training import TrainedModel, TrainingOptions

MAX_TEST_ROWS = 30_000
MIN_CUSTOMERS_PER_CLASS = 8
VALIDATION_STRIDE = 4
"""One in this many customers is held out for early stopping and for the ensemble weights."""


@dataclass
class PredictionTask:
    """The display texts and collected examples of one task: buyers, or customer-item pairs."""

    title: str
    subject: str
    sample_unit: str
    sampler: NegativeSampler
    test_set: TrainingSet | None = None
    baseline_scores: np.ndarray | None = None
    """One score per row of `test_set`."""


def split_by_customer(dataset: TrainingSet | None, seed: int) -> tuple[TrainingSet, TrainingSet]:
    """Split `dataset` into a training and a validation set by customer, stratified by label and shuffled with `seed`.

    Raises if either class has fewer than `MIN_CUSTOMERS_PER_CLASS` customers.
    """
    if (
        dataset is None
        or min(len(set(dataset.inputs.customer[mask])) for mask in (dataset.labels, ~dataset.labels))
        < MIN_CUSTOMERS_PER_CLASS
    ):
        raise InsufficientDataError(
            f"Training requires at least {MIN_CUSTOMERS_PER_CLASS} people who purchased in the days after an event, "
            "and as many who did not. Import a longer history of events and purchases."
        )
    customers = np.random.default_rng(seed).permutation(np.unique(dataset.inputs.customer))
    sorted_by_label = customers[np.argsort(np.isin(customers, dataset.inputs.customer[dataset.labels]), kind="stable")]
    is_validation = np.isin(dataset.inputs.customer, sorted_by_label[::VALIDATION_STRIDE])
    return dataset[~is_validation], dataset[is_validation]


def sample_sorted(values: np.ndarray, max_count: int, seed: int) -> np.ndarray:
    """Return at most `max_count` of `values`, sampled with `seed` and sorted."""
    return np.sort(np.random.default_rng(seed).permutation(values)[:max_count])


def fit_encoders(log: EventLog, cutoff: int, options: TrainingOptions) -> JourneyEncoders:
    """Return autoencoders trained with `options` on `log` as of `cutoff`. Raises if it has too few customers."""
    log = log.truncate_at(cutoff)
    customers = log.list_active_customers()
    if len(customers) < 2 * MIN_CUSTOMERS_PER_CLASS:
        raise InsufficientDataError(
            f"Training requires events from at least {2 * MIN_CUSTOMERS_PER_CLASS} people. Import more events."
        )
    return JourneyEncoders.fit(
        EventSequences.from_log(log, cutoff, sample_sorted(customers, MAX_TEST_ROWS, options.seed)), options
    )


def train_intent_model(log: EventLog, horizon_days: int, options: TrainingOptions) -> TrainedModel:
    """Return the intent model for `horizon_days`, trained on `log` with `options`, and its evaluations.

    Raises `InsufficientDataError` if `horizon_days` exceeds half the length of `log`.
    """
    schedule = CutoffSchedule.from_log(log, horizon_days)
    if schedule.horizon_days < horizon_days:
        raise InsufficientDataError(
            f"Predicting {horizon_days} days ahead requires {2 * horizon_days} days of events and purchases. Yours "
            f"allow up to {format_count(schedule.horizon_days, 'day')}: use --days {schedule.horizon_days}, "
            "or import a longer history."
        )
    log = trim_event_bursts(log)
    encoders = fit_encoders(log, schedule.test_start, options.create_stage(0, 0.2))
    buyer_task = PredictionTask(
        "Who will buy", "Buyers", "people", NegativeSampler(schedule.horizon_days, options.seed)
    )
    pair_task = PredictionTask(
        "What they will buy", "Items", "pairs of person and item", NegativeSampler(schedule.horizon_days, options.seed)
    )
    for index, cutoff in enumerate(schedule.cutoffs):
        options.progress.report_progress(0.2 + 0.15 * index / len(schedule.cutoffs), "Looking at earlier periods")
        _collect_examples(log, schedule, cutoff, encoders, buyer_task, pair_task, options.seed)
    buyer_parameters, evaluation, artifacts = _train_task(buyer_task, schedule, options.create_stage(0.35, 0.6))
    parameters = IntentParameters(
        event_types=log.event_types,
        horizon_days=schedule.horizon_days,
        requested_horizon_days=horizon_days,
        buyers=buyer_parameters,
        pairs=None,
    )
    evaluations, artifact_groups = [evaluation], {"buyers": artifacts}
    if buyer_parameters.ensemble and any(name.endswith("journeys") for name in buyer_parameters.ensemble.weights):
        artifact_groups["journeys"] = encoders.to_artifacts()
    try:
        parameters.pairs, evaluation, artifact_groups["pairs"] = _train_task(
            pair_task, schedule, options.create_stage(0.6, 1)
        )
        evaluations.append(evaluation)
    except InsufficientDataError:
        pass  # Email events have no items, but the buyer model is still usable.
    return TrainedModel(
        evaluations, parameters.model_dump(mode="json"), flatten_artifacts(artifact_groups), options.device
    )


def _collect_examples(
    log: EventLog,
    schedule: CutoffSchedule,
    cutoff: int,
    encoders: JourneyEncoders,
    buyer_task: PredictionTask,
    pair_task: PredictionTask,
    seed: int,
) -> None:
    features = IntentFeatures(log, cutoff, schedule.horizon_days)
    purchases = log.select_purchases(cutoff, schedule.horizon_days)
    active_customers, candidates = features.history.list_active_customers(), features.generate_candidates()

    def build_customer_inputs(customers: np.ndarray) -> EstimatorInputs:
        return features.build_customer_inputs(
            customers, encoders.embed(EventSequences.from_log(features.history, cutoff, customers))
        )

    for task, all_keys, purchase_keys, build_inputs, score_baseline in (
        (buyer_task, active_customers, purchases.customer, build_customer_inputs, features.score_activity),
        (pair_task, candidates, purchases.pair_key, features.build_pair_inputs, features.score_interest),
    ):
        keys, days_to_purchase = all_keys, compute_days_to_purchase(all_keys, purchase_keys, purchases.time - cutoff)
        if task is pair_task and len(keys):
            is_kept = select_limited_rows(keys // len(log.items), np.isfinite(days_to_purchase), seed)
            keys, days_to_purchase = keys[is_kept], days_to_purchase[is_kept]
        rows, random_values = task.sampler.sample_rows(days_to_purchase, schedule.end - cutoff)
        if len(rows):
            task.sampler.add_examples(build_inputs(keys[rows]), cutoff, days_to_purchase[rows], random_values)
        if cutoff == schedule.test_start and len(keys):
            rows = sample_sorted(np.arange(len(keys)), MAX_TEST_ROWS, seed)
            task.test_set = TrainingSet(
                build_inputs(keys[rows]), days_to_purchase[rows] < schedule.test_window.days, np.full(len(rows), cutoff)
            )
            task.baseline_scores = score_baseline(keys[rows])


def _train_task(
    task: PredictionTask, schedule: CutoffSchedule, options: TrainingOptions
) -> tuple[TaskParameters, EvaluationResult, Artifacts]:
    from sklearn.linear_model import LogisticRegression

    sampler, test_set, baseline_scores = task.sampler, task.test_set, task.baseline_scores
    train_set, validation_set = split_by_customer(sampler.build_training_set(schedule.test_start), options.seed)
    full_set = sampler.build_training_set(schedule.end)
    assert test_set and full_set and baseline_scores is not None
    ensemble = Ensemble.fit(train_set, validation_set, sampler.offset, options.create_stage(0, 0.7), task.subject)
    options.progress.report_progress(0.7, f"{task.subject}: testing on the latest period")
    log_odds = {name: estimator(test_set.inputs) for name, estimator in ensemble.estimators.items()}
    horizon_ratio = schedule.test_window.days / schedule.horizon_days
    probabilities = ensemble.calibrate_log_odds(ensemble.combine_log_odds(log_odds), horizon_ratio)
    # Two synthetic rows keep the fit finite. The fit only rescales the baseline and preserves its ranking.
    baseline_model = LogisticRegression().fit(
        np.r_[baseline_scores, 0, baseline_scores.max()][:, None], np.r_[test_set.labels, False, True]
    )
    slope, intercept = max(baseline_model.coef_.item(), 1e-3), baseline_model.intercept_.item()
    baseline_probabilities = 1 / (1 + np.exp(-slope * baseline_scores - intercept))
    evaluation = _evaluate_task(task, schedule, test_set.labels, probabilities, baseline_probabilities)
    scores = [
        EstimatorScore(
            model=name,
            auc=metrics.compute_auc(test_set.labels, estimator_log_odds),
            average_precision=metrics.compute_average_precision(test_set.labels, estimator_log_odds),
            weight=ensemble.parameters.weights.get(name, 0),
        )
        for name, estimator_log_odds in log_odds.items()
    ]
    parameters = TaskParameters(ensemble=None, baseline=(slope, intercept - np.log(horizon_ratio)), scores=scores)
    if not evaluation.beats_baseline and evaluation.controls_fallback:
        return parameters, evaluation, {}
    options.progress.report_progress(0.8, f"{task.subject}: learning from the latest period too")
    refitted_ensemble = ensemble.refit(
        full_set, [validation_set, full_set[full_set.cutoff == schedule.test_start]], options
    )
    return (
        parameters.model_copy(update={"ensemble": refitted_ensemble.parameters}),
        evaluation,
        refitted_ensemble.to_artifacts(),
    )


def _evaluate_task(
    task: PredictionTask, schedule: CutoffSchedule, labels: np.ndarray, probabilities: np.ndarray, baseline: np.ndarray
) -> EvaluationResult:
    evaluation = evaluate_classification(
        task.title,
        schedule.test_window,
        y_true=labels,
        model=probabilities,
        baseline=baseline,
        baseline_name="recent activity",
        sample_unit=task.sample_unit,
        outcome_phrase="bought" if task.subject == "Buyers" else "bought the item",
        metric="AUC",
    )
    model_precision, baseline_precision = (
        metrics.compute_average_precision(labels, scores) for scores in (probabilities, baseline)
    )
    precision = SecondaryMetric(name="Average precision", model=model_precision, baseline=baseline_precision)
    # Purchases are rare, so a small deficit is mostly noise. Only a significant one triggers the fallback.
    controls_fallback = evaluation.beats_baseline or evaluation.improvement_interval[1] < 0
    return evaluation.model_copy(
        update={"secondary_metrics": [precision, *evaluation.secondary_metrics], "controls_fallback": controls_fallback}
    )
