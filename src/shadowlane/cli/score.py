"""`score`."""

import difflib
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shadowlane.cli.options import DEFAULT_STORE, WORK_REMAINS, ConfigFile, Experiment, Store, importable, opened, say
from shadowlane.cli.progress import progress_bar
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.record import Api
    from shadowlane.scoring.llm_judge import ModelJudge
    from shadowlane.scoring.score import Counts
    from shadowlane.store.sql import SqlStore

_BUILT_IN = ("lexical", "local")
_REASONS = {
    "abstained": "the answer is empty, or declines",
    "failed": "the run ended in an error",
    "stopped": "the run was stopped before it answered",
    "dropped": "redaction dropped the answer",
    "no_contexts": "call shadowlane.record_contexts(passages) in the pipeline",
    "no_answer": 'return text, or a mapping with an "answer" field',
    "no_question": 'the input has no text in a field such as "question"',
    "no_claims": "the answer has nothing to look up, such as a bare yes",
    "no_statements": "the reference has nothing to look up, such as a bare yes",
    "unreadable_reply": "the judge's replies were not the JSON asked for",
    "wrong_count": "the judge's replies had too few or too many items",
    "out_of_range": "the judge's replies had a verdict other than 0 or 1",
    "rejected": "the server refused these texts and takes others; they may be too long; the next run tries again",
    "prompt_cut": "the server dropped part of these texts; give it a longer context, and the next run tries again",
    "filtered": "the server's content filter refused these texts",
    "unknown": "the scorer returned None",
    "not_finite": "the score was NaN or infinite",
    "too_large": "the score was over 1e50 in size",
    "judge_error": "the judge raised; see the warnings above",
    "scorer_error": "the scorer raised; the next run tries again",
    "not_a_number": "return a number, a bool, None, or a mapping of names to those",
}


def score(
    experiment: Experiment = None,
    judge: Annotated[
        str,
        typer.Option(
            metavar="lexical|local|MODEL",
            help="The judge: word overlap, models on this machine, or a model at --judge-url.",
        ),
    ] = "lexical",
    judge_url: Annotated[
        str | None, typer.Option(metavar="URL", help="MODEL's server. Default: OpenAI, or Anthropic for its API.")
    ] = None,
    judge_api: Annotated[
        Literal["chat", "responses", "anthropic"] | None,
        typer.Option(help="The server's API. Default: what its address shows, or else chat."),
    ] = None,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A model at the same server, for answer relevance.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Calls to MODEL at once.")] = 4,
    references: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Reference answers: CSV or JSON Lines with question or id, and reference."),
    ] = None,
    scorer: Annotated[
        list[str] | None,
        typer.Option(metavar="PKG.MOD:FUNC", callback=importable, help="A scorer of your own. Repeatable."),
    ] = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="Discard each --scorer's stored scores first.")] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Score the primary's and the candidates' runs. Those judged before are skipped. Exits 3 if work remains."""
    from shadowlane.feedback.references import add_references
    from shadowlane.scoring.custom import CustomScorer
    from shadowlane.store.judgements import drop_scores

    if rescore and not scorer:
        raise ShadowlaneError("--rescore applies to your own scorers. Name one with --scorer.")
    model = _model_judge(judge, judge_url, judge_api, embedding_model, concurrency)
    scorers = [CustomScorer(target) for target in dict.fromkeys(scorer or [])]
    with opened(store, experiment, config) as (sql, name, settings):
        if references:
            for message in add_references(sql, name, references, settings.redactor()).messages():
                say(message)
        # Before the judge, so that a mistake in one shows in seconds.
        for own in scorers:
            if rescore:
                drop_scores(sql, name, own.name)
            _run(f"Scoring {name!r} with {own.name}.", partial(own.score, sql, name))
        counts = _ask_model(model, sql, name) if model else _ask_built_in(judge, sql, name)
    say(
        f"Context precision and recall ran on the {counts.with_reference:,} of {counts.records:,} records that have a "
        "reference." + ("" if counts.with_reference else " Add some with --references FILE.")
    )
    if counts.postponed:
        say(f"The server kept failing on {counts.postponed:,} scores. Run the same command to try them again.")
        raise typer.Exit(WORK_REMAINS)
    say("Next: shadowlane report")


def _model_judge(
    model: str, url: str | None, api: "Api | None", embedding_model: str | None, concurrency: int
) -> "ModelJudge | None":
    if model in _BUILT_IN:
        if (url, api, embedding_model) != (None, None, None):
            raise ShadowlaneError(f"The {model} judge calls no server. Name the server's model with --judge MODEL.")
        return None
    for given in (model, embedding_model):
        if given is not None and not (given.strip() and given.isprintable()):
            raise ShadowlaneError(f"{given!r} is not the name of a model. Use the name that the server knows.")
    # A slip of the finger must not send production text to a provider.
    if url is None and (meant := difflib.get_close_matches(model.lower().partition("/")[0], _BUILT_IN, cutoff=0.7)):
        raise ShadowlaneError(f"No judge is named {model!r}. Use --judge {meant[0]}, or add --judge-url for a model.")
    from shadowlane.scoring.address import address_of
    from shadowlane.scoring.llm_judge import ModelJudge

    address = address_of(url, api)
    if embedding_model and not address.has_embeddings:
        raise ShadowlaneError(
            "Anthropic's API has no embeddings. Leave out --embedding-model, and answer relevance compares words."
        )
    return ModelJudge(model, address, embedding_model=embedding_model, concurrency=concurrency)


def _ask_built_in(which: str, sql: "SqlStore", experiment: str) -> "Counts":
    from shadowlane.scoring.lexical import LEXICAL
    from shadowlane.scoring.score import score_store

    judge, note = LEXICAL, ", a proxy: it compares words, not meaning"
    if which == "local":
        from shadowlane.scoring.local import local_judge

        judge, note = local_judge(), ""
    return _run(f"Scoring {experiment!r} with {judge.name}{note}.", partial(score_store, sql, experiment, judge=judge))


def _ask_model(judge: "ModelJudge", sql: "SqlStore", experiment: str) -> "Counts":
    from shadowlane.scoring.endpoint import Unavailable

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        judge.endpoint.client.stop()
        say("Waiting for the calls in flight, which are paid for. Ctrl-C again quits at once.")
        raise KeyboardInterrupt

    heading = f"Scoring {experiment!r} with {judge.name}. The records' texts go to {judge.endpoint.address}."
    if not judge.embedding_model:
        heading += "\nWithout --embedding-model, answer relevance compares the generated questions by their words."
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        return _run(heading, partial(judge.score, sql, experiment))
    except Unavailable as error:
        say(f"{error} Its replies so far are saved: run the same command to go on.")
        raise typer.Exit(WORK_REMAINS) from None
    finally:
        signal.signal(signal.SIGINT, before)
        for line in judge.endpoint.spend.lines():
            say(line)


def _run(heading: str, work: Callable[..., "Counts"]) -> "Counts":
    say(heading)
    with progress_bar("The work so far is saved") as progress:
        counts = work(progress=progress)
    unscored = counts.unscored.total()
    say(f"By run and metric: {counts.scored:,} scored, {unscored:,} unscored, {counts.already_judged:,} judged before.")
    for reason, count in counts.unscored.most_common():
        say(f"  {count:,} {reason}" + (f": {_REASONS[reason]}" if reason in _REASONS else ""))
    return counts
