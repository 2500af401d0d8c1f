"""The selection of materially changed customer properties."""

import pandas as pd
import pytest

from core.audiences.tables.property_changes import build_records, select_changed_rows

REFERENCE_DATE = pd.Timestamp("2025-01-01")
PROPERTIES = {
    "rfm_segment": "Loyal",
    "value_12_months": 100.0,
    "churn_risk": 0.3,
    "next_purchase": "2025-04-11",
    "item_1": "tea",
    "item_2": "jam",
    "item_3": "oil",
    "item_1_name": "Tea",
}


def build_table(**changes):
    return pd.DataFrame([{"Email": "a@example.com"} | PROPERTIES | changes, {"Email": "b@example.com"} | PROPERTIES])


@pytest.mark.parametrize(
    ("changes", "is_material"),
    [
        ({"value_12_months": 120.0, "churn_risk": 0.35, "next_purchase": "2025-05-06"}, False),
        ({"item_1": "jam", "item_2": "tea", "item_3": "salt", "item_1_name": "Jam"}, False),
        ({"value_12_months": 79.0}, True),
        ({"churn_risk": 0.36}, True),
        ({"next_purchase": "2025-05-07"}, True),
        ({"next_purchase": None}, True),
        ({"rfm_segment": "At risk"}, True),
        ({"item_1": "salt", "item_2": "tea"}, True),
        ({"item_1": "jam", "item_2": "salt"}, True),
        ({"Email": "c@example.com"}, True),
    ],
)
def test_only_material_change_selects_row(changes, is_material):
    selection = select_changed_rows(build_table(**changes), build_records(build_table()), REFERENCE_DATE)
    assert selection.is_selected.tolist() == [is_material, False]


def test_small_changes_accumulate_since_last_sent_value():
    records, selections = build_records(build_table()), []
    for churn_risk in (0.33, 0.36, 0.39):
        selection = select_changed_rows(build_table(churn_risk=churn_risk), records, REFERENCE_DATE)
        records = selection.records
        selections.append(selection.is_selected[0])
    assert selections == [False, True, False]


def test_withdrawn_item_is_replaced_at_any_rank():
    table = build_table().assign(item_3="salt")
    assert select_changed_rows(table, build_records(build_table()), REFERENCE_DATE).is_selected.all()


def test_empty_table_selects_no_row():
    assert not len(select_changed_rows(build_table().head(0), build_records(build_table()), REFERENCE_DATE).records)
