"""Rules as English sentences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from core.audiences import conditions
from core.audiences.conditions import Condition, get_condition
from core.audiences.rules import GROUP_TYPES, AudienceRule
from core.formatting import format_count, format_date, format_money, format_people
from core.runtime.columns import Column

MAX_LISTED_VALUES = 4
EVENT_LABELS = {
    "view": "product view",
    "favourite": "wishlist addition",
    "cart": "cart addition",
    "purchase": "online purchase",
    "sent": "received email",
    "open": "email open",
    "click": "email click",
    "unsubscribe": "unsubscribe",
    "coupon": "coupon event",
    "sample": "sample",
}

type Phrases = tuple[str, str, str]
"""A verb, its negation, and the rest of the predicate."""


@dataclass(frozen=True)
class SentenceContext:
    """What a sentence needs from the workspace."""

    currency: str | None
    get_item_name: Callable[[str], str]
    get_attribute_column: Callable[[str], Column]
    count_list_members: Callable[[AudienceRule], int]
    get_selection: Callable[[conditions.FilteredCondition], Mapping[str, Any]]
    """Returns the JSON form of the condition's sales filter."""


def describe_rule(rule: AudienceRule, context: SentenceContext) -> str:
    """Return `rule` as a sentence that starts with "Customers who". Nested groups are in parentheses."""
    return f"Customers who {_describe_node(rule, context, is_negated=False, parent_conjunction=None)}."


def _describe_node(
    rule: AudienceRule, context: SentenceContext, is_negated: bool, parent_conjunction: str | None
) -> str:
    """Negations move down to the conditions, by De Morgan's laws."""
    if rule.type not in GROUP_TYPES:
        verb, negated_verb, predicate = _describe_condition(rule, context)
        return f"{negated_verb if is_negated else verb} {predicate}".strip()
    is_child_negated = is_negated != (rule.type == "not")
    if len(rule.children) == 1:
        return _describe_node(rule.children[0], context, is_child_negated, parent_conjunction)
    conjunction = "or" if (rule.type == "any") != is_negated else "and"
    text = f", {conjunction} ".join(
        _describe_node(child, context, is_child_negated, conjunction) for child in rule.children
    )
    return text if parent_conjunction in (None, conjunction) else f"({text})"


def _describe_condition(rule: AudienceRule, context: SentenceContext) -> Phrases:
    match condition := get_condition(rule):
        case conditions.PurchasesCondition():
            return _describe_purchases(condition, context)
        case conditions.EventsCondition():
            return _describe_events(condition, context)
        case conditions.AttributeCondition():
            return _describe_attribute(condition, context)
        case conditions.ListCondition():
            return "are", "are not", f"in a fixed list of {format_people(context.count_list_members(rule))}"
        case conditions.LookalikesCondition():
            seed = _describe_node(rule.children[0], context, is_negated=False, parent_conjunction=None)
            return "are", "are not", f"among the {condition.count:,} who browse most like (those who {seed})"
        case conditions.FilteredCondition():
            selection = _describe_selection(context.get_selection(condition), context)
            return "are", "are not", f"{_describe_segment(condition)}{selection}"
        case conditions.CartsCondition():
            return "left", "did not leave", f"an item in their cart {_describe_last_days(condition.max_age_days)}"
    return "are", "are not", _describe_list(condition, context)


def _describe_purchases(condition: conditions.PurchasesCondition, context: SentenceContext) -> Phrases:
    products, qualifiers = _describe_where(condition.where, context)
    order = "" if condition.order == "any" else f"in their {condition.order} order"
    window = _describe_window(condition)
    if condition.measure == "orders" and (condition.min, condition.max) in ((None, None), (1, None), (None, 0), (0, 0)):
        verbs = ("bought", "did not buy")
        parts = [products or ("" if qualifiers or window else "anything"), qualifiers, order, window]
        if qualifiers and not products:
            verbs, parts = ("placed", "did not place"), ["an order", qualifiers, window]
        if order and not products:
            verbs, parts = ("placed", "did not place"), [f"their {condition.order} order", qualifiers, window]
        return verbs[condition.matches_zero], verbs[not condition.matches_zero], _join_words(parts)
    if condition.measure == "spend":
        verbs, preposition = ("spent", "did not spend"), "on"
        amount = _describe_bounds(condition.min, condition.max, lambda bound: _format_amount(bound, context)) or "money"
    else:
        is_orders = condition.measure == "orders"
        verbs, preposition = (("placed", "did not place"), "with") if is_orders else (("bought", "did not buy"), "of")
        amount = _describe_count(condition, ["order" if is_orders else "unit"])
    return *verbs, _join_words([amount, products and f"{preposition} {products}", qualifiers, order, window])


