import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.forecasting.forecast import Forecaster
from core.forecasting.history import WeeklyHistory
from core.forecasting.sources import compute_source_shares

LAST_DATE = pd.Timestamp("2026-09-30")


def build_history(daily_values):
    dates = pd.date_range(end=LAST_DATE, periods=len(daily_values))
    return WeeklyHistory.from_daily(pd.Series(daily_values, dates), LAST_DATE)


def forecast_weeks(daily_values, week_count):
    return Forecaster.fit(build_history(daily_values)).forecast_weeks(week_count)


def generate_noisy_days(seed, week_count, spread=0.15):
    return 100 * np.random.default_rng(seed).lognormal(0, spread, week_count).repeat(7)


def test_constant_sales_are_forecast_exactly():
    forecast = forecast_weeks(np.full(800, 10.0), 52)
    assert forecast["revenue"].to_numpy() == pytest.approx(70)
    assert forecast["start"].tolist() == list(pd.date_range("2026-10-01", periods=52, freq="7D"))


@pytest.mark.parametrize("week_count", [54, 96, 160])
def test_december_peak_is_forecast_once_it_was_seen(week_count):
    is_december = pd.date_range(end=LAST_DATE, periods=7 * week_count).month == 12
    forecast = forecast_weeks(generate_noisy_days(0, week_count, 0.05) * np.where(is_december, 4, 1), 22)
    revenue = forecast.set_index("start")["revenue"]
    assert revenue["2026-12-10":"2026-12-17"].mean() == pytest.approx(2800, rel=0.3)
    assert revenue["2027-02-01":].mean() == pytest.approx(700, rel=0.15)


def test_step_in_sales_is_not_a_season():
    forecast = forecast_weeks(generate_noisy_days(1, 130) * np.where(np.arange(910) > 700, 10, 1), 52)
    assert forecast["revenue"].between(4500, 11_000).all()


@pytest.mark.parametrize("origin", [20, 51, 52, 70])
def test_forecast_and_interval_use_nothing_after_origin(origin):
    history = build_history(generate_noisy_days(2, 110, 0.4))
    truncated_history = WeeklyHistory(history.daily.iloc[: 7 * (origin + 1)])
    pd.testing.assert_frame_equal(
        Forecaster.fit(history).forecast_weeks(53, origin), Forecaster.fit(truncated_history).forecast_weeks(53)
    )


def test_intervals_cover_about_four_in_five():
    weeks = pd.concat(
        Forecaster.fit(build_history(generate_noisy_days(seed, 230))).run_backtests(13) for seed in (0, 1)
    )
    assert 0.7 < weeks["actual"].between(weeks["low"], weeks["high"]).mean() < 0.92


def test_interval_is_wider_when_season_is_unknown():
    days = generate_noisy_days(3, 53, 0.03)
    short_total, long_total = (forecast_weeks(values, 13).iloc[-1] for values in (days[21:], days))
    short_width, long_width = (row["cumulative_high"] - row["cumulative_low"] for row in (short_total, long_total))
    assert short_width > 2 * long_width


def test_only_planted_week_is_unusual():
    days = generate_noisy_days(4, 40, 0.02)
    days[-21:-14] *= 3
    weeks = Forecaster.fit(build_history(days)).compute_expectations()
    assert weeks.loc[weeks["is_unusual"], "start"].tolist() == [pd.Timestamp("2026-09-10")]


def test_stray_date_is_not_history():
    values = pd.Series(5.0, pd.date_range(end=LAST_DATE, periods=73).insert(0, pd.Timestamp("2019-01-01")))
    assert WeeklyHistory.from_daily(values, LAST_DATE).weekly.tolist() == [35] * 10


@pytest.mark.parametrize(("later_first_orders", "expected_week_count"), [(0, 50), (20, 60)])
def test_launch_is_dropped_only_if_nobody_joins_any_more(later_first_orders, expected_week_count):
    history = build_history(np.full(420, 100.0))
    first_orders = pd.Series(np.where(np.arange(420) < 70, 80, later_first_orders), history.daily.index)
    assert history.drop_launch(first_orders).week_count == expected_week_count


def test_source_shares_follow_cohort_spend():
    # Seven customers join a week. Each spends 30 in that week and 10 in the next, and guests spend 70 a week.
    history = build_history(np.full(420, 50.0))
    cohort_revenue = pd.DataFrame({"cohort": [5, 5], "age": [0, 1], "revenue": [26 * 210.0, 26 * 70.0]})
    shares = compute_source_shares(history, history.daily / 50, cohort_revenue, history.daily / 5)
    assert shares.iloc[0].tolist() == pytest.approx([0.2, 0.6, 0.2])
    assert shares.iloc[5].tolist() == pytest.approx([0, 0.8, 0.2])


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(4, 120), st.sampled_from([0.0, 0.02, 0.3, 1.0]), st.sampled_from([0, 200]))
def test_forecast_is_finite_ordered_and_scales_with_revenue(seed, week_count, sale_probability, refund):
    rng = np.random.default_rng(seed)
    days = (rng.lognormal(5, 1.5, 7 * week_count) - refund) * (rng.random(7 * week_count) < sale_probability)
    forecast = forecast_weeks(days, 53).drop(columns="start")
    total = forecast["revenue"].cumsum()
    assert np.isfinite(forecast).all(axis=None)
    assert (forecast >= 0).all(axis=None)
    assert forecast["revenue"].between(forecast["low"] - 1e-6, forecast["high"] + 1e-6).all()
    assert total.between(forecast["cumulative_low"] - 1e-6, forecast["cumulative_high"] + 1e-6).all()
    assert forecast["revenue"].max() <= 5 * max(build_history(days).weekly.max(), 1e-6)
    assert forecast_weeks(100 * days, 53)["revenue"].sum() == pytest.approx(100 * total.iloc[-1], rel=0.01, abs=0.01)


def test_recent_net_refunds_do_not_drop_history():
    history = build_history(np.r_[np.full(392, 100.0), np.full(28, -500.0)])
    assert history.drop_launch(history.daily - 50).week_count == 60


def test_range_starts_at_zero_for_week_that_was_closed_last_year():
    days = np.full(7 * 54, 100.0)
    days[28:35] = 0
    assert np.flatnonzero(forecast_weeks(days, 13)["low"] == 0).tolist() == [2]
