"""Guest sales: empty, placeholder and shared ids, and sales that have only a known email."""

import json
from pathlib import Path

import pytest

from core import sql
from core.datasets.customers import get_buyer_ids
from core.datasets.eligibility import get_people
from core.ingest.options import AmbiguousInputError
from core.privacy.service import erase_customers
from core.storage.imports import list_imports, undo_import

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
HEADER = "Customer,Date,Amount\n"
EMAIL_HEADER = "Customer ID,Email,Date,Amount\n"


def read_shop_sales(workspace_builder):
    return workspace_builder.read_rows("customer_id, amount", "shop_sales")


def read_guest_revenue(workspace_builder):
    return sum(amount for customer_id, amount in read_shop_sales(workspace_builder) if customer_id is None)


def build_shop_csv(frequent_id, orders_per_day, lines_per_order=1):
    """Return 20 days of sales: 100 rows of 50 customers, and rows of `frequent_id` that are each worth 1."""
    rows = [f"C{index % 50},2025-03-{index % 20 + 1:02} 09:00,10,A{index}" for index in range(100)]
    rows += [
        f"{frequent_id},2025-03-{day:02} 1{index}:00,1,B{day}-{index}"
        for day in range(1, 21)
        for index in range(orders_per_day)
    ] * lines_per_order
    return "Customer,Date,Amount,Order ID\n" + "\n".join(rows)


def convert_to_previous_release(workspace_builder):
    """Rewrite the only import as earlier releases stored it: guest ids accepted, and empty ids rejected."""
    workspace = workspace_builder.workspace
    [record] = list_imports(workspace)
    with sql.connect_duckdb(workspace.path) as database:
        database.execute(f"CREATE TABLE stored AS FROM {sql.build_parquet_scan([record.file])}")
        database.execute("UPDATE stored SET problem = NULL WHERE customer_id IS NOT NULL")
        database.execute(f"COPY stored TO {sql.quote_literal(record.file.with_name('0' * 32 + '.parquet'))}")
    report = json.loads(record.report.to_json())
    for key in ("guest_count", "has_guest_ids", "dimensions"):
        del report[key]
    with workspace.transaction() as connection:
        connection.execute("UPDATE imports SET file = ?, report = ?", ["0" * 32 + ".parquet", json.dumps(report)])
        connection.execute("UPDATE parts SET file = ?", ["0" * 32 + ".parquet"])


def test_placeholder_customers_are_kept_as_guest_sales(workspace_builder):
    report = workspace_builder.import_file(CASES_DIRECTORY / "placeholder-customers.csv")
    assert (report.accepted_count, report.guest_count, report.rejection_counts, report.customer_count) == (5, 4, {}, 1)
    assert (report.revenue, report.unattributed_revenue, report.added_count) == (10, 115, 5)
    assert workspace_builder.read_rows("customer_id, amount") == [("Ann", 10)]
    assert read_guest_revenue(workspace_builder) == 115
    assert workspace_builder.read_rows("amount", "set_aside") == []


def test_only_whole_placeholder_values_are_guests(workspace_builder):
    placeholders = ["GUEST", "Walk-in Customer", "walk in", "n/a", "--", "(none)", "Unknown", "Cash Sale", "nan"]
    names = ["0", "Anonymous Coffee Ltd", "Christopher Guest", "Johnny Cash", "NA", "Nan", "guest-17", "李"]
    workspace_builder.import_file(HEADER + "".join(f"{name},2025-03-01,1\n" for name in placeholders + names))
    assert workspace_builder.read_rows("customer_id") == [(name,) for name in names]
    assert read_guest_revenue(workspace_builder) == len(placeholders)


def test_file_with_only_guests_imports_once(workspace_builder):
    contents = HEADER + "Guest,2025-03-01,5\nGuest,2025-03-01,5\n,2025-03-02,7\n"
    report = workspace_builder.import_file(contents)
    assert (report.customer_count, report.first_date, report.last_date) == (0, "2025-03-01", "2025-03-02")
    assert workspace_builder.import_file(contents + ",2025-03-02,7\n").added_count == 1
    assert read_shop_sales(workspace_builder) == [(None, 5), (None, 5), (None, 7), (None, 7)]


def test_stripe_guest_with_known_email_is_that_customer(workspace_builder):
    assert workspace_builder.import_file(CASES_DIRECTORY / "stripe-guest.csv").customer_count == 1
    assert workspace_builder.read_rows("customer_id, amount") == [("cus_1", 10), ("cus_1", 20)]
    assert get_people(workspace_builder.workspace)["customer_id"].tolist() == ["cus_1"]


def test_known_email_resolves_across_files_unless_shared(workspace_builder):
    workspace_builder.import_file(EMAIL_HEADER + "Guest,ann@example.com,2025-03-01,1\n,home@example.com,2025-03-01,2\n")
    workspace_builder.import_file(
        EMAIL_HEADER
        + "A,ann@example.com,2025-03-02,3\nB,home@example.com,2025-03-02,4\nC,home@example.com,2025-03-02,5"
    )
    assert read_shop_sales(workspace_builder) == [("A", 1), ("A", 3), ("B", 4), ("C", 5), ("home@example.com", 2)]


@pytest.mark.parametrize("email", ["ann@example.com", "ANN@example.com"])
def test_erased_customer_does_not_return_as_guest(workspace_builder, email):
    contents = EMAIL_HEADER + f"A,ann@example.com,2025-03-01,1\n,{email},2025-03-02,2\n,,2025-03-02,4\nB,,2025-03-02,8"
    columns = {"customer_id": ["Customer ID"]}
    workspace_builder.import_file(contents, columns=columns)
    erase_customers(workspace_builder.workspace, "A")
    report = workspace_builder.import_file(contents, columns=columns)
    assert (report.accepted_count, report.guest_count, report.revenue, report.unattributed_revenue) == (2, 1, 8, 4)
    assert read_shop_sales(workspace_builder) == [("B", 8), (None, 4)]


