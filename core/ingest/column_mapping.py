"""Maps a table's columns to fields: by vendor preset, then by header alias, then by cell contents."""

import re
from collections.abc import Callable

from core.errors import UserError
from core.ingest.amount_roles import correct_amount_roles
from core.ingest.customer_summaries import is_customer_summary
from core.ingest.equation_roles import map_product_columns, select_net_amount
from core.ingest.gross_and_net import select_gross_or_net
from core.ingest.header_aliases import find_preset, load_header_aliases, normalize_header
from core.ingest.header_words import WORD_RULES, expand_header, is_customer_name_header, matches_word_rule, split_header
from core.ingest.options import WAIVABLE_FIELDS, AmbiguousInputError, ColumnMapping
from core.ingest.order_level_columns import group_multiline_orders, is_order_level_amount, is_order_level_discount
from core.ingest.parsing.dates import is_date_text
from core.ingest.parsing.numbers import is_number_text
from core.ingest.readers.table import Table
from core.ingest.revenue_columns import map_revenue_columns
from core.ingest.revenue_rules import AMOUNT_FIELDS, CREDIT_PATTERN, DEBIT_PATTERN
from core.schema import FIELDS, SCHEMAS, TABLE_KINDS

CUSTOMER_NAME_HEADERS = ("customername", "clientname", "buyername", "membername", "kundenname", "cardholdername")
ADDRESS_NAME_HEADERS = ("contactname", "guestname", "billingname", "billtoname", "shippingname", "shiptoname")
OTHER_DATE_PREFIXES = ("ship", "deliver", "due", "birth", "expir", "sign", "join", "regist", "updat", "first", "last")
"""Prefixes of the header words that mark a date as something other than the date of the row."""
COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
BROWSING_EVENT = re.compile("pv|(page|product)?view(ed)?(item|product)?|(add(ed)?to)?cart")
"""Normalized values of an event column that a table of sales does not have."""
MIN_BROWSING_SHARE = 0.3
KIND_SPECIFIC_ALIASES = {
    "customers": {"customer_id": ["id"]},
    "products": {"item": ["id", "code"], "item_name": ["name", "title"]},
    "events": {"item": ["brandid"]},
}
AMBIGUOUS_TOTAL_HEADERS = ("total", "totalamount", "totalprice", "subtotal", "gesamt")
"""Normalized headers that can mean a line total or an order total."""
UNAMBIGUOUS_ARM_HEADERS = ("arm", "variant", "treatment", "testgroup")
"""Normalized headers that identify an experiment. Other aliases of `arm`, and spend, also occur in customer lists."""
CONTENT_SAMPLE_SIZE = 100
MIN_MATCHING_SHARE = 0.6
MIN_MULTILINE_ORDERS = 3
MAX_LISTED_HEADERS = 40


def infer_column_mapping(table: Table, kind: str, overrides: ColumnMapping) -> ColumnMapping:
    """Return the headers of each field of `kind` found in `table`. Entries of `overrides` replace inferred ones."""
    mapping = _resolve_overrides(table, kind, overrides)
    if mapping.get("order_total"):
        mapping.setdefault("amount", [])
    if mapping.get("amount"):
        mapping = {field: [] for field in ("debit", "credit", "order_discount", "order_total")} | mapping
    header_lookup = {
        normalize(header): header
        for normalize in (expand_header, normalize_header)
        for header in reversed(table.headers)
    }
    if preset := find_preset(kind, table.headers):
        for field, aliases in preset.columns.items():
            headers = [header_lookup[alias] for alias in map(normalize_header, aliases) if alias in header_lookup]
            if headers or not aliases:
                mapping.setdefault(field, list(dict.fromkeys(headers)))
    fixed_fields = set(mapping)
    _map_by_header(table, kind, header_lookup, mapping)
    _map_by_contents(table, kind, mapping)
    # In a customer list with IDs, a fallback would give a person whose ID is missing a second record.
    has_no_customer_ids = kind == "customers" and mapping.get("customer_id") in (None, mapping.get("email"))
    if (kind == "transactions" or has_no_customer_ids) and "customer_id" not in overrides:
        _add_identity_fallbacks(table, header_lookup, mapping)
    if kind == "transactions" and "amount" not in fixed_fields:
        select_gross_or_net(table, mapping)
    if kind == "transactions":
        map_product_columns(table, mapping)
        correct_amount_roles(table, mapping, fixed_fields)
    if "item" not in overrides and mapping.get("item"):
        mapping["item"] = list(dict.fromkeys([*mapping["item"], *mapping.get("item_name", [])]))
    if kind == "transactions" and "amount" not in fixed_fields and _is_repeated_order_total(table, mapping):
        mapping["order_total"] = mapping.pop("amount")
    elif kind == "transactions" and "amount" not in fixed_fields and is_order_level_amount(table, mapping):
        del mapping["amount"]
    if (mapping.get("amount") or mapping.get("unit_price")) and not overrides.get("order_total"):
        # The lines have their own amounts, so the order's total only serves to check them.
        for header in mapping.pop("order_total", [])[:1]:
            mapping.setdefault(
                "order_subtotal" if "subtotal" in normalize_header(header) else "charged_total", [header]
            )
    if kind == "transactions":
        map_revenue_columns(table, mapping)
        if fixed_fields.isdisjoint({"discount", "order_discount"}) and is_order_level_discount(table, mapping):
            mapping["order_discount"] = mapping.pop("discount")
        if fixed_fields.isdisjoint({"amount", "order_total"}):
            select_net_amount(table, mapping)
    return {field: mapping[field] for field in SCHEMAS[kind].mappable_fields if mapping.get(field)}


