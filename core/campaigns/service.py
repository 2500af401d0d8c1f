"""Commands that propose plans and save experiment settings. Pages and the command line both call these."""

import hashlib
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import date, timedelta
from typing import Any

import pandas as pd
from pydantic_core import to_json

from core import clock
from core.audiences.tables import find_audience_rule, get_targetable_members, is_sensitive_audience, serialize_audience
from core.campaigns.arms import assign_arms, build_arm_offers
from core.campaigns.codes import validate_link_template
from core.campaigns.config import CampaignConfig
from core.campaigns.design import CampaignDesign
from core.campaigns.offers import (
    assign_campaigns,
    assign_discounts,
    assign_holdout,
    get_gift_cost,
    select_best_offers,
    separate_gift_campaigns,
)
from core.campaigns.tables.delivery import get_send_times
from core.campaigns.tables.exclusions import (
    drop_excluded_customers,
    get_exported_random_values,
    is_frequency_cap_active,
)
from core.campaigns.tables.experiment_analysis import (
    get_attributes,
    get_control_setting,
    get_default_control,
    get_pre_treatment_setting,
    get_uplift_settings,
    list_arms,
)
from core.campaigns.tables.offer_terms import LINK_TEMPLATE
from core.campaigns.tables.order_values import get_order_values
from core.campaigns.tables.plans import PlanDraft
from core.campaigns.tables.recipients import get_recipients, reject_sensitive_item, resolve_products
from core.campaigns.tables.targeting import OfferCandidateBuilder
from core.clv.spec import CLV_MODEL, ClvConfig
from core.config import get_public_demo_directory
from core.datasets.eligibility import OPTED_IN, has_consent_column
from core.datasets.non_products import list_non_product_items
from core.datasets.sales import get_forecast_start
from core.errors import InsufficientDataError, UserError
from core.ml.training import ProgressCallback
from core.profiles.tables.labels import get_label_edits
from core.runtime.model_selection import acquire_training_lock, find_reusable_model
from core.runtime.table_spec import TableParameters, TableRequest
from core.storage.imports import ImportRecord
from core.storage.plans import MAX_LAUNCH_LEAD_DAYS, Plan, list_plans, save_plan
from core.storage.settings import Setting
from core.storage.workspace import Workspace

CAMPAIGN_CONFIG = Setting[dict[str, Any]]("campaign settings", {})
PLANNER_VERSION = "v4"
"""Part of each plan's key, so that an unlaunched plan made under other planning rules is proposed again."""


class ConsentUnknownError(UserError):
    def __init__(self) -> None:
        super().__init__(
            "Your files have no marketing consent column. Import one; or, if everyone in them agreed to marketing, "
            "confirm that once with --opted-in."
        )


def get_campaign_config(workspace: Workspace) -> CampaignConfig:
    """Return the config of the latest proposal, or the defaults."""
    return CampaignConfig.model_validate(CAMPAIGN_CONFIG.get(workspace))


def needs_consent_confirmation(workspace: Workspace) -> bool:
    """Return whether `workspace` has neither a consent column nor the user's opt-in confirmation."""
    return not has_consent_column(workspace) and not OPTED_IN.get(workspace)


def confirm_opt_in(workspace: Workspace) -> None:
    """Record that every customer opted in. Has no effect while a consent column exists."""
    if needs_consent_confirmation(workspace):
        OPTED_IN.save(workspace, True)


def validate_audience(workspace: Workspace, config: CampaignConfig) -> None:
    """Raise `UserError` if `config.audience` does not exist or is based on a sensitive category.

    A deleted audience never falls back to all customers, since that would widen the campaign without notice.
    """
    if config.audience and is_sensitive_audience(workspace, find_audience_rule(workspace, config.audience)):
        raise UserError(
            f"The audience {config.audience} selects people by Health, Credit or Gambling, so it cannot be targeted."
        )


