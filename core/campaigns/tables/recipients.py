"""The products and recipients of a composed campaign."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

from core.audiences.tables import find_audience_rule, get_targetable_members
from core.campaigns.tables.delivery import get_send_times
from core.campaigns.tables.exclusions import drop_excluded_customers
from core.campaigns.tables.gift_response import get_gift_responsiveness
from core.campaigns.tables.order_rates import RATE_COLUMNS, get_order_rates
from core.campaigns.tables.order_values import get_item_line_values, get_order_values
from core.campaigns.tables.responsiveness import get_responsiveness
from core.campaigns.tables.targeting import DEFAULT_BUY_PROBABILITY
from core.datasets.eligibility import get_people
from core.datasets.non_products import drop_non_products
from core.datasets.products import get_catalog, get_item_names
from core.defaults import PURCHASE_HORIZON_DAYS
from core.errors import InsufficientDataError, UserError
from core.profiles.tables.labels import get_sensitive_items
from core.recommendation.spec import list_levels
from core.recommendation.tables.items import get_item_buyers
from core.recommendation.tables.labels import get_item_options
from core.recommendation.tables.queries import build_recommendation_query
from core.runtime.cache import cached
from core.storage.workspace import Workspace


@cached()
def get_offerable_products(workspace: Workspace) -> pd.Series:
    """Return the label of each product that may be offered by item code, best sellers first."""
    with suppress(InsufficientDataError):
        if "item" in list_levels(workspace):
            options = drop_non_products(workspace, get_item_options(workspace, "item")).set_index("item")["label"]
            return options[~options.index.isin(get_sensitive_items(workspace, options.index))]
    return pd.Series(dtype="str")


def find_item_code(workspace: Workspace, text: str) -> str | None:
    """Return the code of the item whose code is `text`, or else of the only one with that name in any case."""
    catalog = get_catalog(workspace)
    if (catalog["item"] == text).any():
        return text
    matches = catalog.loc[catalog["item_name"].str.lower() == text.lower(), "item"]
    return str(matches.item()) if len(matches) == 1 else None


def resolve_products(workspace: Workspace, texts: Sequence[str]) -> list[str]:
    """Return the item code for each code or name in `texts`. Raises `UserError` if one may not be offered."""
    items = []
    for text in texts:
        if (item := find_item_code(workspace, text)) is None:
            raise UserError(f"No single product has the code or name {text}. `tillsight export products` lists them.")
        reject_sensitive_item(workspace, item)
        if item not in get_offerable_products(workspace).index:
            raise UserError(f"{text} is unavailable or is not a product, so it cannot be offered.")
        items.append(item)
    return items


def reject_sensitive_item(workspace: Workspace, text: str) -> None:
    """Raise `UserError` if the item code or name `text` is in a sensitive category."""
    if _is_sensitive_item(workspace, find_item_code(workspace, text) or text):
        raise UserError(f"{text} counts as Health, Credit or Gambling, so it cannot be offered.")


@cached()
def _is_sensitive_item(workspace: Workspace, item: str) -> bool:
    return item in get_sensitive_items(workspace, [item])


def _select_best_items(workspace: Workspace, customer_ids: pd.Series, items: Sequence[str]) -> pd.DataFrame:
    """Return the most probable of `items` for each of `customer_ids`, and its `item_probability` over the horizon.

    A customer with no prediction gets the item with the highest mean probability.
    """
    query, rankings = build_recommendation_query(workspace, PURCHASE_HORIZON_DAYS), {}
    for item in items:
        with suppress(InsufficientDataError):
            rankings[item] = get_item_buyers(workspace, query, item).set_index("customer_id")["probability"]
    # An unsold item has ranks but no probabilities, so it takes the sold items' median probability at each rank.
    rank_table = pd.DataFrame({item: ranking.reset_index(drop=True) for item, ranking in rankings.items()}, dtype=float)
    rank_probabilities = rank_table.median(axis="columns").to_numpy()
    probabilities = pd.DataFrame(np.nan, customer_ids.index, pd.Index(items))
    for item, ranking in rankings.items():
        filled_ranking = ranking.fillna(pd.Series(rank_probabilities[: len(ranking)], ranking.index))
        probabilities[item] = customer_ids.map(filled_ranking).astype(float)
    probabilities = probabilities[probabilities.mean().sort_values(ascending=False, kind="stable").index]
    best_items = probabilities.fillna(-1).idxmax(axis="columns").astype("str")
    return pd.DataFrame({"item": best_items, "item_probability": probabilities.max(axis="columns")})


@cached()
def get_recipients(
    workspace: Workspace, audience: str | None, items: Sequence[str], send_date: date, offer_days: int, cap_days: int
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the members of `audience` who may get an offer, and the number of the others by reason.

    The columns are those that `core.campaigns.offers` describes, and `RATE_COLUMNS`. No model is trained.
    """
    rates, order_values = get_order_rates(workspace, send_date, offer_days), get_order_values(workspace)
    candidates = get_people(workspace)[["customer_id"]].join(rates, on="customer_id")
    if audience:
        member_ids = get_targetable_members(workspace, find_audience_rule(workspace, audience))
        candidates = candidates[candidates["customer_id"].isin(member_ids)]
    # Someone with no order counts as the least likely buyer.
    candidates = candidates.fillna(rates[RATE_COLUMNS].min()).fillna({"buy_probability": DEFAULT_BUY_PROBABILITY})
    candidates["average_order_value"] = (
        candidates["customer_id"].map(order_values).astype(float).fillna(np.nan_to_num(order_values.median()))
    )
    candidates = candidates.sort_values(["buy_probability", "average_order_value"], ascending=False, kind="stable")
    recipients, exclusion_counts = drop_excluded_customers(workspace, candidates, cap_days, send_date)
    customer_ids = recipients["customer_id"]
    products = pd.DataFrame({"item": pd.Series(index=customer_ids.index, dtype="str"), "item_probability": np.nan})
    if items and len(recipients):
        products = _select_best_items(workspace, customer_ids, items)
    return recipients.assign(
        item=products["item"],
        item_name=get_item_names(workspace, products["item"]),
        item_probability=1 - (1 - products["item_probability"]) ** (offer_days / PURCHASE_HORIZON_DAYS),
        price=products["item"].map(get_item_line_values(workspace)).astype(float),
        responsiveness=customer_ids.map(get_responsiveness(workspace).scores).astype(float).fillna(1),
        gift_responsiveness=customer_ids.map(get_gift_responsiveness(workspace).scores).astype(float).fillna(1),
        send_time=get_send_times(workspace, customer_ids),
    ), exclusion_counts
