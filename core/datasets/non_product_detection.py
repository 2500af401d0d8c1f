"""Detecting non-product items from their names, their codes and the orders that contain them."""

from collections.abc import Callable

import pandas as pd

from core.datasets.non_product_rules import load_non_product_rules
from core.ingest.header_words import is_merchant_header
from core.runtime.cache import cached
from core.storage.imports import list_imports
from core.storage.workspace import Workspace

ITEM_KEY_SQL = "coalesce(item, item_name)"
"""Identifies a line's item. Earlier releases stored no `item` for a line without a code."""
ADD_ON_KIND, ADJUSTMENT_KIND = "Checkout add-on", "Adjustment"
MIN_CREDIT_COUNT, MIN_CREDIT_SHARE = 10, 0.9
"""An item with this number and share of negative lines is a discount or a commission."""
MAX_KIND_REVENUE_SHARE = 0.5
"""A kind with a larger share of gross revenue is what the business sells, as deliveries are for a courier."""
MIN_ORDER_COUNT = 20
MAX_SOLE_LINE_SHARE = 0.01
"""An item is never ordered alone if it is the only line in at most this share of its orders."""
MIN_TWO_LINE_SHARE = 0.2
"""Where orders are large, no product is ordered alone. So at least this share of an add-on's orders has two lines."""
MIN_SINGLE_UNIT_SHARE = 0.95
MAX_ORDER_AMOUNT_SHARE = 0.2
MIN_UNNAMED_ORDER_SHARE = 0.3
MAX_UNNAMED_AMOUNT_SHARE = 0.05
"""An add-on with no keyword is in `MIN_UNNAMED_ORDER_SHARE` of all orders, with at most this share of their amount."""
MIN_UNNAMED_LINE_SHARE = 0.05
"""A prefilter: the orders of an item without a keyword are examined only if it has this share of all lines."""

_ITEM_TOTALS_SQL = f"""
WITH name_totals AS (
    SELECT {ITEM_KEY_SQL} AS item, item_name, count(*) AS line_count, count(*) FILTER (amount > 0) AS purchase_count,
           count(*) FILTER (amount < 0) AS credit_count, sum(amount) AS revenue,
           sum(greatest(amount, 0)) AS gross_revenue
    FROM shop_sales WHERE {ITEM_KEY_SQL} IS NOT NULL GROUP BY ALL
), item_totals AS (
    SELECT item, arg_min(item_name, (-purchase_count, -line_count, item_name)) AS item_name,
           sum(line_count) AS line_count, sum(credit_count) AS credit_count, sum(revenue) AS revenue,
           sum(gross_revenue) AS gross_revenue
    FROM name_totals GROUP BY item
)
SELECT item, coalesce(products.item_name, item_totals.item_name, item) AS item_name,
       coalesce(line_count, 0)::BIGINT AS line_count, round(coalesce(revenue, 0), 2) AS revenue,
       round(coalesce(gross_revenue, 0), 2) AS gross_revenue, coalesce(credit_count, 0)::BIGINT AS credit_count
FROM item_totals FULL JOIN products USING (item) ORDER BY line_count DESC, item
"""
_ORDER_STATISTICS_SQL = f"""
WITH lines AS NOT MATERIALIZED (
    SELECT hash(customer_id, date::DATE, order_id) AS order_key, {ITEM_KEY_SQL} AS item, amount, quantity
    FROM transactions WHERE amount > 0
), orders AS (
    SELECT order_key, count(*) AS line_count, sum(amount) AS order_amount FROM lines GROUP BY order_key
)
SELECT candidates.item_name, count(DISTINCT order_key) AS order_count,
       count(DISTINCT order_key) / (SELECT count(*) FROM orders) AS order_share,
       avg((line_count = 1)::INT) AS sole_line_share, avg((line_count = 2)::INT) AS two_line_share,
       avg((coalesce(quantity, 1) = 1)::INT) AS single_unit_share, sum(amount) / sum(order_amount) AS amount_share
FROM lines JOIN candidates USING (item) JOIN orders USING (order_key) GROUP BY candidates.item_name
"""


