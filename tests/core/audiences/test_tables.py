import json

import pandas as pd
import pytest

from core.audiences.rule_json import parse_rule
from core.audiences.rules import AudienceRule, combine_rules
from core.audiences.service import create_narrowed_list_rule, save_audience
from core.audiences.tables import find_audience_rule, get_audience_members, is_sensitive_audience
from core.audiences.tables.descriptions import describe_audience
from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan
from core.demo import load_tables
from core.errors import UserError
from core.storage.plans import read_offers
from tests.support.campaigns import make_sales

TOP_HALF_RULE = AudienceRule(type="spend", parameters={"selection": {}, "groups": 2, "group": 2})


def make_category_rule(category):
    return AudienceRule(type="loyalty", parameters={"selection": {"categories": [category]}, "segment": None})


def negate_rule(rule):
    return combine_rules([], [], [rule])


def test_rule_json_uses_stored_keys():
    rule = AudienceRule(type="not", children=[AudienceRule(type="list", parameters={"key": "k"})])
    child_json = {"source": "list", "values": {"key": "k"}, "parts": []}
    assert json.loads(rule.model_dump_json()) == {"source": "not", "values": {}, "parts": [child_json]}
    assert AudienceRule.model_validate_json(rule.model_dump_json()) == rule


def test_export_audience(make_workspace, run_export):
    sales = make_sales("abcd", amount=[4.0, 1, 3, 2], marketing_consent=[True, True, False, True])
    workspace = make_workspace(transactions=sales)
    save_audience(workspace, "Top", TOP_HALF_RULE)
    assert run_export(workspace, "audience", "--name", "Top").fillna("").to_numpy().tolist() == [
        ["a", True, ""],
        ["c", False, "No marketing consent"],
    ]


def test_audiences_combine_and_follow_imports(make_workspace):
    workspace = make_workspace(transactions=make_sales("abcd", amount=[1.0, 2, 3, 4]))
    save_audience(workspace, "Top", TOP_HALF_RULE)
    save_audience(workspace, "Fixed", pd.Series(["a", "c"]))
    top_rule, fixed_rule = (find_audience_rule(workspace, name) for name in ("Top", "Fixed"))

    def join_members(all_of=(), any_of=(), none_of=()):
        return "".join(get_audience_members(workspace, combine_rules(list(all_of), list(any_of), list(none_of))))

    assert join_members([top_rule, fixed_rule]) == "c"
    assert join_members(any_of=[top_rule, fixed_rule]) == "acd"
    assert join_members([top_rule], none_of=[fixed_rule]) == "d"
    assert join_members(none_of=[top_rule]) == "ab"
    workspace = load_tables(workspace, {"transactions": make_sales("b", "2025-01-03", amount=9.0)})
    assert [join_members([top_rule]), join_members([fixed_rule])] == ["bd", "ac"]


def test_sensitive_audience_cannot_be_targeted(make_workspace):
    workspace = make_workspace(transactions=make_sales("ab", category=["Gambling", "Books"], marketing_consent=True))
    save_audience(workspace, "Gambling", make_category_rule("Gambling"))
    with pytest.raises(UserError, match="cannot be targeted"):
        propose_plan(workspace, CampaignConfig(audience="Gambling"))


def test_sensitive_guard_follows_polarity_and_covers_unsold_products(make_workspace):
    workspace = make_workspace(
        transactions=make_sales("ab", item=["X1", "X2"], category=["Pharmacy", "Books"], marketing_consent=True),
        products=pd.DataFrame({"item": ["X3"], "category": ["Gambling"]}),
    )
    pharmacy_rule, books_rule = make_category_rule("Pharmacy"), make_category_rule("Books")
    nested_rule = negate_rule(combine_rules([books_rule], [], [pharmacy_rule]))
    unsold_rules = [
        AudienceRule(type="product", parameters={"days": 28, "level": level, "item": item, "new_only": False})
        for level, item in (("item", "X3"), ("category", "Gambling"))
    ]
    double_negation = negate_rule(negate_rule(pharmacy_rule))
    assert all(is_sensitive_audience(workspace, rule) for rule in (double_negation, nested_rule, *unsold_rules))
    allowed_rules = (negate_rule(pharmacy_rule), negate_rule(double_negation), negate_rule(negate_rule(books_rule)))
    assert not any(is_sensitive_audience(workspace, rule) for rule in allowed_rules)
    save_audience(workspace, "Nested", double_negation)
    with pytest.raises(UserError, match="cannot be targeted"):
        propose_plan(workspace, CampaignConfig(audience="Nested"))


def test_sensitive_cart_does_not_select_customer_for_plan(make_workspace):
    carts = {"customer_id": ["a", "b"], "date": pd.Timestamp("2025-01-03"), "event": "cart", "item": ["X1", "X2"]}
    workspace = make_workspace(
        transactions=make_sales("ab", marketing_consent=True),
        events=pd.DataFrame(carts | {"category": ["Pharmacy", "Books"]}),
    )
    save_audience(workspace, "Carts", AudienceRule(type="carts"))
    plan = propose_plan(workspace, CampaignConfig(audience="Carts"))
    assert read_offers(workspace, plan.id)["customer_id"].tolist() == ["b"]


@pytest.mark.parametrize(("category", "is_sensitive"), [("Pharmacy", True), ("Bakery", False)])
def test_fixed_list_inherits_sensitivity_of_narrowing_audience(make_workspace, category, is_sensitive):
    workspace = make_workspace(transactions=make_sales("abcd", category=[category, category, "Toys", "Toys"]))
    save_audience(workspace, "Scope", make_category_rule(category))
    rule = create_narrowed_list_rule(workspace, pd.Series(["a"]), "Scope")
    assert get_audience_members(workspace, rule).tolist() == ["a"]
    assert is_sensitive_audience(workspace, rule) == is_sensitive


def test_sentence_masks_only_values_of_identifying_attributes(make_workspace):
    customers = pd.DataFrame({"customer_id": range(60), "tier": ["Gold", "Silver"] * 30})
    customers["handle"] = "user" + customers["customer_id"].astype("str")
    workspace = make_workspace(transactions=make_sales("12"), customers=customers)
    conditions = [{"attribute": {"name": "Handle", "in": ["user7"]}}, {"attribute": {"name": "tier", "in": ["Gold"]}}]
    sentence = describe_audience(workspace, parse_rule({"all": conditions}), lambda value: "hidden")
    assert sentence == "Customers who have the handle hidden, and have the tier Gold."
