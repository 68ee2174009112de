"""Headings, notes and tables on standard output. Stored text stays text, and nothing is ever cut to fit."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

_PROSE_WIDTH = 80
_INDENT = 2
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?![0-9])|(?<=[0-9])[.)](?= )")
_LINKS = re.compile(r"@|\\#|:(?=//|\w+:)|www(?=\.)", re.IGNORECASE)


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

    def item(self, text: str) -> None:
        self._paragraph(text, "dim", indent=2 * _INDENT)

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


class MarkdownPage(Page):
    def gap(self) -> None:
        """Every block ends with a blank line already."""

    def heading(self, text: str) -> None:
        self._block(f"### {self._escaped(text)}")

    def note(self, text: str, style: str = "dim") -> None:
        self._block(f"**{self._escaped(text)}**" if style == "bold" else self._escaped(text))

    def item(self, text: str) -> None:
        self._block(f"- {self._escaped(text)}")

    def table(self, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
        cells = [[self._escaped(cell).replace("  ", "&emsp;") for cell in row] for row in rows]
        width = len(header or cells[0])
        lines = [header or [""] * width, ["---"] + ["--:"] * (width - 1), *cells]
        self._block("\n".join(f"| {' | '.join(line)} |" for line in lines))

    def _block(self, text: str) -> None:
        self._console.file.write(text + "\n\n")

    def _escaped(self, text: str) -> str:
        # A forge finds mentions and bare links after it has read the escapes, so those get an invisible joiner.
        return _LINKS.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", self._printable(text)))
