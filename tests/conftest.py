import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
from importlib.util import find_spec
from pathlib import Path

import hypothesis
import pytest

import shadowlane as sl
from shadowlane.running.sandbox.confine import landlock_version
from shadowlane.store.sql import SqlStore
from tests.commands import imports_undone, run_in_new_process, run_in_this_process
from tests.llama import llama_url  # noqa: F401
from tests.llm.provider import make_provider, provider  # noqa: F401
from tests.marker_guard import MarkerGuard
from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.promises import assert_adds_up

SHARED = Path(__file__).parents[2] / "shared"

# A test that uses one of these fixtures, even through another, gets its marker. pyproject.toml describes the markers.
MARKERS = {
    "postgres": "postgres",
    "location[postgresql]": "postgres",
    "released[postgresql.sql]": "postgres",
    "tab": "browser",
    "llama_url": "model",
    "local_extra": "model",
    "script": "processes",
    "start_proxy": "processes",
    "start_worker": "processes",
    "repository": "processes",
    "enforceable": "sandbox",
}
GUARD = pytest.StashKey[MarkerGuard]()

# Each group begins one worker's share, so that the run does not end with one worker in a long test.
# Files that load the same model or the same frameworks stay together.
LONG = (
    ("remote/test_faults.py", "test_install.py", "importing/test_real_traces.py", "test_typing.py"),
    ("scoring/test_local.py", "privacy/test_detector.py", "stats/test_anytime.py"),
    ("test_real_model.py", "test_real_server.py", "examples/test_verdict.py", "docs/test_agents.py", "integrations/"),
)

# A background job starts with Ctrl-C ignored, and so would every process that a test wants to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# At Python's default the collector takes a twelfth of the tests' time. A test that needs a collection asks for one.
gc.set_threshold(50_000)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks make millions of objects that stay for good, and every full collection would walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    """Marks a test by its fixtures. A test with none of those markers is quick, and `make test` runs it."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    variants = [f"{name}[{value}]" for name, value in parameters.items() if isinstance(value, str)]
    for marker in {MARKERS[name] for name in (*item.fixturenames, *variants) if name in MARKERS}:
        item.add_marker(marker)
    markers = {mark.name for mark in item.iter_markers()}
    if markers.isdisjoint(MARKERS.values()):
        item.add_marker("quick")
    elif "quick" in markers and "sandbox" in markers and item.path.parent.name != "sandbox":
        raise pytest.UsageError(f"{item.nodeid} would never run: `make test` starts sandboxes only in tests/sandbox.")
    elif "quick" in markers and markers & {"postgres", "browser", "model"}:
        raise pytest.UsageError(f"{item.nodeid} needs PostgreSQL, a browser or a model, so it cannot be marked quick.")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not (workers := getattr(config, "workerinput", {}).get("workercount")):
        return
    groups = [
        [item for item in items if any(file in item.nodeid.partition("::")[0] for file in files)] for files in LONG
    ]
    long, share = {item for group in groups for item in group}, -(-len(items) // workers)
    items[:] = [item for item in items if item not in long]
    for position, group in enumerate(groups):
        start = position % workers * share  # xdist gives each worker one stretch of the list.
        items[start:start] = group


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook, because a fixture of one test would begin only after those of the module and the session."""
    item.stash[GUARD] = MarkerGuard(item)
    with item.stash[GUARD].refusing_programs():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


def fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, and this one skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def clean_surroundings(tmp_path, monkeypatch):
    """Each test runs in an empty folder, without the developer's settings or the modules that another test wrote."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SHADOWLANE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))  # For ledgers that PostgreSQL would not take.
    with imports_undone(tmp_path):
        yield


@pytest.fixture(autouse=True)
def no_swallowed_bug(caplog):
    """The caller never sees our errors, so a test has to look for them."""
    yield
    bugs = [line for line in caplog.get_records("call") if "bug in shadowlane" in line.getMessage()]
    assert not bugs


@pytest.fixture(autouse=True)
def no_missing_marker(request):
    """Otherwise `make test` would come to need PostgreSQL, a browser or a model without anyone noticing."""
    yield
    request.node.stash[GUARD].check()


@pytest.fixture(scope="session")
def local_extra():
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip('needs the local extra: pip install ".[local]"')


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def cli():
    """Runs the real command in this process, and checks its exit status.

    With `process=True` or `env=`, the command gets a process of its own. That takes about a second, and is for tests of
    what is read at start-up, of encodings, of imports, of threads that never end and of what happens at exit.
    """

    def run(*args, status=0, process=False, **options):
        start = run_in_new_process if process or "env" in options else run_in_this_process
        done = start(list(map(str, args)), **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def enforceable():
    try:
        landlock_version()
    except sl.ShadowlaneError as error:
        pytest.skip(str(error))


@pytest.fixture
def store():
    return sl.MemoryStore()


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path, monkeypatch):
    """Where there is no store yet, in each database. Commands take it as their default."""
    where = str(tmp_path / "shadowlane.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    monkeypatch.setenv("SHADOWLANE_STORE", where)
    return where


@pytest.fixture
def sql(location):
    """An empty store, in each database."""
    with SqlStore(location, create=True) as sql:
        yield sql


@pytest.fixture
def make_shadow(request):
    """Shadows everything into `store`, in this process unless a candidate has a sandbox. It closes them all."""
    made = []

    def make(candidate=lambda **_: "candidate", name="test", **options):
        if "store" not in options:
            options["store"] = request.getfixturevalue("store")
        usual = {"sample_rate": 1, "drain_timeout": 30, "allow_unverified": True}
        made.append(sl.Shadow(name, candidate=candidate, **usual | options))
        return made[-1]

    yield make
    for shadow in made:
        shadow.close()
        assert_adds_up(shadow.counts())


@pytest.fixture
def stalled(make_shadow):
    """A function that waits for `release`. It depends on `make_shadow` so that it is released before they close."""

    def stalled(*args, **kwargs):
        stalled.started.set()
        stalled.release.wait()
        return args[0] if args else "late"

    stalled.started, stalled.release = threading.Event(), threading.Event()
    yield stalled
    stalled.release.set()


@pytest.fixture
def script(tmp_path):
    """Runs Python source in a process of its own, and returns what it printed."""

    def run(source, status=0, **options):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=60, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        assert "bug in shadowlane" not in done.stderr, done.stderr
        return done

    return run
