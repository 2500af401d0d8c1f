"""`tillsight refresh`, through the command line."""

import errno
import os
import time

import pandas as pd
import pytest
from filelock import FileLock

from core.config import PASSPHRASE_VARIABLE, PUBLIC_DEMO_VARIABLE
from core.refresh.service import destinations, source_files
from core.refresh.service.access import REFRESH_ROOT_VARIABLE
from core.refresh.service.runner import LOCK_FILE, load_last_result
from core.runtime.model_selection import get_active_model, train_and_save_model
from core.storage.imports import list_imports
from core.storage.models import pin_model
from core.storage.sent_rows import compute_keys, read_sent_rows
from core.storage.workspace import Workspace
from tests.support.stub_model import STUB_MODEL, StubConfig, generate_sales, register_stub_model

HEADER = "customer_id,date,amount\n"
WEEK_1 = HEADER + "ann,2025-01-06,10\nbob,2025-01-07,20\n"
WEEK_2 = HEADER + "ann,2025-01-13,5\ncat,2025-01-14,125\n"


class RefreshDriver:
    def __init__(self, directory, run_cli):
        self.source, self.workspace_path, self.run_cli = directory / "inbox", directory / "workspace", run_cli
        self.source.mkdir()
        assert self.run_command("refresh", "add-source", self.source).code == 0

    def run_command(self, *arguments):
        return self.run_cli(*arguments, "--workspace", self.workspace_path)

    def run_refresh(self, expected_code=0):
        result = self.run_command("refresh")
        assert result.code == expected_code, result.stderr
        return result

    def add_destination(self, path, *arguments):
        return self.run_command("refresh", "add-destination", *arguments, "--output", path)

    def write_file(self, name, text):
        (self.source / name).write_text(text)

    def get_revenue(self):
        return Workspace(self.workspace_path).query("SELECT coalesce(sum(amount), 0) FROM transactions").iat[0, 0]

    def list_imports(self):
        return list_imports(Workspace(self.workspace_path))


@pytest.fixture
def refresh_driver(tmp_path, run_cli, monkeypatch):
    monkeypatch.setattr(source_files, "SETTLE_SECONDS", 0)
    return RefreshDriver(tmp_path, run_cli)


def test_refresh_imports_each_file_once_and_ignores_destinations(refresh_driver):
    output_path = refresh_driver.source / "spend.csv"
    refresh_driver.add_destination(output_path, "spend-groups")
    refresh_driver.write_file("week 1.csv", WEEK_1)
    assert "Imported 1 file, wrote 1 export" in refresh_driver.run_refresh().stdout
    refresh_driver.write_file("week 2.csv", WEEK_2)
    refresh_driver.write_file("copy of week 1.csv", WEEK_1)
    refresh_driver.write_file("week 3.csv.part", HEADER + "dee,2025-01-20,1\n")
    lines = refresh_driver.run_refresh().stdout.splitlines()
    assert {"Revenue: 160.00 (+130.00)", "Orders: 4 (+2)", "Customers: 3 (+1)"} <= set(lines)
    assert pd.read_csv(output_path).set_index("customer_id")["spend"].to_dict() == {"ann": 15, "bob": 20, "cat": 125}
    assert (
        refresh_driver.run_refresh().stdout
        == f"No new data, wrote 1 export.\nWritten: {output_path}. 3 rows, unchanged.\n"
    )
    refresh_driver.run_command("refresh", "remove", output_path)
    refresh_driver.write_file("uploaded.csv", output_path.read_text())
    assert refresh_driver.run_refresh().stdout == "No new data.\n"
    assert len(refresh_driver.list_imports()) == 2


def test_bad_files_and_missing_source_do_not_stop_other_files(refresh_driver, tmp_path):
    (missing_source := tmp_path / "unmounted").mkdir()
    refresh_driver.run_command("refresh", "add-source", missing_source)
    missing_source.rmdir()
    (refresh_driver.source / "broken.xlsx").write_bytes(b"PK\x03\x04 truncated")
    refresh_driver.write_file("ambiguous.csv", "client,date,total\neve,03/04/2025,7\n")
    refresh_driver.write_file("no sales.csv", HEADER)
    refresh_driver.write_file("week 1.csv", WEEK_1)
    errors = refresh_driver.run_refresh(3).stderr
    assert all(f"Failed: {name}" in errors for name in ("broken.xlsx", "ambiguous.csv", missing_source))
    assert "no sales.csv" not in errors
    assert refresh_driver.get_revenue() == 30
    refresh_driver.run_command("import", "transactions", refresh_driver.source / "ambiguous.csv", "--date-order", "day")
    assert "Skipped: ambiguous.csv. It was imported already." in refresh_driver.run_refresh(3).stdout
    assert (refresh_driver.get_revenue(), len(refresh_driver.list_imports())) == (37, 2)


def test_file_that_grows_during_refresh_is_deferred(refresh_driver, monkeypatch):
    refresh_driver.write_file("week 2.csv", WEEK_2[:-2])
    with monkeypatch.context() as patch:
        patch.setattr(source_files.time, "sleep", lambda _: refresh_driver.write_file("week 2.csv", WEEK_2))
        assert "Waiting: week 2.csv" in refresh_driver.run_refresh().stdout
    assert not refresh_driver.list_imports()
    refresh_driver.run_refresh()
    assert refresh_driver.get_revenue() == 130


