"""A workspace's event log, which includes the purchases in its transactions, and statistics that need no model."""

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, add_contact_status
from core.datasets.events import build_repeated_purchases_sql, get_visitors
from core.datasets.member_sets import get_member_ids
from core.datasets.non_products import drop_non_products
from core.datasets.products import get_catalog, get_item_names
from core.defaults import ABANDONED_CART_DAYS
from core.errors import InsufficientDataError
from core.intent.event_log import EventLog
from core.intent.event_statistics import (
    WEEKDAYS,
    compute_funnels,
    count_purchase_paths,
    find_abandoned_carts,
    list_active_hours,
)
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, ITEM_NAME, Column
from core.runtime.table_spec import TableParameters, TableSpec
from core.storage.workspace import Workspace, require_table

EVENT_LOG_SQL = f"""
WITH resolved_events AS NOT MATERIALIZED (
    SELECT indexed_events.* REPLACE (visitors.customer_id AS customer_id)
    FROM (SELECT *, row_number() OVER () AS row_index FROM events) indexed_events
    JOIN visitors ON indexed_events.customer_id = visitor
), daily_sales AS (
    SELECT identities.customer_id, date::DATE AS day, item, min(category) AS category, min(date) AS date
    FROM sales JOIN (FROM visitors UNION SELECT customer_id, customer_id FROM visitors) identities
        ON sales.customer_id = visitor
    WHERE amount > 0 GROUP BY 1, 2, 3
), purchase_events AS (
    -- The tables' time zones may differ, so an event with no sale on its day matches the next or previous day.
    SELECT customer_id, row_index, date, item,
           date::DATE + coalesce(arg_min(day - date::DATE, abs(day - date::DATE - 0.1)), 0)::INT AS day
    FROM resolved_events LEFT JOIN (SELECT DISTINCT customer_id AS buyer_id, day FROM daily_sales)
        ON buyer_id = customer_id AND day BETWEEN date::DATE - 1 AND date::DATE + 1
    WHERE event = 'purchase' GROUP BY 1, 2, 3, 4
), daily_purchase_events AS (
    SELECT customer_id, day, min(date) AS first_event_time, list(DISTINCT item) FILTER (item IS NOT NULL) AS items
    FROM purchase_events GROUP BY ALL
), added_purchases AS (
    SELECT customer_id, day, item, category, first_event_time IS NULL AS from_transactions,
           -- A sale without a time of day is ordered after that day's events.
           coalesce(first_event_time, CASE WHEN date > day THEN date ELSE day + INTERVAL 86399 SECOND END) AS date
    FROM daily_sales LEFT JOIN daily_purchase_events USING (customer_id, day)
    WHERE items IS NULL OR (NOT list_contains(items, item) AND item IN (SELECT item FROM events))
)
SELECT customer_id, date, event, item, coalesce(resolved_events.category, products.category) AS category,
       false AS from_transactions, row_index
FROM resolved_events LEFT JOIN products USING (item)
WHERE row_index NOT IN (
    SELECT row_index FROM purchase_events SEMI JOIN added_purchases USING (customer_id, day) WHERE item IS NULL
    UNION ALL {build_repeated_purchases_sql("purchase_events")}
)
UNION ALL SELECT customer_id, date, 'purchase', item, category, from_transactions, 1e12::BIGINT + hash(item) % 1000000
FROM added_purchases
"""
"""Deduplicates purchases present in both `events` and `transactions`.

The event is kept unless only the transaction has an `item`.
"""


@cached()
def get_event_log(workspace: Workspace, event_types: list[str] | None = None) -> EventLog:
    """Return the event log of `workspace`.

    If a model's `event_types` are passed, events of any other type are pooled as "other".
    """
    require_table(workspace, "events")
    if event_types:
        default_log = get_event_log(workspace)
        if default_log.event_types == event_types:
            return default_log
    events = workspace.query_arrow(EVENT_LOG_SQL, visitors=get_visitors(workspace)).to_pandas()
    if events.empty:
        raise InsufficientDataError("The events table has no usable rows. Import more events.")
    return EventLog.from_frame(events, event_types)


def _get_member_events(workspace: Workspace, member_set: str | None) -> EventLog:
    """Return the events of the customers in `member_set`, or all events if it is None."""
    log = get_event_log(workspace)
    if member_set is None:
        return log
    member_log = log[log.customers.isin(get_member_ids(member_set))[log.customer]]
    if not len(member_log):
        raise InsufficientDataError("No member of this audience has an event.")
    return member_log


@cached(persist=True)
def get_abandoned_carts(workspace: Workspace, max_age_days: int = ABANDONED_CART_DAYS) -> pd.DataFrame:
    """Return `find_abandoned_carts` for the last `max_age_days` of the events, with `item_name` and `price`."""
    carts = drop_non_products(workspace, find_abandoned_carts(get_event_log(workspace), max_age_days))
    prices = get_catalog(workspace).set_index("item")["price"]
    return carts.assign(
        item_name=get_item_names(workspace, carts["item"]), price=carts["item"].map(prices).astype(float)
    )


@cached(persist=True)
def get_funnels(workspace: Workspace, member_set: str | None = None) -> pd.DataFrame:
    """Return the number of `people` per `funnel` and `step` in the events of `member_set` (default: everyone)."""
    return compute_funnels(_get_member_events(workspace, member_set))


@cached(persist=True)
def get_purchase_paths(workspace: Workspace, member_set: str | None = None) -> pd.DataFrame:
    """Return each `path` to a purchase of `member_set` (default: everyone), by descending `purchases`."""
    return count_purchase_paths(_get_member_events(workspace, member_set))


@cached(persist=True)
def get_hourly_activity(workspace: Workspace, member_set: str | None = None) -> pd.DataFrame:
    """Return the mean number of `active_customers` per `weekday` and `hour` for `member_set` (default: everyone).

    `hour` is -1 if the events have no time of day.
    """
    log = get_event_log(workspace)
    table = (
        list_active_hours(_get_member_events(workspace, member_set))
        .groupby(["weekday", "hour"])
        .size()
        .rename("active_customers")
        .reset_index()
    )
    weekday_counts = np.bincount((np.arange(log.end_day) + log.first_day.weekday()) % 7, minlength=7).clip(1)
    return table.assign(
        active_customers=table["active_customers"] / weekday_counts[table["weekday"]],
        weekday=np.array(WEEKDAYS)[table["weekday"]],
    )


def has_time_of_day(activity: pd.DataFrame) -> bool:
    """Return whether `activity` (from `get_hourly_activity`) has hours as well as weekdays."""
    return bool((activity["hour"] >= 0).all())


class CartParameters(TableParameters):
    within: int = Field(
        default=ABANDONED_CART_DAYS, ge=1, description="Look back this many days from the end of the data."
    )


ABANDONED_CARTS_TABLE = TableSpec(
    name="abandoned-carts",
    description="Items that were added to a cart and have not been bought since.",
    parameters=CartParameters,
    compute=lambda request: add_contact_status(
        request.workspace, get_abandoned_carts(request.workspace, request.parameters.within)
    ),
    columns={
        "customer_id": CUSTOMER_ID,
        "item": ITEM,
        "added": Column("Added", "date"),
        "item_name": ITEM_NAME,
        "price": Column("Price", "money"),
        **CONTACT_STATUS_COLUMNS,
    },
)
TABLES = (ABANDONED_CARTS_TABLE,)
