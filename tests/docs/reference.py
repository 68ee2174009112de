"""Writes docs/reference/commands.md from the Typer app: `.venv/bin/python -m tests.docs.reference`."""

import re

import typer

from shadowlane.cli import app
from shadowlane.cli.help import paragraphs, row
from tests.docs.pages import ROOT

PATH = ROOT / "docs/reference/commands.md"
HEAD = """\
<!-- Generated from the help texts by `.venv/bin/python -m tests.docs.reference`. -->
# Commands

Data goes to standard output, and messages to standard error. Exit status 2 means bad input or usage, and a closed pipe
gives a quiet 1. On Ctrl-C, `proxy`, `worker` and `ui` stop cleanly with 0, and the others exit with 130.

`shadowlane COMMAND --help` prints the same as this page, and `shadowlane --version` the installed version.
`MODULE:NAME` names a Python object, as in `app.rag:answer`. Many commands share these options:
"""
SHARED = ("store", "config")


def rows(command):
    context = typer.Context(command)
    return {each.name: row(each, context) for each in command.params}


def table(records):
    cells = [[re.sub(r"\s+", " ", cell).replace("|", "\\|") for cell in record] for record in records]
    lines = [f"| `{name.replace(' / ', '`, `')}` | {meaning.replace('<', '&lt;')} |\n" for name, meaning in cells]
    return "".join(["| Argument or option | Meaning |\n|---|---|\n", *lines]) if lines else ""


def generated():
    commands = typer.main.get_command(app).commands
    shared = {name: rows(commands["report"])[name] for name in SHARED}
    parts, group = [HEAD, table(shared.values())], None
    for name, command in commands.items():
        if group != command.rich_help_panel:
            parts.append(f"## {(group := command.rich_help_panel)}\n")
        its, (*description, example) = rows(command), paragraphs(command)
        same = [key for key in shared if its.get(key) == shared[key]]
        takes = f" It takes {' and '.join(f'`--{key}`' for key in same)}." if same else ""
        summary = " ".join(description).replace("<", "&lt;")
        parts.append(f"### `{name}`\n\n{summary}{takes}\n\nExample: `{example.removeprefix('Example: ')}`\n")
        parts.append(table(each for key, each in its.items() if key not in same))
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PATH.write_text(generated(), encoding="utf-8")
