import iso18245
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.demo.mall_config import load_merchants
from core.keywords import USES_BY_TEXT_TYPE, read_label_table
from core.profiles import merchants
from core.profiles.labeling import (
    apply_label_edits,
    build_label_review,
    compute_labeled_share,
    has_merchant_names,
    label_lines,
)
from core.profiles.mcc import format_mcc
from core.profiles.taxonomy import ASPECTS, STRATA, load_topics


def label_rows(*rows, merchant_names=True):
    lines = pd.DataFrame(rows, dtype="str").assign(spend=range(len(rows), 0, -1))
    return label_lines(lines, merchant_names=merchant_names)


def list_aspects(lines):
    return [None if pd.isna(aspect) else aspect for aspect in lines["aspect"]]


def test_label_tables_are_consistent():
    assert {label.aspect for label in load_topics().values()} == set(ASPECTS)
    assert {label.stratum for label in load_topics().values()} == set(STRATA)
    assert [row["aspect"] for row in read_label_table("personas")] == list(ASPECTS)
    assert {row["topic"] for name in ("mcc", "chains") for row in read_label_table(name)} <= set(load_topics())
    assert {row["topic"] for row in read_label_table("keywords")} == {*load_topics(), "nothing"}
    assert {row["use"] for row in read_label_table("keywords")} == {
        use for uses in USES_BY_TEXT_TYPE.values() for use in uses
    }


@pytest.mark.parametrize(
    ("field", "text", "aspect"),
    [
        ("mcc", "5812", "Restaurant"),
        ("mcc", "742", "Daily"),
        ("mcc", "0742", "Daily"),
        ("mcc", "7995.0", "Gambling"),
        ("mcc", "3058", "Travel"),
        ("mcc", "6011", None),
        ("mcc", "n/a", None),
        ("category", "Women's Shoes", "Fashion"),
        ("category", "Home & Garden > Kitchen > Mugs", "Home"),
        ("category", "Toys > Miscellaneous", "Shop"),
        ("category", "FRZN CHCKN", "Daily"),
        ("category", "Lebensmittel", "Daily"),
        ("category", "Ginger ale", "Daily"),
        ("category", "Third party costs", None),
        ("category", "Books, shoes", None),
        ("category", "Miscellaneous", None),
        ("name", "SQ *BLUE DOOR CAFÉ 0042", "Restaurant"),
        ("name", "www.johnlewis.com", "Shop"),
        ("name", "SHELL 4471 LEEDS", "Travel"),
        ("name", "Hilton Dental Practice", "Health"),
        ("name", "Next Level Ltd", None),
        ("name", "Shelley & Sons", None),
        ("description", "Monthly gym membership", "Health"),
        ("description", "Taxi to the dentist", None),
    ],
)
def test_single_field_determines_aspect(field, text, aspect):
    assert list_aspects(label_rows({field: text})) == [aspect]


@pytest.mark.parametrize(
    ("name", "aspect"),
    [
        ("Chocolate cake tin", "Home"),
        ("Chocolate cake 400g", "Daily"),
        ("Strawberry charm", None),
        ("Linen shirt with mug print - Blue / M", "Fashion"),
        ("Apple", "Daily"),
        ("SKU-1042", None),
    ],
)
def test_product_name_determines_aspect(name, aspect):
    assert list_aspects(label_rows({"name": name}, merchant_names=False)) == [aspect]


def test_label_precedence_is_confidence_then_field():
    lines = label_rows(
        {"mcc": "5812", "category": "Books", "name": "Shell"},
        {"mcc": "5999", "category": "Books", "name": "Shell"},
        {"mcc": "5999", "category": "Other", "name": "Shell"},
        {"name": "Amazon", "description": "Printer toner"},
        {"name": "Amazon"},
    )
    assert list_aspects(lines) == ["Restaurant", "Education", "Travel", "Work", "Shop"]
    assert lines["source"].tolist() == ["mcc", "category", "merchant", "description", "merchant"]


def test_aspect_can_span_strata():
    assert label_rows({"mcc": "4111"}, {"mcc": "4411"})["stratum"].tolist() == ["Basic", "Social"]


