"""Each customer's responsiveness to gifts and samples."""

from contextlib import suppress

import pandas as pd

from core.campaigns.design import GIFT_TYPES, read_design
from core.campaigns.gift_response import GIFT_NAME_PATTERN, estimate_gift_response, label_gifts
from core.campaigns.offers import GIFT_CAMPAIGN_PREFIX
from core.campaigns.tables.responsiveness import (
    TEST_WINDOW_DAYS,
    Responsiveness,
    add_experiment_scores,
    normalize_scores,
)
from core.datasets.events import get_visitors
from core.datasets.sales import get_first_date, get_last_date
from core.errors import InsufficientDataError
from core.evaluation.evaluators import evaluate_classification
from core.evaluation.result import EvaluationResult
from core.evaluation.windows import split_by_time
from core.runtime.cache import cached
from core.storage.plans import list_plans, read_offers
from core.storage.workspace import Workspace

GIFTS_SQL = """
SELECT visitors.customer_id, date::DATE AS day FROM events JOIN visitors ON events.customer_id = visitor
WHERE event = 'sample'
UNION SELECT customer_id, date::DATE FROM sales
WHERE amount = 0 AND coalesce(quantity, 1) > 0 AND regexp_matches(coalesce(item_name, item), ?)
"""
DAY_TYPES = {"customer_id": "str", "day": "datetime64[us]"}


@cached()
def get_gift_responsiveness(workspace: Workspace) -> Responsiveness:
    """Return scores from the gift arms of the newest validated experiment, and from past gifts for the rest."""
    return add_experiment_scores(workspace, _estimate_from_history(workspace), for_gifts=True)


def _list_gifts(workspace: Workspace) -> pd.DataFrame:
    """Return the `customer_id` and `day` of each sample event, free gift line, and gift offer in a launched plan."""
    frames = [workspace.query(GIFTS_SQL, [GIFT_NAME_PATTERN], visitors=get_visitors(workspace))]
    for plan in list_plans(workspace):
        if plan.launched_on:
            offers, design = read_offers(workspace, plan.id).query("not holdout"), read_design(plan.settings)
            gift_campaigns = [
                name
                for name in offers["campaign"].unique()
                if name.startswith(GIFT_CAMPAIGN_PREFIX)
                or (design and (arm := design.find_arm(name)) and arm.type in GIFT_TYPES)
            ]
            # The day before the launch, so that an order on the launch date is a response.
            day = pd.Timestamp(plan.launched_on) - pd.Timedelta(days=1)
            frames.append(offers.loc[offers["campaign"].isin(gift_campaigns), ["customer_id"]].assign(day=day))
    return pd.concat([frame.astype(DAY_TYPES) for frame in frames]).drop_duplicates()


def _estimate_from_history(workspace: Workspace) -> Responsiveness:
    no_scores = pd.Series(dtype=float)
    with suppress(InsufficientDataError):
        end_day = get_last_date(workspace) + pd.Timedelta(days=1)
        if len(gifts := _list_gifts(workspace)):
            purchases = workspace.query(
                "SELECT DISTINCT customer_id, date::DATE AS day FROM transactions SEMI JOIN gifts USING (customer_id) "
                "WHERE amount > 0",
                gifts=gifts,
            ).astype(DAY_TYPES)
            evaluation = _evaluate_gift_response(workspace, gifts, purchases, end_day)
            if not evaluation.beats_baseline:
                description = "Response to past gifts did not predict later response, so plans offer discounts."
                return Responsiveness(no_scores, description, evaluation)
            ratios = estimate_gift_response(gifts, purchases, end_day)["ratio"]
            description = "This compares each person's purchases after a gift or sample with those at other times."
            return Responsiveness(normalize_scores(ratios), description, evaluation)
    return Responsiveness(no_scores, "Your data hold too few gifts or samples to tell, so plans offer discounts.")


def _evaluate_gift_response(
    workspace: Workspace, gifts: pd.DataFrame, purchases: pd.DataFrame, end_day: pd.Timestamp
) -> EvaluationResult:
    """Evaluate whether earlier ratios improve on purchase rates for each customer's first gift in the test window."""
    first_date, last_date = get_first_date(workspace).date(), get_last_date(workspace).date()
    window = split_by_time(first_date, last_date, TEST_WINDOW_DAYS).test_window
    cutoff = pd.Timestamp(window.start)
    test_rows = label_gifts(gifts[gifts["day"] >= cutoff], purchases, end_day).drop_duplicates("customer_id")
    test_rows = test_rows.join(estimate_gift_response(gifts, purchases, cutoff), on="customer_id", how="inner")
    if test_rows["has_response"].nunique() < 2:
        raise InsufficientDataError("The test window needs gifts both with and without a later purchase.")
    return evaluate_classification(
        "Buying after a gift",
        window,
        y_true=test_rows["has_response"],
        model=(test_rows["baseline_probability"] * test_rows["ratio"]).clip(upper=1),
        baseline=test_rows["baseline_probability"],
        baseline_name="how often each person buys",
        outcome_phrase="bought after their next gift",
        metric="AUC",
    )