def _describe_events(condition: conditions.EventsCondition, context: SentenceContext) -> Phrases:
    products, qualifiers = _describe_where(condition.where, context)
    labels = [EVENT_LABELS.get(event, f"“{event}” event") for event in condition.event or []]
    amount = _describe_count(condition, labels or ["event"])
    parts = [amount, products and f"for {products}", qualifiers, _describe_window(condition)]
    return "had", "did not have", _join_words(parts)


def _describe_attribute(condition: conditions.AttributeCondition, context: SentenceContext) -> Phrases:
    column = context.get_attribute_column(condition.name)
    label = column.label
    if label[1:2].islower() and not label.startswith("Maslow"):
        label = label[0].lower() + label[1:]

    def format_bound(bound: Any) -> str:
        if isinstance(bound, date):
            return format_date(bound)
        if column.format == "money":
            return _format_amount(bound, context)
        return _format_share(bound) if column.format == "share" else _format_number(bound)

    if condition.name.casefold() == "may_contact" and len(condition.values or []) == 1:
        is_true = (condition.values or [""])[0].lower() == "true"
        return ("may", "may not", "be contacted") if is_true else ("may not", "may", "be contacted")
    values = list(map(context.get_item_name if condition.name.startswith("item_") else str, condition.values or []))
    bounds = _describe_bounds(condition.min, condition.max, format_bound)
    if condition.name == "days_since_last_order" and bounds and not (values or condition.top_share):
        return "last ordered", "did not last order", f"{bounds} days ago"
    constraints = [
        _join_values(values),
        f"of {bounds}" if bounds.startswith(("at ", "exactly")) else bounds,
        f"in the top {_format_share(condition.top_share)}" if condition.top_share else "",
    ]
    article = "the" if values else "an" if label.startswith(("RFM", *"aeiouAEIOU")) else "a"
    return "have", "do not have", _join_words([article, label, " and ".join(filter(None, constraints))])


def _describe_segment(condition: conditions.FilteredCondition) -> str:
    match condition:
        case conditions.SpendGroupCondition(group=int() as group):
            tier = f" and of {condition.capacity} spending capacity" if condition.capacity else ""
            return f"in spend group {group} of {condition.groups}{tier}"
        case conditions.SpendGroupCondition(capacity=str() as capacity):
            return f"of {capacity} spending capacity"
        case conditions.RfmCondition(segment=str() as segment):
            return f"in the RFM segment {segment}"
        case conditions.TransitionCondition():
            previous, current = condition.was or "any group", condition.now or "any group"
            return f"now in {current}, having moved from {previous} in {format_count(condition.days, 'day')}"
    return "buyers"


def _describe_selection(selection: Mapping[str, Any], context: SentenceContext) -> str:
    first_date, last_date = (selection[key] and date.fromisoformat(selection[key]) for key in ("first", "last"))
    where = {"category": selection["categories"]} if selection["categories"] else {}
    products, qualifiers = _describe_where(where | selection.get("dimensions", {}) | selection["attributes"], context)
    text = _join_words(
        [products and f"of {products}", qualifiers, _describe_bounds(first_date, last_date, format_date)]
    )
    return f" (counting sales {text})" if text else ""


def _describe_list(condition: Condition | None, context: SentenceContext) -> str:
    match condition:
        case conditions.ReferenceCondition():
            return f"in the audience “{condition.name}”"
        case conditions.PersonaCondition():
            return f"in the persona “{condition.name}”"
        case conditions.ClusterCondition():
            return f"in the journey cluster “{condition.name}”"
        case conditions.ChurnRiskCondition():
            text = f"at {condition.band.lower()} risk of churn" if condition.band else "at more than low risk of churn"
            return text + _describe_top_share(condition, "by revenue at risk")
        case conditions.WinBackCondition():
            text = f"on the win-back list as {condition.stage}" if condition.stage else "on the win-back list"
            return text + _describe_top_share(condition, "by revenue at risk")
        case conditions.RefillsCondition():
            text = f"due to buy an item again within {format_count(condition.within, 'day')}"
            return text + _describe_top_share(condition, "by chance of buying")
        case conditions.ItemBuyersCondition():
            target = context.get_item_name(condition.item) + (" for the first time" if condition.new_only else "")
            return _describe_probability(condition, f"{target} in the next {format_count(condition.days, 'day')}")
        case conditions.IntentCondition():
            target = "for the first time " if condition.newcomers else ""
            return _describe_probability(condition, f"{target}in the next {format_count(condition.days, 'day')}")
    raise TypeError(f"{type(condition).__name__} has no description.")


