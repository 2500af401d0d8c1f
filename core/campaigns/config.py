"""The settings of a campaign plan."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from core.errors import UserError

GOALS = {
    "abandoned cart": "Abandoned cart",
    "win-back": "Win back",
    "refill": "Refill",
    "second order": "Second order",
    "cross-sell": "Cross-sell",
    "first purchase": "First purchase",
}
"""Maps each goal to its label, in priority order: a customer who qualifies for several gets the first."""
SHARE_FIELDS = ("max_discount", "min_margin", "default_margin", "response_rate", "holdout_share")
MONEY_FIELDS = ("budget", "gift_cost")
SHARE_DECIMALS = 12


def _create_aliased_field(stored_name: str, **options: Any) -> Any:
    return Field(validation_alias=stored_name, serialization_alias=stored_name, **options)


class CampaignConfig(BaseModel):
    """Normalized settings: equivalent inputs compare and serialize equal.

    The aliases are the `--set` names and the stored JSON keys. They and the field order are part of the plan hash.
    """

    model_config = ConfigDict(allow_inf_nan=False, frozen=True, validate_by_name=True, serialize_by_alias=True)

    offer_days: int = _create_aliased_field("days", default=14, ge=1, le=90, title="Days that the offer lasts")
    budget: float | None = Field(default=None, ge=0, title="Budget for discounts")
    max_discount: float = _create_aliased_field("ceiling", default=0.2, ge=0, le=0.9, title="Largest discount")
    min_margin: float = _create_aliased_field(
        "margin_floor", default=0.1, ge=0, le=0.9, title="Least margin after the discount"
    )
    default_margin: float = _create_aliased_field(
        "usual_margin", default=0.4, ge=0, le=1, title="Margin where a product has none"
    )
    response_rate: float = _create_aliased_field(
        "response", default=0.02, ge=0, le=1, title="Extra buyers from a message alone"
    )
    holdout_share: float = _create_aliased_field(
        "holdout", default=0.1, ge=0.01, le=0.5, title="Held out, to measure the effect"
    )
    frequency_cap_days: int = _create_aliased_field(
        "rest_days", default=14, ge=0, le=365, title="Days between offers to one household"
    )
    min_campaign_size: int = _create_aliased_field("smallest", default=20, ge=1, title="Smallest campaign")
    gift_cost: float | None = Field(default=None, ge=0, title="Cost of a gift or sample")
    goals: list[str] = Field(default=list(GOALS), title="Goals")
    audience: str | None = Field(default=None, title="Audience")

    @field_validator(*SHARE_FIELDS)
    @classmethod
    def _round_share(cls, share: float) -> float:
        """Remove the floating-point error of a conversion from percent, which would change the plan hash."""
        return round(share, SHARE_DECIMALS)

    @field_validator("goals")
    @classmethod
    def _normalize_goals(cls, goals: list[str]) -> list[str]:
        """Return the distinct `goals` in priority order, or all goals if none is named."""
        names = {goal.strip() for goal in goals} - {""}
        if unknown_names := names - GOALS.keys():
            raise UserError(f"There is no goal called {min(unknown_names)}. The goals are {', '.join(GOALS)}.")
        return [goal for goal in GOALS if goal in names or not names]

    def apply_overrides(self, overrides: Mapping[str, str]) -> CampaignConfig:
        """Return a copy with `overrides`, which maps `--set` names to text. Raises `UserError` if one is invalid.

        Goals are comma-separated, and empty text restores the default.
        """
        current_values = self.model_dump()
        if unknown_names := overrides.keys() - current_values.keys():
            raise UserError(f"There is no setting called {min(unknown_names)}. There are: {', '.join(current_values)}.")
        values = {name: value for name, value in current_values.items() if name not in overrides}
        values |= {name: text.split(",") if name == "goals" else text for name, text in overrides.items() if text}
        try:
            return CampaignConfig.model_validate(values)
        except ValidationError as error:
            detail = error.errors()[0]
            raise UserError(f"Invalid value {detail['input']} for {detail['loc'][0]}. {detail['msg']}.") from error


def get_field_bounds(name: str) -> tuple[Any, Any]:
    """Return the inclusive minimum and maximum of the numeric `CampaignConfig` field `name`. None means unbounded."""
    constraints = CampaignConfig.model_fields[name].metadata
    minimum = next((constraint.ge for constraint in constraints if hasattr(constraint, "ge")), None)
    maximum = next((constraint.le for constraint in constraints if hasattr(constraint, "le")), None)
    return minimum, maximum
