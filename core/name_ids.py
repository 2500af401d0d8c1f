"""SQL that identifies the spellings of one customer id, which differ in case, spacing or accents."""

from core import sql

NAME_ID_PATTERN = r"\pL[^\d@]*\d*"
"""A name, or a prefix and a number. Other ids, such as generated tokens, can be case-sensitive."""


def build_name_keys_sql(ids_query: str) -> str:
    """Return SQL for the rows of `ids_query` whose `customer_id` matches `NAME_ID_PATTERN`, with a `name_key`.

    Accents are ignored only if a name has one accented spelling: two such spellings can be different names.
    """
    return rf"""
        SELECT *, CASE WHEN count(DISTINCT nullif(lowercase_id, plain_id)) OVER (PARTITION BY plain_id) <= 1
                       THEN plain_id ELSE lowercase_id END AS name_key
        FROM (
            SELECT *, regexp_replace(lower(customer_id), '\s+', ' ', 'g') AS lowercase_id,
                   strip_accents(lowercase_id) AS plain_id
            FROM ({ids_query}) WHERE regexp_full_match(customer_id, {sql.quote_literal(NAME_ID_PATTERN)})
        )
    """
