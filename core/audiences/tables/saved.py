"""Saved audiences and the references between them."""

from collections.abc import Mapping
from dataclasses import dataclass

from core.audiences.rules import AudienceRule, list_references
from core.errors import UserError
from core.storage.audiences import read_audience_rules
from core.storage.workspace import Workspace


@dataclass(frozen=True)
class Audience:
    name: str
    rule: AudienceRule


def get_saved_rules(workspace: Workspace) -> dict[str, AudienceRule]:
    """Return each saved audience's rule by name, oldest first."""
    return parse_stored_rules(read_audience_rules(workspace))


def parse_stored_rules(stored_rules: Mapping[str, str]) -> dict[str, AudienceRule]:
    """Return `stored_rules`, JSON by audience name, as rules."""
    return {name: AudienceRule.model_validate_json(rule_json) for name, rule_json in stored_rules.items()}


def list_audiences(workspace: Workspace) -> list[Audience]:
    """Return the saved audiences, oldest first."""
    return [Audience(name, rule) for name, rule in get_saved_rules(workspace).items()]


def find_audience_rule(workspace: Workspace, name: str) -> AudienceRule:
    """Return the rule of the audience `name`. Raises `UserError` if there is none."""
    return _get_rule(get_saved_rules(workspace), name)


def collect_dependencies(rules: Mapping[str, AudienceRule], rule: AudienceRule) -> dict[str, AudienceRule]:
    """Return the elements of `rules` that `rule` references, directly or not. Raises `UserError` for a missing one."""
    dependencies, pending_names = {}, list_references(rule)
    while pending_names:
        if (name := pending_names.pop()) not in dependencies:
            dependencies[name] = _get_rule(rules, name)
            pending_names += list_references(dependencies[name])
    return dependencies


def list_referenceable_names(workspace: Workspace, name: str | None) -> list[str]:
    """Return the audiences that the audience `name` can reference without creating a cycle."""
    rules = get_saved_rules(workspace)
    return [other for other, rule in rules.items() if other != name and name not in collect_dependencies(rules, rule)]


def list_dependent_names(rules: Mapping[str, AudienceRule], name: str) -> list[str]:
    """Return the names in `rules` whose rule references the audience `name` directly."""
    return [other_name for other_name, rule in rules.items() if name in list_references(rule)]


def serialize_audience(workspace: Workspace, name: str) -> str | None:
    """Return the stored JSON of the audience `name` and of each that it references, or None if it does not exist."""
    stored_rules = read_audience_rules(workspace)
    if name not in stored_rules:
        return None
    rules = parse_stored_rules(stored_rules)
    return "".join(stored_rules[part] for part in (name, *collect_dependencies(rules, rules[name])))


def _get_rule(rules: Mapping[str, AudienceRule], name: str) -> AudienceRule:
    if name not in rules:
        raise UserError(f"There is no audience called {name}. The audiences are: {', '.join(rules) or 'none'}.")
    return rules[name]
