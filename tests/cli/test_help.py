"""`--help`, as a newcomer reads it at 80 columns."""

import re
import shlex
from importlib import metadata

import pytest

from shadowlane.cli import app
from tests.commands import built_once

NAMES = [each.name for each in app.registered_commands]


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_the_top_level_says_where_to_begin_and_gives_each_command_one_whole_line(run):
    printed = run("--help").stdout
    assert "Begin with `shadowlane demo`" in printed
    assert "Get started:\n  demo " in printed
    assert re.findall(r"^  (\w+)  +[A-Z].*\w\.$", printed, re.MULTILINE) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_commands_help_fits_and_has_an_example_that_it_accepts(run, name):
    printed = run(name, "--help").stdout
    assert max(map(len, printed.splitlines())) <= 80
    assert not re.search(r"<str>|x[<>]=|\[\[", printed)
    example = printed.partition("Example:\n")[2].partition("\n\n")[0]
    words = shlex.split(example.replace("\\\n", "").partition(" > ")[0])
    assert words[:2] == ["shadowlane", name]
    context = built_once(app).commands[name].make_context(name, words[2:])  # It raises for a wrong option or value.
    assert context.args == []


def test_version_prints_the_installed_version_and_the_help_names_it(run):
    assert run("--version").stdout == f"shadowlane {metadata.version('shadowlane')}\n"
    assert "`shadowlane --version`" in " ".join(run("--help").stdout.split())


def test_rerun_says_what_a_model_needs_beside_its_name(run):
    meaning = (
        re.sub(r"\s", "", run("rerun", "--help").stdout).partition("--candidate-modelNAME")[2].partition("Default")[0]
    )
    assert "--candidate-url" in meaning
    assert "--candidate-key-env" in meaning
