"""Assembles a `ReportDocument` from a workspace and its report config."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from core.analytics.performance import Period, build_period_presets
from core.analytics.performance_report import (
    BASELINE_PHRASES,
    format_metric_value,
    format_period,
    format_relative_change,
)
from core.analytics.tables.customer_days import get_customer_index, get_data_period
from core.analytics.tables.performance import METRICS, get_default_period, get_performance, list_covered_baselines
from core.audiences.tables import find_audience_rule, get_audience_members
from core.datasets.member_sets import create_member_set, select_member_rows
from core.datasets.sales import get_report_date
from core.errors import InsufficientDataError, UserError
from core.formatting import format_count, format_date
from core.registry import REPORT_CHAPTERS, ReportChapter
from core.report.config import DEFAULT_TITLE, ReportConfig, read_logo, read_report_config
from core.report.document import Chapter, KeyFigure, ReportDocument
from core.runtime.report_section import ReportContext, ReportSection
from core.storage.audiences import read_audience_rules
from core.storage.directory import get_workspace_name
from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace

KEY_METRICS = ("revenue", "orders", "average_order_value", "new_customers")
UNNARROWED_SUFFIX = " (whole shop)"


def create_report_context(workspace: Workspace, config: ReportConfig) -> ReportContext:
    """Return the period and audience members of `config`. Raises `UserError` if either is no longer valid."""
    member_set, dates = None, None
    if config.audience is not None:
        if config.audience not in read_audience_rules(workspace):
            raise UserError(f"The report's audience {config.audience} no longer exists. Change it on the Report page.")
        members = get_audience_members(workspace, find_audience_rule(workspace, config.audience))
        if members.empty:
            raise InsufficientDataError(f"The report's audience {config.audience} has no members now.")
        member_set = create_member_set(members)
    with suppress(InsufficientDataError):
        period = _resolve_period(workspace, config)
        dates = period.start, period.end
    return ReportContext(workspace, dates, member_set, partial(select_member_rows, member_set=member_set))


def _resolve_period(workspace: Workspace, config: ReportConfig) -> Period:
    data_period = get_data_period(workspace)
    if config.dates is None:
        return build_period_presets(data_period).get(config.period_preset or "") or get_default_period(workspace)
    if not data_period.overlaps(period := Period(*config.dates)):
        raise UserError(
            f"The report's period, {format_period(period)}, is outside the sales, which run from "
            f"{format_period(data_period)}. Change it on the Report page."
        )
    return Period(max(period.start, data_period.start), min(period.end, data_period.end))


def build_document(workspace: Workspace) -> ReportDocument:
    """Return the report of `workspace` under its stored config. A section whose data or model is missing is omitted."""
    config, report_date = read_report_config(workspace), get_report_date(workspace)
    context = create_report_context(workspace, config)
    chapters = []
    for key, spec in REPORT_CHAPTERS.items():
        if key not in config.excluded_chapters and (sections := _build_sections(spec, context)):
            suffix = UNNARROWED_SUFFIX if context.member_set and not spec.applies_audience else ""
            sections = [replace(section, topic=section.topic + suffix) for section in sections]
            chapters.append(Chapter(spec.title + suffix, sections, config.comments.get(key, "").strip()))
    period = Period(*context.dates) if context.dates and "performance" not in config.excluded_chapters else None
    facts = [("Period", format_period(period))] if period else []
    facts += [("Audience", config.audience)] if config.audience else []
    facts += _list_customer_facts(context) if context.dates else []
    return ReportDocument(
        title=config.title.strip() or DEFAULT_TITLE,
        workspace_name=get_workspace_name(workspace),
        logo=read_logo(workspace),
        facts=[*facts, ("As of", format_date(report_date))],
        demo_origin=DEMO_ORIGIN.get(workspace),
        introduction=config.introduction.strip(),
        key_figures=_list_key_figures(context, period) if period else [],
        chapters=chapters,
        currency=workspace.currency,
    )


def _build_sections(spec: ReportChapter, context: ReportContext) -> list[ReportSection]:
    sections: list[ReportSection] = []
    for build_sections in spec.get_builders():
        with suppress(InsufficientDataError):
            sections += build_sections(context if spec.applies_audience else ReportContext(context.workspace))
    return sections


def _list_customer_facts(context: ReportContext) -> list[tuple[str, str]]:
    """Return the number of customers in the sales. Contacts who never bought and guests are not customers."""
    customer_count = len(context.select_members(get_customer_index(context.workspace)))
    first_date = format_date(get_data_period(context.workspace).start)
    return [("Covers", f"{format_count(customer_count, 'customer')} since {first_date}")] if customer_count else []


def _list_key_figures(context: ReportContext, period: Period) -> list[KeyFigure]:
    workspace, figures = context.workspace, []
    metrics = get_performance(workspace, period, context.member_set)
    baselines = list_covered_baselines(workspace, period)
    for name in [name for name in KEY_METRICS if name in metrics.index and metrics.loc[name].any()]:
        current = metrics["current"][name]
        changes = [
            f"{change} on {BASELINE_PHRASES[baseline]}"
            for baseline in baselines
            if (change := format_relative_change(current, metrics[baseline][name]))
        ]
        label = "Average order value" if name == "average_order_value" else METRICS[name].label
        figures.append(KeyFigure(label, format_metric_value(name, current, workspace.currency), "\n".join(changes)))
    return figures
