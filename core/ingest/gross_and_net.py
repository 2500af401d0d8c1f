"""Selects the amount in a table that has both a gross and a net column."""

from core.ingest.header_words import split_header
from core.ingest.options import ColumnMapping
from core.ingest.parsing.numbers import estimate_magnitude, is_number_text
from core.ingest.readers.table import Table
from core.order_totals import TOLERANCE

NET_WORDS = frozenset({"net", "netto"})
GROSS_WORDS = frozenset({"gross", "brutto"})
FEE_WORDS = frozenset({"fee", "fees", "commission", "gebuhr", "gebuhren"})
AMOUNT_WORDS = frozenset({"amount", "total", "sales", "revenue", "value", "betrag"})
MIN_MATCHING_SHARE = 0.8


def select_gross_or_net(table: Table, mapping: ColumnMapping) -> None:
    """Set `amount` in `mapping` to the net column, or to the column before fees if the net one is after them."""
    amount_header = next(iter(mapping.get("amount", [])), None)
    has_other_source = any(map(mapping.get, ("unit_price", "debit", "order_total")))
    if amount_header and not NET_WORDS.isdisjoint(split_header(amount_header)):
        net_header = amount_header
    elif headers := _find_gross_and_net_headers(table, has_quantity=bool(mapping.get("quantity"))):
        if amount_header != headers[0] and (amount_header or has_other_source):
            return
        net_header = headers[1]
    else:
        return
    fee_headers = [header for header in table.headers if not FEE_WORDS.isdisjoint(split_header(header))]
    if header_before_fees := _find_header_before_fees(table, net_header, fee_headers):
        mapping["amount"] = [header_before_fees]
        if mapping.get("unit_price") == mapping["amount"]:
            del mapping["unit_price"]
    elif not fee_headers:
        mapping["amount"] = [net_header]


def _find_gross_and_net_headers(table: Table, *, has_quantity: bool) -> tuple[str, str] | None:
    """Return the only gross and the only net column. Beside a quantity, a price can be per unit, so it is ignored."""
    other_words = AMOUNT_WORDS if has_quantity else AMOUNT_WORDS | {"price"}
    gross_headers, net_headers = (
        [
            header
            for header in table.headers
            if (words := set(split_header(header)) - other_words) and words <= key_words and _is_numeric(table, header)
        ]
        for key_words in (GROSS_WORDS, NET_WORDS)
    )
    return (gross_headers[0], net_headers[0]) if len(gross_headers) == len(net_headers) == 1 else None


def _find_header_before_fees(table: Table, net_header: str, fee_headers: list[str]) -> str | None:
    """Return the column that equals `net_header` plus the fees, on the sampled rows that have a fee."""

    def list_magnitudes(header: str) -> list[float]:
        index = table.headers.index(header)
        return [estimate_magnitude(row[index]) for row in table.sample]

    fees = [sum(values) for values in zip(*map(list_magnitudes, fee_headers), strict=True)]
    if not any(fees):
        return None
    nets = list_magnitudes(net_header)
    for header in table.headers:
        rows = zip(list_magnitudes(header), nets, fees, strict=True)
        matches = [abs(value - net - fee) <= TOLERANCE for value, net, fee in rows if fee]
        if header not in fee_headers and sum(matches) >= MIN_MATCHING_SHARE * len(matches):
            return header
    return None


def _is_numeric(table: Table, header: str) -> bool:
    values = table.list_sample_values(header)
    return 2 * sum(map(is_number_text, values)) > len(values)
