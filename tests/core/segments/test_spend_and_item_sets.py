from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.segments import spend
from core.segments.item_sets import GroupItemSets


def make_item_sets(*sets):
    spend = {group: pd.Series(1.0, pd.Index(list(items), dtype="str")) for group, items in enumerate(sets, 1)}
    return GroupItemSets(pd.DataFrame(spend).sort_index().rename_axis("item"))


def index_by_pair(table):
    return {(a, b): value for a, b, value in table.itertuples(index=False)}


def test_spend_groups_break_ties_by_id_and_use_decile_capacity():
    customers = pd.DataFrame({"customer_id": [str(index) for index in range(1, 11)], "spend": 5.0})
    groups = spend.assign_spend_groups(customers, 5)
    assert list(groups["customer_id"]) == ["1", "10", "2", "3", "4", "5", "6", "7", "8", "9"]
    assert list(groups["group"]) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert list(groups["capacity"]) == ["weak"] * 2 + ["ordinary"] * 5 + ["strong"] * 3


def test_spend_summary_has_ranges_shares_and_increase():
    customers = pd.DataFrame({"customer_id": list("abcd"), "spend": [10.0, 30.0, 60.0, 100.0]})
    table = spend.summarize_spend_groups(spend.assign_spend_groups(customers, 2))
    assert table[["lowest", "highest", "revenue_share"]].to_numpy().tolist() == [[10, 30, 0.2], [60, 100, 0.8]]
    assert table["increase"].iloc[1] == 3


def test_overlap_and_impact_match_worked_example():
    item_sets = make_item_sets({1, 2}, {2, 3, 4}, {2, 3, 5, 6})
    assert (
        index_by_pair(item_sets.compute_overlap())[1, 2],
        index_by_pair(item_sets.compute_impact())[1, 2],
    ) == pytest.approx((1 / 4, 1 / 5))
    assert dict(item_sets.compare_groups(1, 2)[["item", "bought_by"]].to_numpy()) == {
        "1": "a",
        "2": "both",
        "3": "b",
        "4": "b",
    }


@given(st.lists(st.sets(st.integers(0, 8)), min_size=2, max_size=5).filter(any))
def test_overlap_and_impact_match_set_arithmetic(sets):
    overlap = index_by_pair(make_item_sets(*sets).compute_overlap())
    impact = index_by_pair(make_item_sets(*sets).compute_impact())
    for (group_a, items_a), (group_b, items_b) in permutations(enumerate(sets, 1), 2):
        other_sets = [items for index, items in enumerate(sets, 1) if index not in (group_a, group_b)]
        assert overlap[group_a, group_b] == pytest.approx(len(items_a & items_b) / max(len(items_a | items_b), 1))
        assert impact[group_a, group_b] == pytest.approx(
            sum(len((items_b & items) - items_a) / max(len(items_b | items), 1) for items in other_sets)
        )
