import asyncio
import importlib
import os
import signal
import sys
import tempfile
from datetime import date
from pathlib import Path

import msgspec
import psutil
import pytest
from typer.testing import CliRunner

import shadowlane as sl
from shadowlane import cli as commands
from shadowlane.running.sandbox import pool, protocol
from shadowlane.running.sandbox.starvation import StarvationWatch
from shadowlane.store.sql import SqlStore
from tests.promises import echo, eventually
from tests.running import odd

AGENT = """
    import dataclasses, datetime

    @dataclasses.dataclass
    class Order:
        placed: datetime.date

    tools, approvals = sl.Tools(policy=sl.Policy("v1", lambda proposal, facts: sl.Decision("allow"))), []

    async def replica(order):
        return Order(datetime.date(2026, 1, 2))

    @tools.read(shadow=replica)
    def lookup(order: str) -> Order:
        return Order(datetime.date(2026, 1, 1)) if order else {}["none"]

    @tools.write
    def refund(amount: int) -> str:
        return "paid"

    shadow = sl.Shadow("again", candidate=lambda **_: 0, sample_rate=1, tools=tools, allow_unverified=True)

    async def primary(question: datetime.date, k=3, *, tools):
        await tools.acall_all([("lookup", {"order": "A"}), ("lookup", {"order": ""})], return_exceptions=True)
        return await tools.acall("refund", {"amount": 5})

    async def run(question, k, seed, tools):
        sl.record_contexts(["a", "b"])
        sl.record_usage(model="m", input_tokens=3, output_tokens=1, cost_usd=0.5)
        yield f"{question.year} {k} {len(tools.schemas())} {seed >= 0} "
        for order in ("A", "B", ""):
            try:
                yield f"{(await tools.acall('lookup', {'order': order}, confidence=0.5)).placed.day} "
            except KeyError:
                yield "none "
        for amount in (5, 6)[: question.day]:
            yield await tools.acall("refund", {"amount": amount})
"""


@pytest.mark.quick
@pytest.mark.parametrize("enforce", [True, False])
def test_a_child_gives_the_same_records_as_a_thread(sandboxed, make_shadow, store, monkeypatch, enforce):
    apart = sandboxed(AGENT, enforce=enforce)
    monkeypatch.delitem(sys.modules, "trying", raising=False)
    app = importlib.import_module("trying")

    async def main():
        both = [apart, sl.Candidate(app.run, name="thread")]
        async with make_shadow(
            both, tools=app.tools, allow_unverified=True, concurrency=1, drain_timeout=100
        ) as shadow:
            answer = shadow.wrap(app.primary)
            assert [await answer(date(2026, 1, day)) for day in (1, 2)] == ["paid", "paid"]

    asyncio.run(main())
    same = {"name": "", "seed": None, "latency_ms": None, "effects": None}
    for child, thread in (record.candidates for record in store.records):
        assert child.replace(**same) == thread.replace(**same)
        assert (child.effects.evidence, child.effects.external_writes) == (
            ("enforced", 0) if enforce else ("none", None)
        )
        assert child.seed is not None
    finished, stopped = (record.candidates[0] for record in store.records)
    assert (finished.output, finished.cost_usd, stopped.stopped) == ("2026 3 2 True 1 2 none paid", 0.5, "new_write")


@pytest.mark.quick
def test_only_an_enforced_sandbox_admits_write_tools(sandboxed):
    tools = sl.Tools()
    tools.write(echo)
    sl.Shadow("test", candidate=sandboxed(""), tools=tools)
    sl.Shadow("test", candidate=echo, tools=tools)
    for candidate in (sandboxed("", enforce=False), [sandboxed("", enforce=False), sl.Candidate(echo, name="other")]):
        with pytest.raises(ValueError, match="allow_unverified"):
            sl.Shadow("test", candidate=candidate, tools=tools)


