import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.careless.candidates import NOTICED, UNNOTICED

NEEDED = """shadowlane msgspec sandlock psutil opentelemetry typing_extensions cloudpickle py_landlock pyseccomp httpx2
    httpcore2 h11 idna anyio truststore""".split()  # noqa: SIM905
NOBODY = 65534


@pytest.fixture(scope="module")
def home():
    """A copy of the world and what it imports, where any user can read them."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(Path(__file__).with_name("careless"), home / "app")
        (home / "site-packages").mkdir()
        for spec in filter(None, map(importlib.util.find_spec, NEEDED)):
            source = Path(next(iter(spec.submodule_search_locations or [spec.origin])))
            for each in (source, *source.parent.glob(f"{spec.name}*.dist-info")):
                (shutil.copytree if each.is_dir() else shutil.copy)(each, home / "site-packages" / each.name)
        subprocess.run(["chmod", "-R", "a+rX", home], check=True)
        yield home


@pytest.fixture(params=["root", "ordinary"])
def world(request, enforceable, home):
    python, switch, user = sys.executable, {}, os.getuid()
    if request.param == "root" and user != 0:
        pytest.skip("needs to be run as root")
    if request.param == "ordinary" and user == 0:
        user, switch = NOBODY, {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        interpreters = [Path(python).resolve(), Path("/usr/bin/python{}.{}".format(*sys.version_info))]
        usable = [each for each in interpreters if each.exists() and all(p.stat().st_mode & 1 for p in each.parents)]
        python = usable[0] if usable else pytest.skip("needs a Python of this version that any user can run")

    def run(mode):
        env = {"PYTHONPATH": str(home / "site-packages"), "PATH": os.defpath}
        done = subprocess.run(
            [python, "-B", "world.py", mode], cwd=home / "app", env=env, capture_output=True, **switch
        )
        assert done.returncode == 0, done.stderr
        assert [b"did not let it write" in line for line in done.stderr.splitlines()] == [True] * (mode != "free")
        lines = {line["case"]: line for line in map(json.loads, done.stdout.splitlines())}
        assert (list(lines), {line["user"] for line in lines.values()}) == ([*NOTICED, *UNNOTICED], {user})
        return lines

    return run


def test_every_careless_candidate_has_its_effect_without_the_sandbox(world):
    lines = world("free")
    assert len(lines) >= 15
    assert [case for case, line in lines.items() if not line["changed"]] == []


@pytest.mark.parametrize("mode", ["sandboxed", "with-a-host"])
def test_none_has_it_in_the_sandbox_and_swallowing_the_error_does_not_hide_it(world, mode):
    lines = world(mode)
    assert [case for case, line in lines.items() if line["changed"]] == []
    assert {(line["output"], line["evidence"]) for line in lines.values()} == {("done", "enforced")}
    assert [case for case in NOTICED if not lines[case]["blocked"]] == []
