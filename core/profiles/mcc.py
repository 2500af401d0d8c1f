"""Merchant category codes (ISO 18245)."""

import re
from functools import cache

import iso18245

from core.keywords import read_label_table
from core.profiles.taxonomy import LabelMatch


def _parse_mcc(code: str) -> int | None:
    digits = re.fullmatch(r"\s*([0-9]{1,4})(?:\.0+)?\s*", code)
    return int(digits[1]) if digits else None


@cache
def _load_mcc_matches() -> dict[int | None, LabelMatch]:
    matches: dict[int | None, LabelMatch] = {}
    for row in read_label_table("mcc"):
        for code_range in row["codes"].split():
            first, _, last = code_range.partition("-")
            label_match = LabelMatch(row["topic"], row["use"] == "firm")
            matches |= dict.fromkeys(range(int(first), int(last or first) + 1), label_match)
    return matches


def match_mcc(code: str) -> LabelMatch | None:
    """Return the label match of the merchant category `code`, or None if it has none."""
    return _load_mcc_matches().get(_parse_mcc(code))


@cache
def _load_mcc_names() -> dict[int | None, str]:
    return {
        int(entry.mcc): entry.stripe_description or entry.iso_description or entry.usda_description
        for entry in iso18245.get_all_mccs()
    }


def format_mcc(code: str) -> str:
    """Return `code` with its name, such as 'Bakeries (5462)', or unchanged if it has no name."""
    name = _load_mcc_names().get(_parse_mcc(code))
    return f"{name} ({_parse_mcc(code):04d})" if name else code
