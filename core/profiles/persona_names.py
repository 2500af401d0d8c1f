"""Names personas after what most of their members buy."""

import itertools

import numpy as np
import pandas as pd

from core.keywords import read_label_table
from core.profiles.scores import normalize_by_row_total, rank_lifts

MIN_BUYER_SHARE = 2 / 3
"""A persona is named only after something that at least this share of its members bought."""
MIN_TITLE_SHARE = 0.1
"""An aspect's title, such as "Travellers", also needs this share of the members' purchases."""
MAIN_TRAIT_SHARE = 0.35
"""A persona whose first trait has a lower share of its purchases is named after two."""
MIXED_NAME = "All-rounders"
MAX_PERSONA_TRAITS = 3


def load_aspect_titles() -> dict[str, str]:
    """Return the persona name of each life aspect."""
    return {row["aspect"]: row["name"] for row in read_label_table("personas")}


def format_trait(trait: str) -> str:
    """Return `trait` in sentence case if it is in capitals and longer than an acronym."""
    return trait.capitalize() if trait.isupper() and len(trait) > 3 else trait


def _format_second_trait(trait: str) -> str:
    trait = format_trait(trait)
    return trait.lower() if trait[1:].islower() else trait


def list_defining_traits(mean_shares: pd.Series, reference_shares: pd.Series) -> list[str]:
    """Return the traits that a persona with `mean_shares` can be named after: its top lifts, then its top share."""
    lifts = rank_lifts(mean_shares, reference_shares).head(MAX_PERSONA_TRAITS)
    return list(dict.fromkeys([*lifts.index, str(mean_shares.idxmax())]))


def propose_persona_names(purchases: pd.DataFrame, clusters: np.ndarray, *, by_aspect: bool) -> list[list[str]]:
    """Return the names that are true of each of `clusters`, best first, from its members' rows of `purchases`.

    `by_aspect` indicates that the columns are life aspects. Of two clusters with one first choice, the one with the
    higher share of its first trait gets it.
    """
    shares = normalize_by_row_total(purchases).fillna(0)
    proposals, strengths = [], []
    for cluster, mean_shares in shares.groupby(clusters).mean().iterrows():
        traits = list_defining_traits(mean_shares, shares.mean())
        has_bought = purchases.loc[clusters == cluster, traits] > 0
        names = _propose_trait_names(has_bought, mean_shares, load_aspect_titles() if by_aspect else {})
        above_average_traits = [trait for trait in traits if mean_shares[trait] > shares[trait].mean()]
        names += [f"{MIXED_NAME} (more {_format_second_trait(trait)})" for trait in above_average_traits]
        proposals.append([*names, MIXED_NAME])
        strengths.append(mean_shares[traits[0]])
    first_names = [names[0] for names in proposals]
    for index, first_name in enumerate(first_names):
        rivals = [other for other, name in enumerate(first_names) if name == first_name]
        if max(rivals, key=strengths.__getitem__) != index:
            proposals[index] = [*proposals[index][1:], first_name]
    return proposals


def _propose_trait_names(has_bought: pd.DataFrame, mean_shares: pd.Series, titles: dict[str, str]) -> list[str]:
    """Return the names that `MIN_BUYER_SHARE` of the rows of `has_bought` satisfy. Its columns are the traits."""
    traits = list(map(str, has_bought))
    first_trait = traits[0]

    def list_pair_names(conjunction: str, combine: np.ufunc) -> list[str]:
        return [
            f"{format_trait(first_trait)} {conjunction} {_format_second_trait(trait)} buyers"
            for trait in traits[1:]
            if combine(has_bought[first_trait], has_bought[trait]).mean() >= MIN_BUYER_SHARE
        ]

    first_names, *other_names = (
        [titles[trait] if titles and mean_shares[trait] >= MIN_TITLE_SHARE else f"{format_trait(trait)} buyers"]
        if has_bought[trait].mean() >= MIN_BUYER_SHARE
        else []
        for trait in traits
    )
    joint_names = list_pair_names("and", np.logical_and)
    has_main_trait = bool(titles) or mean_shares[first_trait] >= MAIN_TRAIT_SHARE
    best_names = first_names + joint_names if has_main_trait else joint_names + first_names
    return [*best_names, *list_pair_names("or", np.logical_or), *itertools.chain(*other_names)]
