"""Stops a test from starting PostgreSQL, a browser, a model or a sandbox unless it has the marker that says so."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

# How an argument of the program's command line ends, and the marker that a test needs in order to start it.
PROGRAMS = {
    "/initdb": "postgres",
    "/playwright/driver/package/cli.js": "browser",
    "/llama-server": "model",
    "shadowlane.privacy.ner": "model",
    "/sandbox/boot.py": "sandbox",
}


class MarkerGuard:
    """Watches one test, from before its first fixture is set up."""

    def __init__(self, test):
        self._markers = {mark.name for mark in test.iter_markers()}
        self._had_torch = bool(sys.modules.get("torch"))
        self._needed = set()

    @contextmanager
    def refusing_programs(self):
        start = subprocess.Popen.__init__

        def checked_start(process, args, *more, **options):
            for word in args if isinstance(args, list | tuple) else [args]:
                self._needed |= {marker for ending, marker in PROGRAMS.items() if str(word).endswith(ending)}
            self.check()
            start(process, args, *more, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(subprocess.Popen, "__init__", checked_start)
            yield

    def check(self):
        """It is called again when the test ends, since a thread or the product may have swallowed the failure."""
        if sys.modules.get("torch") and not self._had_torch:
            self._needed.add("model")
        if missing := self._needed - self._markers:
            pytest.fail(f"This test needs @pytest.mark.{min(missing)}. See MARKERS in tests/conftest.py.")
