"""The Results page: the lift of launched plans and of imported experiments."""

from functools import partial

import streamlit as st

from core.campaigns.charts import plot_arm_gains, plot_order_rates, plot_qini_curve
from core.campaigns.design import read_design
from core.campaigns.report import describe_best_arm, describe_plan_result, describe_uplift
from core.campaigns.service import resolve_control_arm, save_pre_treatment_columns
from core.campaigns.tables.experiment_analysis import (
    GROUP_GAIN_COLUMNS,
    UpliftResult,
    get_attributes,
    get_default_control,
    get_experiment_summary,
    get_pre_treatment_columns,
    get_uplift,
    list_arms,
    list_experiments,
)
from core.campaigns.tables.experiments import EXPERIMENT_TABLE
from core.campaigns.tables.offer_terms import format_plan_label
from core.campaigns.tables.results import (
    ALL_CAMPAIGNS,
    CAMPAIGN_ARMS_TABLE,
    CAMPAIGN_RESULTS_TABLE,
    PlanResult,
    get_arm_table,
    get_campaign_results,
    get_plan_result,
    list_launched_plans,
)
from core.errors import InsufficientDataError
from core.formatting import format_date, format_people
from core.runtime.amounts import has_amounts
from core.storage.plans import Plan
from core.storage.workspace import Workspace
from pages.components.empty_state import TABLE_DESCRIPTIONS, render_template_button, require_any_table
from pages.components.navigation import get_page
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header

METHOD_DESCRIPTION = """
The people held out were chosen at random, so they show what the others would have done with no offer. The gap
between the two, times the number contacted, is what the campaign added. Its 95% interval says how far luck could
have moved that.

The verdict goes by orders over the whole plan, once the offer has ended. Judged that way, about one campaign in
twenty with no real effect seems to have one. Single campaigns get an interval but no verdict, because among many
some would stand out by luck.

In an A/B campaign, each offer is compared with the holdout group and with every other offer. All intervals are
widened for the number of comparisons, so at most about one campaign in twenty with no real effect shows any.

In an outside test with several offers, one may look best by luck. The intervals are widened for the number of offers
(a Bonferroni correction), so at most about one test in twenty with no real effect shows one. A model learns whom each
offer moved, from columns recorded before the test. Every row is scored by a model that did not see it.
"""


def render_page(workspace: Workspace) -> None:
    """Render the results of the selected launched plan and of the selected experiment."""
    require_any_table(workspace, "transactions", "experiments")
    header_container = st.container()
    plan, result = _render_plan_selector(workspace), None
    has_only_experiments = plan is None and workspace.has_table("experiments")
    headline = "Launch a campaign, and its real effect appears here"
    detail: str | None = "Or add a test that you ran elsewhere."
    if plan:
        try:
            result = get_plan_result(workspace, plan)
            headline, detail = describe_plan_result(result, workspace.currency, has_amounts=has_amounts(workspace))
        except InsufficientDataError as error:
            headline, detail = "Waiting for your later sales", str(error)
    elif has_only_experiments:
        headline, detail = "Here is how your outside test came out", None
    header = TabHeader(header_container, partial(render_page_header, "Results", headline, detail))
    tabs = {
        "Your campaigns": partial(_render_campaigns_tab, workspace, plan, result),
        "Outside tests": partial(_render_experiments_tab, workspace),
    }
    if has_only_experiments:
        tabs = dict(reversed(tabs.items()))
    render_tabs("results", tabs | {"Method": partial(st.markdown, METHOD_DESCRIPTION)}, header)


def _render_plan_selector(workspace: Workspace) -> Plan | None:
    plans = {plan.id: plan for plan in list_launched_plans(workspace)}
    if not plans:
        return None
    index = next((index for index, plan_id in enumerate(plans) if str(plan_id) == st.query_params.get("plan")), 0)
    labels = {plan.id: f"{format_plan_label(plan)}, sent on {format_date(plan.send_date)}" for plan in plans.values()}
    plan_id = st.selectbox("Plan", plans, index, labels.__getitem__, width=560)
    if plan_id != list(plans)[index]:
        st.query_params["plan"] = str(plan_id)
        st.rerun()
    return plans[plan_id]


