"""How often a report shows a false finding, and how often it finds a harmed slice, beside two other libraries.

The questions are XQuAD's, in English, German and Chinese. The tags, scores, failures, latency and cost are simulated.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks._peers import SLICE_PEERS
from shadowlane.analysis.findings.attributes import Word, matching
from shadowlane.analysis.findings.listed import findings
from tests.stats import slices

DATA = Path(__file__).parents[2] / "shared" / "data" / "xquad"
HARMED = {
    "long German questions": {"language": "de", "length": "80-199 characters"},
    "a tag's value": {"topic": "7"},
    "a word": {"@word": "year"},
}
LATELY = [(1000, 100), (3000, 100), (2000, 200)]
LIMITS = (-0.02, -0.1)  # Of the delta.
PEERS_WORDS = 50
PEERS = ["pysubgroup==0.9.0", "sliceline==0.3.0"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200, help="Seeded experiments for each figure.")
    parser.add_argument("--peer-runs", type=int, default=20, help="The first so many of them also go to the peers.")
    options = parser.parse_args()
    if not DATA.exists():
        print("Findings: skipped, needs ../shared/data/xquad.")
        return
    files = (json.loads(path.read_bytes()) for path in sorted(DATA.glob("xquad.*.json")))
    paragraphs = (each for file in files for article in file["data"] for each in article["paragraphs"])
    questions = slices.Questions([each["question"] for paragraph in paragraphs for each in paragraph["qas"]])
    for name, null in slices.NULLS.items():
        shown = np.mean([slices.ever_shows_a_finding(slices.unharmed(questions, null, n)) for n in range(options.runs)])
        print(f"{name}: {shown:.1%} ever show a finding in {len(slices.LOOKS)} looks (target: at most 5%)", flush=True)
    for name, null in slices.NULLS.items():
        experiments = (slices.unharmed(questions, null, n) for n in range(options.runs))
        limit = -0.2 if name == "worse by 0.2 everywhere" else 0  # The true delta, so no limit that holds is closer.
        held = np.array([[slices.holds_back(look, limit) for look in slices.at_looks(each)] for each in experiments])
        print(f"{name}: a slice breaks the gate at {held.mean():.2%} of looks, ever in {held.any(axis=1).mean():.1%}")
    for kind, score in slices.SCORES.items():
        for name, where in HARMED.items():
            experiments = (slices.harmed(questions, where, score, n) for n in range(options.runs))
            first, held = np.mean([(slices.finds_it_first(it, where), slices.holds_back(it)) for it in experiments], 0)
            print(f"{kind}; {name}: first in {first:.1%} (target: 80%), breaks the gate in {held:.1%}", flush=True)
    for size, last in LATELY:
        experiments = [slices.lately_worse(questions, n, size, last) for n in range(options.runs)]
        found = np.mean([slices.finds_a_time(each) for each in experiments])
        print(f"0.85 to 0.5 in the last {last} of {size:,}: found in {found:.1%}")
        for limit in LIMITS:
            print(f"  breaks a limit of {limit} in {np.mean([slices.holds_back(it, limit) for it in experiments]):.1%}")
    for before, after, size in ((0.8, 0.5, slices.HARMED), (0.85, 0.5, 100)):
        for alpha in (5e-3, 4e-4, 1e-4, 3e-5, 2e-5, 3e-6):
            anytime, once = oracle(before, after, size, alpha)
            print(
                f"an oracle on {size} pairs from {before} to {after}, at {alpha:g}: "
                f"{anytime:.0%} by the best bet, {once:.0%} if it looks only once"
            )
    with tempfile.TemporaryDirectory() as folder:
        if options.peer_runs and (python := SLICE_PEERS or python_with_peers(folder)):
            beside_peers(questions, options.peer_runs, python)


def oracle(before, after, size, alpha):
    """The exact power of two tests that are told the slice, and have its share of the 5%, on independent 0/1 scores.

    The first is also told the loss, and makes the bet that gains most on it. The second is the sign test.
    """
    loses, wins = before * (1 - after), (1 - before) * after
    bet, anytime, once = (loses - wins) / (loses + wins), 0, 0
    for differing in range(size + 1):
        chance = math.comb(size, differing) * (1 - loses - wins) ** (size - differing)
        tail = 0
        for lost in range(differing, -1, -1):
            ways, won = math.comb(differing, lost), differing - lost
            tail += ways / 2**differing
            anytime += chance * ways * loses**lost * wins**won * ((1 + bet) ** lost * (1 - bet) ** won >= 1 / alpha)
            once += chance * ways * loses**lost * wins**won * (tail <= alpha)
    return anytime, once


def python_with_peers(folder):
    """They bring pandas and scikit-learn, and limit their versions, so they get an environment of their own."""
    python = f"{folder}/bin/python"
    for command in ([sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", "--no-compile", *PEERS]):
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            print(f"The peers are skipped. Set SLICE_PEERS to a Python that has them.\n{done.stderr[-500:]}")
            return None
    return python


def beside_peers(questions, runs, python):
    """At one look. The peers rank slices and test none, so a one-sided z-test at 5% says whether theirs counts."""
    experiments = [slices.unharmed(questions, slices.NULLS["0 or 1 at even odds"], n) for n in range(runs)]
    for name, (found, seconds) in first_slices(experiments, python).items():
        harms = [harm(data)[rows] for data, rows in zip(experiments, found, strict=True)]
        shown = np.mean([len(each) > 0 and each.mean() > 1.645 * each.std() / len(each) ** 0.5 for each in harms])
        print(f"no harmed slice; {name}: shows one in {shown:.0%} of {runs}, in {seconds:.2f} s each", flush=True)
    for kind, score in slices.SCORES.items():
        wheres = list(HARMED.values()) * runs
        experiments = [slices.harmed(questions, where, score, n // len(HARMED)) for n, where in enumerate(wheres)]
        true = [matching(data.pairs, where) for data, where in zip(experiments, wheres, strict=True)]
        for name, (found, seconds) in first_slices(experiments, python).items():
            first = np.mean(list(map(slices.is_much_the_same, found, true)))
            print(f"{kind}; {name}: first in {first:.0%} of {len(true)}, in {seconds:.2f} s each", flush=True)


def first_slices(experiments, python):
    """By library: the rows of each experiment's first slice, and the mean time. The peers get the score alone."""
    rows, seconds = defaultdict(list), defaultdict(float)
    with tempfile.TemporaryDirectory() as folder:
        for n, data in enumerate(experiments):
            started, pairs = time.process_time(), data.pairs
            first = findings(data)[:1]
            seconds["shadowlane"] += time.process_time() - started
            rows["shadowlane"].append(matching(pairs, first[0].where) if first else np.zeros(slices.PAIRS, bool))
            words = Word(pairs.words, np.arange(slices.PAIRS))
            columns = {f"@{code}": words.having(code).astype(int) for code in words.values[:PEERS_WORDS]}
            columns |= {name: each.codes for name, each in pairs.tags.items() if len(each.names) > 1}
            np.savez(f"{folder}/{n:05}", harm=harm(data), **columns)
        command = [python, "-W", "ignore", "-c", f"from benchmarks._peers import *; best_slices({folder!r})"]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
        for path in sorted(Path(folder).glob("*.json")):
            for name, (found, took) in json.loads(path.read_text()).items():
                rows[name].append(np.isin(np.arange(slices.PAIRS), found))
                seconds[name] += took
    return {name: (found, seconds[name] / len(experiments)) for name, found in rows.items()}


def harm(data):
    judged = data.pairs.metrics["a"]
    return judged.primary.values - judged.candidate.values
