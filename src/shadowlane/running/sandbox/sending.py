"""Sending a callable or a type to a child. Pickles go only this way: from the service to the child.

What a module defines travels as its name, and the child imports that module. The rest travels by value: lambdas,
objects, and whatever the main script or a notebook defines, so that the child never runs those again.
"""

import io
import pickle
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from importlib import machinery
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from shadowlane.actions.tools import Tools
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.providers import PROVIDERS
from shadowlane.running.candidate import StandIn
from shadowlane.running.versions import LIBRARIES

MAX_BYTES = 256 * 2**20

_SDK_CLIENTS = {
    "OpenAI": PROVIDERS[0],
    "AsyncOpenAI": PROVIDERS[0],
    "Anthropic": PROVIDERS[1],
    "AsyncAnthropic": PROVIDERS[1],
}
_ALWAYS_BY_VALUE = (ModuleType, type, FunctionType, str, bytes, int, float, tuple, frozenset, type(None))
_registering = threading.Lock()


def pickled(value: object, replacements: Mapping[str, str]) -> bytes:
    """`replacements` has keys and base URLs, with what a child gets for each. Raises ShadowlaneError with the cause."""
    try:
        try:
            pieces = _Pickler().pieces_of(value)  # Several times as fast as the other, which looks at every object.
            if any(old.encode(errors="surrogatepass") in piece for old in replacements for piece in pieces):
                pieces = _SwappingPickler(replacements, {}, {}).pieces_of(value)
        except Exception:  # What cannot be copied, the child may still get by importing the module that holds it.
            pieces = _SwappingPickler(replacements, dict(module_variables()), {}).pieces_of(value)
        return b"".join(pieces)
    except Exception as error:
        raise ShadowlaneError(f"{type(error).__name__}: {error}") from None


def unpickled(data: bytes) -> Any:
    """In the child."""
    return _Unpickler(io.BytesIO(data)).load()


def is_importable(name: str) -> bool:
    """Whether a child that imports this name gets the module which this process has loaded."""
    top = name.partition(".")[0]
    if top in ("__main__", "__mp_main__") or (spec := getattr(sys.modules.get(top), "__spec__", None)) is None:
        return False
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    found: machinery.ModuleSpec | None = next(filter(None, (each.find_spec(top, None) for each in finders)), None)
    return found is not None and found.origin == spec.origin


class _Buffer:
    """A pickle in small pieces, so that no step on it holds the interpreter lock for long. No text is split."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self._size = 0

    def write(self, data: Any) -> None:
        self._size += memoryview(data).nbytes
        if self._size > MAX_BYTES:
            raise pickle.PicklingError(f"its data is over the limit of {MAX_BYTES // 2**20} MiB")
        self.pieces.append(bytes(data))
        time.sleep(0)  # Requests go first.


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self._buffer = _Buffer()
        self._importable: dict[str, bool] = {}
        super().__init__(self._buffer)

    def pieces_of(self, value: object) -> list[bytes]:
        self.dump(value)
        return self._buffer.pieces

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Tools:  # A candidate's tools are those of its toolbox, and the real ones stay in the service.
            return Tools, ()
        if kind.__module__.partition(".")[0] in ("openai", "anthropic") and kind.__name__ in _SDK_CLIENTS:
            return _new_client(value), ()
        if (reduced := _library_object(value)) is not None:
            return reduced
        named = issubclass(kind, type) or (callable(value) and "__qualname__" in getattr(value, "__dict__", ()))
        module = getattr(value, "__module__", None) if named or kind is FunctionType else None
        if isinstance(module, str) and module not in self._importable:
            self._importable[module] = is_importable(module)
        if module and not (self._importable.get(module) or isinstance(value, type | FunctionType)):
            return _decorated(value)
        with _by_value(None if module is None or self._importable.get(module) else sys.modules.get(module)):
            reduced = super().reducer_override(value)
        by_name = reduced is NotImplemented and module is not None
        if not by_name and (kind is FunctionType or kind.__module__ == "shadowlane.capture.shadow"):
            stand_in = vars(value).get("_stand_in")
            if isinstance(stand_in, StandIn) and stand_in.owner is value:
                return stand_in[1:]
        return reduced


class _SwappingPickler(_Pickler):
    def __init__(self, replacements: Mapping[str, str], untried: dict[int, str], by_name: dict[int, str]) -> None:
        """`untried` has the import strings of objects, by id. Each that cannot be copied moves to `by_name`."""
        self._replacements, self._untried, self._by_name = replacements, untried, by_name
        super().__init__()

    def persistent_id(self, value: object) -> tuple[str, bytes] | None:
        """Texts within an id are bytes, or they would come through here again."""
        if type(value) is str and any(old in value for old in self._replacements):
            is_prose = len(value.split(maxsplit=1)) > 1  # A prompt may mention a URL, and must stay as it is.
            for old, new in self._replacements.items():
                value = value if is_prose and "://" in old else value.replace(old, new)
            return "text", value.encode(errors="surrogatepass")
        if name := self._untried.pop(id(value), None):
            try:  # Within it, other objects may still go by their names.
                _SwappingPickler({}, self._untried, self._by_name).pieces_of(value)
            except Exception:
                self._by_name[id(value)] = name
        return ("name", name.encode()) if (name := self._by_name.get(id(value))) else None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, given: tuple[str, bytes]) -> Any:
        text = given[1].decode(errors="surrogatepass")
        return text if given[0] == "text" else pkgutil.resolve_name(text)


@contextmanager
def _by_value(module: ModuleType | None) -> Iterator[None]:
    """cloudpickle's list of such modules serves the whole process, so a module is on it for a moment only."""
    if module is None or module.__name__ == "__main__" or not is_users(module):
        yield
        return
    with _registering:
        new = module.__name__ not in cloudpickle.list_registry_pickle_by_value()
        cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            if new:
                cloudpickle.unregister_pickle_by_value(module)


