"""The face models and their tables, on the workspace that `tests.support.photo_workspace` describes."""

import numpy as np
import pandas as pd
import pytest

from core.faces import scn_training
from core.faces.evaluation_result import FACE_MODEL_TITLES
from core.faces.scn_training import FaceInputs, ScnConfig, fit_scn
from core.faces.spec.destinations import load_faces_parameters
from core.faces.spec.satisfaction import load_classifier_metrics
from core.faces.tables.destinations import (
    build_label_fraction_table,
    build_threshold_table,
    predict_photo_destinations,
)
from core.faces.tables.satisfaction import get_return_visits, get_satisfaction_totals
from core.faces.tables.shoppers import get_face_training_set
from core.ml.networks import OptimizerConfig
from core.ml.training import TrainingOptions
from core.registry import get_model_specs
from core.runtime.model_store import import_model_file
from core.storage.photos import correct_photo_label
from core.storage.workspace import Workspace
from tests.support.photo_workspace import (
    BUYER_COUNT,
    CUSTOMER_COUNT,
    copy_photo_workspace,
    draw_photo,
    get_faces_model,
    get_satisfaction_model,
)
from tests.support.report import render_html_report


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return copy_photo_workspace(tmp_path_factory)


def test_satisfaction_export(workspace, run_export):
    table = run_export(workspace, "satisfaction").set_index("photo")
    assert len(table) == CUSTOMER_COUNT
    table = table.loc[[f"{index}.jpg" for index in range(CUSTOMER_COUNT)]]
    assert table["customer_id"].tolist() == [f"c{index}" for index in range(CUSTOMER_COUNT)]
    assert table["item"].tolist() == ["Library", "Bar"] * 50
    assert table["label"].tolist() == ["neutral", "positive"] * 50
    assert pd.to_datetime(table["date"]).tolist() == list(pd.date_range("2025-01-01", periods=20)) * 5
    assert set(table["store"]) == {"North"}
    assert table["problem"].isna().all()
    assert (table["satisfaction"] == table["label"]).mean() > 0.9
    assert table["confidence"].between(1 / 3, 1).all()


def test_satisfaction_model_compares_all_classifiers(workspace):
    model = get_satisfaction_model(workspace)
    classifier_metrics = load_classifier_metrics(model.trained_model)
    assert len(classifier_metrics) == 7
    for metrics in classifier_metrics:
        assert np.sum(metrics.confusion) == CUSTOMER_COUNT
        assert metrics.balanced_accuracy > 0.9
    assert get_satisfaction_totals(workspace, model, "item").set_index("group")["advice"]["Bar"] == "Bring forward"


def test_weekly_totals_count_people(workspace):
    totals = get_satisfaction_totals(workspace, get_satisfaction_model(workspace), "week")
    # Five people are photographed on each day from Wednesday 1 January to Monday 20 January.
    assert totals["group"].tolist() == list(pd.date_range("2024-12-30", periods=4, freq="7D"))
    assert totals["people"].tolist() == [25, 35, 35, 5]


def test_return_visits_use_corrected_labels(make_workspace, run_cli, tmp_path):
    sales = pd.DataFrame({"customer_id": list("aabb"), "date": ["2025-01-02", "2025-01-09", *["2025-01-02"] * 2]})
    workspace = make_workspace(transactions=sales.assign(amount=[5.0, 6.0, 7.0, 8.0]))
    photo_paths = [tmp_path / "a.jpg", tmp_path / "b.jpg"]
    for path in photo_paths:
        path.write_bytes(draw_photo(1))
    run_cli("import", "photos", *photo_paths, "--consent", "--workspace", workspace.path)
    correct_photo_label(workspace, 2, "negative")
    buyers, return_definition = get_return_visits(Workspace(workspace.path), None)
    assert buyers.set_index("satisfaction")["came_back"].to_dict() == {"positive": True, "negative": False}
    assert return_definition == "have bought on more than one day"


def test_report_includes_satisfaction_section(workspace):
    assert "of 100 people look satisfied" in render_html_report(workspace)


def test_face_evidence_export(workspace, run_export):
    table = run_export(workspace, "face-evidence", "--no-images").set_index("model")
    assert table.index.tolist() == [name for name in FACE_MODEL_TITLES if name != "scn"]
    assert table["verdict"]["scn_no_images"] == "faces help"
    # Faces determine the Bar and the Library (AUC 1), and are independent of the Chemist (AUC 0.5).
    assert table["auc"]["scn_no_images"] == pytest.approx((1 + 1 + 0.5) / 3, abs=0.06)
    assert table["shuffled_auc"]["scn_no_images"] == pytest.approx(0.5, abs=0.12)
    beats_controls = (table["over_no_face_low"] > 0) & (table["over_shuffled_low"] > 0)
    assert (table["verdict"] == "faces help").tolist() == beats_controls.tolist()


