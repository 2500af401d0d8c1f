"""Opens the tables of pending uploads, and joins orders with their lines across uploads."""

from contextlib import suppress

import streamlit as st

from core.errors import UserError
from core.ingest.readers.files import FileContents, open_file
from core.ingest.readers.table import Table
from core.ingest.service.order_join import JoinResult, join_order_tables
from core.storage.uploads import Upload
from pages.components.text import escape_markdown

type TableReplacements = dict[str, Table | str]
"""By table key, the joined table, or a sentence that states why the table has no import of its own."""


@st.cache_resource(max_entries=200, show_spinner="Reading the file…")
def open_upload(upload: Upload, encoding: str | None) -> FileContents:
    """Return the tables of `upload`. `encoding` is detected if it is None."""
    return open_file(upload.file, upload.directory, encoding, upload.name)


def build_encoding_key(upload: Upload) -> str:
    """Return the widget key of the encoding of `upload`."""
    return f"{upload.directory.name} encoding"


def build_table_key(upload: Upload, encoding: str | None, index: int) -> str:
    """Return a key for the table at `index` in `upload`."""
    return f"{upload.directory.name} {encoding} {index}"


def render_join_option(uploads: list[Upload]) -> TableReplacements:
    """If `uploads` hold orders and their lines, render a checkbox that joins them. Return the replaced tables."""
    keys, tables = [], []
    for upload in uploads:
        encoding = st.session_state.get(build_encoding_key(upload))
        with suppress(UserError):  # The upload's card shows the error.
            for index, table in enumerate(open_upload(upload, encoding).tables):
                keys.append(build_table_key(upload, encoding, index))
                tables.append(table)
    try:
        join = _join_tables(keys, tables, uploads[-1])
    except UserError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        return {}
    label = "Join the orders with their lines" if join.price_table_index is None else "Join the sales with their prices"
    if not (join.replacements and st.checkbox(label, True)):
        return {}
    return {
        keys[index]: table or join.skip_reasons.get(index, f"{tables[index].name} is joined with its lines.")
        for index, table in join.replacements.items()
    }


@st.cache_resource(max_entries=20, show_spinner="Matching orders with their lines…")
def _join_tables(table_keys: list[str], _tables: list[Table], upload: Upload) -> JoinResult:
    """`table_keys` identifies `_tables` in the cache key. The result is written to the directory of `upload`."""
    return join_order_tables(_tables, upload.directory, {})