def test_erasing_guest_email_keeps_other_guest_sales(workspace_builder):
    contents = EMAIL_HEADER + "Guest,ann@example.com,2025-03-01,1\nGuest,,2025-03-01,2\n"
    workspace_builder.import_file(contents, columns={"customer_id": ["Customer ID"]})
    erase_customers(workspace_builder.workspace, "ann@example.com")
    assert read_shop_sales(workspace_builder) == [(None, 2)]


def test_erasure_includes_sales_keyed_by_phone(workspace_builder):
    workspace_builder.import_file("Email,Phone\nann@example.com,07911 555777\n,07911 555777\n", "customers")
    workspace_builder.import_file("Email,Phone,Date,Amount\n,+447911555777,2025-03-01,1\n,+447911555778,2025-03-01,2\n")
    erase_customers(workspace_builder.workspace, "ann@example.com")
    assert read_shop_sales(workspace_builder) == [("+447911555778", 2)]
    assert workspace_builder.read_rows("customer_id", "customers") == []


def test_refusal_on_guest_sale_applies_to_owner_of_email(workspace_builder):
    workspace_builder.import_file(
        "Customer ID,Email,Date,Amount,Accepts Marketing\n"
        "A,ann@example.com,2025-03-01,1,yes\nGuest,ann@example.com,2025-03-02,2,no\n",
        columns={"customer_id": ["Customer ID"]},
    )
    assert get_people(workspace_builder.workspace)[["customer_id", "consent"]].to_numpy().tolist() == [["A", False]]


@pytest.mark.parametrize(("frequent_id", "orders_per_day"), [("1047", 4), ("Till 2", 1), ("0", 1)])
def test_shared_till_id_is_guest_in_later_files_until_undone(workspace_builder, frequent_id, orders_per_day):
    report = workspace_builder.import_file(build_shop_csv(frequent_id, orders_per_day))
    assert (report.customer_count, report.unattributed_revenue) == (50, 20 * orders_per_day)
    workspace_builder.import_file(f"{HEADER}{frequent_id},2025-03-22,7\n")
    assert read_guest_revenue(workspace_builder) == 20 * orders_per_day + 7
    undo_import(workspace_builder.workspace, 1)
    assert read_shop_sales(workspace_builder) == [(frequent_id, 7)]


@pytest.mark.parametrize(("answer", "expected_guest_revenue"), [("guests", 80), ("customers", 0)])
def test_frequent_id_with_one_order_per_day_is_ambiguous(workspace_builder, answer, expected_guest_revenue):
    contents = build_shop_csv("1047", 1, lines_per_order=4)
    with pytest.raises(AmbiguousInputError, match=r"customer 1047 has 44% .* --shared-ids guests"):
        workspace_builder.import_file(contents)
    workspace_builder.import_file(contents, shared_ids=answer)
    assert workspace_builder.import_file(contents).added_count == 0
    assert read_guest_revenue(workspace_builder) == expected_guest_revenue


@pytest.mark.parametrize(
    ("contents", "expected_row_count", "expected_guest_revenue"),
    [
        (HEADER + "Ann,2025-03-01,1\nGuest,2025-03-01,2\n,2025-03-02,4\n", 3, 6),
        (build_shop_csv("1047", 4), 180, 80),
    ],
    ids=["placeholder", "shared id"],
)
def test_workspace_of_previous_release_recovers_guest_sales(
    workspace_builder, contents, expected_row_count, expected_guest_revenue
):
    workspace_builder.import_file(contents)
    convert_to_previous_release(workspace_builder)
    assert read_guest_revenue(workspace_builder) == expected_guest_revenue
    assert workspace_builder.import_file(contents).added_count == 0
    assert len(read_shop_sales(workspace_builder)) == expected_row_count
    assert read_guest_revenue(workspace_builder) == expected_guest_revenue


def test_email_in_customers_table_resolves_only_customers_with_other_sales(workspace_builder):
    workspace_builder.import_file(HEADER + "A,2025-03-01,1\n")
    workspace_builder.import_file("Email,Date,Amount\nann@example.com,2025-03-02,2\nbo@example.com,2025-03-02,4\n")
    assert len(get_buyer_ids(workspace_builder.workspace)) == 3
    workspace_builder.import_file("Customer ID,Email\nA,ann@example.com\nB,bo@example.com\n", "customers")
    assert read_shop_sales(workspace_builder) == [("A", 1), ("A", 2), ("bo@example.com", 4)]
    assert len(get_buyer_ids(workspace_builder.workspace)) == 2


@pytest.mark.parametrize("erased_id", ["+447911555777", "07911555777"])
def test_phone_with_and_without_country_code_is_one_customer(workspace_builder, erased_id):
    workspace_builder.import_file(
        "Phone,Date,Amount,Accepts Marketing\n+44 7911 555777,2025-03-01,1,yes\n07911 555777,2025-03-02,2,no\n"
        "+1 212 555 0100,2025-03-01,4,yes\n+91 212 555 0100,2025-03-01,8,yes\n212 555 0100,2025-03-01,16,yes\n"
    )
    other_sales = [("+12125550100", 4), ("+912125550100", 8), ("2125550100", 16)]
    assert read_shop_sales(workspace_builder) == sorted([("+447911555777", 1), ("+447911555777", 2), *other_sales])
    consent = get_people(workspace_builder.workspace).set_index("customer_id")["consent"]
    assert consent[~consent].index.tolist() == ["+447911555777"]
    erase_customers(workspace_builder.workspace, erased_id)
    assert read_shop_sales(workspace_builder) == other_sales
