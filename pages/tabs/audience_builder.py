"""The audience builder: a tree of conditions, with the size and sentence of the rule as it is edited."""

import streamlit as st

from core.audiences.drafts import DraftNode
from core.audiences.rule_json import InvalidRuleError, validate_condition
from core.audiences.rules import GROUP_TYPES, MAX_AUDIENCE_NAME_LENGTH, AudienceRule, RuleType
from core.audiences.service import save_audience
from core.audiences.tables import get_audience_members, is_sensitive_audience
from core.audiences.tables.descriptions import describe_audience
from core.audiences.tables.members import AudienceSummary, evaluate_rule, summarize_audience
from core.audiences.tables.models import MissingModelError
from core.audiences.tables.options import list_condition_types
from core.audiences.tables.saved import list_referenceable_names
from core.audiences.tables.sensitivity import SENSITIVE_AUDIENCE_MESSAGE
from core.campaigns.service import CAMPAIGN_CONFIG
from core.datasets.contact_status import add_contact_columns
from core.errors import DamagedFileError, UserError
from core.formatting import format_money, format_people, format_percent
from core.refresh.service.configuration import rename_destination_audience
from core.report.config import rename_report_audience
from core.storage.workspace import Workspace
from pages.components import condition_fields
from pages.components.audiences import PLAN_AUDIENCE_STATE_KEY, AudienceDraft, get_draft_key
from pages.components.masking import pseudonymize_value
from pages.components.tables import render_download
from pages.components.text import escape_markdown, render_page_header
from pages.components.training import get_training_state, render_training_panel

GROUP_LABELS: dict[RuleType, str] = {"all": "All of", "any": "Any of", "not": "None of"}
CONDITION_LABELS: dict[RuleType, str] = {
    "purchases": "Purchases",
    "events": "Events",
    "attribute": "Attribute or prediction",
    "product": "Likely to buy",
    "refills": "Due a refill",
    "carts": "Abandoned cart",
    "audience": "Saved audience",
    "list": "Fixed list",
    "lookalikes": "Lookalikes",
    "spend": "Spend group",
    "loyalty": "RFM segment",
    "moved": "Moved between groups",
    "persona": "Persona",
    "cluster": "Journey cluster",
    "risk": "Churn risk",
    "win_back": "Win back",
    "hot": "Purchase intent",
}
POLARITY_LABELS = {"purchases": ("Bought", "Did not buy"), "events": ("Had", "Did not have")}
DEFAULT_POLARITY_LABELS = ("Include", "Exclude")


def render_builder(workspace: Workspace, draft: AudienceDraft) -> None:
    """Render the editor of `draft`, which it updates in place."""
    summary_container = st.container()
    editor = _RuleEditor(workspace, list_referenceable_names(workspace, draft.previous_name))
    editor.render_group(draft.root, None)
    rule = None if editor.has_errors else draft.root.to_rule()
    summary = summarize_audience(workspace, rule) if rule else None
    with summary_container:
        if rule and summary:
            _render_summary(workspace, rule, summary)
        else:
            headline = (
                "Fix the marked condition to see who matches" if editor.has_errors else "Add a condition to start"
            )
            render_page_header("Audience builder", headline)
    _render_save_controls(workspace, draft, rule, summary)


def rename_audience_selections(workspace: Workspace, previous_name: str, name: str) -> None:
    """Replace the audience `previous_name` with `name` in campaigns, the report and refresh destinations."""
    if name == previous_name:
        return
    if (settings := CAMPAIGN_CONFIG.get(workspace)).get("audience") == previous_name:
        CAMPAIGN_CONFIG.save(workspace, settings | {"audience": name})
    if st.session_state.get(PLAN_AUDIENCE_STATE_KEY) == previous_name:
        st.session_state[PLAN_AUDIENCE_STATE_KEY] = name
    rename_report_audience(workspace, previous_name, name)
    rename_destination_audience(workspace, previous_name, name)


def _render_summary(workspace: Workspace, rule: AudienceRule, summary: AudienceSummary) -> None:
    verb = "matches" if summary.member_count == 1 else "match"
    headline = f"{format_people(summary.member_count)} {verb}" if summary.member_count else "Nobody matches this rule"
    render_page_header("Audience builder", headline, describe_audience(workspace, rule, pseudonymize_value))
    with st.container(horizontal=True):
        share_text = format_percent(summary.member_count / max(summary.person_count, 1))
        _render_metric("People", f"{summary.member_count:,}", f"{share_text} of everyone", "Guests are not included.")
        if summary.revenue is not None:
            revenue_share = summary.revenue / summary.total_revenue if summary.total_revenue > 0 else 0
            _render_metric(
                "Revenue",
                format_money(summary.revenue, workspace.currency),
                f"{format_percent(revenue_share)} of customer revenue",
                "All that these people have ever spent, after refunds.",
            )
        contactable_share = format_percent(summary.contactable_count / max(summary.member_count, 1))
        _render_metric(
            "Contactable",
            f"{summary.contactable_count:,}" if summary.is_consent_known else "Unknown",
            f"{contactable_share} of these people" if summary.is_consent_known else "No consent column",
            "They have marketing consent, have not unsubscribed, and are not in a holdout. Without a consent column, "
            "import one, or confirm on the Campaigns page that everyone opted in.",
        )
    if is_sensitive_audience(workspace, rule):
        st.warning(SENSITIVE_AUDIENCE_MESSAGE, icon=":material/shield:")


def _render_metric(label: str, value: str, detail: str, tooltip: str) -> None:
    st.metric(label, escape_markdown(value), detail, delta_color="off", delta_arrow="off", help=tooltip)


