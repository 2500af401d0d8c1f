"""The Models page and the training components."""

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from core.intent.spec import INTENT_MODEL, IntentConfig
from core.ml import device
from core.runtime.jobs import list_horizon_options, run_training_job, start_training_job
from core.runtime.model_selection import get_active_model, train_and_save_model
from core.storage import jobs
from core.storage.jobs import list_jobs, update_job_progress
from core.storage.models import list_saved_models, pin_model
from tests.support.stub_model import STUB_MODEL, StubConfig, add_sales, generate_sales, register_stub_model


@pytest.fixture
def workspace(make_workspace, monkeypatch):
    """Jobs get a row but no process; `run_latest_job` runs them."""
    register_stub_model(monkeypatch)
    monkeypatch.setattr(jobs, "_spawn_process", lambda *_: 1)
    monkeypatch.setattr(jobs, "STARTING_SECONDS", 600)
    monkeypatch.setattr(device, "has_nvidia_driver", lambda: False)
    return make_workspace(transactions=generate_sales())


def run_latest_job(workspace):
    run_training_job(workspace, STUB_MODEL, list_jobs(workspace)[-1].id)


def click_button(page, label, tab=None):
    next(button for button in page.button if button.label == label).click()
    return run_page(page, tab)


def run_page(page, tab=None):
    if tab:
        page.session_state["models tab"] = tab
    page.run()
    assert not page.exception
    return page


def render_prediction_page(workspace_path):
    from core.storage.workspace import Workspace
    from pages.components.evaluation import render_model_evaluations
    from pages.components.training import require_model
    from tests.support.stub_model import STUB_MODEL, StubConfig

    render_model_evaluations(require_model(Workspace(workspace_path), STUB_MODEL, StubConfig()), "GBP")


def open_prediction_page(workspace):
    return run_page(AppTest.from_function(render_prediction_page, args=(workspace.path,), default_timeout=60))


def test_require_model_shows_training_evaluation_and_stale_states(workspace):
    click_button(open_prediction_page(workspace), "Train the model")
    assert open_prediction_page(workspace).header[0].value == "Learning from your data"
    run_latest_job(workspace)
    page, evaluation = open_prediction_page(workspace), list_saved_models(workspace)[0].evaluation
    assert evaluation.grade in page.markdown[0].value
    assert [metric.value for metric in page.metric[:2]] == [
        f"{evaluation.score:.3f}",
        f"{evaluation.baseline_score:.3f}",
    ]
    assert (len(page.get("vega_lite_chart")), len(page.warning), len(page.button)) == (2, 0, 0)
    page = open_prediction_page(add_sales(workspace))
    assert "Your data has changed" in page.warning[0].value
    assert (page.button[0].label, len(page.metric)) == ("Train on the current data", 3)


def test_require_model_reports_insufficient_data(workspace, make_workspace):
    small_workspace = make_workspace(transactions=generate_sales(day_count=5))
    click_button(open_prediction_page(small_workspace), "Train the model")
    run_latest_job(small_workspace)
    assert "Your data covers 5 days" in open_prediction_page(small_workspace).info[0].value


def test_cancel_training_after_reload(workspace, open_page):
    page = open_page("models", workspace)
    assert page.header[0].value == "No model has been trained yet"
    click_button(page, "Train")
    page = click_button(open_page("models", workspace), "Cancel")
    assert "The work was cancelled" in page.info[0].value
    assert not click_button(page, "Dismiss").info


def test_horizon_options_include_saved_models_and_running_jobs(workspace):
    train_and_save_model(workspace, STUB_MODEL, StubConfig(days=9))
    start_training_job(workspace, STUB_MODEL, StubConfig(days=21))
    assert list_horizon_options(workspace, STUB_MODEL, [7, 14]) == [7, 9, 14, 21]


