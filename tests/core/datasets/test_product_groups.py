import numpy as np
import pandas as pd
import pytest

from core.datasets import product_grouping
from core.datasets.product_grouping import StoredGroups, assign_product_families, assign_product_groups
from core.datasets.product_groups import get_product_groups, has_product_groups, list_group_items

FAMILIES = {
    "Neroli Serum - Mini (10 ml)": "Serum",
    "Night serums 15% off subscription": "Serum",
    "DOORMAT BLUE ANCHOR": "Doormat",
    "Striped door mats": "Doormat",
    "Set of 4 mugs with lids": "Mug",
    "Fox mug": "Mug",
    "Fox hot water bottle": "Hot water bottle",
    "Kelp elixir 30ml": "Kelp elixir",
    "1042-B": "1042-B",
}


def test_family_is_head_noun_of_name():
    names = pd.Series(list(FAMILIES))
    assert assign_product_families(names, pd.Series(1.0, names.index)).tolist() == list(FAMILIES.values())


def test_small_family_joins_group_it_is_ordered_with(make_workspace, monkeypatch):
    monkeypatch.setattr(product_grouping, "MAX_GROUPS", 2)
    baskets = [["Fox mug", "Oak coaster"], ["Fox mug"], ["Fig serum"], ["Fig serum", "Postage"], ["Wool scarf"]] * 6
    sales = pd.DataFrame({"item_name": baskets, "customer_id": [f"c{index}" for index in range(30)]}).explode(
        "item_name"
    )
    sales = sales.assign(item=sales["item_name"].str.upper(), date="2025-01-02", amount=5.0).reset_index(drop=True)
    workspace = make_workspace(transactions=sales)
    assert get_product_groups(workspace).set_index("item")["product_group"].to_dict() == {
        "FIG SERUM": "Serum",
        "FOX MUG": "Mug and related",
        "OAK COASTER": "Mug and related",
        "WOOL SCARF": "Other products",
    }
    assert list_group_items(workspace, ["Mug", "Scarf and related"]) == ["FOX MUG", "OAK COASTER", "WOOL SCARF"]
    assert has_product_groups(workspace)
    assert not has_product_groups(make_workspace(transactions=sales.assign(category="Gifts")))


@pytest.mark.parametrize("seed", range(5))
def test_named_family_has_half_of_group_revenue(seed):
    rng = np.random.default_rng(seed)
    revenue = pd.Series(rng.lognormal(size=150), [f"Family {index}" for index in range(150)])
    pairs = pd.MultiIndex.from_product([revenue.index, revenue.nlargest(29).index], names=["family", "group_family"])
    pairs = pairs.to_frame(index=False).assign(shared_orders=rng.poisson(6, len(pairs)), expected_orders=5.0)
    group_revenue = revenue.groupby(assign_product_groups(revenue, pairs)).sum().drop("Other products")
    assert group_revenue.index.str.endswith(" and related").any()
    for name, total in group_revenue.items():
        assert revenue[name.removesuffix(" and related")] >= total / (2 if name.endswith(" and related") else 1)


def test_stored_groups_keep_items_and_assign_new_ones():
    items = pd.DataFrame({"item": ["a", "b", "c"], "product_family": ["Mug", "Coaster", "Rug"], "revenue": [9, 1, 1]})
    stored = StoredGroups.from_items(items.assign(product_group=["Mug and related"] * 2 + ["Other products"]))
    later_items = pd.DataFrame({"item": list("abcd"), "product_family": ["Fox mug", "Coaster", "Rug", "Mug"]})
    groups = stored.apply_to(later_items.assign(revenue=[9, 1, 1, 5]))
    assert groups["product_group"].tolist() == [*["Mug and related"] * 2, "Other products", "Mug and related"]
    assert groups["product_family"].tolist() == ["Mug", "Coaster", "Rug", "Mug"]
    assert not stored.is_outdated(groups)
    assert stored.is_outdated(groups.assign(revenue=[9, 1, 9, 5]))
