import pandas as pd

from core.clv.charts import plot_revenue_at_risk, plot_spend_by_decile
from tests.support.chart_data import get_encoded_rows


def test_decile_chart_encodes_expected_spend():
    decile_spend = pd.DataFrame({"decile": [1, 2], "customers": 3, "expected_spend": [90.0, 40.0]})
    assert get_encoded_rows(plot_spend_by_decile(decile_spend, "GBP"), "x", "y") == [(1, 90), (2, 40)]


def test_risk_chart_orders_bands_by_inactivity():
    summary = pd.DataFrame(
        {"inactivity": ["6 to 12 months", "1 to 2 years"], "stage": "Lapsed", "customers": 3, "revenue_at_risk": [5, 8]}
    )
    chart = plot_revenue_at_risk(summary, None)
    assert get_encoded_rows(chart, "x", "y") == [("6 to 12 months", 5), ("1 to 2 years", 8)]
    assert chart.to_dict()["encoding"]["x"]["sort"][-3:] == ["6 to 12 months", "1 to 2 years", "Over 2 years"]
