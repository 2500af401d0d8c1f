"""Lifecycle stages on the Segments and Customer pages."""

import pandas as pd
import pytest
from streamlit.dataframe_util import convert_arrow_bytes_to_pandas_df


@pytest.fixture
def workspace(make_workspace):
    rows = [("1", f"2025-0{month}-01", 20.0) for month in range(1, 5)] + [("2", "2025-06-30", 18.0)]
    return make_workspace(transactions=pd.DataFrame(rows, columns=["customer_id", "date", "amount"]))


def test_lifecycle_tab_opens_with_win_back_customers(open_page, workspace):
    page = open_page("segments", workspace, segments_tab="Lifecycle")
    assert "1 repeat customer has stopped ordering" in [header.value for header in page.header]
    assert page.dataframe[-1].value[["customer_id", "stage"]].to_numpy().tolist() == [["1", "Overdue"]]


def test_customer_page_labels_numeric_id_and_names_periods(open_page, workspace):
    page = open_page("customer", workspace, search_0="1")
    assert page.header[0].value.replace("\\", "") == "Customer 1 has spent 80.00 since 1 Jan 2025"
    assert (page.metric[0].label, page.metric[0].value) == ("Lifecycle stage", "Overdue")
    expected_caption = "Ordered on 4 days, last on 1 Apr 2025, 90 days before your data ends. Overdue after 60 days"
    assert expected_caption in [caption.value.replace("\\", "") for caption in page.caption]


def test_customer_timeline_puts_minus_sign_before_currency(open_page, make_workspace):
    sales = pd.DataFrame({"customer_id": "a", "date": ["2025-01-01", "2025-01-02"], "amount": [170.03, -170.03]})
    page = open_page("customer", make_workspace(transactions=sales.assign(currency="USD")))
    display_values = convert_arrow_bytes_to_pandas_df(page.dataframe[0].proto.arrow_data.styler.display_values)
    assert sorted(display_values["amount"]) == ["$170.03", "-$170.03"]
    assert page.header[0].value.endswith("after refunds")
