"""Sentences about labels, personas and profiles, and the persona section of the report."""

from collections.abc import Iterator

import pandas as pd

from core.formatting import format_count, format_percent
from core.profiles.charts import plot_persona_sizes
from core.profiles.scores import MAX_SCORE
from core.profiles.tables.labels import get_measure_name
from core.profiles.tables.personas import get_persona_summary
from core.profiles.tables.scores import CompanyProfiles, get_profile_basis
from core.runtime.report_section import ReportContext, ReportSection


def build_persona_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the persona section for the workspace of `context`, using its default basis."""
    workspace = context.workspace
    persona_summary = get_persona_summary(workspace, get_profile_basis(workspace), None, context.member_set)
    measure = get_measure_name(workspace)
    chart = plot_persona_sizes(persona_summary, measure)
    detail = describe_top_persona_size(persona_summary, context.member_set is not None)
    detail += " A persona is a group of customers who buy a similar mix of things."
    yield ReportSection("Personas", describe_personas(persona_summary, measure), detail, chart)


def describe_labeled_share(labeled_share: float, measure: str = "spend") -> str:
    """Return a headline with `labeled_share`, a fraction of `measure`."""
    return f"{format_percent(labeled_share)} of {measure} is labelled"


def describe_personas(persona_summary: pd.DataFrame, measure: str = "spend") -> str:
    """Return a headline that names the persona with the highest share of `measure` in `persona_summary`."""
    top_persona = _select_top_persona(persona_summary)
    return (
        f"{top_persona['persona']} bring {format_percent(top_persona['spend_share'])} of {measure}, "
        f"the most of your {format_count(len(persona_summary), 'persona')}"
    )


def describe_top_persona_size(persona_summary: pd.DataFrame, is_narrowed: bool = False) -> str:
    """Return a sentence with the customer share of the persona that `describe_personas` names."""
    share_text = format_percent(_select_top_persona(persona_summary)["customer_share"])
    return f"They are {share_text} of {'the buyers in this audience' if is_narrowed else 'your customers'}."


def _select_top_persona(persona_summary: pd.DataFrame) -> pd.Series:
    return persona_summary.loc[persona_summary["spend_share"].idxmax()]


def describe_maslow_scores(maslow_scores: pd.DataFrame, measure: str = "spend") -> str:
    """Return a headline with the range of the `measure` share outside Basic, over the groups in `maslow_scores`."""
    non_basic_shares = 1 - maslow_scores["Basic"] / MAX_SCORE
    min_text, max_text = format_percent(non_basic_shares.min()), format_percent(non_basic_shares.max())
    if min_text == max_text:
        return f"{max_text} of {measure} goes beyond basic needs"
    return (
        f"{measure.capitalize()} beyond basic needs runs from {min_text} ({non_basic_shares.idxmin()}) "
        f"to {max_text} ({non_basic_shares.idxmax()})"
    )


def describe_largest_gap(aio_scores: pd.DataFrame, number_format: str) -> tuple[str, str] | None:
    """Return a headline and a detail for the column of `aio_scores` with the largest range; None if rows are equal.

    A `number_format` that ends in '%' means that the scores are percentiles.
    """
    score_ranges = aio_scores.max() - aio_scores.min()
    if not score_ranges.max() > 0:
        return None
    column = aio_scores[score_ranges.idxmax()]
    measure = "The average percentile" if number_format.endswith("%") else "The score"
    return (
        f"These groups differ most in how often they buy {column.name}",
        f"{measure} is {column.max():{number_format}} for {column.idxmax()}, "
        f"and {column.min():{number_format}} for {column.idxmin()}.",
    )


def describe_group_similarity(similarity: pd.DataFrame) -> tuple[str, str]:
    """Return a headline for the least similar pair of groups in `similarity`, and a sentence for the most similar."""
    pairs = similarity[similarity["group_a"] != similarity["group_b"]].sort_values("similarity", kind="stable")
    least_similar, most_similar = pairs.iloc[0], pairs.iloc[-1]
    headline = (
        f"{least_similar['group_a']} and {least_similar['group_b']} differ most in what they buy"
        if least_similar["similarity"] < 0
        else "These groups have the same profile"
    )
    return headline, f"{most_similar['group_b']} and {most_similar['group_a']} are the most alike."


def describe_company_profile(profiles: CompanyProfiles, company: str) -> str:
    """Return a headline with the top-ranked lift of the customers of `company` in `profiles`."""
    lifts = profiles.rank_lifts(company)
    if lifts.empty:
        own_value = profiles.own_values.get(company, company)
        subject = "Customers" if own_value == company else f"Apart from {own_value}, customers"
        return f"{subject} of {company} buy much the same as everyone else"
    return f"Customers of {company} favour {lifts.index[0]}: {lifts.iloc[0]:.1f}× its usual share of purchases"
