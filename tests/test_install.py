import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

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


def run(*command, **options):
    # Without PYTHONPATH, nothing can be imported from the checkout by accident.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", env=env, **options)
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
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, repository)
    [built] = folder.glob("*.whl")
    return built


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


def test_the_wheel_holds_the_typed_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert "shadowlane/py.typed" in names
    assert {name.partition("/")[0] for name in names} == {"shadowlane"}


def test_the_demo_works_when_installed_from_a_wheel(wheel, tmp_path):
    assert "faithfulness" in demo_after_installing(wheel, tmp_path)


def test_the_demo_works_when_installed_from_a_git_url(repository, tmp_path):
    assert "faithfulness" in demo_after_installing(f"git+file://localhost{repository}", tmp_path)
