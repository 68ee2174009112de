"""Runs the fenced blocks of one page of the manual, and keeps track of those that nothing ran."""

import os
import re
import shlex
import subprocess
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from shadowlane.config import load_config
from tests.commands import run_in_this_process
from tests.promises import eventually

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT)) for name in ("README.md", "docs/**/*.md", "examples/*.md") for path in ROOT.glob(name)
]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SERVERS = ("shadowlane ui", "shadowlane proxy", "shadowlane worker", "gunicorn service")


def runs(name):
    """Gives the test that page as `page`. The test fails unless it runs every block but those tagged `text`."""
    return pytest.mark.parametrize("page", [name], indirect=True, ids=[""])


def blocks(name):
    tokens = MarkdownIt().parse((ROOT / name).read_text(encoding="utf-8"))
    return [token for token in tokens if token.type in ("fence", "code_block")]


class Page:
    def __init__(self, name, monkeypatch, swaps):
        self._monkeypatch, self._blocks = monkeypatch, blocks(name)
        self.name, self.swaps, self.names = name, swaps, {"__name__": "manual"}

    def unrun(self):
        return [f"{self.name}:{block.map[0] + 1}" for block in self._blocks if block.info != "text"]

    def take(self, language, holding=""):
        """The first such block that has not been taken, with loopback addresses in place of real ones."""
        block = next((each for each in self._blocks if each.info == language and holding in each.content), None)
        assert block, f"{self.name} has no further {language} block that holds {holding!r}"
        self._blocks.remove(block)
        text = block.content
        for old, new in self.swaps.items():
            text = text.replace(old, new)
        assert not re.search(r"://(?![^/\s]*127\.0\.0\.1)|:443\b", text), f"Add this address to `swaps`:\n{text}"
        return text

    def save(self, language, path=None, holding=""):
        """Without a path, the block names its file in a comment on its first line."""
        text = self.take(language, holding)
        path = Path(path or re.match(r"# (\S+\.py)\n", text)[1])
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def python(self, holding="", **names):
        """A page's blocks share their names."""
        path = self.save("python", f"block{len(self._blocks)}.py", holding)
        self.names |= names
        exec(compile(path.read_text(encoding="utf-8"), path.absolute(), "exec"), self.names)
        return self.names

    def toml(self, holding=""):
        return load_config(self.save("toml", "shadowlane.toml", holding))

    def shows(self, output, holding=""):
        lines = [line.split() for line in output.splitlines()]
        assert not [line for line in self.take("text", holding).splitlines() if line.split() not in lines], output

    def lines(self, holding=""):
        return self.take("sh", holding).replace("\\\n", "").splitlines()

    def sh(self, holding="", statuses=None):
        """What each line printed. Each must exit with 0, unless `statuses` lists others."""
        lines = self.lines(holding)
        return [self.run(line, status) for line, status in zip(lines, statuses or [0] * len(lines), strict=True)]

    def run(self, line, status=0):
        assert not any(each in line for each in SERVERS), f"Start this with `serving`: {line}"
        words = shlex.split(line, comments=True)
        if words[:2] == ["pip", "install"]:
            return check_install(words[2:])
        if words[0] == "make":  # Really running `make test` here would never end.
            return self._bash(shlex.join(["make", "--dry-run", "-C", str(ROOT), *words[1:]]), status).stdout
        if words[0] == "export":
            name = words[1].partition("=")[0]
            self._monkeypatch.setenv(name, value := self._bash(f'{line}\nprintf %s "${name}"', status).stdout)
            return value
        if words[0] == "shadowlane" and "|" not in words:  # Much quicker than through a shell.
            words, file = (words[:-2], words[-1]) if words[-2] == ">" else (words, os.devnull)
            output = checked(run_in_this_process(words[1:]), status).stdout
            Path(file).write_text(output, encoding="utf-8")
            return output
        return self._bash(line, status).stdout

    def _bash(self, line, status):
        command = ["bash", "-e", "-o", "pipefail", "-c", line]
        return checked(subprocess.run(command, capture_output=True, encoding="utf-8", timeout=150), status)

    @contextmanager
    def serving(self, line, *more, ready=r"http://127\.0\.0\.1:\d+"):
        """Yields what the server said when it was ready, and then stops it. `more` asks for a free port."""
        words = [*shlex.split(line, comments=True), *more]
        with (log := Path("server.log")).open("w") as file:
            server = subprocess.Popen(["env", *words], stdout=file, stderr=file)
        try:
            eventually(lambda: server.poll() is not None or re.search(ready, log.read_text()), 120)
            assert server.poll() is None, log.read_text()
            yield re.search(ready, log.read_text())[0]
            server.terminate()
            assert server.wait(60) == 0, log.read_text()
            assert "Traceback" not in log.read_text()
        finally:
            server.terminate()
            server.wait(60)


def checked(done, status):
    assert done.returncode == status, f"{done.args}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def check_install(requirements):
    """tests/test_install.py really installs. Here an extra must exist, and a package be one that the tests use."""
    for requirement in requirements:
        if ours := re.fullmatch(r"(?:/path/to/)?shadowlane(?:-\S+\.whl)?\[(.+)\](?: @ git\+\S+)?", requirement):
            assert set(ours[1].split(",")) <= EXTRAS.keys()
        else:
            assert requirement in (ROOT / "requirements-dev.txt").read_text().split()
    return ""
