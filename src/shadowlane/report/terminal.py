"""Blocks as text on standard output. Stored text stays text, and nothing is ever cut to fit."""

import shutil
import textwrap
from collections.abc import Iterable

import rich.table
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from shadowlane.report.blocks import Block, Gap, Heading, Note, Table, printed
from shadowlane.report.format import printable

_PROSE_WIDTH = 80
_INDENT = 2
_NOTE_STYLES = {"remark": "dim", "plain": "", "title": "bold", "item": "dim", "warning": "yellow"}


def print_text(blocks: Iterable[Block]) -> None:
    # Rich shrinks cells to fit its console. On one this wide, a long row is left for the terminal to wrap.
    console = Console(width=100_000, height=25, highlight=False)
    after_title = False
    for position, block in enumerate(printed(blocks)):
        is_title = isinstance(block, Heading) or (isinstance(block, Note) and block.style == "title")
        if position and (is_title or isinstance(block, Gap) or (isinstance(block, Table) and not after_title)):
            console.line()
        after_title = is_title
        match block:
            case Heading(text):
                _paragraph(console, text, "bold cyan", indent=0)
            case Note(text, "command"):  # On one line, so that it can be copied.
                console.print(Text(" " * 2 * _INDENT + printable(str(text)), "bold"), soft_wrap=True)
            case Note(text, style):
                _paragraph(console, str(text), _NOTE_STYLES[style], indent=2 * _INDENT if style == "item" else _INDENT)
            case Table():
                console.print(Padding.indent(_table(block), _INDENT))


def _paragraph(console: Console, text: str, style: str, indent: int) -> None:
    width = max(1, min(_PROSE_WIDTH, shutil.get_terminal_size().columns) - indent)
    for line in textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False):
        console.print(Text(" " * indent + line, style), soft_wrap=True)


def _table(block: Table) -> rich.table.Table:
    table = rich.table.Table(box=None, pad_edge=False, show_header=any(block.header))
    for position, title in enumerate(block.header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in block.rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    return table
