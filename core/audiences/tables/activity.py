"""Conditions on purchases and events. The totals are cached without the bounds, so changing a bound runs no query."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from core import sql
from core.audiences.conditions import ActivityCondition, EventsCondition, PurchasesCondition
from core.audiences.rule_json import suggest_names
from core.audiences.tables.population import Mask, align_rows
from core.datasets.events import get_visitors
from core.datasets.product_groups import get_product_groups, has_product_groups, list_group_items
from core.datasets.products import get_catalog
from core.datasets.sales import get_date_range, get_report_date, get_shop_date_range
from core.errors import InsufficientDataError, UserError
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.storage.workspace import Workspace, require_table

type Source = Literal["purchases", "events"]

CATALOG_FIELDS = ("item", "category", "brand", "product_type")
SALES_FIELDS = (*CATALOG_FIELDS, "coupon", "payment_type")
PRODUCT_GROUP_FIELD = "product_group"
"""Replaces `category` in a shop that has none. Its values resolve to item codes."""
EVENT_TYPE_FIELD = "event"
ORDER_KEY_SQL = "if(order_id IS NULL, hash(date::DATE), hash(order_id))"
"""Identifies an order among those of one customer. Integers are aggregated several times faster than text."""
_EVENT_ROWS_SQL = """(
    SELECT e.* REPLACE (coalesce(e.category, p.category) AS category), p.brand, p.product_type
    FROM events e LEFT JOIN products p USING (item)
)"""


@dataclass(frozen=True)
class RowFilter:
    """Selects rows of sales or events. The dates are inclusive, and `values` is the result of `resolve_values`."""

    values: dict[str, list[str]]
    start: date | None = None
    end: date | None = None


def get_source(condition: ActivityCondition) -> Source:
    """Return the kind of rows that `condition` aggregates."""
    return "events" if isinstance(condition, EventsCondition) else "purchases"


def list_filter_fields(workspace: Workspace, source: Source) -> list[str]:
    """Return the keys of `where` that have values in `source`."""
    if source == "purchases":
        fields = [field for field in SALES_FIELDS if workspace.has_field("sales", field)]
        if "item" in fields and has_product_groups(workspace):
            fields.insert(1, PRODUCT_GROUP_FIELD)
        return list(dict.fromkeys([*fields, *workspace.list_dimensions()]))
    has_items = workspace.has_field("events", "item")
    return [
        field
        for field in (*CATALOG_FIELDS, "campaign")
        if workspace.has_field("events", field) or (has_items and workspace.has_field("products", field))
    ]


def build_field_sql(workspace: Workspace, source: Source, field: str) -> str:
    """Return the SQL expression for `field`, an element of `list_filter_fields`."""
    if field == PRODUCT_GROUP_FIELD:
        return "item"
    is_column = source == "events" or (field in SALES_FIELDS and workspace.has_field("sales", field))
    return field if is_column else f"dimensions[{sql.quote_literal(field)}]"


@cached(persist=True)
def get_field_values(workspace: Workspace, source: Source, field: str) -> pd.DataFrame:
    """Return each `value` of `field` in `source`, by descending number of rows."""
    if field == PRODUCT_GROUP_FIELD:
        return workspace.query(
            f"""SELECT {field} AS value FROM transactions JOIN item_groups USING (item)
            GROUP BY 1 ORDER BY count(*) DESC, 1""",
            item_groups=get_product_groups(workspace),
        ).astype("str")
    return workspace.query(f"""
        SELECT {build_field_sql(workspace, source, field)} AS value
        FROM {"sales" if source == "purchases" else _EVENT_ROWS_SQL}
        WHERE value IS NOT NULL GROUP BY ALL ORDER BY count(*) DESC, 1
    """).astype("str")


def match_values(known_values: pd.Series, value: str) -> list[str]:
    """Return `value` if it is among `known_values`, and otherwise those that equal it in another case."""
    if (known_values == value).any():
        return [value]
    return known_values[known_values.str.lower() == value.lower()].tolist()


def resolve_values(workspace: Workspace, condition: ActivityCondition) -> dict[str, list[str]]:
    """Return the stored values that `condition` accepts, by field. A value that does not occur is kept unchanged.

    Raises `UserError` for an unknown field.
    """
    values_by_field: dict[str, list[str]] = {}
    for field, value, matches in _iterate_matches(workspace, condition):
        values_by_field.setdefault(field, []).extend(matches or [value])
    return values_by_field


def list_unknown_values(workspace: Workspace, condition: ActivityCondition) -> list[tuple[str, str]]:
    """Return each field and value in `condition` that no row has."""
    return [(field, value) for field, value, matches in _iterate_matches(workspace, condition) if not matches]


def _iterate_matches(workspace: Workspace, condition: ActivityCondition) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each field and requested value of `condition` with its stored values. An item also matches by name."""
    source, requested_values = get_source(condition), list(condition.where.items())
    valid_fields = list_filter_fields(workspace, source)
    if isinstance(condition, EventsCondition):
        require_table(workspace, "events")
        valid_fields.append(EVENT_TYPE_FIELD)
        requested_values += [(EVENT_TYPE_FIELD, condition.event)] if condition.event else []
    else:
        get_date_range(workspace)  # Raises if no sale has a customer.
    for name, values in requested_values:
        field = name.casefold()
        if field not in valid_fields:
            raise UserError(f"The {source} have no field or dimension {name}. {suggest_names(name, valid_fields)}")
        known_values = get_field_values(workspace, source, field)["value"]
        for value in values:
            matches = match_values(known_values, value)
            if field == PRODUCT_GROUP_FIELD:
                matches = list_group_items(workspace, matches or [value])
            elif not matches and field == "item":
                catalog = get_catalog(workspace)
                matches = catalog.loc[catalog["item_name"].str.lower() == value.lower(), "item"].tolist()
            yield field, value, matches


