"""A rule while it is being edited: a mutable tree whose nodes have stable ids."""

import uuid
from dataclasses import dataclass, field
from typing import Any

from core.audiences.rules import GROUP_TYPES, AudienceRule, RuleType


@dataclass
class DraftNode:
    """Like `AudienceRule`, but a negated condition is one node, and a group can be empty."""

    type: RuleType
    parameters: dict[str, Any] = field(default_factory=dict)
    children: list[DraftNode] = field(default_factory=list)
    is_negated: bool = False
    is_complete: bool = True
    """False while a required value is missing. The rule then omits the node."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def from_rule(cls, rule: AudienceRule) -> DraftNode:
        """Return the draft of `rule`, which is always a group."""
        node = _convert_rule(rule)
        return node if node.type in GROUP_TYPES else cls("all", children=[node])

    def to_rule(self) -> AudienceRule | None:
        """Return the rule without incomplete conditions and empty groups, or None if nothing remains."""
        children = list(filter(None, (child.to_rule() for child in self.children)))
        if not self.is_complete or (self.type in (*GROUP_TYPES, "lookalikes") and not children):
            return None
        rule = AudienceRule(type=self.type, parameters=self.parameters, children=children)
        return AudienceRule(type="not", children=[rule]) if self.is_negated else rule

    def has_incomplete_node(self) -> bool:
        """Return whether this node or a descendant lacks a required value."""
        return not self.is_complete or any(child.has_incomplete_node() for child in self.children)


def _convert_rule(rule: AudienceRule) -> DraftNode:
    if rule.type == "lookalikes":
        return DraftNode(rule.type, dict(rule.parameters), [DraftNode.from_rule(rule.children[0])])
    children = list(map(_convert_rule, rule.children))
    if rule.type in GROUP_TYPES and len(children) == 1 and (rule.type != "not" or children[0].type not in GROUP_TYPES):
        children[0].is_negated ^= rule.type == "not"
        return children[0]
    return DraftNode(rule.type, rule.model_dump(mode="json")["values"], children)
