"""A model judge of one metric, which grades each run by a rubric, or compares two runs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from shadowlane.privacy.applying import Redact, RedactionError, identity_of, redacted_note
from shadowlane.privacy.pseudonyms import is_dropped
from shadowlane.record import NO_CONTENT, Record, Run
from shadowlane.scoring import rubric_prompts
from shadowlane.scoring.criteria import Criterion
from shadowlane.scoring.judge import Postponed, Unscored
from shadowlane.scoring.prompts import Prompt
from shadowlane.scoring.replies import Replies
from shadowlane.scoring.rubric_prompts import MOST_REASON_CHARS, VERSION, Verdict
from shadowlane.scoring.score import Filled, scores_of, settled
from shadowlane.scoring.views import View, pair_view, run_view
from shadowlane.store.explanations import keep_explanations
from shadowlane.store.scores import LONGER, SPLIT
from shadowlane.store.sql import Stored

_SCORES = {"yes": 1.0, "no": 0.0, "A": 1.0, "B": 0.0, "tie": 0.5}  # Of the only response, or of the first.


class Privacy(NamedTuple):
    """What becomes of a judge's reason before it is stored anywhere."""

    redact: Redact | None
    refused: bool  # The experiment is redacted and this command has no redaction, so no reason is kept.

    @property
    def scope(self) -> str:
        return "refused" if self.refused else identity_of(self.redact) or ("own" if self.redact else "masked")

    def stored(self, reason: str) -> str:
        """It is cut last, since redaction would not recognise half of an address or a key."""
        with suppress(RedactionError):
            if not self.refused and not is_dropped(text := redacted_note(reason.strip(), self.redact) or ""):
                text = " ".join(text.split())
                return text if len(text) <= 2 * MOST_REASON_CHARS else text[: 2 * MOST_REASON_CHARS] + "…"
        return ""


class RubricJudge:
    """Its name holds a hash of the rubric and of the ignored paths, since either changes what a score means."""

    exact = True

    def __init__(self, replies: Replies, criterion: Criterion, privacy: Privacy) -> None:
        self._replies, self._privacy, self.replaces = replies, privacy, criterion.replaces
        self._ignore, self._metric, self._rubric, self._pairwise = criterion
        self.metrics: tuple[str, ...] = (self._metric,)
        self.name = criterion.judge_name(VERSION, replies.name)

    def confirmed(self) -> bool:
        return "text" in self._replies.endpoint.answered

    def fill(self, stored: Stored[Record]) -> Filled:
        judge_scores, reasons, postponed = scores_of(stored, self.name), {}, 0
        for position, view in self._unscored(stored):
            try:
                judge_scores[position], said = self._judged(stored.key, view)
                if any(said):
                    reasons[position] = said
            except Unscored as unscored:
                judge_scores[position] = {self._metric: unscored.reason}
            except Postponed:
                postponed += 1
        keep_explanations(self._replies.sql, stored.value.experiment, stored.key, self.name, reasons)
        return Filled(stored, judge_scores, postponed)

    def calls(self, stored: Stored[Record]) -> Iterator[str]:
        """A name for each call that `fill` will make. Equal calls have equal names."""
        for _, view in self._unscored(stored):
            with suppress(Unscored):
                for prompt in self._prompts(view):
                    digest = self._replies.digest(prompt.request(self._replies.model), self._privacy.scope)
                    try:
                        self._replies.stored(digest)
                    except Postponed:
                        yield digest

    def _unscored(self, stored: Stored[Record]) -> Iterator[tuple[int, View | str]]:
        record = stored.value
        for position, (run, entry) in enumerate(zip(record.runs, scores_of(stored, self.name), strict=True)):
            if (position or not self._pairwise) and not settled(entry, self._metric):
                yield position, self._view(record, run)

    def _view(self, record: Record, run: Run) -> View | str:
        if self._rubric is None:  # Nobody can say which answer is better without the request.
            if record.input and all(map(is_dropped, record.input.values())):
                return "dropped"
            if NO_CONTENT in record.tags.items() and record.input.get("question") is None:
                return "no_content"
        return (pair_view if self._pairwise else run_view)(record, run, self._ignore)

    def _prompts(self, view: View | str) -> list[Prompt[Verdict]]:
        if isinstance(view, str):
            raise Unscored(view)
        if not self._pairwise:
            return [rubric_prompts.grade(self._rubric or "", view.shared, *view.sides)]
        orders = [] if view.equal else [view.sides, view.sides[::-1]]
        return [rubric_prompts.compare(self._rubric, view.shared, *order) for order in orders]

    def _judged(self, key: int, view: View | str) -> tuple[dict[str, float | str], list[str]]:
        """The run's entry, and the judge's reasons."""
        verdicts = [self._ask(key, prompt) for prompt in self._prompts(view)]
        scores, said = [_SCORES[each.verdict] for each in verdicts], [each.reason for each in verdicts]
        if len(verdicts) < 2:
            return {self._metric: scores[0] if scores else 0.5}, said
        assert isinstance(view, View)
        split = 1 - scores[0] != scores[1]
        entry: dict[str, float | str] = {self._metric: 0.5 if split else scores[1], self._metric + SPLIT: float(split)}
        primary, candidate = view.lengths
        if candidate != primary:
            entry[self._metric + LONGER] = float(candidate > primary)
        return entry, said if split else said[:1]

    def _ask(self, key: int, prompt: Prompt[Verdict]) -> Verdict:
        def storable(content: str) -> str:
            reply = prompt.read(content)
            return msgspec.json.encode(Verdict(reply.verdict, self._privacy.stored(reply.reason))).decode()

        return self._replies.ask(key, prompt, self._privacy.scope, storable=storable)
