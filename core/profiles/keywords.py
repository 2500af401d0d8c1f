"""Keyword matching of topics in categories, product names, merchant names and descriptions."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from core.keywords import KeywordMatch, find_keywords, tokenize_text
from core.profiles.taxonomy import LabelMatch, load_topics

WEAK_USES = ("fallback", "trading name")
MAX_DESCRIPTION_TOKENS = 12
"""Longer descriptions are marketing copy, where phrases such as "the perfect gift" cause false matches."""

_LIST_SEPARATOR = re.compile(r"[,;/+]")
_QUALIFIER_SEPARATOR = re.compile(r"\s[-–|]\s|[,(]|\s(?:with|for|in|by)\s", re.IGNORECASE)
_SIZE_OR_COLOR = re.compile(
    r"\d\w*|x|k?g|m?l|oz|lbs?|ct|pk|pack|box|bottles?|cans?|each|loose|sliced|small|medium|large|"
    r"red|white|black|green|brown"
)


def _select_head_match(matches: list[KeywordMatch]) -> LabelMatch | None:
    """Select the last of `matches`, preferring confident ones.

    English compounds are head-final: a "chocolate cake tin" is a tin.
    """
    if not matches:
        return None
    head = max(matches, key=lambda match: (match.use not in WEAK_USES, match.end))
    return LabelMatch(head.topic, head.use not in WEAK_USES) if head.topic in load_topics() else None


def match_category(text: str) -> LabelMatch | None:
    """Return the label match of the category `text`, or None.

    A path is tried from its most specific segment, and a list takes the majority aspect of its entries.
    """
    for segment in reversed(re.split(r"[>:|]", text)):
        tokens = tokenize_text(_LIST_SEPARATOR.sub(" and ", segment))
        indexed_matches = [(tokens[: match.end].count("and"), match) for match in find_keywords(tokens, "category")]
        entries = itertools.groupby(indexed_matches, lambda pair: pair[0])
        label_matches = [
            label_match
            for _, matches in entries
            if (label_match := _select_head_match([match for _, match in matches]))
        ]
        if label_match := _select_majority_match(
            [label_match for label_match in label_matches if label_match.is_confident] or label_matches
        ):
            return label_match
    return None


def _select_majority_match(label_matches: list[LabelMatch]) -> LabelMatch | None:
    votes = Counter(load_topics()[label_match.topic].aspect for label_match in label_matches)
    for label_match in label_matches:
        if votes[load_topics()[label_match.topic].aspect] > len(label_matches) / 2:
            return LabelMatch(label_match.topic, label_match.is_confident and len(votes) == 1)
    return None


def match_product(text: str) -> LabelMatch | None:
    """Return the label match of the product name `text` by itself, or None. `product_topics` adds the shop's context.

    An ingredient matches only as the last word: a "strawberry charm" is not fruit.
    """
    tokens = tokenize_text(_QUALIFIER_SEPARATOR.split(text)[0])
    head_end = len(tokens)
    while head_end and _SIZE_OR_COLOR.fullmatch(tokens[head_end - 1]):
        head_end -= 1
    matches = [
        match for match in find_keywords(tokens, "product") if match.use != "ingredient" or match.end >= head_end
    ]
    return _select_head_match(matches) or match_description(text)


def match_trade(tokens: Sequence[str]) -> LabelMatch | None:
    """Return the label match of a merchant name's `tokens`, or None.

    A town name often follows the trade, so keywords with the use "anywhere" take precedence, and then the last keyword.
    """
    matches = find_keywords(tokens, "merchant")
    return _select_head_match([match for match in matches if match.use == "anywhere"] or matches)


def match_description(text: str) -> LabelMatch | None:
    """Return the label match of the free `text`, or None unless it is short and all its keywords share one topic."""
    tokens = tokenize_text(text)
    matches = find_keywords(tokens, "description") if len(tokens) <= MAX_DESCRIPTION_TOKENS else []
    return _select_head_match(matches) if len({match.topic for match in matches}) == 1 else None
