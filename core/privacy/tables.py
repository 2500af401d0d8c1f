"""Customer search, and one customer's stored rows and computed results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

from core.audiences.tables import get_audience_members, list_audiences
from core.datasets.eligibility import NO_ADDRESS, NO_CONSENT, get_contact_eligibility, get_people, has_consent_column
from core.datasets.identity import collect_ids, find_phone_keys
from core.datasets.products import get_item_names
from core.errors import DamagedFileError, InsufficientDataError, UserError
from core.faces.tables.photos import get_photo_collection
from core.profiles.tables.scores import get_profile_basis, get_selected_profiles
from core.recommendation.tables.lists import get_customers_by_spend
from core.registry import iterate_table_specs
from core.runtime.cache import cached
from core.runtime.columns import Column, Columns
from core.runtime.model_selection import select_active_model
from core.runtime.model_spec import ModelSpec
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.schema import TABLE_KINDS
from core.storage.erasure import PersonIdentifiers, find_unattributed_rows
from core.storage.models import SavedModel, list_saved_models
from core.storage.plans import list_plans, read_offers
from core.storage.tombstones import Tombstones
from core.storage.workspace import Workspace, build_rows_sql
from core.text_search import fold_texts, match_words

MAX_SEARCH_RESULTS = 50
MIN_PROFILE_DIMENSIONS = 3
PERSONAL_TABLE_KINDS = [kind for kind in TABLE_KINDS if kind != "products"]
REJECTION_COLUMN = "set_aside_because"
CONTACTABLE, CONSENT_UNCONFIRMED = "May be contacted", "Marketing consent not confirmed"

TIMELINE_COLUMNS: Columns = {
    "date": Column("Date", "date"),
    "what": Column("What"),
    "item": Column("Item"),
    "amount": Column("Amount", "money"),
}
RELATIVE_COLUMNS: Columns = {"member": Column("Member", privacy="pseudonymized"), "role": Column("Role")}
OFFER_COLUMNS: Columns = {
    "launched_on": Column("Launched", "date"),
    "campaign": Column("Campaign"),
    "discount": Column("Discount", "share"),
    "holdout": Column("Held out", "boolean"),
    "reason": Column("Reason"),
}


@cached()
def _get_search_index(workspace: Workspace) -> pd.DataFrame:
    """Return each `customer_id` with `email`, `name` (the id if there is none) and folded `search_text`.

    Rows are in the order of `get_customers_by_spend`, followed by the people whom it omits.
    """
    ranks = get_customers_by_spend(workspace).reset_index().set_index("customer_id")["index"]
    people = get_people(workspace).sort_values("customer_id", key=lambda ids: ids.map(ranks), kind="stable")
    names = (people["first_name"].fillna("") + " " + people["last_name"].fillna("")).str.strip()
    search_text = people["customer_id"] + " " + names + " " + people["email"].fillna("")
    return people[["customer_id", "email"]].assign(
        name=names.mask(names == "", people["customer_id"]), search_text=fold_texts(search_text)
    )


def search_customers(workspace: Workspace, query: str) -> pd.DataFrame:
    """Return `customer_id`, `email` and `name` of the customers whose id, name or email has every word of `query`.

    An exact id comes first, then exact emails, then up to `MAX_SEARCH_RESULTS` partial matches.
    """
    matches, query = _get_search_index(workspace), query.strip()
    if workspace.has_table("photos"):
        photo_ids = pd.Index(get_photo_collection(workspace).table["customer_id"].dropna().unique())
        extra_ids = photo_ids.difference(matches["customer_id"])
        extra_rows = pd.DataFrame({"customer_id": extra_ids, "name": extra_ids})
        matches = pd.concat([matches, extra_rows.assign(search_text=fold_texts(extra_rows["name"]))], ignore_index=True)
    matches = matches[match_words(matches["search_text"], query)]
    is_exact_id = matches["customer_id"] == query
    is_exact_email = (matches["email"] == query.lower()) & ~is_exact_id
    partial_matches = matches[~(is_exact_id | is_exact_email)].head(MAX_SEARCH_RESULTS)
    ranked_matches = pd.concat([matches[is_exact_id], matches[is_exact_email], partial_matches], ignore_index=True)
    return ranked_matches.drop(columns="search_text")


@cached()
def get_customer_aliases(workspace: Workspace, customer_id: str) -> list[str]:
    """Return `customer_id`, and each of its emails that no other customer has, or had when they were erased."""
    with workspace.transaction("erasures") as connection:
        tombstones = Tombstones.from_connection(connection)
    ids = collect_ids(workspace, [customer_id])[0]
    return [alias for alias in ids if alias == customer_id or not tombstones.contains("shared", alias)]


@cached()
def get_customer_records(workspace: Workspace, customer_id: str) -> dict[str, pd.DataFrame]:
    """Return the stored rows of `customer_id`, including rejected rows, for each table kind that has any."""
    records, aliases = {}, get_customer_aliases(workspace, customer_id)
    id_filter = " OR ".join("customer_id = ?" for _ in aliases)
    for kind in filter(workspace.has_table, PERSONAL_TABLE_KINDS):
        rows = workspace.query(f"FROM {build_rows_sql(kind, workspace.get_parts(kind))} WHERE {id_filter}", aliases)
        for map_column, suffix in (("attributes", " (attribute)"), ("dimensions", " (dimension)")):
            if map_column in rows:
                values = pd.DataFrame([value if isinstance(value, dict) else {} for value in rows.pop(map_column)])
                rows = rows.join(values, suffixes=("", suffix))
        if len(rows):
            records[kind] = rows.rename(columns={"problem": REJECTION_COLUMN}).dropna(axis="columns", how="all")
    return records


def get_unattributed_cells(workspace: Workspace, customer_id: str) -> pd.DataFrame:
    """Return the rejected rows that have no customer id but have an email or phone of `customer_id`.

    The result has one row per non-empty cell: `row` (a counter), `table`, the rejection reason, `column` and `value`.
    """
    aliases = get_customer_aliases(workspace, customer_id)
    shared_emails = list(collect_ids(workspace, [customer_id])[1])
    identifiers = PersonIdentifiers(aliases, find_phone_keys(workspace, aliases), shared_emails)
    cells = [
        (row_number, row.kind, row.rejection_reason, header, value)
        for row_number, row in enumerate(find_unattributed_rows(workspace, identifiers), 1)
        for header, value in row.cells
    ]
    return pd.DataFrame(cells, columns=["row", "table", REJECTION_COLUMN, "column", "value"])


def get_customer_timeline(workspace: Workspace, customer_id: str) -> pd.DataFrame:
    """Return the accepted transactions, events and activities of `customer_id` as `TIMELINE_COLUMNS`, latest first."""
    records, frames = get_customer_records(workspace, customer_id), []
    for kind, type_column in (("transactions", None), ("events", "event"), ("activities", "activity")):
        rows = records.get(kind, pd.DataFrame()).reindex(
            columns=["date", "item", "amount", REJECTION_COLUMN, "event", "activity"]
        )
        entry_types = (
            rows[type_column] if type_column else rows["amount"].lt(0).map({True: "refund", False: "purchase"})
        )
        frames.append(rows.assign(what=entry_types)[rows[REJECTION_COLUMN].isna()][list(TIMELINE_COLUMNS)])
    timeline = pd.concat([frame for frame in frames if len(frame)] or frames)
    timeline = timeline.astype({"item": "str", "date": "datetime64[us]"})
    return timeline.assign(item=get_item_names(workspace, timeline["item"])).sort_values(
        "date", ascending=False, ignore_index=True
    )


def get_customer_offers(workspace: Workspace, customer_id: str) -> pd.DataFrame:
    """Return the offers to `customer_id` in every plan, with the plan's `launched_on` (NA if it was not launched)."""
    frames = [
        read_offers(workspace, plan.id, customer_id).assign(launched_on=plan.launched_on)
        for plan in list_plans(workspace)
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["customer_id", "launched_on"])


