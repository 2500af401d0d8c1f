"""The dashboard's entry point."""

import os

import streamlit as st

from core.paths import ASSETS_DIRECTORY, PRIVATE_UMASK
from pages.components.auth import authenticate_session, lifespan
from pages.components.errors import report_errors
from pages.components.middleware import MIDDLEWARE
from pages.components.navigation import select_page
from pages.components.recovery import render_workspace


def main() -> None:
    """Authenticate the session and run the selected page."""
    os.umask(PRIVATE_UMASK)
    st.set_page_config(page_icon=str(ASSETS_DIRECTORY / "icon.svg"), layout="wide")
    st.logo(str(ASSETS_DIRECTORY / "logo.svg"), size="large", icon_image=str(ASSETS_DIRECTORY / "icon.svg"))
    page = select_page()
    with report_errors():
        authenticate_session()
        render_workspace(page)


# With a plain script, a direct link after a restart would run its page without this file.
app = st.App(main, lifespan=lifespan, middleware=MIDDLEWARE)
