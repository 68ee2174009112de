"""The ledgers in a store: each process's own, what workers made of its jobs, and what was erased."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
import sqlalchemy as sa

from shadowlane.ledger import Ledger, after_workers, total
from shadowlane.store.dialects import hold, insert, upsert
from shadowlane.store.encryption import encryption_of
from shadowlane.store.ledger_files import later
from shadowlane.store.process import Process
from shadowlane.store.schema import experiments, job_ends, processes

LOST_RUN = "run:"  # Before a reason in `job_ends`, whose row then counts runs and not jobs.
_WORKERS = "workers"  # The id of the state that all of an experiment's workers share.

_decode = msgspec.json.Decoder(Process).decode


def ensure_experiments(connection: sa.Connection, names: Iterable[str]) -> None:
    rows = [{"name": name} for name in sorted(names)]
    connection.execute(insert(connection, experiments), rows)


def find_process(connection: sa.Connection, experiment: str, process: str) -> Process | None:
    query = sa.select(processes.c.state).where(processes.c.experiment == experiment, processes.c.id == process)
    state = connection.scalar(query)
    return None if state is None else _decode(state)


def stored_processes(connection: sa.Connection, experiment: str | None) -> list[Process]:
    """As they last wrote themselves. An `experiment` of None is every one."""
    query = sa.select(processes.c.state)
    query = query if experiment is None else query.where(processes.c.experiment == experiment)
    return list(map(_decode, connection.scalars(query)))


def upsert_process(connection: sa.Connection, process: Process) -> None:
    ensure_experiments(connection, [process.experiment])
    connection.execute(
        upsert(connection, processes.c.state),
        {"experiment": process.experiment, "id": process.id, "state": msgspec.json.encode(process)},
    )


def take_in(connection: sa.Connection, left: Iterable[Process]) -> None:
    """Store the states that waited in ledger files, unless the store has later ones."""
    hold(connection, "ledger")
    for process in left:
        upsert_process(connection, later(find_process(connection, process.experiment, process.id), process))


def read_processes(connection: sa.Connection, experiment: str, left: Iterable[Process] = ()) -> list[Process]:
    """`left` are the states that still wait in ledger files."""
    ended: defaultdict[str, dict[str, int]] = defaultdict(dict)
    lost_runs: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in connection.execute(sa.select(job_ends).where(job_ends.c.experiment == experiment)):
        (lost_runs if row.how.startswith(LOST_RUN) else ended)[row.process][row.how.removeprefix(LOST_RUN)] = row.jobs
    by_id = {each.id: each for each in stored_processes(connection, experiment)}
    for process in left:
        if process.experiment == experiment:
            by_id[process.id] = later(by_id.get(process.id), process)
    found = [by_id[key].as_of_now() for key in sorted(by_id)]
    return [
        each.replace(ledger=after_workers(each.ledger, ended[each.id], lost_runs[each.id])) if each.remote else each
        for each in found
    ]


def count_ends(connection: sa.Connection, ended: Iterable[tuple[str, str, str]]) -> None:
    """Count jobs, each given as its experiment, its process, and "processed" or the reason for its loss."""
    if counts := sorted(Counter(ended).items()):  # In one order, or two workers could deadlock.
        connection.execute(
            upsert(connection, job_ends.c.jobs, add=True),
            [dict(zip(job_ends.c.keys(), (*key, jobs), strict=True)) for key, jobs in counts],
        )


def note_workers_pause(connection: sa.Connection, experiment: str, message: str | None) -> None:
    """Keep why workers last paused a candidate, or forget it. A worker has no state of its own in the store."""
    if message is None:
        connection.execute(sa.delete(processes).where(processes.c.experiment == experiment, processes.c.id == _WORKERS))
    else:
        upsert_process(connection, _standing_in(experiment, _WORKERS, Ledger()).replace(last_halt=message))


def count_erased(connection: sa.Connection, experiment: str, reason: str, records: int) -> None:
    """The count is kept as one more process in each store, so that it is summed, exported and imported like them."""
    hold(connection, "erasure")
    name = encryption_of(connection.dialect).digest("erased")
    before = find_process(connection, experiment, name)
    ledger = total([Ledger(erased={reason: records}), before.ledger if before else Ledger()])
    upsert_process(connection, _standing_in(experiment, name, ledger))


def _standing_in(experiment: str, id: str, ledger: Ledger) -> Process:
    return Process(experiment=experiment, id=id, machine="", pid=0, updated=time.time(), state="closed", ledger=ledger)
