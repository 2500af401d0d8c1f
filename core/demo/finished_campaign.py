"""A launched and finished A/B campaign for the generated demos."""

from datetime import timedelta

import numpy as np
import pandas as pd
import scipy
from pydantic_core import to_json

from core.campaigns.arms import HOLDOUT_ARM, build_arm_offers
from core.campaigns.config import CampaignConfig
from core.campaigns.design import CampaignDesign, Offer
from core.campaigns.tables.recipients import get_recipients
from core.datasets.sales import get_last_date
from core.storage.plans import list_plans, save_plan, set_launch_date
from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace

PLAN_KEY, GENERATED_ORIGIN_PREFIX = "generated", "Generated data"
CONFIG = CampaignConfig(offer_days=28, holdout_share=0.2)
ARMS = [Offer(type="percent", value=10), Offer(type="gift", value=3, gift="Tote bag")]
DAYS_BEFORE_LAST_SALE = 75
"""The launch is early enough that its frequency cap has ended, so it excludes no one from a new plan."""
MIN_CUSTOMER_COUNT = 50
EFFECT_STRENGTH = 7.0
"""Divided by the square root of the customer count, the weight of a customer's orders in their assignment."""
GOLDEN_RATIO = (1 + 5**0.5) / 2


def add_finished_campaign(workspace: Workspace) -> None:
    """Store a launched A/B campaign, labeled as generated, whose offer period has ended. Trains no model.

    The effect is planted by the assignment: customers who ordered in the period are likelier to be in the later arms.
    The sales are unchanged. Does nothing if `workspace` is not a generated demo, has a plan, or has few customers.
    """
    if not (DEMO_ORIGIN.get(workspace) or "").startswith(GENERATED_ORIGIN_PREFIX) or list_plans(workspace):
        return
    launch_date = get_last_date(workspace).date() - timedelta(DAYS_BEFORE_LAST_SALE)
    recipients, exclusion_counts = get_recipients(workspace, None, [], launch_date, CONFIG.offer_days, 0)
    order_counts = workspace.query(
        """SELECT customer_id, count(DISTINCT coalesce(order_id, date::VARCHAR)) FILTER (date >= $1::DATE) AS orders
        FROM transactions WHERE amount > 0 AND date < $1::DATE + $2::INTEGER
        GROUP BY ALL HAVING min(date) < $1::DATE""",
        [launch_date, CONFIG.offer_days],
    ).set_index("customer_id")["orders"]
    recipients = recipients.join(order_counts, on="customer_id", how="inner").sort_values(["orders", "customer_id"])
    if len(recipients) < MIN_CUSTOMER_COUNT:
        return
    percentiles = _rank_with_effect(recipients["orders"])
    arm_indices = np.ceil(len(ARMS) * (percentiles - CONFIG.holdout_share) / (1 - CONFIG.holdout_share)) - 1
    recipients = recipients.assign(draw=percentiles, arm=arm_indices.clip(HOLDOUT_ARM, len(ARMS) - 1).astype(int))
    design = CampaignDesign(name="Offer test (generated)", send_date=launch_date, arms=ARMS, is_generated=True)
    offers = build_arm_offers(recipients, design, CONFIG, workspace.currency).sort_values(["campaign", "customer_id"])
    settings_json = to_json(CONFIG.model_dump() | {"design": design}).decode()
    save_plan(workspace, PLAN_KEY, launch_date, settings_json, exclusion_counts, offers)
    set_launch_date(workspace, next(plan for plan in list_plans(workspace) if plan.input_hash == PLAN_KEY), launch_date)


def _rank_with_effect(order_counts: pd.Series) -> pd.Series:
    """Return percentiles that correlate with the sorted `order_counts` just enough for a significant result.

    The noise is a low-discrepancy sequence, so the size of the effect hardly varies between data sets.
    """
    noise = scipy.stats.norm.ppf((0.5 + GOLDEN_RATIO * np.arange(len(order_counts))) % 1)
    z_scores = ((order_counts - order_counts.mean()) / order_counts.std()).fillna(0)
    return (EFFECT_STRENGTH / np.sqrt(len(order_counts)) * z_scores + noise).rank(pct=True)
