import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from core.clv.daily_sales import CustomerDailySales
from core.clv.model import ClvModel, forecast_clv, predict_days_to_purchase
from core.clv.periods import SnapshotCache
from core.clv.training import train_clv_model
from core.errors import InsufficientDataError
from core.ml.training import TrainingOptions

START = pd.Timestamp("2024-01-01")


@pytest.fixture(scope="module", autouse=True)
def single_blas_thread():
    """Apply the thread limit of `CLV_MODEL.train`; contention between BLAS threads slows small fits."""
    with threadpool_limits(1, "blas"):
        yield


def simulate_sales(customer_count, day_count, seed=0):
    """Return daily sales in which each customer has a random join day, purchase rate, amount and dropout day."""
    rng = np.random.default_rng(seed)
    join_day, rate = rng.integers(0, day_count // 2, (customer_count, 1)), rng.gamma(1.2, 0.04, (customer_count, 1))
    dropout_day, calendar = join_day + rng.exponential(1.5 * day_count, (customer_count, 1)), np.arange(day_count)
    customer, day = np.nonzero(
        (calendar == join_day)
        | ((calendar > join_day) & (calendar < dropout_day) & (rng.random((customer_count, day_count)) < rate))
    )
    amount = rng.gamma(4, rng.lognormal(2, 0.6, customer_count)[customer]).round(2)
    return pd.DataFrame(
        {
            "customer_id": [f"c{index}" for index in customer],
            "day": START + pd.to_timedelta(day, "D"),
            "spend": amount,
            "gross": amount,
        }
    )


def train_and_forecast(rows, horizon_days=90):
    trained_model = train_clv_model(CustomerDailySales.from_frame(rows), horizon_days, TrainingOptions())
    return trained_model, forecast_clv(
        ClvModel.model_validate(trained_model.parameters), CustomerDailySales.from_frame(rows)
    ).set_index("customer_id")


def test_forecasts_match_holdout_year():
    rows, cutoff = simulate_sales(3000, 900), START + pd.Timedelta(days=535)
    trained_model, table = train_and_forecast(rows[rows["day"] < cutoff])

    def sum_spend(horizon_days):
        holdout_rows = rows[rows["day"].between(cutoff, cutoff + pd.Timedelta(days=horizon_days - 1))]
        return holdout_rows.groupby("customer_id")["spend"].sum().reindex(table.index, fill_value=0)

    assert all(evaluation.improvement_interval[0] > 0 for evaluation in trained_model.evaluations[:2])
    assert table["buy_probability"].mean() == pytest.approx((sum_spend(90) > 0).mean(), abs=0.03)
    assert table["expected_spend"].sum() == pytest.approx(sum_spend(90).sum(), rel=0.08)
    assert table["value_12_months"].sum() == pytest.approx(sum_spend(365).sum(), rel=0.15)
    assert 0.7 < sum_spend(365).between(table["value_low"], table["value_high"]).mean() < 0.92


def test_clv_beats_baseline_on_small_dataset():
    rows = simulate_sales(200, 60, seed=0)
    trained_model, table = train_and_forecast(rows)
    # A single evaluation on 200 customers is noisy, so ten datasets are evaluated.
    other_models = [train_and_forecast(simulate_sales(200, 60, seed))[0] for seed in range(1, 10)]
    evaluations = [model.evaluations for model in (trained_model, *other_models)]
    assert sum(probability.beats_baseline and spend.beats_baseline for probability, spend, *_ in evaluations) >= 8
    assert table.drop(columns=["usual_gap", "next_purchase"]).notna().all(axis=None)
    assert train_and_forecast(rows.sample(frac=1, random_state=1))[0] == trained_model


def test_forecast_for_lapsed_active_and_refund_only_customers():
    def make_customer(customer_id, days, spend):
        return pd.DataFrame(
            {
                "customer_id": customer_id,
                "day": START + pd.to_timedelta(days, "D"),
                "spend": spend,
                "gross": max(spend, 0),
            }
        )

    extra_customers = [
        make_customer("lapsed", range(0, 300, 3), 200.0),
        make_customer("active", range(0, 400, 3), 200.0),
        make_customer("refund", [399], -50.0),
    ]
    table = train_and_forecast(pd.concat([simulate_sales(500, 400), *extra_customers]))[1]
    assert table.loc["active", "churn_risk"] < 0.15 < 0.7 < table.loc["lapsed", "churn_risk"]
    assert table.loc["active", "next_purchase"] < START + pd.Timedelta(days=407)
    for column in ("buy_probability", "expected_spend", "value_12_months"):
        assert table.loc["refund", column] == table[column].min()


def test_features_ignore_rows_after_cutoff():
    rows = simulate_sales(300, 300)
    is_after_cutoff = rows["day"] >= START + pd.Timedelta(days=200)
    modified_rows = rows[is_after_cutoff].assign(
        spend=-9.0, gross=0.0, customer_id=lambda table: table["customer_id"].to_numpy()[::-1]
    )
    original_features, modified_features = (
        SnapshotCache(CustomerDailySales.from_frame(frame)).get_features(200).matrix
        for frame in (rows, pd.concat([rows[~is_after_cutoff], modified_rows]))
    )
    np.testing.assert_array_equal(original_features, modified_features)


def test_seasonal_sales_give_bounded_intervals():
    season = simulate_sales(100, 110)
    table = train_and_forecast(pd.concat([season, season.assign(day=season["day"] + pd.Timedelta(days=365))]))[1]
    spend_if_buying = table["value_12_months"] / table["buy_probability_12_months"]
    assert (table["value_high"] <= 4 * spend_if_buying + 1).all()


def test_days_to_purchase_is_median():
    probabilities = 1 - 0.5 ** (np.array([[7, 30, 90, 365]]) / 11.5)
    assert predict_days_to_purchase(pd.DataFrame(probabilities, columns=[7, 30, 90, 365])).item() == 12


@pytest.mark.parametrize(
    ("customer_count", "day_count", "message"), [(100, 14, "covers 14 days"), (5, 200, "at least 10 customers")]
)
def test_insufficient_data_error_names_cause(customer_count, day_count, message):
    with pytest.raises(InsufficientDataError, match=message):
        train_and_forecast(simulate_sales(customer_count, day_count))
