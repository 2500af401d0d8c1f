"""The inputs that automatic and composed campaigns share."""

from typing import Any

import streamlit as st

from core.audiences.tables import list_audiences
from core.campaigns.config import MONEY_FIELDS, SHARE_DECIMALS, SHARE_FIELDS, CampaignConfig, get_field_bounds
from core.storage.workspace import Workspace
from pages.components.audiences import PLAN_AUDIENCE_STATE_KEY

CONSENT_LABEL = "My files have no consent column. I confirm that everyone in them opted in to marketing"


def render_audience_selector(workspace: Workspace, saved_audience: str | None) -> str | None:
    """Return the selected audience's name, or None for everyone.

    A deleted audience stays selected until the user selects another, so that `validate_audience` reports it.
    """
    selected_name = st.session_state.get(PLAN_AUDIENCE_STATE_KEY, saved_audience)
    names = [None, *(audience.name for audience in list_audiences(workspace))]
    if selected_name not in names:
        names.append(selected_name)
    selected_name = st.selectbox("For", names, names.index(selected_name), lambda name: name or "Everyone", width=320)
    st.session_state[PLAN_AUDIENCE_STATE_KEY] = selected_name
    return selected_name


def render_config_input(field_name: str, value: Any, **options: Any) -> Any:
    """Render the numeric `CampaignConfig` field `field_name` and return its value. `options` go to the widget."""
    label, (minimum, maximum) = str(CampaignConfig.model_fields[field_name].title), get_field_bounds(field_name)
    if field_name in SHARE_FIELDS:
        percent = round(100.0 * value, SHARE_DECIMALS)
        return st.number_input(f"{label}, %", 100.0 * minimum, 100.0 * maximum, percent, 1.0, "%g", **options) / 100
    minimum = float(minimum) if field_name in MONEY_FIELDS else minimum
    placeholder = "5% of a typical order" if field_name == "gift_cost" else "No limit"
    return st.number_input(label, minimum, maximum, value, placeholder=placeholder, **options)
