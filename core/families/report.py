"""Summary sentences of the family results."""

import pandas as pd

from core.formatting import format_count, format_money, format_percent


def describe_families(members: pd.DataFrame, currency: str | None, *, has_amounts: bool = True) -> str:
    """Return a headline for `members` (from `get_members_by_spend`), with spend in `currency` if `has_amounts`."""
    families = members[members["is_top_spender"]]
    family_count = format_count(len(families), "family", "families")
    verb = "has" if len(families) == 1 else "have"
    multi_member_share = format_percent((families["family_size"] > 1).mean())
    if not has_amounts:
        return f"You have {family_count}, and {multi_member_share} have more than one member"
    total_spend = (members["spend"] / members["family_count"]).sum()  # Counts a member of several families once.
    return (
        f"Your {family_count} {verb} spent {format_money(total_spend, currency)}, "
        f"and {multi_member_share} have more than one member"
    )


def describe_strategy_agreement(comparison: pd.DataFrame) -> str:
    """Return a headline with the number of items in every list of `comparison` (from `compare_strategies`)."""
    common_items = set.intersection(*(set(items.dropna()) for _, items in comparison.drop(columns="rank").items()))
    return f"Every strategy agrees on {format_count(len(common_items), 'item')} for this family"


def describe_best_model(curves: pd.DataFrame) -> str:
    """Return a headline naming the model with the highest precision at 5 in `curves`, the rows of one target."""
    precision = curves[curves["k"] == 5].set_index("model")["precision"]
    return f"{precision.idxmax()} did best: {format_percent(precision.max())} of its first five suggestions were bought"
