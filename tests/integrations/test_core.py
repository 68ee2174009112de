import subprocess
import sys

EVERYTHING = """
import importlib, pkgutil, sys
from unittest.mock import MagicMock
import shadowlane

sys.modules.update(torch=MagicMock(), transformers=MagicMock())  # They take ten seconds, and only CI has them.

for module in pkgutil.iter_modules(shadowlane.__path__, "shadowlane."):
    if module.ispkg and module.name.count(".") == 1 and module.name != "shadowlane.integrations":
        for inner in pkgutil.iter_modules(importlib.import_module(module.name).__path__):
            importlib.import_module(f"{module.name}.{inner.name}")
shadowlane.Tools().read(lambda order: order, name="lookup")
frameworks = {"agents", "pydantic_ai", "langchain", "langchain_core", "langgraph", "llama_index", "mcp"}
print("shadowlane.actions.foreign" in sys.modules, sorted(frameworks & sys.modules.keys()))
"""


def test_the_core_imports_no_framework():
    done = subprocess.run([sys.executable, "-c", EVERYTHING], capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr
