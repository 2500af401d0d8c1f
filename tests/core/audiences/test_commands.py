"""Saving audiences, the sensitive-category guard, and the export of customer properties."""

import json
import shutil

import pandas as pd
import pytest

from core.audiences.rule_json import dump_rule, parse_rule
from core.audiences.service import delete_audience, rename_audience, save_audience
from core.audiences.tables import (
    find_audience_rule,
    get_audience_members,
    is_sensitive_audience,
    list_audiences,
    serialize_audience,
)
from core.audiences.tables.customer_properties import CUSTOMER_PROPERTIES_TABLE, PropertyParameters
from core.demo import load_tables
from core.errors import UserError
from core.storage.audiences import read_audience_rules
from core.storage.models import list_saved_models
from core.storage.workspace import Workspace
from tests.support.campaigns import make_customers, make_sales
from tests.support.stub_model import generate_sales

PHARMACY_BUYERS = {"purchases": {"where": {"category": ["pharmacy"]}}}
BOOK_BUYERS = {"purchases": {"where": {"category": ["Books"]}}}


@pytest.fixture(scope="module")
def shared_workspace(tmp_path_factory):
    sales = make_sales(
        "abcd",
        item=["X1", "X2", "X2", "X3"],
        item_name=["Aspirin", "Atlas", "Atlas", "Kite"],
        category=["Pharmacy", "Books", "Books", "Toys"],
        store=["North", "South", "South", "South"],
        payment_type=["Cash", "Credit card", "Credit card", "Cash"],
        amount=[1.0, 2, 3, 4],
    )
    tables = {
        "transactions": sales,
        "customers": make_customers(
            "abcd", marketing_consent=[True, True, False, True], interest=["Gambling", *["Art"] * 3]
        ),
        "events": pd.DataFrame(
            {"customer_id": ["b"], "date": pd.Timestamp("2025-01-02"), "event": "view", "item": "X1"}
        ),
    }
    return load_tables(Workspace(tmp_path_factory.mktemp("audiences") / "workspace", create=True), tables)


@pytest.fixture
def workspace(shared_workspace, tmp_path):
    return Workspace(shutil.copytree(shared_workspace.path, tmp_path / "copy"))


@pytest.fixture
def save_rule_file(run_cli, tmp_path):
    def run_command(workspace, name, rule):
        (tmp_path / "rule.json").write_text(json.dumps(rule))
        return run_cli("audience", name, "--rule", tmp_path / "rule.json", "--workspace", workspace.path)

    return run_command


def test_command_saves_replaces_and_warns(workspace, save_rule_file, run_cli):
    assert "2 people, of whom 1 may be contacted" in save_rule_file(workspace, "Readers", BOOK_BUYERS).stdout
    typing_error = {"purchases": {"where": {"store": ["Suoth"]}}}
    result = save_rule_file(workspace, "Readers", typing_error)
    assert result.stdout.startswith("Replaced")
    assert "Did you mean South?" in result.stderr and "The audience is empty" in result.stderr
    assert json.loads(run_cli("audience", "Readers", "--workspace", workspace.path).stdout) == typing_error


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (
            {"purchases": {"where": {"colour": ["red"]}}},
            "at any[1].purchases: The purchases have no field or dimension",
        ),
        ({"attribute": {"name": "intrest"}}, "Did you mean interest?"),
        ({"attribute": {"name": "interest", "min": 3}}, "interest are not numbers"),
        ({"not": {"audience": "Gone"}}, "at any[1].not.audience: There is no audience called Gone"),
    ],
)
def test_command_refuses_rule_that_does_not_fit_data(shared_workspace, save_rule_file, condition, message):
    result = save_rule_file(shared_workspace, "Invalid", {"any": [BOOK_BUYERS, condition]})
    assert result.code == 2 and message in result.stderr
    assert list_audiences(shared_workspace) == []


def test_command_trains_only_required_model(make_workspace, save_rule_file, run_export):
    workspace = make_workspace(transactions=generate_sales(day_count=400))
    result = save_rule_file(workspace, "Valuable", {"attribute": {"name": "Value_12_Months", "top_share": 0.2}})
    assert result.code == 0, result.stderr
    assert [model.metadata.name for model in list_saved_models(workspace)] == ["value"]
    forecast = run_export(workspace, "value").set_index("customer_id")["value_12_months"]
    properties = run_export(workspace, "customer-properties").set_index("customer_id")
    assert properties["value_12_months"].to_dict() == forecast.to_dict()
    is_member = properties["audiences"] == "Valuable"
    assert is_member.mean() == pytest.approx(0.2, abs=0.03)
    assert forecast[is_member].min() > forecast[~is_member].max()
    win_back_ids = run_export(workspace, "win-back")["customer_id"]
    top_half = get_audience_members(workspace, parse_rule({"win_back": {"top_share": 0.5}}))
    assert len(win_back_ids) > 1 and top_half.tolist() == sorted(win_back_ids[: round(len(win_back_ids) / 2)])


def test_references_follow_rename_and_edit_and_refuse_cycles(workspace):
    save_audience(workspace, "Readers", parse_rule(BOOK_BUYERS))
    save_audience(workspace, "Others", parse_rule({"not": {"audience": "Readers"}}))
    rename_audience(workspace, "Readers", "Base")
    assert list(read_audience_rules(workspace)) == ["Base", "Others"]
    assert dump_rule(find_audience_rule(workspace, "Others")) == {"not": {"audience": "Base"}}
    previous_definition = serialize_audience(workspace, "Others")
    save_audience(workspace, "Base", pd.Series(["a"]), previous_name="Base")
    assert get_audience_members(workspace, find_audience_rule(workspace, "Others")).tolist() == ["b", "c", "d"]
    assert serialize_audience(workspace, "Others") != previous_definition
    with pytest.raises(UserError, match="cannot include itself"):
        save_audience(workspace, "Renamed", parse_rule({"audience": "Others"}), previous_name="Base")
    with pytest.raises(UserError, match="already an audience called Others"):
        rename_audience(workspace, "Base", "Others")
    with pytest.raises(UserError, match="Base is used by Others"):
        delete_audience(workspace, "Base")


def test_listed_emails_are_stored_where_erasure_finds_them(workspace):
    save_audience(workspace, "Named", parse_rule({"attribute": {"name": "email", "in": ["b@example.com"]}}))
    assert "example.com" not in read_audience_rules(workspace)["Named"]
    assert get_audience_members(workspace, find_audience_rule(workspace, "Named")).tolist() == ["b"]


@pytest.mark.parametrize(
    "rule",
    [
        PHARMACY_BUYERS,
        {"purchases": {"where": {"item": ["aspirin"]}, "order": "first"}},
        {"purchases": {"where": {"store": ["North"]}}},
        {"not": {"purchases": {"where": {"item": ["X1"]}, "max": 0}}},
        {"events": {"where": {"item": ["X1"]}}},
        {"attribute": {"name": "aio_health", "min": 1}},
        {"attribute": {"name": "item_1", "in": ["X1"]}},
        {"attribute": {"name": "interest", "in": ["Gambling"]}},
        {"product": {"item": "Aspirin"}},
    ],
    ids=str,
)
def test_guard_refuses_inclusion_and_allows_exclusion(shared_workspace, rule):
    assert is_sensitive_audience(shared_workspace, parse_rule(rule))
    assert not is_sensitive_audience(shared_workspace, parse_rule({"not": rule}))


def test_guard_allows_ordinary_conditions(shared_workspace):
    where = {"store": ["South"], "payment_type": ["Credit card"], "item": ["X2"]}
    conditions = [{"purchases": {"where": where}}, {"attribute": {"name": "aio_health", "max": 0}}]
    assert not is_sensitive_audience(shared_workspace, parse_rule({"all": conditions}))


def test_vendor_file_omits_excluded_people_and_sensitive_values(workspace):
    def compute_table(**options):
        return CUSTOMER_PROPERTIES_TABLE.compute_table(workspace, PropertyParameters(**options))

    save_audience(workspace, "Patients", parse_rule(PHARMACY_BUYERS))
    save_audience(workspace, "Patients again", parse_rule({"audience": "Patients"}))
    save_audience(workspace, "Readers", parse_rule(BOOK_BUYERS))
    table, klaviyo_table = compute_table(), compute_table(format="klaviyo")
    assert table["audiences"].fillna("").tolist() == ["Patients; Patients again", "Readers", "Readers", ""]
    assert klaviyo_table.iloc[:, 0].to_dict() == {0: "a@example.com", 1: "b@example.com", 2: "d@example.com"}
    assert klaviyo_table["audiences"].tolist() == ["None", "Readers", "None"]
    assert "X1" in table.to_numpy() and "X1" not in klaviyo_table.to_numpy()

    assert compute_table(format="klaviyo", changed_only=True).empty
    save_audience(workspace, "Fixed", pd.Series(["c", "d"]))
    assert compute_table(format="klaviyo", changed_only=True)["Email"].tolist() == ["d@example.com"]
    assert len(compute_table(format="mailchimp", changed_only=True)["Email Address"]) == 3
