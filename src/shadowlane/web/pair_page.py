"""The page of one pair: which record and trial a URL names, and where they stand in the list that led there."""

from typing import Any, NamedTuple

from shadowlane.actions.rules import Rules
from shadowlane.analysis.pairs import Variant
from shadowlane.config import Config
from shadowlane.record import Record, Run
from shadowlane.store.annotations import Outcomes, Place, find
from shadowlane.store.explanations import explained
from shadowlane.store.scores import against, join_scores
from shadowlane.store.sql import SqlStore, Stored, record_named
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.listing import neighbours
from shadowlane.web.ordering import listed_position
from shadowlane.web.parameters import Fields, NotFoundError, whole
from shadowlane.web.rendering import render
from shadowlane.web.sides import sides
from shadowlane.web.trials import Trial, trials_of


class Pair(NamedTuple):
    """The record and the trial that a URL names."""

    stored: Stored[Record]
    runs: list[Run]  # With the config file's classes and policy, and without scores.
    trial: Trial
    trials: list[Trial]  # All of this candidate's.
    at: dict[str, str]  # The comparison, as a URL names it.
    listed: ListQuery  # The list that the user came from.

    @property
    def key(self) -> int:
        return self.stored.key

    @property
    def record(self) -> Record:
        return self.stored.value

    @property
    def position(self) -> int:
        return self.trial.position

    @property
    def place(self) -> Place:
        return self.key, self.position

    @property
    def link(self) -> dict[str, Any]:
        """The query of this page. A form that carries it, and leads back to it, keeps the user's place in the list."""
        return self.at | self.listed.query | {"id": self.record.id, "trial": self.trial.number}


def find_pair(sql: SqlStore, config: Config, experiment: str, fields: Fields) -> Pair:
    """By default, the first trial."""
    if (stored := record_named(sql, experiment, fields.get("id", ""))) is None:
        raise NotFoundError("No record has that id. It may have been erased.")
    runs = Rules(config.tools).ruled(stored.value)
    names = [str(Variant(run.name, run.version)) for run in runs]
    candidate, number = fields.get("candidate", names[:2][-1]), whole(fields, "trial")
    positions = [at for at, name in enumerate(names) if at and name == candidate]
    trials = trials_of(sql, stored.key, runs, positions, config.output.ignore)
    if not (named := [each for each in trials if number in (None, each.number)]):
        raise NotFoundError("That record has no such run.")
    at = {"experiment": experiment, "primary": names[0], "candidate": candidate}
    return Pair(stored, runs, named[0], trials, at, ListQuery.of(fields))


def pair_page(cached: CachedExperiment, pair: Pair, **more: Any) -> bytes:
    """`more` is given to the template as it is."""
    outcomes = cached.sql.database.read(lambda connection: find(connection, Outcomes, [pair.key])).get((pair.key, 0))
    stored = columns.as_reported(pair.stored) if (columns := _columns(cached, pair)) else pair.stored
    scored = join_scores(stored.value, stored.scores_by_judge).runs
    primary, candidate = (
        pair.runs[at].replace(scores=scored[at].scores, judges=scored[at].judges) for at in (0, pair.position)
    )
    runs, said = (against(primary, candidate), candidate), explained(cached.sql, stored, pair.position)
    shown = sides(pair.record, *runs, cached.config.output.ignore)._replace(explained=said)
    near = columns and neighbours(cached, columns, pair.listed, pair.key)
    return render(
        "pair", live=True, at=pair.at, pair=pair, runs=runs, sides=shown, near=near, outcomes=outcomes, **more
    )


def listed_trial(cached: CachedExperiment, pair: Pair) -> int:
    """The trial that the pair's row is about, under the list's filter and order."""
    position = (columns := _columns(cached, pair)) and listed_position(cached, columns, pair.listed, pair.key)
    return pair.runs[position or pair.position].trial


def _columns(cached: CachedExperiment, pair: Pair) -> FilterColumns | None:
    """None if the report has no such comparison."""
    return next((each for each in cached.comparisons if each.names.items() <= pair.at.items()), None)
