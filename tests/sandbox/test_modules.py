"""Modules as people write them load in a sandbox, and what it refuses them is explained."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.running.sandbox import pool
from tests.promises import echo


@pytest.mark.parametrize("read", [[], ["."]])
def test_a_dotenv_looks_absent_even_in_a_listed_folder(sandboxed, runs, read):
    for name in (".env", ".env.local", "prod.env"):
        Path(name).write_text("MODEL=from-the-file")
    source = """
        import dotenv, pathlib, pydantic_settings, subprocess
        class Settings(pydantic_settings.BaseSettings):
            model_config = {"env_file": (".env", ".env.local", "prod.env")}
            model: str = "default"
        loaded, settings = [dotenv.load_dotenv(), dotenv.load_dotenv(".env")], Settings()
        def run(question):
            by_a_program = subprocess.run(["cat", ".env", "prod.env"], capture_output=True, text=True).stdout
            return loaded, settings.model, pathlib.Path(".env").exists(), os.access(".env", os.R_OK), by_a_program
    """
    [run] = runs(sandboxed(source, read=read))
    assert (run.output, run.error, run.effects.blocked) == ([[False, False], "default", False, False, ""], None, [])


def test_a_dotenv_that_is_listed_by_name_is_read(sandboxed, runs):
    Path(".env.shadow").write_text("A=1")
    source = "import dotenv\ndef run(question): return dotenv.dotenv_values('.env.shadow')"
    assert runs(sandboxed(source, read=[".env.shadow"]))[0].output == {"A": "1"}


def test_logs_go_to_the_scratch_folder_and_other_files_do_not(sandboxed, runs, tmp_path):
    Path("app.log").write_text("production\n")
    source = """
        import logging, logging.handlers, pathlib
        pathlib.Path("var/logs").mkdir(parents=True, exist_ok=True)
        logging.basicConfig(filename="app.log", filemode="w")
        logging.root.addHandler(logging.handlers.RotatingFileHandler("var/logs/out", maxBytes=5, backupCount=1))
        audit = open("audit.log", "a")
        def run(question):
            logging.error("first"), logging.error("second"), audit.write("third")
            return sorted(name[9:] for name in os.listdir(os.environ["TMPDIR"])), question and open(question, "a")
    """
    logged, wrote = runs(sandboxed(source), "", "late.log")
    assert (logged.output[0], logged.effects.blocked) == (["app.log", "audit.log", "out", "out.1"], [])
    assert wrote.effects.blocked == [f"write:{tmp_path / 'late.log'}"]
    assert (Path("app.log").read_text(), Path("var").exists(), Path("audit.log").exists()) == (
        "production\n",
        False,
        False,
    )


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def test_a_module_that_connects_at_import_is_told_what_to_do(
    sandboxed, make_shadow, caplog, monkeypatch, request, database
):
    monkeypatch.setattr(pool, "RETRY_SECONDS", 600)
    if database == "sqlite":
        Path("orders.db").touch()
        source, needed = "import sqlite3\ndb = sqlite3.connect('orders.db')", 'Sandbox(read=["orders.db"])'
    else:
        url = request.getfixturevalue("postgres_url")
        source, needed = f"import psycopg\ndb = psycopg.connect({url!r})", 'Sandbox(hosts=["127.0.0.1:'
    with make_shadow(sandboxed(source), store="shadowlane.db") as shadow:
        shadow.wrap(echo)("q")
    [message] = caplog.messages
    assert all(part in message for part in ("trying.py:4", "Connect on first use", "read-only replica", needed)), (
        message
    )


def test_a_run_that_fails_on_a_refusal_says_so_in_the_log_once_and_in_the_report(sandboxed, runs, caplog, cli):
    Path("prompt.txt").touch()
    runs(sandboxed("def run(question):\n return open('prompt.txt').read()"), 1, 2, 3, store="shadowlane.db")
    advice = "did not let it read prompt.txt (at trying.py:4). To allow the reads, use "
    advice += 'sl.Candidate(..., sandbox=sl.Sandbox(read=["prompt.txt"])).'
    assert [advice in each for each in caplog.messages] == [True]
    assert advice in " ".join(cli("report").stdout.split())


def test_a_setting_that_silently_falls_back_is_named_in_the_log(sandboxed, runs, caplog, monkeypatch):
    monkeypatch.setenv("TOP_K", "9")
    [run] = runs(sandboxed("def run(question): return os.getenv('TOP_K', '3'), os.getenv('NOT_SET_ANYWHERE')"))
    [message] = caplog.messages
    assert (run.output, message.endswith('sandbox=sl.Sandbox(env=["TOP_K"])).')) == (["3", None], True)


def test_settings_that_take_their_defaults_are_named_in_the_report_and_can_come_from_a_dotenv(
    sandboxed, runs, monkeypatch, cli
):
    monkeypatch.setenv("APP_MODEL", "new")
    monkeypatch.setenv("APP_INDEX__NAME", "notes")
    Path(".env").write_text("APP_TOP_K=8\nREGION=eu\nAPP_UNUSED=1")
    source = """
        import pydantic_settings
        class Settings(pydantic_settings.BaseSettings):
            model_config = {"env_prefix": "APP_", "env_file": ".env", "env_nested_delimiter": "__"}
            model: str = "old"
            top_k: int = 1
            index: dict = {}
        def run(question): return Settings().model_dump(), os.getenv("REGION")
    """
    runs(sandboxed(source), store="shadowlane.db")
    needed = ["APP_INDEX__NAME", "APP_MODEL", "APP_TOP_K", "REGION"]
    [warning] = [each.text for each in sl.compare("shadowlane.db").warnings if each.code == "sandbox_differs"]
    assert all(f"env={json.dumps(needed)}" in each for each in (warning, cli("doctor", "trying:run", status=1).stdout))
    assert "APP_TOP_K" in cli("report").stdout
    [run] = runs(sandboxed(source, env=needed))
    assert run.output == [{"model": "new", "top_k": 8, "index": {"name": "notes"}}, "eu"]


@pytest.mark.parametrize("read", ["os.getenv('LLM_BASE_URL')", "Settings().llm_base_url"])
def test_an_input_for_a_private_server_never_goes_to_another(sandboxed, runs, make_provider, monkeypatch, read):
    public, private = make_provider(), make_provider()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{public.url}/v1")
    monkeypatch.setenv("LLM_BASE_URL", f"{private.url}/v1")
    source = f"""
        import openai, pydantic_settings
        class Settings(pydantic_settings.BaseSettings):
            llm_base_url: str | None = None
        def run(question): return openai.OpenAI(base_url={read}).responses.create(model="m", input=question).output_text
    """
    assert "LLM_BASE_URL seems to name a model's server" in runs(sandboxed(source))[0].error.message
    monkeypatch.setenv("OPENAI_BASE_URL", f"{private.url}/v1")
    assert (runs(sandboxed(source))[1].output, public.seen) == ("Grüße from m", [])


def test_data_that_a_start_up_hook_loads_is_named_and_a_cache_is_not(sandboxed, runs, caplog):
    source = """
        NOTES, UNUSED, NEVER_FILLED, cache, client = [], [], [], {}, None
        class Index:
            def __init__(self): self.vectors, self.other = None, None
            def search(self): return self.vectors
        index = Index()
        def start_up(): NOTES.append(1), UNUSED.append(1), vars(index).update(vectors=[1], other=1)
        def helper(): return [each for each in NOTES], NEVER_FILLED
        def run(question):
            global client
            client, cache[question] = client or "made", 1
            return helper(), index.search()
    """
    sandboxed(source)
    import trying

    trying.start_up()
    runs(sl.Candidate(trying.run, sandbox=sl.Sandbox()), primary=trying.run)
    [message] = caplog.messages
    assert sorted(re.findall(r"put into (\S+)", message)) == ["trying:NOTES", "trying:index.vectors"]


def test_a_log_that_loguru_rotates_is_no_attempt(sandboxed, runs):
    source = """
        from loguru import logger
        logger.add("logs/app_{time}.log", rotation="100 B", retention=1, compression="gz", catch=False)
        logger.add("app.log", rotation="100 B", catch=False)
        def run(question): return [logger.info(question * 90) for _ in range(5)].count(None)
    """
    assert [(run.output, run.effects.blocked) for run in runs(sandboxed(source), "a", "b")] == [(5, [])] * 2
    assert not [*Path().glob("*log*")]


def test_a_module_that_makes_uvloop_the_default_still_reaches_its_model(sandboxed, runs, provider, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    source = """
        import asyncio, openai, uvloop
        asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
        async def run(question): return (await openai.AsyncOpenAI().responses.create(model="m", input="")).output_text
    """
    assert runs(sandboxed(source))[0].output == "Grüße from m"


def test_a_module_that_sets_up_redaction_is_not_told_to_pass_the_key(sandboxed, runs, caplog, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "ab" * 32)
    [run] = runs(sandboxed("def run(question): return 1\nshadow = sl.Shadow('x', candidate=run, redact=sl.Redactor())"))
    assert (run.output, caplog.messages) == (1, [])


NEEDY = """
    import contextlib, dotenv, glob, pydantic_settings, requests, sqlite3
    dotenv.load_dotenv()
    class Settings(pydantic_settings.BaseSettings):
        model_config = {{"env_prefix": "APP_"}}
        region: str
    PROMPT = open("prompt.txt").read()
    INDEX = os.environ["INDEX_NAME"]
    settings = Settings()
    def run(question):
        notes = [open(path).read() for path in glob.glob("notes/*")]
        sqlite3.connect("index.db").execute("SELECT * FROM items")
        for write in (
            lambda: open("out.txt", "w"),
            lambda: sqlite3.connect("orders.db").execute("INSERT INTO items VALUES (1)"),
            lambda: requests.post("{payments}/refund"),
            lambda: open(".env"),
        ):
            with contextlib.suppress(Exception):
                write()
        return requests.get("{search}/?q=" + question).text
