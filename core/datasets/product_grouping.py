"""Groups products that have no category.

A family is the products whose names have one head noun, such as "Serum" or "Lunch bag". The largest families become
groups, and in a wide range a smaller family joins the group that it is most often ordered with.
"""

import hashlib
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from core.keywords import (
    RELATED_SUFFIX,
    SIZE_OR_COLOR,
    extract_title,
    find_product_nouns,
    find_title_end,
    read_label_table,
    tokenize_text,
)

MAX_GROUPS = 29
OTHER_GROUP = "Other products"
MIN_HEAD_TITLES = 3
MIN_HEAD_SHARE = 0.7
"""A word outside the keyword tables is a product noun if it ends this share of the titles that contain it."""
MIN_COMPOUND_TITLES = 6
MIN_COMPOUND_REVENUE_SHARE = 0.01
DOMINANT_COMPOUND_SHARE = 0.75
MAX_OTHER_REVENUE_SHARE = 0.1
"""Smaller families stay in `OTHER_GROUP` if together they have at most this share of the revenue."""
MIN_SHARED_ORDERS = 5
MIN_LIFT = 1.5
MAX_REVENUE_GROWTH = 4

_NOUN_RANKS = {"ingredient": 1, "learned": 2, "sense": 3, "anywhere": 4, "goods": 4}


class Head(NamedTuple):
    """The `noun` that names a product, and the `compound` of that noun and the word before it."""

    noun: str
    compound: str
    is_specific: bool


@cache
def _load_modifiers() -> frozenset[str]:
    rows = [row for row in read_label_table("product_words") if row["use"] == "modifier"]
    return frozenset(word + suffix for row in rows for word in row["words"].split(";") for suffix in ("", "s"))


def _is_modifier(token: str) -> bool:
    is_code = any(map(str.isdigit, token)) or (len(token) < 2 and token.isascii())
    return is_code or token in _load_modifiers() or bool(SIZE_OR_COLOR.fullmatch(token))


def _stem_phrase(phrase: str) -> str:
    """Return a key that the singular, plural and joined spellings of `phrase` share."""
    return re.sub(r"(ie|y|e)$", "", re.sub(r"(?<!s)s$", "", phrase.replace(" ", "")))


def _find_head_nouns(titles: list[list[str]]) -> set[str]:
    """Return the words that nearly always end the `titles` that contain them."""
    words = [[token for token in tokens if not _is_modifier(token)] for tokens in titles]
    counts = Counter(word for title_words in words for word in set(title_words))
    final_counts = Counter(title_words[-1] for title_words in words if title_words)
    return {
        word for word, count in final_counts.items() if count >= max(MIN_HEAD_TITLES, MIN_HEAD_SHARE * counts[word])
    }


def _find_head(tokens: list[str], head_nouns: set[str]) -> Head:
    """Return the phrase in `tokens` that names the product.

    It is the last unambiguous keyword, or else the last ambiguous one, element of `head_nouns`, ingredient or word.
    """
    indices = [index for index, token in enumerate(tokens) if not _is_modifier(token)]
    title_end = find_title_end(tokens)
    spans = [
        (_NOUN_RANKS[noun.use], noun.end, noun.start)
        for noun in find_product_nouns(tokens)
        if noun.use != "anywhere" or noun.end >= title_end
    ]
    spans += [(_NOUN_RANKS["learned"], index + 1, index) for index in indices if tokens[index] in head_nouns]
    spans += [(0, index + 1, index) for index in indices[-1:]]
    if not spans:
        return Head("", "", False)
    rank, end, start = max(spans, key=lambda span: (span[0], span[1], -span[2]))
    compound_start = start - 1 if start - 1 in indices and end - start == 1 else start
    return Head(" ".join(tokens[start:end]), " ".join(tokens[compound_start:end]), rank == _NOUN_RANKS["goods"])


def assign_product_families(names: pd.Series, revenue: pd.Series) -> pd.Series:
    """Return the family name of each product, from its element of `names`. `revenue` has the same index.

    A compound such as "Lunch bag" is its own family if several products share it and they sell well, or if its noun is
    vague and has few other uses. A name with no word, such as a code, is its own family.
    """
    titles = names.map(extract_title)
    tokens = {title: tokenize_text(title) for title in titles.unique()}
    head_nouns = _find_head_nouns([list(title) for title in set(map(tuple, tokens.values()))])
    title_heads = {title: _find_head(title_tokens, head_nouns) for title, title_tokens in tokens.items()}
    heads = pd.DataFrame([title_heads[title] for title in titles], names.index)
    noun_keys, compound_keys = heads["noun"].map(_stem_phrase), heads["compound"].map(_stem_phrase)
    noun_revenue, compound_revenue = (revenue.groupby(keys).transform("sum") for keys in (noun_keys, compound_keys))
    is_common = titles.groupby(compound_keys).transform("nunique") >= MIN_COMPOUND_TITLES
    is_compound = (is_common & (compound_revenue >= MIN_COMPOUND_REVENUE_SHARE * revenue.sum())) | (
        ~heads["is_specific"] & (compound_revenue > DOMINANT_COMPOUND_SHARE * noun_revenue)
    )
    spellings = heads["noun"].mask(is_compound, heads["compound"]).str.replace(r"^(\w) ", r"\1-", regex=True)
    keys = noun_keys.mask(is_compound, compound_keys)
    # The shortest spelling is usually the singular.
    shortest_spellings = spellings.iloc[np.lexsort((spellings, spellings.str.len()))].groupby(keys).first()
    return keys.map(shortest_spellings).str.capitalize().mask(keys == "", titles).astype("str")


