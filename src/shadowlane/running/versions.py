"""The version of a code candidate that was given none: a short hash of the source of the module that defines it."""

import ast
import functools
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import machinery, util
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

_MOST_STEPS = 50  # Wrappers and imports can go round in a circle.
_FUNCTIONS = (FunctionType, MethodType, functools.partial)
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def source_version(target: object, function: object = None, given_in: str | None = None) -> str | None:
    """`function` is the target as this process has loaded it, if it has. None means that no source was found.

    What a library has built, such as a chain, is also defined by the file that it is `given_in`. Nothing is imported.
    """
    sources = set(_named_sources(target)) if isinstance(target, str) else set()
    if function is not None:
        loaded: list[tuple[str, bytes]] = []
        with suppress(Exception):  # An object can do anything when it is looked at, and the service has to start.
            loaded.extend(_loaded_sources(function))
        sources.update(source for _, source in loaded)
        if not isinstance(target, str) and all(path.startswith(LIBRARIES) for path, _ in loaded):
            sources.update(filter(None, [_read(given_in, None)]))
    lines = sorted(b"\n".join(source.splitlines()) for source in sources)
    return hashlib.sha256(b"\0".join(lines)).hexdigest()[:8] if lines else None


def _loaded_sources(function: object) -> Iterator[tuple[str, bytes]]:
    """Each file and source behind a callable, seen through partials, decorators, bound methods and objects."""
    found: list[Any] = [function]
    for each in found:
        inner: list[Any] = []
        if isinstance(each, functools.partial):
            inner = [each.func, *_functions([*each.args, *each.keywords.values()])]
        elif inspect.ismethod(each):
            inner = [each.__func__, each.__self__ if isinstance(each.__self__, type) else type(each.__self__)]
        elif callable(wrapped := inspect.getattr_static(each, "__wrapped__", None)):
            inner = [wrapped]
        elif isinstance(each, FunctionType):
            path = each.__code__.co_filename
            yield path, _read(path, each.__globals__.get("__loader__")) or _compiled(each).encode()
            inner = _functions(enclosed(each))  # A decorator that does not use `functools.wraps`.
        elif isinstance(each, type):
            module = sys.modules.get(each.__module__)
            path = getattr(module, "__file__", None) or ""
            source = _read(path, getattr(module, "__loader__", None))
            yield path, source or each.__qualname__.encode()
            if not source:
                inner = _functions(vars(each).values())
        elif inspect.isbuiltin(each):
            yield "", each.__qualname__.encode()
        else:
            inner = [type(each), *_functions([type(each).__call__, *getattr(each, "__dict__", {}).values()])]
        found += [new for new in inner if all(new is not old for old in found)][: _MOST_STEPS - len(found)]


def _functions(values: Iterable[object]) -> list[Any]:
    """`isinstance` would ask each value for its class, which evaluates a lazy object."""
    return [value for value in values if issubclass(type(value), _FUNCTIONS)]


def enclosed(function: FunctionType) -> Iterator[object]:
    """The values in its closure."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents


def _compiled(value: object) -> str:
    """For a function without a file, as in a notebook: its instructions and constants, but not its place."""
    if isinstance(value, FunctionType):
        return _compiled((value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items())))
    if isinstance(value, CodeType):
        return _compiled((value.co_code, value.co_names, value.co_varnames, value.co_consts))
    if isinstance(value, tuple | frozenset):
        parts = list(map(_compiled, value))
        return f"({','.join(parts if isinstance(value, tuple) else sorted(parts))})"
    if isinstance(value, int):
        return hex(value)  # A very long one has no `repr`.
    return ascii(value) if isinstance(value, str | bytes | float | complex) else type(value).__name__


def _named_sources(target: str) -> list[bytes]:
    """The source behind an import string. A name that its module only imports is followed to where it comes from."""
    module, _, attribute = target.partition(":") if ":" in target else target.rpartition(".")
    name, found = attribute.partition(".")[0], []
    for _ in range(_MOST_STEPS):
        if not ((spec := _spec(module)) and (source := _read(spec.origin, spec.loader))):
            break
        found = [source]
        package = module if spec.submodule_search_locations else module.rpartition(".")[0]
        if not (origin := _imported_from(source, package, name)):
            break
        module, name = origin
    return found


def _spec(module: str) -> machinery.ModuleSpec | None:
    """`find_spec` would import the packages of a dotted name, so it is asked for the first part alone."""
    first, *rest = module.split(".")
    with suppress(ImportError, ValueError):
        spec = util.find_spec(first)
        for part in rest:
            spec = spec and machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        return spec
    return None


def _imported_from(source: bytes, package: str, name: str) -> tuple[str, str] | None:
    """The module and the name there, if the last statement that binds `name` is a `from ... import`."""
    with suppress(SyntaxError, ValueError, ImportError, RecursionError):
        for statement in reversed(ast.parse(source).body):
            if isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    if (alias.asname or alias.name) == name:
                        return util.resolve_name("." * statement.level + (statement.module or ""), package), alias.name
            elif getattr(statement, "name", None) == name or any(
                isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
                for node in (ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ())
            ):
                break
    return None


def _read(path: str | None, loader: Any) -> bytes | None:
    """Through the module's loader, which can also read from an archive."""
    with suppress(OSError, ValueError):
        if path:
            return bytes(loader.get_data(path)) if hasattr(loader, "get_data") else Path(path).read_bytes()
    return None
