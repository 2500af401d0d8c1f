"""Generating docs/tables.md from the table specs: `python -m core.cli.table_reference`."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from core.cli.table_commands import AUDIENCE_DESCRIPTION, get_option_bounds, get_option_name, get_option_type
from core.paths import PROJECT_DIRECTORY
from core.registry import iterate_table_specs
from core.runtime.table_spec import TableSpec

REFERENCE_PATH = PROJECT_DIRECTORY / "docs" / "tables.md"
INTRODUCTION = """# Tables

`tillsight export TABLE --output FILE` writes each of these tables; see [Command line](command-line.md).
A column in brackets is present only for some data or options. `make docs` generates this page from the code.
A table whose `customer_id` holds emails or phones also has `may_contact` and `exclusion_reason`.
"""


def render_table_reference() -> str:
    """Return the Markdown reference of every table's options and columns."""
    return "\n".join([INTRODUCTION, *map(_render_spec, iterate_table_specs())])


def _render_spec(spec: TableSpec[Any]) -> str:
    columns = [f"[`{name}`]" if column.is_optional else f"`{name}`" for name, column in spec.columns.items()]
    columns += [f"and {spec.other_columns.label}"] if spec.other_columns else []
    lines = [f"## {spec.name}", "", spec.description + (f" Model: `{spec.model.name}`." if spec.model else ""), ""]
    lines += [_render_option(name, field) for name, field in spec.parameters.model_fields.items()]
    lines += [f"- `--audience`: {AUDIENCE_DESCRIPTION}"] if spec.has_audience_option else []
    return "\n".join([*lines, f"- Columns: {', '.join(columns)}", ""])


def _render_option(name: str, field: FieldInfo) -> str:
    option_name = get_option_name(name, field)
    if field.default is True:
        option_name = f"--no-{option_name.removeprefix('--')}"
    elif choices := _list_choices(get_option_type(field.annotation)):
        option_name += f" {'|'.join(choices)}"
    sentences = [field.description] if field.description else []
    if field.is_required():
        sentences.append("Required.")
    elif (default := field.get_default(call_default_factory=True)) and default is not True:
        sentences.append(f"Default: {default}.")
    minimum, maximum = get_option_bounds(field)
    bounds = {"Minimum": minimum, "Maximum": maximum}
    sentences += [f"{label}: {bound}." for label, bound in bounds.items() if bound is not None]
    return f"- `{option_name}`: {' '.join(sentences)}"


def _list_choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _list_choices(argument)]


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_table_reference(), encoding="utf-8")
