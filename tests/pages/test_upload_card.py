"""The upload card shows the encoding, previous exchange rates and the consent confirmation."""

import io

import pytest

from core.storage.imports import list_imports
from core.storage.uploads import store_upload


def find_widget(widgets, label):
    return next(widget for widget in widgets if label in widget.label)


def test_card_prompts_for_encoding_and_edits_previous_rate(open_page, workspace_builder):
    header = "customer_id,date,amount,currency,item\n"
    workspace_builder.import_file(
        header + "a,2025-01-02,10,GBP,Tea\nb,2025-01-03,10,USD,Tea\n", rates={"USD": 0.8}, currency="GBP"
    )
    contents = (header + "c,2025-02-03,100,USD,Чай зелёный\n").encode("cp1251")
    store_upload(workspace_builder.workspace, "orders.csv", io.BytesIO(contents))
    page = open_page("data", workspace_builder.workspace)
    assert "Which text encoding" in page.warning[0].value
    find_widget(page.selectbox, "Text encoding").set_value("cp1251").run()
    assert any("cp1251" in caption.value and "Чай зелёный" in caption.value for caption in page.caption)
    rate_input = find_widget(page.number_input, "One USD in GBP")
    assert rate_input.value == 0.8
    rate_input.set_value(0.5).run()
    find_widget(page.button, "Import").click().run()
    assert workspace_builder.read_rows()[-1] == ("c", "2025-02-03", 50)


def test_restore_consent_is_not_inherited(open_page, workspace_builder):
    text = "customer_id,marketing_consent\na,yes\n"
    workspace_builder.import_file(text, "customers", restore_consent=True)
    for is_checked in (False, True):
        store_upload(workspace_builder.workspace, "customers.csv", io.BytesIO(text.encode()))
        page = open_page("data", workspace_builder.workspace)
        checkbox = find_widget(page.checkbox, "opted in again")
        assert not checkbox.value
        checkbox.set_value(is_checked).run()
        find_widget(page.button, "Import").click().run()
        assert list_imports(workspace_builder.workspace)[-1].report.options["restore_consent"] is is_checked


COUNT_FILE = "customer_id,date,Unit Price,Boxes\na,2025-01-02,10,2\nb,2025-01-03,4,3\n"
TOTAL_FILE = "customer_id,date,order_id,item,Total\na,2025-01-02,1,Tea,8\na,2025-01-02,1,Mug,8\nb,2025-01-03,2,Tea,5\n"


@pytest.mark.parametrize(
    ("text", "answer", "expected_revenue"),
    [
        (COUNT_FILE, "Yes", 32),
        (COUNT_FILE, "No, each row is one unit", 14),
        (TOTAL_FILE, "Of each line", 21),
        (TOTAL_FILE, "Of the whole order", 13),
    ],
)
def test_card_asks_about_ambiguous_column(open_page, workspace_builder, text, answer, expected_revenue):
    store_upload(workspace_builder.workspace, "orders.csv", io.BytesIO(text.encode()))
    page = open_page("data", workspace_builder.workspace)
    find_widget(page.radio, "Answer").set_value(answer).run()
    find_widget(page.button, "Import").click().run()
    assert sum(amount for *_, amount in workspace_builder.read_rows()) == expected_revenue
