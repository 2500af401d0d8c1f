"""The names, labels and formats of the computed customer properties. The names are stored in audience rules."""

from core.profiles.taxonomy import ASPECTS, STRATA
from core.runtime.columns import CUSTOMER_ID, EMAIL, Column

TOP_ITEM_COUNT = 3
ITEM_PROPERTIES = [f"item_{rank}" for rank in range(1, TOP_ITEM_COUNT + 1)]
IDENTIFIER_PROPERTIES = ("customer_id", "email")
MASLOW_PROPERTIES = {f"maslow_{stratum.lower()}": stratum for stratum in STRATA}
AIO_PROPERTIES = {f"aio_{aspect.lower()}": aspect for aspect in ASPECTS}

EXPORTED_COLUMNS = {
    "customer_id": CUSTOMER_ID,
    "email": EMAIL,
    "rfm_segment": Column("RFM segment", description="The segment by recency, frequency and monetary value."),
    "lifecycle_stage": Column("Lifecycle stage", description="New, Active, Overdue, Lapsed or One-time."),
    "persona": Column("Persona", description="A group of customers who buy similar things."),
    "value_12_months": Column(
        "Predicted 12-month value", "money", description="Customer lifetime value (CLV): expected spend in 12 months."
    ),
    "churn_risk": Column("Churn risk", "share", description="The probability of no purchase in the churn period."),
    "next_purchase": Column("Predicted next order date", "date"),
    **{name: Column(f"Recommended item {rank}") for rank, name in enumerate(ITEM_PROPERTIES, 1)},
    **{f"{name}_name": Column(f"Name of recommended item {rank}") for rank, name in enumerate(ITEM_PROPERTIES, 1)},
}
"""The properties in the table `customer-properties`. They take precedence over an imported attribute's name."""

PROPERTY_COLUMNS = EXPORTED_COLUMNS | {
    "may_contact": Column("May be contacted"),
    "exclusion_reason": Column("Reason not to contact"),
    "order_count": Column("Order count", "integer"),
    "total_spend": Column("Total spend", "money", description="All-time spend, after refunds."),
    "average_order_value": Column("Average order value", "money"),
    "first_order_date": Column("First order date", "date"),
    "last_order_date": Column("Last order date", "date"),
    "days_since_last_order": Column("Days since last order", "integer"),
    "rfm_recency": Column("RFM recency score", "integer", description="From 1 to 5, the most recent."),
    "rfm_frequency": Column("RFM frequency score", "integer", description="From 1 to 5, the most frequent."),
    "rfm_monetary": Column("RFM monetary score", "integer", description="From 1 to 5, the highest spend."),
    "expected_spend": Column("Predicted 90-day spend", "money"),
    "revenue_at_risk": Column("Yearly revenue at risk", "money"),
    "buy_probability": Column("Chance of ordering in 90 days", "share"),
    "intent": Column("Purchase intent", "share", description="The probability of a purchase in 7 days, from events."),
    "joined": Column("Date joined", "date"),
    **{
        name: Column(f"Maslow {stratum} score", "number", description="The share of spend on this need, from 0 to 5.")
        for name, stratum in MASLOW_PROPERTIES.items()
    },
    **{
        name: Column(f"AIO {aspect} score", "number", description="From 0 to 5, the most purchases of any customer.")
        for name, aspect in AIO_PROPERTIES.items()
    },
}