def get_window_end(workspace: Workspace, source: Source) -> date:
    """Return the last day of a rolling window: that of the sales for purchases, and that of all data for events."""
    if source == "events":
        return get_report_date(workspace).date() - timedelta(1)
    return get_shop_date_range(workspace)["last"].iloc[0].date()


def match_activity(workspace: Workspace, condition: ActivityCondition) -> Mask:
    """Return whether each person satisfies `condition`."""
    values = resolve_values(workspace, condition)
    last_date = get_window_end(workspace, get_source(condition))
    starts = [condition.start, last_date - timedelta(condition.within_days - 1) if condition.within_days else None]
    ends = [condition.end, last_date - timedelta(condition.before_days) if condition.before_days else None]
    row_filter = RowFilter(values, max(filter(None, starts), default=None), min(filter(None, ends), default=None))
    if isinstance(condition, PurchasesCondition):
        if condition.measure == "spend" and not has_amounts(workspace):
            raise InsufficientDataError("These sales have no amounts. Use the measure orders or quantity, not spend.")
        totals = get_purchase_totals(workspace, row_filter, condition.measure, condition.order)
    else:
        totals = _get_event_counts(workspace, row_filter)
    if condition.min is None and condition.max is None:
        return totals > 0
    return (totals >= (-np.inf if condition.min is None else condition.min)) & (
        totals <= (np.inf if condition.max is None else condition.max)
    )


@cached()
def get_purchase_totals(
    workspace: Workspace, row_filter: RowFilter, measure: str, order: str = "any"
) -> npt.NDArray[np.float64]:
    """Return each person's `measure` over the sales in `row_filter` and `order`. Spend and quantity are net."""
    view = "sales" if set(row_filter.values).intersection(CATALOG_FIELDS[1:]) else "transactions"
    predicate = _build_predicate(workspace, "purchases", row_filter)
    rows_sql, frames = f"{view} WHERE {predicate}", {}
    if order != "any":
        frames = {"selected_orders": _get_boundary_orders(workspace, order)}
        rows_sql = f"""{view} SEMI JOIN selected_orders ON customer_id = buyer_id AND {ORDER_KEY_SQL} = order_key
            WHERE {predicate}"""
    if measure == "orders":
        orders_sql = f"SELECT DISTINCT customer_id, {ORDER_KEY_SQL} FROM {rows_sql} AND amount > 0"
        query = f"SELECT customer_id, count(*) AS total FROM ({orders_sql}) GROUP BY 1"
    else:
        value_sql = "amount" if measure == "spend" else _build_quantity_sql(workspace)
        query = f"SELECT customer_id, round(sum({value_sql}), 6) AS total FROM {rows_sql} GROUP BY 1"
    return _align_totals(workspace, workspace.query_arrow(query, **frames).to_pandas())


def _build_quantity_sql(workspace: Workspace) -> str:
    """A line without a quantity is one unit. Where sales have quantities, a refund without one returns no unit."""
    refund_default = 0 if workspace.has_field("transactions", "quantity") else 1
    return f"if(amount < 0, -abs(coalesce(quantity, {refund_default})), coalesce(quantity, 1))"


@cached(persist=True)
def _get_boundary_orders(workspace: Workspace, order: str) -> pd.DataFrame:
    """Return each `buyer_id` with the `order_key` of their `first` or `last` order. The order id breaks a tie."""
    aggregate = "arg_min" if order == "first" else "arg_max"
    return workspace.query(f"""
        SELECT customer_id AS buyer_id, {aggregate}(order_key, (date, order_id)) AS order_key FROM (
            SELECT customer_id, {ORDER_KEY_SQL} AS order_key, order_id, min(date) AS date
            FROM transactions WHERE amount > 0 GROUP BY ALL
        ) GROUP BY 1
    """).astype({"buyer_id": "string[pyarrow]"})


@cached()
def _get_event_counts(workspace: Workspace, row_filter: RowFilter) -> npt.NDArray[np.float64]:
    totals = workspace.query(
        f"""
        SELECT visitors.customer_id, sum(total) AS total FROM (
            SELECT customer_id AS visitor, count(*) AS total FROM {_EVENT_ROWS_SQL}
            WHERE {_build_predicate(workspace, "events", row_filter)} GROUP BY 1
        ) JOIN visitors USING (visitor) GROUP BY 1
        """,
        visitors=get_visitors(workspace),
    )
    return _align_totals(workspace, totals)


def _build_predicate(workspace: Workspace, source: Source, row_filter: RowFilter) -> str:
    predicates = [
        f"{build_field_sql(workspace, source, field)} IN ({', '.join(map(sql.quote_literal, values))})"
        for field, values in row_filter.values.items()
    ]
    predicates += [f"date >= '{row_filter.start}'"] if row_filter.start else []
    predicates += [f"date < DATE '{row_filter.end}' + 1"] if row_filter.end else []
    return " AND ".join(predicates) or "true"


def _align_totals(workspace: Workspace, totals: pd.DataFrame) -> npt.NDArray[np.float64]:
    return align_rows(workspace, totals)["total"].fillna(0).to_numpy(float)