def get_relatives(workspace: Workspace, customer_id: str) -> pd.DataFrame:
    """Return the other members of the families of `customer_id`, as `RELATIVE_COLUMNS`."""
    relatives = workspace.query(
        """SELECT customer_id AS member, role FROM families
        WHERE family_id IN (SELECT family_id FROM families WHERE customer_id = $1) AND customer_id <> $1 ORDER BY 1""",
        [customer_id],
    )
    names = _get_search_index(workspace).set_index("customer_id")["name"]
    return relatives.assign(member=relatives["member"].map(names))


def list_customer_audiences(workspace: Workspace, customer_id: str) -> list[str]:
    """Return the names of the saved audiences that contain `customer_id`, skipping those that cannot be evaluated."""
    names = []
    for audience in list_audiences(workspace):
        with _skip_unavailable_result():
            if (get_audience_members(workspace, audience.rule) == customer_id).any():
                names.append(audience.name)
    return names


def describe_contact_status(workspace: Workspace, customer_id: str) -> str:
    """Return `CONTACTABLE`, or the reason why `customer_id` may not be contacted."""
    customers = get_contact_eligibility(workspace).set_index("customer_id")
    reason = customers["exclusion_reason"].get(customer_id, NO_ADDRESS)
    if pd.isna(reason):
        return CONTACTABLE
    return CONSENT_UNCONFIRMED if reason == NO_CONSENT and not has_consent_column(workspace) else reason


