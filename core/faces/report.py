"""The satisfaction section of the report, and the sentences that summarize face results on pages."""

from collections.abc import Iterator

import pandas as pd

from core.defaults import SIGNIFICANCE_LEVEL
from core.faces.charts import plot_satisfaction_by_group
from core.faces.default_classifier import UNSURE
from core.faces.satisfaction_statistics import INVESTIGATE_ADVICE, MIN_GROUP_SIZE, PROMOTE_ADVICE, compare_return_rates
from core.faces.spec.satisfaction import SATISFACTION_MODEL, SatisfactionConfig
from core.faces.tables.satisfaction import get_satisfaction_totals
from core.formatting import format_count, format_date, format_people, format_percent
from core.runtime.model_selection import get_active_model
from core.runtime.report_section import ReportContext, ReportSection

MIN_REPORTED_GROUP_SIZE = 5
"""In a smaller group, an expression could be attributed to an individual."""
MAX_REPORTED_PRODUCTS = 10
MAX_NAMES_PER_ADVICE = 3
ADVICE_FINDINGS = {PROMOTE_ADVICE: "Happiest customers", INVESTIGATE_ADVICE: "Unhappiest customers"}


def build_satisfaction_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the satisfaction section for `context`, if at least `MIN_REPORTED_GROUP_SIZE` people are classified."""
    workspace = context.workspace
    model = get_active_model(workspace, SATISFACTION_MODEL, SatisfactionConfig())
    overall_totals, product_totals = (
        get_satisfaction_totals(workspace, model, grouping, context.member_set).query(
            f"people >= {MIN_REPORTED_GROUP_SIZE}"
        )
        for grouping in ("everyone", "item")
    )
    if len(overall_totals):
        product_totals = product_totals.nlargest(MAX_REPORTED_PRODUCTS, "people")
        yield ReportSection(
            "Satisfaction",
            describe_satisfaction(overall_totals),
            "An expression is only a hint about satisfaction.",
            plot_satisfaction_by_group(product_totals) if len(product_totals) else None,
        )


def describe_satisfaction(overall_totals: pd.DataFrame) -> str:
    """Return a sentence with the positive and negative shares in `overall_totals`, which has at most one row."""
    if overall_totals.empty:
        return "No photo has given a clear expression yet"
    row = overall_totals.iloc[0]
    positive_share, negative_share = format_percent(row["positive"]), format_percent(row["negative"])
    return f"{positive_share} of {format_people(row['people'])} look satisfied, and {negative_share} look unhappy"


def describe_photo_counts(photos: pd.DataFrame) -> str:
    """Return a sentence that counts the classified `photos`, the unsure ones, and those without a face."""
    unsure_count, error_count = (photos["satisfaction"] == UNSURE).sum(), photos["problem"].notna().sum()
    subject = f"From {format_count(len(photos), 'photo')}"
    if not (unsure_count or error_count):
        return f"{subject}."
    return f"{subject}: {unsure_count:,} unsure, and {error_count:,} with no score."


def describe_group_advice(totals: pd.DataFrame, group_noun: str) -> str:
    """Return a sentence that names the first groups in `totals` with each advice. `group_noun` is e.g. "store"."""
    sentences = [
        f"{finding}: {', '.join(names.head(MAX_NAMES_PER_ADVICE))}"
        for advice, finding in ADVICE_FINDINGS.items()
        if len(names := totals.loc[totals["advice"] == advice, "group"])
    ]
    return ". ".join(sentences) or f"No {group_noun} differs from the rest by more than chance"


def describe_latest_week(weekly_totals: pd.DataFrame) -> str:
    """Return a sentence about the last week in `weekly_totals` with `MIN_GROUP_SIZE` people, or else with the most."""
    people_counts = weekly_totals["people"]
    week = weekly_totals[people_counts >= min(MIN_GROUP_SIZE, people_counts.max())].iloc[-1]
    return (
        f"In the week of {format_date(week['group'])}, {format_percent(week['positive'])} of "
        f"{format_people(week['people'])} looked satisfied"
    )


def describe_return_rates(buyers: pd.DataFrame, return_definition: str) -> tuple[str, str]:
    """Return a headline that compares the return rates of negative and other `buyers`, and a significance note."""
    negative_rate, other_rate, is_significant = compare_return_rates(buyers)
    headline = (
        f"{format_percent(negative_rate)} of those who looked unhappy {return_definition}, "
        f"against {format_percent(other_rate)} of the others"
    )
    if is_significant:
        return headline, "Chance cannot explain that gap, though it does not show the cause."
    return headline, "That gap could be chance."


def describe_evidence(evidence: pd.DataFrame) -> str:
    """Return a sentence that counts the models in the `evidence` table that outperform both controls."""
    return f"{sum(evidence['verdict'] == 'faces help')} of {len(evidence)} models predict better with faces"


def describe_correlations(correlations: pd.DataFrame) -> str:
    """Return a sentence that counts the `correlations` whose corrected p-value is below `SIGNIFICANCE_LEVEL`."""
    significant_count = sum(correlations["q"] < SIGNIFICANCE_LEVEL)
    return (
        f"{significant_count:,} of {len(correlations):,} links between faces and habits are statistically significant"
    )
