"""`Shadow`: one experiment on one function."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from shadowlane import checks
from shadowlane.actions.tools import Tools
from shadowlane.capture import endpoints
from shadowlane.capture.agent_types import Agent
from shadowlane.capture.budget import check_budget
from shadowlane.capture.inputs import Hooks, Inputs
from shadowlane.capture.lifetime import Lifetime
from shadowlane.capture.queue import Failure
from shadowlane.capture.settings import DRAIN_TIMEOUT, Settings
from shadowlane.capture.sinks import REMOTE_CAPACITY, Saves, Sink, UserSink, sink_for
from shadowlane.capture.toolbox_injection import WithToolbox, without_tools
from shadowlane.capture.wrappers import wrapper_for
from shadowlane.config import privacy_settings
from shadowlane.ledger import Ledger
from shadowlane.llm.prices import checked_prices
from shadowlane.record import Record
from shadowlane.recording import recorder
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.local import local_backend
from shadowlane.running.backends.remote import RemoteBackend
from shadowlane.running.candidate import Candidate, StandIn
from shadowlane.running.model_candidate import Model
from shadowlane.running.spec import RecordSpec
from shadowlane.store.memory import MemoryStore

P = ParamSpec("P")
R = TypeVar("R")

CandidateLike = Candidate | Model | Callable[..., Any]


class Shadow(checks.FixedOptions):
    """Runs candidates on a sample of a function's calls, after the caller has its answer, and stores both sides.

    Building the first one loads the SQL library in a thread that then ends. No other thread is started, and no file is
    made, before the first call.

    Args:
        name: The experiment's name in the store.
        candidate: A callable, a `Model`, a `Candidate`, or a list of them. None only captures, for a later `rerun`.
        sample_rate: The share of calls to shadow, from 0 to 1.
        conversation: Takes the call's arguments, and returns a key. Calls with one key are all sampled, or none is.
            The key is the subject of a record that is given none.
        store: The path of a SQLite file, a `postgresql://` URL, or any object with `save(records)`.
        capacity: The most captures that may be unfinished at once. A newcomer beyond it is dropped.
        drain_timeout: Seconds that closing waits for candidates. By default 5, and 0.1 in a server's worker process.
        concurrency: Records worked on at once.
        primary_name: The primary's name in records and reports.
        primary_version: Runs of different versions are never pooled.
        project: Takes the call's arguments, and returns the mapping that becomes the input.
        eligible: Takes the call's arguments, and returns None, or the reason to exclude the request.
        facts: Takes the call's arguments, and returns what is known of the principal. It is stored.
        context: Takes the call's arguments, and returns what the real tools need. It is never stored.
        output: Takes either side's result as plain data, or a stream's list of chunks, and returns what is stored.
        redact: Takes a `Record` and returns the one to store. By default `[redact]` in shadowlane.toml. With
            neither, only credentials are masked.
        tools: Each side gets a `Toolbox` of these, as the keyword argument `tools`.
        allow_unverified: Run code candidates that have no `sandbox` in this process, where nothing keeps them from
            acting, and accept write tools although some candidate is not in an enforced sandbox.
        daily_budget_usd: The most that candidates may spend in a day (UTC), in all processes that share the store.
        retention_days: Older records are erased, by this process and by `shadowlane purge`. By default the value in
            shadowlane.toml.
        remote: Only capture here, and leave the candidates to `shadowlane worker`. It needs PostgreSQL.
        remote_capacity: The most jobs that may wait in the database for a worker. A newcomer beyond it is dropped.
        prices: By model, USD for a million tokens: `{"my-model": {"input": 0.5, "output": 2}}`.
        share_messages: Store and replay the primary's model messages although `project` is given.
    """

    def __init__(
        self,
        name: str,
        *,
        candidate: CandidateLike | Sequence[CandidateLike] | None,
        sample_rate: float = 0.0,
        conversation: Callable[..., object] | None = None,
        store: str | os.PathLike[str] | Saves = "shadowlane.db",
        capacity: int = 1000,
        drain_timeout: float = DRAIN_TIMEOUT,
        concurrency: int = 4,
        primary_name: str = "primary",
        primary_version: str | None = None,
        project: Callable[..., Mapping[str, Any]] | None = None,
        eligible: Callable[..., str | None] | None = None,
        facts: Callable[..., Mapping[str, Any]] | None = None,
        context: Callable[..., object] | None = None,
        output: Callable[[Any], object] | None = None,
        redact: Callable[[Record], Record] | None = None,
        tools: Tools | None = None,
        allow_unverified: bool = False,
        daily_budget_usd: float | None = None,
        retention_days: float | None = None,
        remote: bool = False,
        remote_capacity: int = REMOTE_CAPACITY,
        prices: Mapping[str, Mapping[str, float]] | None = None,
        share_messages: bool = False,
    ) -> None:
        checks.label("The experiment's name", name)
        checks.label("primary_name", primary_name)
        if primary_version is not None:
            checks.label("primary_version", primary_version)
        checks.share("sample_rate", sample_rate)
        checks.count("capacity", capacity)
        checks.count("concurrency", concurrency)
        checks.seconds("drain_timeout", drain_timeout, zero=True)
        checks.days("retention_days", retention_days)
        checks.count("remote_capacity", remote_capacity)
        self._hooks = Hooks(eligible, project, facts)
        for option, hook in {**self._hooks._asdict(), "context": context, "output": output, "redact": redact}.items():
            if hook is not None:
                checks.plain_function(option, hook)
        if conversation is not None:
            checks.plain_function("conversation", conversation)
        candidates = [] if candidate is None else _candidates(candidate, primary_name)
        if remote and not candidates:
            raise ValueError("With candidate=None there is nothing for a worker to run. Leave out remote=True.")
        if not isinstance(allow_unverified, bool):
            raise TypeError(f"allow_unverified must be True or False, got {allow_unverified!r}.")
        if tools is not None and not isinstance(tools, Tools):
            raise TypeError(f"tools must be a shadowlane.Tools, got a {type(tools).__name__}.")
        code = [each for each in candidates if not isinstance(each.target, Model)]
        if tools and not (allow_unverified or all(each.sandbox is None or each.sandbox.enforce for each in code)):
            tools._refuse_writes()
        private = project is not None and not share_messages
        if private and len(code) < len(candidates):
            raise ValueError(
                "A Model is given the primary's model messages, which hold what project= leaves out. "
                "To allow that, pass share_messages=True."
            )
        if output is not None and len(code) < len(candidates):
            raise ValueError(
                "A Model runs none of your code, so its reply is not what output= expects, and only the primary would "
                "be mapped. Leave out output=, and wrap the function that returns or yields the model's text."
            )
        own_prices = checked_prices(prices or {})
        check_budget("daily_budget_usd", daily_budget_usd, candidates, own_prices)
        self._tools, self._context = tools, context
        self._disabled = disabled()
        if not self._disabled:
            redact, days = privacy_settings(redact, retention_days)
            retention_days = days if isinstance(store, str | os.PathLike) else retention_days  # A sink keeps its own.
        if remote and not self._disabled:
            _check_remote(redact, tools)
        self._stand_in = StandIn(self, _in_child, ())
        backend = functools.partial(RemoteBackend if remote else local_backend, allow_unverified=allow_unverified)
        self._backends: list[Backend] = [] if self._disabled else list(map(backend, candidates))
        self._wrapped = False
        spec = RecordSpec(
            experiment=name,
            backends=self._backends,
            prices=own_prices,
            model_calls="usage" if private else "steps" if candidates and not code else "calls",
            primary_name=primary_name,
            primary_version=primary_version,
            tools=tools,
            redact=redact,
            output=output,
        )
        # A disabled one needs neither its store's extra nor its key.
        sink: Sink = UserSink(MemoryStore())
        if not self._disabled:
            sink = sink_for(store, spec, retention_days, remote_capacity, may_load_later=True)
        self._settings = Settings(
            spec, float(sample_rate), capacity, concurrency, drain_timeout, daily_budget_usd, sink, conversation
        )
        self._lifetime = Lifetime(self._settings)
        if self._disabled:
            self._lifetime.sampler.disable()
        else:
            self._lifetime.load()

    @overload
    def wrap(self, function: Agent[R], /) -> Callable[..., R]: ...
    @overload
    def wrap(self, function: Callable[P, R], /) -> Callable[P, R]: ...
    def wrap(self, function: Any, /) -> Any:
        """Shadow a function, coroutine function, generator, async generator or method."""
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self.wrap(function.__func__))
        if self._wrapped:
            raise ValueError("A Shadow wraps one function, and this one already does. Make a Shadow for each.")
        wrapped = function if self._disabled and not self._tools else self._wrapper(function)
        self._wrapped = True
        return wrapped

    def _wrapper(self, function: Callable[..., Any]) -> Callable[..., Any]:
        tools, call, sampler = self._tools, function, self._lifetime.sampler
        signature = without_tools(function) if tools else None
        sampler.inputs = inputs = Inputs(function, self._hooks, self._backends, tools=bool(tools))
        for advice in () if self._disabled else (inputs.refusal, *endpoints.at_decoration(function)):
            sampler.advise(advice)
        if tools:
            call = WithToolbox(function, tools, inputs.without_receiver, facts=self._hooks.facts, context=self._context)
        wrapper: Any = functools.wraps(function, updated=_copied(function))(wrapper_for(function, call, sampler))
        if signature:
            wrapper.__signature__ = signature
            hints = {name: each.annotation for name, each in signature.parameters.items()}
            hints["return"] = signature.return_annotation
            wrapper.__annotations__ = {name: hint for name, hint in hints.items() if hint is not signature.empty}
        wrapper._stand_in = StandIn(wrapper, _wrapped_in_child, (function, bool(tools)))
        return cast(Callable[..., Any], wrapper)

    def counts(self) -> Ledger:
        """This process's ledger. A sampled request is counted when its primary ends."""
        return self._lifetime.queue.ledger()

    def failures(self) -> list[Failure]:
        """The last 100 captures that failed in `redact` or the store, oldest first, without request text."""
        return self._lifetime.queue.failures()

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every capture made so far is stored or counted as lost. False if the time ran out first.

        On an event loop, use `await asyncio.to_thread(shadow.flush)`.
        """
        if timeout is not None:
            checks.seconds("timeout", timeout, zero=True)
        return self._lifetime.flush(timeout)

    def close(self) -> None:
        """Stop accepting, wait for `drain_timeout`, and store the rest without runs. The function keeps working."""
        self._lifetime.close()

    async def aclose(self) -> None:
        """`close` for an event loop, which keeps running meanwhile. Cancelling it ends the drain early."""
        await self._lifetime.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def disabled() -> bool:
    """Also in a sandbox's child, which may import the very module that builds this experiment."""
    if recorder.whole_process:
        return True
    return os.environ.get("SHADOWLANE_DISABLED", "").strip().lower() not in ("", "0", "false", "no", "off")


