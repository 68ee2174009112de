"""In the child: notice the files and variables that the candidate asks for in vain, and the line that asked.

This is best effort. It marks a run that lacked something, and tells the user what to allow.
"""

import inspect
import linecache
import os
import re
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.providers import VARIABLES
from shadowlane.running.calling import with_causes
from shadowlane.running.sandbox.readable import is_env_file
from shadowlane.running.sandbox.refusals import Kind, Refusal

Frames = list[tuple[FrameType, int]]  # With their line numbers, the innermost first.

_STANDARD = (sysconfig.get_path("stdlib"), "<frozen ")
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())
_INSTALLED += tuple(each for each in sys.path if each.endswith("-packages"))
_OURS, _HOOKS = "shadowlane.", "shadowlane.running."
_SETTINGS = "pydantic_settings"
_FINDERS = ("importlib._bootstrap", "importlib.metadata", "importlib_metadata", "zipimport")  # They try each folder.
_OPENERS = (__name__, "pathlib", "zipfile")  # A finder that cannot list a folder tries it as an archive.
# Libraries look for these as a matter of course, and do well without them.
_SYSTEM_FILES = ("/proc/", "/sys/", "/etc/", "/dev/", "/usr/share/", "/usr/local/share/")
_SYSTEM_VARIABLES = re.compile(
    r"(?i)(LANG(UAGE)?|LC_.*|TZ|.*TERM.*|.*COLOR.*|COLUMNS|LINES|SHELL|USER(NAME)?|LOGNAME|PWD|CI|TE?MP|DISPLAY|.*_PROXY"
    r"|SSL_.*|.*_CA_BUNDLE|XDG_.*|PYTHON.*|PYTEST.*|LD_.*|VIRTUAL_ENV|CONDA.*|.*_NUM_THREADS|SHADOWLANE_.*|OTEL_.*"
    r"|LANGSMITH_.*|LANGCHAIN_.*|LOGFIRE_.*|SENTRY_.*|DD_.*)"
)
_ASK_THE_SYSTEM = ("platform", "uuid", "ctypes.util")  # They run programs such as `uname`, as the SDKs have them do.
_OTHER_SERVER = (
    "{0} seems to name a model's server, and without it the candidate's calls would go to another. To relay them "
    "there, give OPENAI_BASE_URL or ANTHROPIC_BASE_URL the same value in the service. Otherwise list {0} in env"
)


