"""The design of a composed campaign: its name, products, send date and arms."""

from datetime import date
from string import ascii_uppercase
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from core.errors import UserError
from core.formatting import format_money

type OfferType = Literal["percent", "amount", "shipping", "gift", "sample", "none"]

OFFER_TYPES: dict[OfferType, str] = {
    "percent": "Percent off",
    "amount": "Amount off",
    "shipping": "Free shipping",
    "gift": "Gift",
    "sample": "Sample",
    "none": "Message only",
}
GIFT_TYPES = ("gift", "sample")
MAX_ARM_COUNT, MAX_ITEM_COUNT, MAX_NAME_LENGTH, MAX_PERCENT = 4, 20, 60, 90
COMPOSED_GOAL, HOLDOUT_CAMPAIGN = "composed", "Holdout"
OFFER_SYNTAX = "percent=10, amount=5, shipping=COST, gift=COST:NAME, sample=COST:NAME or none"


class Offer(BaseModel):
    """The offer of one arm. The field names are stored JSON keys."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True, str_strip_whitespace=True)

    type: OfferType
    value: float = 0
    """The percentage or amount off; for shipping, a gift or a sample, the shop's cost per order."""
    gift: str = ""
    """The name or item code of the gift or sample."""

    @model_validator(mode="after")
    def _validate_value(self) -> Self:
        if self.type == "percent" and not (1 <= self.value <= MAX_PERCENT and self.value.is_integer()):
            raise UserError(f"A percentage off must be a whole number from 1 to {MAX_PERCENT}, not {self.value:g}.")
        if self.type == "amount" and self.value < 0.01:
            raise UserError(f"An amount off must be at least 0.01, not {self.value:g}.")
        if self.value < 0:
            raise UserError(f"The cost of an offer must be at least 0, not {self.value:g}.")
        if self.gift and self.type not in GIFT_TYPES:
            raise UserError(f"Only a gift or a sample takes a name, but the {self.type} offer has {self.gift}.")
        return self

    @classmethod
    def from_text(cls, text: str) -> Offer:
        """Return the offer that `text` specifies in `OFFER_SYNTAX`. Raises `UserError` if it is invalid."""
        offer_type, separator, argument = text.partition("=")
        value, _, gift = argument.partition(":")
        fields = {"type": offer_type.strip().lower(), "value": value.removesuffix("%"), "gift": gift}
        try:
            return cls.model_validate({"type": "none"} if fields["type"] == "none" and not separator else fields)
        except ValidationError as error:
            raise UserError(f"Invalid offer {text}. Write {OFFER_SYNTAX}.") from error

    def format_label(self, currency: str | None) -> str:
        """Return the offer as a customer reads it, such as '10% off' or 'Free gift: Tote bag'."""
        match self.type:
            case "percent":
                return f"{self.value:g}% off"
            case "amount":
                return f"{format_money(self.value, currency, exact=True).removesuffix('.00')} off"
            case "gift" | "sample":
                return f"Free {self.type}: {self.gift}" if self.gift else f"Free {self.type}"
        return OFFER_TYPES[self.type]


class CampaignDesign(BaseModel):
    """Stored in a plan's settings, beside the `CampaignConfig` that has its audience, duration and holdout share."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    name: str
    send_date: date
    arms: list[Offer]
    items: list[str] = []
    """Each recipient gets the item that they are most likely to buy. With none, offers apply to the whole order."""
    is_generated: bool = False
    """Whether this is a demo campaign with a planted effect."""

    @field_validator("items")
    @classmethod
    def _deduplicate_items(cls, items: list[str]) -> list[str]:
        return list(dict.fromkeys(items))

    @model_validator(mode="after")
    def _validate_sizes(self) -> Self:
        if not 1 <= len(self.name) <= MAX_NAME_LENGTH:
            raise UserError(f"A campaign needs a name of 1 to {MAX_NAME_LENGTH} characters.")
        if not 1 <= len(self.arms) <= MAX_ARM_COUNT:
            raise UserError(f"A campaign needs 1 to {MAX_ARM_COUNT} offers, not {len(self.arms)}.")
        if len(self.items) > MAX_ITEM_COUNT:
            raise UserError(f"A campaign can have at most {MAX_ITEM_COUNT} products, not {len(self.items)}.")
        return self

    def list_arm_names(self, currency: str | None) -> list[str]:
        """Return the name of each arm, such as 'A: 10% off'. Its first character identifies the arm."""
        return [f"{ascii_uppercase[index]}: {arm.format_label(currency)}" for index, arm in enumerate(self.arms)]

    def find_arm(self, campaign: str) -> Offer | None:
        """Return the offer of the stored arm name `campaign`, or None for `HOLDOUT_CAMPAIGN`."""
        return None if campaign == HOLDOUT_CAMPAIGN else self.arms[ascii_uppercase.index(campaign[0])]


def read_design(settings: dict[str, Any]) -> CampaignDesign | None:
    """Return the design in a plan's stored `settings`, or None for an automatic plan."""
    return CampaignDesign.model_validate(settings["design"]) if "design" in settings else None
