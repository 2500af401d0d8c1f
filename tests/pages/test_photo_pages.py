"""The Photos, Satisfaction and Face to Purchase pages, on a workspace with photos and trained models."""

import pandas as pd
import pytest

from core.audiences.service import save_audience
from core.faces.tables.photos import get_photo_collection
from core.storage.workspace import Workspace
from tests.support.photo_workspace import copy_photo_workspace


@pytest.fixture
def workspace(tmp_path_factory):
    return copy_photo_workspace(tmp_path_factory)


@pytest.mark.parametrize("name", ["photos", "satisfaction", "faces"])
def test_every_tab_renders(workspace, open_page, name):
    page = open_page(name, workspace, use_images=False)
    assert len(page.tabs) >= 3
    assert not page.error
    for tab in page.tabs[1:]:
        assert not open_page(name, workspace, use_images=False, **{f"{name}_tab": tab.label}).error


def test_satisfaction_counts_only_photos_of_selected_audience(workspace, open_page):
    save_audience(workspace, "Bar", pd.Series([f"c{index}" for index in range(1, 40, 2)]))
    page = open_page("satisfaction", workspace, audience="Bar")
    assert any(caption.value.startswith("From 20 photos") for caption in page.caption)
    assert page.dataframe[0].value["product"].tolist() == ["Bar"]


def test_label_correction_is_stored(workspace, open_page):
    open_page("satisfaction", workspace, satisfaction_tab="Photos", label_1="negative")
    photo = get_photo_collection(Workspace(workspace.path)).table.set_index("id").loc[1]
    assert (photo["label"], photo["corrected"]) == ("negative", True)


def test_imported_label_is_applied_by_click_and_removed_by_button(workspace, open_page):
    def get_label():
        return tuple(get_photo_collection(Workspace(workspace.path)).table.iloc[0][["label", "corrected"]].fillna(""))

    page = open_page("satisfaction", workspace, satisfaction_tab="Photos")
    captions = [caption.value.replace("\u2060", "") for caption in page.caption]
    assert "Customer: c0 · Product: Library · Store: North · Date: 1 Jan 2025" in captions
    assert (page.session_state["label 1"], get_label()) == (None, ("neutral", False))
    page.session_state["label 1"], page.session_state["satisfaction tab"] = "neutral", "Photos"
    page.run()
    assert get_label() == ("neutral", True)
    page.session_state["satisfaction tab"] = "Photos"
    next(button for button in page.button if button.label == "Remove the label").click().run()
    assert get_label() == ("", False)


def test_removing_batch_deletes_photos(workspace, open_page):
    page = open_page("photos", workspace, photos_tab="Consent")
    assert any("100 photos" in element.value for element in page.markdown)
    page.session_state["photos tab"] = "Consent"
    assert not page.button("batch 1").click().run().exception
    assert not Workspace(workspace.path).has_table("photos")