def _in_child(tools: Tools | None = None) -> Shadow:
    """What a candidate that is sent to a sandbox gets in place of a `Shadow`. Like any other there, it is off."""
    return Shadow("off", candidate=None, tools=tools)


def _wrapped_in_child(function: Callable[..., Any], has_tools: bool) -> Callable[..., Any]:
    return _in_child(Tools() if has_tools else None).wrap(function)


def _check_remote(redact: object, tools: Tools | None) -> None:
    if getattr(redact, "_random_key", False):
        raise ValueError(
            "Workers must make the same pseudonyms as the service, so with remote=True the Redactor needs a key. "
            "Set SHADOWLANE_REDACT_KEY."
        )
    if tools and (names := [name for name, read in tools._shadows.items() if read.context]):
        raise ValueError(
            f"The shadow= function of {names[0]!r} takes the request's context, which never leaves the service. "
            "With remote=True, give it what it needs as an argument of the tool."
        )


def _copied(function: object) -> tuple[str, ...]:
    """A function's attributes carry over to its wrapper. A callable object's are its state, and do not."""
    return ("__dict__",) if hasattr(function, "__code__") else ()


def _candidates(given: CandidateLike | Sequence[CandidateLike], primary_name: str) -> list[Candidate]:
    listed: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    candidates = [each if isinstance(each, Candidate) else Candidate(each) for each in listed]
    if not candidates:
        raise ValueError("candidate is an empty list. Give at least one, or None to capture only.")
    names = [primary_name.strip()]
    for each in candidates:
        if each.name.strip() in names:
            raise ValueError(f"Two variants are named {each.name!r}. Give each its own: Candidate(..., name=...).")
        names.append(each.name.strip())
    return candidates
