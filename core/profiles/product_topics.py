"""Matches product names to topics, using the shop's other products to choose between the senses of a word.

A toner is a printer supply in an office shop, and skin care in a beauty shop.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.keywords import (
    KeywordMatch,
    extract_title,
    find_keywords,
    find_product_nouns,
    find_title_end,
    load_word_senses,
    tokenize_text,
)
from core.profiles.keywords import match_description, match_product
from core.profiles.taxonomy import SENSITIVE_CATEGORIES, LabelMatch, load_topics

GOODS_ASPECTS = ("Shop", "Home", "Daily", "Fashion", "Work")
"""Keywords of other aspects often decorate a product's name, as in "cafe sugar shaker"."""
MIN_TOPIC_SHARE = 0.05
"""A weak or ambiguous reading needs this share of the shop's products in its topic."""
SINGLE_TRADE_SHARE = 0.8
"""A shop has one trade if this share of its matched spend has one topic."""
MIN_SINGLE_TRADE_PRODUCTS = 10
MIN_MATCHED_SHARE = 0.3


class Reading(NamedTuple):
    """The topics that one product name can have."""

    topic: str | None
    """The topic of the head noun's keyword."""
    alternatives: tuple[str, ...] = ()
    is_weak: bool = False
    """Whether `topic` applies only in a shop that sells other such products."""


def read_product_name(name: str) -> Reading:
    """Return the possible topics of `name`, from its head noun. English compounds are head-final."""
    if sensitive_topic := _find_sensitive_topic(name):
        return Reading(sensitive_topic)
    tokens = tokenize_text(extract_title(name))
    nouns = find_product_nouns(tokens)
    if not nouns:
        description_match = match_description(name)
        return Reading(description_match.topic if description_match else None, is_weak=True)
    head = max(nouns, key=lambda noun: (noun.use != "sense", noun.end))
    if head.use != "sense" and head.topic not in load_topics():
        return Reading(None)
    senses = _list_senses(tokens, head)
    context = {_get_aspect(match.topic) for match in find_keywords(tokens[: head.start], "category")}
    if context_senses := [topic for topic in senses if _get_aspect(topic) in context]:
        return Reading(context_senses[0])
    if head.use == "sense":
        return Reading(None, senses)
    if _get_aspect(head.topic) in SENSITIVE_CATEGORIES:
        return Reading(head.topic, senses)
    other_nouns = [noun for noun in reversed(nouns) if noun != head]
    is_decoration = _get_aspect(head.topic) not in GOODS_ASPECTS and (other_nouns or head.end < find_title_end(tokens))
    if head.use != "ingredient" and not is_decoration:
        return Reading(head.topic, senses)
    other_topics = [topic for noun in other_nouns for topic in (noun.topic, *_list_senses(tokens, noun))]
    return Reading(head.topic, tuple(topic for topic in other_topics if topic in load_topics()), is_weak=True)


def _find_sensitive_topic(name: str) -> str | None:
    """Return the topic of an unambiguous sensitive keyword that only a general noun follows: "insulin holder"."""
    tokens = tokenize_text(name)
    for match in find_keywords(tokens, "product noun"):
        if _get_aspect(match.topic) in SENSITIVE_CATEGORIES and not _list_senses(tokens, match):
            label_match = match_product(name)
            return match.topic if label_match and label_match.topic == match.topic else None
    return None


def _list_senses(tokens: list[str], noun: KeywordMatch) -> tuple[str, ...]:
    return tuple(load_word_senses().get(tuple(tokens[noun.start : noun.end]), ()))


def _get_aspect(topic: str) -> str | None:
    return label.aspect if (label := load_topics().get(topic)) else None


def match_products(names: Iterable[str], known_topics: Iterable[str] = ()) -> dict[str, LabelMatch]:
    """Return the match of each of one shop's product `names` that has one.

    `known_topics` has a topic for each of the shop's products that another field has already labeled.
    """
    readings = {name: read_product_name(name) for name in dict.fromkeys(names)}
    # Variants of one product count once.
    title_readings = {extract_title(name): reading for name, reading in readings.items()}.values()
    topic_counts = Counter(known_topics) + Counter(
        reading.topic for reading in title_readings if reading.topic and not reading.alternatives
    )
    topic_shares = {topic: count / topic_counts.total() for topic, count in topic_counts.items()}
    topics = {reading: _select_topic(reading, topic_shares) for reading in set(readings.values())}
    return {name: LabelMatch(topic) for name, reading in readings.items() if (topic := topics[reading])}


def _select_topic(reading: Reading, topic_shares: dict[str, float]) -> str | None:
    if not topic_shares or (reading.topic and topic_shares.get(reading.topic, 0) >= MIN_TOPIC_SHARE):
        return reading.topic
    if alternatives := [topic for topic in reading.alternatives if topic_shares.get(topic, 0) >= MIN_TOPIC_SHARE]:
        return max(alternatives, key=topic_shares.__getitem__)
    is_sensitive = reading.topic and _get_aspect(reading.topic) in SENSITIVE_CATEGORIES
    return None if reading.is_weak and not is_sensitive else reading.topic


def find_shop_topic(names: pd.Series, spend: pd.Series, topics: np.ndarray) -> str | None:
    """Return the topic of a shop with one trade, or None. `names`, `spend` and `topics` (None if unmatched) align."""
    topic_spend = spend.groupby(topics).sum()
    title_count = names[pd.notna(topics)].dropna().map(extract_title).nunique()
    if title_count < MIN_SINGLE_TRADE_PRODUCTS or topic_spend.sum() <= MIN_MATCHED_SHARE * spend.sum():
        return None
    return str(topic_spend.idxmax()) if topic_spend.max() >= SINGLE_TRADE_SHARE * topic_spend.sum() else None
