"""What libraries look for as a matter of course is no lack. The refusals are played, so that no sandbox is needed."""

import subprocess
import sys
from pathlib import Path

import pytest

PLAYED = """
import importlib.metadata, os, sys, zipfile
import jinja2
from shadowlane.running.sandbox import refused_reads

def refuse(event, args):
    if event in ("open", "os.listdir") and os.path.realpath(str(args[0])).startswith(os.path.realpath("app")):
        raise PermissionError

refused_reads._SYSTEM_FILES += (os.path.abspath("etc"),)
refused_reads.Noticer("app", [], lambda refusal: print(os.path.relpath(refusal.name))).watch([], [])
sys.addaudithook(refuse)
try:
    {}
except PermissionError:
    pass
"""


@pytest.mark.parametrize(
    ("asking", "lacked"),
    [
        ("[*importlib.metadata.distributions(path=['app'])]", []),
        ("zipfile.ZipFile('app/notes')", ["app/notes"]),
        ("jinja2.FileSystemLoader('etc').get_source(None, 'resolv.conf')", []),
        ("jinja2.FileSystemLoader('app').get_source(None, 'notes')", ["app/notes"]),
    ],
    ids=["a search for plugins", "an archive", "a system's file that is a link", "a template"],
)
def test_only_a_read_that_is_no_routine_search_is_noted(asking, lacked):
    for name in "app", "etc":
        Path(name).mkdir()
    Path("app/notes").touch()
    Path("etc/resolv.conf").symlink_to("../app/notes")
    done = subprocess.run([sys.executable, "-c", PLAYED.format(asking)], capture_output=True, text=True, check=True)
    assert sorted(set(done.stdout.split())) == lacked
