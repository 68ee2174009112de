"""The report as data. Its JSON form is the output of `report --format json`."""

from shadowlane.analysis.results import Comparison, Uncovered
from shadowlane.analysis.window import WindowUsed
from shadowlane.ledger import Ledger
from shadowlane.record import Frozen

FORMAT = 1


class ReportWarning(Frozen, frozen=True):
    """A reason to doubt the figures. `code` says which kind, and `text` is for people."""

    code: str
    text: str


class Report(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    experiment: str
    window: WindowUsed | None = None
    ledger: Ledger
    uncovered: list[Uncovered]
    ignored: list[str] = []  # The paths that outputs are compared without.
    warnings: list[ReportWarning] = []
    comparisons: list[Comparison]
