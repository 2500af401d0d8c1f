"""Widgets whose values are part of the page's URL, so that a link or a reload restores them."""

from typing import Literal, TypedDict

import streamlit as st


class UrlBinding(TypedDict):
    """The keyword arguments that bind a widget to a query parameter."""

    key: str
    bind: Literal["query-params"]


def bind_to_url(key: str) -> UrlBinding:
    """Return the widget arguments that bind it to the query parameter `key`. An invalid value gives the default.

    The value also survives a visit to another tab or page, so prefix `key` with the page name. Never bind personal
    data, which a link would disclose, or a privacy switch, which Back would reset.
    """
    return {"key": key, "bind": "query-params"}


def render_horizon_selector(page: str, options: list[int], default: int) -> int:
    """Render a selector of the forecast horizons `options`, in days, for `page`, and return the selected one."""
    return st.segmented_control(
        "Look ahead",
        options,
        default=default,
        required=True,
        format_func="{} days".format,
        label_visibility="collapsed",
        **bind_to_url(f"{page} horizon"),
    )
