"""An experiment's figures in Prometheus' text format, which is short enough to need no library."""

import math
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple, get_args

import numpy as np

from shadowlane.analysis import measure_results
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.measures import of_kind
from shadowlane.analysis.results import Interval, Sides
from shadowlane.errors import SIGNAL_SECONDS, ShadowlaneError
from shadowlane.gate.gate import Result
from shadowlane.ledger import TOTALS, Ledger, our_reason
from shadowlane.store.paused_candidates import Version
from shadowlane.threads import start_daemon
from shadowlane.watch.observation import CandidateState

Labels = Mapping[str, str | None]


class Sample(NamedTuple):
    name: str  # Without "shadowlane_". A counter's ends in "_total".
    value: float | None  # An unknown one is left out.
    labels: Labels = {}


def ledger_samples(ledger: Ledger) -> Iterator[Sample]:
    for name in TOTALS:
        yield Sample(name if name == "pending" else f"{name}_total", getattr(ledger, name))
    for name in ("excluded", "losses", "lost_runs"):
        by_reason = Counter[str]()
        for reason, count in getattr(ledger, name).items():
            by_reason[our_reason(reason) or "other"] += count  # A reason from `eligible` can quote a request.
        yield from (Sample(f"{name}_total", count, {"reason": reason}) for reason, count in by_reason.items())


def candidate_samples(of: CandidateState, paused: Iterable[Version]) -> Iterator[Sample]:
    labels = {"candidate": of.variant.name, "version": of.variant.version}
    for result in get_args(Result) if of.result else ():
        yield Sample("gate", result == of.result, labels | {"result": result})
    yield Sample("candidate_paused", of.variant in paused, labels)
    yield Sample("findings", len(of.findings), labels)
    yield Sample("unsafe_pairs", of.unsafe, labels)


def comparison_samples(data: ExperimentData) -> Iterator[Sample]:
    """Of the newest versions alone, so that the series do not pile up with each release."""
    for each in data.comparisons:
        if each.pairs.newest:
            names = (*each.pairs.primary_variant, *each.pairs.candidate_variant)
            labels = dict(zip(("primary", "primary_version", "candidate", "version"), names, strict=True))
            yield from (sample._replace(labels={**labels, **sample.labels}) for sample in _figures(each))


def _figures(data: ComparisonData) -> Iterator[Sample]:
    pairs, first = data.pairs, data.pairs.first_trials
    yield Sample("pairs", len(first))
    yield from _sides("runs", Sides(len(first), len(pairs.keys)).both)
    yield from _sides("failed_runs", (pairs.primary.failed[first].sum(), pairs.candidate.failed.sum()))
    for measure in of_kind("spend"):  # The sum of what is known, beside the number of runs that it covers.
        amounts = measure.values(pairs, "primary")[first], measure.values(pairs, "candidate")
        known, labels = [each[np.isfinite(each)] for each in amounts], {"measure": measure.name}
        yield from _sides("spend", [each.sum() if len(each) else None for each in known], labels)
        yield from _sides("spend_runs", map(len, known), labels)
    for measure in of_kind("time"):
        latency, _ = measure_results.times(pairs, measure)
        for percentile in ("p50", "p95"):
            values = [getattr(each, percentile) for each in latency.both]
            yield from _sides("measure", values, {"measure": f"{measure.name}.{percentile}"})
    for name, score in measure_results.metrics(data).items():
        yield from _measure(name, score.n, (score.primary, score.candidate), score.delta, score.anytime_interval)
    for name, rate in measure_results.rates(data).items():
        yield from _measure(name, rate.n, (rate.primary, rate.candidate), rate.delta, rate.anytime_interval)
    for name, differs in measure_results.disagreements(data).items():
        yield from _measure(name, differs.n, (None, None), differs.candidate, differs.anytime_interval)


def _measure(
    name: str, n: int, sides: Iterable[float | None], delta: float | None, interval: Interval | None
) -> Iterator[Sample]:
    if n:
        labels, (low, high) = {"measure": name}, interval or (None, None)
        yield from _sides("measure", sides, labels)
        for ending, value in {"pairs": n, "delta": delta, "delta_low": low, "delta_high": high}.items():
            yield Sample(f"measure_{ending}", value, labels)


def _sides(name: str, values: Iterable[float | None], labels: Labels | None = None) -> Iterator[Sample]:
    for side, value in zip(("primary", "candidate"), values, strict=True):
        yield Sample(name, value, {**(labels or {}), "side": side})


def exposition(experiment: str | None, samples: Iterable[Sample]) -> str:
    families: dict[str, list[str]] = {}
    for name, value, labels in samples:
        if value is not None and math.isfinite(value):
            kind = "counter" if name.endswith("_total") else "gauge"
            pairs = (f'{key}="{_escaped(text or "")}"' for key, text in {"experiment": experiment, **labels}.items())
            lines = families.setdefault(name, [f"# TYPE shadowlane_{name} {kind}\n"])
            lines.append(f"shadowlane_{name}{{{','.join(pairs)}}} {float(value)!r}\n")
    return "".join(line for lines in families.values() for line in lines)


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


@contextmanager
def serving(host: str, port: int, text: Callable[[], str]) -> Iterator[str]:
    """Gives the URL. A scrape gets the last round's figures, so it never waits for the store."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            found = self.path.partition("?")[0] == "/metrics"
            body = text().encode() if found else b"See /metrics\n"
            self.send_response(200 if found else 404)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: object) -> None:
            """A scraper has hung up."""

    try:
        server = Server((host, port), Handler)
    except (OSError, TypeError) as error:
        raise ShadowlaneError(f"Cannot listen on {host}, port {port}: {error}. Use another --host or --port.") from None
    with server:
        start_daemon("metrics", lambda: server.serve_forever(SIGNAL_SECONDS))
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/metrics"
        finally:
            server.shutdown()