def test_face_evidence_export_with_too_few_buyers(make_workspace, run_cli, run_export, tmp_path):
    workspace = make_workspace(transactions=pd.DataFrame({"customer_id": ["a"], "date": "2025-01-02", "amount": 5.0}))
    (tmp_path / "a.jpg").write_bytes(draw_photo(1))
    run_cli("import", "photos", tmp_path / "a.jpg", "--consent", "--workspace", workspace.path)
    assert set(run_export(workspace, "face-evidence")["verdict"]) == {"too little data"}


def test_destinations_export_omits_sensitive_company(workspace, run_export):
    assert "Chemist" in load_faces_parameters(get_faces_model(workspace).trained_model).companies
    table = run_export(workspace, "destinations", "--no-images")
    assert table.groupby("customer_id")["company"].agg(list).to_dict() == {
        "c96": ["Library", "Bar"],
        "c97": ["Bar", "Library"],
        "c98": ["Library", "Bar"],
        "c99": ["Bar", "Library"],
    }
    assert table["rank"].tolist() == [1, 2] * 4
    assert (table["probability"] > 0.5).tolist() == [True, False] * 4
    assert table["without_face"].tolist() == pytest.approx([(BUYER_COUNT / 2 + 0.5) / (BUYER_COUNT + 1)] * 8)
    assert table["from_face"].all()


def test_predict_photo_destinations(workspace):
    destinations = predict_photo_destinations(workspace, get_faces_model(workspace), draw_photo(1, 500))
    assert destinations["company"].tolist() == ["Bar", "Library"]


def test_sweep_tables(workspace):
    evaluation = load_faces_parameters(get_faces_model(workspace).trained_model).evaluation
    metrics = evaluation.model_metrics[0]
    sweep = [metrics.model_copy(update={"labeled_fraction": 0.13, "threshold": 0.2, "macro_f1": 0.4})]
    evaluation = evaluation.model_copy(update={"label_fraction_sweep": sweep, "threshold_sweep": sweep})
    assert build_label_fraction_table(evaluation)[["model", "labeled_fraction", "macro_f1"]].to_numpy().tolist() == [
        ["SCN without images", 0.13, 0.4],
        ["SCN without images", 1.0, metrics.macro_f1],
    ]
    assert build_threshold_table(evaluation).to_numpy().tolist() == [[0.2, 0.4, metrics.mae]]


@pytest.mark.parametrize(
    ("get_model", "expected_keys"),
    [
        (
            get_faces_model,
            {"findings", "landmarks", "images", "field", "companies", "private", "shares", "usual_scores"},
        ),
        (get_satisfaction_model, {"best", "landmarks", "outcomes"}),
    ],
)
def test_model_file_has_stored_keys_and_can_be_imported(workspace, tmp_path, get_model, expected_keys):
    model = get_model(workspace)
    assert model.trained_model.parameters.keys() == expected_keys
    other_workspace = Workspace(tmp_path / "other", create=True)
    assert import_model_file(other_workspace, get_model_specs(), model.read_bytes(), "model").id == model.id


def test_image_network_trains_on_pixels_alone(workspace, monkeypatch):
    optimizer_config = OptimizerConfig(max_steps=4, batch_size=16, learning_rate=0.01)
    monkeypatch.setattr(scn_training, "IMAGE_OPTIMIZER", optimizer_config)
    dataset = get_face_training_set(workspace, 2)[2]
    face_inputs = FaceInputs([np.zeros((CUSTOMER_COUNT, 2), np.float32)], dataset.load_crops)
    predictor = fit_scn(ScnConfig(use_images=True), face_inputs, dataset.targets, TrainingOptions(), "")
    assert predictor(face_inputs, np.arange(10))[0].std(axis=0).min() > 1e-4
    assert predictor.network.semantic[0].weight.grad.abs().sum() > 0


def test_crop_cache_evicts_least_recently_used(workspace, monkeypatch):
    monkeypatch.setattr(scn_training, "MAX_CACHED_CROPS", 2)
    load_crops, loaded_indices = get_face_training_set(workspace, 2)[2].load_crops, []

    def record_and_load_crops(face_indices):
        loaded_indices.append(face_indices.tolist())
        return load_crops(face_indices)

    face_inputs = FaceInputs([], record_and_load_crops)
    pixels = face_inputs.load_pixels(np.array([0, 1, 2]))
    np.testing.assert_array_equal(face_inputs.load_pixels(np.array([1, 0])), pixels[[1, 0]])
    face_inputs.load_pixels(np.array([0, 1, 2]))
    assert loaded_indices == [[0, 1, 2], [0], [2]]