def get_customer_percentiles(workspace: Workspace, customer_id: str) -> pd.DataFrame:
    """Return one row with the percentile of `customer_id` in each profile dimension.

    Raises `InsufficientDataError` if they have no profile, or it has fewer than `MIN_PROFILE_DIMENSIONS`.
    """
    percentiles = get_selected_profiles(workspace, get_profile_basis(workspace), [customer_id]).percentiles
    if percentiles.empty or percentiles.shape[1] < MIN_PROFILE_DIMENSIONS:
        raise InsufficientDataError("A profile needs purchases of several kinds.")
    return percentiles


def compute_customer_rows(
    workspace: Workspace, customer_id: str, spec: TableSpec[Any], model: SavedModel | None = None
) -> pd.DataFrame:
    """Return the rows of `customer_id` in the table `spec`, which must have a `customer_column`. Trains nothing.

    `model` replaces the active model of the default config. The result is empty if data or a model is missing.
    """
    aliases = get_customer_aliases(workspace, customer_id)
    with _skip_unavailable_result():
        if model is None:
            table = spec.compute_table(workspace, customer_ids=aliases)
        else:
            # Parameters that are also config fields, such as `days`, must equal the model's.
            shared_values = {
                name: value for name, value in model.metadata.config.items() if name in spec.parameters.model_fields
            }
            parameters = spec.parameters().model_copy(update=shared_values)
            table = spec.compute(
                _FixedModelRequest(workspace, parameters, spec.model, customer_ids=aliases, model=model)
            )
        return table[table[spec.customer_column].isin(aliases)]
    return pd.DataFrame(columns=list(spec.columns))


def compute_customer_results(workspace: Workspace, customer_id: str) -> dict[str, pd.DataFrame]:
    """Return the rows of `customer_id` in each registered per-customer table, by table name.

    Tables with required parameters or side effects are skipped. A table is repeated for each active model with a
    non-default config, under a name such as `value days=14`.
    """
    results = {}
    for spec in iterate_table_specs():
        if spec.customer_column and not spec.has_required_parameters and not spec.has_side_effects:
            results[spec.name] = compute_customer_rows(workspace, customer_id, spec)
            for config_label, model in _find_non_default_models(workspace, spec.model) if spec.model else ():
                results[f"{spec.name} {config_label}"] = compute_customer_rows(workspace, customer_id, spec, model)
    return results


@dataclass(frozen=True)
class _FixedModelRequest[P: TableParameters](TableRequest[P]):
    """A request that uses `model`, whose config can have fields that the table's parameters lack."""

    model: SavedModel | None = None

    def find_model(self) -> SavedModel | None:
        return self.model


def _find_non_default_models(workspace: Workspace, model_spec: ModelSpec) -> Iterator[tuple[str, SavedModel]]:
    """Yield each active model of `model_spec` with a non-default config, after a label of the fields that differ."""
    default_values = model_spec.config().model_dump(mode="json")
    models = list_saved_models(workspace)
    for config_key in sorted({model.config_key for model in models if model.metadata.name == model_spec.name}):
        if model := select_active_model(model_spec, [model for model in models if model.config_key == config_key]):
            config = model.metadata.config
            if label := " ".join(
                f"{name}={config[name]}" for name in config if config[name] != default_values.get(name)
            ):
                yield label, model


@contextmanager
def _skip_unavailable_result() -> Iterator[None]:
    """Suppress a `UserError`, such as missing data or an unselected control arm, unless a stored file is damaged."""
    try:
        yield
    except DamagedFileError:
        raise
    except UserError:
        pass
