"""The planning steps that turn offer candidates into a plan: selection, campaigns, holdout and discounts.

An offer has `customer_id`, `goal`, `item`, `item_name` and `reason`; the customer's `buy_probability` without an
offer, expected `average_order_value`, `responsiveness` to discounts and `gift_responsiveness`; and the item's `margin`,
`item_probability` and `price`, which is for the usual quantity in one order.
"""

import numpy as np
import pandas as pd

from core.campaigns.config import GOALS, CampaignConfig

MAX_DISCOUNT_LEVEL = 4
MIN_WIN_BACK_LEVEL = 3
DISCOUNT_RESPONSE_SLOPE = 0.2
"""An assumption: each 10% off the whole order converts a further 2% of the customers who would not have bought."""
FULL_RESPONSE_PROBABILITY = 0.02
"""An assumption: below this `buy_probability`, the response falls in proportion to it."""
DEFAULT_GIFT_COST_SHARE = 0.05
"""The cost of a gift as a share of the median expected order, if `gift_cost` is not set."""
MIN_GIFT_PREFERENCE = 1.2
"""A gift replaces a discount if `gift_responsiveness` is this multiple of both `responsiveness` and the mean."""
MAX_WORTH_MARGIN = 0.75
MIXED_CAMPAIGN, GIFT_CAMPAIGN_PREFIX = "Mixed offers", "With a gift: "


def select_best_offers(candidates: pd.DataFrame) -> pd.DataFrame:
    """Return each customer's highest-priority offer, sorted by goal and then by descending order value."""
    sort_keys = candidates.assign(priority=pd.Index(list(GOALS)).get_indexer(candidates["goal"]))
    sort_keys = sort_keys.sort_values(
        ["priority", "average_order_value", "customer_id"], ascending=[True, False, True], kind="stable"
    )
    return candidates.loc[sort_keys.index].drop_duplicates("customer_id")


def is_first_in_household(customer_ids: pd.Series, households: pd.DataFrame) -> pd.Series:
    """Return whether each of `customer_ids` precedes all other members of each of its `households`."""
    members = households.assign(rank=pd.Index(customer_ids).get_indexer(households["customer_id"])).query("rank >= 0")
    min_ranks = members.groupby("household_id")["rank"].transform("min")
    return ~customer_ids.isin(members.loc[members["rank"] > min_ranks, "customer_id"])


def assign_campaigns(offers: pd.DataFrame, min_campaign_size: int) -> pd.DataFrame:
    """Return `offers` with a `campaign` for each goal and item.

    Campaigns smaller than `min_campaign_size` are merged by goal, and then into `MIXED_CAMPAIGN`.
    """

    def is_undersized(names: pd.Series) -> pd.Series:
        return names.groupby(names).transform("size") < min_campaign_size

    goal_labels = offers["goal"].map(GOALS).astype("str")
    campaigns = (goal_labels + ": " + offers["item_name"]).fillna(goal_labels)
    campaigns = campaigns.mask(is_undersized(campaigns), goal_labels)
    if campaigns[is_undersized(campaigns)].nunique() > 1:
        campaigns = campaigns.mask(is_undersized(campaigns), MIXED_CAMPAIGN)
    is_remainder = is_undersized(campaigns)
    if is_remainder.any() and not is_remainder.all():
        # Merge the remainder with the next smallest campaign, whose name then no longer describes its offers.
        smallest_campaign = campaigns[~is_remainder].value_counts().idxmin()
        campaigns = campaigns.mask(is_remainder | (campaigns == smallest_campaign), MIXED_CAMPAIGN)
    return offers.assign(campaign=campaigns)


def assign_holdout(offers: pd.DataFrame, holdout_share: float, seed: int, previous_values: pd.Series) -> pd.DataFrame:
    """Return `offers` with a random value in [0, 1) as `draw`, and `holdout` where it is below `holdout_share`.

    A customer id in `previous_values` keeps that value. New values are a systematic sample of each shuffled campaign,
    so every customer has the same holdout probability and every campaign has its share.
    """
    generator = np.random.default_rng(seed)
    random_values = offers["customer_id"].map(previous_values).astype(float)
    new_offers = offers[random_values.isna()].sample(frac=1, random_state=generator)
    new_index = new_offers.sort_values("campaign", kind="stable").index
    new_values = (generator.random() + holdout_share * np.arange(len(new_index))) % 1
    random_values = random_values.fillna(pd.Series(new_values, new_index))
    return offers.assign(draw=random_values, holdout=random_values < holdout_share)


