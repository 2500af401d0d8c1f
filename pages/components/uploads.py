"""The file uploader, and the card on which the user confirms how each file is parsed."""

from dataclasses import replace
from typing import Any

import streamlit as st

from core.errors import UserError
from core.import_report import ImportReport
from core.ingest.column_mapping import list_missing_fields
from core.ingest.column_questions import find_column_question
from core.ingest.column_resolution import list_unresolved_fields
from core.ingest.format_inference import MIN_VALID_DATE
from core.ingest.header_aliases import find_preset
from core.ingest.notes import describe_encoding
from core.ingest.options import ALL_ROWS_KEY, WAIVABLE_FIELDS, AmbiguousInputError, ColumnMapping, ImportOptions
from core.ingest.parsing.rows import normalize_event_name
from core.ingest.readers.table import Table
from core.ingest.service.importing import (
    ImportRequest,
    find_base_currency,
    find_previous_options,
    list_waived_fields,
    matches_kind,
    suggest_kind,
    suggest_mapping,
)
from core.ingest.service.previews import (
    ImportReview,
    get_parsed_preview,
    get_raw_preview,
    list_event_values,
    review_import,
)
from core.schema import EVENT_TYPES, FIELDS, SCHEMAS, TABLE_KINDS
from core.storage.uploads import Upload, store_upload
from core.storage.workspace import Workspace
from pages.components.import_review import render_file_rows, render_import_review
from pages.components.masking import is_masking_enabled
from pages.components.text import escape_markdown
from pages.components.upload_tables import (
    TableReplacements,
    build_encoding_key,
    build_table_key,
    open_upload,
    render_join_option,
)
from pages.components.workspace import check_demo_quota

ENCODING_LABELS = {
    None: "Work it out",
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western European",
    "mac-roman": "Western European (old Mac)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
}
MASKED_SHARED_ID_QUESTION = (
    "A customer, hidden while you are presenting, has very many rows. Is that a shared till account or a real customer?"
)
GRID_COLUMN_COUNT = 4
MAX_AUTOMATIC_REVIEW_BYTES = 20_000_000
"""A larger upload is converted in full only on request, because each change to its options converts it again."""
PARSED_PREVIEW_LABELS = {name: field.label for name, field in FIELDS.items()} | {
    "rejection_reason": "Set aside because"
}


def receive_uploads(workspace: Workspace) -> bool:
    """Render the file uploader, store its files in `workspace`, and return whether there were any."""
    batch_index = st.session_state.setdefault("upload batch", 0)
    files = st.file_uploader(
        "Add files: CSV, TSV, Excel or Parquet, zipped or not",
        accept_multiple_files=True,
        key=f"upload {batch_index}",
    )
    if files:
        # A new key resets the widget, so that a rerun does not store the files again.
        st.session_state["upload batch"] = batch_index + 1
    for file in files:
        check_demo_quota(file.size)
        store_upload(workspace, file.name, file)
    return bool(files)


def render_upload_cards(
    uploads: list[Upload], previous_reports: list[ImportReport]
) -> list[list[ImportRequest] | None]:
    """Render a card for each of `uploads`, joining orders with their lines. Return the requests of each card."""
    replacements = render_join_option(uploads)
    return [_render_card(upload, previous_reports, replacements, upload == uploads[0]) for upload in uploads]


