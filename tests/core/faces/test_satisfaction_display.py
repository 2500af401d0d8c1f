"""The files that count as photos, and the layout of the satisfaction chart."""

import re
from contextlib import ExitStack
from itertools import pairwise

import pandas as pd
import pytest
import vl_convert

from core.faces.charts import plot_satisfaction_by_group
from core.faces.satisfaction_statistics import aggregate_satisfaction
from core.ingest.readers.photo_files import list_photo_files


def test_file_without_image_suffix_is_photo_only_if_it_has_image_signature(tmp_path):
    contents_by_name = {"notes.txt": b"Call the supplier", "scan": b"\xff\xd8\xff\xe0"}
    for name, contents in contents_by_name.items():
        (tmp_path / name).write_bytes(contents)
    listing = list_photo_files([(name, tmp_path / name) for name in contents_by_name], ExitStack())
    assert ([photo.name for photo in listing.photos], listing.ignored_names) == (["scan"], ["notes.txt"])


@pytest.mark.parametrize("group_count", [2, 3])
def test_group_labels_are_visible_and_apart_when_chart_is_fitted(group_count):
    photos = pd.DataFrame({"group": [f"Store {index}" for index in range(group_count)], "satisfaction": "positive"})
    chart = plot_satisfaction_by_group(aggregate_satisfaction(photos.assign(person="ann"), "group"))
    # Streamlit sets this `autosize`, and its theme adds this padding.
    layout = {"width": 600, "autosize": {"type": "fit", "contains": "padding"}, "padding": {"bottom": 20}}
    svg = vl_convert.vegalite_to_svg(chart.to_dict() | layout)
    label_offsets = re.findall(r'translate\([-\d.]+,([-\d.]+)\)"[^>]*opacity="1">Store \d<', svg)
    assert len(label_offsets) == group_count
    assert min(float(lower) - float(upper) for upper, lower in pairwise(label_offsets)) >= 34
