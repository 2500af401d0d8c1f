"""Filtering sales by date, category, dimension and customer attribute."""

from dataclasses import field, replace
from datetime import date, timedelta
from typing import Annotated

import narwhals as nw
import pandas as pd
from duckdb import DuckDBPyRelation
from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from core import sql
from core.datasets.customers import get_customer_attributes
from core.datasets.member_sets import build_member_condition
from core.datasets.sales import get_date_range, get_last_date
from core.errors import UserError
from core.rollups import SalesRows
from core.runtime.cache import cached
from core.storage.workspace import Workspace


@dataclass(frozen=True, config=ConfigDict(validate_by_name=True, serialize_by_alias=True))
class SalesFilter:
    """Restricts sales to a date range, categories, dimension values and customers. Audience rules store it as JSON."""

    first_date: Annotated[date | None, Field(validation_alias="first", serialization_alias="first")] = None
    last_date: Annotated[date | None, Field(validation_alias="last", serialization_alias="last")] = None
    """Inclusive."""
    categories: list[str] = field(default_factory=list)
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """Accepted values by attribute name. A customer must match one value of every attribute."""
    dimensions: Annotated[dict[str, list[str]], Field(exclude_if=lambda values: not values)] = field(
        default_factory=dict
    )
    """Accepted values by dimension name, in any case. A sale must match one value of every dimension."""
    member_set: Annotated[str | None, Field(exclude_if=lambda member_set: member_set is None)] = None
    """A key from `create_member_set`. It is valid only in this process, so a filter in an audience rule has none."""

    def drop_member_set(self) -> SalesFilter:
        """Return a copy that is not narrowed to an audience."""
        return replace(self, member_set=None)

    def get_end_date(self, workspace: Workspace) -> pd.Timestamp:
        """Return `last_date` or the date of the last transaction in `workspace`, whichever is earlier."""
        last_sale_date = get_last_date(workspace)
        return min(pd.Timestamp(self.last_date), last_sale_date) if self.last_date else last_sale_date


NO_FILTER = SalesFilter()


def get_sales_relation(
    workspace: Workspace, sales_filter: SalesFilter, *, with_details: bool = False
) -> DuckDBPyRelation:
    """Return the transactions that match `sales_filter`. `with_details` joins the product fields.

    Raises `UserError` if `sales_filter` names an unknown attribute or dimension.
    """
    get_date_range(workspace)  # Raises if there are no transactions.
    rows = workspace.get_relation("sales" if with_details or sales_filter.categories else "transactions")
    if sales_filter.member_set:
        rows = rows.filter(build_member_condition(workspace, sales_filter.member_set))
    if sales_filter.first_date:
        rows = rows.filter(f"date >= '{sales_filter.first_date}'")
    if sales_filter.last_date:
        rows = rows.filter(f"date < '{sales_filter.last_date + timedelta(1)}'")
    if sales_filter.categories:
        rows = rows.filter(_build_in_list_sql("category", sales_filter.categories))
    for name, values in sales_filter.dimensions.items():
        if name.casefold() not in (dimension_names := workspace.list_dimensions()):
            raise UserError(
                f"Sales have no dimension called {name}. Their dimensions are: {', '.join(dimension_names) or 'none'}."
            )
        rows = rows.filter(_build_in_list_sql(f"dimensions[{sql.quote_literal(name.casefold())}]", values))
    for name, values in sales_filter.attributes.items():
        if name not in get_attribute_values(workspace):
            attribute_names = ", ".join(get_attribute_values(workspace)) or "none"
            raise UserError(f"Customers have no attribute called {name}. Their attributes are: {attribute_names}.")
        value_sql = f"attributes[{sql.quote_literal(name)}]"
        value_sql = f"coalesce({value_sql}, country)" if name == "country" else value_sql
        rows = rows.filter(
            f"customer_id IN (SELECT customer_id FROM customers WHERE {_build_in_list_sql(value_sql, values)})"
        )
    return rows


def get_sales_rows(workspace: Workspace, sales_filter: SalesFilter = NO_FILTER) -> SalesRows:
    """Return `get_sales_relation` as a lazy Narwhals frame."""
    return nw.from_native(get_sales_relation(workspace, sales_filter))


def collect_frame(lazy_frame: SalesRows) -> pd.DataFrame:
    """Execute `lazy_frame` and return the result as a pandas frame."""
    return lazy_frame.collect("pyarrow").to_native().to_pandas()


@cached(persist=True)
def get_categories(workspace: Workspace) -> pd.DataFrame:
    """Return each `category` in descending order of revenue."""
    return workspace.query(
        "SELECT category FROM sales WHERE category IS NOT NULL GROUP BY ALL ORDER BY round(sum(amount), 2) DESC, 1"
    )


@cached(persist=True)
def get_dimension_values(workspace: Workspace) -> dict[str, list[str]]:
    """Return the values of each dimension of the customers' sales in descending order of frequency."""
    if not workspace.list_dimensions():
        return {}
    values = workspace.query("""
        SELECT name, value FROM (
            SELECT unnest(map_keys(dimensions)) AS name, unnest(map_values(dimensions)) AS value FROM transactions
        ) WHERE value IS NOT NULL GROUP BY ALL ORDER BY name, count(*) DESC, value
    """)
    return {str(name): rows["value"].tolist() for name, rows in values.groupby("name")}


@cached()
def get_attribute_values(workspace: Workspace) -> dict[str, list[str]]:
    """Return the values of each customer attribute in descending order of frequency."""
    if not workspace.has_table("customers"):
        return {}
    attributes = get_customer_attributes(workspace).drop(columns="customer_id")
    return {name: attributes[name].value_counts().index.tolist() for name in attributes}


def _build_in_list_sql(column: str, values: list[str]) -> str:
    return f"{column} IN ({', '.join(map(sql.quote_literal, values))})"
