"""The events that wait in the store, and their delivery in order."""

from collections.abc import Callable

import msgspec

from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import change_state, read_state
from shadowlane.watch.claims import claimed
from shadowlane.watch.events import Event, Memory, Observation, new_events


class _State(msgspec.Struct):
    memory: Memory = msgspec.field(default_factory=Memory)
    waiting: list[Event] = []


class Outbox:
    """One receiver's events. The output and the webhook each have their own, so neither takes the other's."""

    def __init__(self, sql: SqlStore, experiment: str, receiver: str) -> None:
        self._sql, self._experiment, self._name = sql, experiment, f"events for {receiver}"

    def add(self, now: Observation) -> None:
        """Decide on the events and store them, in one transaction."""
        self._change(lambda state: state.waiting.extend(new_events(state.memory, now)))

    def waiting(self) -> list[Event]:
        return read_state(self._sql, self._experiment, self._name, _State).waiting

    def deliver(self, send: Callable[[Event], None], stopped: Callable[[], bool], *, wait: bool) -> None:
        """If `send` raises, that event stays first in line. Nothing is sent while another watcher is sending."""
        if self.waiting():
            with claimed(self._sql, self._experiment, f"sending {self._name}", wait=wait) as ours:
                while ours and not stopped() and (waiting := self.waiting()):
                    send(waiting[0])
                    self._remove(waiting[0])

    def _remove(self, sent: Event) -> None:
        def remove(state: _State) -> None:
            state.waiting = [each for each in state.waiting if each["id"] != sent["id"]]

        self._change(remove)

    def _change(self, change: Callable[[_State], None]) -> None:
        change_state(self._sql, self._experiment, self._name, _State, change)
