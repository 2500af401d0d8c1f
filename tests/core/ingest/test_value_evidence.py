"""Layouts whose meaning follows from their values, or from headers in other languages."""

import pytest

from core.datasets.identity import collect_ids, resolve_customer_ids
from core.datasets.non_product_rules import load_non_product_rules
from core.ingest.options import AmbiguousInputError
from core.ingest.service.importing import import_files


def build_sales(header, rows):
    """Return a CSV file with `header` and `rows` after a customer and a date column."""
    lines = [f"{index + 10},2025-03-01,{row}" for index, row in enumerate(rows)]
    return "\n".join([f"Customer ID,Date,{header}", *lines])


@pytest.mark.parametrize(
    ("header", "rows", "expected_amounts"),
    [
        ("Gross Amount,Discount,Tax,Shipping,Net Amount", ["200,20,9,5,194", "80,0,4,5,89"], [180, 80]),
        ("Qty,Price,Discount,CGST,SGST,Total", ["2,100,10,9,9,198", "1,50,20,2,2,44"], [180, 40]),
        ("Qty,Price,Tax Rate,Total", ["2,100,18,236", "1,50,12,56"], [200, 50]),
        ("Total Amount,Discount Percentage,Final Amount", ["200,10,180", "50,20,40"], [180, 40]),
        ("Subtotal,Discount,VAT,Total", ["200,10,36,216", "50,20,8,48"], [180, 40]),
        ("Gross Sales,Discounts", ["200,-12.40", "50,0"], [187.6, 50]),
        ("Total,Amount After Tax,Tax", ["100,108,8", "50,54,4"], [100, 50]),
        ("Darab,Egysegar,Osszeg", ["2,150,300", "3,40,120"], [300, 120]),
        ("Crates,Price,Line Worth", ["2,150,300", "3,40,120"], [300, 120]),
        ("Qty,Price,Discount", ["1,80,0.1", "1,80,0.25"] * 5, [72, 60] * 5),
        ("Qty,Price,Discount", ["1,24.90,2.49", "2,15.50,6.20"], [22.41, 24.8]),
        ("Product,Qty,Amount", [f"Mug,{count},7.50" for count in range(1, 7)], [7.5, 15, 22.5, 30, 37.5, 45]),
        ("Qtde,Preço Unitário,Situação", ["2,5.50,Entregue", "1,9.00,Devolvido"], [11]),
        ("Quantity (kg),Price", ["2.5,4", "0.5,9"], [10, 4.5]),
        ("Amount,Status", ["10,Shipped", "20,Shipped - Returned to Seller"], [10]),
        ("Monto total,Estado", ["10,pagado", "20,anulado"], [10]),
        ("Gesamtpreis", ["800", '"1,250"'], [800, 1250]),
        ("Total,Delivery Fee", ["6.250 JOD,2", "4.500 JOD,0"], [4.25, 4.5]),
        ("Amount", ['"$1,250"', '"$2,000"'], [1250, 2000]),
    ],
)
def test_amounts_follow_from_values(workspace_builder, header, rows, expected_amounts):
    workspace_builder.import_file(build_sales(header, rows))
    assert [amount for _, amount in workspace_builder.read_rows("customer_id, amount")] == expected_amounts


@pytest.mark.parametrize(
    ("header", "rows", "expected_message"),
    [
        ("Qty,Price,Discount", ["2,43.92,10", "3,19.90,5.5"], "--discounts"),
        ("Qty,Price,Discount", ["1,300,12.0", "1,450,7.0"], "--discounts"),
        ("Qty,Unit Cost,Total Cost", ["2,150,300", "3,40,120"], "holds the amount"),
        ("Qty,Unit Weight,Total Weight", ["2,150,300", "3,40,120"], "holds the amount"),
        ("Produto,Quantidade,Valor", ["Mesa,2,380.50", "Copo,6,4.90"], "holds the amount"),
        ("Quantity Shipped,Price", ["2,150", "3,40"], "Is Quantity Shipped the quantity"),
        ("Crates,Unit Price", ["2,150", "3,40"], "Is Crates the quantity"),
    ],
)
def test_undetermined_amounts_are_ambiguous(workspace_builder, header, rows, expected_message):
    with pytest.raises(AmbiguousInputError, match=expected_message):
        workspace_builder.import_file(build_sales(header, rows))


