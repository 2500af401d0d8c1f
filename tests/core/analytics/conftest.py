import pytest

from core.audiences.service import save_audience
from tests.support.random_shop import PRODUCTS, generate_sales
from tests.support.workspace_builder import WorkspaceBuilder


@pytest.fixture(scope="session")
def shop_sales():
    """The lines of `shop_workspace`, with `day` and `category`."""
    sales = generate_sales()
    return sales.assign(day=sales["date"].dt.normalize()).merge(PRODUCTS, how="left")


@pytest.fixture(scope="session")
def shop_workspace(tmp_path_factory, shop_sales):
    """A workspace that tests must not import into. Its audience `odd` is the customers with an odd number."""
    builder = WorkspaceBuilder(tmp_path_factory.mktemp("shop"))
    builder.import_file(shop_sales.drop(columns=["day", "category", "margin"]).to_csv(index=False), currency="GBP")
    builder.import_file(PRODUCTS.to_csv(index=False), "products")
    customer_ids = shop_sales["customer_id"].dropna().drop_duplicates()
    save_audience(builder.workspace, "odd", customer_ids[customer_ids.str.contains("[13579]$")])
    return builder.workspace


@pytest.fixture(params=["everyone", "odd"])
def audience_case(request, shop_sales):
    """The export options and the sales lines of everyone, or of the audience `odd`."""
    if request.param == "everyone":
        return [], shop_sales
    return ["--audience", "odd"], shop_sales[shop_sales["customer_id"].str.contains("[13579]$", na=False)]
