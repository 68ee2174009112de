"""A framework's private names are used only in its integration's `_private_api.py`."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import shadowlane

SOURCE = Path(shadowlane.__file__).parent
INTEGRATIONS = SOURCE / "integrations"
FILES = sorted(path for path in INTEGRATIONS.rglob("*.py") if path.name != "_private_api.py")
PYTHONS_OWN = {"_replace", "_asdict", "_make", "_abc_impl", "_is_protocol"}
EACH_FILE = pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(INTEGRATIONS)))


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name)) and not name.startswith("_shadowlane")


def members(tree):
    """The methods of the classes in it, and the attributes that they set on themselves."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield from (each.name for each in node.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
            attributes = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
            stored = (each for each in attributes if isinstance(each.ctx, ast.Store))
            yield from (each.attr for each in stored if ast.unparse(each.value) == "self")


def foreign_names(tree, own):
    """Private names that it imports from another package, or uses as an attribute, a keyword or a string."""
    imported, used = [], []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', '')}.{each.name}".lstrip(".") for each in node.names]
            imported += [part for path in paths if not path.startswith("shadowlane.") for part in path.split(".")]
        elif isinstance(node, ast.Attribute):
            used.append(node.attr)
        elif isinstance(node, ast.keyword):
            used.append(node.arg or "")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            used += node.value.split(".")
    return set(filter(is_private, {*imported, *(set(used) - own - PYTHONS_OWN)}))


def overridden(kind):
    """The private members of a class that a base class from another package has too."""
    bases = [base for base in kind.__mro__ if not base.__module__.startswith("shadowlane.")]
    return set(filter(is_private, vars(kind))) & {name for base in bases for name in vars(base)} - PYTHONS_OWN


def parsed(path):
    return ast.parse(path.read_text("utf-8"))


@EACH_FILE
def test_no_other_file_uses_a_private_name_of_a_framework(path):
    # `mcp.connected` changes a `Tools` in place.
    relatives = [SOURCE / "actions" / "tools.py", path] if path.parent == INTEGRATIONS else path.parent.glob("*.py")
    own = {name for each in relatives for name in members(parsed(each))}
    assert foreign_names(parsed(path), own) == set()


@EACH_FILE
def test_no_other_file_overrides_a_private_method_of_a_framework(path):
    name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    classes = [each for each in vars(importlib.import_module(name)).values() if isinstance(each, type)]
    assert [each for each in classes if each.__module__ == name and overridden(each)] == []


@pytest.mark.parametrize(
    "source",
    [
        "import framework._hidden",
        "from framework._hidden import shown",
        "from framework import _hidden as shown",
        "agent._hidden()",
        "Agent._hidden = patched",
        "getattr(agent, '_hidden', None)",
        "vars(agent)['_hidden'] = patched",
        "replace(agent, _hidden=None)",
        "class Child(Agent):\n def run(self): return self._hidden",
    ],
)
def test_each_way_to_use_a_private_name_is_found(source):
    tree = ast.parse(source)
    assert foreign_names(tree, set(members(tree))) == {"_hidden"}


def test_an_override_is_found():
    base = type("Agent", (), {"_hidden": None, "__module__": "framework"})
    child = type("Child", (base,), {"_hidden": None, "_own": None, "__module__": "shadowlane.integrations"})
    assert overridden(child) == {"_hidden"}
