"""What a run says that its candidate lacked, and what the gate makes of it."""

from pathlib import Path

import dotenv
import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore

GATE = "gate", "--require", "failure_rate <= 95%"


def test_every_run_after_a_lack_is_marked_and_no_mark_holds_a_part_of_the_request(sandboxed, runs, monkeypatch):
    monkeypatch.setenv("TOP_K", "9")
    Path("alice.txt").touch()
    source = """
        NOTES = []
        def run(question):
            if question == "alice":
                try:
                    open(f"{question}.txt")
                except OSError:
                    os.getenv("TOP_K"), os.environ[question]
            return NOTES
    """
    candidate = sandboxed(source)
    import trying

    trying.NOTES.append(1)
    state, everything = ["state:trying:NOTES"], ["file", "state:trying:NOTES", "variable:TOP_K"]
    found = [run.effects.lacked for run in runs(candidate, "a", "b", "alice", "c")]
    assert found == [state, state, everything, everything]


@pytest.mark.parametrize(
    ("listing", "folder"),
    [
        ("glob.glob('prompts/*.txt')", "prompts"),
        ("jinja2.FileSystemLoader('prompts').list_templates()", "prompts"),
        ("[*pkgutil.iter_modules(plugins.__path__)]", "plugins"),
    ],
)
def test_a_listing_that_silently_finds_nothing_is_marked_whoever_asks(sandboxed, runs, caplog, listing, folder):
    for name in ("prompts/answer.txt", "plugins/__init__.py", "plugins/search.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    source = f"import glob, jinja2, pkgutil, plugins\ndef run(question): return len({listing})"
    runs(sandboxed(source))
    [message] = caplog.messages
    assert f'Sandbox(read=["{folder}"])' in message
    found = runs(sandboxed(source, read=[folder]))
    assert [(run.output, run.effects.lacked) for run in found] == [(0, ["file"]), (1, [])]


PROGRAMS = """
    import ctypes.util, platform, subprocess, uuid
    def run(question):
        platform.platform(), platform.architecture(), uuid.getnode(), ctypes.util.find_library("c")
        if question:
            {}
"""


@pytest.mark.parametrize(
    ("start", "name"),
    [
        ("subprocess.run(['rm', 'orders'])", "rm"),
        ("os.system('rm orders')", "sh"),
        ("os.wait() if os.fork() else os._exit(0)", "a copy of itself"),
    ],
)
def test_a_candidate_that_starts_a_program_is_neither_unsafe_nor_passed(sandboxed, runs, cli, caplog, start, name):
    Path("orders").touch()
    runs(sandboxed(PROGRAMS.format(start)), *[0] * 29, 1, store="shadowlane.db")
    with SqlStore("shadowlane.db") as sql:
        found = [record.candidates[0] for record in sql.records("test")]
    assert [(run.effects.lacked, run.effects.blocked) for run in found[-2:]] == [([], []), (["program"], [])]
    [message] = caplog.messages
    assert f"in the service. It starts {name} (at trying.py:8)." in message
    cli(*GATE, status=3)
    cli(*GATE, "--accept", "sandbox_differs")
    printed = cli("doctor", "trying:run").stdout
    assert (f"It starts {name} " in printed, "did not let it" in printed, Path("orders").exists()) == (
        True,
        False,
        True,
    )


def test_a_rerun_that_lacks_a_setting_does_not_pass_until_it_is_mended(sandboxed, make_shadow, cli, monkeypatch):
    monkeypatch.setenv("TOP_K", "9")
    with make_shadow(None, store="shadowlane.db") as shadow:
        answer = shadow.wrap(lambda question: "primary")
        for question in range(30):
            answer(question)
    sandboxed("TOP_K = os.getenv('TOP_K', '3')\ndef run(question): return TOP_K")
    cli("rerun", "--candidate", "trying:run", "--name", "new")
    assert 'env=["TOP_K"]' in cli(*GATE, status=3).stdout
    assert "sandbox_differs" in [each.code for each in sl.compare("shadowlane.db").warnings]
    cli(*GATE, "--accept", "sandbox_differs")
    Path("shadowlane.toml").write_text('[sandbox]\nenv = ["TOP_K"]')
    cli("rerun", "--candidate", "trying:run", "--name", "new", "--version", "mended")
    cli(*GATE)


def test_a_child_starts_with_one_reading_of_the_dotenv(sandboxed, runs, monkeypatch):
    Path(".env").write_text("TOP_K=8")
    readings, read = [], dotenv.dotenv_values
    monkeypatch.setattr(dotenv, "dotenv_values", lambda path: readings.append(path) or read(path))
    [run] = runs(sandboxed("def run(question): return os.environ['TOP_K']", env=["TOP_K"]))
    assert (run.output, run.effects.lacked, readings) == ("8", [], [".env"])