def has_amount_field(mapping: ColumnMapping) -> bool:
    """Return whether `mapping` has a column from which a line's amount can be computed."""
    return any(mapping.get(field) for field in AMOUNT_FIELDS)


def list_missing_fields(kind: str, mapping: ColumnMapping) -> list[str]:
    """Return the required fields of `kind` that `mapping` neither contains nor can compute."""
    missing_fields = [
        field
        for field in SCHEMAS[kind].required_fields
        if field not in mapping and not (field == "amount" and has_amount_field(mapping))
    ]
    if kind == "experiments" and not {"converted", "spend"} & mapping.keys():
        missing_fields.append("converted")
    return missing_fields


def check_required_fields(table: Table, kind: str, mapping: ColumnMapping) -> None:
    """Raise `AmbiguousInputError` if `mapping` lacks a required field of `kind`. An empty entry counts as present."""
    if not (missing_fields := list_missing_fields(kind, mapping)):
        return
    labels = " and the ".join(FIELDS[field].label.lower() for field in missing_fields)
    headers = ", ".join(table.headers[:MAX_LISTED_HEADERS]) + (", …" if table.headers[MAX_LISTED_HEADERS:] else "")
    flags = " ".join(f"--map {field}=COLUMN" for field in missing_fields)
    if "event" in missing_fields:
        flags += ', or with --event "*=open" if every row is one kind of event'
    if "amount" in missing_fields:
        flags += ", or with --map unit_price=COLUMN for the price of one unit"
    for field in missing_fields:
        if kind == "transactions" and field in WAIVABLE_FIELDS:
            flags += f", or with --map {field}= if the file has no {FIELDS[field].label.lower()}s"
    if "amount" in missing_fields and "item" in mapping:
        flags += ". If the prices are in a file of products, import both files in one command"
    raise AmbiguousInputError(
        f"Which column of {table.name} holds the {labels}?",
        "columns",
        {},
        f"Answer with {flags}. Its columns are: {headers}.",
    )


def find_uncertain_total_header(table: Table, mapping: ColumnMapping) -> str | None:
    """Return the header of `order_total` if it was inferred from fewer than `MIN_MULTILINE_ORDERS` orders.

    In so few orders, equal amounts can be different items with the same price.
    """
    header = next(iter(mapping.get("order_total", [])), "")
    if _is_ambiguous_total(table, header) and len(group_multiline_orders(table, mapping)) < MIN_MULTILINE_ORDERS:
        return header
    return None


def is_browsing_log(table: Table) -> bool:
    """Return whether `table` lists product views and cart additions, which can have a price and yet are not sales."""
    headers = infer_column_mapping(table, "events", {}).get("event", [])
    values = table.list_sample_values(*headers)
    return sum(bool(BROWSING_EVENT.fullmatch(normalize_header(text))) for text in values) > MIN_BROWSING_SHARE * len(
        values
    )


