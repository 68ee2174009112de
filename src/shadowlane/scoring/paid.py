"""Running the judges that call a model: all of them on one record, and several records at once."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple, Protocol

from shadowlane.errors import SIGNAL_SECONDS
from shadowlane.record import Record
from shadowlane.scoring.draw import Draw, Waiting
from shadowlane.scoring.endpoint import Endpoint
from shadowlane.scoring.score import Counts, Filled, Progress, Saver
from shadowlane.scoring.spend import OverBudgetError
from shadowlane.store.draws import set_unfinished
from shadowlane.store.judgements import drop_scores, judges_of
from shadowlane.store.sql import SqlStore, Stored


class PaidJudge(Protocol):
    name: str
    metrics: tuple[str, ...]
    exact: bool  # Whether `calls` gives the very calls, and not only a bound.

    def calls(self, stored: Stored[Record]) -> Iterator[str]: ...

    def fill(self, stored: Stored[Record]) -> Filled: ...

    def confirmed(self) -> bool:
        """Whether its models have answered. Even scores that need no call would put a misspelt one into the report."""

    def replaces(self, judge: str) -> bool:
        """Whether that judge's scores are withdrawn once this one has any."""


class Unpaid(NamedTuple):
    """A record with a call that the budget had no room for. The replies that it got are stored for the next run."""

    place: int
    id: str
    usd: float  # The most that the call may cost.


class PaidRun:
    """One pass of some judges at one server over the records of a draw, until they or the budget run out."""

    def __init__(self, sql: SqlStore, endpoint: Endpoint, judges: Sequence[PaidJudge], concurrency: int) -> None:
        self._sql, self._endpoint, self._judges = sql, endpoint, judges
        self._concurrency, self._budget = concurrency, endpoint.spend.budget
        self.taken = 0  # How many of the records it got through.
        self.unpaid: list[Unpaid] = []
        self.replaced: list[str] = []  # The judges whose scores it withdrew.
        self._begun: set[int] = set()

    def calls(self, records: Sequence[Waiting]) -> int:
        """How many these records take. A call that has to be repeated counts once."""
        found = self._sql.stored_at(each.key for each in records)
        return len({call for stored in found for judge in self._judges for call in judge.calls(stored)})

    def run(self, experiment: str, draw: Draw, records: Sequence[Waiting], progress: Progress) -> dict[str, Counts]:
        """The counts, by judge."""
        savers = {judge.name: Saver(self._sql, judge.name, judge.confirmed) for judge in self._judges}
        whole: dict[str, set[int]] = {name: set() for name in savers}
        finished = False
        try:
            with closing(self._filled(draw, records)) as results:
                for done, by_judge in enumerate(results, 1):
                    for name, filled in by_judge.items():
                        savers[name].add(filled)
                        if not filled.postponed:
                            whole[name].add(filled.stored.key)
                    progress(done, len(records))
            finished = True
        finally:
            for judge in self._judges:
                savers[judge.name].save(anyway=finished)
                set_unfinished(self._sql, judge.name, self._begun - whole[judge.name], still=True)
                set_unfinished(self._sql, judge.name, draw.unfinished[judge.name] & whole[judge.name], still=False)
            if standing := [judge for judge in self._judges if finished or judge.confirmed()]:
                for other in judges_of(self._sql, experiment):
                    if any(judge.replaces(other) for judge in standing):
                        drop_scores(self._sql, experiment, other)
                        self.replaced.append(other)
        return {name: saver.counts for name, saver in savers.items()}

    def _filled(self, draw: Draw, records: Sequence[Waiting]) -> Generator[dict[str, Filled], None, None]:
        places = {each.key: place for place, each in enumerate(records)}
        waiting = self._sql.stored_at(places)
        running: set[Future[tuple[dict[str, Filled], float]]] = set()
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            while True:
                while self._has_room(len(running)) and (stored := next(waiting, None)):
                    self.taken = places[stored.key] + 1
                    if self._budget:  # Without one, all were taken at the start.
                        draw.take([records[self.taken - 1]])
                    running.add(pool.submit(self._fill, stored, places[stored.key]))
                if not running:
                    self.taken = min([self.taken, *(each.place for each in self.unpaid)])
                    return
                done, running = wait(running, SIGNAL_SECONDS, return_when=FIRST_COMPLETED)
                # A failure comes last, so that it does not take the others' scores with it.
                for future in sorted(done, key=lambda each: each.exception() is not None):
                    by_judge, usd = future.result()
                    if self._budget:
                        self._budget.note_record(usd)
                    if by_judge:
                        yield by_judge
        finally:
            self._endpoint.client.stop()
            pool.shutdown(cancel_futures=True)

    def _has_room(self, running: int) -> bool:
        affordable = self._budget is None or (not self.unpaid and self._budget.allows(running))
        return running < 2 * self._concurrency and affordable

    def _fill(self, stored: Stored[Record], place: int) -> tuple[dict[str, Filled], float]:
        self._begun.add(stored.key)
        try:
            by_judge = {judge.name: judge.fill(stored) for judge in self._judges}
        except OverBudgetError as over:
            by_judge = {}
            self._begun.remove(stored.key)
            self.unpaid.append(Unpaid(place, stored.value.id, over.usd))
        return by_judge, self._endpoint.spend.take_charge()
