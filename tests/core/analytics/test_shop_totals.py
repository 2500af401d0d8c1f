"""Orders, guest sales, dimension filters and sales without amounts."""

import io
import zipfile

import pandas as pd
import pytest
from pydantic import TypeAdapter

from core.analytics.report import describe_business, describe_imported_sales
from core.analytics.tables.insights import get_insights
from core.analytics.tables.overview import get_business_overview, get_recent_totals, get_sales_summary
from core.datasets.filters import SalesFilter, get_dimension_values
from core.errors import InsufficientDataError, UserError
from core.privacy.service import build_customer_archive
from core.segments.tables import get_group_item_sets, get_spend_groups
from tests.support.report import render_html_report
from tests.support.shop_sales import GUEST_SALES, MIXED_SALES, UNPRICED_SALES, import_unpriced_sales


def test_summary_counts_orders_and_guest_revenue(workspace_builder, run_export):
    workspace_builder.import_file(MIXED_SALES)
    summary = run_export(workspace_builder.workspace, "summary")
    assert summary.astype({"first_date": "str", "last_date": "str"}).to_dict("records") == [
        {
            "transactions": 5,
            "customers": 2,
            "revenue": 60,
            "first_date": "2025-01-01",
            "last_date": "2025-02-25",
            "set_aside": 0,
            "orders": 5,
            "guest_revenue": 140,
        }
    ]
    assert describe_imported_sales(summary) == "You have 5 orders from 2 customers and guests"


def test_orders_without_ids_group_by_customer_day_or_guest_timestamp(workspace_builder):
    workspace_builder.import_file(
        "customer_id,date,item,amount\n"
        "a,2025-01-01 09:00,tea,1\na,2025-01-01 17:00,jam,2\n"  # One order.
        "a,2025-01-02 09:00,tea,-1\nb,2025-01-02 09:00,tea,0\n"  # None.
        ",2025-01-03 10:00,tea,1\n,2025-01-03 10:00,jam,2\n,2025-01-03 11:00,tea,1\n"  # Two.
        ",2025-01-04 00:00,tea,1\n,2025-01-04 00:00,jam,2\n"  # Two.
    )
    assert get_sales_summary(workspace_builder.workspace)["orders"].item() == 5


def test_overview_and_trend_include_guests(workspace_builder):
    workspace_builder.import_file(MIXED_SALES, currency="GBP")
    workspace = workspace_builder.workspace
    overview = get_business_overview(workspace)
    assert overview.trend["revenue"].tolist() == [70, 0, 35, -5, 0, 0, 0, 100]
    assert get_recent_totals(workspace, 28) == (100, 100)
    assert describe_business(overview) == (
        "2 customers and your guests spent £200",
        "5 orders from 1 Jan 2025 to 25 Feb 2025, including guest orders. Customers spent £60.00, and 50% came back "
        "for more. Guests, whose sales name no customer, spent £140.",
    )
    # The repeat customer last bought 41 days before the last guest sale.
    assert not any("last four weeks" in insight.headline for insight in get_insights(workspace))


def test_guest_only_workspace_has_report_and_no_segments(workspace_builder):
    workspace_builder.import_file(GUEST_SALES, currency="GBP")
    workspace = workspace_builder.workspace
    report = render_html_report(workspace)
    assert "Your revenue was £150, from 2 orders" in report
    assert "Revenue fell 50% in the last four weeks" in report
    with pytest.raises(InsufficientDataError, match="guest sales"):
        get_spend_groups(workspace)


def test_dimension_filter_selects_sales(workspace_builder):
    workspace_builder.import_file(MIXED_SALES)
    workspace = workspace_builder.workspace
    assert get_dimension_values(workspace)["channel"] == ["Web", "Store"]
    groups = get_spend_groups(workspace, 2, SalesFilter(dimensions={"CHANNEL": ["Web"]}))
    assert groups[["customer_id", "spend"]].to_numpy().tolist() == [["b", 15], ["a", 30]]
    with pytest.raises(UserError, match="no dimension called region"):
        get_spend_groups(workspace, 2, SalesFilter(dimensions={"region": ["North"]}))


@pytest.mark.parametrize("new_values", [{}, {"dimensions": {"channel": ["Web"]}}])
def test_sales_filter_json_round_trips(new_values):
    stored_values = {"first": "2025-01-01", "last": None, "categories": ["Tea"], "attributes": {"country": ["FR"]}}
    adapter = TypeAdapter(SalesFilter)
    assert adapter.dump_python(adapter.validate_python(stored_values | new_values), mode="json") == (
        stored_values | new_values
    )


def test_item_sets_exclude_non_products_and_spend_includes_them(make_workspace):
    rows = [(f"c{index}", "2025-01-02", item, 5.0) for index in range(4) for item in ("Tea", "Postage")]
    workspace = make_workspace(transactions=pd.DataFrame(rows, columns=["customer_id", "date", "item", "amount"]))
    assert get_group_item_sets(workspace, 2).spend.index.tolist() == ["Tea"]
    assert get_spend_groups(workspace, 2)["spend"].tolist() == [10] * 4


def test_exports_without_amounts_have_no_money_columns(workspace_builder, run_cli, tmp_path):
    workspace, output_path = import_unpriced_sales(workspace_builder), tmp_path / "table.csv"
    expected_columns = {
        "summary": ["transactions", "customers", "first_date", "last_date", "set_aside", "orders"],
        "rfm": ["customer_id", "segment", "days_since", "visits", "recency", "frequency"],
    }
    for name, columns in expected_columns.items():
        result = run_cli("export", name, "--workspace", workspace.path, "--output", output_path)
        assert "no amounts" in result.stderr
        assert list(pd.read_csv(output_path)) == columns
    with zipfile.ZipFile(io.BytesIO(build_customer_archive(workspace, "c0"))) as archive:
        assert "amount" not in pd.read_csv(archive.open("transactions.csv"))


def test_trend_without_amounts_counts_orders(workspace_builder):
    overview = get_business_overview(import_unpriced_sales(workspace_builder))
    expected_count = len(UNPRICED_SALES.drop_duplicates(["customer_id", "date"]))
    assert overview.trend["orders"].sum() == overview.order_count == expected_count < len(UNPRICED_SALES)
