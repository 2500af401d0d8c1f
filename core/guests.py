"""SQL that identifies guest sales: valid sales with no customer id, a placeholder id or a shared till id."""

from collections.abc import Collection
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from core import sql
from core.schema import NO_CUSTOMER

IS_GUEST_SQL = f"problem IS NOT DISTINCT FROM {sql.quote_literal(NO_CUSTOMER)}"
"""True for a stored guest sale. Its `customer_id` is NULL, or the placeholder or shared id that the file had."""
IS_SALE_SQL = f"(problem IS NULL OR {IS_GUEST_SQL})"
"""True for a stored transaction row that counts in the shop's revenue."""

SEPARATOR_PATTERN = r"[\s\pP<>]*"
CUSTOMER_NOUN_PATTERN = "customers?|cust|clients?|users?|buyers?|shoppers?|sales?|checkout|account|orders?"
PLACEHOLDER_TERM_PATTERN = (
    "guests?|walk ins?|anonymous|anon|unknown|unregistered|unassigned|unidentified|undefined|cash|non members?"
    "|no (?:customer|name|e mail|id)|not (?:available|applicable|provided|specified|set|known|given)"
    "|gast|gastkunde|laufkunde|laufkundschaft|barverkauf|anonym|unbekannt|invit[ée]|anonyme|inconnu"
    "|client (?:de passage|comptoir)|invitado|an[oó]nimo|desconocido|consumidor final|p[uú]blico (?:en )?general"
)
PLACEHOLDER_PATTERN = (
    f"{SEPARATOR_PATTERN}(?:(?:{PLACEHOLDER_TERM_PATTERN}) (?:{CUSTOMER_NOUN_PATTERN})?"
    f"|(?:default|generic|retail|counter|pos) (?:{CUSTOMER_NOUN_PATTERN})"
    r"|(?:guest|walk in|anonymous|unknown|none|no e? mail|no reply)@[\w.-]+"
    rf"|n[/.]a|none|null|blank|empty)?{SEPARATOR_PATTERN}|(?-i:nan|NaN)"
).replace(" ", r"[\s_-]*")
"""Excludes `NA` and `Nan`, which are names."""
TILL_ID_PATTERN = (
    r"0+|-1|9{4,}|(?:.*[^\pL])?(?:till[\s_#-]*\d+|pos|register|counter|kiosk|walk[\s_-]*in|cash|guest|in[\s_-]*store)"
    r"(?:[^\pL].*)?|till"
)
"""Ids that are shared if they also have far more rows than the median customer."""

MIN_MEDIAN_MULTIPLE = 10
MIN_TILL_ROW_COUNT = 20
MIN_TILL_ROW_SHARE = 0.02
MIN_SUSPECT_CUSTOMER_COUNT = 20
MIN_SUSPECT_ROW_COUNT = 50
MIN_SUSPECT_ROW_SHARE = 0.1
MIN_SUSPECT_DAY_SHARE = 0.5
MIN_SHARED_ROW_SHARE = 0.2
MIN_SHARED_DAY_SHARE = 0.8
MIN_SHARED_ORDERS_PER_DAY = 3


@dataclass(frozen=True)
class CustomerIdClassification:
    id_count: int
    """The number of distinct ids, including those below."""
    placeholder_ids: list[str]
    shared_ids: list[str]
    ambiguous_ids: dict[str, float]
    """The share of the rows of each id that is either a shared account or a very large customer."""


def build_is_placeholder_sql(customer_id: str) -> str:
    """Return an SQL condition that is true if the expression `customer_id` is a value such as `Guest` or `N/A`."""
    return f"regexp_full_match({customer_id}, {sql.quote_literal(PLACEHOLDER_PATTERN)}, 'i')"


def build_id_filter_sql(customer_ids: Collection[str]) -> str:
    """Return an SQL condition, never NULL, that is true if the column `customer_id` is in `customer_ids`."""
    literals = ", ".join(map(sql.quote_literal, sorted(customer_ids)))
    return f"coalesce(customer_id IN ({literals}), false)" if customer_ids else "false"


