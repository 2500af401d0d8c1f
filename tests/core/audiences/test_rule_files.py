"""Parsing rule files, and the sentences and templates of rules."""

import json
import re
from datetime import date

import pytest

from core.audiences.property_columns import PROPERTY_COLUMNS
from core.audiences.rule_json import parse_rule, parse_rule_json
from core.audiences.sentences import SentenceContext, describe_rule
from core.audiences.templates import get_christmas_dates
from core.errors import UserError

CONTEXT = SentenceContext("GBP", {"X1": "Serum"}.get, PROPERTY_COLUMNS.get, None, None)
BOUGHT_SERUM = {"purchases": {"where": {"item": "X1"}}}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('{"all": [}', "not valid JSON at line 1, column 10"),
        ('{"not": {}, "not": {}}', "the key not twice"),
        ("[" * 5000, "not valid JSON"),
        ({"all": [], "any": []}, "exactly one key"),
        ({"any": []}, "at any: expected a list of at least one rule"),
        ({"all": [BOUGHT_SERUM, {"purchase": {}}]}, "at all[1]: unknown rule type purchase. Did you mean purchases?"),
        (
            {"not": {"purchases": {"within_day": 3}}},
            "at not.purchases: unknown key within_day. Did you mean within_days?",
        ),
        (
            {"purchases": {"within_days": 0}},
            "at purchases.within_days: Input should be greater than or equal to 1, not 0",
        ),
        ({"purchases": {"min": 3, "max": 2}}, "min (3) must not exceed max (2)"),
        ({"purchases": {"where": {"item": []}}}, "at purchases.where.item: Input should have at least one value"),
        ({"attribute": {"min": 1}}, "at attribute: the key name is required"),
        ({"attribute": {"name": "age", "min": "old"}}, "at attribute.min: Input should be a number, or a date"),
        ({"audience": ["a"]}, "at audience: expected the name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_names_faulty_part(rule, message):
    with pytest.raises(UserError, match=re.escape(message)):
        parse_rule_json(rule if isinstance(rule, str) else json.dumps(rule))


def test_audiences_attribute_becomes_references():
    expected_rule = parse_rule({"any": [{"audience": "A"}, {"audience": "B"}]})
    assert parse_rule({"attribute": {"name": "Audiences", "in": ["A", "B"]}}) == expected_rule


@pytest.mark.parametrize(
    ("rule", "expected_text"),
    [
        ({"not": {"purchases": {"within_days": 45, "min": 1}}}, "did not buy in the last 45 days"),
        ({"not": {"purchases": {"where": {"item": "X1"}, "max": 0}}}, "bought Serum"),
        (
            {"purchases": {"where": {"Country": ["France", "Germany"]}, "min": 2}},
            "placed at least 2 orders where the country is France or Germany",
        ),
        (
            {"purchases": {"where": {"brand": "Ace"}, "measure": "spend", "max": 99.5, "start": "2024-11-15"}},
            "spent at most £99.50 on the brand Ace on or after 15 Nov 2024",
        ),
        ({"purchases": {"order": "last", "before_days": 90}}, "placed their last order at least 90 days ago"),
        ({"attribute": {"name": "churn_risk", "min": 0.255}}, "have a churn risk of at least 25.5%"),
        ({"product": {"item": "X1"}}, "are among the 10% most likely to buy Serum in the next 28 days"),
        (
            {"all": [BOUGHT_SERUM, {"not": {"all": [{"audience": "VIP"}, {"events": {"event": "open", "min": 2}}]}}]},
            "bought Serum, and (are not in the audience “VIP”, or did not have at least 2 email opens)",
        ),
    ],
)
def test_describe_rule(rule, expected_text):
    assert describe_rule(parse_rule(rule), CONTEXT) == f"Customers who {expected_text}."


@pytest.mark.parametrize(
    ("last_date", "expected_start"),
    [
        (date(2025, 3, 1), date(2025, 1, 1)),
        (date(2025, 12, 9), date(2025, 11, 15)),
        (date(2026, 1, 2), date(2025, 11, 15)),
    ],
)
def test_this_year_is_the_season_once_christmas_shopping_starts(last_date, expected_start):
    assert get_christmas_dates(last_date) == (expected_start, date(2024, 11, 15), date(2024, 12, 24))
