"""The JSON form of rules that users write: an object with one key, the rule's type."""

import json
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from core.audiences.conditions import CONDITION_CLASSES, AttributeCondition, Condition
from core.audiences.rules import AudienceRule, build_reference
from core.errors import UserError

DOCUMENTED_TYPES = ("all", "any", "not", "purchases", "events", "attribute", "audience")
MAX_RULE_DEPTH = 30
AUDIENCES_PROPERTY = "audiences"


class InvalidRuleError(UserError):
    """A rule is malformed at `path`, such as `all[1].not.purchases.min`."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"Invalid rule{f' at {path}' if path else ''}: {problem}")
        self.problem = problem


def parse_rule_json(contents: str | bytes) -> AudienceRule:
    """Return the rule in the JSON document `contents`. Raises `UserError` if it is malformed."""
    try:
        return parse_rule(json.loads(contents, object_pairs_hook=_build_object))
    except json.JSONDecodeError as error:
        raise UserError(
            f"The rule is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"The rule is not valid JSON: {error}.") from error


def parse_rule(value: object, path: str = "", depth: int = 0) -> AudienceRule:
    """Return the rule for the decoded JSON `value`. Raises `InvalidRuleError`, with the faulty part under `path`."""
    if depth > MAX_RULE_DEPTH:
        raise InvalidRuleError("", f"it is nested more than {MAX_RULE_DEPTH} levels deep.")
    if not isinstance(value, dict) or len(value) != 1:
        raise InvalidRuleError(
            path,
            f"expected an object with exactly one key ({', '.join(DOCUMENTED_TYPES)}), not {_format_value(value)}. "
            "Combine several conditions with all or any.",
        )
    [(rule_type, body)] = value.items()
    body_path = join_path(path, rule_type)
    if rule_type in ("all", "any"):
        if not isinstance(body, list) or not body:
            raise InvalidRuleError(body_path, f"expected a list of at least one rule, not {_format_value(body)}.")
        children = [parse_rule(child, f"{body_path}[{index}]", depth + 1) for index, child in enumerate(body)]
        return AudienceRule(type=rule_type, children=children)
    if rule_type == "not":
        return AudienceRule(type="not", children=[parse_rule(body, body_path, depth + 1)])
    if rule_type == "audience":
        if not isinstance(body, str) or not body.strip():
            raise InvalidRuleError(body_path, f"expected the name of an audience, not {_format_value(body)}.")
        return build_reference(" ".join(body.split()))
    if rule_type not in CONDITION_CLASSES:
        raise InvalidRuleError(path, f"unknown rule type {rule_type}. {suggest_names(rule_type, DOCUMENTED_TYPES)}")
    if not isinstance(body, dict):
        raise InvalidRuleError(body_path, f"expected an object, not {_format_value(body)}.")
    parameters, children = dict(body), []
    if rule_type == "lookalikes":
        children = [parse_rule(parameters.pop("of", None), f"{body_path}.of", depth + 1)]
    condition = validate_condition(rule_type, parameters, body_path)
    if isinstance(condition, AttributeCondition) and condition.name.casefold() == AUDIENCES_PROPERTY:
        if not condition.values:
            raise InvalidRuleError(body_path, f"the attribute {AUDIENCES_PROPERTY} needs `in`, a list of names.")
        return AudienceRule(type="any", children=list(map(build_reference, condition.values)))
    parameters = condition.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return AudienceRule(type=rule_type, parameters=parameters, children=children)


def validate_condition(rule_type: str, parameters: dict[str, Any], path: str = "") -> Condition:
    """Return `parameters` as a condition of `rule_type`. Raises `InvalidRuleError` for the first invalid one."""
    condition_class = CONDITION_CLASSES[rule_type]
    try:
        return condition_class.model_validate(parameters)
    except ValidationError as error:
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        location = [str(part) for part in details["loc"]]
        if details["type"] == "extra_forbidden":
            keys = [field.serialization_alias or name for name, field in condition_class.model_fields.items()]
            raise InvalidRuleError(path, f"unknown key {location[0]}. {suggest_names(location[0], keys)}") from error
        if details["type"] == "missing":
            raise InvalidRuleError(path, f"the key {location[0]} is required.") from error
        problem = details["msg"].removeprefix("Value error, ")
        if details["type"] == "too_short":
            problem = "Input should have at least one value"
        problem += f", not {_format_value(details['input'])}" if location else ""
        raise InvalidRuleError(join_path(path, *location), f"{problem}.") from error


def dump_rule(rule: AudienceRule) -> dict[str, Any]:
    """Return the JSON value that `parse_rule` converts to a rule with the same members as `rule`."""
    children = list(map(dump_rule, rule.children))
    if rule.type in ("all", "any"):
        return {rule.type: children}
    if rule.type == "not":
        return {"not": children[0] if len(children) == 1 else {"any": children}}
    if rule.type == "audience":
        return {"audience": rule.parameters["name"]}
    parameters = {name: value for name, value in rule.model_dump(mode="json")["values"].items() if value is not None}
    return {rule.type: parameters | ({"of": children[0]} if children else {})}


def join_path(*parts: str) -> str:
    """Return the non-empty `parts` of a location in a rule, separated by dots."""
    return ".".join(filter(None, parts))


def suggest_names(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the element of `valid_names` that resembles `name`, or else with all of them."""
    names_by_key = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(name.casefold(), names_by_key, 1, cutoff=0.75):
        return f"Did you mean {names_by_key[matches[0]]}?"
    return f"Use one of: {', '.join(names_by_key.values())}." if names_by_key else "There are none."


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json.loads` would keep only the last of two equal keys, which drops a condition without notice."""
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise InvalidRuleError("", f"an object has the key {max(keys, key=keys.count)} twice. List both under all.")
    return dict(pairs)


def _format_value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:60]}…"
