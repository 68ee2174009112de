"""What each model has refused of a request's settings, so that it is refused only once."""

import threading
from collections.abc import Collection

from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.parameters import Change, changes_asked
from shadowlane.llm.wire.streams import Json

MOST_MODELS, MOST_CHANGES = 256, 64  # The oldest are forgotten.
_MOST_LOWERINGS = 4  # A gateway and its provider may each have a maximum, but a server cannot go on asking for less.


class Adaptations:
    """The changes that each model needs, by its server's address and its name. Threads may share it."""

    def __init__(self) -> None:
        # Each change comes with a hash of the complaint that led to it. An inner dict is replaced, and never altered.
        self._known: dict[tuple[str, str], dict[Change, int]] = {}
        self._lock = threading.Lock()

    def applied(self, url: str, request: Json) -> tuple[Json, list[str]]:
        """The request as its model takes it, and a short mark for each change that the model could notice."""
        left, marks = list(self._known.get(_model(url, request), ())), []
        while change := next((each for each in left if each.fits(request)), None):
            left.remove(change)
            request = change.made(request)
            if change.setting != "store":
                marks.append(change.mark)
        return request, marks

    def learn(self, refused: HttpCall, request: Json, fixed: Collection[str] = ()) -> bool:
        """Take note of a refusal of `request`, and return whether `applied` now gives something else to send.

        The fields that are `fixed` are never changed.
        """
        if refused.status not in (400, 422):
            return False
        asked = {
            hash(said): changes for said, changes in changes_asked(bytes(refused.received), request, fixed).items()
        }
        new = {change: complaint for complaint, changes in asked.items() for change in changes}
        model = _model(refused.url, request)
        with self._lock:
            known = self._known.get(model, {})
            if sum(each.over is not None for each in known) >= _MOST_LOWERINGS:
                new = {change: new[change] for change in new if change.over is None or change in known}
            # A complaint that outlasts its change was about something else, and a new name may be refused in its turn.
            wrong = [
                change
                for change, complaint in known.items()
                if (not new and complaint in asked) or any(_undoes(each, change) for each in new)
            ]
            kept = {change: known[change] for change in known if change not in wrong} | ({} if wrong else new)
            self._known[model] = dict(list(kept.items())[-MOST_CHANGES:])
            if len(self._known) > MOST_MODELS:
                del self._known[next(iter(self._known))]
        return bool(new) and not wrong and self.applied(refused.url, request)[0] != request


def _undoes(new: Change, old: Change) -> bool:
    if new.renamed:
        return (new.renamed, new.setting) == (old.setting, old.renamed)
    return new.value is not None and (new.setting, new.value) in old.when


def _model(url: str, request: Json) -> tuple[str, str]:
    return url.partition("?")[0], str(request.get("model"))
