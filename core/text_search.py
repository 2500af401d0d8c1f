"""Word search that ignores case and accents."""

import re
import unicodedata

import pandas as pd

_COMBINING_ACCENTS = re.compile("[\u0300-\u036f]")
_BASE_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'"})
"""Replacements for the characters that Unicode does not decompose."""


def fold_text(text: str) -> str:
    """Return `text` in lower case and without accents."""
    return _COMBINING_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_BASE_LETTERS)


def fold_texts(texts: pd.Series) -> pd.Series:
    """Return `fold_text` of each of `texts`. ASCII values use a vectorized path."""
    texts = texts.astype("str").fillna("")
    folded_texts, needs_folding = texts.str.lower(), ~texts.str.isascii().to_numpy()
    if needs_folding.any():
        folded_texts[needs_folding] = [fold_text(text) for text in texts[needs_folding]]
    return folded_texts


def match_words(folded_texts: pd.Series, query: str) -> pd.Series:
    """Return whether each of `folded_texts`, a result of `fold_texts`, contains every word of `query`."""
    is_match = pd.Series(True, folded_texts.index)
    for word in fold_text(query).split():
        is_match &= folded_texts.str.contains(word, regex=False).to_numpy(bool)
    return is_match
