"""Ready-made audiences. Each is an ordinary rule that the user can edit."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from core.audiences.rule_json import parse_rule
from core.audiences.rules import AudienceRule
from core.segments.lifecycle import OVERDUE

CHRISTMAS_START = (11, 15)
CHRISTMAS_END = (12, 24)
"""The month and day of the first and last dates of Christmas shopping."""


@dataclass(frozen=True)
class AudienceTemplate:
    name: str
    advice: str
    rule: AudienceRule


def build_sales_templates(first_date: date, last_date: date, has_amounts: bool) -> list[AudienceTemplate]:
    """Return the templates that sales from `first_date` to `last_date` support."""
    templates = [
        _build_template(
            "New, waiting for a second order",
            "Give them a reason to come back while they remember you.",
            {"purchases": {"order": "first", "within_days": 60}},
            {"purchases": {"min": 1, "max": 1}},
        ),
        _build_template(
            "Repeat buyers who are overdue",
            "Remind them before they lapse.",
            {"attribute": {"name": "lifecycle_stage", "in": [OVERDUE]}},
            {"purchases": {"min": 2}},
        ),
    ]
    season_start, previous_start, previous_end = get_christmas_dates(last_date)
    if first_date <= previous_end:
        templates.insert(
            0,
            _build_template(
                "Bought last Christmas, not yet this year",
                "Reach last season's gift buyers before they shop elsewhere.",
                {"purchases": {"start": previous_start, "end": previous_end}},
                {"not": {"purchases": {"start": season_start}}},
            ),
        )
    if has_amounts:
        top_spenders = {"attribute": {"name": "total_spend", "top_share": 0.1}}
        templates += [
            _build_template(
                "VIPs", "Offer early access; they need no discount.", top_spenders, {"purchases": {"min": 2}}
            ),
            _build_template(
                "Top spenders gone quiet",
                "Win them back first, with a personal message.",
                top_spenders,
                {"not": {"purchases": {"within_days": 90}}},
            ),
            _build_template(
                "Highest predicted value",
                "Use them as the seed of a lookalike audience for ads.",
                {"attribute": {"name": "value_12_months", "top_share": 0.05}},
            ),
        ]
    return templates


def get_christmas_dates(last_date: date) -> tuple[date, date, date]:
    """Return the start of "this year", and the first and last dates of the previous year's Christmas shopping.

    From the start of Christmas shopping through January, "this year" is that season: an order in spring then excludes
    no one, and the days after New Year do not include everyone.
    """
    year = last_date.year - (last_date.month == 1)
    season_start = date(year, *CHRISTMAS_START)
    return (
        season_start if last_date >= season_start else date(year, 1, 1),
        date(year - 1, *CHRISTMAS_START),
        date(year - 1, *CHRISTMAS_END),
    )


def build_event_templates(event_types: list[str], has_sales: bool) -> list[AudienceTemplate]:
    """Return the templates that events of `event_types` support."""

    def build_no_order_rule(day_count: int) -> dict[str, Any]:
        if has_sales:
            return {"not": {"purchases": {"within_days": day_count}}}
        return {"not": {"events": {"event": "purchase", "within_days": day_count}}}

    templates_by_event = {
        "cart": _build_template("Abandoned carts", "Remind them of what they left behind.", {"carts": {}}),
        "view": _build_template(
            "Browsing, not buying",
            "Show them reviews of what they looked at.",
            {"events": {"event": "view", "within_days": 30, "min": 3}},
            build_no_order_rule(30),
        ),
        "click": _build_template(
            "Clicked an email, did not order",
            "They are interested: follow up.",
            {"events": {"event": "click", "within_days": 30}},
            build_no_order_rule(30),
        ),
        "sent": _build_template(
            "Ignoring your emails",
            "Email them less often, to protect deliverability.",
            {"events": {"event": "sent", "within_days": 90, "min": 5}},
            {"not": {"events": {"event": ["open", "click"], "within_days": 90}}},
        ),
    }
    return [template for event_type, template in templates_by_event.items() if event_type in event_types]


def build_non_buyer_template() -> AudienceTemplate:
    """Return the template for people in the customers files who have no order."""
    return _build_template(
        "Subscribed, never bought",
        "Send a first-order offer.",
        {"attribute": {"name": "may_contact", "in": ["True"]}},
        {"not": {"purchases": {}}},
    )


def _build_template(name: str, advice: str, *conditions: dict[str, Any]) -> AudienceTemplate:
    return AudienceTemplate(name, advice, parse_rule({"all": list(conditions)}))
