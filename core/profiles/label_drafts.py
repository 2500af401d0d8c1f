"""Label changes that the user has entered in a review table, but not yet saved."""

import pandas as pd

type LabelDrafts = dict[str, tuple[str, str]]
"""By field value: the aspect and stratum cells, with "" for an empty one."""


def _read_cells(table: pd.DataFrame) -> LabelDrafts:
    rows = table[["name", "aspect", "stratum"]].fillna("").itertuples(index=False)
    return {name: (aspect, stratum) for name, aspect, stratum in rows}


def apply_label_drafts(table: pd.DataFrame, drafts: LabelDrafts) -> pd.DataFrame:
    """Return the review `table` with `drafts` in its `aspect` and `stratum` cells."""
    cells = [drafts.get(name, saved_cells) for name, saved_cells in _read_cells(table).items()]
    return table.assign(
        aspect=pd.Series([aspect or None for aspect, _ in cells], table.index, "str"),
        stratum=pd.Series([stratum or None for _, stratum in cells], table.index, "str"),
    )


def update_label_drafts(drafts: LabelDrafts, saved_table: pd.DataFrame, edited_table: pd.DataFrame) -> LabelDrafts:
    """Return the cells of `edited_table` that differ from `saved_table`, and the `drafts` of rows in neither."""
    saved_cells = _read_cells(saved_table)
    return {
        name: cells for name, cells in (drafts | _read_cells(edited_table)).items() if cells != saved_cells.get(name)
    }
