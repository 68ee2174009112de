"""Pairs of each kind, annotations on them, and the gate's answer."""

import json
from datetime import UTC, datetime

from typer.testing import CliRunner

from shadowlane.cli import app
from shadowlane.record import Effects
from shadowlane.store.annotations import Clearance, Label, Outcomes, put
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, record, run, steps, write

NOW = datetime(2025, 1, 1, tzinfo=UTC)
RUNS = {
    "same": {},
    "other": {"output": "b"},
    "unsafe": {"steps": steps(write(risk="high", ruling="allow"))},
    "failed": {"error": BOOM},
    "stopped": {"stopped": "unrecorded_read"},
}


def trial(kind, **fields):
    return run(**{"output": "a", "effects": Effects("imported"), **RUNS[kind], **fields})


def pairs(**counts):
    """Their keys run from 1, in this order."""
    return [record(primary(output="a"), trial(kind)) for kind, count in counts.items() for _ in range(count)]


def label(preference, group="other"):
    return Label(preference=preference, group=group, chance=1, time=NOW)


def clearance(note="Agreed by phone.", reason="high_risk"):
    return Clearance(reasons=[reason], note=note, time=NOW)


def outcome(happened, name="reopened"):
    return Outcomes({name: happened})


def annotate(keys, annotation, position=1):
    position = 0 if isinstance(annotation, Outcomes) else position  # They are the primary's.
    with SqlStore(STORE) as sql:
        name, new = sql.experiment(None), [((key, position), annotation) for key in keys]
        sql.database.write(lambda connection: put(connection, name, new))


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def requiring(*requirements):
    return [word for each in requirements for word in ("--require", each)]


def check(*requirements, more=()):
    """The first one's."""
    answer = json.loads(invoke("gate", *requiring(*requirements), "--format", "json", *more).stdout)
    return answer["comparisons"][0]["checks"][0]


def results(*requirements):
    return [check(each)["result"] for each in requirements]
