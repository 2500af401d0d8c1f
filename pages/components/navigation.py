"""The dashboard's pages, and links between them."""

from importlib import import_module

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from pages.components.workspace import get_current_workspace

DEFAULT_PAGE = "home"
SECTIONS = {
    "Home": [("home", "Home", "home")],
    "Sales": [
        ("performance", "Performance", "monitoring"),
        ("forecast", "Forecast", "query_stats"),
        ("cohorts", "Cohorts", "calendar_view_month"),
        ("products", "Products", "inventory_2"),
    ],
    "Customers": [
        ("segments", "Segments", "stacked_bar_chart"),
        ("profiles", "Profiles", "radar"),
        ("compare", "Compare", "compare_arrows"),
        ("journeys", "Journeys", "route"),
        ("customer", "Customer", "person_search"),
    ],
    "Predictions": [
        ("purchases", "Next purchases", "shopping_cart"),
        ("value", "Customer value", "savings"),
        ("intent", "Intent", "local_fire_department"),
        ("families", "Families", "family_restroom"),
    ],
    "Campaigns": [
        ("campaigns", "Campaigns", "campaign"),
        ("audiences", "Audiences", "groups"),
        ("results", "Results", "trending_up"),
    ],
    "Report": [("report", "Report", "description")],
    "Satisfaction": [("satisfaction", "Satisfaction", "sentiment_satisfied"), ("faces", "Face to Purchase", "face")],
    "Data and models": [
        ("data", "Data", "upload_file"),
        ("photos", "Photos", "add_a_photo"),
        ("models", "Models", "model_training"),
    ],
}
"""Each sidebar destination's pages as (name, title, icon). The name is the URL path and the module in `pages`."""


def get_page(name: str) -> StreamlitPage:
    """Return the page `name`, for `st.page_link`, `st.switch_page` and `st.navigation`."""
    title, icon = next(entry[1:] for entries in SECTIONS.values() for entry in entries if entry[0] == name)

    def run_page() -> None:
        import_module(f"pages.{name}").render_page(get_current_workspace())

    return st.Page(run_page, title=title, icon=f":material/{icon}:", url_path=name, default=name == DEFAULT_PAGE)


def select_page() -> StreamlitPage:
    """Register every page, and return the one that the URL selects. `page_links` renders the links."""
    return st.navigation([get_page(name) for entries in SECTIONS.values() for name, *_ in entries], position="hidden")
