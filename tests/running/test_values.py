import enum
import math
import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import numpy as np
import numpy.typing as npt
import pydantic
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import orm

import shadowlane as sl
from shadowlane.plain import as_json_data
from shadowlane.recording.snapshot import snapshot
from shadowlane.store.sql import SqlStore
from tests.promises import echo

WHEN = datetime(2026, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=9)))


class Colour(enum.Enum):
    RED = "red"


class Question(pydantic.BaseModel):
    text: str = pydantic.Field(alias="Text")
    asked: datetime
    image: bytes = b"\xff\x00"


class Feedback(pydantic.BaseModel):
    stars: int = 0


@dataclass(frozen=True)
class Turn:
    content: Question | Feedback
    colours: set[Colour] = field(default_factory=set)


@dataclass
class Prompt:
    text: str

    def __post_init__(self):
        self.text = "Q: " + self.text


class Message(TypedDict):
    role: Literal["user"]
    at: date


class Point(NamedTuple):
    x: int
    y: int


QUESTION = Question(Text="why", asked=WHEN)


@pytest.fixture
def received(make_shadow):
    """What a candidate with this hint gets for this argument."""

    def send(value, hint, *, hinted="candidate"):
        got = []
        functions = {"candidate": lambda value: got.append(value), "primary": lambda value: value}
        functions[hinted].__annotations__["value"] = hint
        with make_shadow(functions["candidate"], store="values.db") as shadow:
            assert shadow.wrap(functions["primary"])(value) is value
        assert shadow.counts().processed == 1
        return got[0]

    return send


@pytest.mark.parametrize("hinted", ["candidate", "primary"])
@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (QUESTION, Question),
        (QUESTION, "Question | None"),
        ([Feedback(), QUESTION], list[Feedback | Question]),
        (Turn(QUESTION, {Colour.RED}), Turn),
        (Prompt("x"), Prompt),
        (WHEN, datetime),
        ({date(2026, 1, 1): Decimal("1.10")}, dict[date, Decimal]),
        (b"\xff\x00", bytes),
        (b"\xff\x00", Any),
        (uuid.UUID(int=5), uuid.UUID),
        (Path("a/b"), Path),
        (Point(1, 2), Point),
        ((1, "a"), tuple[int, str]),
        ([{"role": "user", "at": date(2026, 1, 1), "unlisted": 1}], Iterable[Message]),
        (np.float32(0.5), np.float32),
        (np.int64(7), np.int64),
        (None, str),
        (3, float),
        ("text", "ImportedForTypeCheckersOnly"),
    ],
)
def test_the_candidate_gets_values_rebuilt_from_hints(received, value, hint, hinted):
    got = received(value, hint, hinted=hinted)
    assert (got, type(got)) == (value, type(value))


def test_a_datetime_keeps_its_offset(received):
    assert received(WHEN, datetime).isoformat() == received(QUESTION, Question).asked.isoformat() == WHEN.isoformat()


def test_arrays_keep_their_shape_and_a_hinted_dtype(received):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(received(matrix, npt.NDArray[np.float32]), matrix, strict=True)
    np.testing.assert_array_equal(received(matrix, np.ndarray), matrix.astype(float), strict=True)


def test_awkward_values_reach_the_candidate_exactly_and_cost_no_record(received):
    value = {"nul": "a\0b", "half": "\ud800", "nan": math.inf, "big": 10**30, "huge": 10**5000, (1, 2): b"\xff"}
    assert received(value, dict) == value
    with SqlStore("values.db") as sql:
        [record] = sql.records("test")
    stored = {"nul": "a\0b", "half": "\\ud800", "nan": None, "big": 10**30, "huge": hex(10**5000), "(1, 2)": "/w=="}
    assert record.input["value"] == record.primary.output == stored


def test_a_value_that_is_not_data_is_excluded_with_one_message(make_shadow, caplog):
    shadow = make_shadow()
    answer, connection = shadow.wrap(lambda question, db: question), sqlite3.connect(":memory:")
    assert [answer("q", connection), answer("q", db=connection)] == ["q", "q"]
    connection.close()
    assert shadow.counts().excluded == {"unsnapshottable": 2}
    [message] = caplog.messages
    assert all(part in message for part in ("'db'", "Connection", "project="))


