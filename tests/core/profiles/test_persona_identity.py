import re

import numpy as np
import pandas as pd
import pytest

from core.datasets.member_sets import create_member_set
from core.demo import load_tables
from core.errors import InsufficientDataError, UserError
from core.profiles.persona_names import propose_persona_names
from core.profiles.service import edit_labels, refit_personas, rename_persona
from core.profiles.tables.persona_audiences import is_sensitive_persona, resolve_persona_name, select_persona_members
from core.profiles.tables.personas import get_group_profiles, get_persona_summary
from core.profiles.tables.scores import ProfileBasis, get_profile_basis

BASIS = ProfileBasis("product_group")
PRODUCTS = {"s": "Fig serum", "t": "Sage toner", "v": "Zinc supplement", "l": "Red lipstick"}


def make_sales(customer_counts, first_number=0):
    """Return one sale per customer, whose id starts with the key of the product that they bought."""
    rows = [
        (f"{key}{first_number + index}", key, PRODUCTS[key])
        for key, count in customer_counts.items()
        for index in range(count)
    ]
    sales = pd.DataFrame(rows, columns=["customer_id", "item", "item_name"])
    return {"transactions": sales.assign(date="2025-01-02", amount=10.0)}


def count_members(workspace, name, basis="product_group", stable=True):
    return select_persona_members(workspace, basis, None, name, stable)["customer_id"].str[0].value_counts().to_dict()


@pytest.fixture
def workspace(make_workspace):
    return make_workspace(**make_sales({"s": 8, "t": 6, "v": 4}))


def test_shop_without_categories_is_profiled_by_product_group(workspace):
    assert get_profile_basis(workspace) == BASIS
    summary = get_persona_summary(workspace, BASIS)
    assert summary["persona"].tolist() == ["Serum buyers", "Toner buyers", "Supplement buyers"]
    assert [is_sensitive_persona(workspace, None, None, name, True) for name in summary["persona"]] == [0, 0, 1]
    profiles = get_group_profiles(workspace, ProfileBasis("aspect"))
    assert list(profiles.percentiles) == list(profiles.aio_scores) == ["Health", "Fashion"]
    narrowed = get_persona_summary(workspace, BASIS, None, create_member_set(["s0", "t0", "t1", "t2", "unknown"]))
    assert narrowed[["persona", "customer_share"]].to_numpy().tolist() == [
        ["Toner buyers", 0.75],
        ["Serum buyers", 0.25],
    ]


def test_every_former_name_follows_persona_through_import_and_refit(workspace):
    get_persona_summary(workspace, BASIS)
    rename_persona(workspace, BASIS, None, "Supplement buyers", "Gold")
    rename_persona(workspace, BASIS, None, "Gold", "Platinum")
    for taken_name in ("gold", "Serum buyers", "No persona"):
        with pytest.raises(UserError):
            rename_persona(workspace, BASIS, None, "Toner buyers", taken_name)
    workspace = load_tables(workspace, make_sales({"v": 10, "l": 5}, 100))
    refit_personas(workspace, BASIS, None)
    names = get_persona_summary(workspace, BASIS)["persona"].tolist()
    assert names == ["Platinum", "Serum buyers", "Toner buyers", "Lipstick buyers"]
    for name in ("Supplement buyers", "Gold", "Platinum"):
        assert count_members(workspace, name) == {"v": 14}
        assert resolve_persona_name(workspace, name) == "Platinum"
        assert is_sensitive_persona(workspace, None, None, name, True)
    rename_persona(workspace, BASIS, None, "Platinum", " ")
    assert resolve_persona_name(workspace, "Gold") == "Supplement buyers"


def test_name_from_earlier_release_follows_its_group(workspace):
    # Earlier releases labeled a toner as Work, and named its buyers "Professionals".
    assert count_members(workspace, "Professionals", "aspect", stable=False) == {"t": 6}
    workspace = load_tables(workspace, make_sales({"t": 20}, 100))
    assert count_members(workspace, "Professionals", "aspect", stable=False) == {"t": 26}
    assert count_members(workspace, "Professionals 4", "aspect", stable=False) == {"t": 26}


def test_persona_without_members_raises(workspace):
    edit_labels(workspace, "product_group", {"Toner": ("Home", None)})
    assert count_members(workspace, "Homemakers", "aspect") == {"t": 6}
    edit_labels(workspace, "product_group", {"Toner": None})
    with pytest.raises(InsufficientDataError, match="“Homemakers” is no longer"):
        count_members(workspace, "Homemakers", "aspect")


@pytest.mark.parametrize("seed", range(8))
def test_every_proposed_name_is_true_of_two_thirds(seed):
    rng = np.random.default_rng(seed)
    clusters = np.repeat(range(5), 40)
    purchases = pd.DataFrame(rng.poisson(rng.gamma(0.7, 1.2, (5, 4))[clusters]), columns=["Mug", "Vase", "Rug", "Pen"])
    proposals = propose_persona_names(purchases, clusters, by_aspect=False)
    for names, (_, members) in zip(proposals, (purchases > 0).rename(columns=str.lower).groupby(clusters), strict=True):
        for claim in (match[1] for name in names if (match := re.fullmatch("(.*) buyers", name))):
            assert members.eval(claim.lower()).mean() >= 2 / 3
