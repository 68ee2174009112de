"""A SQLite store that is deleted, moved or replaced while it is open."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import pytest

import shadowlane as sl
from shadowlane.store.erasure import retention
from shadowlane.store.spend import sync_spend
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up, echo, eventually
from tests.web.conftest import start_ui  # noqa: F401

PATH = "shadowlane.db"


def delete(*suffixes):
    for suffix in suffixes or ("", "-wal", "-shm"):
        Path(PATH + suffix).unlink(missing_ok=True)


def back_up(source, target):
    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing)


def execute(statement):
    with closing(sqlite3.connect(PATH)) as connection:
        connection.execute(statement)


def held(path=PATH):
    """The number of records, which the ledger must agree with."""
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        [[records]] = connection.execute("SELECT count(*) FROM shadowlane_records")
    assert_adds_up(ledger := sl.compare(path).ledger)
    assert ledger.seen == ledger.processed == records
    return records


@pytest.fixture
def service(make_shadow):
    def start(*candidate, **options):
        answer = (shadow := make_shadow(*candidate, store=PATH, **options)).wrap(echo)

        def serve(requests):
            for _ in range(requests):
                answer("q")
            shadow.flush(30)

        serve.shadow = shadow
        return serve

    return start


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        pytest.param(delete, 0, id="deleted"),
        pytest.param(lambda: delete(""), 0, id="deleted without its log"),
        pytest.param(lambda: delete("-wal", "-shm"), 6, id="only its log deleted"),
        pytest.param(lambda: Path("backup.db").replace(PATH), 2, id="restored"),
        pytest.param(lambda: back_up("backup.db", PATH), 2, id="restored by SQLite"),
        pytest.param(lambda: Path(PATH).replace("moved.db"), 0, id="moved"),
    ],
)
def test_services_go_on_in_the_file_at_the_path_and_its_ledger_is_true(service, change, kept):
    first, second = service(), service()
    first(1), second(1)
    with closing(sqlite3.connect(PATH)) as connection:
        connection.execute("VACUUM INTO 'backup.db'")
    first(2), second(2)
    change()
    first(4), second(4), first(1)
    first.shadow.close(), second.shadow.close()
    assert held() == kept + 9
    assert first.shadow.counts().processed == 8
    assert not Path("moved.db").exists() or held("moved.db") == 6


@pytest.mark.parametrize("checkpointed", [False, True])
@pytest.mark.parametrize("copy", ["vacuumed", "backup", "another store", "empty"])
def test_after_a_copy_over_the_file_captures_fail_until_one_is_moved_there(service, caplog, copy, checkpointed):
    Path("empty").touch()
    with SqlStore("another store", create=True) as other:
        other.experiments()
    serve = service()
    serve(1), execute("PRAGMA wal_checkpoint(TRUNCATE)"), serve(1)
    execute("VACUUM INTO 'vacuumed'"), back_up(PATH, "backup"), serve(1)
    if checkpointed:
        execute("PRAGMA wal_checkpoint(TRUNCATE)"), serve(0)
    shutil.copyfile(copy, PATH)
    serve(4)
    assert (serve.shadow.counts().processed, serve.shadow.counts().losses) == (3, {"store_error": 4})
    assert "overwritten while in use" in caplog.text
    Path("vacuumed").replace(PATH)
    serve(5)
    serve.shadow.close()
    with SqlStore(PATH) as sql:
        assert len(list(sql.records("test"))) == sl.compare(PATH).ledger.processed == 2 + 5


@pytest.mark.parametrize("seed", range(5))
def test_nothing_that_sqlite_does_itself_is_taken_for_a_copy(record, seed):
    random = Random(seed)
    with SqlStore(PATH, create=True) as first, SqlStore(PATH, create=True) as second:
        first.database.follows_path = second.database.follows_path = True
        first.save([record()])
        back_up(PATH, "backup.db")
        steps = [
            *(lambda sql=sql: sql.save([record(str(random.random()))]) for sql in (first, second)),
            *(first.experiments, second.database.close, second.database.wipe, lambda: Path(PATH).touch()),
            *(partial(execute, f"PRAGMA wal_checkpoint({mode})") for mode in ("PASSIVE", "TRUNCATE")),
            *(partial(back_up, PATH, "backup.db"), partial(back_up, "backup.db", PATH)),
        ]
        for step in random.choices(steps, k=100):
            step()


def test_a_new_store_gets_the_retention_the_spend_and_the_pause(service, cli, caplog):
    def candidate(**_):
        sl.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=0.25)

    serve = service(candidate, retention_days=3, daily_budget_usd=9)
    serve(2)
    cli("pause")
    serve(0)
    delete()
    serve(0), serve(1)
    with SqlStore(PATH) as sql:
        [[day]] = sql.database.read(lambda c: c.exec_driver_sql("SELECT day FROM shadowlane_spend").all())
        assert (sql.paused("test"), retention(sql, "test"), sync_spend(sql, "test", "", day, None)) == (True, 3, 0.5)
    for command in ("resume", "pause"):
        cli(command)
        serve(0), serve(1)
    ledger = sl.compare(PATH).ledger
    assert (ledger.processed, ledger.excluded) == (1, {"paused": 2})
    assert caplog.text.count("deleted or replaced") == 1


def test_counts_by_tag_go_with_the_old_store(make_shadow):
    shadow = make_shadow(store=PATH, eligible=lambda **_: False)
    answer = shadow.wrap(lambda name: sl.tag(customer=name))
    for names in (["zebra", "okapi"], ["okapi"]):
        delete()
        list(map(answer, names))
        shadow.flush(30)
    with SqlStore(PATH) as sql:
        [process] = sql.status("test").processes
    assert (process.ledger.seen, process.missed) == (1, {"customer": {"okapi": 1}})
    assert "zebra" not in repr(process)


def test_a_command_does_not_write_what_it_read_in_one_store_to_another(record):
    with SqlStore(PATH, create=True) as old:
        old.save([record()])
        delete("")
        with SqlStore(PATH, create=True) as new:
            new.save([record("2")])
            for _ in range(2):
                with pytest.raises(sl.ShadowlaneError, match="deleted or replaced while in use"):
                    old.save([record("3")])
            assert Path(f"{PATH}-wal").stat().st_size
            assert [each.id for each in new.records("support")] == ["2"]


SERVICE = """
import sys, shadowlane as sl
with sl.Shadow("test", candidate=lambda text: text, sample_rate=1, store="shadowlane.db", allow_unverified=True) as s:
    answer = s.wrap(lambda text: text)
    for line in sys.stdin:
        for _ in range(5):
            answer(line)
        s.flush(60)
        print(s.counts().failed, flush=True)