def is_users(module: ModuleType) -> bool:
    installed = str(vars(module).get("__file__") or LIBRARIES[0]).startswith(LIBRARIES)
    return not installed and module.__name__.partition(".")[0] != "shadowlane"


def module_variables() -> Iterator[tuple[int, str]]:
    """The objects at the top of the user's modules. A module that finished loading earlier comes later, and wins."""
    for name, module in reversed(sys.modules.copy().items()):
        if type(module) is ModuleType and is_users(module) and is_importable(name):
            for key, value in vars(module).copy().items():
                if not (key.startswith("__") or issubclass(type(value), _ALWAYS_BY_VALUE)):
                    yield id(value), f"{name}:{key}"


def _decorated(value: Any) -> Any:
    """A decorator's object, from a module that a child cannot import. Many would be pickled as just their name."""
    if isinstance(value, type(cache(int))):
        return _cached, (value.__wrapped__, value.cache_parameters())
    if isinstance(value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), str):
        raise pickle.PicklingError(f"{value.__qualname__} is a {type(value).__name__}, which cannot be copied")
    return NotImplemented


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _library_object(value: Any) -> tuple[Any, ...] | None:
    """How to send an object whose own way of pickling would fail in a child, or would change it in the service."""
    kind: Any = type(value)
    if (kind.__module__, kind.__name__) == ("tiktoken.core", "Encoding"):  # Sent as a name, it would be downloaded.
        tables = {name: getattr(value, f"_{name}") for name in ("pat_str", "mergeable_ranks", "special_tokens")}
        return partial(kind, value.name, **tables), ()
    component = getattr(sys.modules.get("llama_index.core.schema"), "BaseComponent", None)
    if component and issubclass(kind, component):  # It deletes from itself each field that `pickle` cannot take.
        model = sys.modules["pydantic"].BaseModel
        return object.__new__, (kind,), model.__getstate__(value), None, None, model.__setstate__
    return None


def _new_client(client: Any) -> Callable[[], Any]:
    """A client holds connections, so the child makes its own. It keeps a key, unless that is the service's."""
    provider = _SDK_CLIENTS[type(client).__name__]
    if str(client.base_url).rstrip("/") != str(provider.url()).rstrip("/") or not provider.is_named():
        names = " or ".join((provider.url_variables[0], next(iter(provider.keys))))
        raise pickle.PicklingError(f"its {type(client).__name__} client does not take its server from {names}")
    headers = {name: value for name, value in client.default_headers.items() if name.lower() == "anthropic-beta"}
    keys = {name: key for name in ("api_key", "auth_token") if (key := getattr(client, name, None))}
    build: Callable[..., Any] = type(client)
    return partial(build, **keys, timeout=client.timeout, max_retries=client.max_retries, default_headers=headers)
