"""Headings, notes and tables on standard output. Stored text stays text, and nothing is ever cut to fit."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

_PROSE_WIDTH = 80
_INDENT = 2


class Page:
    def __init__(self) -> None:
        # Rich shrinks cells to fit its console. On one this wide, a long row is left for the terminal to wrap.
        self._console = Console(width=100_000, height=25, highlight=False)
        self._width = min(_PROSE_WIDTH, shutil.get_terminal_size().columns)

    def gap(self) -> None:
        self._console.line()

    def heading(self, text: str) -> None:
        self._paragraph(text, "bold cyan", indent=0)

    def note(self, text: str, style: str = "dim") -> None:
        self._paragraph(text, style, indent=_INDENT)

    def table(self, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
        """A column of labels, then columns of figures."""
        cells = [[Text(self._printable(cell)) for cell in row] for row in rows]
        columns = [
            Column(title, justify="right" if position else "left", overflow="fold")
            for position, title in enumerate(header or [""] * len(cells[0]))
        ]
        table = Table(*columns, box=None, pad_edge=False, show_header=bool(header))
        for row in cells:
            table.add_row(*row)
        self._console.print(Padding.indent(table, _INDENT))

    def _paragraph(self, text: str, style: str, indent: int) -> None:
        width = max(1, self._width - indent)
        for line in textwrap.wrap(self._printable(text), width, break_long_words=False, break_on_hyphens=False):
            self._console.print(Text(" " * indent + line, style), soft_wrap=True)

    def _printable(self, text: str) -> str:
        """Control characters, and those that the output cannot encode, are spelt out."""
        visible = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
        return visible.encode(self._console.encoding, "backslashreplace").decode(self._console.encoding)
