"""The page of a list of pairs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.web import list_words as words
from shadowlane.web.answers import brief
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.listing import PAGE, entries
from shadowlane.web.ordering import COLUMNS, OrderedList, usual_order
from shadowlane.web.rendering import render
from shadowlane.web.sides import as_question

_SHOWN_METRICS = 4
_DIFFERENCES = ("differing", "changed_output_rate", "changed_contexts_rate", "failure_rate.candidate")
_DIFFERENCES_FILTERS = ("only", "risk_class", "cause", "field", "differs")


class Option(NamedTuple):
    """A line of a menu."""

    text: str
    query: dict[str, Any]


def list_page(cached: CachedExperiment, columns: FilterColumns, fields: Mapping[str, str]) -> bytes:
    found = OrderedList(cached, columns, wanted := ListQuery.of(fields))
    start, scores = found.start(fields), [f"{name}.delta" for name in columns.metrics[:_SHOWN_METRICS]]
    asked = dict.fromkeys([*scores, wanted.measure or "", wanted.sort or ""])
    measures = [name for name in asked if name in columns.measures]
    following = len(found.records) > start + PAGE and not found.provisional
    others = columns.subset("other_answers").records
    return render(
        "pairs",
        live=True,
        at=cached.link(columns),
        cached=cached,
        columns=columns,
        wanted=wanted,
        found=found,
        start=start,
        rows=list(entries(found, found.records[start : start + PAGE], measures)),
        measures=measures,
        previous=found.cursor(start - PAGE) if start else None,
        following=found.cursor(start + PAGE) if following else None,
        # The page asks for itself again while what it shows may change, or if the user wants the whole count.
        reading=not found.complete and (not following or "count" in fields),
        here={name: fields.get(name) for name in ("before", "beyond")},
        other_answers=np.count_nonzero(others[found.records] if wanted.text else others & found.selection.chosen),
        sortings={name: _sorted_by(found, name) for name in (*COLUMNS, *measures)},
        differences=dict(_differences(found)),
        tags=_tags(columns),
        window=wanted.window,
        words=words,
        brief=brief,
        as_question=as_question,
    )


def _sorted_by(found: OrderedList, name: str) -> dict[str, Any]:
    """Where a column's heading leads: to its usual order, or from there to the other."""
    usual = usual_order(found.columns, name)
    turned = {"asc": "desc", "desc": "asc"}[usual] if (found.sort, found.order) == (name, usual) else None
    return found.wanted.query | {"sort": name, "order": turned}


def _differences(found: OrderedList) -> Iterator[tuple[str, list[Option]]]:
    """By heading, the ways in which some pair differs. To choose one replaces the last choice."""
    columns, rest = found.columns, found.wanted.without(*_DIFFERENCES_FILTERS)
    review = found.selection.now.review
    subsets = [name for name in _DIFFERENCES if columns.subset(name).records.any()]
    subsets += ["uncleared", "cleared"] * bool(review.cleared_runs.any()) + ["labelled"] * bool(review.labelled_rows)
    yield "", [Option(words.subset_text(name), rest | {"only": name}) for name in subsets]
    classes = columns.risk_classes if columns.pairs.tool_counts.runs else []
    yield "Risk class", [Option(name.replace("_", " "), rest | {"risk_class": name}) for name in classes]
    yield "The candidate…", [Option(columns.cause_text(name), rest | {"cause": name}) for name in columns.causes]
    yield "The field differs", [Option(path, rest | {"field": path, "differs": "true"}) for path in columns.fields]


def _tags(columns: FilterColumns) -> dict[str, list[str | None]]:
    """The user's own come first. A trait is offered only if it tells some records from others."""
    traits = (*TRAITS, *INPUT_TRAITS)
    found = {name: columns.values_of(name) for name in sorted(columns.pairs.tags, key=traits.__contains__)}
    return {name: values for name, values in found.items() if len(values) > (name in traits) and values != [None]}
