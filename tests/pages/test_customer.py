import pytest

from core.datasets.eligibility import OPTED_IN


@pytest.fixture(autouse=True)
def disable_jobs(monkeypatch):
    monkeypatch.setattr("pages.components.workspace.start_precompute_job", lambda _: None)


@pytest.fixture
def workspace(workspace_builder):
    emails = ["joann@example.com", "ann@example.com", "cy@example.com", "di@example.com"]
    rows = (f"c{index},2025-01-02,{index},{email}" for index, email in enumerate(emails, 1))
    workspace_builder.import_file("\n".join(["customer_id,date,amount,email", *rows]))
    return workspace_builder.workspace


def search_for(page, query):
    return page.main.text_input[0].set_value(query).run()


def click_button(page, label):
    return next(button for button in page.button if button.label == label).click().run()


def get_details(page):
    return page.main.markdown[0].value


def test_search_selects_exact_email_before_partial_match(open_page, workspace):
    page = search_for(open_page("customer", workspace), "Ann@example.com")
    assert page.header[0].value.startswith("c2 has spent")
    assert page.main.selectbox[0].options == ["c2", "c1"]
    assert search_for(page, "nobody").header[0].value == "No one matches that"


def test_erase_button_erases_selected_customer_and_resets_search(open_page, workspace, workspace_builder):
    page = open_page("customer", workspace, customer_tab="Their data", search_0="c3")
    page.checkbox("confirm erasure c3").check()
    page.session_state["customer tab"] = "Their data"
    page.run()
    page.session_state["customer tab"] = "Their data"
    click_button(page, "Erase this person")
    assert page.success[0].value.startswith("Erased 1 customer.")
    assert page.header[0].value.startswith("c4 has spent")
    assert workspace_builder.read_rows("customer_id") == [("c1",), ("c2",), ("c4",)]


def test_bulk_erasure_requires_confirmation(open_page, workspace, workspace_builder):
    page = open_page("customer", workspace)
    for is_confirmed, expected_row_count in ((False, 4), (True, 2)):
        page.text_area[0].set_value("c1\nc2")
        page.checkbox("bulk erasure 0 confirmed").set_value(is_confirmed)
        click_button(page, "Erase these people")
        assert (len(page.exception), len(workspace_builder.read_rows())) == (0, expected_row_count)


def test_contact_status_distinguishes_unconfirmed_consent_from_refusal(open_page, workspace, workspace_builder):
    assert get_details(open_page("customer", workspace)).endswith("Marketing consent not confirmed")
    OPTED_IN.save(workspace, True)
    assert get_details(open_page("customer", workspace)).endswith("May be contacted")
    workspace_builder.import_file("customer_id,marketing_consent\nc1,no\n", "customers")
    assert get_details(open_page("customer", workspace)).endswith("No marketing consent")


def test_metrics_include_active_models(open_page, demo_workspace, install_demo_model):
    install_demo_model("value")
    page = open_page("customer", demo_workspace)
    assert [metric.label for metric in page.metric] == [
        "Lifecycle stage",
        "Spend group",
        "Expected spend, next 12 months",
    ]
