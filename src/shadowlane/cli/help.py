"""How `--help` is laid out. A command's docstring is a summary, then any details, and then `Example:` with one line."""

import re
from itertools import groupby
from typing import Any

from typer.core import TyperCommand, TyperGroup


class Commands(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, commands in groupby(self.commands.items(), lambda each: vars(each[1])["rich_help_panel"]):
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), paragraphs(command)[0]) for name, command in commands])


class Command(TyperCommand):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        *description, example = paragraphs(self)
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text("\n\n".join(description))
        with formatter.section("Example"):
            formatter.write(f"  {_folded(example.removeprefix('Example: '), formatter.width - 4)}\n")

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            if rows := [row(each, ctx) for each in self.params if each.param_type_name == kind]:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(rows, col_max=24)


def paragraphs(command: Any) -> list[str]:
    return [" ".join(each.split()) for each in command.help.split("\n\n")]


def row(parameter: Any, context: Any) -> tuple[str, str]:
    """A parameter's name and meaning, with Typer's notation for types and ranges put in words."""
    name, meaning = parameter.get_help_record(context)
    meaning = re.sub(r"(\d+)<=x<=", r"\1 to ", meaning).replace("x>=", "at least ").replace("  [", " [")
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    return name.replace("<", "").replace(">", ""), meaning


def _folded(command: str, width: int) -> str:
    """A long command breaks only before an option, and can still be pasted into a shell."""
    lines, *options = re.split(r" (?=--)", command)
    for option in options:
        fits = len(lines.rpartition("\n")[2]) + len(option) < width
        lines += f" {option}" if fits else f" \\\n    {option}"
    return lines
