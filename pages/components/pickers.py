"""A select box for lists too long to send to the browser."""

from typing import Any

import pandas as pd
import streamlit as st

from core.text_search import fold_texts, match_words
from pages.components.masking import is_masking_enabled, pseudonymize_value

MAX_OPTIONS = 300


def render_picker(
    label: str, options: pd.Series, key: str, is_optional: bool = False, mask_labels: bool = False
) -> Any:
    """Render a select box and return the selected id, or None.

    `options` has labels indexed by id, in display order. A search box filters them if there are over `MAX_OPTIONS`,
    or if a label has a non-ASCII letter, which the select box's own filter would need typed exactly. A search without
    matches keeps the list. `is_optional` starts with no selection, and `mask_labels` pseudonymizes while presenting.
    """
    with st.container(horizontal=True, vertical_alignment="bottom", width="content"):
        notice = None
        if len(options) > MAX_OPTIONS or any(char.isalpha() and not char.isascii() for char in str(list(options))):
            search_text = st.text_input(
                "Search",
                type="password" if mask_labels and is_masking_enabled() else "default",
                placeholder=f"All {len(options):,}",
                key=f"{key} search",
                width=200,
            )
            matches = options[match_words(fold_texts(options), search_text)] if search_text else options
            if matches.empty:
                notice = "Nothing matches that search, so the list is not filtered."
            else:
                options = matches
        labels_by_id = options.head(MAX_OPTIONS).map(pseudonymize_value if mask_labels else str).to_dict()
        if labels_by_id and not is_optional and key in st.session_state and st.session_state[key] is None:
            st.session_state[key] = next(iter(labels_by_id))  # Streamlit keeps the None of an empty list.
        selected_id = st.selectbox(
            label,
            labels_by_id,
            None if is_optional else 0,
            labels_by_id.__getitem__,
            key,
            placeholder="Any" if labels_by_id else "Nothing matches",
            width=420,
        )
        if notice:
            st.caption(notice, width="content")
    return selected_id
