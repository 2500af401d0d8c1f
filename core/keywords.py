"""The keyword tables in assets/labels, and the search for their phrases in text.

Each keyword has a `use`, which limits the text types that it applies to: "bar" identifies a merchant's trade, but not
a product.
"""

import csv
import itertools
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from core.paths import ASSETS_DIRECTORY

USES_BY_TEXT_TYPE = {
    "category": ("anywhere", "goods", "category", "ingredient", "fallback"),
    "product": ("anywhere", "goods", "ingredient"),
    "product noun": ("anywhere", "goods", "ingredient"),
    "merchant": ("anywhere", "merchant", "trading name"),
    "description": ("anywhere", "goods"),
}
"""The keyword uses that apply to each text type. "product noun" also has the words of product_words.csv."""
MAX_PHRASE_TOKENS = 4
RELATED_SUFFIX = " and related"
"""Ends the name of a product group that also has products ordered with its own. An import can add or remove it."""
SIZE_OR_COLOR = re.compile(
    r"\d\w*|x|k?g|m?l|xs|xx?l|cm|mm|oz|lbs?|ct|pk|pack|each|loose|sliced|small|medium|large|"
    r"red|white|black|green|brown|blue|pink|yellow|purple|gr[ae]y|ivory|silver|gold|navy|beige"
)

_TITLE_END = re.compile(r"\s[-–|/]\s|,\s|[(\[]|\s(?:with|for|by)\s|\s[\d.]+% off\b", re.IGNORECASE)


class KeywordMatch(NamedTuple):
    """A matched phrase. It spans the tokens from `start` up to, but excluding, `end`."""

    topic: str
    use: str
    start: int
    end: int


def tokenize_text(text: str) -> list[str]:
    """Return the words of `text` in lower case, without accents or punctuation."""
    text = text.casefold()
    if not text.isascii():
        text = "".join(
            character for character in unicodedata.normalize("NFKD", text) if not unicodedata.combining(character)
        )
    return re.findall(r"[^\W_]+", re.sub(r"['’`]", "", text).replace("&", " and "))


def _build_word_forms(word: str) -> set[str]:
    suffix = "es" if word.endswith(("s", "x", "ch", "sh", "o")) else "s"
    return {word, word + "s", word + suffix, re.sub(r"(?<=[^aeiou])y$", "ies", word)}


def _list_spellings(words: str) -> list[tuple[str, ...]]:
    return [
        spelling
        for phrase in words.split(";")
        for spelling in itertools.product(*map(_build_word_forms, tokenize_text(phrase)))
    ]


@cache
def load_word_senses() -> dict[tuple[str, ...], list[str]]:
    """Return the topics that each ambiguous product noun can have, besides that of its keyword, if any."""
    senses: dict[tuple[str, ...], list[str]] = {}
    for row in read_label_table("product_words"):
        for spelling in _list_spellings(row["words"]) if row["use"] == "sense" else []:
            senses.setdefault(spelling, []).append(row["topic"])
    return senses


@cache
def _load_phrases(text_type: str) -> dict[tuple[str, ...], tuple[str, str]]:
    rows = read_label_table("keywords") + (read_label_table("product_words") if text_type == "product noun" else [])
    phrases = {
        spelling: (row["topic"], row["use"])
        for row in rows
        if row["use"] in USES_BY_TEXT_TYPE[text_type]
        for spelling in _list_spellings(row["words"])
    }
    if text_type == "product noun":
        phrases = dict.fromkeys(load_word_senses(), ("", "sense")) | phrases
    return _build_abbreviations(phrases) | phrases if text_type == "category" else phrases


def _build_abbreviations(
    phrases: dict[tuple[str, ...], tuple[str, str]],
) -> dict[tuple[str, ...], tuple[str, str]]:
    """Return the vowelless forms of one-word `phrases` that are long enough and unambiguous.

    Point-of-sale systems abbreviate "chicken" as CHCKN.
    """
    entries_by_abbreviation: dict[str, set[tuple[str, str]]] = {}
    for (word, *other_words), entry in phrases.items():
        if not other_words and word[0] not in "aeiou":
            entries_by_abbreviation.setdefault(re.sub("[aeiou]", "", word), set()).add(entry)
    return {
        (abbreviation,): entries.pop()
        for abbreviation, entries in entries_by_abbreviation.items()
        if len(abbreviation.removesuffix("s")) >= 4 and len(entries) == 1
    }


def find_keywords(tokens: Sequence[str], text_type: str) -> list[KeywordMatch]:
    """Return the phrases for `text_type` in `tokens`, from left to right.

    The longest match is used, so "ginger ale" does not match "ale".
    """
    phrases, matches, start = _load_phrases(text_type), [], 0
    while start < len(tokens):
        for end in range(min(start + MAX_PHRASE_TOKENS, len(tokens)), start, -1):
            if entry := phrases.get(tuple(tokens[start:end])):
                matches.append(KeywordMatch(*entry, start, end))
                break
        start = end
    return matches


def read_label_table(name: str) -> list[dict[str, str]]:
    """Return the rows of `assets/labels/<name>.csv`."""
    with (ASSETS_DIRECTORY / "labels" / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def extract_title(name: str) -> str:
    """Return the product `name` without its variant, qualifiers or discount: "Mug" for "Mug with lid - Blue"."""
    return _TITLE_END.split(name)[0].strip() or name


def find_product_nouns(tokens: Sequence[str]) -> list[KeywordMatch]:
    """Return the phrases in a product title's `tokens` that can name the kind of product, from left to right.

    An ingredient counts only as the last word, before any size or color: a "strawberry charm" is not fruit.
    """
    title_end = find_title_end(tokens)
    return [
        match for match in find_keywords(tokens, "product noun") if match.use != "ingredient" or match.end >= title_end
    ]


def find_title_end(tokens: Sequence[str]) -> int:
    """Return the index after the last of `tokens` that is not a size or a color."""
    return max((index + 1 for index, token in enumerate(tokens) if not SIZE_OR_COLOR.fullmatch(token)), default=0)
