"""The parameters of each type of condition. Field names are stored in workspaces, and are the keys of rule files."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from core.audiences.rules import AudienceRule
from core.defaults import (
    ABANDONED_CART_DAYS,
    CLV_HORIZON_DAYS,
    INTENT_HORIZON_DAYS,
    PURCHASE_HORIZON_DAYS,
    REFILL_WINDOW_DAYS,
    SPEND_GROUP_COUNT,
)

DEFAULT_TOP_SHARE = 0.1
"""The share of a list ranked by probability that a condition without a threshold selects."""
MAX_WINDOW_DAYS = 36_500


def _convert_to_list(value: object) -> object:
    """Accept one value in place of a list, and a number or boolean in place of its text."""
    values = value if isinstance(value, list | tuple) else [value]
    return [str(element) if isinstance(element, int | float) else element for element in values]


def _parse_bound(value: object) -> object:
    """Accept a number, or text that is an ISO 8601 date. Pydantic would also read a number as a date."""
    if isinstance(value, str):
        try:
            return date.fromisoformat(value)
        except ValueError:
            pass
    elif value is None or isinstance(value, date) or (type(value) in (int, float) and abs(value) < 1e300):  # type: ignore[arg-type]
        return value
    raise ValueError("Input should be a number, or a date such as 2025-01-31")


Values = Annotated[list[str], BeforeValidator(_convert_to_list), Field(min_length=1)]
Bound = Annotated[float | date | None, BeforeValidator(_parse_bound)]
DayCount = Annotated[int, Field(ge=1, le=MAX_WINDOW_DAYS)]
Share = Annotated[float, Field(gt=0, le=1)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Condition(BaseModel):
    """Base class of the parameters of a rule that is not a group."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)


class ActivityCondition(Condition):
    """Bounds on each customer's total over the rows that match `where` and the window. Without rows, it is 0."""

    where: dict[str, Values] = {}
    within_days: DayCount | None = None
    """Keeps the last `within_days` days of the data."""
    before_days: DayCount | None = None
    """Drops the last `before_days` days of the data."""
    start: date | None = None
    end: date | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    """All bounds are inclusive. With neither `min` nor `max`, the total must be positive."""

    @model_validator(mode="after")
    def validate_ranges(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) must not exceed max ({self.max:g})")
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) must not be after end ({self.end})")
        if self.within_days and self.before_days and self.before_days >= self.within_days:
            raise ValueError(f"before_days ({self.before_days}) must be less than within_days ({self.within_days})")
        return self

    @property
    def matches_zero(self) -> bool:
        """Whether a customer without a matching row satisfies the bounds."""
        has_bound = self.min is not None or self.max is not None
        return has_bound and (self.min or 0) <= 0 <= (self.max or 0)


class PurchasesCondition(ActivityCondition):
    measure: Literal["orders", "spend", "quantity"] = "orders"
    order: Literal["any", "first", "last"] = "any"
    """Restricts the rows to those of each customer's first or last order."""


class EventsCondition(ActivityCondition):
    event: Values | None = None
    """The event types to count. None counts all."""


class AttributeCondition(Condition):
    """Constraints on an attribute or computed property. A customer without a value never matches."""

    name: str = Field(min_length=1)
    values: Values | None = Field(default=None, validation_alias="in", serialization_alias="in")
    min: Bound = None
    max: Bound = None
    top_share: Share | None = None
    """Keeps this share of the customers who have a value, from the highest value."""

    @model_validator(mode="after")
    def validate_bounds(self) -> Self:
        if self.min is not None and self.max is not None:
            if type(self.min) is not type(self.max):
                raise ValueError(f"min ({self.min}) and max ({self.max}) must both be numbers or both be dates")
            if self.min > self.max:  # type: ignore[operator]
                raise ValueError(f"min ({self.min}) must not exceed max ({self.max})")
        return self


class ReferenceCondition(Condition):
    name: str = Field(min_length=1)


class ListCondition(Condition):
    key: str = Field(pattern="^[0-9a-f]+$")


class LookalikesCondition(Condition):
    count: int = Field(default=100, ge=1, le=10_000_000, title="How many")