def test_an_iterator_argument_is_not_consumed_and_a_cycle_or_secret_is_not_followed(make_shadow):
    shadow = make_shadow()
    answer, cycle = shadow.wrap(echo), []
    cycle.append(cycle)
    assert list(answer(iter("ab"))) == ["a", "b"]
    assert answer(cycle) is cycle
    assert answer(pydantic.SecretStr("key")).get_secret_value() == "key"
    assert shadow.counts().excluded == {"unsnapshottable": 3}


@pytest.mark.parametrize("large", ["x" * 2**22, np.zeros(2**22)], ids=["text", "array"])
def test_a_snapshot_over_the_limit_is_excluded_with_one_message(make_shadow, caplog, large):
    shadow = make_shadow()
    answer = shadow.wrap(lambda question, document: question)
    assert [answer("q", large), answer("q", large)] == ["q", "q"]
    assert shadow.counts().excluded == {"too_large": 2}
    [message] = caplog.messages
    assert all(part in message for part in ("'document'", "2 MiB", "project="))


@pytest.mark.parametrize(
    ("primary", "reason"),
    [(lambda: object(), "unsnapshottable"), (lambda: sl.record_contexts(["x" * 2**21]), "too_large")],
)
def test_what_the_primary_produces_has_the_same_limits(make_shadow, primary, reason):
    shadow = make_shadow()
    shadow.wrap(primary)()
    assert shadow.counts().excluded == {reason: 1}


def test_a_record_nested_too_deeply_fails_alone(make_shadow):
    deep = []
    for _ in range(150):
        deep = [deep]
    with make_shadow(store="deep.db") as shadow:
        answer = shadow.wrap(echo)
        for value in ("before", deep, "after"):
            answer(value)
    assert (shadow.counts().processed, shadow.counts().failed) == (2, 1)


def test_recording_never_raises_or_empties_an_iterator_and_a_bad_figure_is_unknown(make_shadow, store):
    def answer():
        passages = iter(["a", "b"])
        sl.record_contexts(passages)
        sl.record_contexts(None)
        sl.record_usage(model="m", input_tokens=np.int64(3), output_tokens=1, cost_usd=Decimal("0.5"))
        sl.record_usage(model="m", input_tokens=2, output_tokens=None, cost_usd=math.nan)
        return list(passages)

    assert answer() == ["a", "b"]
    with make_shadow() as shadow:
        assert shadow.wrap(answer)() == ["a", "b"]
    run = store.records[0].primary
    assert (run.contexts, run.usage.input_tokens, run.usage.output_tokens, run.cost_usd) == (None, 5, None, None)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@given(JSON)
def test_json_data_survives_a_snapshot_unchanged(value):
    assert repr(as_json_data(snapshot(value)[0])) == repr(value)


class Prefixed(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    text: Annotated[str, pydantic.AfterValidator(lambda text: "query: " + text), pydantic.PlainSerializer(len)]
    link: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com/a")
    token: str = pydantic.Field("none", exclude=True)


class Explained(Feedback):
    why: str


@dataclass
class LongPrompt(Prompt):
    more: int = 0


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (Prefixed(text="hi"), Prefixed),
        ([Feedback(), Explained(why="slow")], list[Feedback]),
        (LongPrompt("x", 1), Prompt),
        (Counter("aab"), Counter[str]),
    ],
)
def test_validators_serialisers_and_subclasses_do_not_change_the_input(received, value, hint):
    assert repr(received(value, hint)) == repr(value)


def test_a_field_that_is_marked_as_not_for_storage_excludes_the_request(make_shadow, caplog):
    shadow = make_shadow()
    shadow.wrap(echo)(Prefixed(text="hi", token="key"))
    assert (shadow.counts().excluded, "Prefixed.token" in caplog.text) == ({"unsnapshottable": 1}, True)


def test_a_snapshot_never_queries_the_callers_database(make_shadow):
    class Base(orm.MappedAsDataclass, orm.DeclarativeBase): ...

    class User(Base):
        __tablename__ = "users"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    engine, queries, shadow = sa.create_engine("sqlite://"), [], make_shadow()
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(user := User(1))
        session.commit()
        sa.event.listen(engine, "before_cursor_execute", lambda *args: queries.append(args))
        assert shadow.wrap(echo)([user]) == [user]
    engine.dispose()
    assert (queries, shadow.counts().excluded) == ([], {"unsnapshottable": 1})
