"""All that `score` does, without a command line."""

import difflib
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property, partial
from typing import NamedTuple

from shadowlane.config import Config, search_working_folder
from shadowlane.config.judges import Score
from shadowlane.errors import ShadowlaneError
from shadowlane.scoring.address import Address, address_of
from shadowlane.scoring.criteria import Criterion, rubrics_of
from shadowlane.scoring.custom import CustomScorer
from shadowlane.scoring.draw import Draw, DrawnStore, Kept, Metrics, Need, Waiting, unmark
from shadowlane.scoring.endpoint import Endpoint
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.llm_judge import ModelJudge
from shadowlane.scoring.paid import PaidJudge, PaidRun, Unpaid
from shadowlane.scoring.replies import Replies
from shadowlane.scoring.rubrics import Privacy, RubricJudge
from shadowlane.scoring.score import Counts, Progress, score_store
from shadowlane.scoring.spend import Budget, Spend
from shadowlane.scoring.stale import CurrentStore
from shadowlane.scoring.summary import on_calls, on_references, summary
from shadowlane.store.judgements import drop_scores
from shadowlane.store.redaction import is_redacted
from shadowlane.store.scores import is_left_out
from shadowlane.store.sql import SqlStore

BUILT_IN = ("lexical", "local")


class _FreeJudge(NamedTuple):
    """A built-in judge or a user's scorer. Neither makes a call of ours."""

    name: str
    metrics: Metrics
    score: Callable[..., Counts]  # Takes a store, an experiment and `progress`.
    note: str = ""