def _describe_probability(condition: conditions.ProbabilityCondition, target: str) -> str:
    if condition.min_probability is None:
        return f"among the {_format_share(condition.get_top_share())} most likely to buy {target}"
    text = f"at least {_format_share(condition.min_probability)} likely to buy {target}"
    return text + _describe_top_share(condition, "by chance")


def _describe_top_share(condition: conditions.RankedCondition, ranking: str) -> str:
    share = condition.get_top_share()
    return f" (the top {_format_share(share)} {ranking})" if share < 1 else ""


def _describe_where(where: Mapping[str, Sequence[str]], context: SentenceContext) -> tuple[str, str]:
    """Return the phrase for the products in `where`, and the phrase for its other fields."""
    products: list[str] = []
    qualifiers = []
    for name, values in where.items():
        if (field := name.casefold().replace("_", " ")) == "item":
            products.insert(0, _join_values(list(map(context.get_item_name, values))))
        elif field in ("category", "brand", "product type", "product group"):
            products.append(f"the {field} {_join_values(values)}")
        else:
            qualifiers.append(f"the {field} is {_join_values(values)}")
    return " from ".join(products), f"where {' and '.join(qualifiers)}" if qualifiers else ""


def _describe_window(condition: conditions.ActivityCondition) -> str:
    rolling_window = ""
    if condition.within_days and condition.before_days:
        rolling_window = f"{condition.before_days:,} to {condition.within_days - 1:,} days ago"
    elif condition.within_days:
        rolling_window = _describe_last_days(condition.within_days)
    elif condition.before_days:
        rolling_window = f"at least {format_count(condition.before_days, 'day')} ago"
    return " and ".join(filter(None, [rolling_window, _describe_bounds(condition.start, condition.end, format_date)]))


def _describe_last_days(day_count: int) -> str:
    return "on the last day" if day_count == 1 else f"in the last {day_count:,} days"


def _describe_count(condition: conditions.ActivityCondition, nouns: Sequence[str]) -> str:
    bounds = _describe_bounds(condition.min, condition.max, _format_number) or "at least 1"
    suffix = "" if bounds in ("at least 1", "at most 1", "exactly 1") else "s"
    return (
        f"{'no' if bounds in ('at most 0', 'exactly 0') else bounds} {_join_values([noun + suffix for noun in nouns])}"
    )


def _describe_bounds(minimum: Any, maximum: Any, format_bound: Callable[[Any], str]) -> str:
    """The bounds are inclusive, and both numbers or both dates. Each can be None."""
    is_date = isinstance(minimum or maximum, date)
    if minimum is not None and maximum is not None:
        if minimum == maximum:
            return f"{'on' if is_date else 'exactly'} {format_bound(minimum)}"
        return f"between {format_bound(minimum)} and {format_bound(maximum)}"
    if minimum is not None:
        return f"{'on or after' if is_date else 'at least'} {format_bound(minimum)}"
    return "" if maximum is None else f"{'on or before' if is_date else 'at most'} {format_bound(maximum)}"


def _format_amount(amount: float, context: SentenceContext) -> str:
    return format_money(amount, context.currency, exact=True).removesuffix(".00")


def _format_number(number: float) -> str:
    return f"{number:,.10g}"


def _format_share(share: float) -> str:
    return f"{100 * share:.6g}%"


def _join_values(values: Sequence[str]) -> str:
    if len(values) > MAX_LISTED_VALUES:
        values = [*values[: MAX_LISTED_VALUES - 1], f"{len(values) - MAX_LISTED_VALUES + 1:,} others"]
    return " or ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))


def _join_words(parts: Sequence[str]) -> str:
    return " ".join(filter(None, parts))
