"""The members' names and one contact for each family, for downloads."""

import pandas as pd

from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, add_contact_status
from core.datasets.eligibility import get_people
from core.families.tables.members import get_members_by_spend
from core.runtime.columns import EMAIL, Column, Columns
from core.storage.workspace import Workspace

CHILD_ROLE_PATTERN = r"(?i)(?:grand)?(?:child|son|daughter)|kid|teen(?:ager)?|minor|dependent"
FAMILY_CONTACT_COLUMNS: Columns = {
    "members": Column("Members", privacy="hidden", description="Their names, separated by semicolons."),
    "contact_name": Column("Contact", privacy="pseudonymized", description="A member who may be contacted."),
    "email": EMAIL,
    "phone": Column("Phone", privacy="hidden"),
    **CONTACT_STATUS_COLUMNS,
}


def add_family_contacts(workspace: Workspace, table: pd.DataFrame) -> pd.DataFrame:
    """Append `FAMILY_CONTACT_COLUMNS` for the `family_id` of each row of `table`.

    Among the members who may be contacted, the order of precedence is: not a child, has an email, spends most.
    A family with no such member has no contact details.
    """
    members = add_contact_status(workspace, get_members_by_spend(workspace))
    members = members.join(get_people(workspace).set_index("customer_id")[["email", "phone"]], on="customer_id")
    ranks = pd.DataFrame(
        {
            "is_excluded": ~members["may_contact"],
            "is_child": members["role"].astype("str").str.fullmatch(CHILD_ROLE_PATTERN),
            "lacks_email": members["email"].isna(),
            "spend_rank": range(len(members)),
        }
    )
    contacts = members.loc[ranks.sort_values(list(ranks)).index].drop_duplicates("family_id").set_index("family_id")
    contacts = contacts.rename(columns={"name": "contact_name"})
    for name in ("contact_name", "email", "phone"):
        contacts[name] = contacts[name].astype("str").where(contacts["may_contact"])
    contacts["members"] = members.groupby("family_id")["name"].agg("; ".join)
    return table.join(contacts[list(FAMILY_CONTACT_COLUMNS)], on="family_id")
