import pandas as pd

from core.campaigns.charts import plot_arm_gains, plot_exclusion_counts, plot_order_rates, plot_qini_curve


def get_chart_rows(chart, *columns):
    """Return `columns` of the chart's only dataset that has them all."""
    [rows] = [rows for rows in chart.to_dict()["datasets"].values() if set(columns) <= rows[0].keys()]
    return [tuple(row[column] for column in columns) for row in rows]


def test_plot_exclusion_counts():
    chart = plot_exclusion_counts({"Unsubscribed": 3, "Held out": 1})
    assert get_chart_rows(chart, "reason", "people") == [("Unsubscribed", 3), ("Held out", 1)]


def test_plot_order_rates_scales_to_100_customers():
    chart = plot_order_rates({"Got an offer": 0.5, "Held out": 0.25})
    assert get_chart_rows(chart, "group", "orders") == [("Got an offer", 50), ("Held out", 25)]


def test_plot_arm_gains_omits_arms_without_estimate():
    arms = pd.DataFrame(
        [("A", 0.02, 0.01, 0.03), ("B", None, None, None)],
        columns=["arm", "conversion_gain", "conversion_low", "conversion_high"],
    )
    assert get_chart_rows(plot_arm_gains(arms), "arm", "value", "low", "high") == [("A", 0.02, 0.01, 0.03)]


def test_plot_qini_curve_has_model_and_random_series():
    points = pd.DataFrame({"share": [0.5, 1], "model_gain": [8, 10], "random_gain": [5, 10]})
    assert get_chart_rows(plot_qini_curve(points), "targeting", "share", "value") == [
        ("By the model", 0.5, 8),
        ("By the model", 1, 10),
        ("At random", 0.5, 5),
        ("At random", 1, 10),
    ]
