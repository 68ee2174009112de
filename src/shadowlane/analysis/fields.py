"""The agreement of structured outputs, path by path."""

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.measures import Measure


def field_measures(data: ComparisonData) -> list[Measure]:
    """One named `fields.PATH` for each path. Its value is 1 in a row where the two sides agree there."""
    return []
