"""The people from whom rules select. A mask or column of values has one element for each, in id order."""

from datetime import date

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core import clock
from core.contact_details import normalize_emails
from core.datasets.contact_status import add_contact_status
from core.datasets.eligibility import OPTED_IN, get_people, has_consent_column
from core.datasets.sales import GUESTS_ONLY_MESSAGE
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.storage.workspace import Workspace

type Mask = npt.NDArray[np.bool_]


@cached()
def get_person_ids(workspace: Workspace) -> pd.Series:
    """Return the sorted id of everyone in the transactions, customers or events."""
    return get_people(workspace)["customer_id"]


def require_people(workspace: Workspace) -> None:
    """Raise `InsufficientDataError` if there is nobody to select."""
    if get_person_ids(workspace).empty:
        raise InsufficientDataError(GUESTS_ONLY_MESSAGE)


def build_mask(workspace: Workspace, customer_ids: pd.Series) -> Mask:
    """Return whether each person is in `customer_ids`."""
    return _find_row_indices(workspace, customer_ids) >= 0


def align_rows(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    """Return the row of `table` for each person, or nulls. `table` has unique values of `customer_id`."""
    row_indices = _find_row_indices(workspace, table["customer_id"])
    return table.drop(columns="customer_id").reset_index(drop=True).reindex(row_indices).reset_index(drop=True)


def get_contact_statuses(workspace: Workspace) -> pd.DataFrame:
    """Return each person's `may_contact` and `exclusion_reason` today."""
    return _get_contact_statuses(workspace, clock.get_current_date())


def is_consent_known(workspace: Workspace) -> bool:
    """Return whether a file has a consent column, or the user has confirmed that everyone opted in."""
    return has_consent_column(workspace) or OPTED_IN.get(workspace)


def count_contactable_emails(workspace: Workspace) -> int:
    """Return the number of distinct valid emails that may be contacted today."""
    return normalize_emails(get_people(workspace)["email"][get_contact_statuses(workspace)["may_contact"]]).nunique()


@cached()
def _get_contact_statuses(workspace: Workspace, current_date: date) -> pd.DataFrame:
    """`current_date` is only part of the cache key: holdouts expire."""
    return add_contact_status(workspace, get_person_ids(workspace).to_frame()).drop(columns="customer_id")


def _find_row_indices(workspace: Workspace, customer_ids: pd.Series) -> npt.NDArray[np.int32]:
    """Return each person's index in `customer_ids`, or -1."""
    person_ids, value_set = (
        pa.array(ids.astype("str"), pa.large_string()) for ids in (get_person_ids(workspace), customer_ids)
    )
    return np.asarray(pc.index_in(person_ids, value_set=value_set).fill_null(-1))