def test_complete_file_replaces_import_with_truncated_row(refresh_driver):
    refresh_driver.write_file("week 2.csv", WEEK_2[:-2])
    refresh_driver.run_refresh()
    refresh_driver.write_file("week 2.csv", WEEK_2)
    refresh_driver.run_refresh()
    assert (refresh_driver.get_revenue(), len(refresh_driver.list_imports())) == (130, 1)


def test_undone_imports_and_erased_customers_do_not_return(refresh_driver):
    refresh_driver.write_file("week 1.csv", WEEK_1)
    refresh_driver.run_refresh()
    refresh_driver.write_file("week 2.csv", WEEK_2)
    refresh_driver.run_command("import", "transactions", refresh_driver.source / "week 2.csv")
    for record in refresh_driver.list_imports():
        refresh_driver.run_command("undo", record.id)
    os.utime(refresh_driver.source / "week 1.csv", (time.time() + 9,) * 2)
    assert "Skipped: week 2.csv. Its import was undone" in refresh_driver.run_refresh().stdout
    assert not refresh_driver.list_imports()

    refresh_driver.write_file("week 3.csv", HEADER + "ann,2025-01-20,1\nbob,2025-01-20,2\n")
    refresh_driver.run_refresh()
    assert refresh_driver.run_command("erase", "bob").code == 0
    assert load_last_result(Workspace(refresh_driver.workspace_path)) is None
    refresh_driver.write_file("week 4.csv", HEADER + "ann,2025-01-27,4\nbob,2025-01-27,8\n")
    refresh_driver.run_refresh()
    assert refresh_driver.get_revenue() == 5


def test_orders_are_joined_with_lines_and_kinds_are_inferred(refresh_driver):
    refresh_driver.write_file("orders.csv", "order_id,customer_id,date\n1,ann,2025-01-06\n2,bob,2025-01-07\n")
    refresh_driver.write_file("lines.csv", "order_id,item,amount\n1,tea,3\n1,jam,4\n2,tea,6\n")
    refresh_driver.write_file(
        "people.csv", "customer_id,email,first_name\nann,ann@example.com,Ann\nbob,bob@example.com,Bob\n"
    )
    refresh_driver.run_refresh()
    assert refresh_driver.run_refresh().stdout == "No new data.\n"
    assert sorted(record.report.kind for record in refresh_driver.list_imports()) == ["customers", "transactions"]
    assert refresh_driver.get_revenue() == 13


def test_customer_list_with_lifetime_totals_is_not_imported_as_sales(refresh_driver):
    refresh_driver.write_file("week 1.csv", WEEK_1)
    refresh_driver.write_file("week 2.csv", "customer_id,date,total_spent\ncat,2025-01-14,5\n")
    refresh_driver.write_file(
        "shopify.csv", "Customer ID,Email,Accepts Email Marketing,Total Spent,Total Orders\nann,a@example.com,no,10,1\n"
    )
    refresh_driver.write_file(
        "woo.csv", "Name,Last Active,Email,Orders,Total Spend\nBo Li,2025-01-07,b@example.com,1,20\n"
    )
    refresh_driver.run_refresh()
    customer_files = {
        record.report.name for record in refresh_driver.list_imports() if record.report.kind == "customers"
    }
    assert (customer_files, refresh_driver.get_revenue()) == ({"shopify.csv", "woo.csv"}, 35)


ORDERS = "order_id,customer_id,date,total\n1,ann,2025-01-06,7\n2,bob,2025-01-07,6\n"
LINES = "order_id,item,amount\n1,tea,3\n1,jam,4\n2,tea,6\n"
THIRD_ORDER, THIRD_LINE = "3,cat,2025-01-18,5\n", "3,jam,5\n"


@pytest.mark.parametrize(
    "arrivals",
    [
        [{"lines": LINES + THIRD_LINE}, {"orders": ORDERS + THIRD_ORDER}],
        [{"orders": ORDERS + THIRD_ORDER}, {"lines": LINES + THIRD_LINE}],
        [{"orders": ORDERS, "lines": LINES}, {"orders": ORDERS + THIRD_ORDER}, {"lines": LINES + THIRD_LINE}],
        [
            {"orders": ORDERS, "lines": LINES + THIRD_LINE},
            {"people": "id,email,created_at,total_spent\n3,dee@example.com,2024-01-20,9\n"},
            {"orders": ORDERS + THIRD_ORDER},
        ],
    ],
    ids=["lines first", "orders first", "orders updated first", "line without order"],
)
def test_orders_and_lines_are_joined_across_refreshes(refresh_driver, arrivals):
    for texts_by_name in arrivals:
        for name, text in texts_by_name.items():
            refresh_driver.write_file(f"{name}.csv", text)
        refresh_driver.run_refresh()
    assert refresh_driver.run_refresh().stdout == "No new data.\n"
    sales = Workspace(refresh_driver.workspace_path).query(
        "SELECT customer_id, item, amount FROM transactions ORDER BY ALL"
    )
    assert sales.to_numpy().tolist() == [["ann", "jam", 4], ["ann", "tea", 3], ["bob", "tea", 6], ["cat", "jam", 5]]
    assert "products" not in {record.report.kind for record in refresh_driver.list_imports()}


