import ast
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

# Ways to need each extra. They run beside the demo's store.
COMMANDS = {
    "proxy --upstream http://127.0.0.1:{port} --port 0": "proxy",
    "ui --store shadowlane-demo.db --port 0": "ui",
    "report demo-rag --store shadowlane-demo.db --format html": "ui",
    "score demo-rag --store shadowlane-demo.db --judge local": "local",
    "status --store postgresql://127.0.0.1:{port}/absent": "postgres",
    "worker --candidate-model new --store postgresql://127.0.0.1:{port}/absent": "postgres",
}
STATEMENTS = {
    "sl.Redactor()": "redact",
    "import shadowlane.integrations.langchain": "langchain",
    "import shadowlane.integrations.llama_index": "llama-index",
    "import shadowlane.integrations.mcp": "mcp",
    "import shadowlane.integrations.openai_agents": "openai-agents",
    "import shadowlane.integrations.pydantic_ai": "pydantic-ai",
    "os.environ['SHADOWLANE_KEY'] = '0123456789abcdef' * 4; sl.compare('shadowlane-demo.db', 'demo-rag')": "encryption",
}
ATTEMPT = """
import os, sys
import shadowlane as sl

try:
    exec(sys.argv[1])
except sl.ShadowlaneError as error:
    sys.exit(str(error))
"""

IMPORT = """
import os, sys, threading

changes = []
def watch(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if writes or event in ("os.mkdir", "sqlite3.connect", "_thread.start_new_thread", "_thread.start_joinable_thread"):
        changes.append(event)

sys.addaudithook(watch)
import shadowlane
print(threading.active_count(), changes)
from shadowlane import Candidate, MemoryStore, Shadow, record_contexts
print(threading.active_count(), changes)
"""


def attempt(*command, **options):
    # Without PYTHONPATH, nothing can be imported from the checkout by accident.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_", "SHADOWLANE_"))}
    return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", env=env, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the tracked files as they are now, committed or not."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git and a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run("git", *settings, *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def dist(repository, tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    [built] = dist.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def core(wheel, tmp_path_factory):
    """A folder with the wheel installed without extras, and what the demo printed there."""
    folder = tmp_path_factory.mktemp("core")
    return folder, demo_after_installing(wheel, folder)


def demo_after_installing(requirement, folder):
    """Into an empty environment, so that a dependency which is not declared is missing."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    output = run(folder / "venv/bin/shadowlane", "demo", cwd=folder)
    assert (folder / "shadowlane-demo.db").is_file()
    return output


def test_importing_starts_no_thread_and_creates_no_file(tmp_path):
    assert run(sys.executable, "-B", "-c", IMPORT).splitlines() == ["1 []", "1 []"]
    assert not list(tmp_path.iterdir())


def test_the_wheel_holds_the_typed_package_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert "shadowlane/py.typed" in names
    assert {name for name in names if ".dist-info/" not in name} == set(
        run("git", "ls-files", "shadowlane", cwd=repository / "src").splitlines()
    )
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_the_sdist_holds_the_tracked_files_and_nothing_else(dist, repository):
    [sdist] = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names == {"PKG-INFO", *run("git", "ls-files", cwd=repository).splitlines()}


def test_every_package_that_the_source_imports_is_declared():
    lines = [*PROJECT["dependencies"], *(line for extra in PROJECT["optional-dependencies"].values() for line in extra)]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    declared |= {"shadowlane", "opentelemetry-api", "python-dotenv"}  # Those are used if the application has them.
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    homes, outside = packages_distributions(), imported - sys.stdlib_module_names - {"annotationlib"}  # From 3.14.
    assert "msgspec" in outside
    assert not {name for name in outside if declared.isdisjoint(map(canonicalize_name, homes.get(name, [name])))}


def test_it_works_when_installed_from_a_wheel(core):
    folder, demo = core
    assert "worse" in demo
    assert "Traceback" not in attempt(folder / "venv/bin/shadowlane", "doctor", cwd=folder).stderr


def test_the_core_install_is_at_most_30_packages(core):
    installed = sorted(path.name for path in core[0].glob("venv/lib/*/site-packages/*.dist-info"))
    assert any(name.startswith("shadowlane-") for name in installed)
    assert len(installed) <= 30, installed


def test_each_absent_extra_gives_its_install_command(core):
    folder, _ = core
    assert {*COMMANDS.values(), *STATEMENTS.values(), "sandbox"} == set(PROJECT["optional-dependencies"])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        ways = [(["shadowlane", *line.format(port=port).split()], extra) for line, extra in COMMANDS.items()]
        ways += [(["python", "-c", ATTEMPT, statement], extra) for statement, extra in STATEMENTS.items()]
        for (program, *arguments), extra in ways:
            done = attempt(folder / "venv/bin" / program, *arguments, cwd=folder, timeout=60)
            assert done.returncode, arguments
            assert f"with [{extra}] after its name or path" in done.stderr, (arguments, done.stderr)
            assert "Traceback" not in done.stderr, (arguments, done.stderr)


def test_it_works_when_installed_from_a_git_url(repository, tmp_path):
    assert "worse" in demo_after_installing(f"shadowlane[sandbox] @ git+file://localhost{repository}", tmp_path)
