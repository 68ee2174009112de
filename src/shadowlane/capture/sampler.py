"""The steps on the request path: decide whether to sample, take a snapshot, and queue the job."""

from _thread import get_ident
from asyncio import _get_running_loop
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random
from time import time
from typing import Any

from shadowlane.capture import endpoints
from shadowlane.capture.budget import price_check
from shadowlane.capture.conversations import Conversations
from shadowlane.capture.footprint import footprint
from shadowlane.capture.inputs import Args, ExcludedError, Inputs, Kwargs
from shadowlane.capture.queue import MAX_QUEUE_BYTES, CaptureQueue, Job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import SqlSink
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall
from shadowlane.record import Error
from shadowlane.recording import strays
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, SnapshotError, TooLargeError, snapshot

# In `Job.excluded`, for a turn of a conversation that is not sampled. No reason of the user's can be a line break.
NOT_SAMPLED = "\n"

_current = current.get
# Measuring memory costs as much as the snapshot. So small captures are estimated, from a sample of those that wait.
_SMALL_BYTES, _FEW, _ONE_IN = 16 * 1024, 8, 7  # The clock's last digits choose the sample.
_TOO_MANY_OBJECTS = f"Requests are excluded because their data takes over {MAX_QUEUE_BYTES // 2**20} MiB of memory."


