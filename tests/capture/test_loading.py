"""The first Shadow leaves its slow imports to a thread. Each script holds that thread inside the SQL library."""

from pathlib import Path

import pytest

import shadowlane as sl

HELD = """
import os, sys, threading
importers, entered, may_go_on = {}, threading.Event(), threading.Event()

def note(event, arguments):
    if event == "import":
        importers.setdefault(arguments[0], threading.current_thread().name)
        if arguments[0] == "sqlalchemy.engine.base" and threading.current_thread().name == "shadowlane-loading":
            entered.set()
            may_go_on.wait()

def go_on_once_in(function):
    "Release the thread when the main one has got as far as this function."
    def watch():
        while not may_go_on.wait(0.002):
            frame = sys._current_frames()[threading.main_thread().ident]
            while frame and not (frame.f_code.co_name == function and "shadowlane" in frame.f_code.co_filename):
                frame = frame.f_back
            if frame:
                may_go_on.set()
    threading.Thread(target=watch, daemon=True).start()

sys.addaudithook(note)
import shadowlane as sl

def build(candidate=lambda question: 0, **options):
    shadow = sl.Shadow("test", candidate=candidate, sample_rate=1, drain_timeout=60, **options)
    answer = shadow.wrap(lambda question: question)
    entered.wait()
    return shadow, answer
"""


def counts():
    ledger = sl.compare("shadowlane.db").ledger
    return ledger.seen, ledger.processed, ledger.unclean_stops


def test_the_constructing_thread_imports_nothing_heavy(script):
    source = """
shadow, answer = build()
may_go_on.set()
[thread.join() for thread in threading.enumerate() if thread is not threading.current_thread()]
print(*(importers.get(name) for name in ("sqlalchemy", "shadowlane.running.runner", "httpx2", "psutil", "numpy")))
print(os.path.exists("shadowlane.db"))
"""
    assert script(HELD + source).stdout.split() == [*["shadowlane-loading"] * 2, "None", "None", "None", "False"]


def test_a_request_does_not_wait_for_the_thread_and_an_exit_does(script):
    source = """
shadow, answer = build(allow_unverified=True)
known = set(sys.modules)
print(answer("a"), answer("b"), shadow.counts().pending, set(sys.modules) - known)
import colorsys  # As a primary may.
os.mkdir("elsewhere")
os.chdir("elsewhere")
os.environ["SHADOWLANE_KEY"] = "a-key-that-comes-too-late"
go_on_once_in("_drain_early")
"""
    assert script(HELD + source).stdout.split() == ["a", "b", "2", "set()"]
    assert counts() == (2, 2, 0)


def test_a_fork_waits_for_the_thread(script):
    source = """
shadow, answer = build(allow_unverified=True)
answer("parent")
go_on_once_in("wait")
if os.fork() == 0:
    answer("child")
    os._exit(0)
os.wait()
"""
    assert "Exception ignored" not in script(HELD + source).stderr
    assert counts() == (2, 2, 0)


@pytest.mark.parametrize(
    "line", ["from sqlalchemy.engine.url import URL", "from gevent import monkey; monkey.patch_all()"]
)
def test_the_application_can_import_and_patch_what_the_thread_is_loading(script, line):
    source = f"""
import importlib._bootstrap
before = importlib._bootstrap._find_and_load
shadow, answer = build(candidate=None)
go_on_once_in("wait")
{line}
answer("q")
shadow.close()
print(may_go_on.is_set(), importlib._bootstrap._find_and_load is before)
"""
    assert script(HELD + source).stdout.split() == ["True", "True"]
    assert counts() == (1, 1, 0)


@pytest.mark.parametrize("module", ["sqlite3.dbapi2", "importlib.resources"])
def test_the_application_takes_turns_in_the_standard_packages_too(script, module):
    source = f"""
shadow, answer = build()
sys.modules.pop("{module}", None)
go_on_once_in("wait")
import {module}
print(may_go_on.is_set())
may_go_on.set()
"""
    assert script(HELD + source).stdout.split() == ["True"]


def test_warnings_and_tracebacks_of_an_import_name_the_importer(script):
    Path("old.py").write_text("import warnings; warnings.warn('old', DeprecationWarning, stacklevel=2)")
    source = """
import traceback, warnings
sys.path.append(os.getcwd())
build()
with warnings.catch_warnings(record=True, action="always") as caught:
    import old
try:
    import absent
except ImportError as error:
    print(caught[0].filename == build.__code__.co_filename, len(traceback.extract_tb(error.__traceback__)))
may_go_on.set()
"""
    assert script(HELD + source).stdout.split() == ["True", "1"]


def test_no_thread_is_started_while_another_is_importing_the_library(script):
    source = """
def hold(event, arguments):
    if event == "import" and arguments[0] == "sqlalchemy.engine.base":
        entered.set()
        may_go_on.wait()

sl.Shadow
sys.addaudithook(hold)
threading.Thread(target=__import__, args=["sqlalchemy"]).start()
entered.wait()
go_on_once_in("_load")
shadow, answer = build(candidate=None)
may_go_on.set()
answer("q")
shadow.close()
print(importers["shadowlane.store.sql"])
"""
    assert script(HELD + source).stdout.split() == ["MainThread"]
    assert counts() == (1, 1, 0)


def test_work_that_raises_stops_no_later_work_and_another_wrapper_of_imports_stays(script):
    source = """
import importlib._bootstrap as bootstrap, logging
logging.basicConfig(filename="log")
from shadowlane.capture import loading
shadow, answer = build(candidate=None)
loading.then(sys.exit)
answer("q")
ours = bootstrap._find_and_load
bootstrap._find_and_load = theirs = lambda *arguments, **options: ours(*arguments, **options)
may_go_on.set()
shadow.close()
print(bootstrap._find_and_load is theirs)
"""
    assert script(HELD + source).stdout.split() == ["True"]
    assert "raised SystemExit" in Path("log").read_text()
    assert counts() == (1, 1, 0)


def test_mistakes_in_the_store_still_raise_at_construction(script):
    source = """
import os
import shadowlane as sl

for options, key in [
    ({"store": "mysql://host/db"}, ""),
    ({"store": "postgresql://user:p@ss@host/db"}, ""),
    ({"remote": True}, ""),
    ({}, "short"),
]:
    os.environ["SHADOWLANE_KEY"] = key
    try:
        sl.Shadow("test", candidate=lambda: 0, **options)
    except ValueError as error:
        print(*str(error).split()[:3])
"""
    said = ["store must be", "The store's URL", "Remote jobs wait", "SHADOWLANE_KEY takes keys"]
    assert script(source).stdout.splitlines() == said
