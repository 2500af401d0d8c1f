"""Building a table's export command from its `TableSpec`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from core.cli.options import WorkspaceOption, parse_key_numbers, parse_key_values
from core.errors import UserError
from core.registry import find_table_spec, iterate_table_specs
from core.runtime.table_spec import OptionName, TableSpec

type TableWriter = Callable[[TableSpec[Any], Any, Path | None, Path, str | None], None]
"""Takes the spec, its parameters, the workspace directory, the output path and the name of the audience."""

OutputOption = Annotated[Path, typer.Option("--output", metavar="FILE", description="Ends in .csv, .xlsx or .parquet.")]
AUDIENCE_DESCRIPTION = "Narrow the table to the members of this saved audience."
AudienceOption = Annotated[str | None, typer.Option("--audience", metavar="NAME", description=AUDIENCE_DESCRIPTION)]


def run_table_command(arguments: list[str], write_table: TableWriter, command_name: str = "tillsight export") -> None:
    """Parse `arguments`, a table's name and then its options, and call `write_table`. Without a name, list all."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(description="Write a result table to a file.", no_args_is_help=True, subcommand_metavar="TABLE")(
        lambda: None
    )
    has_table_name = bool(arguments) and not arguments[0].startswith("-")
    for spec in [find_table_spec(arguments[0])] if has_table_name else iterate_table_specs():
        app.command(spec.name, description=spec.description)(_build_command(spec, write_table))
    app(arguments, prog_name=command_name)


def get_option_name(field_name: str, field: FieldInfo) -> str:
    """Return the command-line option of a parameter, such as `--new-only` for `new_only`."""
    names = [metadata.name for metadata in field.metadata if isinstance(metadata, OptionName)]
    return names[0] if names else f"--{field_name.replace('_', '-')}"


def get_option_type(annotation: Any) -> Any:
    """Return `annotation` with its `type` aliases resolved, which Typer requires."""
    if isinstance(annotation, TypeAliasType):
        return get_option_type(annotation.__value__)
    if get_origin(annotation) is Union:
        return Union[*map(get_option_type, get_args(annotation))]
    return annotation


def get_option_bounds(field: FieldInfo) -> tuple[Any, Any]:
    """Return the inclusive minimum and maximum of a parameter. Each is None if the field has no such bound."""
    minimum, maximum = (
        next((getattr(metadata, bound) for metadata in field.metadata if hasattr(metadata, bound)), None)
        for bound in ("ge", "le")
    )
    return minimum, maximum


def _build_command(spec: TableSpec[Any], write_table: TableWriter) -> Callable[..., None]:
    fields: dict[str, FieldInfo] = spec.parameters.model_fields

    def run_command(*, output: OutputOption, workspace: WorkspaceOption = None, **options: Any) -> None:
        audience_name = options["audience"] if spec.has_audience_option else None
        values = {name: _parse_option(name, field, options[name]) for name, field in fields.items()}
        write_table(spec, _create_parameters(spec, values), workspace, output, audience_name)

    *shared_parameters, _ = inspect.signature(run_command).parameters.values()
    parameters = shared_parameters + [_build_parameter(name, field) for name, field in fields.items()]
    if spec.has_audience_option:
        parameters.append(
            inspect.Parameter("audience", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=AudienceOption)
        )
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _create_parameters(spec: TableSpec[Any], values: dict[str, Any]) -> Any:
    """Raises `UserError` for a constraint that Typer does not check, such as an exclusive bound or a validator."""
    try:
        return spec.parameters(**values)
    except ValidationError as error:
        details = error.errors()[0]
        subject = f"options for {spec.name}"
        if details["loc"]:
            name = str(details["loc"][0])
            subject = f"value {details['input']} for {get_option_name(name, spec.parameters.model_fields[name])}"
        raise UserError(f"Invalid {subject}. {details['msg']}.") from error


def _build_parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """A dictionary is a repeated NAME=VALUE option. A flag that defaults to True also gets a `--no-` form."""
    option_name, annotation, metavar = get_option_name(name, field), get_option_type(field.annotation), None
    default = inspect.Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
    if get_origin(annotation) is dict:
        annotation, default = list[str] | None, None
        metavar = "NAME=NUMBER" if _has_number_values(field) else "NAME=VALUE"
    elif default is True:
        option_name += f"/--no-{option_name.removeprefix('--')}"
    minimum, maximum = get_option_bounds(field)
    option = typer.Option(option_name, description=field.description, metavar=metavar, ge=minimum, le=maximum)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, option]
    )


def _parse_option(name: str, field: FieldInfo, value: Any) -> Any:
    if get_origin(get_option_type(field.annotation)) is not dict:
        return value
    option_name = get_option_name(name, field)
    if _has_number_values(field):
        return parse_key_numbers(value, option_name)
    return parse_key_values(value, option_name, "NAME=VALUE")


def _has_number_values(field: FieldInfo) -> bool:
    return get_args(get_option_type(field.annotation))[1] is float
