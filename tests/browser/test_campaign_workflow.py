import re
import shutil
from datetime import date

import pandas as pd
from playwright.sync_api import expect

from core.demo.mall import generate_mall


def test_plan_launch_measure_back_up_and_erase(dashboard, tmp_path):
    tables, page = generate_mall(900, 200), dashboard.page

    def upload_tables(**files):
        for name, table in files.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        dashboard.open_sidebar_page("Data")
        dashboard.expect_text("Add next week's export")
        page.set_input_files("input[type=file]", [tmp_path / f"{name}.csv" for name in files])
        dashboard.expect_text(f"{[*files][-1]}.csv")
        page.get_by_role("button", name=re.compile("Import$")).click()
        dashboard.expect_text("Check the totals")

    def download_file(label):
        with page.expect_download() as download_info:
            dashboard.click_button(label)
        return download_info.value.path()

    def open_tab(name):
        page.get_by_role("tab", name=name).click()

    dashboard.start()
    dashboard.open_path()
    upload_tables(**{kind: tables[kind] for kind in ("transactions", "products", "customers")})

    dashboard.open_sidebar_page("Segments")
    open_tab("Lifecycle")
    dashboard.expect_text("Stages use all of a customer's orders")
    dashboard.click_button("Save as audience")
    dashboard.click_button("Save the audience")
    expect(page.get_by_text("You can plan for it")).to_be_visible()
    dashboard.open_sidebar_page("Audiences")
    dashboard.expect_text("Overdue and lapsed")
    dashboard.click_button("Plan a campaign")
    dashboard.expect_text("One click finds")
    dashboard.click_button("Budget and rules")
    page.get_by_label("Held out, to measure").fill("30")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    dashboard.click_button("Propose today's campaigns")
    dashboard.expect_text("are held out")
    open_tab("Export and launch")
    contacts = pd.read_csv(download_file("for Klaviyo"))
    assert contacts["Campaign"].str.match("Win back|Mixed").all()
    assert set(contacts["Send Date"]) == {date.today().isoformat()}
    page.get_by_test_id("stDateInput").get_by_role("spinbutton").first.click()
    page.keyboard.type("20261201")
    dashboard.click_button("Mark as launched")
    dashboard.expect_text("Launched on 1 Dec 2026")

    contacted_ids = tables["customers"].set_index("email").loc[contacts["Email"], "customer_id"]
    sale_dates = [f"2026-12-{14 - index % 14:02}" for index in range(len(contacted_ids))]
    upload_tables(
        later=pd.DataFrame({"customer_id": contacted_ids, "date": sale_dates, "amount": 30.5, "item": "M001"})
    )
    dashboard.open_sidebar_page("Results")
    dashboard.expect_text(f"It worked: about {len(contacted_ids)} orders more")

    dashboard.open_sidebar_page("Report")
    dashboard.page.get_by_role("button", name="Create the report").click()
    report = download_file("Download HTML").read_text(encoding="utf-8")
    assert "It worked" in report and "@example.com" not in report

    dashboard.open_sidebar_page("Data")
    backup_path = shutil.copyfile(download_file("Back up to a file"), tmp_path / "backup.zip")
    dashboard.click_button("Restore a backup")
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(backup_path)
    page.get_by_role("button", name="Restore", exact=True).click()
    expect(page.get_by_role("combobox", name="Workspace")).to_have_value("My data, restored")
    dashboard.open_sidebar_page("Results")
    dashboard.expect_text(f"It worked: about {len(contacted_ids)} orders more")

    dashboard.open_sidebar_page("Customer")
    page.get_by_label("Search by id").fill(contacts["Email"][0])
    page.keyboard.press("Enter")
    dashboard.expect_text(contacts["First Name"][0] + " " + contacts["Last Name"][0] + " has spent")
    open_tab("Their data")
    page.get_by_text("I mean to erase them").click()
    dashboard.click_button("Erase this person")
    dashboard.expect_text("Erased 1 customer.")
    page.get_by_label("Search by id").fill(contacted_ids.iloc[0])
    page.keyboard.press("Enter")
    dashboard.expect_text("No one matches")