def infer_kind(table: Table) -> str:
    """Return the table kind with the most required fields in `table`, then with the most mapped fields."""

    def score_kind(kind: str) -> tuple[int, int]:
        mapping = infer_column_mapping(table, kind, {})
        missing_count = len(list_missing_fields(kind, mapping))
        required_count = len(SCHEMAS[kind].required_fields) - missing_count
        # Transactions still qualify if one field is missing. Without an amount they need an item or an order.
        is_partial_match = (
            kind == "transactions"
            and missing_count == 1
            and (has_amount_field(mapping) or not mapping.keys().isdisjoint({"item", "order_id"}))
        )
        return (required_count if not missing_count or is_partial_match else 0), len(mapping)

    if "activity" in map(normalize_header, table.headers) and score_kind("activities")[0]:
        return "activities"
    if is_browsing_log(table):
        return "events"
    experiment_mapping = infer_column_mapping(table, "experiments", {})
    if not list_missing_fields("experiments", experiment_mapping):
        has_date = "date" in infer_column_mapping(table, "transactions", {})
        has_arm_header = normalize_header(experiment_mapping["arm"][0]) in UNAMBIGUOUS_ARM_HEADERS
        if has_arm_header or ("converted" in experiment_mapping and not has_date):
            return "experiments"
    best_kind = max((kind for kind in TABLE_KINDS if kind != "experiments"), key=score_kind)
    if (
        best_kind == "transactions"
        and score_kind("customers")[0]
        and is_customer_summary(table, infer_column_mapping(table, "transactions", {}))
    ):
        return "customers"
    return best_kind if score_kind(best_kind)[0] else "transactions"


def _resolve_overrides(table: Table, kind: str, overrides: ColumnMapping) -> ColumnMapping:
    """Validate `overrides` and return it with each header spelled as in `table`."""
    header_lookup = {normalize_header(header): header for header in table.headers}
    header_lookup |= {header: header for header in table.headers}
    fields = SCHEMAS[kind].mappable_fields
    mapping: ColumnMapping = {}
    for field, names in overrides.items():
        if field not in fields:
            raise UserError(f"There is no field called {field}. The fields of {kind} are {', '.join(fields)}.")
        for name in names:
            if name not in header_lookup and normalize_header(name) not in header_lookup:
                headers = ", ".join(table.headers[:MAX_LISTED_HEADERS])
                raise UserError(f"{table.name} has no column called {name}. Its columns are: {headers}.")
        mapping[field] = [header_lookup.get(name) or header_lookup[normalize_header(name)] for name in names]
    return mapping


def _map_by_header(table: Table, kind: str, header_lookup: dict[str, str], mapping: ColumnMapping) -> None:
    """Add fields to `mapping` by their aliases. `header_lookup` maps normalized headers to the table's headers."""
    aliases = {
        field: load_header_aliases()[field] + KIND_SPECIFIC_ALIASES.get(kind, {}).get(field, [])
        for field in SCHEMAS[kind].mappable_fields
    }
    used_headers = {header for field, headers in mapping.items() if field != "customer_id" for header in headers}
    # The first pass matches only field names, so that a field name takes priority over another field's alias.
    for alias_limit in (1, None):
        for field in aliases:
            for header in (header_lookup[alias] for alias in aliases[field][:alias_limit] if alias in header_lookup):
                if field not in mapping and header not in used_headers and _is_compatible(table, kind, header, field):
                    mapping[field] = [header]
                    used_headers.add(header)


def _is_compatible(table: Table, kind: str, header: str, field: str) -> bool:
    """Return whether the column's values fit `field`. An alias such as `Credit` or `Merchant type` can mislead."""
    is_exact_match = normalize_header(header) == normalize_header(field) and field in SCHEMAS[kind].stored_fields
    if is_exact_match or not table.list_sample_values(header):
        return True
    if field == "direction":
        pattern = f"{DEBIT_PATTERN}|{CREDIT_PATTERN}"
        return _matches_majority(table, header, lambda text: bool(re.fullmatch(pattern, text.lower())))
    if field == "refunded" and normalize_header(header) == field:  # A flag of 0 and 1 is not an amount.
        values = set(table.list_sample_values(header))
        if header.endswith("?") or values in ({"1"}, {"0", "1"}):
            return False
    if field == "mcc":
        return _matches_majority(table, header, lambda text: bool(re.fullmatch(r"\d{3,4}(\.0)?", text)))
    if field == "discount" and set(table.list_sample_values(header)) in ({"1"}, {"0", "1"}):
        return "applied" not in split_header(header)
    return FIELDS[field].type not in ("money", "number") or _matches_majority(table, header, is_number_text)


