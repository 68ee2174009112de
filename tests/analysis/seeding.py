"""Records and ledgers for a store, in few words."""

import os
import time

from shadowlane.ledger import Ledger
from shadowlane.record import Error, Record, Ruling, Run, ToolStep, new_id
from shadowlane.store.commit import commit
from shadowlane.store.process import Process, this_machine
from shadowlane.store.sql import SqlStore

STORE = "shadowlane.db"
BOOM = Error("RuntimeError", "boom")


def run(name="shadow", score=None, judge="lexical/1", **fields):
    if score is not None:
        fields |= {"scores": {"faithfulness": score}, "judges": {"faithfulness": judge} if judge else {}}
    return Run(name=name, **fields)


def primary(**fields):
    return run("primary", **fields)


def write(action="refund", ruling=None, version="v1", risk="low", **args):
    return ToolStep(action=action, args=args, risk=risk, cosmetic=["note"], policy=ruling and Ruling(ruling, version))


def read(action="lookup", ruling=None, **args):
    return write(action, ruling, **args).replace(side_effect="read", risk=None, cosmetic=[])


def steps(*turns):
    """A list is one turn of several calls."""
    return [each.replace(turn=n) for n, turn in enumerate(turns) for each in (turn if type(turn) is list else [turn])]


def record(first, *candidates, experiment="support", **fields):
    return Record(experiment=experiment, id=new_id(), input={}, primary=first, candidates=list(candidates), **fields)


def process(state="closed", experiment="support", halted=None, age=0, **ledger):
    return Process(
        experiment=experiment,
        id=new_id(),
        machine=this_machine(),
        pid=os.getpid(),
        updated=time.time() - age,
        state=state,
        halted=halted,
        ledger=Ledger(**ledger),
    )


def seed(records=(), processes=(), scores_by_judge=None):
    """`scores_by_judge` gives each judge's scores for the first records, in order."""
    with SqlStore(STORE, create=True) as sql:
        sql.save(records)
        for each in processes:
            commit(sql, [], lambda _, each=each: each)
        for judge, its_scores in (scores_by_judge or {}).items():
            sql.save_scores(judge, dict(enumerate(its_scores, start=1)))
    return STORE