def test_standard_mccs_are_mostly_labeled():
    codes = [{"mcc": entry.mcc} for entry in iso18245.get_all_mccs() if entry.iso_description]
    assert label_rows(*codes)["aspect"].notna().mean() > 0.9
    assert format_mcc("5462") == "Bakeries (5462)"


def test_mall_merchants_get_generated_aspects():
    merchant_table = load_merchants()
    lines = merchant_table[["mcc", "category", "product_type"]].assign(name=merchant_table["item_name"], spend=1.0)
    assert (label_lines(lines, merchant_names=True)["aspect"] == merchant_table["aspect"]).mean() > 0.95


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["TESCO STORES 2041", "tesco-stores 77", "www.tesco.com"], "Tesco"),
        (["AMZN Mktp US*2K4LM81", "Amazon.co.uk"], "Amazon"),
        (["BLUE DOOR LTD", "PAYPAL *BLUEDOOR", "www.blue-door.co.uk", "The Blue Door #12"], "Blue Door"),
        (["NORTHFIELD ENGINEE", "NORTHFIELD ENGINEERING"], "Northfield Engineering"),
    ],
)
def test_merge_merchants_unifies_spellings(spellings, name):
    assert {merchant.name for merchant in merchants.merge_merchants(spellings)} == {name}


@pytest.mark.parametrize(
    "spellings",
    [
        ["Merchant 1", "Merchant 2", "M 1042", "M 1043", "1042", "1043"],
        ["PAYPAL *ANNA", "PAYPAL *BRUNO", "PAYPAL"],
        ["NORTHFIELD ENGINE", "NORTHFIELD ENGINEERING", "NORTHFIELD ENGINE HIRE"],
        ["Hilton", "Hilton Dental"],
        ["Oak Farm", "Oak Farm Cottages"],
        ["東京書店", "大阪書店", "***", "???"],
    ],
)
def test_merge_merchants_keeps_distinct_names(spellings):
    assert len({merchant.name for merchant in merchants.merge_merchants(spellings)}) == len(spellings)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1, max_size=30), min_size=1, max_size=4), st.booleans())
def test_arbitrary_text_gets_valid_label_or_none(texts, merchant_names):
    fields = ("name", "mcc", "category", "description")
    lines = label_rows(*(dict.fromkeys(fields, text) for text in texts), merchant_names=merchant_names)
    assert set(list_aspects(lines)) <= {*ASPECTS, None}
    assert lines["merchant" if merchant_names else "product"].str.len().gt(0).all()


def test_has_merchant_names_rejects_products():
    def make_lines(*names):
        return pd.DataFrame({"name": names, "spend": 1.0})

    assert has_merchant_names(make_lines("Apple", "Shell 12", "Oak Farm Ltd", "Corner Cafe"))
    assert not has_merchant_names(make_lines("Apple", "Shell pasta", "Whole milk", "Cat litter"))


def test_edits_prefer_specific_field_and_match_merchant_key():
    lines = label_rows(
        {"category": "Other", "name": "BLUE DOOR LTD"},
        {"category": "Other", "name": "Oak Farm"},
        {"category": "Books", "name": "Oak Farm"},
        {"category": "Shoes", "name": "Oak Farm"},
    )
    edits = {
        "merchant": {"Bluedoor": ["Tax", "Basic"]},
        "category": {"Other": ["Work", "Self"], "Books": None},
    }
    assert list_aspects(apply_label_edits(lines, edits)) == ["Tax", "Work", None, "Fashion"]
    assert list_aspects(lines) == [None, None, "Education", "Fashion"]


def test_review_sorts_by_unlabeled_spend():
    lines = label_rows(
        {"category": "Books", "name": "Oak Farm"},
        {"category": "Other", "name": "Shell"},
        {"category": "Sundries", "name": "Oak Farm"},
        {"category": "Other", "name": "Oak Farm"},
    )
    table = build_label_review(lines, "category").fillna("")
    assert table[["name", "spend", "unlabelled", "aspect", "mostly"]].to_numpy().tolist() == [
        ["Sundries", 2, 2, "", ""],
        ["Other", 4, 1, "", "Travel"],
        ["Books", 4, 0, "Education", ""],
    ]
    assert compute_labeled_share(lines) == pytest.approx(0.7)