def _render_card(
    upload: Upload, previous_reports: list[ImportReport], replacements: TableReplacements, is_expanded: bool
) -> list[ImportRequest] | None:
    """Render the card of `upload`. Return a request for each selected table, or None while any is incomplete.

    `is_expanded` opens the column mapping of the first selected table.
    """
    key = upload.directory.name
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.markdown(f"#### {escape_markdown(upload.name)}", width="stretch")
            encoding = st.selectbox(
                "Text encoding",
                ENCODING_LABELS,
                format_func=ENCODING_LABELS.__getitem__,
                key=build_encoding_key(upload),
                width=220,
            )
            if st.button("Remove", icon=":material/close:", key=f"{key} remove"):
                upload.discard()
                st.session_state.pop("questions", None)
                st.rerun()
        try:
            contents = open_upload(upload, encoding)
        except AmbiguousInputError as error:
            st.warning(f"{escape_markdown(error.question)} Choose it under **Text encoding**.", icon=":material/help:")
            return None
        except UserError as error:
            st.error(escape_markdown(error), icon=":material/error:")
            return None
        for reason in contents.skip_reasons:
            st.caption(escape_markdown(f"Left out: {reason}"))
        requests: list[ImportRequest | None] = []
        table_keys = [build_table_key(upload, encoding, index) for index in range(len(contents.tables))]
        entries = [replacements.get(key, table) for key, table in zip(table_keys, contents.tables, strict=True)]
        tables = [entry for entry in entries if isinstance(entry, Table)]
        for table_key, table in zip(table_keys, entries, strict=True):
            if isinstance(table, str):
                st.caption(escape_markdown(table))
                continue
            form_key = f"{table_key} {table.name}" if table.is_join_result else table_key
            form = _ImportForm(form_key, upload, table, previous_reports)
            if len(contents.tables) == 1 or form.render_include_checkbox(tables):
                requests.append(form.render_options(is_expanded and not requests))
    complete_requests = [request for request in requests if request]
    return complete_requests if len(complete_requests) == len(requests) else None


def store_question(error: AmbiguousInputError) -> None:
    """Save `error` in the session state, so that its table's card shows the question."""
    st.session_state.setdefault("questions", {}).setdefault(error.table_name, {})[error.option_name] = error


def render_question(error: AmbiguousInputError, key_prefix: str) -> dict[str, Any] | None:
    """Render the question of `error`. Return the answer as `ImportOptions` arguments, or None if unanswered."""
    key = f"{key_prefix} answer {error.option_name}"
    is_masked = error.option_name == "shared_ids" and is_masking_enabled()
    st.warning(MASKED_SHARED_ID_QUESTION if is_masked else escape_markdown(error.question), icon=":material/help:")
    if error.option_name == "year":
        year = st.number_input("Year", MIN_VALID_DATE.year, 2200, None, key=key, width=200)
        return {"year": year} if year else None
    if error.option_name == "rates":
        return _render_rates_question(error.answers, key)
    answer = st.radio(
        "Answer",
        error.answers,
        None,
        lambda value: escape_markdown(error.answers[value]),
        key,
        label_visibility="collapsed",
    )
    return {error.option_name: answer} if answer else None


