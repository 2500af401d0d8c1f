"""The life aspects and strata of Face to Purchase, and the topics that map to them."""

from functools import cache
from typing import NamedTuple

from core.keywords import read_label_table

ASPECTS = (
    *("Restaurant", "Entertainment", "Service", "Travel", "Shop", "Health", "Work", "Credit", "Home"),
    *("Daily", "Investment", "Bill", "Gambling", "Education", "Charity", "Fashion", "Tax"),
)
STRATA = ("Basic", "Social", "Self")
SENSITIVE_CATEGORIES = ("Health", "Credit", "Gambling")
"""Aspects that are never used for targeting, and never shown as a prediction from a person's face."""


class Label(NamedTuple):
    """The life aspect and stratum of a purchase."""

    aspect: str
    stratum: str


class LabelMatch(NamedTuple):
    """The topic matched in one field of a purchase. A weak match is used only if no field has a confident one."""

    topic: str
    is_confident: bool = True


@cache
def load_topics() -> dict[str, Label]:
    """Return each topic's label. Topics are finer than aspects: a bus and a cruise are Travel in different strata."""
    return {row["topic"]: Label(row["aspect"], row["stratum"]) for row in read_label_table("topics")}


def get_default_stratum(aspect: str) -> str:
    """Return the stratum of the first topic of `aspect`."""
    return next(label.stratum for label in load_topics().values() if label.aspect == aspect)
