"""The Customer value page, narrowed to an audience."""

from core.audiences.service import save_audience
from core.audiences.tables import find_audience_rule, get_audience_members
from core.clv.tables import get_clv_forecast
from core.segments.lifecycle_tables import get_lifecycle_stages


def test_audience_narrows_headline_and_win_back_list(open_page, demo_workspace, install_demo_model):
    forecast = get_clv_forecast(demo_workspace, install_demo_model("value")).query("purchases >= 5")
    save_audience(demo_workspace, "Regulars", forecast["customer_id"])
    stages = get_lifecycle_stages(demo_workspace).query("order_count >= 5")
    expected_ids = set(stages.loc[stages["stage"].isin(["Overdue", "Lapsed"]), "customer_id"])

    headline = open_page("value", demo_workspace, audience="Regulars").header[0].value
    page = open_page("value", demo_workspace, audience="Regulars", value_tab="Win back")

    assert f"about {forecast['buy_probability'].sum():,.0f} customers will buy" in headline
    assert page.header[0].value.startswith(f"{len(expected_ids)} repeat customers have stopped")
    assert set(page.dataframe[-1].value["customer_id"]) == expected_ids
    next(field for field in page.text_input if field.label == "Audience name").set_value("Lost regulars")
    page.session_state["value tab"] = "Win back"
    next(button for button in page.button if button.label == "Save the audience").click().run()
    saved_rule = find_audience_rule(demo_workspace, "Lost regulars")
    assert set(get_audience_members(demo_workspace, saved_rule)) == expected_ids
