"""Each customer's responsiveness to discounts and coupons."""

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from core.campaigns.tables.experiment_analysis import get_validated_gains, list_experiments
from core.datasets.events import get_visitors
from core.datasets.sales import get_first_date, get_last_date
from core.errors import InsufficientDataError
from core.evaluation.evaluators import evaluate_classification
from core.evaluation.result import EvaluationResult
from core.evaluation.windows import split_by_time
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, Column
from core.storage.workspace import Workspace

PRIOR_OBSERVATION_COUNT = 4
REDEMPTION_WINDOW_DAYS = 14
TEST_WINDOW_DAYS = 90
MAX_RELATIVE_SCORE = 3
MIN_RESPONDER_SCORE = 1.5
RESPONDER_COLUMNS = {"customer_id": CUSTOMER_ID, "times_the_average": Column("Times the average", "number")}

OBSERVATIONS_SQL = f"""
SELECT customer_id, date::DATE AS day, bool_or(coalesce(discount, 0) <> 0 OR coupon IS NOT NULL) AS is_redeemed
FROM transactions WHERE amount > 0 AND $has_discounts GROUP BY ALL
UNION ALL
SELECT visitors.customer_id, offer.date::DATE,
       coalesce(sale.date < offer.date + INTERVAL {REDEMPTION_WINDOW_DAYS} DAY, false)
FROM (
    FROM events WHERE event = 'coupon' AND date < $last_date - INTERVAL {REDEMPTION_WINDOW_DAYS} DAY
) offer
JOIN visitors ON offer.customer_id = visitor
ASOF LEFT JOIN (FROM transactions WHERE amount > 0) sale
    ON sale.customer_id = visitors.customer_id AND sale.date >= offer.date::DATE
"""
"""Each purchase day and whether it used a discount; each coupon and whether a purchase followed."""


@dataclass(frozen=True)
class Responsiveness:
    scores: pd.Series
    """By customer id, relative to the mean of 1."""
    source_description: str
    evaluation: EvaluationResult | None = None

    def list_responders(self) -> pd.DataFrame:
        """Return `RESPONDER_COLUMNS` for the scores of at least `MIN_RESPONDER_SCORE`, in descending order."""
        scores = self.scores[self.scores >= MIN_RESPONDER_SCORE].sort_values(ascending=False)
        return scores.round(1).rename("times_the_average").rename_axis("customer_id").reset_index()


@cached()
def get_responsiveness(workspace: Workspace) -> Responsiveness:
    """Return scores from the newest experiment with validated gains, and from redemption history for the rest."""
    return add_experiment_scores(workspace, _estimate_from_history(workspace), for_gifts=False)


def add_experiment_scores(workspace: Workspace, history: Responsiveness, *, for_gifts: bool) -> Responsiveness:
    """Return `history` overridden by the newest experiment with validated gains in its gift arms or its other arms."""
    for experiment in reversed(list_experiments(workspace)):
        with suppress(InsufficientDataError):
            gains = get_validated_gains(workspace, experiment, for_gifts)
            if len(gains):
                description = f"For {len(gains):,} people this rests on an experiment, {experiment.report.name}."
                if len(history.scores):
                    description += f" For anyone else: {history.source_description}"
                scores = normalize_scores(gains).combine_first(history.scores)
                return Responsiveness(scores, description, history.evaluation)
    return history


def normalize_scores(rates: pd.Series) -> pd.Series:
    """Return `rates` relative to their mean, and at most `MAX_RELATIVE_SCORE`."""
    return (rates / rates.mean()).clip(0, MAX_RELATIVE_SCORE)


def _compute_redemption_rates(observations: pd.DataFrame) -> pd.Series:
    """Return each customer's redemption rate, shrunk toward the overall rate."""
    counts = observations.groupby("customer_id")["is_redeemed"].agg(["sum", "size"])
    prior_redemptions = PRIOR_OBSERVATION_COUNT * observations["is_redeemed"].mean()
    return (counts["sum"] + prior_redemptions) / (counts["size"] + PRIOR_OBSERVATION_COUNT)


def _estimate_from_history(workspace: Workspace) -> Responsiveness:
    no_scores = pd.Series(dtype=float)
    with suppress(InsufficientDataError):
        parameters = {
            "has_discounts": any(workspace.has_field("transactions", field) for field in ("discount", "coupon")),
            "last_date": get_last_date(workspace),
        }
        observations = workspace.query(OBSERVATIONS_SQL, parameters, visitors=get_visitors(workspace))
        if observations["is_redeemed"].nunique() == 2:
            evaluation = _evaluate_redemption_rates(workspace, observations)
            if not evaluation.beats_baseline:
                description = "Past use of discounts did not predict later use, so all count alike."
                return Responsiveness(no_scores, description, evaluation)
            description = "This rests only on history. It shows who takes up offers, not who buys because of one."
            return Responsiveness(normalize_scores(_compute_redemption_rates(observations)), description, evaluation)
    description = "Your data hold too few discounts or coupons to tell, so all count alike."
    return Responsiveness(no_scores, description)


def _evaluate_redemption_rates(workspace: Workspace, observations: pd.DataFrame) -> EvaluationResult:
    """Evaluate how well earlier rates predict each customer's first observation in the test window."""
    first_date, last_date = get_first_date(workspace).date(), get_last_date(workspace).date()
    window = split_by_time(first_date, last_date, TEST_WINDOW_DAYS).test_window
    is_test = observations["day"] >= pd.Timestamp(window.start)
    train_rows = observations[~is_test]
    test_rows = observations[is_test].sort_values(["day", "is_redeemed"]).drop_duplicates("customer_id")
    base_rate = train_rows["is_redeemed"].mean() if len(train_rows) else 0.5
    return evaluate_classification(
        "Taking up offers",
        window,
        y_true=test_rows["is_redeemed"],
        model=test_rows["customer_id"].map(_compute_redemption_rates(train_rows)).astype(float).fillna(base_rate),
        baseline=[base_rate] * len(test_rows),
        baseline_name="the average",
        outcome_phrase="took up an offer next time",
        metric="AUC",
    )
