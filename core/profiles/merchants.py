"""Normalizes and merges the spellings of merchant names on card statements."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from core.keywords import find_keywords, read_label_table, tokenize_text
from core.profiles.keywords import match_trade
from core.profiles.taxonomy import LabelMatch

MIN_TRUNCATED_LENGTH = 16
"""Statements truncate names at 18 to 25 characters, so a name of this length may be truncated."""
MAX_CHAIN_TOKENS = 5

_PAYMENT_PREFIX = re.compile(
    r"^\s*(?:(?:paypal|sumup|i?zettle)(?=[\s_*]+\w)|(?:sq|sp|pp|tst|iz|wp|crv)(?=\s*\*)|pos\b|"
    r"(?:card payment|direct debit|standing order|(?:debit )?card purchase)(?: to| at)?\b)[\s_*-]*",
    re.IGNORECASE,
)
_URL_PART = re.compile(r"https?://|\bwww[. ]|\.(?:com?|org|net|gov|ac|ca|de|fr|eu|io)\b\S*|\.\w?$", re.IGNORECASE)
_BRANCH_NUMBER = re.compile(r"\d+|\w*\d\w*\d\w*\d\w*")
LEGAL_SUFFIXES = frozenset("ltd limited plc inc llc llp corp gmbh pty sarl bv".split())  # noqa: SIM905
_IGNORED_SUFFIXES = LEGAL_SUFFIXES | {"co", "and", "uk", "us", "eu", "store", "stores", "online", "website"}
_PLACEHOLDERS = ("merchant", "shop", "store", "vendor", "supplier", "payee", "company", "item", "sku")


class Merchant(NamedTuple):
    """A merchant's canonical name, and the label match derived from it."""

    name: str
    label_match: LabelMatch | None


def build_merchant_key(name: str) -> str:
    """Return a normalized key that is equal for different spellings of `name`."""
    tokens = _normalize_tokens(name)
    return "".join(token for token in tokens if token != "and") if _has_name(tokens) else name


def _normalize_tokens(spelling: str) -> list[str]:
    """Return the tokens of `spelling` without payment processor, URL parts, branch numbers and company suffixes."""
    tokens = tokenize_text(_URL_PART.sub(" ", _PAYMENT_PREFIX.sub("", spelling)))
    if len(tokens) > 1 and tokens[0] == "the":
        del tokens[0]
    tokens[1:] = [token for token in tokens[1:] if not _BRANCH_NUMBER.fullmatch(token)]
    while len(tokens) > 1 and tokens[-1] in _IGNORED_SUFFIXES:
        tokens.pop()
    return tokens


def _has_name(tokens: list[str]) -> bool:
    """Return whether `tokens` form a name. Codes such as "M 1042" differ only in their digits, which must be kept."""
    return bool(tokens) and " ".join(tokens) not in _PLACEHOLDERS and len("".join(tokens)) > 2


@cache
def _load_chains() -> dict[str, tuple[Merchant, bool]]:
    """Return `(merchant, exact_match_only)` by spelling without spaces.

    A spelling prefixed with = is also a common word, so it must match the whole name.
    """
    chains = {}
    for row in read_label_table("chains"):
        # A general retailer is only weak evidence of what was purchased.
        label_match = LabelMatch(row["topic"], row["topic"] != "general shops")
        for chain in row["chains"].split(";"):
            spellings = chain.split("|")
            merchant = Merchant(spellings[0].lstrip("="), label_match)
            for spelling in spellings:
                tokens = tokenize_text(spelling.removeprefix("The "))
                for joined_tokens in ("".join(tokens), "".join(token for token in tokens if token != "and")):
                    chains[joined_tokens] = (merchant, spelling.startswith("="))
    return chains


def _match_chain(tokens: list[str]) -> Merchant | None:
    for length in range(min(len(tokens), MAX_CHAIN_TOKENS), 0, -1):
        chain, exact_match_only = _load_chains().get("".join(tokens[:length]), (None, False))
        if chain and chain.label_match and not (exact_match_only and tokens[length:]):
            trades = {match.topic for match in find_keywords(tokens[length:], "merchant") if match.use == "anywhere"}
            # A conflicting trade keyword rejects the match: "Hilton Dental" is not the hotel chain.
            return chain if trades <= {chain.label_match.topic} else None
    return None


def identify_merchant(spelling: str) -> Merchant:
    """Return the known chain that `spelling` names, or else a merchant with a normalized name."""
    tokens = _normalize_tokens(spelling)
    if chain := _match_chain(
        tokenize_text(_PAYMENT_PREFIX.sub("", spelling).lower().removeprefix("www."))
    ) or _match_chain(tokens):
        return chain
    label_match = match_trade(tokenize_text(_URL_PART.sub(" ", spelling)))
    if not _has_name(tokens):
        return Merchant(spelling, label_match)
    is_well_formatted = spelling not in (spelling.upper(), spelling.lower()) and not re.search(r"\d|\*|\.\w", spelling)
    name = " ".join(tokens).title().replace(" And ", " & ")
    return Merchant(spelling if is_well_formatted else name, label_match)


def is_merchant_name(name: str) -> bool:
    """Return whether `name` contains a legal suffix, or matches a chain or a trade keyword."""
    tokens = tokenize_text(name)
    return bool(LEGAL_SUFFIXES.intersection(tokens) or identify_merchant(name).label_match)


def merge_merchants(spellings: Sequence[str]) -> list[Merchant]:
    """Return the merchant of each of `spellings`.

    The first spelling names a merchant, so sort them by descending spend.
    """
    identified = [identify_merchant(spelling) for spelling in spellings]
    keys = [build_merchant_key(merchant.name) for merchant in identified]
    truncation_candidates = {
        key for key, spelling in zip(keys, spellings, strict=True) if len(spelling) >= MIN_TRUNCATED_LENGTH
    } - _load_chains().keys()
    completions = _find_completions(sorted(set(keys)), truncation_candidates)
    merged: dict[str, Merchant] = {}
    for key, merchant in zip(keys, identified, strict=True):
        if key not in completions:
            canonical = merged.setdefault(key, merchant)
            merged[key] = canonical._replace(label_match=canonical.label_match or merchant.label_match)
    return [merged[completions.get(key, key)] for key in keys]


def _find_completions(keys: list[str], truncation_candidates: set[str]) -> dict[str, str]:
    """Return the full key for each of `truncation_candidates` that has exactly one completion in the sorted `keys`."""
    completions = {}
    for key in truncation_candidates:
        longer_keys = keys[bisect_right(keys, key) : bisect_right(keys, key + "\U0010ffff")]
        if len(key) >= MIN_TRUNCATED_LENGTH - 2 and longer_keys and all(map(longer_keys[-1].startswith, longer_keys)):
            completions[key] = longer_keys[-1]
    return completions