@cached(persist=True)
def get_item_classification(workspace: Workspace) -> pd.DataFrame:
    """Return every `item` with `item_name`, `line_count` and `revenue`, by descending `line_count`.

    `kind` and `reason` are set for the detected non-products. The user's corrections are not applied.
    """
    rules = load_non_product_rules()
    items = workspace.query(_ITEM_TOTALS_SQL).astype({"item": "str", "item_name": "str"})
    if _has_merchant_items(workspace):
        kinds_by_reason = {"Its name": _match_values(items["item_name"], rules.match_statement_name)}
    else:
        kinds_by_reason = {
            "Its name": _match_values(items["item_name"], rules.match_name),
            "Its code": _match_values(items["item"], rules.match_code),
        }
        is_credit = items["credit_count"] >= (MIN_CREDIT_SHARE * items["line_count"]).clip(lower=MIN_CREDIT_COUNT)
        kinds_by_reason["Almost all its lines are negative"] = is_credit.map({True: ADJUSTMENT_KIND})
        is_unmatched = kinds_by_reason["Its name"].isna() & kinds_by_reason["Its code"].isna()
        add_on_kinds = _detect_add_ons(workspace, items[is_unmatched], items["line_count"].sum())
        kinds_by_reason["A small charge that is never ordered alone"] = items["item_name"].map(add_on_kinds)
    items["kind"] = items["reason"] = pd.Series(index=items.index, dtype="str")
    for reason, kinds in kinds_by_reason.items():
        is_new_match = items["kind"].isna() & kinds.notna()
        items.loc[is_new_match, "kind"] = kinds[is_new_match].astype("str")
        items.loc[is_new_match, "reason"] = reason
    gross_revenue = items.pop("gross_revenue")
    kind_revenue = gross_revenue.groupby(items["kind"]).sum()
    main_kinds = kind_revenue.index[kind_revenue > MAX_KIND_REVENUE_SHARE * gross_revenue.sum()]
    items.loc[items["kind"].isin(main_kinds), ["kind", "reason"]] = None
    return items.drop(columns="credit_count")


def _match_values(values: pd.Series, match_kind: Callable[[str], str | None]) -> pd.Series:
    """Return the kind of each of `values`. `match_kind` is called once per distinct value that is not a number."""
    texts = values[~values.str.isdecimal()].unique().tolist()
    kinds = {text: kind for text in texts if (kind := match_kind(text))}
    return values[values.isin(kinds)].map(kinds).reindex(values.index)


def _has_merchant_items(workspace: Workspace) -> bool:
    """Return whether the items are merchants, according to the fields and the mapped headers of the imports."""
    headers = [
        header
        for record in list_imports(workspace, ["transactions"])
        for field in ("item", "item_name")
        for header in record.report.options.get("columns", {}).get(field, [])
    ]
    return workspace.has_field("transactions", "mcc") or any(map(is_merchant_header, headers))


def _detect_add_ons(workspace: Workspace, items: pd.DataFrame, total_line_count: int) -> dict[str, str]:
    """Return the kind of each `item_name` in `items` that is only ordered as one cheap unit beside other items."""
    line_counts = items.groupby("item_name")["line_count"].sum()
    kinds = {
        name: kind or ADD_ON_KIND
        for name, line_count in line_counts[line_counts >= MIN_ORDER_COUNT].to_dict().items()
        if (kind := load_non_product_rules().match_keyword(name))
        or line_count >= MIN_UNNAMED_LINE_SHARE * total_line_count
    }
    if not kinds:
        return {}
    candidates = items.loc[items["item_name"].isin(kinds), ["item", "item_name"]].astype("string[pyarrow]")
    statistics = workspace.query(_ORDER_STATISTICS_SQL, candidates=candidates).set_index("item_name")
    has_keyword = statistics.index.map(kinds) != ADD_ON_KIND
    is_frequent_and_cheap = (statistics["order_share"] >= MIN_UNNAMED_ORDER_SHARE) & (
        statistics["amount_share"] <= MAX_UNNAMED_AMOUNT_SHARE
    )
    is_add_on = (
        (statistics["order_count"] >= MIN_ORDER_COUNT)
        & (statistics["sole_line_share"] <= MAX_SOLE_LINE_SHARE)
        & (statistics["two_line_share"] >= MIN_TWO_LINE_SHARE)
        & (statistics["single_unit_share"] >= MIN_SINGLE_UNIT_SHARE)
        & (statistics["amount_share"] <= MAX_ORDER_AMOUNT_SHARE)
        & (is_frequent_and_cheap | has_keyword)
    )
    return {name: kinds[name] for name in statistics.index[is_add_on]}