class Noticer:
    """Makes a `Refusal` of what the other hooks see, and has hooks of its own for reads."""

    def __init__(self, package: str, hidden: Collection[str], report: Callable[[Refusal], None]) -> None:
        self._package, self._hidden, self._report = package, tuple(hidden), report
        self._busy = threading.local()

    def note(self, kind: Kind, name: str, frames: Frames | None = None, *, direct: bool = False) -> None:
        frames = _stack() if frames is None else frames
        place = code = ""
        if own := next((each for each in frames if self._is_own(each[0])), None):
            file = own[0].f_code.co_filename
            place, code = f"{file}:{own[1]}", self._quietly(linecache.getline, file, own[1]).strip()
        self._report(Refusal(kind, name[:1000], place[-1000:], code[:200], direct or self._is_direct(frames)))

    def note_connection(self, address: str) -> None:
        self.note("request" if any(_may_write(frame) for frame, _ in _stack()) else "host", address)

    def note_program(self, name: str) -> None:
        if not any(_module(frame) in _ASK_THE_SYSTEM for frame, _ in _stack()):
            self.note("program", name)

    def note_error(self, error: BaseException, seen: Iterable[Refusal]) -> None:
        """What only the error tells: the refusals of settings, and the line behind a task's refusal."""
        causes = with_causes(error)
        frames = [each for cause in reversed(causes) for each in reversed(list(traceback.walk_tb(cause.__traceback__)))]
        writes = any(_may_write(frame) for frame, _ in frames)
        for each in [each for each in seen if each.kind == "host" and not each.place]:
            self.note("request" if writes else "host", each.name, frames)
        for cause in causes:
            with suppress(Exception):
                for kind, name in self._told_by(cause):
                    self.note(kind, name, frames)

    def watch(self, variables: Collection[str], model_servers: Collection[str]) -> None:
        """`variables` are the names that the service has. Asking in vain for one of `model_servers` raises."""

        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in ("open", "os.listdir", "os.scandir") and not getattr(self._busy, "now", False):
                with suppress(Exception):
                    if event != "open" or args[2] & os.O_ACCMODE == os.O_RDONLY:
                        self._quietly(self._check_file, os.fsdecode(args[0] or "."))

        def look_up(environ: Any, name: str) -> Any:
            try:
                return original(environ, name)
            except KeyError:
                if name in variables and name not in VARIABLES:
                    direct = self._is_direct(_stack())
                    if direct or not _SYSTEM_VARIABLES.fullmatch(name):
                        missed(name, direct)
                raise KeyError(name) from None

        def list_names(environ: Any) -> Any:
            """pydantic-settings copies the whole environment, and then takes its defaults for what is not there."""
            frames = _stack()[:10]
            sources = (frame.f_locals.get("self") for frame, _ in frames if _module(frame).startswith(_SETTINGS))
            if fields := next(filter(None, map(_settings_pattern, sources)), None):
                for name in sorted(filter(fields.fullmatch, set(variables).difference(VARIABLES, names_of(environ)))):
                    missed(name, True)
            return names_of(environ)

        def missed(name: str, direct: bool) -> None:
            self.note("variable", name, direct=direct)
            if direct and name in model_servers:
                raise ShadowlaneError(_OTHER_SERVER.format(name))

        kind: Any = type(os.environ)
        original, kind.__getitem__ = kind.__getitem__, look_up
        names_of, kind.__iter__ = kind.__iter__, list_names
        sys.addaudithook(hook)

    def _check_file(self, path: str) -> None:
        """Only the kernel knows whether a read will be refused, so it is asked first."""
        if not path.endswith(".pyc"):
            try:
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            except PermissionError:
                frames, full = _stack(), str(Path(path).resolve())
                caller = next(frame for frame, _ in frames if not _module(frame).startswith(_OPENERS))
                searching = _module(caller).startswith(_FINDERS) or _is_boot(caller)
                is_env = _module(caller).startswith("dotenv.")  # Whatever its name is.
                is_system = full.startswith(_SYSTEM_FILES) or str(Path(path).absolute()).startswith(_SYSTEM_FILES)
                if not (searching or is_env) and (self._is_direct(frames) or not is_system):
                    self.note_file(full, frames)

    def note_file(self, path: str, frames: Frames | None = None) -> None:
        if not (is_env_file(Path(path).name) or path.startswith(self._hidden)):
            self.note("file", path, frames)

    def _told_by(self, error: BaseException) -> Iterator[tuple[Kind, str]]:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, KeyError) and frames and frames[-1].f_code.co_name == "look_up":
            yield "variable", str(error.args[0])
        settings = sys.modules.get(_SETTINGS)
        for instance in (frame.f_locals.get("self") for frame in frames[-1:]):
            if settings and isinstance(instance, settings.BaseSettings):
                for each in error.errors():  # type: ignore[attr-defined]
                    if each["type"] == "missing":
                        name = each["loc"][0]
                        prefix = instance.model_config.get("env_prefix", "") * (name in type(instance).model_fields)
                        yield "variable", f"{prefix}{name}".upper()

    def _quietly(self, function: Callable[..., Any], *args: Any) -> Any:
        before, self._busy.now = getattr(self._busy, "now", False), True
        try:
            return function(*args)
        finally:
            self._busy.now = before

    def _is_own(self, frame: FrameType) -> bool:
        """Whether it runs the user's code, which may itself be an installed package."""
        module, file = _module(frame), frame.f_code.co_filename
        if module.startswith(_OURS) or _is_boot(frame):
            return False
        return module.partition(".")[0] == self._package or not file.startswith((*_STANDARD, *_INSTALLED))

    def _is_direct(self, frames: Frames) -> bool:
        """Whether the user's code asked by itself. Apart from its hooks, shadowlane is a library like any other."""
        for frame, _ in frames:
            if self._is_own(frame):
                return True
            is_library = frame.f_code.co_filename.startswith(_INSTALLED) or _module(frame).startswith(_OURS)
            if is_library and not _module(frame).startswith(_HOOKS):
                break
        return False


def _settings_pattern(source: Any) -> re.Pattern[str] | None:
    """The names of the variables that one of pydantic-settings' sources looks for."""
    with suppress(Exception):
        names: list[object] = []
        for name, field in source.settings_cls.model_fields.items():
            alias = field.validation_alias
            names += [source.env_prefix + name, *getattr(alias, "choices", [alias])]
        either = "|".join(re.escape(each) for each in names if isinstance(each, str))
        nested = f"({re.escape(delimiter)}.+)?" if (delimiter := source.config.get("env_nested_delimiter")) else ""
        return re.compile(f"({either}){nested}", re.NOFLAG if source.case_sensitive else re.IGNORECASE)
    return None


def _stack() -> Frames:
    return list(traceback.walk_stack(inspect.currentframe()))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_boot(frame: FrameType) -> bool:
    """Its module is the child's `__main__`, as is that of a function which came from the main script."""
    return frame.f_code.co_filename == str(Path(__file__).with_name("boot.py"))


def _may_write(frame: FrameType) -> bool:
    """Whether it is sending mail, or an HTTP request with a method other than those that only read."""
    with suppress(Exception):
        given = frame.f_locals
        method = given.get("method") or getattr(given.get("request"), "method", None)
        method = method.decode() if isinstance(method, bytes) else method
        if isinstance(method, str) and method.upper() in ("POST", "PUT", "PATCH", "DELETE"):
            return True
    return _module(frame) == "smtplib"
