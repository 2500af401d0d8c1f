"""Audience rules, which select customers from the current data."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

type RuleType = Literal[
    "all", "any", "not", "purchases", "events", "attribute", "audience", "list", "lookalikes",
    "spend", "loyalty", "moved", "persona", "risk", "win_back", "product", "refills", "hot", "carts", "cluster",
]  # fmt: skip

MAX_AUDIENCE_NAME_LENGTH = 80
GROUP_TYPES = ("all", "any", "not")
"""Rule types that combine their children. `not` selects the customers who match none of them."""


class AudienceRule(BaseModel):
    """A node of a rule tree. The aliases, the rule types and the keys of `parameters` are stored in workspaces."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    type: RuleType = Field(validation_alias="source", serialization_alias="source")
    parameters: dict[str, Any] = Field(default={}, validation_alias="values", serialization_alias="values")
    """The fields of the type's class in `CONDITION_CLASSES`."""
    children: list[AudienceRule] = Field(default=[], validation_alias="parts", serialization_alias="parts")
    """The operands of a group, or the seed of `lookalikes`."""


def combine_rules(all_of: list[AudienceRule], any_of: list[AudienceRule], none_of: list[AudienceRule]) -> AudienceRule:
    """Return the rule for customers in all of `all_of`, any of `any_of` and none of `none_of`.

    An empty list imposes no condition.
    """
    children = list(all_of)
    if any_of:
        children.append(AudienceRule(type="any", children=any_of))
    if none_of:
        children.append(AudienceRule(type="not", children=none_of))
    return AudienceRule(type="all", children=children)


def build_reference(name: str) -> AudienceRule:
    """Return the rule for the members of the saved audience `name`."""
    return AudienceRule(type="audience", parameters={"name": name})


def iterate_nodes(rule: AudienceRule) -> Iterator[AudienceRule]:
    """Yield `rule` and its descendants in pre-order."""
    yield rule
    for child in rule.children:
        yield from iterate_nodes(child)


def transform_rule(rule: AudienceRule, transform_node: Callable[[AudienceRule], AudienceRule]) -> AudienceRule:
    """Return a copy of `rule` with `transform_node` applied to each node, children first."""
    children = [transform_rule(child, transform_node) for child in rule.children]
    return transform_node(rule.model_copy(update={"children": children}))


def list_references(rule: AudienceRule) -> list[str]:
    """Return the distinct names of the audiences that `rule` references directly."""
    return list(dict.fromkeys(node.parameters["name"] for node in iterate_nodes(rule) if node.type == "audience"))


def rename_references(rule: AudienceRule, old_name: str, new_name: str) -> AudienceRule:
    """Return `rule` with each reference to the audience `old_name` replaced by one to `new_name`."""
    return transform_rule(rule, lambda node: build_reference(new_name) if node == build_reference(old_name) else node)