def estimate_incremental_probabilities(
    buy_probabilities: pd.Series, worth_shares: pd.Series, responsiveness: pd.Series, config: CampaignConfig
) -> pd.Series:
    """Return the probability that each offer, worth `worth_shares` of the order, wins an order that it alone causes."""
    response_rates = config.response_rate + DISCOUNT_RESPONSE_SLOPE * responsiveness * worth_shares.fillna(0).clip(0, 1)
    engagement = (buy_probabilities / FULL_RESPONSE_PROBABILITY).clip(upper=1)
    return (1 - buy_probabilities) * engagement * response_rates.clip(upper=1)


def get_gift_cost(order_values: pd.Series, config: CampaignConfig) -> float:
    """Return `config.gift_cost`, or by default a share of the median of all customers' `order_values`."""
    if config.gift_cost is not None:
        return config.gift_cost
    return round(DEFAULT_GIFT_COST_SHARE * float(order_values.median()), 2) if len(order_values) else 0.0


def compute_gift_worth(costs: pd.Series, config: CampaignConfig) -> pd.Series:
    """Return the retail value of gifts that cost the shop `costs`, at the default margin."""
    return costs / (1 - min(config.default_margin, MAX_WORTH_MARGIN))


def assign_discounts(offers: pd.DataFrame, config: CampaignConfig, gift_cost: float = 0) -> pd.DataFrame:
    """Return `offers` with `discount`, `is_gift`, the expected `cost`, and the `extra_revenue` before that cost.

    The discount level rises as `buy_probability` falls. All discounts are scaled down until they fit `config.budget`.
    A converted customer places a whole order. The discount is on the item, or on the order if there is no item.
    A customer who prefers gifts gets one instead, if `gift_cost` is within that discount's share of their order.
    """
    buy_probabilities, is_treated = offers["buy_probability"], ~offers["holdout"]
    levels = np.floor((1 - buy_probabilities.rank(pct=True)) * (MAX_DISCOUNT_LEVEL + 1)).clip(upper=MAX_DISCOUNT_LEVEL)
    levels = levels.mask(offers["goal"] == "win-back", levels.clip(lower=MIN_WIN_BACK_LEVEL))
    margins = offers["margin"].fillna(config.default_margin)
    discount_limits = ((margins - config.min_margin) / (1 - config.min_margin)).clip(lower=0)
    prices = offers["price"].fillna(offers["average_order_value"])
    order_values = prices.clip(lower=offers["average_order_value"])
    gift_scores = offers.get("gift_responsiveness", pd.Series(1.0, offers.index))
    prefers_gift = gift_scores >= MIN_GIFT_PREFERENCE * offers["responsiveness"].clip(lower=1)
    gift_shares = compute_gift_worth(pd.Series(gift_cost, offers.index), config) / order_values
    for max_percent in range(int(100 * config.max_discount + 1e-9), -1, -1):
        discounts = np.floor(np.minimum(max_percent * levels / MAX_DISCOUNT_LEVEL, 100 * discount_limits) + 1e-9) / 100
        is_gift = prefers_gift & (discounts > 0) & (gift_cost <= discounts * order_values)
        is_gift &= is_gift.sum() >= config.min_campaign_size
        incremental_probabilities = estimate_incremental_probabilities(
            buy_probabilities,
            (discounts * (prices / order_values).fillna(1)).mask(is_gift, gift_shares),
            offers["responsiveness"].mask(is_gift, gift_scores),
            config,
        )
        baseline_redemptions = offers["item_probability"].mask(is_gift).fillna(buy_probabilities)
        costs = (discounts * prices).mask(is_gift, gift_cost) * (baseline_redemptions + incremental_probabilities)
        if config.budget is None or costs[is_treated].sum() <= config.budget:
            break
    return offers.assign(
        discount=discounts.mask(is_gift, 0),
        is_gift=is_gift,
        cost=costs * is_treated,
        extra_revenue=incremental_probabilities * order_values * is_treated,
    )


def separate_gift_campaigns(offers: pd.DataFrame, min_campaign_size: int) -> pd.DataFrame:
    """Return `offers` with those that are `is_gift` in their own campaigns, named with `GIFT_CAMPAIGN_PREFIX`."""
    if not offers["is_gift"].any():
        return offers
    gift_offers = assign_campaigns(offers[offers["is_gift"]], min_campaign_size)
    gift_offers["campaign"] = GIFT_CAMPAIGN_PREFIX + gift_offers["campaign"]
    return pd.concat([assign_campaigns(offers[~offers["is_gift"]], min_campaign_size), gift_offers])
