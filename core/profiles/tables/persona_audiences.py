"""The members of personas that are saved in audiences, which may use a former name or an earlier release's.

The parameters `basis`, `count`, `name` and `stable` are stored in audience rules. Earlier releases stored no `stable`.
"""

import hashlib
from contextlib import suppress

import numpy as np
import pandas as pd

from core.datasets.customers import get_buyer_ids
from core.errors import InsufficientDataError
from core.profiles.labeling import apply_label_edits
from core.profiles.persona_names import list_defining_traits
from core.profiles.personas import (
    NO_PERSONA,
    build_legacy_persona_names,
    build_persona_space,
    cluster_personas,
    compute_persona_traits,
)
from core.profiles.scores import normalize_by_row_total
from core.profiles.tables.labels import build_labeled_lines, get_label_edits, get_sensitive_values
from core.profiles.tables.personas import assign_personas, build_persona_key, get_trait_counts
from core.profiles.tables.scores import (
    PRODUCT_FAMILY_BASIS,
    PRODUCT_GROUP_BASIS,
    ProfileBasis,
    count_purchases_by_bin,
    get_profile_basis,
    get_purchase_counts,
)
from core.profiles.taxonomy import ASPECTS, SENSITIVE_CATEGORIES
from core.runtime.cache import cached
from core.runtime.named_clusters import find_cluster_members, follow_legacy_clusters, list_known_names
from core.storage.workspace import Workspace


def select_persona_members(
    workspace: Workspace, basis: str | None, count: int | None, name: str, stable: bool = False
) -> pd.DataFrame:
    """Return the `customer_id` of the members of the persona that is or was called `name`.

    Raises `InsufficientDataError` if that persona no longer has members.
    """
    return get_buyer_ids(workspace)[_find_members(workspace, get_profile_basis(workspace, basis), count, name, stable)]


def is_sensitive_persona(
    workspace: Workspace, basis: str | None, count: int | None, name: str, stable: bool = False
) -> bool:
    """Return whether a sensitive category distinguishes the persona that is or was called `name`."""
    profile_basis = get_profile_basis(workspace, basis)
    try:
        is_member = _find_members(workspace, profile_basis, count, name, stable)
    except InsufficientDataError:
        return False
    shares = normalize_by_row_total(get_trait_counts(workspace, profile_basis)).fillna(0)
    if not shares[is_member].any(axis=None):
        return False
    traits = list_defining_traits(shares[is_member].mean(), shares.mean())
    if profile_basis.uses_life_aspects:
        return not set(SENSITIVE_CATEGORIES).isdisjoint(traits)
    field = PRODUCT_FAMILY_BASIS if profile_basis.field == PRODUCT_GROUP_BASIS else profile_basis.field
    return not get_sensitive_values(workspace, field).isdisjoint(traits)


def resolve_persona_name(workspace: Workspace, name: str) -> str:
    """Return the current name of the default persona that is or was called `name`, or `name` if there is none."""
    basis = get_profile_basis(workspace)
    current_names = assign_personas(workspace, basis, None).cat.categories
    known_names = list_known_names(workspace, build_persona_key(basis, None), name)
    return next((current_name for current_name in current_names if current_name in known_names), name)


def _find_members(
    workspace: Workspace, basis: ProfileBasis, persona_count: int | None, name: str, is_stable: bool
) -> pd.Series:
    legacy_personas = None
    if not is_stable and basis.field != PRODUCT_GROUP_BASIS:  # No earlier release had that basis.
        with suppress(InsufficientDataError):
            legacy_personas = _get_legacy_personas(workspace, basis, persona_count)["persona"]
    personas = assign_personas(workspace, basis, persona_count).astype("str").fillna(NO_PERSONA)
    return find_cluster_members(workspace, build_persona_key(basis, persona_count), name, personas, legacy_personas)


@cached(persist=True)
def _get_legacy_personas(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> pd.DataFrame:
    """Return each buyer's `persona` under the labels, clusters and names of earlier releases."""
    if basis.uses_life_aspects:
        lines = apply_label_edits(build_labeled_lines(workspace, use_shop_context=False), get_label_edits(workspace))
        purchases = count_purchases_by_bin(workspace, lines["aspect"], pd.Index(ASPECTS))
    else:
        purchases = get_purchase_counts(workspace, basis)
    buyer_purchases = purchases[purchases.any(axis="columns")]

    def compute_names() -> np.ndarray:
        clusters = cluster_personas(buyer_purchases, persona_count, is_legacy=True)
        traits = compute_persona_traits(buyer_purchases, clusters)
        return np.array(build_legacy_persona_names(traits, by_aspect=basis.uses_life_aspects), object)[clusters]

    version = hashlib.sha256(purchases.to_numpy().tobytes()).hexdigest()
    key, space = build_persona_key(basis, persona_count), build_persona_space(buyer_purchases)
    names = follow_legacy_clusters(workspace, key, space, version, compute_names)
    return pd.DataFrame({"persona": names}, buyer_purchases.index, dtype="str").reindex(purchases.index)