"""


@pytest.mark.processes
def test_processes_that_notice_at_once_end_up_in_one_sound_store(request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    services = [subprocess.Popen([sys.executable, "-c", SERVICE], **pipes) for _ in range(3)]
    for each in services:
        request.addfinalizer(each.communicate)
    for turn in range(10):
        for each in services:
            print("q", file=each.stdin)
        assert [each.stdout.readline() for each in services] == ["0\n"] * 3
        assert held() == 15
        if turn % 2:
            delete("")
        else:
            shutil.move(PATH, f"{turn}.db")


@pytest.mark.processes
def test_the_ui_shows_the_file_at_the_path(record, start_ui):  # noqa: F811
    for path, name in ((PATH, "zebra"), ("other.db", "okapi")):
        with SqlStore(path, create=True) as sql:
            sql.save([record(name)])
    client = start_ui()
    assert "zebra" in client.get("/pairs").text
    with SqlStore(PATH) as sql:
        sql.save([record("only in the log")])
    Path("other.db").replace(PATH)
    eventually(lambda: not Path(f"{PATH}-wal").exists())  # Though nobody asks for a page.
    with SqlStore(PATH) as sql:
        sql.save([record("tapir")])
    page = client.get("/pairs").text
    assert ("zebra" in page, "okapi" in page, "tapir" in page) == (False, True, True)
    delete()
    assert "No store at" in client.get("/pairs").text
