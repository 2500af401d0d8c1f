from datetime import date, timedelta

import numpy as np
import pandas as pd

from core.demo import load_tables
from core.storage.workspace import Workspace
from tests.support.campaigns import make_sales


def test_composed_campaign_reaches_result(dashboard, make_workspace):
    today, page = date.today(), dashboard.page
    emails = [f"p{index}@example.com" for index in range(300)]
    dates = np.resize(pd.date_range(end=today - timedelta(1), periods=60), len(emails))
    workspace = make_workspace(transactions=make_sales(emails, date=dates, marketing_consent=True))

    def download_table(label):
        with page.expect_download() as download_info:
            dashboard.click_button(label)
        return pd.read_csv(download_info.value.path())

    dashboard.start("--workspace", workspace.path)
    dashboard.open_path("campaigns?view=Compose")
    dashboard.expect_text("270 people get an offer")
    page.get_by_text("A/B", exact=True).click()
    dashboard.expect_text("To find a winner")
    # 135 people get 10% off an order of 10, and 135 get 15%.
    dashboard.expect_text("338")
    dashboard.click_button("Save the campaign")
    dashboard.expect_text("My campaign: 2 offers for 270 people")
    page.get_by_role("tab", name="Export and launch").click()
    contacts, codes = download_table("for Klaviyo"), download_table("for Shopify")
    assert sorted(contacts["Discount Code"]) == sorted(set(codes["Code"]))
    dashboard.click_button("Mark as launched")
    dashboard.expect_text("See its results")

    buyer_emails = contacts.loc[contacts["Offer"] == "15% off", "Email"].head(60)
    later_sales = make_sales(buyer_emails, date=np.resize(pd.date_range(today, periods=14), 60))
    load_tables(Workspace(workspace.path), {"transactions": later_sales})
    page.get_by_role("link", name="See its results").click()
    dashboard.expect_text("Offer B (15% off) won: about 60 orders more than with no offer")
    dashboard.expect_text("Offer against offer")
