"""The names and options of the commands, which are a public interface."""

import re

import pytest

from core.paths import PROJECT_DIRECTORY

COMMAND_OPTIONS = {
    "import": "map date-order year decimal spending discounts margins currency rate event restore-consent encoding "
    "shared-ids account amount-unit consent purpose keep-days landmarks",
    "imports": "",
    "undo": "",
    "non-products": "add remove",
    "train": "device seed days set",
    "verify": "",
    "audience": "rule",
    "compose": "offer audience product on set opted-in dry-run",
    "launch": "on",
    "report": "output",
    "customer": "output",
    "erase": "from-file",
    "rollup": "engine by map staging",
    "prepare": "",
    "backup": "output",
    "restore": "",
}


def parse_option_names(help_text):
    return set(re.findall(r"^  --([\w-]+)", help_text, re.MULTILINE))


@pytest.mark.parametrize("command", COMMAND_OPTIONS)
def test_command_options(run_cli, command):
    expected_names = {"workspace", "help", *COMMAND_OPTIONS[command].split()}
    assert parse_option_names(run_cli(command, "--help").stdout) == expected_names


def test_every_command_is_listed_and_documented(run_cli):
    options_text, commands_text = run_cli("--help").stdout.split("Commands:")
    assert parse_option_names(options_text) == {"workspace", "port", "host", "public-demo", "help"}
    commands = re.findall(r"^  (\S+)", commands_text, re.MULTILINE)
    assert commands == [*COMMAND_OPTIONS, "export", "refresh"]
    manual = (PROJECT_DIRECTORY / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert [command for command in commands if not re.search(rf"`tillsight {command}\b", manual)] == []
