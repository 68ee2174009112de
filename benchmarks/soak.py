"""Ten minutes of mixed load on one service, whose memory, threads and descriptors must stay flat.

`shadowlane watch` runs beside it, under the same limits. SOAK_SECONDS sets another duration. This process takes the
samples, plays the provider, the webhook and the operator, and is not measured. Sandboxes get only idle processor time,
so run it on a machine that has some.
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from pathlib import Path

import msgspec
import psutil

import shadowlane as sl
from shadowlane.ledger import Ledger, total

LIMITS = {"RSS MB": 1.05, "threads": 1.1, "descriptors": 1.1}  # Of the last fifth over the second.
CYCLES = 20  # Each has a burst, a pause and a report.
GAP_SECONDS, BURST, CAPACITY, TIMEOUT = 0.1, 150, 24, 1.0
# Each experiment, and the evidence that its runs must have. The two streams keep the in-process backends under load.
EXPERIMENTS = {
    "sync": "enforced",
    "async": "enforced",
    "stream": "none",
    "async-stream": "none",
    "agent": "enforced",
    "relay": "enforced",
    "model": "no_code",
}
WATCHED, CONFIG = "sync", '[gate]\nrequire = ["failure_rate <= 50%", "loss_rate <= 0.1%"]\n'  # Bursts fail the second.
PASSAGE = "Refunds are paid to the original method within thirty days. " * 16


def question_for(number):
    """No two are alike, so that a cache without a bound shows."""
    return f"{number} asks person{number}@example.com about order {number * 7919}"


def delay_for(question):
    """What a candidate does with it: fail, outlast its timeout, be slow, or answer at once."""
    number = int(question.split()[0])
    if number % 20 == 1:
        raise LookupError(question)
    return 2 * TIMEOUT if number % 200 == 2 else TIMEOUT / 5 if number % 20 == 3 else 0


def answer(question):
    sl.tag(subject=question.split()[2], request_id=question.split()[0], topic=question.split()[-1])
    sl.record_contexts([PASSAGE, question])
    sl.record_usage(model="gpt-4o", input_tokens=300, output_tokens=20)
    return f"About {question}"


def candidate(question):
    time.sleep(delay_for(question))
    return answer(question)


async def answer_async(question):
    await asyncio.sleep(0)
    return answer(question)


async def candidate_async(question):
    await asyncio.sleep(delay := delay_for(question))
    if delay or question.endswith("0"):
        await asyncio.to_thread(time.sleep, delay)
    return answer(question)


def stream(question):
    yield from answer(question).partition(" ")


async def stream_async(question):
    for chunk in stream(question):
        yield chunk


def order(question: str) -> int:
    return len(question)


def refund(amount: int) -> str:
    return f"refunded {amount}"


def agent(question, *, tools):
    return tools.call("refund", {"amount": tools.call("order", {"question": question})})


def candidate_agent(question, *, tools):
    time.sleep(delay_for(question))
    return tools.call("refund", {"amount": 1}) if question.endswith("7") else agent(question, tools=tools)


class Provider(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True  # Or each reply waits 40 ms between its headers and its body.
    protocol_version, wbufsize = "HTTP/1.1", -1

    def handle(self):
        with suppress(ConnectionError):  # A candidate that timed out has hung up.
            super().handle()

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/events":
            self.server.events.append(request)
            self.reply(200, {})
            return
        question = request["messages"][0]["content"]
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": f"About {question}"}}
        usage = {"prompt_tokens": 20, "completion_tokens": 20}
        status, reply = 200, {"model": request["model"], "choices": [choice], "usage": usage}
        try:
            time.sleep(delay_for(question) if request["model"] == "gpt-4o-mini" else 0)
        except LookupError:
            status, reply = 500, {"error": {"message": "Overloaded."}}
        self.reply(status, reply)

    def reply(self, status, reply):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body := json.dumps(reply).encode()))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def experiments(store):
    """The shadows by name, and for each a coroutine function that makes one request and checks its answer."""
    from benchmarks._relayed import ask, candidate_ask

    tools = sl.Tools()
    tools.read(order)
    tools.write(refund)
    shadows, redactor = {}, sl.Redactor()

    def shadowed(name, function, target, **options):
        trying = [sl.Candidate(target, timeout=TIMEOUT)]
        if EXPERIMENTS[name] == "enforced":
            # A timeout replaces the child, and only one that lives throughout can show a leak.
            trying.append(sl.Candidate(target, name="patient", timeout=600))
            options["concurrency"] = 1
        common = {"sample_rate": 0.5, "store": store, "capacity": CAPACITY, "drain_timeout": 60, "redact": redactor}
        shadows[name] = sl.Shadow(name, candidate=trying, **common, **options)
        return shadows[name].wrap(function)

    plain = shadowed("sync", answer, candidate)
    waited = shadowed("async", answer_async, candidate_async)
    streamed = shadowed("stream", stream, candidate, allow_unverified=True)
    streamed_async = shadowed("async-stream", stream_async, candidate_async, allow_unverified=True)
    acting = shadowed("agent", agent, "benchmarks.soak:candidate_agent", tools=tools)
    asking = {
        "relay": shadowed("relay", ask, candidate_ask, daily_budget_usd=1000),
        "model": shadowed("model", ask, sl.Model("gpt-4o-mini"), daily_budget_usd=1000),
    }

    async def request(name, question):
        expected = f"About {question}"
        if name == "sync":
            assert plain(question) == expected
        elif name == "async":
            assert await waited(question) == expected
        elif name == "stream" and question.endswith("5"):
            assert list(islice(streamed(question), 1)) == ["About"]  # The caller walks away.
        elif name == "stream":
            assert "".join(streamed(question)) == expected
        elif name == "async-stream":
            assert "".join([chunk async for chunk in streamed_async(question)]) == expected
        elif name == "agent":
            assert acting(question) == f"refunded {len(question)}"
        else:
            assert await asyncio.to_thread(asking[name], question) == expected

    return shadows, request


async def serve(store, seconds):
    """The service. It prints a line when it is ready, and one with its counts when it has closed."""
    logging.getLogger("shadowlane").setLevel(logging.ERROR)
    shadows, request = experiments(store)
    warming = Counter()
    for name, shadow in shadows.items():
        while not shadow.counts().enqueued:  # Until one is sampled, so that every child has started.
            warming[name] += 1
            await request(name, question_for(0))
        await asyncio.to_thread(shadow.flush, 120)
    print(flush=True)
    started = time.monotonic()

    async def load(name):
        numbers, bursts = count(1), 0
        while (elapsed := time.monotonic() - started) < seconds:
            due = elapsed / seconds * CYCLES > bursts
            bursts += due
            for number in islice(numbers, BURST if due else 1):
                await request(name, question_for(number))
            await asyncio.sleep(GAP_SECONDS)
        await shadows[name].aclose()
        return name, (warming[name] + next(numbers) - 1, shadows[name].counts())

    print(msgspec.json.encode(dict(await asyncio.gather(*map(load, shadows)))).decode())


def operate(sql, seconds, failures):
    started = time.monotonic()
    for cycle in range(CYCLES):
        name = list(EXPERIMENTS)[cycle % len(EXPERIMENTS)]
        for share, paused in ((0.3, True), (0.5, False)):
            time.sleep(max(0, started + (cycle + share) * seconds / CYCLES - time.monotonic()))
            sql.set_paused(name, paused)
        if time.monotonic() < started + (cycle + 1) * seconds / CYCLES:  # A short run has no time for them all.
            report = [sys.executable, "-m", "shadowlane", "report", name, "--store", sql.database.path]
            if subprocess.run(report, stdout=subprocess.DEVNULL).returncode:
                failures.append(f"the report on {name} failed")


def usage_of(processes):
    """In the order of LIMITS. None if there is no process, or one ends meanwhile."""
    with suppress(psutil.Error):
        each = [(one.memory_info().rss / 2**20, one.num_threads(), one.num_fds()) for one in processes]
        return [sum(column) for column in zip(*each, strict=True)] or None


@contextmanager
def watching(store, url, failures):
    """Runs `shadowlane watch`, which has to stop cleanly on leaving, and to have logged no trouble."""
    (config := Path(store).with_name("watch.toml")).write_text(CONFIG)
    command = [sys.executable, "-m", "shadowlane", "watch", WATCHED, "--store", store, "--config", config]
    with psutil.Popen(
        [*command, "--interval=2", f"--webhook={url}/events"], stderr=subprocess.PIPE, text=True
    ) as watcher:
        try:
            yield watcher
        finally:
            watcher.terminate()
        said = [line for line in watcher.stderr if not line.startswith(("Watching every", "Records scored"))]
        if watcher.wait() or said:
            failures.append(f"watch ended with {watcher.wait()} and said {said!r}")


def sample(service, watcher, seconds):
    """Samples of the service, its children and the watcher, in five consecutive parts."""
    samples = {who: [[] for _ in range(5)] for who in ("service", "children", "watch")}
    started, spent, cores = time.monotonic(), sum(service.cpu_times()[:4]), 0
    while (elapsed := time.monotonic() - started) < seconds and service.poll() is None:
        for who, processes in zip(samples, ([service], service.children(recursive=True), [watcher]), strict=True):
            if usage := usage_of(processes):
                samples[who][int(elapsed / seconds * 5)].append(usage)
        cores = (sum(service.cpu_times()[:4]) - spent) / seconds
        time.sleep(0.5)
    print(f"{seconds:g} s, in which the service used {cores:.2f} of a core")
    return samples


def growth(samples):
    """By the upper quartile, which neither a burst nor the wait for a new child moves."""
    print(f"{'':22}{'in each fifth':^40}  late/early  limit")
    for who, fifths in samples.items():
        if not all(fifths):
            yield f"some fifth has no sample of the {who}"
            continue
        for at, (what, limit) in enumerate(LIMITS.items()):
            levels = [sorted(usage[at] for usage in fifth)[len(fifth) * 3 // 4] for fifth in fifths]
            ratio = levels[4] / levels[1]
            print(f"{f'{who} {what}':22}{''.join(f'{each:8.1f}' for each in levels)}{ratio:12.3f}{limit:7.2f}")
            if ratio > limit and levels[4] > levels[1] + 1:  # In watch, one thread or descriptor comes and goes.
                yield f"{what} of the {who} grew"


def accounts(sql, counted):
    for name, (sent, ledger) in counted.items():
        status = sql.status(name)
        stored = [run for record in sql.records(name) for run in record.candidates]
        runs = Counter(run.error.type if run.error else "ok" for run in stored)
        print(f"{name}: {ledger.seen:,} seen, losses {ledger.losses}, runs {dict(runs.most_common())}")
        ended = ledger.processed + ledger.dropped + ledger.failed + ledger.abandoned
        holds = {
            "every request was seen": ledger.seen == sent,
            "seen adds up": ledger.seen == ledger.not_sampled + sum(ledger.excluded.values()) + ledger.enqueued,
            "enqueued adds up, with nothing pending": (ledger.enqueued, ledger.pending) == (ended, 0),
            "the stored ledger agrees": total(each.ledger for each in status.processes) == ledger,
            "each processed request has a record": status.records == ledger.processed,
            "no capture failed": not ledger.failed and "internal_error" not in ledger.excluded,
            "the queue drained": not ledger.abandoned,
            "the candidate ran": runs["ok"],
            "it ran where it should": {run.effects.evidence for run in stored} == {EXPERIMENTS[name]},
        }
        if name in ("relay", "model"):
            holds["each answer has its cost"] = all(run.cost_usd for run in stored if not run.error)
        if name == WATCHED:
            print(f"watch scored {(scored := sum(bool(run.scores) for run in stored)):,} of those runs")
            holds["watch kept up with the scoring"] = scored >= 0.9 * runs["ok"]
        yield from (f"in {name} it is false that {promise}" for promise, kept in holds.items() if not kept)
    print(total(ledger for _, ledger in counted.values()))


def main():
    from shadowlane.store.sql import SqlStore  # Not above, since every sandboxed child imports this module.

    seconds, failures = float(os.environ.get("SOAK_SECONDS", 600)), []
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        provider.events = []
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        store, url = f"{folder}/soak.db", f"http://127.0.0.1:{provider.server_port}"
        os.environ.update(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="soak", NO_PROXY="127.0.0.1")
        os.environ["SHADOWLANE_REDACT_KEY"] = "a key for the soak and nothing else"
        source = f"import asyncio, benchmarks.soak as soak; asyncio.run(soak.serve{store, seconds})"
        with psutil.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as service, SqlStore(store) as sql:
            if not service.stdout.readline():
                sys.exit("The service did not start.")
            operator = threading.Thread(target=operate, args=(sql, seconds, failures), daemon=True)
            operator.start()
            with watching(store, url, failures) as watcher:
                samples, counts = sample(service, watcher, seconds), service.stdout.read()
            if service.wait():
                sys.exit("The service failed.")
            operator.join()
            failures += growth(samples)
            failures += accounts(sql, msgspec.json.decode(counts, type=dict[str, tuple[int, Ledger]]))
        provider.shutdown()
    print(f"watch posted {dict(Counter(event['event'] for event in provider.events))}")
    if not any(event["result"] == "fail" for event in provider.events):
        failures.append("watch did not post that the gate fails")
    if failures:
        sys.exit(f"Failed: {'; '.join(failures)}.")