def test_children_are_long_lived_and_a_shadow_built_at_import_stays_off(sandboxed, runs):
    source = """
        shadow = sl.Shadow("again", candidate=lambda question: 0, sample_rate=1)
        @shadow.wrap
        def run(question):
            import threading
            return [os.getpid(), os.sched_getscheduler(0) == os.SCHED_IDLE, threading.active_count()]
    """
    first, second = runs(sandboxed(source), 1, 2)
    assert (first.output, first.output[1:], first.effects.blocked) == (second.output, [True, 1], [])
    assert not psutil.pid_exists(first.output[0])


def test_children_leave_half_of_the_cores_to_the_service(sandboxed, runs):
    cores = sorted(os.sched_getaffinity(0))
    [run] = runs(sandboxed("def run(question): return sorted(os.sched_getaffinity(0))"), 1)
    assert run.output == cores[len(cores) // 2 :]
    assert sorted(os.sched_getaffinity(0)) == cores


FAULTS = """
    import ctypes, pickle, subprocess
    def run(question):
        sl.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=0.5)
        if question == "crash":
            ctypes.string_at(0)
        if question == "exit":
            os._exit(7)
        if question == "memory":
            hoard = b"x" * 400 * 2**20
            time.sleep(60)
        if question == "hang":
            sl.record_contexts([str(os.getpid()), str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)])
            10**10**10
        if question in ("pickle", "flood"):
            data = pickle.dumps(print)
            os.write(4, (len(data) if question == "pickle" else 2**31).to_bytes(4) + data)
            time.sleep(60)
        return question
"""


@pytest.mark.parametrize("enforce", [True, False])
def test_each_fault_is_a_failed_run_with_its_spend_and_the_pool_recovers(sandboxed, runs, monkeypatch, enforce):
    monkeypatch.setattr(pool, "_LONGEST_WAIT", 0.05)
    monkeypatch.setattr(StarvationWatch, "starved", lambda *_: False)  # Other tests may be using every core.
    causes = {
        "crash": f"signal {signal.SIGSEGV}",
        "exit": "exit status 7",
        "memory": "memory limit of 200 MB",
        "pickle": "other than a message",
        "flood": "other than a message",
        "hang": "within 3 s",
    }
    *failed, last = runs(sandboxed(FAULTS, timeout=3, memory_mb=200, enforce=enforce), *causes, "fine")
    for run, cause in zip(failed, causes.values(), strict=True):
        assert (cause in run.error.message, run.cost_usd) == (True, 0.5), run.error
    assert (last.output, failed[-1].error.type) == ("fine", "TimeoutError")
    assert not any(psutil.pid_exists(int(pid)) for pid in failed[-1].contexts)


def test_crashes_in_a_row_are_retried_ever_more_slowly(sandboxed, runs, monkeypatch):
    waits, back_off = [], pool.ChildPool._back_off
    monkeypatch.setattr(
        pool.ChildPool, "_back_off", lambda self, least: (waits.append(self._wait), back_off(self, least))
    )
    runs(sandboxed(FAULTS), "exit", "exit", "exit", "fine", "exit")
    assert waits == [0.05, 0.1, 0.2, 0.05]


@pytest.mark.parametrize("enforce", [True, False])
def test_no_child_outlives_a_service_that_was_killed(sandboxed, script, enforce):
    sandboxed(FAULTS)
    source = f"""
        import os, psutil, signal, time
        import shadowlane as sl
        candidate = sl.Candidate("trying:run", sandbox=sl.Sandbox(enforce={enforce}))
        sl.Shadow("test", candidate=candidate, sample_rate=1).wrap(lambda question: 0)("hang")
        while "sleep" not in [each.name() for each in psutil.Process().children(recursive=True)]:
            time.sleep(0.05)
        print(*(each.pid for each in psutil.Process().children(recursive=True)), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    pids = [int(pid) for pid in script(source, status=-signal.SIGKILL).stdout.split()]
    assert len(pids) >= 3
    eventually(
        lambda: (
            not [
                each for each in psutil.process_iter(["status"]) if each.pid in pids and each.info["status"] != "zombie"
            ]
        )
    )


@pytest.mark.parametrize("enforce", [True, False])
def test_the_pool_recovers_when_a_childs_supervisor_is_killed(sandboxed, make_shadow, store, enforce):
    source = "def run(question): return time.sleep(question) or os.getpid()"
    shadow = make_shadow(sandboxed(source, timeout=3, enforce=enforce), concurrency=1)
    answer = shadow.wrap(echo)
    answer(0)
    shadow.flush()
    child = psutil.Process(store.records[0].candidates[0].output)
    consumed = child.io_counters().read_chars
    answer(100)
    eventually(lambda: child.io_counters().read_chars > consumed)
    child.parent().kill()
    answer(0)
    assert shadow.flush(60)
    assert [record.candidates[0].error is None for record in store.records] == [True, False, True]
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


def test_forks_share_their_memory_and_never_take_the_next_input(sandboxed, runs):
    source = """
        index = b"x" * 100 * 2**20
        def run(question):
            if question == "fork" and all(os.fork() for _ in range(4)):
                return [os.wait()[1] for _ in range(4)]
            time.sleep(question == "fork" and 1.5)
            return question
    """
    assert [run.output for run in runs(sandboxed(source, memory_mb=300), "fork", "next")] == [[0] * 4, "next"]


def test_a_machine_out_of_memory_kills_a_child_before_the_service(sandboxed, make_shadow, store):
    shadow = make_shadow(sandboxed("def run(question): return os.getpid()"))
    shadow.wrap(echo)("q")
    shadow.flush()
    assert Path(f"/proc/{store.records[0].candidates[0].output}/oom_score_adj").read_text() == "1000\n"


def paused(make_shadow, candidate, caplog):
    """What the log and `status` both say, once the experiment has paused itself."""
    shadow = make_shadow(candidate, store="shadowlane.db")
    answer = shadow.wrap(echo)
    assert answer("first") == "first"
    shadow.flush()
    assert [answer("q") for _ in range(3)] == ["q"] * 3
    counts = shadow.counts()
    assert (counts.excluded, counts.losses, counts.processed) == (
        {"sandbox_unavailable": 3},
        {"sandbox_unavailable": 1},
        0,
    )
    [message] = caplog.messages
    status = CliRunner().invoke(commands.app, ["status"], catch_exceptions=False).stdout
    assert " ".join(message.removeprefix("test: ").split()) in " ".join(status.split())
    return message


@pytest.mark.parametrize(
    ("source", "options", "parts"),
    [
        ("", {}, ["trying:run", "AttributeError", "package.module:name"]),
        ("KEY = os.environ['PRODUCTION_KEY']", {}, ["KeyError('PRODUCTION_KEY')", 'Sandbox(env=["PRODUCTION_KEY"])']),
        ("sys.exit('no key')", {}, ["SystemExit", "Sandbox(env=...)"]),
        ("def run(query): ...", {}, ["no parameter 'question'", "project="]),
        ("", {"read": ["absent"]}, ["absent, which does not exist"]),
        ("", {"read": [tempfile.gettempdir()]}, ["temporary files", "narrower folder"]),
        ("KEY = os.getenv('KEY').strip()", {}, ["AttributeError", "trying.py:3", "Sandbox(env=...)"]),
        ("import absent", {}, ["No module named 'absent'", "Install it"]),
        ("def run(:", {}, ["SyntaxError", "trying.py, line 3", "Correct that file"]),
        ("open('prompt.txt')", {}, ["Permission denied: 'prompt.txt'", 'Sandbox(read=["prompt.txt"])']),
        ("open('.env')", {}, ["'.env'", "the service's secrets", "Sandbox(env=...)"]),
        ("open('orders.csv', 'a')", {}, ["did not let it write", "orders.csv (at trying.py:3)", "No option allows"]),
        ("os._exit(3)", {}, ["Importing 'trying:run' did not finish", "exit status 3"]),
    ],
)
def test_a_candidate_that_cannot_load_pauses_with_the_cause_and_the_fix(
    sandboxed, make_shadow, caplog, monkeypatch, source, options, parts
):
    monkeypatch.setattr(pool, "RETRY_SECONDS", 600)
    for name in ("prompt.txt", ".env"):
        Path(name).touch()
    message = paused(make_shadow, sandboxed(source, **options), caplog)
    assert all(part in message for part in parts), message


def test_a_module_that_does_not_exist_is_named(enforceable, make_shadow, caplog, monkeypatch):
    monkeypatch.setattr(pool, "RETRY_SECONDS", 600)
    message = paused(make_shadow, sl.Candidate("absent.next:run", sandbox=sl.Sandbox()), caplog)
    assert "No module named 'absent'. Write it as" in message


def test_a_child_that_would_not_load_is_tried_again(sandboxed, make_shadow, store, monkeypatch):
    monkeypatch.setattr(pool, "RETRY_SECONDS", 0.1)
    shadow = make_shadow(sandboxed(""))
    answer = shadow.wrap(echo)
    answer("q")
    shadow.flush()
    sandboxed("def run(question): return 'mended'")
    eventually(lambda: answer("q") and shadow.flush() and store.records)
    assert store.records[0].candidates[0].output == "mended"


@pytest.mark.parametrize(
    ("launch", "cause"),
    [
        (
            "unconfined",
            "could write to a file, empty a file, create a file, change a file's mode, connect by TCP, send by UDP",
        ),
        ("nothing", "could not be set up"),
    ],
)
def test_a_self_test_that_fails_or_gives_no_evidence_pauses_for_good(
    sandboxed, make_shadow, caplog, monkeypatch, launch, cause
):
    unconfined = (
        "import sys; from shadowlane.running.sandbox import child_main, confine\n"
        "confine.confine = lambda settings: 1; child_main.main(sys.argv[1])"
    )
    program = [sys.executable, "-c", unconfined if launch == "unconfined" else ""]
    monkeypatch.setattr(protocol.Settings, "command", lambda settings, _: [*program, msgspec.json.encode(settings)])
    monkeypatch.setattr(pool, "RETRY_SECONDS", 0)
    assert cause in paused(make_shadow, sandboxed("open('imported', 'w')"), caplog)
    assert not Path("imported").exists()


def test_doctor_says_what_this_machine_can_enforce(enforceable, cli, script):
    printed = cli("doctor").stdout
    assert all(part in printed for part in ("Sandbox: enforced", "connect by TCP", "signal the service"))
    without = "import sys; sys.modules['sandlock'] = None; sys.argv[1:] = ['doctor']; import shadowlane.__main__"
    printed = script(without).stdout
    assert ("Sandbox: enforced" in printed, "Sandbox(hosts=...) needs the package sandlock" in printed) == (True, True)


def test_doctor_names_a_temporary_folder_that_cannot_hold_the_self_test(enforceable, cli, tmp_path):
    (deep := tmp_path / ("x" * 100)).mkdir()
    assert "Set TMPDIR to a shorter one" in cli("doctor", env=os.environ | {"TMPDIR": str(deep)}).stdout


def test_no_odd_value_costs_a_record_or_a_run_on_its_way_through_the_pipe(enforceable, make_shadow, location):
    candidate = sl.Candidate("tests.running.odd:agent", sandbox=sl.Sandbox())
    odd.ask_all(make_shadow(candidate, tools=odd.tools, store=location, concurrency=1))
    with SqlStore(location) as sql:
        odd.assert_both_sides_agree(list(sql.records("test")))


def test_a_child_that_cannot_be_started_leaves_no_folder(sandboxed, runs, monkeypatch, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert (runs(sandboxed("")), list(temporary.iterdir())) == ([], [])


def test_status_gives_the_cause_after_the_service_has_stopped(sandboxed, runs, cli):
    runs(sandboxed("raise LookupError('no index')"), store="shadowlane.db")
    printed = " ".join(cli("status").stdout.split())
    assert "no index" in printed.partition("Last problem, which no running process reports now:")[2]