def has_separate_email_column(mapping: dict[str, list[str]]) -> bool:
    """Return whether the column `mapping` has an `email` header that is not the first header of `customer_id`."""
    return bool(mapping.get("email")) and mapping.get("customer_id", [])[:1] != mapping["email"][:1]


def build_email_owners_sql(sales_query: str, customers_query: str | None = None) -> str:
    """Return SQL for each `email` that one `customer_id` has, and that identifies other rows of `sales_query`.

    The emails in `customers_query` count too, if their customer also has a sale under their id.
    """
    owners, has_sale = f"SELECT email, customer_id FROM ({sales_query})", "true"
    if customers_query:
        owners += f" UNION ALL SELECT email, customer_id FROM ({customers_query})"
        has_sale = f"min(customer_id) IN (SELECT customer_id FROM ({sales_query}))"
    return f"""
        SELECT email, min(customer_id) AS customer_id FROM ({owners})
        WHERE NOT contains(customer_id, '@') AND contains(email, '@')
          AND email IN (SELECT coalesce(customer_id, email) FROM ({sales_query}))
        GROUP BY email HAVING min(customer_id) = max(customer_id) AND {has_sale}
    """


def classify_customer_ids(
    database: DuckDBPyConnection, rows: str, *, has_order_ids: bool, detects_shared_ids: bool
) -> CustomerIdClassification:
    """Find the ids that are not one customer among the accepted rows of the table expression `rows`."""
    accepted_rows = f"(FROM {rows} WHERE problem IS NULL)"
    [(id_count, row_count, median_count, placeholder_ids, frequent_ids)] = database.execute(f"""
        WITH id_counts AS (SELECT customer_id, count(*) AS row_count FROM {accepted_rows} GROUP BY 1)
        SELECT count(customer_id), sum(row_count), quantile_disc(row_count, 0.5),
               list(customer_id) FILTER (
                   CASE WHEN customer_id NOT BETWEEN '0' AND '9' THEN {build_is_placeholder_sql("customer_id")} END
               ),
               max_by((customer_id, row_count), row_count, {round(1 / MIN_TILL_ROW_SHARE)})
        FROM id_counts
    """).fetchall()
    classification = CustomerIdClassification(id_count, placeholder_ids or [], [], {})
    candidate_ids = [
        customer_id
        for customer_id, count in frequent_ids or []
        if count >= max(MIN_TILL_ROW_COUNT, MIN_TILL_ROW_SHARE * row_count, MIN_MEDIAN_MULTIPLE * median_count)
        and customer_id not in classification.placeholder_ids
    ]
    if not (detects_shared_ids and candidate_ids):
        return classification
    order_key = "coalesce(order_id, date::VARCHAR)" if has_order_ids else "date"
    for customer_id, is_till_id, count, order_count, day_count, total_day_count in database.execute(f"""
        SELECT customer_id, regexp_full_match(customer_id, {sql.quote_literal(TILL_ID_PATTERN)}, 'i'), count(*),
               count(DISTINCT {order_key}), count(DISTINCT date::DATE),
               (SELECT count(DISTINCT date::DATE) FROM {accepted_rows})
        FROM {accepted_rows} WHERE {build_id_filter_sql(candidate_ids)} GROUP BY 1 ORDER BY 3 DESC, 1
    """).fetchall():
        row_share, day_share = count / row_count, day_count / total_day_count
        is_suspect = (
            id_count >= MIN_SUSPECT_CUSTOMER_COUNT
            and count >= MIN_SUSPECT_ROW_COUNT
            and row_share >= MIN_SUSPECT_ROW_SHARE
            and day_share >= MIN_SUSPECT_DAY_SHARE
        )
        has_till_frequency = (
            row_share >= MIN_SHARED_ROW_SHARE
            and day_share >= MIN_SHARED_DAY_SHARE
            and order_count >= MIN_SHARED_ORDERS_PER_DAY * day_count
        )
        if is_till_id or (is_suspect and has_till_frequency):
            classification.shared_ids.append(customer_id)
        elif is_suspect:
            classification.ambiguous_ids[customer_id] = row_share
    return classification
