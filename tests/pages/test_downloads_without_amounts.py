"""The files that pages offer for download if the sales have no amounts."""

import io

import pandas as pd
import streamlit as st

from tests.support.shop_sales import UNPRICED_SALES, import_unpriced_sales


def test_downloads_have_no_money_columns(open_page, workspace_builder, monkeypatch):
    serializers = []
    monkeypatch.setattr(
        st, "download_button", lambda _, data, name, **__: serializers.append(data) if name.endswith(".csv") else None
    )
    open_page("segments", import_unpriced_sales(workspace_builder))
    tables = [pd.read_csv(io.BytesIO(serialize()), dtype="str") for serialize in serializers]
    customer_ids = {value for table in tables if "customer_id" in table for value in table["customer_id"]}
    assert customer_ids and customer_ids <= set(UNPRICED_SALES["customer_id"])
    assert {"amount", "spend", "revenue", "money"}.isdisjoint(name for table in tables for name in table)
