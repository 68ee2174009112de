"""Run as a file, by an isolated interpreter: `boot.py MODULE SETTINGS` calls that module's `main(SETTINGS)`.

`import` lists each folder on its path, and a folder that can be listed also exposes its `.env`. So source files are
granted one by one, and found here without a listing. Until that is set up, only the standard library can be used.
"""

import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from importlib import machinery, util
from pathlib import Path


class _UnlistedFolderFinder:
    """Finds modules in one folder that cannot be listed."""

    def __init__(self, folder: str) -> None:
        try:
            os.scandir(folder).close()
        except PermissionError:
            self._folder = Path(folder)
            return
        except OSError:
            pass
        raise ImportError("Left to the usual finders.")

    def find_spec(self, name: str, target: object = None) -> machinery.ModuleSpec | None:
        stem = self._folder / name.rpartition(".")[2]
        for base in (stem / "__init__", stem):
            for suffix in (*machinery.EXTENSION_SUFFIXES, *machinery.SOURCE_SUFFIXES):
                if Path(f"{base}{suffix}").is_file():
                    return util.spec_from_file_location(name, f"{base}{suffix}")
        if not stem.is_dir():
            return None
        namespace = machinery.ModuleSpec(name, None)
        namespace.submodule_search_locations = [str(stem)]
        return namespace

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`, which would find nothing without trying. A listing that is refused is noticed."""
        usual = machinery.FileFinder(str(self._folder))
        yield from pkgutil.iter_importer_modules(usual, prefix)  # type: ignore[attr-defined]


if __name__ == "__main__":
    module, settings = sys.argv[1:]
    sys.argv[1:] = []
    sys.path[:] = json.loads(settings)["path"]
    sys.path_hooks.insert(0, _UnlistedFolderFinder)
    sys.path_importer_cache.clear()
    importlib.import_module(f"shadowlane.running.sandbox.{module}").main(settings)
