"""An opt-out applies whichever file, row or identifier records it."""

import pytest

from core.datasets.eligibility import get_contact_eligibility
from core.ingest.service.importing import import_files


@pytest.fixture
def consent_builder(workspace_builder):
    workspace_builder.import_file("customer_id,date,amount\nA,2025-03-01,5\nB,2025-03-02,6")
    workspace_builder.import_file(
        "customer_id,email,phone,marketing_consent\nA,a@example.com,07911 555713,yes\nB,b@example.com,07911 555714,yes",
        "customers",
    )
    return workspace_builder


@pytest.mark.parametrize(
    ("kind", "file_name", "contents"),
    [
        ("customers", "more.csv", "customer_id,email,marketing_consent\n,a@example.com,no\nB,b@example.com,yes"),
        ("customers", "unsubscribed.csv", "customer_id,email\n,a@example.com\nZ,z@example.com"),
        ("customers", "suppressions.csv", "Email\na@example.com"),
        ("customers", "list.csv", "Email,Reason\na@example.com,SPAM_COMPLAINT\nb@example.com,Birthday"),
        ("customers", "list.csv", "Email Address,Status\na@example.com,transactional\nb@example.com,subscribed"),
        (
            "transactions",
            "more.csv",
            "customer_id,email,date,amount,marketing_consent\n,a@example.com,2025-03-04,1,no\nB,,2025-03-04,1,",
        ),
        (
            "events",
            "events.csv",
            "email,date,event\na@example.com,2025-03-04,Bounced Email\nb@example.com,2025-03-04,Soft Bounce",
        ),
    ],
)
def test_opt_out_excludes_only_that_customer(consent_builder, tmp_path, kind, file_name, contents):
    (tmp_path / file_name).write_text(contents)
    import_files(consent_builder.workspace, [(kind, tmp_path / file_name)])
    reasons = get_contact_eligibility(consent_builder.workspace).set_index("customer_id")["exclusion_reason"]
    assert reasons[["A", "B"]].notna().tolist() == [True, False]


def test_phone_of_refusing_customer_is_withheld_from_other_ids(consent_builder):
    consent_builder.import_file("customer_id,phone,marketing_consent\nPOS1,+447911555713,no", "customers")
    phones = get_contact_eligibility(consent_builder.workspace).set_index("customer_id")["phone"]
    assert phones[["A", "B"]].fillna("").tolist() == ["", "07911 555714"]


def test_export_keyed_by_email_has_contact_status(workspace_builder, run_export):
    workspace_builder.import_file(
        "email,date,amount,marketing_consent\na@example.com,2025-03-01,5,no\nb@example.com,2025-03-02,6,yes"
    )
    table = run_export(workspace_builder.workspace, "rfm").set_index("customer_id")
    assert table["may_contact"].to_dict() == {"a@example.com": False, "b@example.com": True}