class Sampler:
    """All that a request touches of one experiment. A wrapper calls `should_sample`, `begin` and `finish` in turn."""

    def __init__(self, settings: Settings, log: OnceLog, start: Callable[[], None]) -> None:
        """Each request calls `start` until that has set `started`."""
        self._capacity, self._log, self._start = settings.capacity, log, start
        self.key_function = key_function = settings.conversation
        self._conversations = None if key_function is None else Conversations(settings.spec.experiment, key_function)
        self.set_rate(settings.sample_rate)
        self._has_model_candidate = bool(settings.spec.models)
        self._copies_first = isinstance(settings.sink, SqlSink) and not settings.spec.proxied
        self._check_price = price_check(settings)
        self._sampled = 1, 1  # The memory and the serialised bytes of that sample. Older captures count for less.
        self.keeps_chunks, self.saw_result = settings.spec.output is not None, False
        self.inputs = Inputs.none()  # `Shadow.wrap` replaces it, before any request.

    def set_rate(self, rate: float) -> None:
        """From any thread. A forked child begins with its parent's."""
        self.rate = rate
        self._chance = 1.0 if rate and self._conversations else rate  # Of reaching `begin`, which draws for a key.

    def reset(self) -> CaptureQueue:
        """Begin in this process, with a new queue."""
        self.queue = CaptureQueue(self._capacity)
        self._not_sampled = self.queue.not_sampled
        self._random = Random().random  # Not the module's, whose sequence the primary may rely on.
        self.started = False
        self._first_rate = self.rate
        self.rate_is_checked = False  # Whether the store has said which rate holds.
        # A process may serve only one request, before it knows the stored rate. So its first is copied in any case.
        self._first_callers: set[int] = set()  # That request's thread, between `should_sample` and `begin`.
        self._undecided: list[Job] = []  # That request, counted as not sampled, until `decide`.
        self.kept_first = False  # It stays set, so that closing also waits for a `decide` that is under way.
        self._may_decide = False
        return self.queue

    def disable(self) -> None:
        """An agent still needs its wrapper for the toolbox, but nothing is started or counted."""
        self.should_sample = lambda: False  # type: ignore[method-assign]

    def should_sample(self) -> bool:
        """Whether to go on to `begin`, which decides for a conversation. It runs on every call, so it takes no lock."""
        run = _current()
        if run is not None and run.in_candidate:
            return False
        if not self.started:
            self._start()
            if self._copies_first and self.rate < 1 and self.queue.accepting:
                self._first_callers.add(get_ident())
                return True
        chance = self._chance
        if chance and (chance == 1.0 or self._random() < chance):
            return True
        next(self._not_sampled)
        return False

    def advise(self, advice: str | None) -> None:
        if advice:
            self._log.once(advice)

    def looked_at(self, result: Any) -> Any:
        """The first result that is not sampled. At a low rate, a wrong kind would otherwise show only much later."""
        self.saw_result = True
        self.advise(endpoints.about_result(type(result)))
        return result

    def begin(self, args: Args, kwargs: Kwargs, key_arguments: Args = ()) -> Job:
        """Before the primary runs. An excluded request is a job too, and is counted when it ends.

        The proxy gives `key_arguments`, since its key comes from the headers, which are no part of the input.
        """
        conversations = self._conversations
        if is_first := self._first_callers and get_ident() in self._first_callers:
            self._first_callers.remove(get_ident())
        elif conversations is None:
            return self._begin(args, kwargs)
        key = conversations and conversations.key(*self.inputs.without_receiver(key_arguments or args, kwargs))
        # A request without a key is drawn too. Otherwise it would weigh more among the missing than it does in traffic.
        draw = conversations.draw(key) if conversations and isinstance(key, str) else self._random()
        is_drawn = draw < self.rate
        if not (is_drawn or is_first):
            return _unwatched(NOT_SAMPLED)
        job = self._begin(args, kwargs)
        if not is_drawn:
            job.draw, job.early = draw, False
        if isinstance(key, str):
            job.conversation, job.size = key, job.size + len(key)
        elif key and not job.excluded:  # A pause, and what `eligible` says, come first.
            job.excluded = self.reason_for(key)
        return job

    def _begin(self, args: Args, kwargs: Kwargs) -> Job:
        if reason := self.queue.refusal:
            return _unwatched(reason)
        early = not self.rate_is_checked  # The store may answer while the hooks run.
        try:
            arguments, size = self.inputs.take(args, kwargs)
            return Job(time(), arguments, size, Recorder(_current(), strays.count), early=early)
        except Exception as error:
            return Job(0.0, ((), {}, None), 0, Recorder(_current()), self.reason_for(error))

    def finish(self, job: Job, result: Any, error: BaseException | None) -> None:
        """After the primary has ended."""
        recorder = job.recorder
        recorder.close()
        recorder.outer = None
        if job.excluded is NOT_SAMPLED:
            if not self.saw_result:
                self.looked_at(result)
            next(self._not_sampled)
            return
        if job.excluded is None:
            try:
                if recorder.size > MAX_BYTES:
                    raise TooLargeError
                if recorder.journal and recorder.journal.unsupported:
                    raise ExcludedError("unsupported_tool")
                if error is None:
                    job.output, size = snapshot(result)
                    job.size += size
                elif isinstance(error, Exception):
                    job.error = Error.of(error)
                else:
                    raise ExcludedError("cancelled")
                job.size += recorder.size
                behind = len(self.queue.pending) - _FEW
                if job.size > _SMALL_BYTES or behind == 0 or (behind > 0 and int(job.time * 1e6) % _ONE_IN == 0):
                    self._measure(job)
                else:
                    job.size = job.size * self._sampled[0] // self._sampled[1]
                if self._has_model_candidate or recorder.attachments:
                    job.size += self._wire_size(recorder.attached(HttpCall))
                job.loop = _get_running_loop()
            except Exception as fault:
                job.excluded = self.reason_for(fault)
        if job.draw is None:
            self._count(job)
        else:
            next(self._not_sampled)
            self.kept_first = True
            self._undecided.append(job)
            if self._may_decide:
                self.decide()

    def decide(self) -> None:
        """Once the store has been asked for its rate: sample the first request after all, if that rate covers it."""
        self._may_decide = True
        with suppress(IndexError):  # Another thread may be deciding too.
            while job := self._undecided.pop():
                if job.draw is not None and job.draw < self.rate:
                    self.queue.resample(partial(self._count, job))

    def _count(self, job: Job) -> None:
        if job.excluded:
            self.queue.exclude(job.excluded)
        elif self.queue.offer(job):
            return
        try:
            if job.recorder.tags or job.recorder.journal:
                self.queue.uncovered.count(job.recorder, job.conversation)
        except Exception as fault:
            self._log.bug(fault)

    def take_back(self, job: Job) -> None:
        """Count a job as not sampled, if it was sampled before the store had answered, and that rate says otherwise.

        Without this, a lower rate would never hold in processes that each serve one request.
        """
        if job.early:
            job.early = False
            if self._conversations and job.conversation:
                draw = self._conversations.draw(job.conversation)
            else:
                draw = self._random() * self._first_rate
            if draw >= self.rate:
                self.queue.unsample(job)

    def _measure(self, job: Job) -> None:
        """Turn its size from serialised bytes into memory."""
        memory = max(job.size, footprint(job.arguments, job.output, job.recorder, MAX_QUEUE_BYTES))
        if memory > MAX_QUEUE_BYTES:
            raise ExcludedError("too_large", _TOO_MANY_OBJECTS)
        if job.size <= _SMALL_BYTES:
            self._sampled = memory + self._sampled[0] * 7 // 8, job.size + self._sampled[1] * 7 // 8
        job.size = memory

    def _wire_size(self, http_calls: list[HttpCall]) -> int:
        """Raises if there is a model candidate, and these calls cannot be put to it."""
        size = sum(each.size for each in http_calls)
        if self._has_model_candidate:
            if not http_calls:
                advice = "Requests are excluded because they made no model call. Pass the SDK's client to instrument()."
                raise ExcludedError("no_model_call", advice)
            if size > MAX_WIRE_BYTES:
                raise ExcludedError("too_large")
            for http_call in http_calls:
                if isinstance(http_call.request, str):
                    raise ExcludedError(http_call.request)
                self._check_price(http_call)
        return size

    def reason_for(self, error: Exception) -> str:
        if isinstance(error, SnapshotError):
            advice = f"Requests are excluded because what the primary produced cannot be snapshotted: {error}."
            advice += " Wrap a function that returns or yields plain data."
            error = ExcludedError(error.reason, endpoints.about_result(error.kind) or advice)
        if not isinstance(error, ExcludedError):
            self._log.bug(error)
            return "internal_error"
        self.advise(error.advice)
        return error.reason


def _unwatched(reason: str) -> Job:
    """A job that copies and records nothing."""
    return Job(0.0, ((), {}, None), 0, Recorder(_current(), open=False), reason)