class Scoring:
    """The judges and scorers that a config's `[score]` and `[judges]` name. It may be run any number of times.

    Args:
        config: Wrong settings raise `ShadowlaneError` here.
        say: Is given each line for the user.
        working: Is entered for each long step, and gives the function that is told its progress. If that
            raises, the run ends as it does on Ctrl-C.
        warn: Is given the lines about withdrawn scores, in place of `say`.
    """

    def __init__(
        self,
        config: Config,
        say: Callable[[str], object] = lambda line: None,
        working: Callable[[], AbstractContextManager[Progress]] = lambda: nullcontext(lambda done, total: None),
        warn: Callable[[str], object] | None = None,
    ) -> None:
        self._config, self._say, self._working, self._warn = config, say, working, warn or say
        self._address = _address(config.score)
        if config.score.scorers:
            search_working_folder()
        self._scorers = [CustomScorer(target) for target in dict.fromkeys(config.score.scorers)]
        self._criteria = [Criterion(config.output.ignore)] * config.score.pairwise + rubrics_of(config)
        self._redact = config.redactor() if self._address and self._criteria else None
        self._calling = False
        self._kept: Kept | None = None  # Only `run_new` keeps any.
        self._again = True
        self.endpoint: Endpoint | None = None  # That of the latest run.

    def run(self, sql: SqlStore, experiment: str, *, rescore: bool = False) -> dict[str, Counts]:
        """The counts by judge. Raises `Unavailable` if the server is down, after saving what was judged."""
        for own in self._scorers if rescore else ():
            drop_scores(sql, experiment, own.name)
        usd = self._config.score.budget_usd
        return self._within(sql, experiment, None if usd is None else Budget(usd))

    def run_new(self, sql: SqlStore, experiment: str, budget: Budget, *, again: bool) -> dict[str, Counts]:
        """The same for a caller that comes back often, so only what changed since its last call is read.

        `budget` takes the place of the config's. With `again`, a record whose scorer raised, or whose text the
        server refused, gets another try.
        """
        self._kept, self._again = self._kept or {}, again
        return self._within(sql, experiment, budget)

    def unpriced(self) -> str | None:
        """A model of the judge's that has no price, so that no budget can be kept."""
        settings, spend = self._config.score, Spend(self._config.prices)
        models = [settings.judge, None if settings.pairwise else settings.embedding_model] if self._address else []
        return next((each for each in models if each and not spend.has_price(each, str(self._address))), None)

    @cached_property
    def _built_in(self) -> _FreeJudge:
        return _built_in(self._config.score.judge)

    def _within(self, sql: SqlStore, experiment: str, budget: Budget | None) -> dict[str, Counts]:
        current = CurrentStore(sql)
        try:
            return self._with_judges(current, experiment, budget)
        finally:
            for message in current.messages():
                self._warn(message)

    def _with_judges(self, sql: SqlStore, experiment: str, budget: Budget | None) -> dict[str, Counts]:
        # These come before the judge, so that a mistake in one shows in seconds.
        free = [_FreeJudge(own.name, None, own.score) for own in self._scorers]
        if self._address is None:
            if self._criteria:
                names = ", ".join(each.metric for each in self._criteria)
                self._say(f"The rubrics are not scored ({names}): they need --judge MODEL.")
            return self._run(sql, experiment, [*free, self._built_in], [])
        self.endpoint = Endpoint(self._address, self._config.prices, budget)
        with closing(self.endpoint.client):
            return self._run(sql, experiment, free, self._paid_judges(sql, experiment, self.endpoint))

    def stop(self) -> bool:
        """For a signal handler that then raises: begin no further call. Says whether any may be in flight."""
        if self.endpoint:
            self.endpoint.client.stop()
        return self._calling

    def _run(self, sql: SqlStore, experiment: str, free: list[_FreeJudge], paid: list[PaidJudge]) -> dict[str, Counts]:
        settings, counts = self._config.score, {}
        limited = settings.limit is not None or settings.budget_usd is not None or self._kept is not None
        if not limited:
            counts, free = {judge.name: self._score_all(sql, experiment, judge) for judge in free}, []
        if limited or paid:
            judges = {each.name: each.metrics for each in free} | {each.name: each.metrics for each in paid}
            with self._working():
                draw = Draw(sql, experiment, judges, self._kept)
            if not self._again:
                draw.order = [each for each in draw.order if min(each.needs.values()) is not Need.AGAIN]
            if self._kept is not None and not draw.order:
                return {}
            counts |= self._score_drawn(sql, experiment, draw, free, paid)
            seen: Draw | Counts = draw
        else:
            *_, seen = counts.values()
        if not settings.pairwise and not (limited and seen.with_reference):
            self._say(on_references(seen.with_reference, seen.records))
        return counts

    def _score_all(self, sql: SqlStore, experiment: str, judge: _FreeJudge) -> Counts:
        """It goes from old to new, so what it has scored at any moment is no random sample."""
        cards = ((key, by_judge.get(judge.name, [])) for key, _, by_judge in sql.summaries(experiment))
        unmark(sql, judge.name, (key for key, card in cards if is_left_out(card)))
        return self._score_free(sql, experiment, judge, 0)

    def _score_drawn(
        self, sql: SqlStore, experiment: str, draw: Draw, free: list[_FreeJudge], paid: list[PaidJudge]
    ) -> dict[str, Counts]:
        settings, counts = self._config.score, dict[str, Counts]()
        records = draw.order[: settings.limit]
        if self.endpoint and self.endpoint.spend.budget:  # Only the model's bill says where the sample ends.
            counts, taken = self._score_paid(sql, experiment, draw, records, paid)
            records, paid = records[:taken], []
        else:
            draw.take(records)
        for judge in free:
            store = DrawnStore(sql, records)
            counts[judge.name] = self._score_free(store, experiment, judge, draw.judged_before[judge.name])
        if paid:
            counts |= self._score_paid(sql, experiment, draw, records, paid)[0]
        if len(records) < len(draw.order):
            with self._working():
                left = draw.leave_out(len(records))
            self._say(
                f"Drew {len(records):,} of {len(draw.order):,} unscored records at random, and left out {left:,}. "
                "The report and the gate use one random sample of all the records. Run the command again to add to it."
            )
        return counts

    def _score_free(self, sql: SqlStore, experiment: str, judge: _FreeJudge, judged_before: int) -> Counts:
        self._say(f"Scoring {experiment!r} with {judge.name}{judge.note}.")
        with self._working() as progress:
            counts = judge.score(sql, experiment, progress=progress)
        return self._told(counts, judged_before)

    def _score_paid(
        self, sql: SqlStore, experiment: str, draw: Draw, records: Sequence[Waiting], judges: list[PaidJudge]
    ) -> tuple[dict[str, Counts], int]:
        """The counts, and how many of the records the budget allowed."""
        settings, endpoint = self._config.score, self.endpoint
        assert endpoint is not None
        budget = endpoint.spend.budget
        paid = PaidRun(sql, endpoint, judges, settings.concurrency)
        names = " and ".join(judge.name for judge in judges)
        self._say(f"Scoring {experiment!r} with {names}. The records' texts go to {endpoint.address}.")
        if not (settings.pairwise or settings.embedding_model):
            self._say("Without --embedding-model, answer relevance compares the generated questions by their words.")
        if self._kept is None:  # The count reads every record that waits.
            with self._working():
                calls = paid.calls(records)
            exact = all(judge.exact for judge in judges)
            self._say(on_calls(calls, len(records), exact=exact, budget_usd=budget.usd if budget else None))
        self._calling = True
        try:
            with self._working() as progress:
                counts = paid.run(experiment, draw, records, progress)
            for name, each in counts.items():
                self._told(each, draw.judged_before[name], f"{name}: " if len(counts) > 1 else "")
        finally:
            self._calling = False
            for name in paid.replaced:
                self._warn(f"Withdrew the scores of {name}, because its rubric or [output] ignore has changed.")
            for line in endpoint.spend.lines():
                self._say(line)
        if budget and budget.spent == math.inf:
            self._say("The cost of a call was unknown, so the budget counts as spent. Add its price under [prices].")
        elif budget and paid.unpaid:
            self._tell_of_stop(min(paid.unpaid), budget)
        return counts, paid.taken

    def _tell_of_stop(self, record: Unpaid, budget: Budget) -> None:
        """It is an error if the run got nowhere, and so will every other like it."""
        stop = f"The sample ends before the record {record.id!r}, whose next call may cost up to ${record.usd:,.6f}."
        if record.usd > budget.usd:
            stop += (
                f" No run with a budget of ${budget.usd:,g} gets past it, and skipping it would bias the sample. "
                "Run `shadowlane score` once with a larger --budget-usd, or with --limit 1 and no budget."
            )
            if not record.place:
                raise ShadowlaneError(stop)
        self._say(stop)

    def _paid_judges(self, sql: SqlStore, experiment: str, endpoint: Endpoint) -> list[PaidJudge]:
        settings = self._config.score
        embedding_model = None if settings.pairwise else settings.embedding_model
        if endpoint.spend.budget and (model := self.unpriced()):
            raise ShadowlaneError(
                f"A budget needs a price, and {model!r} has none. Use --limit N, or give its USD for a million "
                f'tokens in the config file:\n[prices."{model}"]\ninput = 0.5\noutput = 2'
            )
        redacted = sql.database.read(partial(is_redacted, experiment=experiment))
        privacy = Privacy(self._redact, refused=redacted and self._redact is None)
        if privacy.refused and self._criteria:
            self._say(
                f"The experiment {experiment!r} is redacted, so the judge's reasons are not stored. To keep them, add "
                "[redact] to the config file, with the service's settings and its key."
            )
        replies = Replies(sql, endpoint, settings.judge)
        judges: list[PaidJudge] = [] if settings.pairwise else [ModelJudge(replies, embedding_model)]
        return judges + [RubricJudge(replies, each, privacy) for each in self._criteria]

    def _told(self, counts: Counts, judged_before: int, heading: str = "") -> Counts:
        counts.already_judged += judged_before
        self._say(heading + "\n".join(summary(counts)))
        return counts


