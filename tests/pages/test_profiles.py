import pandas as pd

from core.profiles.service import edit_labels
from core.profiles.tables.labels import get_label_edits


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def open_tab(open_page, workspace, tab):
    """Return the page with `tab` open, and a function that reruns it. `AppTest` does not retain the open tab."""
    page = open_page("profiles", workspace, profiles_tab=tab)

    def rerun_page():
        page.session_state["profiles tab"] = tab
        assert not page.run().exception

    return page, rerun_page


def test_customer_comparison_requires_selection(open_page, demo_workspace):
    page, rerun_page = open_tab(open_page, demo_workspace, "Compare")
    find_widget(page.selectbox, "Compare").select("Single customers")
    rerun_page()
    assert page.header[0].value.startswith("These groups differ most in how often they buy")
    find_widget(page.multiselect, "Customers").set_value([])
    rerun_page()
    assert page.info[0].value == "Pick up to 4 to compare."


def test_remove_label_edit(open_page, make_workspace):
    transactions = pd.DataFrame({"customer_id": "a", "date": "2025-01-02", "amount": [3.0, 1.0]})
    workspace = make_workspace(transactions=transactions.assign(category=["Books", "Shoes"]))
    edit_labels(workspace, "category", {"Books": None})
    page, rerun_page = open_tab(open_page, workspace, "Labels")
    assert page.header[0].value == "25% of spend is labelled"
    page.multiselect[0].set_value([0])
    rerun_page()
    find_widget(page.button, "Remove these labels").click()
    rerun_page()
    assert get_label_edits(workspace) == {}


def test_unsaved_labels_survive_find(open_page, make_workspace, monkeypatch):
    transactions = pd.DataFrame({"customer_id": "a", "date": "2025-01-02", "amount": [3.0, 1.0]})
    workspace = make_workspace(transactions=transactions.assign(category=["Books", "Shoes"]))
    page, rerun_page = open_tab(open_page, workspace, "Labels")
    with monkeypatch.context() as patch:  # `AppTest` cannot edit a cell.
        patch.setattr("streamlit.data_editor", lambda table, **_: table.replace({"aspect": {"Education": "Work"}}))
        rerun_page()
    find_widget(page.text_input, "Find").set_value("shoe")
    rerun_page()
    assert get_label_edits(workspace) == {}
    find_widget(page.button, "Save labels").click()
    rerun_page()
    assert get_label_edits(workspace) == {"category": {"Books": ["Work", "Self"]}}


def test_rename_persona(open_page, make_workspace):
    transactions = pd.DataFrame({"customer_id": list("abcdefg"), "date": "2025-01-02", "amount": 1.0})
    workspace = make_workspace(transactions=transactions.assign(category=["Books"] * 4 + ["Shoes"] * 3))
    page, rerun_page = open_tab(open_page, workspace, "Personas")
    find_widget(page.text_input, "New name").set_value("Readers")
    find_widget(page.button, "Save the name").click()
    rerun_page()
    assert find_widget(page.selectbox, "Biggest spenders among").options == ["Readers", "Style seekers"]
