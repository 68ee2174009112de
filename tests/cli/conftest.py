import sys
from subprocess import CompletedProcess

import pytest
import typer

from shadowlane.cli import main
from tests.commands import built_once


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process. Unlike `cli`, it checks nothing, and leaves `sys.path` for the test to see."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(typer.main, "get_command", built_once)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["shadowlane", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        return CompletedProcess(args, ended.value.code, *capsys.readouterr())

    return run
