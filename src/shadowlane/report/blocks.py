"""The blocks that a report is a list of. The terminal, Markdown and HTML all draw these, and know no measure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Literal, NamedTuple

Link = Mapping[str, object]  # A filter of the ui's list of pairs, as the parameters of its URL.


class Cell(NamedTuple):
    """A figure or a name, with what HTML adds to it. Where there is nothing to add, a string will do."""

    text: str
    link: Link | None = None  # The pairs behind the figure.
    detail: str = ""  # Follows the text, in smaller type.
    bar: float | None = None  # A share, drawn as a bar.
    badge: str | None = None  # A risk class or a verdict, drawn in its colour.

    def __str__(self) -> str:
        return f"{self.text} {self.detail}" if self.detail else self.text


class Heading(NamedTuple):
    text: str


class Note(NamedTuple):
    """A paragraph. One that is not `printed` explains or restates what HTML draws, and the text formats skip it."""

    text: str | Sequence[str | Cell]
    style: Literal["remark", "plain", "title", "item", "warning", "command"] = "remark"
    printed: bool = True


class Table(NamedTuple):
    """A column of labels, then columns of figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    printed_columns: int | None = None  # Any further ones follow from other figures, and only HTML has room for them.
    open_rows: int | None = None  # Put the worst first. HTML folds any further ones away, and text needs `--all`.


class Plot(NamedTuple):
    """A picture, which only HTML draws. Any figures that no other block has are in `text`, which every format has."""

    kind: Literal["funnel", "intervals", "narrowing", "histograms", "series", "slice_choice", "worst_pairs"]
    data: object = None
    text: Sequence["Block"] = ()


class Gap:
    """A blank line in the terminal, which puts one before each heading, title and table by itself."""


class Topic(Enum):
    """The title of each card of the HTML, in the order of the page."""

    FUNNEL = "From requests to pairs"
    SCORES = "Scores: candidate minus primary"
    CAUSES = "What happened where the two differ"
    RISKS = "Risk classes"
    RATES = "Rates"
    NARROWING = "The interval as pairs came in"
    FIELDS = "Fields of the output"
    RUNS = "Latency and spend"
    TRIALS = "Trials"
    LABELS = "Blind review"
    OUTCOMES = "Outcomes"
    SLICES = "Slices"
    TOOLS = "Tool calls"
    WORST_PAIRS = "The worst pairs"


class Group(NamedTuple):
    """Blocks that belong together: those on one topic, or those of one comparison or slice."""

    blocks: Sequence["Block"]
    topic: Topic | None = None
    where: Link = {}  # Narrows every link inside to the pairs of this comparison or slice.
    folded: bool = False  # HTML shows only its first block, a heading, until it is opened.


class Detail(NamedTuple):
    """Blocks that the text formats have only with `--all`. Without it, they have `brief` in their place."""

    blocks: Sequence["Block"]
    brief: Sequence["Block"] = ()


Block = Heading | Note | Table | Plot | Gap | Group | Detail


def shortened(blocks: Iterable[Block]) -> Iterator[Block]:
    """What the text formats have without `--all`."""
    for block in blocks:
        match block:
            case Detail():
                yield from shortened(block.brief)
            case Group():
                yield from shortened(block.blocks)
            case Plot():
                yield from shortened(block.text)
            # The line that counts the others would take the room of one more row.
            case Table(_, rows, columns, int(most)) if columns != 0 and len(rows) > most + 1:
                yield block._replace(rows=rows[:most])
                yield Note(f"--all shows {len(rows) - most:,} more.")
            case _:
                yield block


def printed(blocks: Iterable[Block]) -> Iterator[Heading | Note | Table | Gap]:
    """The blocks as the text formats have them: one after another, with a plain string for each note and cell."""
    for block in blocks:
        match block:
            case Group() | Detail():
                yield from printed(block.blocks)
            case Plot():
                yield from printed(block.text)
            case Note() if block.printed:
                yield block._replace(text="".join(map(str, block.text)))
            case Table(header, rows, columns) if columns != 0:
                yield Table(header[:columns], [[str(cell) for cell in row[:columns]] for row in rows])
            case Heading() | Gap():
                yield block
