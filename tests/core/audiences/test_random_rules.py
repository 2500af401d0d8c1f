"""Random rules, against a pandas calculation that shares no code with the evaluator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.audiences.drafts import DraftNode
from core.audiences.rule_json import dump_rule, parse_rule
from core.audiences.service import save_audience
from core.audiences.tables import get_audience_members
from core.audiences.tables.descriptions import describe_audience
from core.audiences.tables.members import summarize_audience
from core.demo import load_tables
from core.storage.workspace import Workspace

FIRST_DAY, DAY_COUNT = pd.Timestamp("2024-01-01"), 40
LAST_DAY = FIRST_DAY + pd.Timedelta(days=DAY_COUNT - 1)
PRODUCTS = pd.DataFrame(
    {"item": list("ABCD"), "category": ["Books", "Books", "Toys", "Garden"], "brand": ["Ace", "O'Neil", "Ace", "Zed"]}
)
SAVED_RULE = {"purchases": {"where": {"category": ["Toys"]}, "min": 2}}


def generate_tables():
    generator, customer_ids = np.random.default_rng(0), [f"c{index:02}" for index in range(40)]
    orders = pd.DataFrame(
        {
            "order_id": [f"o{index:03}" for index in range(110)],
            "customer_id": generator.choice(customer_ids[:35], 110),
            "date": FIRST_DAY + pd.to_timedelta(np.linspace(0, 24 * DAY_COUNT - 1, 110).round(), "h"),
            "country": generator.choice(["France", "Germany", "Spain"], 110),
        }
    )
    sales = orders.merge(PRODUCTS[["item"]], how="cross").sample(frac=0.5, random_state=0).sort_index()
    sales["quantity"] = generator.choice([1, 2, 3, -1], len(sales), p=[0.5, 0.2, 0.15, 0.15])
    sales["amount"] = sales["quantity"] * generator.choice([2.5, 10.0], len(sales))
    assert sales["date"].max().normalize() == LAST_DAY
    customers = pd.DataFrame(
        {
            "customer_id": customer_ids[3:],
            "marketing_consent": generator.random(37) < 0.6,
            "tier": generator.choice(["gold", "basic", None], 37),
            "age": generator.integers(8, 70, 37),
        }
    )
    events = pd.DataFrame(
        {
            "customer_id": generator.choice([*customer_ids, "visitor"], 200),
            "date": FIRST_DAY + pd.to_timedelta(generator.choice(24 * DAY_COUNT, 200, replace=False), "h"),
            "event": generator.choice(["view", "cart", "open"], 200),
            "item": generator.choice(PRODUCTS["item"], 200),
        }
    )
    return {"transactions": sales, "customers": customers, "events": events, "products": PRODUCTS}


TABLES = generate_tables()
SALES, EVENTS = (TABLES[kind].merge(PRODUCTS) for kind in ("transactions", "events"))
CUSTOMERS = TABLES["customers"].set_index("customer_id")
EVERYONE = sorted({*SALES["customer_id"], *EVENTS["customer_id"], *CUSTOMERS.index})


def filter_rows(rows, options):
    days = rows["date"].dt.normalize()
    ages = (LAST_DAY - days).dt.days
    is_kept = (ages < options.get("within_days", 999)) & (ages >= options.get("before_days", 0))
    is_kept &= days.between(options.get("start", FIRST_DAY), options.get("end", LAST_DAY))
    for field, values in options.get("where", {}).items():
        is_kept &= rows[field.lower()].isin(values)
    return rows[is_kept]


def compute_purchase_totals(options):
    rows = filter_rows(SALES, options)
    if order := options.get("order"):
        orders = SALES[SALES["amount"] > 0].sort_values("date").drop_duplicates("customer_id", keep=order)
        rows = rows[rows["order_id"].isin(orders["order_id"])]
    if options.get("measure", "orders") == "orders":
        return rows[rows["amount"] > 0].groupby("customer_id")["order_id"].nunique()
    return rows.groupby("customer_id")["amount" if options["measure"] == "spend" else "quantity"].sum()


def compute_expected_members(rule):
    [(rule_type, options)] = rule.items()
    if rule_type in ("all", "any"):
        return (set.intersection if rule_type == "all" else set.union)(*map(compute_expected_members, options))
    if rule_type == "not":
        return set(EVERYONE) - compute_expected_members(options)
    if rule_type == "audience":
        return compute_expected_members(SAVED_RULE)
    if rule_type == "attribute":
        name = options["name"].lower()
        values = SALES.groupby("customer_id")["amount"].sum() if name == "total_spend" else CUSTOMERS[name].dropna()
        if "in" in options:
            return set(values.index[values.isin(options["in"])])
    elif rule_type == "events":
        rows = filter_rows(EVENTS, options)
        values = rows[rows["event"].isin(options.get("event", rows["event"]))].groupby("customer_id").size()
    else:
        values = compute_purchase_totals(options)
    if rule_type != "attribute":
        values = values.reindex(EVERYONE, fill_value=0)
        if not {"min", "max"} & options.keys():
            return set(values.index[values > 0])
    return set(values.index[values.between(options.get("min", -np.inf), options.get("max", np.inf))])


def sample_subsets(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=2, unique=True)


def sample_dates(first_index, last_index):
    return st.integers(first_index, last_index).map(lambda days: f"{FIRST_DAY + pd.Timedelta(days=days):%Y-%m-%d}")


def sample_conditions(rule_type, required=None, **optional):
    return st.fixed_dictionaries({rule_type: st.fixed_dictionaries(required or {}, optional=optional)})


PRODUCT_FILTERS = {
    "item": sample_subsets(*"ABCD"),
    "category": sample_subsets("Books", "Toys", "Garden"),
    "brand": sample_subsets("Ace", "O'Neil", "Unknown"),
}
ACTIVITY_OPTIONS = {
    "within_days": st.integers(15, 45),
    "before_days": st.integers(1, 14),
    "start": sample_dates(0, 15),
    "end": sample_dates(15, 39),
    "min": st.integers(0, 2),
    "max": st.sampled_from([2, 3, 20]),
}
CONDITIONS = st.one_of(
    sample_conditions(
        "purchases",
        where=st.fixed_dictionaries({}, optional=PRODUCT_FILTERS | {"COUNTRY": sample_subsets("France", "Spain")}),
        measure=st.sampled_from(["orders", "spend", "quantity"]),
        order=st.sampled_from(["first", "last"]),
        **ACTIVITY_OPTIONS,
    ),
    sample_conditions(
        "events",
        where=st.fixed_dictionaries({}, optional=PRODUCT_FILTERS),
        event=sample_subsets("view", "cart", "open"),
        **ACTIVITY_OPTIONS,
    ),
    sample_conditions("attribute", {"name": st.just("Tier"), "in": sample_subsets("gold", "basic")}),
    sample_conditions(
        "attribute", {"name": st.sampled_from(["AGE", "total_spend"])}, min=st.integers(0, 30), max=st.integers(30, 70)
    ),
    st.just({"audience": "Saved"}),
)
RULES = st.recursive(
    CONDITIONS,
    lambda rules: (
        st.dictionaries(
            st.sampled_from(["all", "any"]), st.lists(rules, min_size=1, max_size=3), min_size=1, max_size=1
        )
        | st.fixed_dictionaries({"not": rules})
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = load_tables(Workspace(tmp_path_factory.mktemp("rules") / "workspace", create=True), TABLES)
    save_audience(workspace, "Saved", parse_rule(SAVED_RULE))
    return workspace


@settings(max_examples=40)
@given(RULES)
def test_members_revenue_and_contactable_count_match_pandas(workspace, rule_json):
    rule, expected_ids = parse_rule(rule_json), sorted(compute_expected_members(rule_json))
    assert get_audience_members(workspace, rule).tolist() == expected_ids
    assert dump_rule(rule) == rule_json
    summary = summarize_audience(workspace, DraftNode.from_rule(rule).to_rule())
    assert summary.member_count == len(expected_ids)
    assert summary.revenue == pytest.approx(SALES.loc[SALES["customer_id"].isin(expected_ids), "amount"].sum())
    assert summary.contactable_count == CUSTOMERS.loc[CUSTOMERS.index.isin(expected_ids), "marketing_consent"].sum()
    assert "None" not in describe_audience(workspace, rule)


@pytest.mark.parametrize("order", [{}, {"order": "first"}, {"order": "last"}])
@pytest.mark.parametrize(("measure", "minimum"), [("orders", 1), ("spend", 10), ("quantity", 2)])
def test_each_measure_and_order_matches_pandas(workspace, measure, minimum, order):
    rule_json = {
        "purchases": {"where": {"brand": ["Ace"]}, "within_days": 30, "measure": measure, "min": minimum} | order
    }
    expected_ids = sorted(compute_expected_members(rule_json))
    assert 0 < len(expected_ids) < 35
    assert get_audience_members(workspace, parse_rule(rule_json)).tolist() == expected_ids
