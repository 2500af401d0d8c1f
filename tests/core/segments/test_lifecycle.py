"""Lifecycle stages, and their agreement with RFM segments, Home, the report and campaigns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.analytics.tables.insights import get_insights
from core.campaigns.tables.targeting import OfferCandidateBuilder
from core.runtime.report_section import ReportContext
from core.segments.lifecycle import LIFECYCLE_STAGES, assign_stages
from core.segments.lifecycle_report import build_lifecycle_sections
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.rfm import score_rfm
from tests.support.lifecycle import list_consistency_flags

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
LAST_DAY = pd.Timestamp("2025-12-31")


def make_totals(order_counts, gap_days, days_since):
    last_dates = LAST_DAY - pd.to_timedelta(days_since, "D")
    span_days = (np.array(order_counts) - 1) * np.array(gap_days)
    return pd.DataFrame(
        {
            "customer_id": [f"c{index}" for index in range(len(order_counts))],
            "visits": order_counts,
            "first_visit": last_dates - pd.to_timedelta(span_days, "D"),
            "last_visit": last_dates,
            "spend": 20.0 * np.array(order_counts),
        }
    )


def make_win_back_sales():
    days_since = {
        "regular": range(40, 200, 10),
        "lapsed": (300, 320, 340, 360),
        "yesterday": (1, 300, 305, 310),
        "today": (0, 30, 60, 90),
        "new": (5,),
        "once": (400,),
    }
    rows = [(name, LAST_DAY - pd.Timedelta(days=day), 10.0) for name, days in days_since.items() for day in days]
    return pd.DataFrame(rows, columns=["customer_id", "date", "amount"])


def list_win_back_ids(workspace):
    return sorted(OfferCandidateBuilder(workspace, 14).build_candidates(["win-back"], False)["customer_id"])


@pytest.mark.parametrize(
    ("order_count", "gap_days", "days_since", "expected_stage"),
    [
        (50, 2, 13, "Active"),
        (50, 2, 14, "Overdue"),
        (20, 7, 27, "Active"),
        (20, 7, 28, "Overdue"),
        (20, 7, 90, "Lapsed"),
        (5, 30, 59, "Active"),
        (5, 30, 60, "Overdue"),
        (5, 30, 120, "Lapsed"),
        (2, 3, 41, "Active"),  # The usual gap is (3 + 30 + 30) / 3 = 21 days.
        (2, 3, 42, "Overdue"),
        (2, 365, 454, "Active"),
        (2, 365, 455, "Overdue"),
        (2, 365, 730, "Lapsed"),
        (1, 0, 59, "New"),
        (1, 0, 60, "One-time"),
    ],
)
def test_stage_boundaries_in_monthly_shop(order_count, gap_days, days_since, expected_stage):
    totals = make_totals([order_count, 6, 6, 6], [gap_days, 30, 30, 30], [days_since, 0, 0, 0])
    assert assign_stages(totals, LAST_DAY)["stage"][0] == expected_stage


@pytest.mark.parametrize("seed", range(8))
def test_stage_invariants_on_random_shops(seed):
    generator, size = np.random.default_rng(seed), 500
    order_counts = generator.geometric(generator.uniform(0.05, 0.8), size)
    gap_days = generator.geometric(1 / (3 * 2**seed), size).clip(max=400)
    days_since = generator.geometric(1 / 100, size) - 1
    totals = make_totals(order_counts, gap_days, days_since)
    stages = assign_stages(totals, LAST_DAY)["stage"]
    is_win_back = stages.isin(["Overdue", "Lapsed"])

    assert (stages.isin(["New", "One-time"]) == (order_counts == 1)).all()
    assert not is_win_back[(days_since < 14) | (days_since <= gap_days)].any()
    assert is_win_back[(order_counts >= 4) & (days_since >= np.maximum(4 * gap_days, 14))].all()
    later_stages = assign_stages(totals, LAST_DAY + pd.Timedelta(days=30))["stage"]
    assert (later_stages.map(LIFECYCLE_STAGES.index).astype(int) >= stages.cat.codes).all()
    scores = score_rfm(totals, LAST_DAY).set_index("customer_id").loc[totals["customer_id"]]
    assert all(list_consistency_flags(stages, scores["segment"]))
    assert (scores["frequency"] == 1).tolist() == (order_counts == 1).tolist()


def test_yearly_renewers_differ_from_customers_who_missed_two_renewals(make_workspace, run_export):
    workspace = make_workspace(transactions=pd.read_csv(CASES_DIRECTORY / "yearly-renewals.csv"))
    table = run_export(workspace, "lifecycle").set_index("customer_id")
    expected_stages = {f"renews{index}": "Active" for index in range(7)}
    assert table["stage"].to_dict() == expected_stages | {f"left{index}": "Lapsed" for index in range(4)}
    assert set(table["annual_spend"]) == {120}


def test_shop_without_repeat_customers_has_no_win_back(make_workspace):
    workspace = make_workspace(transactions=pd.read_csv(CASES_DIRECTORY / "all-one-time.csv"))
    # One order every 9 days, so ten are less than 90 days old.
    assert get_lifecycle_stages(workspace)["stage"].tolist().count("New") == 10
    assert list_win_back_ids(workspace) == []
    assert next(build_lifecycle_sections(ReportContext(workspace))).finding == "No one has ordered a second time yet"


def test_annual_spend_is_net_and_ends_at_last_order(make_workspace):
    rows = [
        ("a", "2023-01-01", 500.0),
        ("a", "2023-06-01", 40.0),
        ("a", "2024-03-01", 60.0),
        ("a", "2024-03-09", -15.0),
    ]
    rows += [("b", "2025-12-01", 10.0), ("b", "2025-12-02", -30.0), ("refund only", "2025-12-02", -5.0)]
    workspace = make_workspace(transactions=pd.DataFrame(rows, columns=["customer_id", "date", "amount"]))
    assert get_lifecycle_stages(workspace).set_index("customer_id")["annual_spend"].to_dict() == {"a": 85, "b": 0}


def test_home_report_and_campaigns_select_same_customers(make_workspace):
    workspace = make_workspace(transactions=make_win_back_sales())
    headline = "2 repeat customers have stopped ordering"
    assert list_win_back_ids(workspace) == ["lapsed", "regular"]
    assert get_insights(workspace)[0].headline == headline
    section = next(build_lifecycle_sections(ReportContext(workspace)))
    assert section.finding == headline and "1 overdue and 1 lapsed" in section.detail and "200" in section.detail


def test_win_back_omits_customer_with_later_purchase_event(make_workspace):
    events = pd.DataFrame({"customer_id": ["regular"], "date": [LAST_DAY], "event": ["purchase"]})
    assert list_win_back_ids(make_workspace(transactions=make_win_back_sales(), events=events)) == ["lapsed"]


@pytest.mark.parametrize(
    ("order_count", "shop_gap", "expected_stage"), [(2, 30, "Overdue"), (4, 30, "Active"), (2, 900, "Active")]
)
def test_gap_of_years_is_schedule_only_if_repeated_or_usual_in_shop(order_count, shop_gap, expected_stage):
    totals = make_totals([order_count, 5, 5, 5], [900, *[shop_gap] * 3], [650, 1, 1, 1])
    assert assign_stages(totals, LAST_DAY)["stage"].iloc[0] == expected_stage
