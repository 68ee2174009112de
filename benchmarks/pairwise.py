"""How often a pairwise judge agrees with the people who labelled LLMBar: `python -m benchmarks pairwise --judge MODEL`.

LLMBar is by Zeng et al. (MIT). It has 419 instructions, each with a better and a worse output.
"""

import argparse
import json
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import scipy
import typer

from shadowlane.cli.progress import progress_bar
from shadowlane.config import Config, load_config
from shadowlane.config.judges import PREFERENCE, Score
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Record, Run
from shadowlane.scoring.command import Scoring
from shadowlane.store.scores import NOT_DRAWN, SPLIT
from shadowlane.store.sql import SqlStore

DATA = Path(__file__).parents[2] / "shared" / "data" / "llmbar"
EXPERIMENT = "llmbar"
WHERE = (
    "Get the data with `git clone https://github.com/princeton-nlp/LLMBar`, and pass that folder as --data LLMBar. "
    "A folder with a pairs.jsonl works too."
)


class Row(NamedTuple):
    """One subset. A pair without a score is in `pairs`, so that a judge gains nothing by leaving hard ones out."""

    pairs: int
    right: int  # In both orders.
    wrong: int  # In both orders.
    same_choice: int
    unscored: int


def read_pairs(folder: Path) -> list[dict]:
    """From a pairs.jsonl, or from the authors' repository."""
    if (file := folder / "pairs.jsonl").is_file():
        return [json.loads(line) for line in file.read_bytes().splitlines()]
    return [
        pair | {"id": f"{file.parent.name.lower()}/{number}", "subset": file.parent.name.lower()}
        for file in sorted((folder / "Dataset" / "LLMBar").rglob("dataset.json"))
        for number, pair in enumerate(json.loads(file.read_bytes()))
    ]


def record(pair: dict) -> Record:
    primary, candidate = (Run(name=side, output=pair[side]) for side in ("output_1", "output_2"))
    tags, given = {"subset": pair["subset"], "better": str(pair["label"])}, {"question": pair["input"]}
    return Record(experiment=EXPERIMENT, id=pair["id"], tags=tags, input=given, primary=primary, candidates=[candidate])


def table(sql: SqlStore, judge: str) -> dict[str, Row]:
    """By subset, and then for all of them."""
    rows = defaultdict(list)
    for _, stored, scores_by_judge in sql.bodies(EXPERIMENT):
        entry = scores_by_judge.get(judge, [{}])[-1]
        if (score := entry.get(PREFERENCE)) != NOT_DRAWN:
            truth, same_choice = int(stored.tags["better"]) - 1, entry.get(PREFERENCE + SPLIT) == 0
            row = Row(1, score == truth, score == 1 - truth, same_choice, not isinstance(score, float))
            rows[stored.tags["subset"]].append(row)
    groups = {**dict(sorted(rows.items())), "all": [row for each in rows.values() for row in each]}
    return {subset: Row(*map(sum, zip(*found, strict=True))) for subset, found in groups.items() if found}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks pairwise", description=__doc__)
    parser.add_argument("--judge", metavar="MODEL", help="the key and the next five are as for `shadowlane score`")
    parser.add_argument("--judge-url", metavar="URL")
    parser.add_argument("--judge-api", choices=["chat", "responses", "anthropic"])
    parser.add_argument("--concurrency", type=int, default=4, metavar="N")
    parser.add_argument("--limit", type=int, metavar="N")
    parser.add_argument("--budget-usd", type=float, metavar="USD")
    parser.add_argument("--data", type=Path, default=DATA, metavar="FOLDER", help="a clone of princeton-nlp/LLMBar")
    parser.add_argument("--store", default="llmbar.db", metavar="PATH", help="keeps the replies, so a rerun is free")
    options = vars(parser.parse_args(arguments))
    pairs, store = read_pairs(data := options.pop("data")), options.pop("store")
    if options["judge"] is None:
        print("Pairwise: skipped, needs --judge MODEL and its key." + ("" if pairs else f" {WHERE}"))
        return
    if not pairs:
        sys.exit(f"LLMBar is not in {data}. {WHERE}")
    try:
        config = Config(score=Score(**options, pairwise=True), prices=load_config(None).prices)
        scoring = Scoring(config, partial(print, file=sys.stderr), partial(progress_bar, "The replies are saved"))
        with SqlStore(store, create=True) as sql:
            sql.save(map(record, pairs))
            [judge] = scoring.run(sql, EXPERIMENT)
            _show(judge, table(sql, judge))
    except (ShadowlaneError, ValueError) as error:
        sys.exit(str(error))
    except typer.Exit as interrupted:
        sys.exit(interrupted.exit_code)


def _show(judge: str, rows: dict[str, Row]) -> None:
    print(f"{judge} on LLMBar. Right and wrong are in both orders, and the interval is a 95% one.")
    print(f"{'subset':<10}{'pairs':<7}{'right':<7}{'share right':<20}{'wrong':<7}{'same choice':<13}unscored")
    for subset, row in rows.items():
        low, high = scipy.stats.binomtest(row.right, row.pairs).proportion_ci(method="wilson")
        share = f"{row.right / row.pairs:.0%} [{low:.0%}, {high:.0%}]"
        print(f"{subset:<10}{row.pairs:<7}{row.right:<7}{share:<20}{row.wrong:<7}{row.same_choice:<13}{row.unscored}")


if __name__ == "__main__":
    main()
