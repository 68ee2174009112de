"""How well the judges agree with the people who labelled RAGTruth: `python -m benchmarks.judges [lexical|local]`.

The local judge takes about half an hour and decides nothing, so it is measured only when it is named.
"""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy

from shadowlane.scoring import lexical, local
from shadowlane.scoring.claims import sentences
from shadowlane.scoring.sample import Sample

DATA = Path(__file__).parents[2] / "shared" / "data" / "ragtruth" / "qa.jsonl"
RESAMPLES = 2000
# Each judge, and its verdicts by claim.
JUDGES = {"lexical": (lambda: lexical.LEXICAL, lexical.verdicts), "local": (local.local_judge, local.verdicts)}
TARGET = 0.75  # The lexical judge's, per held-out answer.

# The judge's suspicion, the length in characters, and whether people marked a hallucination.
Row = tuple[float, int, bool]


def halves(path: Path) -> dict[str, list[dict]]:
    """Split by a hash of the question, so that no question has answers on both sides."""
    split: dict[str, list[dict]] = {"tuning": [], "held-out": []}
    for line in path.read_bytes().splitlines():
        question = json.loads(line)
        odd = hashlib.sha256(question["source"]["question"].encode()).digest()[0] % 2
        split["held-out" if odd else "tuning"].append(question)
    return split


def answer_rows(question: dict, judge=lexical.LEXICAL) -> list[Row]:
    """An answer without a score counts as unsuspected, so that the judge cannot gain by leaving hard ones out."""
    rows = []
    for sample, labels in _samples(question):
        score = judge.scorers["faithfulness"](sample)
        rows.append((0.0 if isinstance(score, str) else 1 - score, len(sample.answer), bool(labels)))
    return rows


def sentence_rows(question: dict, verdicts=lexical.verdicts) -> list[Row]:
    """Every sentence, whether or not the judge takes it for a claim."""
    rows = []
    for sample, labels in _samples(question):
        unsupported = [claim for claim, supported in verdicts(sample) if not supported]
        for text, start, end in sentences(sample.answer):
            suspected = any(start <= claim.start < end for claim in unsupported)
            marked = any(label["start"] < end and start < label["end"] for label in labels)
            rows.append((float(suspected), len(text), marked))
    return rows


def aurocs(clusters: list) -> np.ndarray:
    """The judge's and the length's, from the rank sum of the marked rows."""
    rows = np.concatenate(clusters)
    marked = rows[:, 2] == 1
    count = marked.sum()
    return (scipy.stats.rankdata(rows[:, :2], axis=0)[marked].sum(axis=0) - count * (count + 1) / 2) / (
        count * (len(rows) - count)
    )


def _samples(question: dict) -> Iterator[tuple[Sample, list[dict]]]:
    source = question["source"]
    contexts = re.split(r"passage \d+:", source["passages"])[1:]
    for response in question["responses"]:
        yield Sample(question=source["question"], answer=response["response"], contexts=contexts), response["labels"]


def _cells(clusters: list[np.ndarray]) -> str:
    draws = np.random.default_rng(0).integers(len(clusters), size=(RESAMPLES, len(clusters)))
    measured = np.array([aurocs(clusters), *(aurocs([clusters[i] for i in draw]) for draw in draws)])
    measured = np.column_stack([measured, measured[:, 0] - measured[:, 1]])
    lows, highs = np.percentile(measured[1:], [2.5, 97.5], axis=0)
    return "".join(f"{f'{v:.3f} [{lo:.3f}, {hi:.3f}]':<25}" for v, lo, hi in zip(measured[0], lows, highs, strict=True))


def main(*names: str) -> None:
    if unknown := set(names) - set(JUDGES):
        sys.exit(f"No judge is named {min(unknown)!r}. There are: {', '.join(JUDGES)}.")
    if not DATA.is_file():
        print("Judges: skipped, needs ../shared/data/ragtruth/qa.jsonl.")
        return
    for name in names or ["lexical"]:
        _measure(name)


def _measure(which: str) -> None:
    load, verdicts = JUDGES[which]
    judge = load()
    print(f"AUROC on RAGTruth, with 95% bootstrap intervals over questions. The lexical judge's target is {TARGET}.")
    print(f"{'half':<10}{'questions':<11}{'per':<10}{'n':<7}{judge.name:<25}{'length alone':<25}difference")
    for half, questions in halves(DATA).items():
        # Both units of a question together, while the local judge still remembers its models' outputs.
        rows = [(answer_rows(question, judge), sentence_rows(question, verdicts)) for question in questions]
        for unit, by_question in zip(("answer", "sentence"), zip(*rows, strict=True), strict=True):
            clusters = [np.array(each, dtype=float) for each in by_question]
            print(f"{half:<10}{len(questions):<11}{unit:<10}{sum(map(len, clusters)):<7}{_cells(clusters)}".rstrip())


if __name__ == "__main__":
    main(*sys.argv[1:])
