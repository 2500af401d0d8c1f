import pytest

from core.storage.directory import get_data_directory
from core.storage.preferences import set_presenting


@pytest.mark.parametrize(
    ("tab", "column"), [("Spend groups", "capacity"), ("Loyalty (RFM)", "segment"), ("Moves", "now")]
)
def test_presenting_masks_only_customer_ids(open_page, demo_workspace, tab, column):
    set_presenting(get_data_directory(), True)
    page = open_page("segments", demo_workspace, segments_tab=tab)
    customer_list = page.dataframe[-1].value
    assert customer_list["customer_id"].str.fullmatch(r"Person \d{6}").all()
    assert customer_list[column].nunique() == 1
    assert not any("•••" in table.value.to_csv() for table in page.dataframe)


def test_capacity_selection_filters_customer_list(open_page, demo_workspace):
    page = open_page("segments", demo_workspace)
    next(selectbox for selectbox in page.selectbox if selectbox.label == "Customers in").select("Weak capacity").run()
    group_sizes = page.dataframe[0].value.set_index("group")["customers"]
    assert page.dataframe[-1].value["group"].tolist() == [2] * group_sizes[2] + [1] * group_sizes[1]