class FilteredCondition(Condition):
    """A group on the Segments page."""

    selection: Any = {}
    """A `SalesFilter` or its JSON form: the sales from which the groups are computed."""


class SpendGroupCondition(FilteredCondition):
    groups: int = Field(default=SPEND_GROUP_COUNT, ge=1, le=100, title="Number of groups")
    group: int | None = Field(default=None, ge=1, le=100, title="Group (1 spends least)")
    capacity: str | None = Field(default=None, title="Spending capacity")


class RfmCondition(FilteredCondition):
    segment: str | None = Field(default=None, title="Segment")


class TransitionCondition(FilteredCondition):
    days: DayCount = Field(title="Over the last days")
    by: Literal["segment", "group"] = Field(default="segment", title="Between")
    groups: int = Field(default=SPEND_GROUP_COUNT, ge=1, le=100)
    was: str | None = Field(default=None, title="From")
    now: str | None = Field(default=None, title="To")


class PersonaCondition(Condition):
    basis: str | None = None
    count: int | None = Field(default=None, ge=2, le=10)
    name: str = Field(title="Persona")
    stable: bool = False
    """False in a rule saved by a release whose personas could change names."""


class ClusterCondition(Condition):
    name: str = Field(title="Cluster")
    stable: bool = False
    """False in a rule saved by a release whose clusters could change names."""


class RankedCondition(Condition):
    """The top of a ranked list."""

    top_share: Share | None = Field(default=None, title="Top % of the list")

    def get_top_share(self) -> float:
        """Return the share of the list that is selected."""
        return self.top_share or 1


class ChurnRiskCondition(RankedCondition):
    days: int = Field(default=CLV_HORIZON_DAYS, ge=1, le=730)
    band: str | None = Field(default=None, title="Churn risk")


class WinBackCondition(RankedCondition):
    days: int = Field(default=CLV_HORIZON_DAYS, ge=1, le=730)
    stage: str | None = Field(default=None, title="Only this stage")


class ProbabilityCondition(RankedCondition):
    min_probability: Probability | None = Field(default=None, title="Chance at least, %")

    def get_top_share(self) -> float:
        return self.top_share or (DEFAULT_TOP_SHARE if self.min_probability is None else 1)


class ItemBuyersCondition(ProbabilityCondition):
    days: int = Field(default=PURCHASE_HORIZON_DAYS, ge=1, le=365, title="In the next days")
    level: Literal["item", "category", "brand", "product_type", "product_group"] | None = Field(
        default=None, title="Level"
    )
    item: str = Field(title="Likely to buy", coerce_numbers_to_str=True)
    new_only: bool = Field(default=False, title="Only those who never bought it")


class IntentCondition(ProbabilityCondition):
    days: int = Field(default=INTENT_HORIZON_DAYS, ge=1, le=365, title="In the next days")
    newcomers: bool = Field(default=False, title="Only those who never bought")


class RefillsCondition(RankedCondition):
    days: int = Field(default=PURCHASE_HORIZON_DAYS, ge=1, le=365)
    within: int = Field(default=REFILL_WINDOW_DAYS, ge=1, le=365, title="Due within days")


class CartsCondition(Condition):
    max_age_days: DayCount = Field(default=ABANDONED_CART_DAYS, title="In the last days")


CONDITION_CLASSES: dict[str, type[Condition]] = {
    "purchases": PurchasesCondition,
    "events": EventsCondition,
    "attribute": AttributeCondition,
    "audience": ReferenceCondition,
    "list": ListCondition,
    "lookalikes": LookalikesCondition,
    "spend": SpendGroupCondition,
    "loyalty": RfmCondition,
    "moved": TransitionCondition,
    "persona": PersonaCondition,
    "cluster": ClusterCondition,
    "risk": ChurnRiskCondition,
    "win_back": WinBackCondition,
    "product": ItemBuyersCondition,
    "hot": IntentCondition,
    "refills": RefillsCondition,
    "carts": CartsCondition,
}


def get_condition(rule: AudienceRule) -> Condition | None:
    """Return the validated parameters of `rule`, or None for a group. Raises `ValidationError` if they are invalid."""
    condition_class = CONDITION_CLASSES.get(rule.type)
    return condition_class.model_validate(rule.parameters) if condition_class else None
