"""The terms of each offer in a plan: its type, worst-case cost, discount code and product link."""

from typing import Any

import pandas as pd

from core.campaigns.codes import build_link, generate_codes, slugify_text
from core.campaigns.config import CampaignConfig
from core.campaigns.design import Offer, read_design
from core.campaigns.economics import compute_redemption_costs
from core.campaigns.offers import GIFT_CAMPAIGN_PREFIX, get_gift_cost
from core.campaigns.tables.order_values import get_item_line_values, get_order_values
from core.campaigns.tables.recipients import find_item_code
from core.datasets.products import get_catalog
from core.storage.plans import Plan
from core.storage.settings import Setting
from core.storage.workspace import Workspace

LINK_TEMPLATE = Setting[str | None]("product link", None)
TERM_TYPES = {"offer": "str", "offer_type": "str", "offer_value": float, "gift_item": "str"}


def get_plan_name(plan: Plan) -> str:
    """Return the name of a composed `plan`, or 'Automatic plan'."""
    design = read_design(plan.settings)
    return design.name if design else "Automatic plan"


def format_plan_label(plan: Plan) -> str:
    """Return the number, name and audience of `plan`, which identify it in a list."""
    return f"Plan {plan.id}: {get_plan_name(plan)} for {plan.audience or 'everyone'}"


def add_offer_terms(workspace: Workspace, offers: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    """Return the `offers` of a plan with `settings`, with the columns of `TERM_TYPES` and `worst_case_cost`.

    `worst_case_cost` is that of one redemption, at the current line values and expected orders.
    """
    design, order_values = read_design(settings), get_order_values(workspace)
    gift_cost = get_gift_cost(order_values, CampaignConfig.model_validate(settings))
    rows = []
    for campaign, discount in offers[["campaign", "discount"]].drop_duplicates().to_numpy():
        offer: Offer | None = Offer(type="percent", value=round(100 * discount)) if discount else Offer(type="none")
        if design:
            offer = design.find_arm(campaign)
        elif campaign.startswith(GIFT_CAMPAIGN_PREFIX):
            offer = Offer(type="gift", value=gift_cost)
        if offer:
            gift_item = find_item_code(workspace, offer.gift) if offer.gift else None
            rows.append(
                (campaign, discount, offer.format_label(workspace.currency), offer.type, offer.value, gift_item)
            )
    key_types = {"campaign": "str", "discount": float}
    terms = pd.DataFrame(rows, columns=[*key_types, *TERM_TYPES]).astype(key_types | TERM_TYPES)
    table = offers.astype(key_types).merge(terms, how="left", on=list(key_types))
    prices = table["item"].map(get_item_line_values(workspace)).astype(float)
    prices = prices.fillna(table["customer_id"].map(order_values).astype(float)).fillna(order_values.median())
    costs = compute_redemption_costs(table["offer_type"], table["offer_value"], prices)
    return table.assign(worst_case_cost=costs.fillna(0).clip(lower=table["cost"]) * ~table["holdout"])


def add_codes(workspace: Workspace, plan: Plan, offers: pd.DataFrame) -> pd.DataFrame:
    """Return `offers`, which have their terms, with the columns that `build_shopify_table` describes.

    A gift's code takes its price off that item. A gift that is not in the catalog has no code.
    """
    gift_prices = offers["gift_item"].map(get_catalog(workspace).set_index("item")["price"]).astype(float).round(2)
    offer_types, is_gift = offers["offer_type"], gift_prices > 0
    code_types = offer_types.where(offer_types.isin(["percent", "amount", "shipping"])).mask(is_gift, "amount")
    # The hash and the proposal time are never exported, so a customer cannot derive another's code.
    secret, design = f"{plan.input_hash} {plan.proposed_at.isoformat()}", read_design(plan.settings)
    coded_ids = offers.loc[code_types.notna() & ~offers["holdout"], "customer_id"]
    return offers.assign(
        code=generate_codes(coded_ids, secret, design.name if design else "").reindex(offers.index),
        code_type=code_types,
        code_value=offers["offer_value"].mask(is_gift, gift_prices),
        code_item=offers["item"].where(offer_types != "shipping").mask(is_gift, offers["gift_item"]),
        title=f"Plan {plan.id}, {get_plan_name(plan)}, " + offers["offer"],
    )


def build_links(workspace: Workspace, plan: Plan, offers: pd.DataFrame, source: str) -> pd.Series:
    """Return the link of each of `offers`, with `source` as its `utm_source`. All are null if no template is saved."""
    if not (template := LINK_TEMPLATE.get(workspace)):
        return pd.Series(index=offers.index, dtype="str")
    key_names = ["item", "item_name", "campaign", "channel"]
    keys = list(offers[key_names].fillna("").itertuples(index=False, name=None))
    utm_campaign, links = slugify_text(f"{get_plan_name(plan)} {plan.id}"), {}
    for item, item_name, campaign, channel in set(keys):
        tags = {
            "utm_source": source,
            "utm_medium": "email" if channel == "email" else "paid",
            "utm_campaign": utm_campaign,
            "utm_content": slugify_text(campaign),
        }
        links[item, item_name, campaign, channel] = build_link(template, item or None, item_name, tags)
    return pd.Series([links[key] for key in keys], offers.index, "str")
