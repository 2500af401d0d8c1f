import pandas as pd
import pytest

from core.recommendation.charts import plot_top_items


@pytest.mark.parametrize(("expected_buyers", "values"), [([4.5, 1.5], [4.5, 1.5]), ([0.0, 0.0], [9, 7])])
def test_plot_top_items_falls_back_to_list_counts(expected_buyers, values):
    items = pd.DataFrame({"label": ["Tea", "Jam"], "list_count": [9, 7], "expected_buyers": expected_buyers})
    chart = plot_top_items(items.assign(low=1, high=6))
    specification = chart.to_dict()
    encoding = specification.get("layer", [specification])[0]["encoding"]
    assert chart.data[encoding["x"]["field"]].tolist() == values
    assert chart.data[encoding["y"]["field"]].tolist() == ["Tea", "Jam"]
