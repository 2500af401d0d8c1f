"""Overlap between the item sets that groups of customers purchase (Face to Purchase, eqs. 1 and 2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

type GroupName = int | str
"""The number of a spend group, or the name of a persona or audience."""


def format_group_name(group: GroupName) -> str:
    """Return the label of `group`, such as 'Group 3' for a spend group."""
    return group if isinstance(group, str) else f"Group {group}"


@dataclass(frozen=True)
class GroupItemSets:
    """The set of items that each group purchases, which the paper calls its scope."""

    spend: pd.DataFrame
    """Net spend as items × groups. It is NaN outside a group's item set, and 0 if all its purchases were returned."""

    def count_items(self) -> pd.DataFrame:
        """Return each `group` and `scope`, the size of its item set."""
        return pd.DataFrame({"group": self.spend.columns, "scope": np.diag(self._intersection_sizes).astype(int)})

    def compute_overlap(self) -> pd.DataFrame:
        """Return the Jaccard index `overlap` of each `group_a` and `group_b` (Face to Purchase, eq. 1)."""
        return self._to_pair_table(self._intersection_sizes / self._union_sizes, "overlap")

    def compute_impact(self) -> pd.DataFrame:
        """Return the `impact` of each `group_a` and `group_b` (Face to Purchase, eq. 2).

        For item sets A and B, it is the sum of |(B ∩ J) − A| / |B ∪ J| over the other groups' item sets J.
        """
        impact = np.zeros_like(self._intersection_sizes)
        for group_a in range(len(impact)):
            items_of_a = self._membership[self._membership[:, group_a] > 0]
            missing_shares = (self._intersection_sizes - items_of_a.T @ items_of_a) / self._union_sizes
            # Column `group_a` is zero, because (B ∩ A) − A is empty.
            impact[group_a] = missing_shares.sum(axis=1) - np.diag(missing_shares)
        return self._to_pair_table(impact, "impact").query("group_a != group_b").reset_index(drop=True)

    def compare_groups(self, group_a: GroupName, group_b: GroupName) -> pd.DataFrame:
        """Return the items that either group kept, with net `spend_a`, `spend_b` and `bought_by` (both, a or b)."""
        table = pd.DataFrame({"spend_a": self.spend[group_a], "spend_b": self.spend[group_b]}).fillna(0)
        table = table[(table > 0).any(axis="columns")]
        bought_by = np.select([table["spend_b"] == 0, table["spend_a"] == 0], ["a", "b"], "both")
        descending_order = np.argsort(-table.sum(axis="columns").to_numpy(), kind="stable")
        return table.round(2).assign(bought_by=bought_by).iloc[descending_order].reset_index()

    @cached_property
    def _membership(self) -> np.ndarray:
        return self.spend.notna().to_numpy(float)

    @cached_property
    def _intersection_sizes(self) -> np.ndarray:
        return self._membership.T @ self._membership

    @cached_property
    def _union_sizes(self) -> np.ndarray:
        """Pairwise union sizes, at least 1 so that two empty sets have an overlap of 0."""
        sizes = np.diag(self._intersection_sizes)
        return np.maximum(sizes[:, None] + sizes - self._intersection_sizes, 1)

    def _to_pair_table(self, matrix: np.ndarray, name: str) -> pd.DataFrame:
        pairs = pd.MultiIndex.from_product([self.spend.columns] * 2, names=["group_a", "group_b"])
        return pairs.to_frame(index=False).assign(**{name: matrix.ravel()})