def test_changed_only_rows_survive_failed_write_and_second_refresh(refresh_driver, tmp_path, monkeypatch):
    output_path, properties = tmp_path / "changes.csv", {"ann": "New", "bob": "New", "cat": "New"}

    def compute_properties(*_, **__):
        return pd.DataFrame(properties.items(), columns=["customer_id", "rfm_segment"])

    def write_to_full_disk(table, path):
        path.write_text("customer_id\n")
        raise OSError(errno.ENOSPC, "No space left on device")

    def refresh_ids(expected_code=0):
        refresh_driver.run_refresh(expected_code)
        return pd.read_csv(output_path)["customer_id"].tolist()

    monkeypatch.setattr(destinations, "compute_export_table", compute_properties)
    refresh_driver.write_file("week 1.csv", WEEK_1)
    refresh_driver.add_destination(output_path, "customer-properties", "--changed-only")
    assert refresh_ids() == ["ann", "bob", "cat"]
    output_path.unlink()
    properties["bob"] = "Loyal"
    assert refresh_ids() == ["bob"]
    properties["cat"] = "Loyal"
    with monkeypatch.context() as patch:
        patch.setitem(destinations.WRITERS, ".csv", write_to_full_disk)
        assert refresh_ids(3) == ["bob"]
    assert refresh_ids() == refresh_ids() == ["bob", "cat"]
    output_path.unlink()
    assert refresh_ids() == []

    assert refresh_driver.run_command("erase", "bob").code == 0
    sent_keys = read_sent_rows(Workspace(refresh_driver.workspace_path), str(output_path))["key"]
    assert sent_keys.tolist() == compute_keys(["ann", "cat"]).tolist()
    del properties["bob"]
    refresh_driver.run_command("refresh", "remove", output_path)
    refresh_driver.add_destination(output_path, "customer-properties", "--changed-only")
    assert refresh_ids() == ["ann", "cat"]


def test_stale_models_are_retrained_unless_pinned(refresh_driver, monkeypatch):
    register_stub_model(monkeypatch)
    refresh_driver.write_file("history.csv", generate_sales().to_csv(index=False))
    refresh_driver.run_refresh()
    workspace, configs = Workspace(refresh_driver.workspace_path), [StubConfig(), StubConfig(days=7)]
    pin_model(workspace, [train_and_save_model(workspace, STUB_MODEL, config) for config in configs][1])
    refresh_driver.write_file("new.csv", HEADER + "c1,2024-03-31,25\n")
    assert "retrained 1 model" in refresh_driver.run_refresh().stdout
    workspace = Workspace(refresh_driver.workspace_path)
    assert [get_active_model(workspace, STUB_MODEL, config).is_stale for config in configs] == [False, True]


def test_overlapping_or_unconfigured_refresh_exits_without_importing(refresh_driver):
    refresh_driver.write_file("week 1.csv", WEEK_1)
    with FileLock(refresh_driver.workspace_path / LOCK_FILE):
        assert "Another refresh" in refresh_driver.run_refresh(4).stderr
    refresh_driver.run_command("refresh", "remove", refresh_driver.source)
    assert "no sources or destinations" in refresh_driver.run_refresh(2).stderr
    assert not refresh_driver.list_imports()


def test_destination_cannot_overwrite_input_or_workspace_file(refresh_driver):
    refresh_driver.write_file("week 1.csv", WEEK_1)
    assert "would overwrite it" in refresh_driver.add_destination(refresh_driver.source / "week 1.csv", "rfm").stderr
    assert (
        "inside a Tillsight workspace"
        in refresh_driver.add_destination(refresh_driver.workspace_path / "a.parquet", "rfm").stderr
    )


def test_shared_deployment_is_limited_to_refresh_root(refresh_driver, tmp_path, monkeypatch):
    (private_path := tmp_path / "private.csv").write_text(WEEK_1)
    refresh_driver.add_destination(tmp_path / "outside.csv", "rfm")
    (refresh_driver.source / "link.csv").symlink_to(private_path)
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "correct horse battery")
    assert REFRESH_ROOT_VARIABLE in refresh_driver.run_refresh(2).stderr
    monkeypatch.setenv(REFRESH_ROOT_VARIABLE, str(refresh_driver.source))
    assert "is outside" in refresh_driver.run_command("refresh", "add-source", "..").stderr
    assert "is outside" in refresh_driver.add_destination("../other.csv", "rfm").stderr
    assert refresh_driver.run_refresh(3).stderr.count("is outside") == 2
    assert not refresh_driver.list_imports()
    monkeypatch.setenv(PUBLIC_DEMO_VARIABLE, str(tmp_path))
    assert "public demo" in refresh_driver.run_refresh(2).stderr
