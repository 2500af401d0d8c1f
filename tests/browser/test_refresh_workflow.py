import pandas as pd


def test_refresh_imports_source_and_writes_destination(dashboard, make_workspace, tmp_path):
    sales = pd.DataFrame({"customer_id": ["ann", "bob"], "date": "2025-01-06", "amount": [10.0, 20.0]})
    page, source, output_path = dashboard.page, tmp_path / "inbox", tmp_path / "segments.csv"
    source.mkdir()
    (source / "week 2.csv").write_text("customer_id,date,amount\ncat,2025-01-14,125\n")
    dashboard.start("--workspace", make_workspace(transactions=sales).path)
    dashboard.open_path("data?tab=Refresh")
    page.get_by_role("textbox", name="Directory").fill(str(source))
    dashboard.click_button("Add source")
    page.get_by_role("button", name="Remove").first.wait_for()
    page.get_by_role("textbox", name="Output file").fill(str(output_path))
    page.get_by_role("combobox", name="Export").click()
    page.get_by_role("option", name="RFM segments").click()
    dashboard.click_button("Add destination")
    dashboard.expect_text("segments.csv")
    dashboard.click_button("Refresh now")
    dashboard.expect_text("Imported 1 file, wrote 1 export")
    dashboard.expect_text("+125.00")
    assert sorted(pd.read_csv(output_path)["customer_id"]) == ["ann", "bob", "cat"]
