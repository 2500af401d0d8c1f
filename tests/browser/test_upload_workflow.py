import re
import sys

import pandas as pd
import psutil
from playwright.sync_api import expect

from core.demo.mall import generate_mall
from core.paths import PROJECT_DIRECTORY


def test_upload_train_and_download_predictions(dashboard, tmp_path):
    tables, page = generate_mall(250, 150), dashboard.page
    sales = tables["transactions"]
    sales.rename(columns={"customer_id": "Who"}).to_csv(tmp_path / "till.csv", sep=";", decimal=",", index=False)
    dashboard.start()
    dashboard.open_path()
    dashboard.expect_text("See who your customers are")
    page.set_input_files("input[type=file]", tmp_path / "till.csv")
    dashboard.expect_text("Choose the column that holds the customer")
    page.reload()
    dashboard.expect_text("Choose the column that holds the customer")
    page.get_by_role("combobox", name="Customer").click()
    page.get_by_role("option", name="Who").click()
    page.get_by_role("button", name=re.compile("Import$")).click()
    dashboard.expect_text("Check the totals below")
    dashboard.expect_text(f"{sales['amount'].sum():,.2f}")

    for title, text in {
        "Home": f"{sales['customer_id'].nunique()} customers spent",
        "Segments": "of customers bring",
        "Profiles": "of spend is labelled",
        "Customer value": "will buy again and spend",
        "Families": "Add your families",
        "Models": "simple baseline",
        "Next purchases": "of the items on their lists",
    }.items():
        dashboard.open_sidebar_page(title)
        dashboard.expect_text(text)

    dashboard.click_button("Train a model")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.reload()
    dashboard.expect_text("of the items on their lists")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    expect(page.get_by_role("button", name="Train a model")).to_have_count(0)
    with page.expect_download() as download:
        dashboard.click_button("Everyone's predictions")
    predictions = pd.read_csv(download.value.path())
    assert set(predictions["customer_id"]) == set(sales["customer_id"])
    assert predictions["probability"].dropna().between(0, 1).all()

    assert dashboard.list_external_requests() == []
    assert {connection.laddr.ip for connection in psutil.Process(dashboard.process.pid).net_connections()} == {
        "127.0.0.1"
    }


def test_demo_survives_restart_and_direct_link_runs_app(dashboard):
    dashboard.start()
    dashboard.open_path()
    dashboard.click_button("Open the mall demo")
    dashboard.expect_text("Worth acting on")
    dashboard.stop()
    dashboard.start(
        command=[
            sys.executable,
            "-m",
            "streamlit",
            "run",
            PROJECT_DIRECTORY / "app.py",
            "--server.port",
            dashboard.port,
        ]
    )
    dashboard.open_path("segments?tab=Overlap")
    dashboard.expect_text("Generated data")
    dashboard.expect_text("Groups 5 and 10 share")
    dashboard.page.locator("[aria-label*='Group: 3; and group: 7']").first.click()
    dashboard.expect_text("Groups 3 and 7 share")
    dashboard.open_path("families?tab=Suggested households")
    dashboard.click_button("Accept all")
    dashboard.expect_text("No more customers share")
    dashboard.click_button("Cancel")
