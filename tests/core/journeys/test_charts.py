import pandas as pd

from core.journeys.charts import plot_journey_map


def test_plot_journey_map_splits_buyers_and_labels_clusters():
    points = pd.DataFrame({"x": [1.0, 3.0, 8.0], "y": [2.0, 4.0, 9.0], "cluster": "<b>", "bought": [0, 1, 0]})
    figure = plot_journey_map(points)
    assert {trace.name: list(zip(trace.x, trace.y, strict=True)) for trace in figure.data} == {
        "Did not buy": [(1, 2), (8, 9)],
        "Went on to buy": [(3, 4)],
    }
    assert [(label.text, label.x, label.y) for label in figure.layout.annotations] == [("&lt;b>", 3, 4)]


def test_plot_journey_map_separates_close_labels():
    points = pd.DataFrame({"x": [0.0, 1, 100], "y": [0.0, 1, 100], "cluster": list("abc"), "bought": 0})
    assert [label.y for label in plot_journey_map(points).layout.annotations] == [0, 6, 100]
