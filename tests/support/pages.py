"""Helpers for page tests."""


def open_all_tabs(open_page, name, workspace):
    """Return one run of the page `name` per tab, after asserting that none shows an error."""
    first_run = open_page(name, workspace)
    runs = [first_run] + [open_page(name, workspace, **{f"{name}_tab": tab.label}) for tab in first_run.tabs[1:]]
    assert not any(run.error for run in runs)
    return runs


def get_page_text(page):
    element_types = ("markdown", "header", "subheader", "caption", "metric")
    return " ".join(str(element.value) for element_type in element_types for element in getattr(page, element_type))
