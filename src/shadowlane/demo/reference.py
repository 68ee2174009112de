"""Passages and questions from the language reference that ships with Python."""

import re
from collections.abc import Iterator
from pydoc_data.topics import topics

PARAGRAPHS = 3

_HEADING = re.compile(r"(\S.*)\n[*=~^\"-]{3,}")
_SIGNATURE = re.compile(r"^(?:class |static |classmethod )?(\w+\.\w+)\(.*\)$", re.MULTILINE)
_PROSE = re.compile(r'([A-Z][a-z]*|"\w+" [a-z]+) .{15,}[.:]')
_NOTE = re.compile(r"(New|Added|Changed|Deprecated) (in|since) version|See also")


def passages_and_questions() -> tuple[list[str], list[str]]:
    """For each section and each method: a passage of its title and opening paragraphs, and a question about it."""
    entries: dict[str, list[str]] = {}
    for name in sorted(topics):
        for title, question, paragraph in _paragraphs(topics[name]):
            lines = entries.setdefault(question, [title])
            # Many sections appear under several topics.
            if paragraph not in lines and len(lines) <= PARAGRAPHS:
                lines.append(paragraph)
    return ["\n".join(lines) for lines in entries.values()], list(entries)


def _paragraphs(topic: str) -> Iterator[tuple[str, str, str]]:
    section = entry = None
    for block in re.split(r"\n\n+", topic.rstrip()):
        paragraph = " ".join(block.split())
        if heading := _HEADING.fullmatch(block):
            title = re.sub(r"^The ", "the ", re.sub(r"\*(\w+)\*", r"\1", heading[1]))
            section = entry = title, f"What should I know about {title}?"
        elif names := _SIGNATURE.findall(block):
            entry = ", ".join(dict.fromkeys(names)), f"What does {names[0]}() do?"
        elif not block.startswith(" "):
            # What a method's entry says is indented under its signature.
            entry = section
        if entry and not heading and _PROSE.fullmatch(paragraph) and not _NOTE.match(paragraph):
            yield *entry, paragraph