"""


def test_doctor_lists_every_refusal_in_one_go_and_its_sandbox_allows_the_reads(
    sandboxed, runs, cli, make_provider, monkeypatch
):
    search, payments = make_provider(), make_provider()
    for name in ("prompt.txt", ".env", "notes/a", "notes/b"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    for name in ("index.db", "orders.db"):
        with closing(sqlite3.connect(name)) as database:
            database.execute("CREATE TABLE items (n)")
    monkeypatch.setenv("INDEX_NAME", "main")
    runs(lambda question: 0, "stored", store="shadowlane.db")
    sandboxed(NEEDY.format(search=search.url, payments=payments.url))

    printed = cli("doctor", "trying:run", status=1).stdout
    host, other = (each.url.removeprefix("http://") for each in (search, payments))
    for line in (
        'read prompt.txt (at trying.py:9)\n      PROMPT = open("prompt.txt").read()',
        "read the variable INDEX_NAME (at trying.py:10)",
        "read the variable APP_REGION (at trying.py:11)",
        "out.txt (at trying.py:16)",
        "orders.db (at trying.py:17)",
        f"send {other} a request that may write (at trying.py:18)",
        f"connect to {host} (at trying.py:23)",
    ):
        assert line in printed
    suggested = {"env": ["INDEX_NAME", "APP_REGION"], "hosts": [host], "read": ["prompt.txt", "notes", "index.db"]}
    assert eval(re.search(r"sl.Candidate\(\.\.\., sandbox=(.*)\)", printed)[1]) == sl.Sandbox(**suggested)
    assert (".env" in printed.replace("os.environ", ""), search.seen, payments.seen, Path("out.txt").exists()) == (
        False,
        [],
        [],
        False,
    )

    monkeypatch.setenv("APP_REGION", "eu")
    Path("shadowlane.toml").write_text("\n".join(re.findall(r"^  (\[sandbox]|\w+ = \[.*)$", printed, re.MULTILINE)))
    cli("rerun", "--candidate", "trying:run", "--name", "again")
    assert ([each.path for each in search.seen], payments.seen) == (["/?q=stored"], [])


def test_doctor_passes_a_candidate_that_needs_nothing_and_stores_nothing(sandboxed, runs, cli):
    sandboxed("def run(question): return question")
    assert "loads, but was not run: no input is stored" in cli("doctor", "trying:run").stdout
    assert not Path("shadowlane.db").exists()
    runs(lambda question: 0, store="shadowlane.db")
    assert "refused it nothing.\n\ntrying:run ran on the record" in cli("doctor", "trying:run").stdout
    assert len(json.loads(cli("export").stdout)["candidates"]) == 1
    assert "No module named 'absent'" in cli("doctor", "absent:run", status=1).stdout


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [
        ("def run(question, tools): ...", 0, "loads, but was not run: it takes a toolbox. Add --tools MODULE:NAME."),
        ("def run(query): ...", 0, "no stored input fits it. For the newest, it has no parameter 'question'."),
        ("import absent", 1, "cannot run."),
        ("def run(question): return 1 / 0", 1, "failed on the record"),
    ],
)
def test_doctor_does_not_read_as_a_success_unless_the_candidate_ran(sandboxed, runs, cli, source, status, said):
    sandboxed(source)
    runs(lambda question: 0, store="shadowlane.db")
    printed = cli("doctor", "trying:run", status=status).stdout
    assert said in printed
    assert "refused it nothing" not in printed


def test_rerun_leaves_it_to_the_report_to_ask_for_scores(sandboxed, runs, cli):
    sandboxed("def run(question): return question")
    runs(lambda question: 0, store="shadowlane.db")
    assert cli("rerun", "--candidate", "trying:run", "--name", "again").stderr.endswith("Next: shadowlane report\n")
