"""The pages of workspaces with guest sales, dimensions, or no amounts."""

import pytest

from core.storage.workspace import CURRENCY_SETTING_KEY
from tests.support.shop_sales import GUEST_SALES, MIXED_SALES, import_unpriced_sales


def get_metrics(page):
    return {metric.label: metric.value for metric in page.metric}


def test_home_metrics_include_guests(open_page, workspace_builder):
    workspace_builder.import_file(MIXED_SALES, currency="GBP")
    page = open_page("home", workspace_builder.workspace)
    assert page.header[0].value == "Revenue was £100 in the last four weeks, level with the period before"
    assert [(metric.label, metric.value, metric.delta) for metric in page.metric] == [
        ("Revenue", "£100", "0%"),
        ("Orders", "1", "-75%"),
        ("AOV", "£100", "4.0×"),
        ("Refunds", "£0.00", "-100%"),
        ("New customers", "0", "-100%"),
        ("Guest orders", "1", "0%"),
    ]
    assert "2 customers and your guests spent £200" in [text.value for text in page.subheader]


def test_guest_only_workspace_shows_totals_and_explains_customer_pages(open_page, workspace_builder):
    workspace_builder.import_file(GUEST_SALES, currency="GBP")
    workspace = workspace_builder.workspace
    assert get_metrics(open_page("home", workspace)) == {
        "Revenue": "£50.00",
        "Orders": "1",
        "AOV": "£50.00",
        "Guest orders": "1",
    }
    for name in ("segments", "value"):
        assert "guest sales" in open_page(name, workspace).info[0].value
    assert open_page("customer", workspace).header[0].value == "There are no customers yet"


def test_segments_filter_by_dimension(open_page, workspace_builder):
    workspace_builder.import_file(MIXED_SALES, currency="GBP")
    filters = {"filter_dimensions": ["channel"], "filter_dimension_channel": ["Store"]}
    page = open_page("segments", workspace_builder.workspace, **filters)
    assert page.dataframe[0].value["revenue"].tolist() == [15]
    assert any("channel is Store." in text.value for text in page.caption)
    assert any("Guest sales are not included." in text.value for text in page.markdown)


@pytest.mark.parametrize("name", ["home", "segments", "customer"])
def test_page_without_amounts_shows_no_money(open_page, workspace_builder, name):
    workspace = import_unpriced_sales(workspace_builder)
    workspace.write_setting(CURRENCY_SETTING_KEY, "GBP")
    page = open_page(name, workspace)
    assert page.header
    assert not page.info
    assert not page.error
    for element_type in ("header", "subheader", "markdown", "caption", "metric"):
        assert not any("£" in element.value for element in getattr(page, element_type))
    assert not any({"amount", "spend", "revenue", "money"} & set(table.value) for table in page.dataframe)