class _ImportForm:
    """The widgets for one table of an upload. Every widget key starts with `key`."""

    def __init__(self, key: str, upload: Upload, table: Table, previous_reports: list[ImportReport]) -> None:
        self.key, self.upload, self.table, self.previous_reports = key, upload, table, previous_reports
        self.suggested_kind = suggest_kind(previous_reports, table)

    def render_include_checkbox(self, source_tables: list[Table]) -> bool:
        """Return whether to import the table. `source_tables` are all the tables of its upload."""
        is_complete = matches_kind(
            self.table, self.suggested_kind, ImportOptions(), self.previous_reports, source_tables
        )
        return st.checkbox(f"Import {escape_markdown(self.table.name)}", is_complete, key=f"{self.key} include")

    def render_options(self, is_expanded: bool) -> ImportRequest | None:
        """Render the options and the preview. Return the request, or None while it is incomplete or invalid."""
        table = self.table
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kind = st.selectbox(
                "It holds",
                TABLE_KINDS,
                TABLE_KINDS.index(self.suggested_kind),
                format_func=str.capitalize,
                key=f"{self.key} kind",
                width=200,
            )
            previous_options = find_previous_options(self.previous_reports, kind, table)
            if previous_options:
                st.caption("Read as the last file with these columns was.")
            elif preset := find_preset(kind, table.headers):
                st.caption(f"Recognised as: {preset.name}")
        for note in describe_encoding(table, [] if is_masking_enabled() else table.headers):
            st.caption(escape_markdown(note))
        mapping = self._render_column_mapping(kind, is_expanded and not previous_options)
        if kind == "transactions" and not previous_options and (question := find_column_question(table, mapping)):
            st.warning(escape_markdown(question.text), icon=":material/help:")
            answer = st.radio("Answer", question.answers, None, key=f"{self.key} column", label_visibility="collapsed")
            if answer is None:
                render_file_rows(get_raw_preview(table), {})
                return None
            mapping = {field: headers for field, headers in (mapping | question.answers[answer]).items() if headers}
        options = ImportOptions(
            {field: mapping.get(field, []) for field in SCHEMAS[kind].mappable_fields},
            event_names=self._render_event_mapping(mapping, previous_options) if kind == "events" else {},
            rates=self._render_previous_rates(previous_options.rates) if previous_options else {},
            restore_consent=kind == "customers" and self._render_restore_consent(),
        )
        missing_fields = list_unresolved_fields(table, kind, options.add_implied_fields(mapping))
        if kind == "transactions":
            missing_fields = [field for field in missing_fields if not self._render_waiver(field, previous_options)]
        if missing_fields:
            labels = " and the ".join(FIELDS[field].label.lower() for field in missing_fields)
            st.warning(f"Choose the column that holds the {labels}.", icon=":material/help:")
            if "order_id" in mapping:
                st.caption("If the orders and their lines are in separate files, add both: they will be joined.")
            render_file_rows(get_raw_preview(table), {})
            return None
        return self._render_preview(ImportRequest(kind, table, options))

    def _render_waiver(self, field: str, previous_options: ImportOptions | None) -> bool:
        """Return whether the user declares that the file has no column for the required `field`."""
        is_waived = field in list_waived_fields(previous_options)
        return field in WAIVABLE_FIELDS and st.checkbox(WAIVABLE_FIELDS[field], is_waived, f"{self.key} no {field}")

    def _render_previous_rates(self, previous_rates: dict[str, float]) -> dict[str, float]:
        """Render an input for each of `previous_rates`, and return the rates that the user changed."""
        if not previous_rates:
            return {}
        base_currency = find_base_currency(self.previous_reports)
        with st.container(horizontal=True):
            rates = {
                code: st.number_input(
                    escape_markdown(f"One {code} in {base_currency} (last used)"),
                    min_value=min(rate, 1e-6),
                    value=float(rate),
                    format="%.6f",
                    key=f"{self.key} previous rate {code}",
                    width=200,
                )
                for code, rate in previous_rates.items()
                if rate > 0
            }
        return {code: rate for code, rate in rates.items() if rate != previous_rates[code]}

    def _render_restore_consent(self) -> bool:
        return st.checkbox(
            "Customers who opted out earlier and have consent in this file have opted in again",
            key=f"{self.key} restore consent",
            help="Otherwise a stored opt-out is replaced only by consent with a later consent date.",
        )

    def _render_event_mapping(self, mapping: ColumnMapping, previous_options: ImportOptions | None) -> dict[str, str]:
        """Return the value for `ImportOptions.event_names`."""
        if "event" not in mapping:
            event = st.selectbox("Or, every row is one", EVENT_TYPES, None, key=f"{self.key} every row", width=200)
            return {ALL_ROWS_KEY: event} if event else {}
        st.markdown("**What each event means**")
        grid_columns, event_names = st.columns(GRID_COLUMN_COUNT), {}
        for index, value in enumerate(_load_event_values(self.key, mapping["event"][0], self.table, self.upload)):
            default_name = normalize_event_name((previous_options or ImportOptions()).event_names.get(value, value))
            event_names[value] = grid_columns[index % GRID_COLUMN_COUNT].selectbox(
                escape_markdown(f"“{value}”"),
                list(dict.fromkeys([default_name, *EVENT_TYPES, value])),
                format_func=lambda name: name if name in EVENT_TYPES else f"Keep as “{name}”",
                key=f"{self.key} event {value}",
            )
        return {
            value: name
            for value, name in event_names.items()
            if name != normalize_event_name(value) or previous_options
        }

    def _render_column_mapping(self, kind: str, is_expanded: bool) -> ColumnMapping:
        fields = SCHEMAS[kind].mappable_fields
        suggested_mapping = suggest_mapping(self.previous_reports, kind, self.table, {})
        missing_fields = list_missing_fields(kind, suggested_mapping)
        visible_fields = [field for field in fields if field in suggested_mapping or field in missing_fields]
        if "amount" in missing_fields:
            visible_fields += ["quantity", "unit_price"]
        mapping = {}
        with st.expander("Columns", expanded=is_expanded or bool(missing_fields)):
            grid = st.container()
            visible_fields += st.multiselect(
                "Other fields in this file",
                [field for field in fields if field not in visible_fields],
                format_func=lambda field: FIELDS[field].label,
                key=f"{self.key} {kind} more",
                placeholder="Add a field",
            )
            grid_columns = grid.columns(GRID_COLUMN_COUNT)
            for index, field in enumerate(dict.fromkeys(visible_fields)):
                default_headers = tuple(suggested_mapping.get(field, []))
                mapping[field] = grid_columns[index % GRID_COLUMN_COUNT].selectbox(
                    FIELDS[field].label,
                    list(dict.fromkeys([default_headers, (), *((header,) for header in self.table.headers)])),
                    format_func=lambda headers: ", else ".join(headers) or "(none)",
                    key=f"{self.key} {kind} {field}",
                )
        return {field: list(headers) for field, headers in mapping.items() if headers}

    def _render_preview(self, request: ImportRequest) -> ImportRequest | None:
        """Render the stored questions and the first rows. Return `request` with the answers applied, or None."""
        questions: dict[str, AmbiguousInputError] = st.session_state.get("questions", {}).get(self.table.name, {})
        answers = [render_question(question, self.key) for question in questions.values()]
        if None in answers:
            render_file_rows(get_raw_preview(self.table, request.options.columns), {})
            return None
        for answer in filter(None, answers):
            rates = request.options.rates | answer.get("rates", {})
            request = replace(request, options=replace(request.options, **answer | {"rates": rates}))
        try:
            rows = get_parsed_preview(request, self.previous_reports, self.upload.directory)
            review = self._load_review(request)
        except UserError as error:
            if isinstance(error, AmbiguousInputError) and error.option_name not in questions:
                store_question(error)
                st.rerun()
            st.error(escape_markdown(error), icon=":material/error:")
            return None
        if rows is None:
            render_file_rows(get_raw_preview(self.table, request.options.columns), {})
        else:
            render_file_rows(rows, PARSED_PREVIEW_LABELS)
        if review:
            render_import_review(review, self.key)
        return request

    def _load_review(self, request: ImportRequest) -> ImportReview | None:
        if request.kind != "transactions":
            return None
        is_large = self.upload.file.stat().st_size > MAX_AUTOMATIC_REVIEW_BYTES
        if is_large and not st.toggle("Show the totals of the whole file", key=f"{self.key} review"):
            return None
        return _review_import(
            repr((request.table.scan_sql, request.options, self.previous_reports)),
            request,
            self.previous_reports,
            self.upload,
        )