def propose_plan(
    workspace: Workspace,
    config: CampaignConfig,
    *,
    is_opt_in_confirmed: bool = False,
    progress: ProgressCallback | None = None,
    notify: Callable[[str], None] = lambda message: None,
) -> Plan:
    """Return the stored plan for `config`, creating it if necessary, and save `config` as the default.

    Before a plan is created, a missing or stale CLV model is trained if the data allows it. `progress` receives its
    progress and `notify` its grades. Raises `UserError` if consent is unknown or the audience cannot be targeted.
    """
    earliest_send_date = _get_earliest_send_date(workspace)
    if is_opt_in_confirmed:
        confirm_opt_in(workspace)
    if needs_consent_confirmation(workspace):
        raise ConsentUnknownError
    if not find_stored_plan(workspace, config):
        validate_audience(workspace, config)
        _prepare_clv_model(workspace, progress or ProgressCallback(), notify)
        input_hash = _compute_input_hash(workspace, config.model_dump())
        plan_key = _build_plan_key(workspace, input_hash, list_plans(workspace), config)
        offers, exclusion_counts = _build_offers(workspace, config, seed=zlib.crc32(plan_key.encode()))
        save_plan(workspace, plan_key, earliest_send_date, config.model_dump_json(), exclusion_counts, offers)
    CAMPAIGN_CONFIG.save(workspace, config.model_dump())
    if plan := find_stored_plan(workspace, config):
        return plan
    raise UserError("Another plan was launched while this one was being computed. Propose this one again.")


def find_stored_plan(workspace: Workspace, config: CampaignConfig) -> Plan | None:
    """Return the plan for the current data and `config`, or None.

    An unlaunched plan is valid until a frequency cap starts or ends. A launched plan is valid during its own cap.
    """
    plans = list_plans(workspace)
    for plan in plans:
        if plan.is_composed or CampaignConfig.model_validate(plan.settings) != config:
            continue
        # Hash the settings as stored: a plan from an earlier release may have unsorted goals or unrounded shares.
        input_hash = _compute_input_hash(workspace, plan.settings)
        if plan.launched_on:
            if plan.input_hash.startswith(input_hash) and _is_cap_active_today(plan, config):
                return plan
        elif plan.input_hash == _build_plan_key(workspace, input_hash, plans, config):
            return plan
    return None


def draft_composed_plan(workspace: Workspace, design: CampaignDesign, config: CampaignConfig) -> PlanDraft:
    """Return the plan for `design` without storing it. Equal inputs give an equal draft, and no model is trained.

    Raises `UserError` if consent is unknown, or the send date, the audience, a product or a gift is not allowed.
    """
    today = clock.get_current_date()
    earliest_date, latest_date = _get_earliest_send_date(workspace), today + timedelta(MAX_LAUNCH_LEAD_DAYS)
    if not today <= design.send_date <= latest_date:
        raise UserError(f"The send date must be from {today} to {latest_date}, not {design.send_date}.")
    if needs_consent_confirmation(workspace):
        raise ConsentUnknownError
    validate_audience(workspace, config)
    design = design.model_copy(update={"items": list(dict.fromkeys(resolve_products(workspace, design.items)))})
    for gift in {arm.gift for arm in design.arms} - {""}:
        reject_sensitive_item(workspace, gift)
    recipients, exclusion_counts = get_recipients(
        workspace, config.audience, design.items, design.send_date, config.offer_days, config.frequency_cap_days
    )
    settings = config.model_dump() | {"budget": None, "design": design.model_dump(mode="json")}
    plan_key = _build_plan_key(workspace, _compute_input_hash(workspace, settings), list_plans(workspace), config)
    seed = zlib.crc32(plan_key.encode())
    offers = assign_holdout(
        recipients.assign(campaign=design.name), config.holdout_share, seed, get_exported_random_values(workspace)
    )
    offers["arm"] = assign_arms(offers["holdout"], len(design.arms), seed)
    offers = build_arm_offers(offers, design, config, workspace.currency)
    return PlanDraft(plan_key, earliest_date, settings, offers, exclusion_counts)


def save_draft(workspace: Workspace, draft: PlanDraft) -> Plan:
    """Store `draft` unless it is already stored, and return its plan. Raises `UserError` if an arm has no recipient."""
    offers, arm_count = draft.offers.sort_values(["campaign", "customer_id"]), len(draft.settings["design"]["arms"])
    if (recipient_count := int((~offers["holdout"]).sum())) < arm_count:
        raise UserError(f"Each of {arm_count} offers needs a recipient, but the campaign has {recipient_count}.")
    settings_json = to_json(draft.settings).decode()
    save_plan(workspace, draft.key, draft.earliest_send_date, settings_json, draft.exclusion_counts, offers)
    return next(plan for plan in list_plans(workspace) if plan.input_hash == draft.key)


def save_link_template(workspace: Workspace, template: str) -> None:
    """Save `template` for the links of all plans; empty text removes it. Raises `UserError` if it is invalid."""
    if template := template.strip():
        validate_link_template(template)
    LINK_TEMPLATE.save(workspace, template or None)


