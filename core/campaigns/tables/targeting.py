"""Offer candidates for each campaign goal, from the active models or else from purchase history."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from core.campaigns.economics import compute_item_margins
from core.campaigns.tables.gift_response import get_gift_responsiveness
from core.campaigns.tables.order_values import get_item_line_values, get_order_values
from core.campaigns.tables.responsiveness import get_responsiveness
from core.clv.spec import CLV_MODEL, ClvConfig
from core.clv.tables import get_clv_forecast
from core.datasets.eligibility import get_people
from core.datasets.events import get_event_purchase_days
from core.datasets.products import get_catalog, get_item_names
from core.datasets.sales import get_forecast_start
from core.defaults import CLV_HORIZON_DAYS, INTENT_HORIZON_DAYS, LIST_LENGTH, PURCHASE_HORIZON_DAYS, REFILL_WINDOW_DAYS
from core.errors import InsufficientDataError
from core.intent.spec import INTENT_MODEL, IntentConfig
from core.intent.tables.events import get_abandoned_carts
from core.intent.tables.predictions import get_buyer_predictions, get_item_predictions
from core.profiles.tables.labels import get_sensitive_items
from core.recommendation.spec import list_levels
from core.recommendation.tables.items import get_due_refills
from core.recommendation.tables.lists import get_recommendations
from core.recommendation.tables.queries import build_recommendation_query
from core.runtime.model_selection import get_active_model
from core.segments.lifecycle import ACTIVE, NEW, ONE_TIME, WIN_BACK_STAGES, YEAR_DAYS
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.storage.workspace import Workspace

MAX_CART_AGE_DAYS = 7
MAX_RECENCY_DAYS = 90
"""A customer whose purchases are only in the events counts as new or active for this many days."""
DEFAULT_BUY_PROBABILITY = 0.01
CANDIDATE_COLUMNS = ["customer_id", "item", "item_probability", "reason"]


class OfferCandidateBuilder:
    """Finds the customers who qualify for each goal. No candidate's item is unavailable or in a sensitive category."""

    def __init__(self, workspace: Workspace, offer_days: int) -> None:
        self._workspace, self._offer_days = workspace, offer_days
        self._clv_model = get_active_model(workspace, CLV_MODEL, ClvConfig())
        self._intent_model = (
            get_active_model(workspace, INTENT_MODEL, IntentConfig()) if workspace.has_table("events") else None
        )
        self._customers = self._build_customer_features()
        self._recommendations = _compute_or_empty(self._build_recommendations)

    def build_candidates(self, goals: list[str], include_all_buyers: bool) -> pd.DataFrame:
        """Return the candidates for `goals`, with the columns that `core.campaigns.offers` describes.

        With `include_all_buyers`, as for a selected audience, every buyer is a cross-sell candidate.
        """
        workspace = self._workspace
        finders: dict[str, Callable[[], pd.DataFrame]] = {
            "abandoned cart": self._find_cart_candidates,
            "win-back": self._find_win_back_candidates,
            "refill": self._find_refill_candidates,
            "second order": self._find_second_order_candidates,
            "cross-sell": lambda: self._find_cross_sell_candidates(include_all_buyers),
            "first purchase": self._find_first_purchase_candidates,
        }
        candidates = pd.concat(
            [_compute_or_empty(finders[goal])[CANDIDATE_COLUMNS].assign(goal=goal) for goal in goals], ignore_index=True
        ).astype({"customer_id": "str", "item": "str", "item_probability": float, "reason": "str"})
        margins = compute_item_margins(get_catalog(workspace))
        products = pd.DataFrame({"price": get_item_line_values(workspace), "margin": margins})
        candidates = (
            candidates.join(self._customers[["buy_probability", "average_order_value"]], on="customer_id")
            .dropna(subset="buy_probability")
            .join(products, on="item")
        )
        customer_ids = candidates["customer_id"]
        return candidates.assign(
            item_name=get_item_names(workspace, candidates["item"]),
            responsiveness=customer_ids.map(get_responsiveness(workspace).scores).astype(float).fillna(1),
            gift_responsiveness=customer_ids.map(get_gift_responsiveness(workspace).scores).astype(float).fillna(1),
        )

    def _rescale_probability(self, probability: pd.Series, horizon_days: int) -> pd.Series:
        """Convert a `probability` over `horizon_days` to the offer period, assuming a constant hazard rate."""
        return 1 - (1 - probability) ** (self._offer_days / horizon_days)

    def _build_customer_features(self) -> pd.DataFrame:
        """Return `visits`, `days_since`, `average_order_value`, `buy_probability` and `stage` by customer id."""
        workspace = self._workspace
        customers = pd.DataFrame(
            index=pd.Index(get_people(workspace)["customer_id"]),
            columns=["visits", "days_since", "average_order_value", "buy_probability"],
            dtype=float,
        )
        customers["stage"] = pd.Series(dtype="str")
        if workspace.has_table("transactions"):
            stages = get_lifecycle_stages(workspace).set_index("customer_id")
            customers["visits"] = stages["order_count"].astype(float)
            customers["days_since"] = stages["days_since_last_order"].astype(float)
            customers["average_order_value"] = get_order_values(workspace)
            customers["stage"] = stages["stage"].astype("str")
            # Without a CLV model, use a heuristic that increases with frequency and decreases with `days_since`.
            probability = customers["visits"] / (customers["visits"] + 2 + customers["days_since"] / 10)
            if self._clv_model:
                forecast = get_clv_forecast(workspace, self._clv_model).set_index("customer_id")
                probability = forecast["buy_probability"]
            customers["buy_probability"] = self._rescale_probability(probability, CLV_HORIZON_DAYS)
        if workspace.has_table("events"):
            event_purchases = get_event_purchase_days(workspace).set_index("customer_id")
            days_since = (get_forecast_start(workspace) - event_purchases["last"]).dt.days - 1
            customers = customers.fillna({"visits": event_purchases["visits"], "days_since": days_since})
            is_event_buyer = customers["stage"].isna() & (customers["days_since"] <= MAX_RECENCY_DAYS)
            customers.loc[is_event_buyer, "stage"] = np.where(customers.loc[is_event_buyer, "visits"] > 1, ACTIVE, NEW)
            if workspace.has_table("transactions"):
                # The events can hold a purchase that is not in the imported sales yet.
                has_later_purchase = event_purchases["last"].reindex(stages.index) > stages["last_order_date"]
                returned_ids = stages.index[has_later_purchase & stages["stage"].isin(WIN_BACK_STAGES)]
                customers.loc[returned_ids, "stage"] = ACTIVE
        if self._intent_model:
            probability = get_buyer_predictions(workspace, self._intent_model).set_index("customer_id")["probability"]
            probability = self._rescale_probability(probability, INTENT_HORIZON_DAYS)
            customers["buy_probability"] = customers["buy_probability"].fillna(probability)
        order_values = customers["average_order_value"]
        median_order_value = np.nan_to_num(order_values.median()) if order_values.notna().any() else 0
        return customers.fillna(
            {"visits": 0, "buy_probability": DEFAULT_BUY_PROBABILITY, "average_order_value": median_order_value}
        )

    def _build_recommendations(self) -> pd.DataFrame:
        """Return each customer's ranked items: first those predicted from purchases, then those from events."""
        workspace, tables = self._workspace, []
        if "item" in list_levels(workspace):
            query = build_recommendation_query(workspace, PURCHASE_HORIZON_DAYS)
            rows = pd.concat(
                [get_recommendations(workspace, query, LIST_LENGTH, new_only) for new_only in (False, True)]
            )
            tables.append(self._add_item_probability(rows, PURCHASE_HORIZON_DAYS))
        if self._intent_model:
            rows = get_item_predictions(workspace, self._intent_model)
            tables.append(self._add_item_probability(rows, INTENT_HORIZON_DAYS).assign(new=False))
        if not tables:
            raise InsufficientDataError("Recommendations need transactions with an `item`, or an intent model.")
        return self._drop_excluded_items(pd.concat(tables))

    def _add_item_probability(self, predictions: pd.DataFrame, horizon_days: int) -> pd.DataFrame:
        return predictions.assign(item_probability=self._rescale_probability(predictions["probability"], horizon_days))

    def _drop_excluded_items(self, table: pd.DataFrame) -> pd.DataFrame:
        catalog = get_catalog(self._workspace)
        sensitive_items = get_sensitive_items(self._workspace, table["item"].dropna().unique())
        return table[~table["item"].isin(sensitive_items | set(catalog.loc[~catalog["available"], "item"]))]

    def _join_top_item(self, customers: pd.DataFrame, reason: pd.Series | str, new_only: bool = False) -> pd.DataFrame:
        recommendations = self._recommendations[self._recommendations["new"]] if new_only else self._recommendations
        top_items = recommendations.drop_duplicates("customer_id").set_index("customer_id")
        return customers.assign(reason=reason).join(top_items[["item", "item_probability"]]).reset_index()

    def _find_cart_candidates(self) -> pd.DataFrame:
        carts = self._drop_excluded_items(get_abandoned_carts(self._workspace, MAX_CART_AGE_DAYS))
        return carts.assign(item_probability=np.nan, reason="Left it in their basket")

    def _find_win_back_candidates(self) -> pd.DataFrame:
        customers = self._customers[self._customers["stage"].isin(WIN_BACK_STAGES)]
        visits, days_since = (customers[name].astype(int).astype("str") for name in ("visits", "days_since"))
        reasons = customers["stage"] + ": ordered on " + visits + " days, but not in the last " + days_since + " days"
        return self._join_top_item(customers, reasons)

    def _find_refill_candidates(self) -> pd.DataFrame:
        if "item" not in list_levels(self._workspace):
            raise InsufficientDataError("Refills need transactions with an `item`.")
        query = build_recommendation_query(self._workspace, PURCHASE_HORIZON_DAYS)
        refills = get_due_refills(self._workspace, query, REFILL_WINDOW_DAYS)
        return self._drop_excluded_items(self._add_item_probability(refills, PURCHASE_HORIZON_DAYS))

    def _find_second_order_candidates(self) -> pd.DataFrame:
        stages, days_since = self._customers["stage"], self._customers["days_since"]
        customers = self._customers[(stages == NEW) | ((stages == ONE_TIME) & (days_since <= YEAR_DAYS))]
        reasons = customers["stage"] + ": ordered once, " + customers["days_since"].astype(int).astype("str")
        return self._join_top_item(customers, reasons + " days ago")

    def _find_cross_sell_candidates(self, include_all_buyers: bool) -> pd.DataFrame:
        condition = "visits > 0" if include_all_buyers else f"stage == {ACTIVE!r}"
        candidates = self._join_top_item(
            self._customers.query(condition), "A customer who is likely to try this next", new_only=True
        )
        candidates["reason"] = candidates["reason"].where(candidates["item"].notna(), "In the chosen audience")
        return candidates if include_all_buyers else candidates.dropna(subset="item")

    def _find_first_purchase_candidates(self) -> pd.DataFrame:
        emails = get_people(self._workspace).set_index("customer_id")["email"]
        is_buyer = self._customers["visits"] > 0
        customers = self._customers[~is_buyer & ~emails.isin(emails[is_buyer].dropna())]
        return self._join_top_item(customers, "Known to you, and has not bought yet")


def _compute_or_empty(compute_table: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return `compute_table()`, or an empty candidate table if it raises `InsufficientDataError`."""
    with suppress(InsufficientDataError):
        return compute_table()
    return pd.DataFrame(columns=[*CANDIDATE_COLUMNS, "new"]).astype({"customer_id": "str", "item": "str", "new": bool})
