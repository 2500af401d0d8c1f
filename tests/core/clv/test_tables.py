import pandas as pd
import pytest

from core.clv.tables import get_at_risk_customers, get_clv_forecast, get_spend_by_decile, get_win_back_list
from core.clv.win_back import summarize_win_back
from tests.support.demo import get_demo_tables


@pytest.fixture(scope="module")
def clv_model(install_demo_model):
    return install_demo_model("value")


def test_value_export_matches_purchase_history(run_export, demo_workspace, clv_model):
    transactions = get_demo_tables()["transactions"]
    purchases = transactions[transactions["amount"] > 0]
    days = purchases["date"].dt.normalize().groupby(purchases["customer_id"]).agg(["nunique", "min", "max"])
    expected_days_since = (transactions["date"].max().normalize() - days["max"]).dt.days
    expected_gaps = ((days["max"] - days["min"]).dt.days / (days["nunique"] - 1)).round().dropna()

    table = run_export(demo_workspace, "value").set_index("customer_id")

    assert set(table.index) == set(get_demo_tables()["customers"]["customer_id"]) | set(transactions["customer_id"])
    non_buyers = table.drop(transactions["customer_id"].unique())
    assert len(non_buyers) and non_buyers["churn_risk"].isna().all()
    assert (non_buyers[["purchases", "buy_probability", "value_12_months", "revenue_at_risk"]] == 0).all(axis=None)
    table = table.drop(non_buyers.index)
    assert table["purchases"].to_dict() == days["nunique"].to_dict()
    assert table["days_since"].to_dict() == expected_days_since.to_dict()
    assert table["usual_gap"].dropna().to_dict() == expected_gaps.to_dict()
    assert pd.to_datetime(table["next_purchase"]).min() > transactions["date"].max()
    assert table["expected_spend"].is_monotonic_decreasing
    assert (table["expected_spend"] <= table["value_12_months"]).all()


def test_value_export_trains_for_requested_horizon(run_export, demo_workspace, clv_model):
    transactions = get_demo_tables()["transactions"]
    recent_revenue = transactions.loc[
        transactions["date"] > transactions["date"].max() - pd.Timedelta(days=30), "amount"
    ]
    table = run_export(demo_workspace, "value", "--days", 30)
    assert set(table.query("purchases > 0")["customer_id"]) == set(transactions["customer_id"])
    assert pd.to_datetime(table["next_purchase"]).min() > transactions["date"].max()
    assert table["expected_spend"].sum() == pytest.approx(recent_revenue.sum(), rel=0.3)


def test_win_back_export_filters_and_ranks_forecast(run_export, demo_workspace, clv_model):
    forecast = run_export(demo_workspace, "value").set_index("customer_id")
    stages = run_export(demo_workspace, "lifecycle").set_index("customer_id")
    expected = (stages.query("stage in ['Overdue', 'Lapsed']")["annual_spend"] * forecast["churn_risk"]).dropna()
    table = run_export(demo_workspace, "win-back").set_index("customer_id")
    assert 5 <= len(table) < len(forecast)
    assert table["revenue_at_risk"].to_dict() == pytest.approx(expected.to_dict(), abs=0.006)
    assert forecast["revenue_at_risk"].sum() == pytest.approx(table["revenue_at_risk"].sum())
    assert table["revenue_at_risk"].is_monotonic_decreasing
    assert table["may_contact"].equals(table["exclusion_reason"].isna())


def test_risk_bands_partition_customers(demo_workspace, clv_model):
    forecast = get_clv_forecast(demo_workspace, clv_model)
    bounds = {"Low": (-1, 0.25), "Medium": (0.25, 0.5), "High": (0.5, 0.75), "Very high": (0.75, 1)}
    for band, (lower_bound, upper_bound) in bounds.items():
        expected = forecast[forecast["churn_risk"].between(lower_bound, upper_bound, inclusive="right")]
        assert set(get_at_risk_customers(demo_workspace, clv_model, band)["customer_id"]) == set(
            expected["customer_id"]
        )


def test_win_back_bars_sum_to_list_total(demo_workspace, clv_model):
    customers = get_win_back_list(demo_workspace, clv_model)
    summary = summarize_win_back(customers)
    assert summary["customers"].sum() == len(customers)
    assert summary["revenue_at_risk"].sum() == pytest.approx(customers["revenue_at_risk"].sum())


def test_first_decile_has_highest_expected_spend(demo_workspace, clv_model):
    expected_spend = get_clv_forecast(demo_workspace, clv_model)["expected_spend"]
    decile_spend = get_spend_by_decile(demo_workspace, clv_model)
    sizes = decile_spend["customers"]
    assert (len(sizes), sizes.sum()) == (10, len(expected_spend))
    assert sizes.max() - sizes.min() <= 1
    assert decile_spend["expected_spend"].iloc[0] == pytest.approx(expected_spend.nlargest(sizes.iloc[0]).sum())