@st.cache_resource(max_entries=200, show_spinner="Adding up the file…")
def _review_import(
    cache_key: str, _request: ImportRequest, _previous_reports: list[ImportReport], _upload: Upload
) -> ImportReview:
    return review_import(_request, _previous_reports, _upload.directory)


@st.cache_resource(max_entries=200, show_spinner="Listing the events…")
def _load_event_values(form_key: str, header: str, _table: Table, _upload: Upload) -> list[str]:
    """`form_key` identifies the table in the cache key. Streamlit does not hash parameters that start with `_`."""
    return list_event_values(_table, header, _upload.directory)


def _render_rates_question(base_currency_by_code: dict[str, str], key: str) -> dict[str, Any] | None:
    base_currency = next(iter(base_currency_by_code.values()))
    rate_inputs = {
        code: st.number_input(
            escape_markdown(f"One {code} in {base_currency}"),
            min_value=1e-6,
            max_value=1e6,
            value=None,
            format="%.6f",
            key=f"{key} {code}",
            width=200,
        )
        for code in base_currency_by_code
    }
    rates = {code: rate for code, rate in rate_inputs.items() if rate}
    rejects_unconverted = st.checkbox("Set aside the rows in any currency that has no rate", key=key)
    is_answered = rejects_unconverted or len(rates) == len(rate_inputs)
    return {"rates": rates, "currency": base_currency} if is_answered else None
