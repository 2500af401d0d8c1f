"""Commands that save the user's label edits and changes to personas."""

import pandas as pd

from core.datasets.product_groups import reset_product_groups
from core.errors import UserError
from core.profiles.label_drafts import LabelDrafts, apply_label_drafts
from core.profiles.labeling import EDITABLE_FIELDS, LabelEdits
from core.profiles.personas import NO_PERSONA
from core.profiles.tables.labels import LABEL_EDITS, get_label_review, list_label_fields
from core.profiles.tables.personas import build_persona_key
from core.profiles.tables.scores import PRODUCT_GROUP_BASIS, ProfileBasis
from core.profiles.taxonomy import ASPECTS, STRATA, get_default_stratum
from core.runtime.named_clusters import rename_cluster, request_refit
from core.storage.workspace import Workspace

type LabelChanges = dict[str, tuple[str, str | None] | None]
"""By field value: an aspect and a stratum (None for the aspect's default), or None to remove the label."""


def edit_labels(workspace: Workspace, field: str, changes: LabelChanges) -> None:
    """Save `changes` to the labels of `field`. Raises `UserError`, saving nothing, if any change is invalid."""
    edits = LABEL_EDITS.get(workspace)
    for name, label in changes.items():
        if field not in EDITABLE_FIELDS or (label and (label[0] not in ASPECTS or label[1] not in (*STRATA, None))):
            raise UserError(f"Cannot label {name}: choose one of the life aspects and one of the needs.")
        # Reinsert at the end: of several edits to spellings of one merchant, the last takes precedence.
        edits.setdefault(field, {}).pop(name, None)
        edits[field][name] = [label[0], label[1] or get_default_stratum(label[0])] if label else None
    _save_label_edits(workspace, edits)


def diff_labels(original_table: pd.DataFrame, edited_table: pd.DataFrame) -> LabelChanges:
    """Return the labels that differ between a label review table and its edited copy.

    An aspect that is empty or not in `ASPECTS` removes the label. Raises `UserError` if an unlabeled row is given a
    stratum without an aspect.
    """
    original_rows, edited_rows = (
        table[["name", "aspect", "stratum"]].fillna("").itertuples(index=False)
        for table in (original_table, edited_table)
    )
    changes: LabelChanges = {}
    for original_row, (name, aspect, stratum) in zip(original_rows, edited_rows, strict=True):
        if stratum and not aspect and not original_row.aspect:
            raise UserError(f"Choose a life aspect for {name} as well as a need. Nothing was saved.")
        if original_row != (name, aspect, stratum):
            changes[name] = (aspect, stratum or None) if aspect in ASPECTS else None
    return changes


def save_label_drafts(workspace: Workspace, drafts: dict[str, LabelDrafts]) -> None:
    """Save the `drafts` of each field. Raises `UserError`, saving nothing, if one has a stratum but no aspect."""
    changes = {}
    for field in (field for field in list_label_fields(workspace) if drafts.get(field)):
        review = get_label_review(workspace, field)
        review = review[review["name"].isin(drafts[field])]
        changes[field] = diff_labels(review, apply_label_drafts(review, drafts[field]))
    for field, field_changes in changes.items():
        edit_labels(workspace, field, field_changes)


def delete_label_edits(workspace: Workspace, field: str, names: list[str]) -> None:
    """Delete the edits to the values `names` of `field`, so that the rules label them again."""
    edits = LABEL_EDITS.get(workspace)
    edits[field] = {name: label for name, label in edits.get(field, {}).items() if name not in names}
    _save_label_edits(workspace, edits)


def rename_persona(
    workspace: Workspace, basis: ProfileBasis, persona_count: int | None, name: str, new_name: str
) -> None:
    """Give the persona `name` the `new_name`, or its generated name if that is empty. Audiences follow it."""
    if new_name.casefold().split() == NO_PERSONA.casefold().split():
        raise UserError(f"{NO_PERSONA} stands for customers without a persona. Choose another name.")
    rename_cluster(workspace, build_persona_key(basis, persona_count), name, new_name)


def refit_personas(workspace: Workspace, basis: ProfileBasis, persona_count: int | None) -> None:
    """Find the personas of `basis` and `persona_count` again. Each name passes to the one with most of its members."""
    if basis.field == PRODUCT_GROUP_BASIS:
        reset_product_groups(workspace)
    request_refit(workspace, build_persona_key(basis, persona_count))


def _save_label_edits(workspace: Workspace, edits: LabelEdits) -> None:
    LABEL_EDITS.save(workspace, {field: labels for field, labels in edits.items() if labels})