def select_group_families(family_revenue: pd.Series) -> pd.Index:
    """Return the families in `family_revenue`, which is indexed by family, that become groups."""
    return family_revenue.sort_index().nlargest(MAX_GROUPS).index


def has_long_tail(family_revenue: pd.Series) -> bool:
    """Return whether the families that do not become groups have too much revenue for `OTHER_GROUP`."""
    other_revenue = family_revenue.drop(select_group_families(family_revenue)).sum()
    return bool(other_revenue > MAX_OTHER_REVENUE_SHARE * family_revenue.sum())


def assign_product_groups(family_revenue: pd.Series, pairs: pd.DataFrame | None = None) -> pd.Series:
    """Return the group name of each family in `family_revenue`.

    `pairs` has, for a `family` and a `group_family`, the `shared_orders` and the `expected_orders` if they were
    independent. A family joins the group with the most significant excess, strongest first, while the group's own
    family keeps half of its revenue, so that its name stays true. Without `pairs`, none joins.
    """
    group_families = select_group_families(family_revenue)
    groups = pd.Series(group_families, group_families).reindex(family_revenue.index)
    if pairs is not None:
        shared, expected = pairs["shared_orders"], pairs["expected_orders"]
        is_related = (shared >= MIN_SHARED_ORDERS) & (shared >= MIN_LIFT * expected)
        candidates = pairs.assign(score=(shared - expected) / np.sqrt(expected))[
            is_related & ~pairs["family"].isin(group_families)
        ]
        best_pairs = candidates.sort_values(["score", "group_family", "family"], ascending=False)
        best_pairs = best_pairs.drop_duplicates("family")
        added_revenue = best_pairs["family"].map(family_revenue).groupby(best_pairs["group_family"]).cumsum()
        best_pairs = best_pairs[added_revenue <= best_pairs["group_family"].map(family_revenue)]
        groups = groups.fillna(best_pairs.set_index("family")["group_family"])
        groups = groups.mask(groups.isin(best_pairs["group_family"]), groups + RELATED_SUFFIX)
    return groups.fillna(OTHER_GROUP).astype("str")


class StoredGroups(BaseModel):
    """The groups as they were derived. Items are keyed by a digest, because a code can be a custom order's name.

    The field names are stored in workspaces.
    """

    item_groups: dict[str, str]
    related_items: set[str]
    """The keys of the items that are not in the family that their group is named after."""
    revenue: float
    other_revenue_share: float

    @classmethod
    def from_items(cls, items: pd.DataFrame) -> StoredGroups:
        """Return the groups of `items`, which has `item`, `revenue`, `product_family` and `product_group`."""
        grouped_items = items[items["product_group"] != OTHER_GROUP]
        keys, groups = grouped_items["item"].map(_digest_item), grouped_items["product_group"]
        return cls(
            item_groups=dict(zip(keys, groups, strict=True)),
            related_items=set(keys[groups.str.removesuffix(RELATED_SUFFIX) != grouped_items["product_family"]]),
            revenue=items["revenue"].sum(),
            other_revenue_share=_compute_other_share(items),
        )

    def apply_to(self, items: pd.DataFrame) -> pd.DataFrame:
        """Return `items` with `product_group`. A new item joins the group that is named after its `product_family`."""
        keys = items["item"].map(_digest_item)
        stored_groups = keys.map(self.item_groups).astype("str")
        stored_families = stored_groups.str.removesuffix(RELATED_SUFFIX).mask(keys.isin(self.related_items))
        family_groups = {group.removesuffix(RELATED_SUFFIX): group for group in self.item_groups.values()}
        groups = stored_groups.fillna(items["product_family"].map(family_groups).astype("str")).fillna(OTHER_GROUP)
        return items.assign(product_group=groups, product_family=stored_families.fillna(items["product_family"]))

    def is_outdated(self, items: pd.DataFrame) -> bool:
        """Return whether `items`, from `apply_to`, have far more revenue, or far more of it outside the groups."""
        has_grown = items["revenue"].sum() > MAX_REVENUE_GROWTH * self.revenue
        return bool(has_grown or _compute_other_share(items) > self.other_revenue_share + MAX_OTHER_REVENUE_SHARE)


def _digest_item(item: str) -> str:
    return hashlib.blake2s(item.encode(), digest_size=6).hexdigest()


def _compute_other_share(items: pd.DataFrame) -> float:
    return float(items.loc[items["product_group"] == OTHER_GROUP, "revenue"].sum() / (items["revenue"].sum() or 1))