def _render_campaigns_tab(workspace: Workspace, plan: Plan | None, result: PlanResult | None) -> None:
    if plan is None or result is None:
        page_name, label = ("data", "Add later sales") if plan else ("campaigns", "Plan a campaign")
        st.page_link(get_page(page_name), label=label, icon=":material/arrow_forward:")
        return
    total, design = result.total, read_design(plan.settings)
    render_section_header(
        f"{format_people(total.treatment_count)} got an offer, and {total.holdout_count:,} were held out",
        "This campaign is generated for the demo, and its effect is planted."
        if design and design.is_generated
        else None,
    )
    if total.order_lift:
        st.altair_chart(plot_order_rates(result.list_order_rates()))
    results = get_campaign_results(workspace, plan)
    hidden_names = ["plan", "people_needed", "held_out" if design else "verdict"]
    hidden_names += [] if results["codes_used"].any() else ["codes_used"]
    displayed_rows = results.drop(columns=hidden_names).replace({ALL_CAMPAIGNS: "All offers"} if design else {})
    render_table(displayed_rows, CAMPAIGN_RESULTS_TABLE.columns, has_estimates=True)
    render_download(results, "campaign results")
    if result.comparisons:
        render_section_header(
            "Offer against offer", "The 95% intervals on this tab are widened for the number of comparisons."
        )
        comparisons = get_arm_table(workspace, plan)
        render_table(comparisons.drop(columns="plan"), CAMPAIGN_ARMS_TABLE.columns, has_estimates=True)
        render_download(comparisons, "campaign arms")


def _render_experiments_tab(workspace: Workspace) -> None:
    experiments = {experiment.id: experiment for experiment in reversed(list_experiments(workspace))}
    if not experiments:
        render_section_header(
            "Add a test that you ran elsewhere on the Data page", f"The file has {TABLE_DESCRIPTIONS['experiments']}."
        )
        render_template_button("experiments")
        return
    with st.container(horizontal=True):
        names = {experiment_id: experiment.report.name for experiment_id, experiment in experiments.items()}
        experiment = experiments[st.selectbox("Test", names, format_func=names.__getitem__, width=320)]
        arms, default_control = list_arms(workspace, experiment), get_default_control(workspace, experiment)
        default_index = arms.index(default_control) if default_control in arms else None
        control = st.selectbox("The arm that got nothing", arms, default_index, width=260)
    if control is None:
        return
    summary = get_experiment_summary(workspace, experiment, resolve_control_arm(workspace, experiment, control))
    render_section_header(*describe_best_arm(summary, control))
    st.altair_chart(plot_arm_gains(summary[summary["arm"] != control].sort_values("conversion", ascending=False)))
    render_table(summary.filter(["arm", "people", "conversion", "spend"]), EXPERIMENT_TABLE.columns)
    render_download(summary, "experiment")
    _render_pre_treatment_form(workspace, experiment.id)
    _render_uplift(get_uplift(workspace, experiment.id, control))


def _render_pre_treatment_form(workspace: Workspace, experiment_id: int) -> None:
    available_columns = get_attributes(workspace, experiment_id).columns
    if available_columns.empty:
        return
    saved_columns = get_pre_treatment_columns(workspace, experiment_id)
    with st.form("pre-treatment columns", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        columns = st.multiselect(
            "Columns recorded before the test",
            available_columns,
            saved_columns,
            key=f"pre-treatment columns {experiment_id} {saved_columns}",
            help="Only these are used to find whom an offer moves. Leave out anything that the offer could have "
            "changed, such as opens, visits or totals that include the test's weeks.",
        )
        if st.form_submit_button("Confirm columns"):
            save_pre_treatment_columns(workspace, experiment_id, columns)
            st.rerun()


def _render_uplift(result: UpliftResult) -> None:
    arm = st.segmented_control(
        "Whom to mail with",
        result.curves,
        default=result.find_most_targetable_arm(),
        required=True,
        format_func=escape_markdown,
    )
    render_section_header(*describe_uplift(result, arm))
    chart_column, table_column = st.columns(2, gap="large")
    chart_column.altair_chart(plot_qini_curve(result.curves[arm].points))
    with table_column:
        render_table(result.compute_group_gains(arm), GROUP_GAIN_COLUMNS, height=320)
    render_download(result.best_arms.dropna(axis="columns", how="all"), "uplift", "Each person's best offer")
