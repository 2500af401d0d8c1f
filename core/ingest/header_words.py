"""Matches headers that are not known aliases by their words, with abbreviations and translations resolved."""

import re
import tomllib
from functools import cache, lru_cache

from core.ingest.header_aliases import extract_currency_suffix, normalize_header
from core.paths import ASSETS_DIRECTORY

STOP_WORDS = frozenset({"de", "del", "da", "do", "du", "di", "la"})
MIN_PREFIX_LENGTH = 3
"""The length of the shortest first part of a compound word."""
MINOR_UNIT_WORDS = ("cents", "pence", "pennies")
MERCHANT_HEADER = re.compile("merchant|payee|counterparty|supplier|beneficiary|handler|empfanger|begunstigter")
PRODUCT_HEADER = re.compile("sku|product|item|article")
_CURRENCY_WORDS = f"in usd eur gbp inr cad aud brl mxn idr ngn php pkr kes zar aed rs rp {' '.join(MINOR_UNIT_WORDS)}"
_SALE_WORDS = "transaction order purchase sale sales line item items product invoice"
_IDENTIFIER_WORDS = ("id", "number", "code", "key", "ref", "reference")
_EVENT_WORDS = frozenset({"sale", "transaction", "purchase"})
WORD_RULES = {
    "quantity": (
        "quantity units",
        f"{_SALE_WORDS} sold ordered purchased bought total number of in kg kilo lb lbs pcs",
    ),
    "amount": (
        "amount revenue sales total value spend spent turnover",
        f"{_SALE_WORDS} {_CURRENCY_WORDS} net final paid price extended bill billed dollar dollars payable charged",
    ),
    "unit_price": (
        "price rate value amount",
        f"{_CURRENCY_WORDS} unit per each purchase item product sale sales selling sold average avg",
    ),
    "item": ("sku product item", "external internal seller product item line variant id code number"),
    "item_name": ("product item", "name title sold purchased ordered"),
    "category": ("category", "product item name main"),
    "discount": (
        "discount",
        f"{_CURRENCY_WORDS} amount value percent rate applied line item offered given coupon promo",
    ),
    "payment_type": ("payment", "method type of"),
    "status": ("status", "transaction order purchase sale sales invoice receipt bill booking"),
    "order_id": (
        "order invoice receipt bill ticket basket sale transaction purchase booking",
        "sales id number code key ref reference",
    ),
    "customer_id": ("customer client member buyer shopper user patron", "id number code key unique identifier"),
}
"""By field, the words of which a header needs one, and the only other words that it may have.

Any other word disqualifies the header, so that `Freight Amount` or `Total Weight` is never revenue.
"""


@lru_cache(maxsize=8192)
def split_header(header: str) -> tuple[str, ...]:
    """Return the lowercase words of `header` with abbreviations expanded: `TranAmt` is `transaction`, `amount`."""
    text = re.sub(r"[(\[][^(\[]*$", "", header) if extract_currency_suffix(header) else header
    parts = re.findall(r"[^\W_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    words = [word for part in map(normalize_header, parts) for word in _translate_word(part)]
    return tuple(word for index, word in enumerate(words) if word not in STOP_WORDS or index in (0, len(words) - 1))


@cache
def _load_vocabulary() -> dict[str, str]:
    """Return the English word for each word of `WORD_RULES` and of `assets/header-words.toml`."""
    document = tomllib.loads((ASSETS_DIRECTORY / "header-words.toml").read_text(encoding="utf-8"))
    rule_words = " ".join(text for rule in WORD_RULES.values() for text in rule).split()
    return {word: word for word in rule_words} | {
        normalize_header(variant): word for word, variants in document.items() for variant in [word, *variants.split()]
    }


def _translate_word(word: str) -> list[str]:
    """Return the English words of the normalized `word`, which can join two known words."""
    vocabulary = _load_vocabulary()
    if word not in vocabulary:
        for index in range(MIN_PREFIX_LENGTH, len(word) - 1):
            if word[:index] in vocabulary and word[index:] in vocabulary:
                return [vocabulary[word[:index]], vocabulary[word[index:]]]
    return [vocabulary.get(word, word)]


def expand_header(header: str) -> str:
    """Return the normalized form of `header` with abbreviations expanded: `cust_nbr` is `customernumber`."""
    return "".join(split_header(header))


def is_merchant_header(header: str) -> bool:
    """Return whether an item column named `header` holds merchants, and not products."""
    name = normalize_header(header)
    return bool(MERCHANT_HEADER.search(name)) and not PRODUCT_HEADER.search(name)


def is_customer_name_header(header: str) -> bool:
    """Return whether `header` is a phrase such as `Customer Full Name` or `Nombre del cliente`."""
    words = set(split_header(header))
    return "name" in words and words - {"name", "full", "of"} in ({"customer"}, {"client"}, {"buyer"}, {"party"})


def has_minor_unit_word(header: str) -> bool:
    """Return whether `header` names a minor currency unit, as `amount_cents` does."""
    return any(word in MINOR_UNIT_WORDS for word in split_header(header))


def matches_word_rule(header: str, field: str) -> bool:
    """Return whether the words of `header` satisfy `WORD_RULES[field]`."""
    key_words, other_words = (set(text.split()) for text in WORD_RULES[field])
    words = set(split_header(header))
    # `Total Items` is a count, and `Sales Price` and `Sales Order` are not amounts.
    if field == "amount" and ("items" in words or words in ({"sales", "price"}, {"sales", "order"})):
        return False
    # A bare `Bill` or `Basket` can be an amount.
    if field == "order_id" and words.isdisjoint(_IDENTIFIER_WORDS) and words != {"sales", "order"}:
        return False
    # `Transaction Code` is a type, and `Purchase Ref` is often free text.
    if field == "order_id" and words & _EVENT_WORDS and words.isdisjoint({"id", "number"}):
        return False
    if field == "item" and "sku" not in words and (words.isdisjoint(_IDENTIFIER_WORDS) or "line" in words):
        return False
    if field == "unit_price" and words.isdisjoint({"price", "unit", "each"}):
        return False
    if field == "payment_type" and len(words) == 1:
        return False
    return bool(words & key_words) and words <= key_words | other_words