def resolve_control_arm(workspace: Workspace, experiment: ImportRecord, requested_arm: str | None = None) -> str:
    """Return `requested_arm` and save it as the control of `experiment`; without it, return the default control.

    Raises `UserError` if the result is not an arm of `experiment`.
    """
    arms, default_control = list_arms(workspace, experiment), get_default_control(workspace, experiment)
    control = requested_arm or default_control
    if control is None or control not in arms:
        raise UserError(f"Set --control to the arm that received no offer, one of: {', '.join(arms)}.")
    if control != default_control:
        get_control_setting(experiment.id).save(workspace, control)
    return control


def save_pre_treatment_columns(workspace: Workspace, experiment_id: int, columns: Sequence[str]) -> None:
    """Replace the experiment's confirmed `columns`. Names are case-insensitive, and empty ones are ignored."""
    available_columns = get_attributes(workspace, experiment_id).columns
    names = {name.strip().casefold() for name in columns} - {""}
    if unknown_names := names.difference(available_columns):
        raise UserError(
            f"This test has no feature column {min(unknown_names)}. It has: {', '.join(available_columns) or 'none'}."
        )
    get_pre_treatment_setting(experiment_id).save(workspace, sorted(names))


def _prepare_clv_model(workspace: Workspace, progress: ProgressCallback, notify: Callable[[str], None]) -> None:
    """Train a missing or stale CLV model under the jobs lock, which all sessions of a public demo share."""
    needs_lock = get_public_demo_directory() and not find_reusable_model(workspace, CLV_MODEL, ClvConfig())
    with (
        acquire_training_lock(workspace, "jobs", progress) if needs_lock else nullcontext(),
        suppress(InsufficientDataError),
    ):
        TableRequest(workspace, TableParameters(), CLV_MODEL, progress, notify).get_model()


def _compute_input_hash(workspace: Workspace, settings: Mapping[str, Any]) -> str:
    """The digest is stored and seeds the holdout, so the serialization of its inputs must not change."""
    rule_json = serialize_audience(workspace, settings["audience"] or "")
    inputs = [workspace.version, get_label_edits(workspace), rule_json, settings, *get_uplift_settings(workspace)]
    return _compute_digest(inputs)


def _compute_digest(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()[:16]


def _build_plan_key(workspace: Workspace, input_hash: str, plans: list[Plan], config: CampaignConfig) -> str:
    """The key depends on the current date only through the frequency caps, so a plan is stable across days."""
    launches = (
        f"{plan.id}:{plan.launched_on}:{'active' if _is_cap_active_today(plan, config) else 'ended'}"
        for plan in plans
        if plan.launched_on
    )
    # Omitted if there are no non-products, so that the keys stored by earlier releases remain valid.
    non_products = sorted(list_non_product_items(workspace))
    non_product_digests = [_compute_digest(non_products)] if non_products else []
    return " ".join([input_hash, PLANNER_VERSION, *non_product_digests, *launches])


def _get_earliest_send_date(workspace: Workspace) -> date:
    """Return the day after the last sale or event, but no later than today, since pre-orders have future dates."""
    return min(get_forecast_start(workspace).date(), clock.get_current_date())


def _build_offers(workspace: Workspace, config: CampaignConfig, seed: int) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the plan's offers, and the number of excluded customers by reason."""
    builder = OfferCandidateBuilder(workspace, config.offer_days)
    candidates = builder.build_candidates(config.goals, include_all_buyers=bool(config.audience))
    if config.audience:
        member_ids = get_targetable_members(workspace, find_audience_rule(workspace, config.audience))
        candidates = candidates[candidates["customer_id"].isin(member_ids)]
    offers, exclusion_counts = drop_excluded_customers(
        workspace, select_best_offers(candidates), config.frequency_cap_days, clock.get_current_date()
    )
    offers = assign_campaigns(offers, config.min_campaign_size)
    offers = assign_holdout(offers, config.holdout_share, seed, get_exported_random_values(workspace))
    offers = assign_discounts(offers, config, get_gift_cost(get_order_values(workspace), config))
    offers = separate_gift_campaigns(offers, config.min_campaign_size)
    offers["send_time"] = get_send_times(workspace, offers["customer_id"])
    return offers.sort_values(["campaign", "customer_id"]), exclusion_counts


def _is_cap_active_today(plan: Plan, config: CampaignConfig) -> bool:
    return is_frequency_cap_active(plan, config.frequency_cap_days, clock.get_current_date())
