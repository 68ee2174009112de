"""`score`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, WORK_REMAINS, ConfigFile, Experiment, Store, checking, opened, say
from shadowlane.cli.progress import progress_bar
from shadowlane.config import load_config
from shadowlane.config.judges import MOST_CONCURRENCY, Score
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.scoring.command import Scoring

_FOR_A_MODEL = ("judge_url", "judge_api", "embedding_model", "pairwise", "budget_usd")


def score(
    experiment: Experiment = None,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The name of a model to judge with, or one of two rough judges: `lexical` counts shared words, and "
            "`local` runs small models on this machine. Default: lexical.",
        ),
    ] = None,
    pairwise: Annotated[
        bool | None,
        typer.Option(
            "--pairwise/--no-pairwise", help="Ask the model which run is better, in place of the four RAG metrics."
        ),
    ] = None,
    scorer: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:NAME", help="A scoring function of your own. Repeatable.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Score only a random sample of N unscored records.")
    ] = None,
    budget_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="Score only a random sample that costs up to this much.")
    ] = None,
    references: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Known good answers, as CSV or JSON Lines. Each row has `reference`, and `question` or `id`.",
        ),
    ] = None,
    judge_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The model's server. Default: OpenAI, or Anthropic if that is --judge-api."),
    ] = None,
    judge_api: Annotated[
        Literal["chat", "responses", "anthropic"] | None,
        typer.Option(help="The API of that server. Default: the one that its URL shows, or else chat."),
    ] = None,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An embedding model on that server, to score answer relevance.")
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_CONCURRENCY, metavar="N", help="How many calls to make at once. Default: 4."),
    ] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="First discard the stored scores of each --scorer.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Score the stored answers, with a judge or your own function.

    Runs that were scored before are skipped. The exit status is 3 if work remains: run the same command to go on.

    Example: shadowlane score --judge gpt-4o-mini --pairwise --limit 200
    """
    from shadowlane.analysis.input_traits import store_traits
    from shadowlane.feedback.references import add_references
    from shadowlane.scoring.command import Scoring
    from shadowlane.scoring.endpoint import Unavailable

    options = {"judge": judge, "judge_url": judge_url, "judge_api": judge_api, "embedding_model": embedding_model}
    more = {"concurrency": concurrency, "pairwise": pairwise, "limit": limit, "budget_usd": budget_usd}
    settings = load_config(config)
    settings = settings.replace(score=_chosen(settings.score, options | more | {"scorers": scorer or None}))
    if rescore and not settings.score.scorers:
        raise ShadowlaneError("--rescore applies to your own scorers. Name one with --scorer.")
    scoring = Scoring(settings, say, partial(progress_bar, "The work so far is saved"))
    with opened(store, experiment, config) as (sql, name, _), _finishing_calls(scoring):
        if references:
            for message in add_references(sql, name, references, settings.redactor()).messages():
                say(message)
        try:
            counts = scoring.run(sql, name, rescore=rescore)
        except Unavailable as error:
            say(f"{error} Its replies so far are saved: run the same command to go on.")
            raise typer.Exit(WORK_REMAINS) from None
        store_traits(sql, name)
    if postponed := sum(each.postponed for each in counts.values()):
        say(f"The server kept failing on {postponed:,} scores. Run the same command to try them again.")
        raise typer.Exit(WORK_REMAINS)
    say("Next: shadowlane report")


def _chosen(defaults: Score, options: dict[str, Any]) -> Score:
    """The options that were given, and the config file's for the others, unless the given ones rule those out."""
    from shadowlane.scoring.command import BUILT_IN

    given = {name: value for name, value in options.items() if value is not None}
    ruled_out = _FOR_A_MODEL if given.get("judge") in BUILT_IN else ()
    if "embedding_model" in given and given.get("pairwise", defaults.pairwise and not ruled_out):
        raise ShadowlaneError("A pairwise judge uses no embeddings. Leave out --embedding-model.")
    kept = {name: value for name, value in msgspec.structs.asdict(defaults).items() if name not in ruled_out}
    with checking():
        return Score(**kept | given)


@contextmanager
def _finishing_calls(scoring: "Scoring") -> Iterator[None]:
    def interrupt(*_: object) -> None:
        if scoring.stop():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            say("Waiting for the calls in flight, which are paid for. Ctrl-C again quits at once.")
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
