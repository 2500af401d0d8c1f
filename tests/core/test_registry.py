"""The registry lists every table, model and report section."""

import re

from core.paths import PROJECT_DIRECTORY
from core.registry import MODELS, REPORT_CHAPTERS, TABLE_MODULES, get_model_specs, iterate_table_specs


def find_definitions(pattern):
    """Return the module name for each line of `core` that starts with `pattern`."""
    return [
        ".".join(path.relative_to(PROJECT_DIRECTORY).with_suffix("").parts).removesuffix(".__init__")
        for path in (PROJECT_DIRECTORY / "core").rglob("*.py")
        for _ in re.finditer(f"^{pattern}", path.read_text(encoding="utf-8"), re.MULTILINE)
    ]


def test_every_tables_module_is_registered():
    assert sorted(find_definitions(r"TABLES\b")) == sorted(TABLE_MODULES)


def test_every_table_spec_is_listed_once():
    names = [spec.name for spec in iterate_table_specs()]
    assert len(set(names)) == len(names) == len(find_definitions(r"\w+(: .+)? = TableSpec\b"))


def test_every_model_spec_is_registered_by_name():
    assert [spec.name for spec in get_model_specs().values()] == list(MODELS)
    assert len(find_definitions(r"\w+(: .+)? = ModelSpec\(")) == len(MODELS)


def test_report_sections_resolve():
    assert all(callable(builder) for chapter in REPORT_CHAPTERS.values() for builder in chapter.get_builders())
