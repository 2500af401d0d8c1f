"""Purchase probabilities follow a planted season, and their intervals cover the actual totals."""

import numpy as np
import pandas as pd
import pytest

from core.evaluation.count_intervals import compute_count_interval, estimate_log_error
from core.recommendation.demand_forecast import forecast_demand
from core.recommendation.interactions import Interactions
from core.recommendation.purchase_calibration import scale_probabilities
from core.recommendation.tables.items import compute_item_buyer_interval, get_item_buyers
from core.recommendation.tables.lists import get_recommendation_totals, get_recommendations
from core.recommendation.tables.queries import RecommendationQuery

START_DATE = pd.Timestamp("2022-01-01")
PEAK_START_DAY = 364 + 250
QUERY = RecommendationQuery()


def generate_sales(peak_multiplier):
    """Return two years of 1,500 customers, whose rate is `peak_multiplier` times higher for 28 days each year."""
    rng, day = np.random.default_rng(0), np.arange(728)
    season = np.where((day - PEAK_START_DAY) % 364 < 28, peak_multiplier, 1)
    customer, sale_day = np.nonzero(rng.random((1500, 728)) < rng.gamma(2, 0.005, (1500, 1)) * season)
    return pd.DataFrame(
        {
            "customer_id": customer.astype(str),
            "date": START_DATE + pd.to_timedelta(sale_day, "D"),
            "item": np.minimum(rng.geometric(0.15, len(customer)), 20).astype(str),
            "amount": 10.0,
        }
    )


@pytest.mark.parametrize("cutoff_day", [PEAK_START_DAY, PEAK_START_DAY + 28], ids=["before-peak", "after-peak"])
def test_top_ten_probabilities_are_within_15_percent(make_workspace, cutoff_day):
    sales, cutoff = generate_sales(2.5), START_DATE + pd.Timedelta(days=cutoff_day)
    workspace = make_workspace(transactions=sales[sales["date"] < cutoff])
    is_future = sales["date"].between(cutoff, cutoff + pd.Timedelta(days=27))
    future_pairs = sales.loc[is_future, ["customer_id", "item"]].drop_duplicates()
    lists = get_recommendations(workspace, QUERY)
    hit_count = len(lists.merge(future_pairs))
    assert lists["probability"].sum() == pytest.approx(hit_count, rel=0.15)
    assert (lists.groupby("customer_id")["probability"].diff().dropna() <= 0).all()

    low, high = get_recommendation_totals(workspace, QUERY).interval
    assert low <= hit_count <= high < 2.5 * low
    buyers = get_item_buyers(workspace, QUERY, "1")
    low, high = compute_item_buyer_interval(workspace, QUERY, "1", buyers)
    assert low <= len(buyers.merge(future_pairs.query("item == '1'"))) <= high


@pytest.mark.parametrize(("day_count", "horizon_days"), [(200, 28), (728, 1), (728, 90), (728, 242)])
def test_constant_demand_is_not_scaled(day_count, horizon_days):
    item_days = generate_sales(1).rename(columns={"date": "day"})
    interactions = Interactions.from_tables(item_days, item_days[["item"]].drop_duplicates()).truncate_before(day_count)
    forecast = forecast_demand(interactions, horizon_days, day_count - horizon_days, horizon_days)
    # One day has 15 purchases, so the calibration window's own noise is corrected.
    assert forecast.multiplier == pytest.approx(1, abs=0.5 if horizon_days == 1 else 0.15)
    assert forecast.is_season_known == (day_count > 364)


@pytest.mark.parametrize("multiplier", [0.05, 0.5, 1, 3, 20])
def test_scaling_preserves_order_and_bounds(multiplier):
    scaled = scale_probabilities(np.linspace(0, 1, 1001), multiplier)
    assert (np.diff(scaled) > 0).all()
    assert scaled[[0, 1, -1]] == pytest.approx([0, 0.001 * multiplier, 1], rel=1e-4)


@pytest.mark.parametrize("expected_count", [40, 5000])
def test_count_interval_covers_80_percent(expected_count):
    rng = np.random.default_rng(0)
    log_error = estimate_log_error(rng.normal(0, 0.15, 500))
    low, high = compute_count_interval(expected_count, log_error, np.inf)
    counts = rng.poisson(expected_count * np.exp(rng.normal(0, 0.15, 4000)))
    assert np.mean((low <= counts) & (counts <= high)) == pytest.approx(0.8, abs=0.05)


def test_count_interval_is_bounded_by_the_population():
    assert compute_count_interval(98, 0.3, 100)[1] == 100
    assert compute_count_interval(0, 0.3, 100) == (0, 0)
