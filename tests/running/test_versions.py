import importlib
import re
import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.capture.remote_job import queue_name
from shadowlane.record import fingerprint
from shadowlane.running.backends.local import local_backend
from shadowlane.running.backends.remote import RemoteBackend
from shadowlane.store.process import Ran
from shadowlane.store.sql import SqlStore
from tests.promises import echo

DECORATORS = """
import functools

def polite(function):
    return functools.wraps(function)(lambda question: function(question))

def bare(function):
    return lambda question: function(question)

class Holder:
    def __init__(self, function):
        self.function = function

    def __call__(self, question):
        return self.function(question)
"""

IDEA = """
import functools
import decorators

def plain(question, k=1):
    return "WORD"

class Bot:
    def __call__(self, question):
        return "WORD"

partial, polite, cached = functools.partial(plain, k=2), decorators.polite(plain), functools.cache(plain)
bare, held = decorators.bare(plain), decorators.Holder(plain)
bot = Bot()
method = bot.__call__
"""


@pytest.fixture
def write(monkeypatch, tmp_path):
    """Writes a module, and gives it as a new process would import it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(path, source, load=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(source.encode())
        importlib.invalidate_caches()
        sys.modules.pop(name := Path(path).stem, None)
        return load and importlib.import_module(name)

    write("decorators.py", DECORATORS)
    return write


def version(target, **options):
    return local_backend(sl.Candidate(target, **options), allow_unverified=True).version


def unimported(target):
    return version(target, sandbox=sl.Sandbox())


@pytest.mark.parametrize("name", ["plain", "partial", "polite", "cached", "bare", "held", "bot", "method"])
def test_an_edit_of_the_defining_module_is_a_new_version_and_line_endings_are_not(write, name):
    sources = IDEA, IDEA.replace("\n", "\r\n"), IDEA.replace("WORD", "other")
    first, windows, edited = (version(getattr(write("idea.py", source), name)) for source in sources)
    assert first == windows != edited
    assert re.fullmatch("[0-9a-f]{8}", first)


def test_what_a_library_built_has_the_version_of_the_module_that_passes_it_on(write):
    source = "import string, shadowlane as sl\ncandidate = sl.Candidate(string.Template('WORD').substitute)"
    versions = [local_backend(write("app.py", source.replace("WORD", word)).candidate).version for word in "aab"]
    assert versions[0] == versions[1] != versions[2]


def test_an_object_that_the_candidate_holds_is_not_evaluated():
    class Lazy:
        @property
        def __class__(self):
            raise KeyboardInterrupt  # Nothing catches it.

    settings = Lazy()
    assert version(lambda question: settings) == version(lambda question: None)


def test_one_module_has_one_version_however_its_function_is_given(write):
    idea = write("idea.py", IDEA)
    given = idea.plain, idea.partial, idea.polite, idea.cached, idea.bot, idea.method, "idea:plain", "idea:bot"
    assert set(map(version, given)) == {unimported("idea:plain")}


def test_a_sandboxed_candidate_is_found_without_running_it_or_its_packages(write):
    loud = "open('ran', 'w').close()\n"
    write("shop/__init__.py", f"{loud}from .ideas.new import plain as answer", load=False)
    write("shop/ideas/new.py", loud + IDEA, load=False)
    first = unimported("shop.ideas.new:plain")
    assert first == unimported("shop:answer")
    write("shop/ideas/new.py", loud + IDEA + "K = 2", load=False)
    assert first != unimported("shop:answer") == unimported("shop.ideas.new:plain")
    assert (Path("ran").exists(), "shop" in sys.modules, unimported("shop.absent:plain")) == (False, False, None)


def test_an_import_string_covers_the_module_that_configures_the_function(write):
    write("idea.py", IDEA)
    versions = set()
    for k in (2, 3):
        write("tuned.py", f"import functools\nfrom idea import plain\nplain = functools.partial(plain, k={k})")
        versions |= {version("tuned:plain"), unimported("tuned:plain")}
    assert len(versions) == 4


def test_without_a_file_the_version_is_that_of_the_function_itself():
    def typed(cell, source):
        exec(compile(source, f"<cell {cell}>", "exec"), names := {})
        return version(names["answer"])

    source = "def answer(q, k=1, marker=object()): return [q in {'a', 'b'} for _ in 'xy']"
    assert typed(1, source) == typed(2, f"\n\n{source}")
    assert len({typed(1, source.replace(*edit)) for edit in (("", ""), ("'b'", "'c'"), ("k=1", "k=2"))}) == 3


def test_runs_and_the_stored_ledger_name_the_same_versions(make_shadow):
    candidates = [sl.Candidate(echo), sl.Candidate(echo, name="named", version="2")]
    with make_shadow(candidates, store="shadowlane.db", primary_version="1") as shadow:
        shadow.wrap(echo)("q")
    with SqlStore("shadowlane.db") as sql:
        [process], [record] = sql.status("test").processes, sql.records("test")
    ran = [Ran("primary", "1"), Ran("shadow", version(echo)), Ran("named", "2")]
    assert [process.primary, *process.candidates] == [Ran(run.name, run.version) for run in record.runs] == ran
    assert candidates[0].version is None


def test_a_service_leaves_the_hash_of_a_remote_candidate_to_the_worker():
    backend = RemoteBackend(candidate := sl.Candidate(echo))
    assert (backend.version, backend.local().version) == (None, version(echo))
    assert queue_name("test", [candidate], None) == fingerprint(["test", [("shadow", "", False)], False])