def _map_by_contents(table: Table, kind: str, mapping: ColumnMapping) -> None:
    """Add fields to `mapping` by the sample's values, or by reusing the column of a related field."""
    schema = SCHEMAS[kind]

    def map_unique_match(field: str, predicate: Callable[[str], bool]) -> None:
        if field in schema.mappable_fields and field not in mapping:
            used_headers = {header for headers in mapping.values() for header in headers}
            matches = [header for header in table.headers if header not in used_headers and predicate(header)]
            if len(matches) == 1:
                mapping[field] = matches

    def map_fallback(field: str, source_field: str) -> None:
        if field not in mapping and mapping.get(source_field):
            mapping[field] = mapping[source_field]

    def is_email_column(header: str) -> bool:
        return _matches_majority(table, header, lambda text: bool(re.fullmatch(r"\S+@\S+\.\w+", text)))

    def is_date_column(header: str) -> bool:
        return _matches_majority(table, header, is_date_text)

    def is_sale_date_column(header: str) -> bool:
        words = set(split_header(header))
        return (
            "date" in words
            and not any(word.startswith(OTHER_DATE_PREFIXES) for word in words)
            and _matches_majority(table, header, lambda text: is_date_text(text) or bool(COMPACT_DATE.fullmatch(text)))
        )

    def map_by_words(field: str) -> None:
        map_unique_match(
            field, lambda header: matches_word_rule(header, field) and _is_compatible(table, kind, header, field)
        )

    # Money is never mapped by its values alone: freight and weights look the same.
    for field in WORD_RULES:
        if field not in AMOUNT_FIELDS or not (mapping.get("debit") or mapping.get("order_total")):
            map_by_words(field)
    map_unique_match("email", is_email_column)
    if "customer_id" in schema.required_fields:
        map_fallback("customer_id", "email")
        map_unique_match("customer_id", is_email_column)
    if "email" in schema.stored_fields and mapping.get("customer_id") and is_email_column(mapping["customer_id"][0]):
        map_fallback("email", "customer_id")
    if "date" not in mapping and mapping.get("time") and is_date_column(mapping["time"][0]):
        mapping["date"] = mapping.pop("time")
    map_unique_match("date", is_date_column)
    map_unique_match("date", is_sale_date_column)
    if "item_name" in schema.stored_fields:
        if mapping.get("item") and re.search("(id|code|sku|number|nummer)$", normalize_header(mapping["item"][0])):
            map_fallback("item_name", "description")
        map_fallback("item", "item_name")
        map_fallback("item", "description")


def _add_identity_fallbacks(table: Table, header_lookup: dict[str, str], mapping: ColumnMapping) -> None:
    """Append the email and phone columns to `customer_id`. A name column is used only if there is no other."""
    if mapping.get("customer_id") == []:
        return
    headers = list(mapping.get("customer_id", []))
    # Only known headers qualify: another column of addresses can be the cashier's.
    for field in ("email", "phone"):
        if mapping.get(field) != []:
            headers += [header_lookup[alias] for alias in load_header_aliases()[field] if alias in header_lookup][:1]
    name_headers = [header_lookup[alias] for alias in CUSTOMER_NAME_HEADERS if alias in header_lookup]
    name_headers += filter(is_customer_name_header, table.headers)
    address_name_headers = [header_lookup[alias] for alias in ADDRESS_NAME_HEADERS if alias in header_lookup]
    if headers := list(dict.fromkeys(headers)) or name_headers[:1] or address_name_headers:
        mapping["customer_id"] = headers


def _matches_majority(table: Table, header: str, predicate: Callable[[str], bool]) -> bool:
    values = table.list_sample_values(header)[:CONTENT_SAMPLE_SIZE]
    return sum(map(predicate, values)) > MIN_MATCHING_SHARE * len(values)


def _is_ambiguous_total(table: Table, header: str) -> bool:
    """Return whether `header` can mean a line total or an order total."""
    if normalize_header(header) in AMBIGUOUS_TOTAL_HEADERS:
        return True
    preset, words = find_preset("transactions", table.headers), set(split_header(header))
    return (
        not (preset and preset.columns)
        and expand_header(header) not in load_header_aliases()["order_total"]
        and bool(words & {"order", "invoice", "bill", "total"})
        and not words & {"line", "item", "product"}
    )


def _is_repeated_order_total(table: Table, mapping: ColumnMapping) -> bool:
    """Return whether the `amount` column has a header such as `Total` and is constant within each order."""
    if not (mapping.get("order_id") and mapping.get("amount")):
        return False
    header = mapping["amount"][0]
    orders = [[row[header] for row in rows] for rows in group_multiline_orders(table, mapping)]
    if not _is_ambiguous_total(table, header) or not orders or any(len(set(amounts) - {""}) > 1 for amounts in orders):
        return False
    # A column that is constant across all orders indicates a single price, not a repeated total.
    return len(set(table.list_sample_values(header))) > 1
