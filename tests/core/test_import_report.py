"""The stored JSON format of an import report."""

import json

from core.import_report import ImportReport

STORED_REPORT = {
    "kind": "transactions",
    "name": "sales.csv",
    "kept": 7,
    "set_aside": {"No customer": 2},
    "customers": 3,
    "first_date": "2025-01-02",
    "last_date": "2025-02-03",
    "revenue": 1200.5,
    "without_customer": 20.0,
    "refunds": 1,
    "refunded": 6.0,
    "currency": "GBP",
    "fields": ["customer_id", "date", "amount"],
    "headers": ["Customer", "Date", "Amount"],
    "layout": "signature",
    "opening": "hash",
    "choices": {"date_order": "day"},
    "added": 5,
    "replaced": 4,
    "notes": ["Read as UTF-8."],
}


CURRENT_REPORT = STORED_REPORT | {
    "kept": 9,
    "set_aside": {},
    "added": 7,
    "guest_count": 2,
    "has_guest_ids": False,
    "has_id_variants": False,
    "dimensions": [],
}


def test_json_round_trip_keeps_stored_keys():
    report = ImportReport.from_json(json.dumps(STORED_REPORT))
    assert (report.header_signature, report.sample_hash, report.options) == ("signature", "hash", {"date_order": "day"})
    assert report.to_json() == json.dumps(CURRENT_REPORT)
    assert ImportReport.from_json(report.to_json()) == report


def test_format_lines_reports_stored_values():
    assert ImportReport.from_json(json.dumps(STORED_REPORT)).format_lines("GBP") == [
        "9 rows read: 9 kept, 0 set aside.",
        "7 rows new or changed; 4 earlier rows replaced.",
        "3 customers, from 2 Jan 2025 to 3 Feb 2025.",
        "Revenue £1,220.50, after 1 refund of £6.00.",
        "Of that, £1,200.50 is from customers, and £20.00 from guest sales (2 rows with no customer).",
        "Read as UTF-8.",
    ]