def _render_save_controls(
    workspace: Workspace, draft: AudienceDraft, rule: AudienceRule | None, summary: AudienceSummary | None
) -> None:
    can_save = summary is not None and not draft.root.has_incomplete_node()
    if summary:
        st.caption(f"{summary.describe_size()}." if can_save else "To save, complete or remove each empty condition.")
    if summary and can_save and not summary.member_count:
        can_save = st.checkbox("Save it although it is empty today", help="People join it as your data changes.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        draft.name = st.text_input(
            "Audience name", draft.name, MAX_AUDIENCE_NAME_LENGTH, f"{draft.root.id} title", width=360
        )
        is_saved = st.button("Save the audience", type="primary", disabled=not can_save)
        is_closed = st.button("Cancel")
        if rule:
            render_download(
                lambda: add_contact_columns(workspace, get_audience_members(workspace, rule).to_frame()),
                f"audience {draft.name}",
                "Download the list",
            )
    if is_saved and rule and can_save:
        try:
            name = save_audience(workspace, draft.name, rule, previous_name=draft.previous_name)
        except UserError as error:
            st.error(escape_markdown(error))
            return
        rename_audience_selections(workspace, draft.previous_name or name, name)
    if is_saved or is_closed:
        del st.session_state[get_draft_key(workspace)]
        st.rerun()


class _RuleEditor:
    """Renders the nodes of a draft during one script run, and writes the widgets' values back to them."""

    def __init__(self, workspace: Workspace, audience_names: list[str]) -> None:
        self._workspace, self._audience_names = workspace, audience_names
        self._condition_types = list_condition_types(workspace, bool(audience_names))
        self._offered_models: set[str] = set()
        self.has_errors = False

    def render_group(self, group: DraftNode, parent: DraftNode | None) -> None:
        """Render `group` and its children. It can be removed if it has a `parent`."""
        with st.container(border=True, key=f"group {group.id}"):
            with st.container(horizontal=True, vertical_alignment="center"):
                group.type = st.segmented_control(
                    "Match",
                    list(GROUP_LABELS),
                    default=group.type,
                    required=True,
                    format_func=GROUP_LABELS.__getitem__,
                    key=f"{group.id} type",
                    label_visibility="collapsed",
                )
                st.caption("these conditions", width="stretch")
                if parent:
                    self._render_remove_button(group, parent)
            for child in group.children:
                (self.render_group if child.type in GROUP_TYPES else self._render_condition)(child, group)
            self._render_add_buttons(group)

    def _render_add_buttons(self, group: DraftNode) -> None:
        labels = {rule_type: CONDITION_LABELS[rule_type] for rule_type in self._condition_types}
        labels["any" if group.type == "all" else "all"] = "Group"
        with st.container(horizontal=True, gap="small"):
            for rule_type, label in labels.items():
                if st.button(label, f"{group.id} add {label}", icon=":material/add:", type="tertiary"):
                    group.children.append(DraftNode(rule_type))
                    st.rerun()

    def _render_remove_button(self, node: DraftNode, parent: DraftNode) -> None:
        if st.button("Remove", f"{node.id} remove", icon=":material/close:", type="tertiary"):
            parent.children.remove(node)
            st.rerun()

    def _render_condition(self, node: DraftNode, parent: DraftNode) -> None:
        with st.container(border=True, gap="xsmall", key=f"condition {node.id}"):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{CONDITION_LABELS[node.type]}**", width="content")
                polarity_labels = POLARITY_LABELS.get(node.type, DEFAULT_POLARITY_LABELS)
                polarity = st.segmented_control(
                    "Include or exclude",
                    polarity_labels,
                    default=polarity_labels[node.is_negated],
                    required=True,
                    key=f"{node.id} polarity",
                    label_visibility="collapsed",
                )
                node.is_negated = polarity == polarity_labels[1]
                count_container = st.container(width="stretch")
                self._render_remove_button(node, parent)
            try:
                count_container.caption(self._update_condition(node))
            except DamagedFileError:
                raise
            except UserError as error:
                self._render_error(error)

    def _update_condition(self, node: DraftNode) -> str:
        """Render the fields of `node`, store their values, and return the text that states its size."""
        with st.container(horizontal=True, vertical_alignment="bottom"):
            parameters = self._render_fields(node)
        for seed in node.children:
            self.render_group(seed, None)
        node.is_complete = parameters is not None
        if parameters is not None:
            node.parameters = {name: value for name, value in parameters.items() if value is not None}
            validate_condition(node.type, node.parameters)
        if (rule := None if node.children and self.has_errors else node.to_rule()) is None:
            return "Choose a value"
        return format_people(int(evaluate_rule(self._workspace, rule).sum()))

    def _render_fields(self, node: DraftNode) -> condition_fields.Parameters | None:
        match node.type:
            case "purchases" | "events":
                return condition_fields.render_activity_fields(self._workspace, node)
            case "attribute":
                return condition_fields.render_attribute_fields(self._workspace, node)
            case "audience":
                return condition_fields.render_reference_fields(node, self._audience_names)
        return condition_fields.render_list_fields(self._workspace, node)

    def _render_error(self, error: UserError) -> None:
        self.has_errors = True
        message = error.problem if isinstance(error, InvalidRuleError) else str(error)
        st.warning(escape_markdown(message[0].upper() + message[1:]), icon=":material/error:")
        if isinstance(error, MissingModelError):
            spec, config = error.requirement.spec, error.requirement.config
            if (config_key := spec.get_config_key(config)) not in self._offered_models:
                self._offered_models.add(config_key)
                job, _ = get_training_state(self._workspace, spec, config)
                render_training_panel(self._workspace, spec, config, job, "Train the model")
