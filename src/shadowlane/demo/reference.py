"""Passages and questions from the language reference that ships with Python."""

import re
from collections.abc import Iterator, Sequence
from pydoc_data.topics import topics

PARAGRAPHS = 3
MESSAGES = 480

_GREETINGS = ["Hello!", "Good morning.", "Hi everyone,", "Dear colleagues,", "Hey folks."]
_STORIES = [
    "My teacher gave us homework yesterday, due tomorrow, yet nobody among my friends understood her slides.",
    "Our team inherited an ancient billing tool whose author retired years ago, leaving us hardly anything written.",
    "Sorry, complete beginner here, studying alone during lunch breaks after twenty years spent selling furniture.",
    "We were arguing over coffee today, couldn't agree, so somebody suggested asking you lovely people instead.",
]
_CLOSINGS = [
    "Honestly, three tutorials plus countless videos left me more puzzled than ever, hence my plea.",
    "Apologies if somebody already asked, but searching old threads got me absolutely nowhere tonight.",
    "Thanks a lot, really, since my boss wants news by Friday and my colleague went away on holiday.",
]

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


def messages(questions: Sequence[str]) -> list[tuple[str, int]]:
    """Made-up traffic, each message with the place of its question. Half have a typing error, and a sixth are long."""
    found = []
    for number in range(MESSAGES):
        entry = number * len(questions) // MESSAGES
        message, turn = questions[entry], number // 6
        if number % 2:
            message = _misspelt(message)
        elif number % 6 == 0:
            message = " ".join([*(each[turn % len(each)] for each in (_GREETINGS, _STORIES, _CLOSINGS)), message])
        found.append((message, entry))
    return found


def _misspelt(question: str) -> str:
    """Each word of its subject loses its middle letter, unless it is short."""
    opening, subject = re.split(r"(?<=does |bout )", question, maxsplit=1)
    return opening + re.sub(r"\w{5,}", lambda word: word[0][: (at := len(word[0]) // 2)] + word[0][at + 1 :], subject)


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
