"""Layouts in which the wrong column, row or customer is easily chosen."""

import pytest

from core.errors import UserError
from core.ingest.options import AmbiguousInputError

GROUPED_REPORT = """Sales by Customer Detail

,Date,Transaction Type,Num,Product/Service,Qty,Amount,Balance
Total Fitness,,,,,,,
,2025-03-01,Invoice,1,Mat,1,20.00,20.00
,2025-03-02,Payment,9,,,20.00,0.00
Total for Total Fitness,,,,,1,20.00,
,,,,,,,
Bo,,,,,,,0.00
,2025-03-03,Sales Receipt,2,Mat,2,40.00,40.00
,2025-03-04,Credit Memo,3,Mat,-1,-20.00,20.00
Total for Bo,,,,,1,20.00,
TOTAL,,,,,2,40.00,
"""


def build_sales(header, *rows):
    """Return a CSV file with `header` and `rows` after a customer and a date column."""
    lines = [f"C{index},2025-03-01,{row}" for index, row in enumerate(rows)]
    return "\n".join([f"Customer,Date,{header}", *lines])


@pytest.mark.parametrize(
    ("header", "rows", "expected_amounts"),
    [
        ("Total,Tax,Shipping", ["113.25,8.25,5", "54.13,4.13,0"], [100, 50]),
        ("Total,Tax", ["120,20", "60,10"], [100, 50]),
        ("Total,Tax", ["100,8", "250,20"], [100, 250]),
        ("Total HT,Total TVA", ["100,20", "250,50"], [100, 250]),
        ("Subtotal,Discount,Tax,Tip,Total", ["100,10,9,5,104"], [90]),
        ("Amount,VAT", ["121,21", "242,42"], [100, 200]),
        ("Amount,Tax", ["100,8.25", "40,3.30"], [100, 40]),
        ("Net Sales,Tax", ["121,21", "242,42"], [121, 242]),
        ("Gross,VAT,Net", ["120,20,100"], [100]),
        ("Gross Amount,Discount,Net", ["50,5,45"], [45]),
        ("Gross,Fee,Net", ["50,-2,48"], [50]),
        ("Gross Amount,Commission,Net Amount", ["50,2,48", "20,0,20"], [50, 20]),
        ("Amount,Refunded", ["10,0", "20,1"], [10]),
        ("Amount,Refunded", ["10,1.00", "20,1", "30,5"], [9, 19, 25]),
        ("Amount,Void?", ["10,false", "20,true"], [10]),
        ("Amount,Payment Status,Fulfillment Status", ["10,Paid,Fulfilled", "20,Paid,Cancelled"], [10]),
        ("Amount,Invoice Status", ["10,Sent", "20,Draft"], [10]),
        ("Transaction type,No.,Amount", ["Invoice,1,10", "Payment,,-10"], [10]),
        ("Amount,Receipt type", ["10,Sale", "20,Sale", "3,Refund"], [10, 20, -3]),
        ("SKU,Item Name,Qty,Amount", ["N12,Tips,1,35", ",Tips,1,2", ",Tips,4,8", "77,Tip,1,3"], [35, 8]),
        (
            "Order ID,Order Status,Shipping Cost (ex tax),Order Total (inc tax),Order Total (ex tax)",
            ["1,Shipped,5,60.50,55", "2,Pending,0,11,10"],
            [50],
        ),
        (
            "Purchase ID,Item Name,Taxes ($),Sale Price ($),Net Total ($),Refunded?,Partial Refund ($),Fully Refunded?",
            ["a,Font,2,22,19,0,0,0", "b,Font,0,20,17,1,5,0", "c,Font,0,20,17,1,0,1"],
            [20, 15],
        ),
        ("Order Id,Menu Item,Gross Price,Discount,Net Price,Qty", ["1,Soup,16,4,12,2"], [12]),
        ("Order ID,Created Time,SKU Subtotal After Discount,Order Amount", ["1,2025-03-01,15,19"], [15]),
    ],
)
def test_revenue_column_and_rows(workspace_builder, header, rows, expected_amounts):
    workspace_builder.import_file(build_sales(header, *rows))
    assert [amount for _, amount in workspace_builder.read_rows("customer_id, amount")] == expected_amounts


def test_discounts_that_resemble_percentages_are_ambiguous(workspace_builder):
    rows = [f"2,80,{discount}" for discount in (10, 0, 15, 10, 25, 10, 5, 20, 10, 10, 15, 5)]
    with pytest.raises(AmbiguousInputError, match="share of the price"):
        workspace_builder.import_file(build_sales("Quantity,Price,Discount", *rows))
    assert workspace_builder.import_file(build_sales("Quantity,Price,Discount Amount", *rows)).revenue == 1920 - 135


def test_group_heading_is_customer_of_rows_below_it(workspace_builder):
    report = workspace_builder.import_file(GROUPED_REPORT)
    assert workspace_builder.read_rows("customer_id, amount") == [("Bo", -20), ("Bo", 40), ("Total Fitness", 20)]
    assert report.rejection_counts == {"A heading or total of a group of rows": 5, "Neither a sale nor a refund": 1}


def test_contact_name_identifies_customer_without_email(workspace_builder):
    workspace_builder.import_file(
        "ContactName,EmailAddress,InvoiceNumber,InvoiceDate,Quantity,UnitAmount,LineAmount\n"
        "Acme,pay@example.com,1,2025-03-01,2,5,10\nBeta,,2,2025-03-02,1,7,7\n"
    )
    assert workspace_builder.read_rows("customer_id, amount") == [("Acme", 10), ("Beta", 7)]


def test_markdown_fence_is_not_a_customer(workspace_builder):
    workspace_builder.import_file("```csv\nCustomer ID,Email\nA,ann@example.com\n```\n", "customers")
    assert workspace_builder.read_rows("customer_id", "customers") == [("A",)]


def test_statements_belong_to_one_account_per_layout(workspace_builder):
    header = "Date,Payee,Debit,Credit\n"
    workspace_builder.import_file(header + "2025-03-01,Shop,1,\n")
    workspace_builder.import_file(
        "Product,Started Date,Completed Date,Description,Amount,State\n"
        "Current,2025-03-01,2025-03-02,Shop,-2,COMPLETED\nCurrent,2025-03-02,,Shop,-9,REVERTED\n"
    )
    workspace_builder.import_file(header + "2025-04-01,Shop,3,\n")
    workspace_builder.import_file(header + "2025-04-01,Shop,4,\n", account=7)
    expected_rows = [("Account 1", 1), ("Account 1", 3), ("Account 2", 2), ("Account 7", 4)]
    assert workspace_builder.read_rows("customer_id, amount") == expected_rows
    with pytest.raises(UserError, match="imported already"):
        workspace_builder.import_file(header + "2025-04-01,Shop,4,\n", account=8)


@pytest.mark.parametrize(("amount_header", "expected_revenue"), [("Amount", 15), ("Order Total", 13)])
def test_order_that_ends_one_file_and_begins_the_next(workspace_builder, amount_header, expected_revenue):
    header = f"Order ID,Customer,Date,{amount_header}\n"
    workspace_builder.import_file(header + "1,A,2025-03-01,1\n2,B,2025-03-02,2\n")
    workspace_builder.import_file(header + "2,B,2025-03-02,4\n3,C,2025-03-03,8\n")
    assert workspace_builder.read_rows("sum(amount)") == [(expected_revenue,)]
