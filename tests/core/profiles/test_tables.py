import math
import statistics

import pandas as pd
import pytest

from core.errors import InsufficientDataError, UserError
from core.profiles.report import describe_company_profile
from core.profiles.service import delete_label_edits, diff_labels, edit_labels
from core.profiles.tables.labels import get_sensitive_values
from core.profiles.tables.personas import count_unassigned_customers, get_group_profiles
from core.profiles.tables.scores import get_company_profiles, get_profile_basis
from core.profiles.taxonomy import ASPECTS

GROCERY_MCC, RESTAURANT_MCC = "5411", "5812"


def make_transactions(rows, field="mcc"):
    return pd.DataFrame(rows, columns=["customer_id", field, "amount"]).assign(date="2025-01-02")


@pytest.fixture
def workspace(make_workspace):
    rows = [("a", GROCERY_MCC, 30.0), ("a", GROCERY_MCC, 45.0), ("a", RESTAURANT_MCC, 25.0), ("b", GROCERY_MCC, 9.0)]
    return make_workspace(transactions=make_transactions([*rows, ("c", None, 5.0)]))


def test_profiles_export_matches_worked_example(run_export, workspace):
    table = run_export(workspace, "profiles").set_index("customer_id")
    assert list(table)[:20] == ["basic", "social", "self", *map(str.lower, ASPECTS)]
    assert table.loc[["a", "b"], ["basic", "social", "daily", "restaurant", "tax"]].to_numpy().tolist() == [
        [3.75, 1.25, 5, 5, 0],
        [5, 0, 2.5, 0, 0],
    ]
    assert table.loc["c", ["basic", "social", "self"]].isna().all()
    assert table["labelled_share"].to_dict() == {"a": 1, "b": 1, "c": 0}


def test_labels_export_aggregates_lines(run_export, workspace):
    table = run_export(workspace, "labels").fillna("")
    assert table[["mcc", "purchases", "spend", "aspect", "stratum", "source"]].to_numpy().tolist() == [
        [GROCERY_MCC, 3, 84, "Daily", "Basic", "mcc"],
        [RESTAURANT_MCC, 1, 25, "Restaurant", "Social", "mcc"],
        ["", 1, 5, "", "", ""],
    ]


def test_group_profiles_export_averages_members(run_export, make_workspace):
    # Spend increases with the index, so each of the ten groups has one grocery buyer and one restaurant buyer.
    rows = [(f"c{index}", RESTAURANT_MCC if index % 2 else GROCERY_MCC, index + 1.0) for index in range(20)]
    workspace = make_workspace(transactions=make_transactions([*rows, ("c19", RESTAURANT_MCC, 1.0)]))
    table = run_export(workspace, "group-profiles")
    assert table[["group", "customers", "basic", "social", "daily", "restaurant"]].to_numpy().tolist() == [
        *([f"Group {group}", 2, 2.5, 2.5, 2.5, 1.25] for group in range(1, 10)),
        ["Group 10", 2, 2.5, 2.5, 2.5, 2.5],
    ]


def test_company_profiles_export_matches_equation_24(run_export, make_workspace):
    rows = [(f"c{count}", "Books", 2.0) for count in range(1, 6) for _ in range(count)]
    rows += [(customer_id, "Groceries", 2.0) for customer_id in ("c1", "c6", "c7")]
    workspace = make_workspace(transactions=make_transactions(rows, "category"))

    # Groceries has fewer than five customers, so it has no profile.
    (profile,) = run_export(workspace, "company-profiles", "--of", "category").to_dict("records")

    assert (profile["name"], profile["customers"], profile["spend"]) == ("Books", 5, 30)
    for column, scores in {"education": [1, 2, 3, 4, 5], "self": [2.5, 5, 5, 5, 5], "daily": [5, 0, 0, 0, 0]}.items():
        assert profile[column] == pytest.approx(math.log(7 / 5) * sum(scores) / statistics.pstdev(scores))


def test_company_headline_omits_the_category_that_contains_the_company(make_workspace):
    brands = {"Acme": "Books", "Bolt": "Groceries", "Crest": "Furniture"}
    rows = [(f"{brand}{index}", brand, 2.0) for brand in brands for index in range(10)]
    transactions = make_transactions(rows, "item")
    products = pd.DataFrame({"item": list(brands), "brand": list(brands), "category": list(brands.values())})
    workspace = make_workspace(transactions=transactions, products=products)

    profiles = get_company_profiles(workspace, get_profile_basis(workspace, "category"), "brand")

    expected_headline = "Apart from Books, customers of Acme buy much the same as everyone else"
    assert describe_company_profile(profiles, "Acme") == expected_headline


def test_personas_export_separates_purchase_mixes(run_export, make_workspace):
    rows = [(f"home{index}", "Furniture", 10.0 + index) for index in range(4)]
    rows += [(f"fashion{index}", "Shoes", 1.0 + index) for index in range(3)]
    workspace = make_workspace(transactions=make_transactions([*rows, ("refunded", "Shoes", -2.0)], "category"))
    assert run_export(workspace, "personas").to_numpy().tolist() == [
        *([f"home{index}", "Homemakers", 10 + index] for index in (3, 2, 1, 0)),
        *([f"fashion{index}", "Style seekers", 1 + index] for index in (2, 1, 0)),
        ["refunded", "No persona", -2],
    ]
    assert count_unassigned_customers(workspace, get_profile_basis(workspace), None) == 1


def test_label_edits_invalidate_cached_results(run_export, make_workspace):
    workspace = make_workspace(
        transactions=make_transactions([("a", "Books", 30.0), ("a", "Groceries", 20.0)], "category")
    )

    def get_label_results():
        scores = run_export(workspace, "profiles").iloc[0]
        basis_field = get_profile_basis(workspace).field
        return scores["basic"], scores["health"], get_sensitive_values(workspace, "category"), basis_field

    assert get_label_results() == (2, 0, set(), "aspect")
    edit_labels(workspace, "category", {"Books": ("Health", None), "Groceries": None})
    assert get_label_results() == (5, 5, {"Books"}, "category")
    delete_label_edits(workspace, "category", ["Books", "Groceries"])
    assert get_label_results() == (2, 0, set(), "aspect")


def test_edit_labels_rejects_unknown_aspect(workspace):
    with pytest.raises(UserError, match="Cannot label Books"):
        edit_labels(workspace, "category", {"Books": ("Reading", None)})


def test_diff_labels_returns_changed_rows():
    original_table = pd.DataFrame(
        {"name": list("abc"), "aspect": ["Home", "Tax", None], "stratum": ["Basic", "Basic", None]}
    )
    edited_table = original_table.assign(aspect=["Home", "No label", "Work"])
    assert diff_labels(original_table, edited_table) == {"b": None, "c": ("Work", None)}
    with pytest.raises(UserError, match="Choose a life aspect for c"):
        diff_labels(original_table, original_table.assign(stratum="Basic"))


def test_custom_basis_requires_distinct_values(workspace):
    with pytest.raises(InsufficientDataError, match=r"differ by brand\. Choose trade instead"):
        get_profile_basis(workspace, "brand")


def test_attribute_groups_sort_numerically(make_workspace):
    workspace = make_workspace(
        transactions=make_transactions([(customer_id, GROCERY_MCC, 1.0) for customer_id in "abc"]),
        customers=pd.DataFrame({"customer_id": list("abc"), "tier": ["Tier 10", "None yet", "Tier 2"]}),
    )
    profiles = get_group_profiles(workspace, get_profile_basis(workspace), "tier")
    assert profiles.group_names == ["Tier 2", "Tier 10", "None yet"]
