"""Classifying an item as a non-product from its name and code, with the patterns in `assets/non-products.toml`."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache

from core.ingest.header_aliases import load_row_type_rules
from core.paths import ASSETS_DIRECTORY

_VARIANT_SEPARATOR = re.compile(r"\s[-–—|/]\s|[(\[:,]")
_WORD = re.compile(r"[^\W\d_]+")
_CODE_SEPARATOR = re.compile(r"[\W_]+")
_CURRENCY_CODES = frozenset({"usd", "gbp", "eur", "cad", "aud"})


class KindMatcher:
    """Matches a text against the pattern of every kind in one pass. The first matching kind takes priority."""

    def __init__(self, patterns_by_kind: dict[str, str]) -> None:
        self._kinds_by_group = {f"kind_{index}": kind for index, kind in enumerate(patterns_by_kind)}
        self._pattern = re.compile(
            "|".join(f"(?P<{group}>{patterns_by_kind[kind]})" for group, kind in self._kinds_by_group.items())
        )

    def find_kind(self, text: str) -> str | None:
        """Return the kind whose pattern matches the whole of `text`, or None."""
        match = self._pattern.fullmatch(text)
        return self._kinds_by_group[match.lastgroup] if match and match.lastgroup else None


@dataclass(frozen=True)
class NonProductRules:
    """The compiled patterns. The fields are described in `assets/non-products.toml`."""

    row_type_names: KindMatcher
    names: KindMatcher
    exact_names: KindMatcher
    codes: KindMatcher
    keywords: KindMatcher
    statement_names: KindMatcher

    def match_name(self, name: str) -> str | None:
        """Return the kind of non-product that the product name `name` denotes, or None."""
        full_name = _normalize_name(name)
        base_name = _normalize_base_name(name) if _VARIANT_SEPARATOR.search(name) else full_name
        return (
            self.row_type_names.find_kind(name.casefold())
            or self.names.find_kind(base_name)
            or self.exact_names.find_kind(full_name)
            or (self.names.find_kind(full_name) if full_name != base_name else None)
        )

    def match_code(self, code: str) -> str | None:
        """Return the kind of non-product that the item code `code` denotes, or None."""
        return self.codes.find_kind(_CODE_SEPARATOR.sub("", code.casefold()))

    def match_keyword(self, name: str) -> str | None:
        """Return the kind of non-product that the last word of `name` suggests, or None."""
        return self.keywords.find_kind(_normalize_base_name(name).rpartition(" ")[2])

    def match_statement_name(self, name: str) -> str | None:
        """Return the kind of non-product that the merchant name `name` denotes, or None."""
        return self.statement_names.find_kind(_normalize_name(name))


@cache
def load_non_product_rules() -> NonProductRules:
    """Return the rules in `assets/non-products.toml`."""
    document = tomllib.loads((ASSETS_DIRECTORY / "non-products.toml").read_text(encoding="utf-8"))
    patterns = {
        key: KindMatcher({kind: "|".join(rules[key]) for kind, rules in document["kinds"].items() if key in rules})
        for key in ("names", "exact_names", "codes", "keywords", "statement_names")
    }
    row_type_names = {
        kind: _build_product_name_pattern(rules["row_type"])
        for kind, rules in document["kinds"].items()
        if "row_type" in rules
    }
    return NonProductRules(KindMatcher(row_type_names), **patterns)


def _build_product_name_pattern(row_type: str) -> str:
    """Return a pattern for the product names that an import always assigns to `row_type`."""
    alternatives = (
        f"(?=(?:{rule.fields['product']})$)(?!(?:{rule.except_fields.get('product', '')})$).*"
        for rule in load_row_type_rules()
        if rule.type == row_type and not rule.can_be_product
    )
    return "|".join(alternatives)


def _normalize_name(name: str) -> str:
    return " ".join(word for word in _WORD.findall(name.casefold()) if word not in _CURRENCY_CODES)


def _normalize_base_name(name: str) -> str:
    return _normalize_name(_VARIANT_SEPARATOR.split(name, maxsplit=1)[0])
