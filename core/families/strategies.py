"""Aggregates members' ratings into one list per family (Family Recommendation paper, section II-B2)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Strategy = Literal["household", "average", "most-pleasure", "least-misery", "without-misery", "most-respected", "fair"]
STRATEGIES: dict[Strategy, tuple[str, str]] = {
    "household": (
        "Whole household",
        "The chance that anyone buys it, from each member's habits and the family's as one.",
    ),
    "average": ("Average", "The members' average rating."),
    "most-pleasure": ("Most pleasure", "The rating of whoever wants it most."),
    "least-misery": ("Least misery", "The rating of whoever wants it least."),
    "without-misery": ("Average without misery", "The average, leaving till last what any member rates lowest."),
    "most-respected": ("Most respected person", "One member decides: by weight, then role, then spend."),
    "fair": ("Something for everyone", "Members take turns to add their favourite."),
}
MISERY_QUANTILE = 0.25


@dataclass(frozen=True)
class FamilyRatings:
    """Every member's rating of each position in their family's shortlist. Empty positions are NaN."""

    member_ratings: np.ndarray
    """Members x positions. A family's members are consecutive and in priority order."""
    family: np.ndarray
    """Each member's family index, consecutive from 0."""
    weight: np.ndarray
    pooled_ratings: np.ndarray
    """Families x positions: the ratings with the family's purchases pooled as one customer."""

    @cached_property
    def first_member(self) -> np.ndarray:
        """The row index of each family's first member."""
        return np.flatnonzero(np.diff(self.family, prepend=-1))

    @cached_property
    def average(self) -> np.ndarray:
        """Families x positions: the weighted mean of the members' ratings."""
        weights = self.weight[:, None]
        weighted_ratings = self.member_ratings * weights
        totals = np.add.reduceat(weighted_ratings, self.first_member)
        return totals / np.add.reduceat(self.weight, self.first_member)[:, None]

    def aggregate_ratings(self, strategy: Strategy) -> np.ndarray:
        """Return the families x positions scores under `strategy`."""
        ratings, first_member = self.member_ratings, self.first_member
        match strategy:
            case "household":
                return (1 - np.multiply.reduceat(1 - ratings, first_member) + 2 * self.pooled_ratings) / 3
            case "most-pleasure":
                return np.maximum.reduceat(ratings, first_member)
            case "least-misery":
                return np.minimum.reduceat(ratings, first_member)
            case "without-misery":
                threshold_index = (MISERY_QUANTILE * np.isfinite(ratings).sum(axis=1, keepdims=True)).astype(int)
                is_below_threshold = ratings < np.take_along_axis(np.sort(ratings), threshold_index, axis=1)
                return self.average * ~np.logical_or.reduceat(is_below_threshold, first_member)
            case "most-respected":
                return ratings[first_member]
        return self.average

    def select_items(self, strategy: Strategy, list_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return three families x ranks arrays for the top `list_length` items under `strategy`.

        They hold the shortlist position, the score (NaN after the end of the list) and the row index of the member
        that the item is selected for.
        """
        list_length = min(list_length, self.member_ratings.shape[1])
        if strategy == "fair":
            return self._select_round_robin(list_length)
        scores = self.aggregate_ratings(strategy)
        item_indices = np.lexsort((-self.average, -scores))[:, :list_length]
        is_top_rater = self.member_ratings == self.aggregate_ratings("most-pleasure")[self.family]
        rows = np.where(is_top_rater, np.arange(len(self.family))[:, None], len(self.family) - 1)
        best_member = np.minimum.reduceat(rows, self.first_member)
        return (
            item_indices,
            np.take_along_axis(scores, item_indices, axis=1),
            np.take_along_axis(best_member, item_indices, axis=1),
        )

    def _select_round_robin(self, list_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        families = np.arange(len(self.first_member))
        best_member = self.first_member[:, None] + np.arange(list_length) % np.bincount(self.family)[:, None]
        item_indices, scores = np.zeros(best_member.shape, int), np.zeros(best_member.shape)
        is_unselected = np.isfinite(self.average)
        for rank in range(list_length):
            ratings = np.where(is_unselected, self.member_ratings[best_member[:, rank]], -1)
            item_indices[:, rank], scores[:, rank] = ratings.argmax(axis=1), ratings.max(axis=1)
            is_unselected[families, item_indices[:, rank]] = False
        return item_indices, np.where(scores < 0, np.nan, scores), best_member
