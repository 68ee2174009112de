"""Blocks as Markdown on standard output. Stored text never becomes markup, a mention or a link."""

import re
from collections.abc import Iterable

from shadowlane.report.blocks import Block, Heading, Note, Table, printed
from shadowlane.report.format import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?![0-9])|(?<=[0-9])[.)](?= )")
_LINKS = re.compile(r"@|\\#|:(?=//|\w+:)|www(?=\.)", re.IGNORECASE)
_NOTE_FORMS = {"title": "**{}**", "item": "- {}"}


def print_markdown(blocks: Iterable[Block]) -> None:
    for block in printed(blocks):
        match block:
            case Heading(text):
                print(f"### {_escaped(text)}\n")
            case Note(text, "command"):  # One line that starts with a word cannot close the fence.
                print(f"```sh\n{printable(str(text))}\n```\n")
            case Note(text, style):
                print(_NOTE_FORMS.get(style, "{}").format(_escaped(str(text))), end="\n\n")
            case Table(header, rows):
                cells = [[_escaped(str(cell)).replace("  ", "&emsp;") for cell in row] for row in rows]
                for line in [header, ["---"] + ["--:"] * (len(header) - 1), *cells]:
                    print(f"| {' | '.join(line)} |")
                print()


def _escaped(text: str) -> str:
    # A forge finds mentions and bare links after it has read the escapes, so those get an invisible joiner.
    return _LINKS.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", printable(text)))