def _built_in(which: str) -> _FreeJudge:
    judge, note = LEXICAL, ", a rough judge: it compares words, not meaning"
    if which == "local":
        from shadowlane.scoring.local import local_judge

        judge, note = local_judge(), ""
    return _FreeJudge(judge.name, list(judge.scorers), partial(score_store, judge=judge), note)


def _address(settings: Score) -> Address | None:
    """The model's server, or None for a built-in judge."""
    model, url = settings.judge, settings.judge_url
    if model in BUILT_IN:
        if (url, settings.judge_api, settings.embedding_model) != (None, None, None):
            raise ShadowlaneError(f"The {model} judge calls no server. Name the server's model with --judge MODEL.")
        if settings.pairwise:
            raise ShadowlaneError(f"The {model} judge cannot compare two runs. Name a model with --judge MODEL.")
        if settings.budget_usd is not None:
            raise ShadowlaneError(f"The {model} judge costs nothing. Use --limit N, or a budget with --judge MODEL.")
        return None
    for given in (model, settings.embedding_model):
        if given is not None and not (given.strip() and given.isprintable()):
            raise ShadowlaneError(f"{given!r} is not the name of a model. Use the name that the server knows.")
    # A slip of the finger must not send production text to a provider.
    if url is None and (meant := difflib.get_close_matches(model.lower().partition("/")[0], BUILT_IN, cutoff=0.7)):
        raise ShadowlaneError(f"No judge is named {model!r}. Use --judge {meant[0]}, or add --judge-url for a model.")
    address = address_of(url, settings.judge_api)
    if settings.embedding_model and not address.has_embeddings:
        raise ShadowlaneError(
            "Anthropic's API has no embeddings. Leave out --embedding-model, and answer relevance compares words."
        )
    return address
