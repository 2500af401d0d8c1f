import altair as alt
import pandas as pd
import vl_convert

from core.plotting.theme import create_label_limit


def render_bar_svg(label_limit):
    table = pd.DataFrame({"label": ["A long product name " * 5], "value": [1]})
    chart = alt.Chart(table).mark_bar().encode(x="value", y=alt.Y("label", axis=alt.Axis(labelLimit=label_limit)))
    return vl_convert.vegalite_to_svg(chart.to_dict())


def test_label_limit_is_the_maximum_without_a_browser_window():
    assert render_bar_svg(create_label_limit(260)) == render_bar_svg(260) != render_bar_svg(100)
