"""What holds for the manual as a whole. The other files here run its blocks, one test for each page."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from shadowlane.config import Config
from tests.cli.config_keys import every_key
from tests.docs import reference
from tests.docs.pages import EXTRAS, PAGES, ROOT, Page, blocks, runs


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def listed(heading):
    """The names in the first column of that section of settings.md."""
    section = text("docs/reference/settings.md").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return {name for cell in re.findall(r"^\|(.*?)\|", section, re.M) for name in re.findall("`(.+?)`", cell)}


def test_every_page_with_code_has_a_test_that_runs_it():
    modules = [import_module(f"tests.docs.{path.stem}") for path in Path(__file__).parent.glob("test_*.py")]
    tests = [test for module in modules for name, test in vars(module).items() if name.startswith("test_")]
    marks = [mark for test in tests for mark in getattr(test, "pytestmark", ()) if mark.args[:1] == ("page",)]
    with_code = {name for name in PAGES if any(block.info != "text" for block in blocks(name))}
    assert with_code == {mark.args[1][0] for mark in marks}, "Give each such page a test with @runs."


def test_a_block_of_any_language_or_none_is_noticed_until_it_is_run(tmp_path):
    path = tmp_path / "new.md"
    path.write_text("```python\nx = 1\n```\n```\nls\n```\n```text\nshown\n```\n- item\n  ~~~ruby\n  1\n  ~~~\n")
    page = Page(path, None, {})
    assert page.unrun() == [f"{path}:1", f"{path}:4", f"{path}:11"]
    assert page.python()["x"] == 1
    assert page.unrun() == [f"{path}:4", f"{path}:11"]


def test_the_command_reference_is_current():
    assert text(reference.PATH) == reference.generated(), "Run: .venv/bin/python -m tests.docs.reference"


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere_and_flags_exist(name):
    for target, _, anchor in re.findall(r"\]\((?!https://)([^)#]*)(#([^)]+))?\)", text(name)):
        path = (ROOT / name).parent / target if target else ROOT / name
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(path), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], target
    flags = re.compile(r"`(--[a-z-]*[a-z])(?![a-z-])")
    assert set(flags.findall(text(name))) <= set(flags.findall(text(reference.PATH)))


def test_the_readme_or_the_index_of_the_reference_lists_every_page():
    linked = {
        (ROOT / index).parent / target
        for index in ("README.md", "docs/reference/README.md")
        for target in re.findall(r"\]\(([^)#]+)\)", text(index))
    }
    assert [name for name in PAGES if ROOT / name not in linked] == ["README.md"]


def test_the_manual_outside_the_reference_stays_short():
    names = [name for name in [*PAGES, "CHANGELOG.md"] if not name.startswith("docs/reference/")]
    assert sum(len(text(name).split()) for name in names) <= 16_000


@runs("docs/reference/settings.md")
def test_one_page_lists_every_extra_config_key_and_variable(page):
    page.sh("pip install")
    assert listed("Extras") == EXTRAS.keys()
    keys = set(every_key(Config))
    assert listed("The config file") == {".".join(key) for key in keys - {key[:-1] for key in keys}}
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    ours = {name for name in listed("Environment variables") if name.startswith("SHADOWLANE_")}
    assert ours == set(re.findall(r"SHADOWLANE_[A-Z_]+", source))
