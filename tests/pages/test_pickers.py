import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from core.privacy.tables import search_customers
from core.text_search import fold_texts, match_words


def render_people_picker():
    import pandas as pd

    from pages.components.pickers import render_picker

    render_picker("Person", pd.Series({"a": "Ann Lee", "j": "José García"}), "person")


def test_picker_keeps_list_after_failed_search_and_ignores_accents():
    page = AppTest.from_function(render_people_picker, default_timeout=60).run()
    page.text_input[0].set_value("nobody").run()
    assert (page.selectbox[0].options, page.selectbox[0].value) == (["Ann Lee", "José García"], "a")
    assert "Nothing matches" in page.caption[0].value
    page.text_input[0].set_value("jose garcia").run()
    assert (page.selectbox[0].options, page.selectbox[0].value) == (["José García"], "j")


@pytest.mark.parametrize(
    ("query", "expected_indices"),
    [("GARCIA jose", [0, 1]), ("josé", [0, 1]), ("soren weiss", [2]), ("(", []), (" ", [0, 1, 2, 3])],
)
def test_match_words(query, expected_indices):
    texts = pd.Series(["José García", "Jose Garcia", "Søren Weiß", None])
    assert texts.index[match_words(fold_texts(texts), query)].tolist() == expected_indices


def test_customer_search_ignores_accents(make_workspace):
    customers = pd.DataFrame({"customer_id": ["1", "2"], "first_name": ["José", "Jo"], "last_name": "García"})
    assert search_customers(make_workspace(customers=customers), "jose garcia")["name"].tolist() == ["José García"]