def test_intent_offers_running_horizon_and_stops_learning_after_cancel(workspace, make_workspace, open_page):
    dates = pd.date_range("2025-01-01", periods=40)
    workspace = make_workspace(events=pd.DataFrame({"customer_id": "ann", "date": dates, "event": "view", "item": "a"}))
    start_training_job(workspace, INTENT_MODEL, IntentConfig(days=11))
    page = open_page("intent", workspace, intent_horizon=11)
    assert page.header[0].value == "Learning who is about to buy"
    assert "11 days" in page.get("progress")[0].proto.text
    assert click_button(page, "Cancel").header[0].value == "Train a model to see who is about to buy"


def test_progress_is_pinned_on_models_page_and_has_no_curves_elsewhere(workspace, open_page):
    job = start_training_job(workspace, STUB_MODEL, StubConfig())
    update_job_progress(workspace, job.id, 0.5, "Fitting", {"Warmup": [(1, 0.7), (2, 0.5)]})
    page = open_prediction_page(workspace)
    assert (len(page.get("progress")), len(page.get("vega_lite_chart"))) == (1, 0)
    page = open_page("models", workspace)
    assert len(page.get("vega_lite_chart")) == len(page.get("progress")) == 1
    assert not page.main.get("progress")  # It is in the bottom container, which does not scroll.


def test_pinned_stale_model_offers_retrained_successor(workspace, open_page):
    pin_model(workspace, train_and_save_model(workspace, STUB_MODEL, StubConfig()))
    workspace = add_sales(workspace)
    assert not open_prediction_page(workspace).button
    successor = train_and_save_model(workspace, STUB_MODEL, StubConfig())
    assert [button.label for button in open_prediction_page(workspace).button] == ["Use the retrained model"]
    click_button(open_page("models", workspace), "Use the retrained model")
    assert get_active_model(workspace, STUB_MODEL, StubConfig()).id == successor.id


def test_training_form_uses_config_and_rejects_missing_gpu(workspace, open_page):
    tab = "Train with other settings"
    page = run_page(open_page("models", workspace), tab)
    page.number_input(key="setting stub days").set_value(7)
    page.toggle[0].set_value(True)
    page.radio[0].set_value("cuda")
    assert "No GPU can be used here" in click_button(page, "Start training", tab).error[0].value
    page.radio[0].set_value("cpu")
    click_button(page, "Start training", tab)
    run_latest_job(workspace)
    assert list_saved_models(workspace)[0].metadata.config == {"days": 7, "extra_flag": True}


def test_compare_pin_and_delete_models(workspace, open_page):
    older_model, newer_model = (train_and_save_model(workspace, STUB_MODEL, StubConfig(), seed=seed) for seed in (1, 2))
    page = run_page(open_page("models", workspace), "Compare")
    assert page.dataframe[0].value.loc["Seed"].tolist() == ["2", "1"]
    run_page(page, "Saved models")
    next(selectbox for selectbox in page.selectbox if selectbox.label == "Show the card of").set_value(older_model.id)
    click_button(run_page(page), "Always use this model")
    assert get_active_model(workspace, STUB_MODEL, StubConfig()).id == older_model.id
    click_button(page, "Delete this model")
    assert [model.id for model in list_saved_models(workspace)] == [newer_model.id]


def test_import_accepts_valid_file_and_rejects_truncated_file(workspace, make_workspace, open_page):
    tab, contents = "Load a file", train_and_save_model(workspace, STUB_MODEL, StubConfig()).read_bytes()
    page = run_page(open_page("models", make_workspace(transactions=generate_sales(seed=1))), tab)
    page.file_uploader[0].set_value(("truncated.tillsight", contents[:500], "application/zip"))
    assert (
        "truncated.tillsight cannot be used" in click_button(run_page(page, tab), "Load this model", tab).error[0].value
    )
    page.file_uploader[0].set_value(("valid.tillsight", contents, "application/zip"))
    assert "It is now in use" in click_button(run_page(page, tab), "Load this model", tab).success[0].value


def test_empty_workspace_names_missing_table(workspace, make_workspace, open_page):
    page = open_page("models", make_workspace())
    assert any("Add your transactions" in caption.value for caption in page.caption)
    assert next(button for button in page.button if button.label == "Train").disabled
