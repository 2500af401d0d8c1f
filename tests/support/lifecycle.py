"""The RFM segments that are consistent with each lifecycle stage."""

SEGMENTS_BY_STAGE = {
    "New": {"First-time buyers"},
    "Active": {"Champions", "Loyal", "Promising"},
    "Overdue": {"Valuable but slipping", "Cooling off"},
    "Lapsed": {"Valuable but slipping", "Cooling off", "Drifting away", "Dormant"},
    "One-time": {"Cooling off", "Drifting away", "Dormant"},
}


def list_consistency_flags(stages, segments):
    """Return whether each of `segments` is consistent with the stage at the same index of `stages`."""
    return [segment in SEGMENTS_BY_STAGE.get(stage, ()) for stage, segment in zip(stages, segments, strict=True)]
