import sys
from functools import cache
from subprocess import CompletedProcess

import pytest
import typer

from shadowlane.cli import main

built_once = cache(typer.main.get_command)


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process, so that whatever would be a traceback is raised into the test."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(typer.main, "get_command", built_once)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["shadowlane", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        return CompletedProcess(args, ended.value.code, *capsys.readouterr())

    return run
