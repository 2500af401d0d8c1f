"""The satisfaction class of each photo, its aggregates, and the evaluation of the classifiers."""

from typing import Literal

import numpy as np
import pandas as pd

from core.datasets.member_sets import select_member_rows
from core.datasets.products import get_item_names
from core.datasets.sales import get_last_date
from core.errors import InsufficientDataError
from core.faces.spec.satisfaction import SATISFACTION_MODEL, load_classifier_metrics, load_satisfaction_model
from core.faces.tables.photos import get_person_keys, get_photo_collection
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, Column, Columns
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

type Grouping = Literal["item", "store", "week", "everyone"]

RETURN_WINDOW_DAYS = 30
TOTALS_COLUMNS: Columns = {
    "people": Column("People", "integer"),
    "positive": Column("Positive", "share"),
    "neutral": Column("Neutral", "share"),
    "negative": Column("Negative", "share"),
    "advice": Column("Advice"),
}
CLASSIFIER_METRIC_COLUMNS: Columns = {
    "balanced_accuracy": Column("Balanced accuracy", "share"),
    "accuracy": Column("Accuracy", "share"),
    "sensitivity": Column("Sensitivity", "share"),
    "specificity": Column("Specificity", "share"),
}
CLASSIFIER_COLUMNS: Columns = {"classifier": Column("Classifier"), **CLASSIFIER_METRIC_COLUMNS}
DISTANCE_COLUMNS: Columns = {
    "distance": Column("Distance"),
    "length": Column("Length, with the eyes 1 apart", "number"),
}


@cached()
def get_photo_satisfaction(workspace: Workspace, model: SavedModel | None) -> pd.DataFrame:
    """Return every photo with its `satisfaction` class, `confidence` and `person` key.

    `model` is used if it beats the default classifier. A label corrected on the page overrides the prediction.
    """
    from core.faces.default_classifier import SATISFACTION_CLASSES, UNSURE, predict_default_satisfaction, select_classes

    collection = get_photo_collection(workspace)
    if model and model.evaluation.beats_baseline and len(collection.faces):
        satisfaction_model = load_satisfaction_model(model.trained_model)
        collection.validate_landmark_source(satisfaction_model.landmark_source)
        probabilities = satisfaction_model.classifier.predict_probabilities(collection.faces)
    else:
        probabilities = predict_default_satisfaction(collection.faces)
    class_names = np.array([*SATISFACTION_CLASSES, UNSURE])[select_classes(probabilities)]
    predictions = pd.DataFrame(
        {"satisfaction": class_names, "confidence": probabilities.max(axis=1).round(3)},
        collection.photos_with_faces.index,
    )
    photos = collection.table.join(predictions).astype({"satisfaction": "str"})
    return photos.assign(
        satisfaction=photos["satisfaction"].mask(photos["corrected"], photos["label"]),
        confidence=photos["confidence"].mask(photos["corrected"], 1.0),
        person=get_person_keys(photos),
    )


def get_member_photos(workspace: Workspace, model: SavedModel | None, member_set: str | None) -> pd.DataFrame:
    """Return the rows of `get_photo_satisfaction` in `member_set`. Raises `InsufficientDataError` if it has none."""
    photos = select_member_rows(get_photo_satisfaction(workspace, model), member_set)
    if member_set and photos.empty:
        raise InsufficientDataError("No photo names a member of this audience. Clear the audience in the sidebar.")
    return photos


@cached()
def get_satisfaction_totals(
    workspace: Workspace, model: SavedModel | None, grouping: Grouping, member_set: str | None = None
) -> pd.DataFrame:
    """Return the predictions of `model` aggregated by `grouping`. The group key is in the column `group`."""
    from core.faces.satisfaction_statistics import aggregate_satisfaction

    photos = get_member_photos(workspace, model, member_set)
    match grouping:
        case "week":
            group_keys = photos["date"].dt.to_period("W").dt.start_time
        case "everyone":
            group_keys = pd.Series(grouping, photos.index)
        case _:
            group_keys = photos[grouping]
    totals = aggregate_satisfaction(photos.assign(group=group_keys), "group")
    if grouping == "item":
        totals["group"] = get_item_names(workspace, totals["group"])
    return totals


