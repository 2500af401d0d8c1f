import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from core.analytics.tables.overview import get_sales_summary
from core.audiences.service import save_audience
from core.audiences.tables import find_audience_rule, get_audience_members
from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan
from core.campaigns.tables.plans import get_plan_table
from core.clv.spec import CLV_MODEL, ClvConfig
from core.clv.tables import get_clv_forecast
from core.demo.drawn_faces import draw_face
from core.demo.mall import generate_mall
from core.faces.tables.photos import get_photo_collection
from core.privacy.service import build_customer_archive, erase_customers
from core.privacy.tables import get_customer_timeline, search_customers
from core.runtime.model_selection import get_or_train_model
from core.storage import erasure
from core.storage.erasure import finish_erasure
from core.storage.imports import list_imports, undo_import
from core.storage.photos import read_aligned_crops
from core.storage.uploads import store_upload

CUSTOMER_ID, EMAIL, SURNAME, PHONE = "ZQ-4471", "zelda.quux@example.org", "Quuxington", "+44 20 7946 0123"
PERSONAL_VALUES = (CUSTOMER_ID, EMAIL, SURNAME, PHONE, "Quince Row")
CSV_BY_KIND = {
    "transactions": f"customer_id,date,amount,email\n{CUSTOMER_ID},2026-11-20,77,{EMAIL}\n"
    f"{CUSTOMER_ID},soon,5,\n,2026-11-21,6,{EMAIL.upper()}\nC00001,2026-11-21,1,\n",
    "customers": f"customer_id,email,last_name,phone,address,marketing_consent\n"
    f"{CUSTOMER_ID},{EMAIL},{SURNAME},{PHONE},9 Quince Row,yes\n,,{SURNAME},{PHONE},,\n",
    "events": f"Email,Timestamp,Metric\n{EMAIL},2026-11-22,Opened Email\n",
    "families": f"family_id,customer_id\n{EMAIL},{CUSTOMER_ID}\n{EMAIL},C00002\n",
    "experiments": f"customer_id,arm,converted,email\n{CUSTOMER_ID},mail,1,\nC00001,control,0,{EMAIL}\n",
}


def read_decompressed_bytes(path):
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        return data + str(pq.read_table(path).to_pylist()).encode()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return data


def find_personal_values(workspace):
    """Return (directory name, value) for each of `PERSONAL_VALUES` in any file of `workspace`."""
    contents = {path: read_decompressed_bytes(path).lower() for path in workspace.path.rglob("*") if path.is_file()}
    return {
        (path.parent.name, value)
        for path, data in contents.items()
        for value in PERSONAL_VALUES
        if value.lower().encode() in data
    }


def propose_subject_plan(workspace):
    """The subject bought no known item, so they qualify for an offer only as a member of the plan's audience."""
    return propose_plan(workspace, CampaignConfig(audience="Selected"))


@pytest.fixture
def import_subject(workspace_builder, run_cli, tmp_path):
    """A function that imports the data subject's photo and `CSV_BY_KIND`, and returns the tables' import reports."""
    photo_path = tmp_path / f"{CUSTOMER_ID}.jpg"
    photo_path.write_bytes(draw_face(1, np.random.default_rng(0)))

    def import_subject_files():
        result = run_cli("import", "photos", photo_path, "--consent", "--workspace", workspace_builder.workspace.path)
        assert result.code == 0
        return [workspace_builder.import_file(text, kind) for kind, text in CSV_BY_KIND.items()]

    return import_subject_files


@pytest.fixture
def workspace(workspace_builder, import_subject):
    tables = generate_mall(60, 90)
    for kind in ("transactions", "customers"):
        workspace_builder.import_file(tables[kind].to_csv(index=False), kind)
    import_subject()
    return workspace_builder.workspace


def test_erasure_removes_all_personal_data_and_survives_reimport(workspace, workspace_builder, import_subject, run_cli):
    get_clv_forecast(workspace, get_or_train_model(workspace, CLV_MODEL, ClvConfig(days=14)))
    save_audience(workspace, "Selected", pd.Series([CUSTOMER_ID, "C00001"]))
    assert CUSTOMER_ID in set(get_plan_table(workspace, propose_subject_plan(workspace))["customer_id"])
    store_upload(workspace, "pending.csv", io.BytesIO(CSV_BY_KIND["customers"].encode()))
    aligned_crop = read_aligned_crops(workspace, get_photo_collection(workspace).table["digest"])[0]
    summary_before = get_sales_summary(workspace).iloc[0]
    assert len(find_personal_values(workspace)) > 12

    assert run_cli("erase", CUSTOMER_ID, "--workspace", workspace.path).code == 0
    assert find_personal_values(workspace) == set()
    assert aligned_crop[-300:-100] not in (workspace.path / "workspace.sqlite").read_bytes()
    summary_after = get_sales_summary(workspace_builder.workspace).iloc[0]
    assert summary_after["transactions"] == summary_before["transactions"] - 2
    assert summary_after["revenue"] == pytest.approx(summary_before["revenue"] - 77 - 6)

    report = import_subject()[0]
    assert (report.row_count, report.accepted_count, report.revenue) == (4, 1, 1)
    undo_import(workspace_builder.workspace, list_imports(workspace_builder.workspace)[-5].id)
    workspace = workspace_builder.workspace
    assert (find_personal_values(workspace), workspace.has_table("photos")) == (set(), False)
    assert get_audience_members(workspace, find_audience_rule(workspace, "Selected")).tolist() == ["C00001"]


def test_finish_erasure_completes_interrupted_cleanup(workspace, workspace_builder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "finish_erasure", lambda _: None)
        erase_customers(workspace, CUSTOMER_ID)
    assert find_personal_values(workspace)
    finish_erasure(workspace_builder.workspace)
    assert find_personal_values(workspace) == set()


def test_archive_contains_only_the_subjects_data(workspace):
    save_audience(workspace, "Selected", pd.Series([CUSTOMER_ID, "C00001"]))
    propose_subject_plan(workspace)
    expected_names = {f"{name}.csv" for name in (*CSV_BY_KIND, "offers", "audiences", "set aside without id")}
    expected_names |= {"face 1.jpg", "face 1.csv", "results/satisfaction.csv", "results/rfm.csv"}
    assert search_customers(workspace, "quuxing")["customer_id"].tolist() == [CUSTOMER_ID]
    with zipfile.ZipFile(io.BytesIO(build_customer_archive(workspace, EMAIL))) as archive:
        assert expected_names <= set(archive.namelist())
        assert not any(b"C000" in archive.read(name) for name in archive.namelist())
    assert get_customer_timeline(workspace, CUSTOMER_ID)["what"].tolist() == ["open", "purchase", "purchase"]