def test_order_total_does_not_replace_line_amounts(workspace_builder):
    rows = [f"{index},A,2025-03-01,20,2,18" for index in range(1, 11)]
    rows += ["11,A,2025-03-02,30,0,70", "11,A,2025-03-02,40,0,70"]
    text = "\n".join(["Order ID,Customer ID,Date,Line Total,Discount,Final Amount", *rows])
    assert workspace_builder.import_file(text).revenue == 10 * 18 + 70


def test_unread_discount_is_reported(workspace_builder):
    report = workspace_builder.import_file(build_sales("Qty,Price,Loyalty Discount", ["2,10,3"]))
    assert any("Loyalty Discount was not deducted" in note for note in report.notes)


def test_statement_with_transaction_numbers_is_one_account(workspace_builder):
    rows = [f"{index},2025-03-0{index},Grocer,-{index}.50" for index in range(1, 4)]
    workspace_builder.import_file("\n".join(["Transaction Number,Date,Description,Amount", *rows]))
    assert workspace_builder.read_rows("customer_id, amount") == [("Account 1", value) for value in (1.5, 2.5, 3.5)]


def test_sales_with_only_staff_names_are_guest_sales(workspace_builder):
    workspace_builder.import_file(
        "N° Venta;Fecha;Vendedor;Importe\n1;01.03.2025;Ana;1.200,50 €\n2;02.03.2025;Luis;5,00- €"
    )
    assert workspace_builder.read_rows("order_id, customer_id, date::DATE::VARCHAR, amount", "shop_sales") == [
        ("1", None, "2025-03-01", 1200.5),
        ("2", None, "2025-03-02", -5),
    ]


def test_spellings_of_a_name_are_one_customer_across_files(workspace_builder):
    header = "Client,Date,Amount\n"
    names = ["José Ruiz", "JOSE  RUIZ", "Hùng", "Húng"]
    rows = [f"{name},2025-03-0{index + 1},10" for index, name in enumerate(names)]
    assert workspace_builder.import_file(header + "\n".join(rows)).customer_count == 3
    workspace_builder.import_file(header + "josé ruiz,2025-04-01,10")
    assert workspace_builder.read_rows("customer_id") == [("Hùng",), ("Húng",), *[("José Ruiz",)] * 3]
    customer_ids = resolve_customer_ids(workspace_builder.workspace, ["josé ruiz"])
    assert set(collect_ids(workspace_builder.workspace, customer_ids)[0]) == {"José Ruiz", "JOSE  RUIZ", "josé ruiz"}


def test_codes_ignore_case_and_tokens_do_not(workspace_builder):
    rows = [f"{customer_id},2025-03-01,10" for customer_id in ("C001", "c001", "a0B1x", "a0b1X")]
    workspace_builder.import_file("\n".join(["Customer ID,Date,Amount", *rows]))
    assert workspace_builder.read_rows("customer_id") == [("C001",), ("C001",), ("a0B1x",), ("a0b1X",)]


def test_lines_take_the_prices_of_the_products_table(workspace_builder):
    texts = [
        "order_id,customer_id,order_date\n1,A,2025-03-01\n2,B,2025-03-02",
        "order_id,product_id,quantity\n1,P1,2\n1,P2,1\n2,P1,3\n2,P3,1\n2,P4,1",
        "product_id,product_name,price\nP1,Mug,7.50\nP2,Cap,12\nP3,Pen,1\nP3,Pen,2",
    ]
    files = [("transactions", workspace_builder.save_file(text)) for text in texts]
    [report] = import_files(workspace_builder.workspace, files).reports
    assert report.rejected_count == 2
    assert workspace_builder.read_rows("customer_id, item_name, amount") == [
        ("A", "Cap", 12),
        ("A", "Mug", 15),
        ("B", "Mug", 22.5),
    ]


def test_charges_are_distinguished_from_products_with_the_same_words():
    match_name = load_non_product_rules().match_name
    charges = ["5p Bag Charge", "Costo de envío", "Rush Processing", "Store Coupon", "Gift Card Reload", "Round Off"]
    products = ["Bag Charger", "Postage Stamp Album", "Coupon Organizer", "Gift Card Tin", "Signature Blend", "Porto"]
    assert [name for name in charges + products if match_name(name)] == charges
