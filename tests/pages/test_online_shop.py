"""Every tab of every page on the generated online shop, and agreement between the figures of those pages."""

import re

import pytest

from core.clv.spec import CLV_MODEL, ClvConfig, get_customer_daily_sales, load_clv_model
from core.clv.tables import get_clv_forecast
from core.clv.totals import predict_total_spend
from core.demo import load_tables
from core.demo.online_shop import generate_online_shop
from core.forecasting.tables import get_revenue_forecast, get_weekly_history
from core.profiles.tables.personas import PERSONAS_TABLE
from core.recommendation.tables.lists import get_customers_by_spend
from core.runtime.model_selection import get_or_train_model
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.storage import jobs
from core.storage.workspace import Workspace
from pages.components.navigation import SECTIONS
from tests.support.pages import get_page_text, open_all_tabs

PAGES_WITHOUT_DATA = ("journeys", "intent", "families", "satisfaction", "faces", "photos")
PAGE_NAMES = [name for entries in SECTIONS.values() for name, *_ in entries if name not in PAGES_WITHOUT_DATA]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A shop without the products table, so that it is profiled by product groups."""
    tables = generate_online_shop(1000, 1100, 3)
    del tables["products"]
    return load_tables(Workspace(tmp_path_factory.mktemp("shop") / "workspace", create=True), tables)


@pytest.fixture(scope="module")
def clv_model(workspace):
    return get_or_train_model(workspace, CLV_MODEL, ClvConfig())


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_page_renders_without_error_or_missing_value(open_page, workspace, clv_model, monkeypatch, name):
    monkeypatch.setattr(jobs, "_spawn_process", lambda *_: 1)
    runs = open_all_tabs(open_page, name, workspace)
    assert len(runs[0].header) == 1
    assert not any(re.search(r"\b(nan|inf)\b", get_page_text(run), re.IGNORECASE) for run in runs)


def test_value_agrees_with_forecast_of_existing_customers(workspace, clv_model):
    spend = predict_total_spend(get_clv_forecast(workspace, clv_model), load_clv_model(clv_model.trained_model))
    assert spend.low < get_revenue_forecast(workspace, 13)["existing_revenue"].sum() < spend.high


def test_revenue_at_risk_is_under_half_of_annual_revenue(workspace, clv_model):
    annual_revenue = get_weekly_history(workspace).weekly[-52:].sum()
    assert 0 < get_clv_forecast(workspace, clv_model)["revenue_at_risk"].sum() < annual_revenue / 2


def test_no_persona_is_mixed_majority(workspace, run_export):
    assert run_export(workspace, PERSONAS_TABLE.name)["persona"].value_counts(normalize=True).max() < 0.6


def test_recent_customers_precede_those_who_left(workspace):
    days_since = get_lifecycle_stages(workspace).set_index("customer_id")["days_since_last_order"]
    assert days_since[get_customers_by_spend(workspace)["customer_id"].head(20)].max() < 90


def test_annual_probability_exceeds_quarterly_despite_low_annual_correction(workspace, clv_model):
    forecaster = load_clv_model(clv_model.trained_model).forecaster
    forecaster.probability_models[365] = forecaster.probability_models[365].model_copy(update={"level": -4})
    probabilities = forecaster.predict_probabilities(forecaster.build_inputs(get_customer_daily_sales(workspace)))
    assert (probabilities[365] > probabilities[90]).all()