@cached()
def get_return_visits(
    workspace: Workspace, model: SavedModel | None, member_set: str | None = None
) -> tuple[pd.DataFrame, str]:
    """Return `satisfaction` and `came_back` for each photographed buyer, and a phrase that defines `came_back`.

    Raises `InsufficientDataError` unless there are both negative and other buyers.
    """
    from core.faces.default_classifier import SATISFACTION_CLASSES

    photos, last_date = get_member_photos(workspace, model, member_set), get_last_date(workspace)
    photos = photos[photos["satisfaction"].isin(SATISFACTION_CLASSES)].dropna(subset="customer_id")
    if has_dates := bool(photos["date"].notna().any()):
        photos = photos[photos["date"].dt.normalize() <= last_date - pd.Timedelta(days=RETURN_WINDOW_DAYS)]
        return_sql = f"bool_or(transactions.date::DATE - latest_photos.date::DATE BETWEEN 1 AND {RETURN_WINDOW_DAYS})"
        return_definition = f"bought again within {RETURN_WINDOW_DAYS} days"
    else:
        return_sql = "count(DISTINCT transactions.date::DATE) > 1"
        return_definition = "have bought on more than one day"
    latest_photos = photos.sort_values(["date", "id"]).drop_duplicates("customer_id", keep="last")
    buyers = workspace.query(
        f"""SELECT satisfaction, {return_sql} AS came_back
        FROM latest_photos JOIN transactions USING (customer_id) WHERE amount > 0 GROUP BY customer_id, satisfaction""",
        latest_photos=latest_photos[["customer_id", "satisfaction", "date"]],
    )
    is_negative = buyers["satisfaction"] == "negative"
    if is_negative.all() or not is_negative.any():
        raise InsufficientDataError(
            "This needs photos of both unhappy and other customers who are in your sales"
            + (f", taken at least {RETURN_WINDOW_DAYS} days before the last sale." if has_dates else ".")
        )
    return buyers, return_definition


def get_landmark_distances(workspace: Workspace, face_index: int) -> pd.DataFrame:
    """Return the satisfaction paper's 18 distances for the face at `face_index`, with `DISTANCE_COLUMNS`."""
    from core.faces import geometry

    lengths = geometry.compute_paper_distances(get_photo_collection(workspace).faces.points[[face_index]])[0]
    return pd.DataFrame({"distance": list(geometry.PAPER_DISTANCES), "length": lengths.round(2)})


def build_classifier_table(model: SavedModel) -> pd.DataFrame:
    """Return one row with `CLASSIFIER_COLUMNS` for each classifier that `model` compared."""
    return pd.DataFrame(
        {"classifier": metrics.name} | {name: getattr(metrics, name) for name in CLASSIFIER_METRIC_COLUMNS}
        for metrics in load_classifier_metrics(model.trained_model)
    )


def get_satisfaction_table(
    workspace: Workspace, model: SavedModel | None, member_set: str | None = None
) -> pd.DataFrame:
    """Return the result of `get_member_photos` for `model`, with only the exported columns."""
    return get_member_photos(workspace, model, member_set)[list(SATISFACTION_TABLE.columns)]


def _compute_satisfaction_table(request: TableRequest[TableParameters]) -> pd.DataFrame:
    """A stale model is retrained, but a first one is trained only by `tillsight train` or on the page."""
    return get_satisfaction_table(request.workspace, request.get_model() if request.find_model() else None)


SATISFACTION_TABLE = TableSpec(
    name="satisfaction",
    description="The expression in each photo. It needs no training, and uses a model of your labels if there is one.",
    parameters=TableParameters,
    compute=_compute_satisfaction_table,
    columns={
        "photo": Column("Photo", privacy="hidden"),
        "customer_id": CUSTOMER_ID,
        "satisfaction": Column("Satisfaction"),
        "confidence": Column("Confidence", "share"),
        "problem": Column("Problem"),
        "item": ITEM,
        "store": Column("Store"),
        "date": Column("Date", "date"),
        "label": Column("Label"),
    },
    model=SATISFACTION_MODEL,
)
TABLES = (SATISFACTION_TABLE,)
