import pandas as pd
import pytest

from core.demo import load_tables
from core.errors import InsufficientDataError
from core.forecasting.report import describe_sources, describe_weekly_band
from core.forecasting.service import get_revenue_target
from core.forecasting.tables import get_backtests, get_recent_weeks, get_revenue_forecast
from core.storage.workspace import Workspace

DATES = pd.date_range("2025-01-01", periods=420)


def build_sales(dates):
    """Return sales in which each day has 20 from a weekly regular, 70 from a one-time buyer and 10 from a guest."""
    regular_ids = [f"regular-{index % 7}" for index in range(len(dates))]
    one_time_ids = [f"new-{index}" for index in range(len(dates))]
    return pd.concat(
        pd.DataFrame({"customer_id": customer_id, "date": dates, "amount": amount})
        for customer_id, amount in ((regular_ids, 20.0), (one_time_ids, 70.0), (None, 10.0))
    )


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    empty_workspace = Workspace(tmp_path_factory.mktemp("forecast") / "workspace", create=True)
    return load_tables(empty_workspace, {"transactions": build_sales(DATES)})


def test_export_splits_revenue_by_source(workspace, run_export):
    table = run_export(workspace, "forecast", "--days", 30)
    assert pd.to_datetime(table["start"]).tolist() == list(pd.date_range("2026-02-25", periods=5, freq="7D"))
    assert table[["revenue", "last_year", "guest_revenue"]].drop_duplicates().to_numpy().tolist() == [[700, 700, 70]]
    assert table["existing_revenue"].tolist() == pytest.approx([140] * 5, abs=15)
    parts = table["existing_revenue"] + table["new_revenue"] + table["guest_revenue"]
    assert parts.tolist() == pytest.approx([700] * 5)


def test_backtests_are_consecutive_and_end_on_last_date(workspace):
    backtests = get_backtests(workspace, 13)
    assert backtests["backtest_start"].tolist() == list(pd.date_range(end="2025-11-26", periods=4, freq="91D"))
    assert backtests["actual"].tolist() == [9100] * 4
    assert backtests["weekly_error"].tolist() == pytest.approx([0] * 4)


@pytest.mark.parametrize(("day_count", "code", "message"), [(27, 2, "these have 3"), (100, 0, "season is unknown")])
def test_short_history_is_explained(make_workspace, run_cli, tmp_path, day_count, code, message):
    workspace = make_workspace(transactions=build_sales(DATES[:day_count]))
    result = run_cli("export", "forecast", "--workspace", workspace.path, "--output", tmp_path / "forecast.csv")
    assert result.code == code
    assert message in result.stdout + result.stderr


def test_page_saves_target_and_states_gap(workspace, open_page):
    assert open_page("forecast", workspace).header[0].value == "Expect about 9,100 in the next 13 weeks"
    page = open_page("forecast", workspace, forecast_tab="Target")
    page.session_state["forecast tab"] = "Target"
    page.number_input[0].set_value(22_100).run()
    assert page.header[0].value == "Your target of 22,100 is very unlikely to be met"
    assert any("13,000 below it, or 1,000 a week" in text.value for text in page.markdown)
    assert get_revenue_target(workspace, 13) == 22_100


def test_only_net_refunds_give_no_forecast(make_workspace):
    sales = build_sales(DATES[:70])
    workspace = make_workspace(transactions=pd.concat([sales, sales.assign(amount=-2 * sales["amount"])]))
    with pytest.raises(InsufficientDataError, match="sales exceed refunds"):
        get_revenue_forecast(workspace, 13)


@pytest.mark.parametrize(
    ("existing", "guest", "headline", "first_sentence"),
    [
        (250, 750, "25% of revenue should come from customers that you already have", "about 250 (200 to 375)."),
        (0, 1000, "100% of revenue should come from guests", "Guests should bring about 1,000 (800 to 1,500)."),
    ],
)
def test_sources_have_ranges_and_omit_empty_sources(existing, guest, headline, first_sentence):
    totals = {"revenue": 1000.0, "cumulative_low": 800.0, "cumulative_high": 1500.0}
    forecast = pd.DataFrame([totals | {"existing_revenue": existing, "new_revenue": 0, "guest_revenue": guest}])
    actual_headline, detail = describe_sources(forecast, None)
    assert actual_headline == headline
    assert first_sentence in detail and "New customers" not in detail


def test_band_caption_warns_only_in_second_year(workspace):
    recent_weeks = get_recent_weeks(workspace, 52)
    variants = (recent_weeks.tail(30), recent_weeks, recent_weeks.fillna({"last_year": 700}))
    assert ["two years" in describe_weekly_band(weeks) for weeks in variants] == [False, True, False]
