"""The arms of a composed campaign: random assignment, expected cost, and the smallest detectable lift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from core.campaigns.config import CampaignConfig
from core.campaigns.design import COMPOSED_GOAL, GIFT_TYPES, HOLDOUT_CAMPAIGN, CampaignDesign
from core.campaigns.economics import compute_redemption_costs
from core.campaigns.lift import MIN_GROUP_SIZE, POWER_Z_SCORE, compute_tail_probability
from core.campaigns.offers import compute_gift_worth, estimate_incremental_probabilities

HOLDOUT_ARM = -1
SOLVER_ITERATIONS = 50


@dataclass(frozen=True)
class DetectableLift:
    """Orders per person. Each lift is the smallest that is significant in 80% of campaigns."""

    baseline_rate: float
    """The expected rate with no offer."""
    holdout_lift: float
    """Of one arm against the holdout group."""
    arm_lift: float | None
    """Of one arm against another; None with a single arm."""


def count_comparisons(arm_count: int) -> int:
    """Return the number of tests: each pair of groups, including the holdout, and all arms against the holdout."""
    return arm_count * (arm_count + 1) // 2 + (arm_count > 1)


def assign_arms(is_holdout: pd.Series, arm_count: int, seed: int) -> pd.Series:
    """Return `HOLDOUT_ARM` where `is_holdout`, and elsewhere a random arm index. Arm sizes differ by at most 1."""
    arm_indices = pd.Series(HOLDOUT_ARM, is_holdout.index)
    arm_indices[~is_holdout] = np.random.default_rng([seed, 1]).permutation(int((~is_holdout).sum())) % arm_count
    return arm_indices


def build_arm_offers(
    recipients: pd.DataFrame, design: CampaignDesign, config: CampaignConfig, currency: str | None
) -> pd.DataFrame:
    """Return `recipients` with the `campaign`, `discount`, expected `cost` and `extra_revenue` of their `arm` index.

    `recipients` has the columns that `core.campaigns.offers` describes.
    """
    arm_indices, buy_probabilities = recipients["arm"], recipients["buy_probability"]
    offer_types = arm_indices.map(dict(enumerate(arm.type for arm in design.arms)))
    offer_values = arm_indices.map(dict(enumerate(arm.value for arm in design.arms))).astype(float).fillna(0)
    prices = recipients["price"].fillna(recipients["average_order_value"])
    order_values = prices.clip(lower=recipients["average_order_value"])
    unit_costs, is_gift = compute_redemption_costs(offer_types, offer_values, prices), offer_types.isin(GIFT_TYPES)
    incremental_probabilities = (arm_indices != HOLDOUT_ARM) * estimate_incremental_probabilities(
        buy_probabilities,
        unit_costs.mask(is_gift, compute_gift_worth(unit_costs, config)) / order_values.where(order_values > 0),
        recipients["responsiveness"].mask(is_gift, recipients["gift_responsiveness"]),
        config,
    )
    # A discount on an item is redeemed only by its buyers. Every order redeems any other offer.
    item_probabilities = recipients["item_probability"].where(offer_types.isin(["percent", "amount"]))
    baseline_redemptions = item_probabilities.clip(upper=buy_probabilities).fillna(buy_probabilities)
    return recipients.assign(
        campaign=arm_indices.map(dict(enumerate(design.list_arm_names(currency))) | {HOLDOUT_ARM: HOLDOUT_CAMPAIGN}),
        goal=COMPOSED_GOAL,
        reason=f"In the audience of {design.name}",
        holdout=arm_indices == HOLDOUT_ARM,
        discount=offer_values.where(offer_types == "percent", 0) / 100,
        cost=unit_costs * (baseline_redemptions + incremental_probabilities),
        extra_revenue=incremental_probabilities * order_values,
    )


def compute_min_detectable_gain(variance: float, treated_count: int, control_count: int, test_count: int) -> float:
    """Return the gain in orders per person that `estimate_lift` detects with 80% power among `test_count` tests.

    `variance` is that of the control group's orders. Extra orders are Poisson, so they add their mean to it.
    """
    critical_value = float(scipy.stats.norm.isf(compute_tail_probability(test_count)))
    treated_share, gain = treated_count / (treated_count + control_count), 0.0
    for _ in range(SOLVER_ITERATIONS):
        pooled_error = np.sqrt((variance + treated_share * gain + 1e-9) * (1 / treated_count + 1 / control_count))
        standard_error = np.sqrt((variance + gain) / treated_count + variance / control_count)
        gain = float(critical_value * pooled_error + POWER_Z_SCORE * standard_error)
    return gain


def estimate_detectable_lift(offers: pd.DataFrame, arm_count: int) -> DetectableLift | None:
    """Return the lifts for `offers`, which have `holdout` and the means `order_rate` and `squared_order_rate`.

    The result is None if a group is too small to test or the rates are unknown.
    """
    holdout_count = int(offers["holdout"].sum())
    arm_size, baseline_rate = (len(offers) - holdout_count) // arm_count, float(offers["order_rate"].mean())
    if min(arm_size, holdout_count) < MIN_GROUP_SIZE or np.isnan(baseline_rate):
        return None
    variance = max(float(offers["squared_order_rate"].mean()) - baseline_rate**2, 0)
    test_count = count_comparisons(arm_count)
    return DetectableLift(
        baseline_rate,
        compute_min_detectable_gain(variance, arm_size, holdout_count, test_count),
        compute_min_detectable_gain(variance, arm_size, arm_size, test_count) if arm_count > 1 else None,
    )
