"""Commands that change saved audiences."""

from collections.abc import Callable
from itertools import count

import pandas as pd

from core.audiences.conditions import AttributeCondition, get_condition
from core.audiences.property_columns import IDENTIFIER_PROPERTIES
from core.audiences.rules import (
    MAX_AUDIENCE_NAME_LENGTH,
    AudienceRule,
    build_reference,
    list_references,
    rename_references,
    transform_rule,
)
from core.audiences.tables.descriptions import describe_audience
from core.audiences.tables.members import get_audience_members, prepare_rule_models, summarize_audience
from core.audiences.tables.saved import (
    collect_dependencies,
    find_audience_rule,
    get_saved_rules,
    list_dependent_names,
    parse_stored_rules,
)
from core.audiences.tables.sensitivity import SENSITIVE_AUDIENCE_MESSAGE, is_sensitive_audience
from core.audiences.tables.validation import list_rule_warnings, validate_rule
from core.errors import UserError
from core.ml.training import ProgressCallback
from core.storage.audiences import edit_audience_rules, write_customer_list
from core.storage.workspace import Workspace


def save_audience(
    workspace: Workspace, name: str, definition: AudienceRule | pd.Series, *, previous_name: str | None = None
) -> str:
    """Save `definition`, a rule or a fixed list of customer ids, as the audience `name`. Return the stored name.

    It replaces the audience `previous_name`, if there is one, and references to that audience follow.
    Raises `UserError` if the name is empty, too long or in use, or if a reference is missing or forms a cycle.
    """
    name = normalize_audience_name(name)
    rule = definition if isinstance(definition, AudienceRule) else create_list_rule(workspace, definition)
    rule = transform_rule(rule, lambda node: _replace_identifiers(workspace, node))
    with edit_audience_rules(workspace) as stored_rules:
        if name != previous_name and name in stored_rules:
            raise UserError(f"There is already an audience called {name}. Choose another name.")
        rules = parse_stored_rules(stored_rules)
        if previous_name in collect_dependencies(rules, rule):
            raise UserError(f"The audience {previous_name} cannot include itself, directly or through another one.")
        entries = list(stored_rules.items()) + ([] if previous_name in rules else [(name, "")])
        stored_rules.clear()
        for other_name, rule_json in entries:
            if other_name in (name, previous_name):
                stored_rules[name] = rule.model_dump_json()
            elif previous_name and previous_name in list_references(rules[other_name]):
                stored_rules[other_name] = rename_references(rules[other_name], previous_name, name).model_dump_json()
            else:
                stored_rules[other_name] = rule_json
    return name


def import_audience(
    workspace: Workspace, name: str, rule: AudienceRule, progress: ProgressCallback, notify: Callable[[str], None]
) -> str:
    """Validate `rule`, train its models and save it as `name`, replacing that audience. Return the message to show.

    `notify` receives warnings, such as that the audience is empty. Raises `UserError` if `rule` is invalid.
    """
    name = normalize_audience_name(name)
    is_replaced = name in get_saved_rules(workspace)
    validate_rule(workspace, rule)
    prepare_rule_models(workspace, rule, progress, notify)
    validate_rule(workspace, rule)  # Now also covers the conditions that lacked a model.
    summary, warnings = summarize_audience(workspace, rule), list_rule_warnings(workspace, rule)
    if not summary.member_count:
        warnings.append("The audience is empty: no customer matches it today.")
    if is_sensitive_audience(workspace, rule):
        warnings.append(SENSITIVE_AUDIENCE_MESSAGE)
    save_audience(workspace, name, rule, previous_name=name)
    for warning in warnings:
        notify(f"Warning: {warning}")
    verb = "Replaced" if is_replaced else "Saved"
    return f"{verb} the audience {name}: {summary.describe_size()}.\n{describe_audience(workspace, rule)}"


def normalize_audience_name(name: str) -> str:
    """Return `name` with its whitespace collapsed. Raises `UserError` if it is empty or too long."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_AUDIENCE_NAME_LENGTH:
        raise UserError(f"The audience name must have 1 to {MAX_AUDIENCE_NAME_LENGTH} characters, not {len(name)}.")
    return name


def create_list_rule(workspace: Workspace, customer_ids: pd.Series) -> AudienceRule:
    """Store `customer_ids` as a fixed list, and return the rule that selects them."""
    return AudienceRule(type="list", parameters={"key": write_customer_list(workspace, customer_ids)})


def create_narrowed_list_rule(workspace: Workspace, customer_ids: pd.Series, audience_name: str | None) -> AudienceRule:
    """Return `create_list_rule` of `customer_ids`, which were selected from the audience `audience_name`, if any.

    A sensitive audience stays a condition, because `is_sensitive_audience` cannot classify a list.
    """
    rule = create_list_rule(workspace, customer_ids)
    if audience_name and is_sensitive_audience(workspace, reference := build_reference(audience_name)):
        return AudienceRule(type="all", children=[reference, rule])
    return rule


def rename_audience(workspace: Workspace, name: str, new_name: str) -> str:
    """Rename the audience `name`, update the rules that reference it, and return the stored name."""
    return save_audience(workspace, new_name, find_audience_rule(workspace, name), previous_name=name)


def find_unused_name(workspace: Workspace, name: str) -> str:
    """Return `name`, with a number appended if an audience has it."""
    used_names = get_saved_rules(workspace)
    suffixes = (f" ({number})" if number > 1 else "" for number in count(1))
    candidates = (name[: MAX_AUDIENCE_NAME_LENGTH - len(suffix)].strip() + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if candidate not in used_names)


def delete_audience(workspace: Workspace, name: str) -> None:
    """Delete the audience `name`. Raises `UserError` if another audience references it."""
    with edit_audience_rules(workspace) as stored_rules:
        if dependent_names := list_dependent_names(parse_stored_rules(stored_rules), name):
            raise UserError(f"{name} is used by {', '.join(dependent_names)}. Remove it from there first.")
        stored_rules.pop(name, None)


def _replace_identifiers(workspace: Workspace, node: AudienceRule) -> AudienceRule:
    """Convert a condition that lists ids or emails to a fixed list, since erasure does not search rules."""
    match get_condition(node):
        case AttributeCondition(name=name, values=list()) if name.casefold() in IDENTIFIER_PROPERTIES:
            return create_list_rule(workspace, get_audience_members(workspace, node))
    return node
