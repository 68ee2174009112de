"""What a run says that its candidate lacked, and what the gate makes of it."""

from pathlib import Path

import dotenv

import shadowlane as sl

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
