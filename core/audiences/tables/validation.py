"""Checking a rule against the data of a workspace."""

from collections.abc import Iterator

from core.audiences import conditions
from core.audiences.conditions import get_condition
from core.audiences.rule_json import InvalidRuleError, join_path, suggest_names
from core.audiences.rules import GROUP_TYPES, AudienceRule
from core.audiences.tables.activity import get_field_values, get_source, list_unknown_values
from core.audiences.tables.members import evaluate_rule
from core.audiences.tables.models import MissingModelError
from core.audiences.tables.properties import find_attribute, get_values, resolve_listed_values
from core.errors import DamagedFileError, UserError
from core.storage.workspace import Workspace

MAX_SUGGESTED_VALUES = 30


def validate_rule(workspace: Workspace, rule: AudienceRule) -> None:
    """Raise `InvalidRuleError` for the first condition of `rule` that fails for a reason other than a missing model."""
    for path, node in _iterate_conditions(rule, ""):
        try:
            evaluate_rule(workspace, node)
        except MissingModelError:
            continue
        except DamagedFileError:
            raise
        except UserError as error:
            raise InvalidRuleError(path, str(error)) from error


def list_rule_warnings(workspace: Workspace, rule: AudienceRule) -> list[str]:
    """Return a message for each value in `rule` that does not occur in the data, which is often a typing error."""
    messages = []
    for _, node in _iterate_conditions(rule, ""):
        match condition := get_condition(node):
            case conditions.ActivityCondition():
                source = get_source(condition)
                for field, value in list_unknown_values(workspace, condition):
                    known_values = get_field_values(workspace, source, field)["value"].tolist()
                    messages.append(f"No {source} have the {field} {value}.{_suggest_values(value, known_values)}")
            case conditions.AttributeCondition(values=list() as requested_values):
                attribute = find_attribute(workspace, condition.name)
                values = get_values(workspace, attribute)
                matches = resolve_listed_values(workspace, attribute, requested_values) if values.dtype == "str" else {}
                for value in (value for value in matches if not matches[value]):
                    hint = _suggest_values(value, values.dropna().unique().tolist())
                    messages.append(f"No customer has the {condition.name} {value}.{hint}")
    return messages


def _suggest_values(value: str, known_values: list[str]) -> str:
    return f" {suggest_names(value, known_values)}" if 0 < len(known_values) <= MAX_SUGGESTED_VALUES else ""


def _iterate_conditions(rule: AudienceRule, parent_path: str) -> Iterator[tuple[str, AudienceRule]]:
    """Yield each node that is not a group, children first, after its path in the rule's JSON form."""
    path = join_path(parent_path, rule.type)
    for index, child in enumerate(rule.children):
        child_path = {"not": path, "lookalikes": f"{path}.of"}.get(rule.type, f"{path}[{index}]")
        yield from _iterate_conditions(child, child_path)
    if rule.type not in GROUP_TYPES:
        yield path, rule
