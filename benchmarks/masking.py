"""The time that masking credentials adds to a record, and what it masks in real data."""

import json
import random
import time
import uuid
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.redaction import CONTACT, DATA, PROSE
from shadowlane.privacy.masking import masked, masked_data
from shadowlane.privacy.masks import MASK
from shadowlane.record import Record, Run, Usage

SIZE = 8192
CODE = "def f(key, token): return d[key] + auth.sign(token=token)\n"
HOSTILE = [
    *("key", "key=", "?key=", "pw ", "password=", "password: a ", 'password="', "password='\\'", "password={", "a"),
    *("token=[", "token=a(", "token=/", "token: a-", "Cookie: a=b;", "Cookie: ", "Bearer ", "--password ", "key%3D"),
    *("://a:", "://a:@", ":a@tcp(", "sk-", "eyJ-", "-----BEGIN PRIVATE KEY-----", "[", '{"a":', "\\", "pw=a1b2c3d4 "),
    *("<pw>", "curl -u a:", "curl -u ", "token='", "[secret:", "1234567:", "%20sk-"),
    *("mysql -", "PASSWORD '", "://a@", "api key: ", "a_key=a-", "'--pw', "),
    *("password:\n", "password\n", "?code=a1", "://a:1/", "sk-1-", "+AIza", "curl "),
    *("a=b;pwd=a ", "pwd=a ", "://a:b@c/", "code=a", "a_key=aB", "--token -", "a_key=a."),
]


def record_of(given, output="Done."):
    run = Run(name="primary", output=output, usage=Usage(1, 1), models=["a-model"])
    return Record(experiment="bench", id="1", input=given, primary=run, candidates=[run.replace(name="new")])


def products(url, count):
    return [{"id": at, "name": f"Product number {at} blue", "url": url.format(at)} for at in range(count)]


def ordinary_shapes():
    draw = random.Random(0)
    line = "2024-01-01T10:00:{:02} level=info user=u{} status=200 code=0"
    return {
        "integers": {"ids": [draw.randrange(50000) for _ in range(1400)]},
        "floats": {"vector": [round(draw.random(), 4) for _ in range(1150)]},
        "words": {"words": [f"word{at}" for at in range(820)]},
        "logprobs": {"content": [{"token": f" w{at}", "logprob": -0.12} for at in range(240)]},
        "a key=value log": {"log": "\n".join(line.format(at % 60, at) for at in range(135))},
        "rows as lists": {"rows": [[at, f"n{at}", at * 1.5, "ok"] for at in range(360)]},
        "rows with hex ids": {"rows": [{"id": draw.randbytes(16).hex(), "ok": True} for _ in range(155)]},
        "key/value dictionaries": {"rows": [{"key": f"k{at}", "value": f"v{at}"} for at in range(270)]},
        "a map keyed by ids": {"counts": {draw.randbytes(4).hex(): at for at in range(540)}},
    }


def python_source():
    texts = (path.read_text(encoding="utf-8") for path in sorted(Path(json.__file__).parents[1].glob("*.py")))
    return [text[-SIZE:] for text in texts if len(text) >= SIZE]


def seconds(work, rounds):
    """The best of some rounds, in this thread's processor time, so that other work on the machine does not count."""
    times = []
    for _ in range(rounds):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)


def milliseconds(records, rounds):
    """The records take turns, so that a busy moment does not spoil all the rounds of one."""
    turns = [[seconds(partial(masked, record), 3) for record in records] for _ in range(rounds // 3)]
    return [min(times) * 1000 for times in zip(*turns, strict=True)]


def speed():
    prose = (PROSE * 9 + CONTACT + "Note: the author has signed. " + PROSE * 12)[:SIZE]
    turns = [{"role": "user", "content": prose[at : at + 175]} for at in range(0, 8000, 200)]
    rows = [
        {"id": str(uuid.UUID(int=at << 90)), "name": f"Item {at}", "price": at * 1.5, "at": "2024-05-15T10:00:00"}
        for at in range(75)
    ]
    secrets = {"api_key": "sk-proj-" + "Ab12" * 12, "password": "hunter2!", "headers": {"Authorization": "Bearer a1b2"}}
    records = {
        "prose": record_of({"text": prose}),
        "prose, with three credentials": record_of({"text": prose, **secrets}),
        "40 messages": record_of({"messages": turns}),
        "40 messages, with three credentials and a copy": record_of({"messages": turns, **secrets}, "Not hunter2!"),
        "a table of 300 cells": record_of({"rows": rows}),
        "that table, with three credentials and a copy": record_of({"rows": rows, **secrets}, "Not hunter2!"),
        "that table as JSON text": record_of({"rows": json.dumps(rows)}),
        "a table with 105 URLs": record_of({"rows": products("https://x.com/p/{}", 105)}),
        "a table with 75 longer URLs": record_of({"rows": products("https://example.com/blue-shirt-{}?ref=home", 75)}),
        "those URLs as one text": record_of({"text": str(products("https://example.com/blue-shirt-{}?ref=home", 75))}),
        "code that is dense with key and token": record_of({"text": CODE * 140}),
    }
    records["a table of 300 cells, with three credentials in one row"] = record_of({"rows": [*rows, secrets]})
    for name, shape in ordinary_shapes().items():
        records[name] = record_of(shape)
        records[f"{name}, with three credentials and a copy"] = record_of(shape | secrets, "Not hunter2!")
    records["that map, with three credentials among its keys"] = record_of(shape["counts"] | secrets)
    for name, taken in zip(records, milliseconds(records.values(), 1500), strict=True):
        print(f"8 KB of {name}: {taken:.3f} ms (target: at most 0.3)")
    times = sorted(milliseconds([record_of({"text": text}) for text in python_source()], 300))
    median, p90, p99 = (times[int(len(times) * share)] for share in (0.5, 0.9, 0.99))
    print(f"8 KB of {len(times)} modules of the standard library: median {median:.3f} ms, p90 {p90:.3f}, p99 {p99:.3f}")
    growth, cost = {}, {}
    for unit in HOSTILE:
        small, large = (seconds(partial(masked_data, (unit * n)[:n] + " @:"), 3) for n in (SIZE * 2, SIZE * 16))
        growth[unit], cost[unit] = large / small / 8, small / 2
    steepest, dearest = max(growth, key=growth.get), max(cost, key=cost.get)
    print(f"{len(HOSTILE)} hostile texts, 128 KB against 16 KB, for each byte (linear is 1, quadratic is 8):")
    print(f"  at worst {growth[steepest]:.2f}x, for {steepest!r} repeated")
    print(f"  the dearest, {dearest!r} repeated, takes {cost[dearest] * 1000:.1f} ms for 8 KB")


def real_data():
    for folder in sorted(each for each in DATA.iterdir() if each.is_dir()):
        texts = [path.read_text(encoding="utf-8") for path in folder.glob("*.json")]
        texts += [line for path in folder.glob("*.jsonl") for line in path.read_bytes().decode().split("\n") if line]
        places = Counter()
        for text in texts:
            stored = json.dumps(masked_data(json.loads(text)))
            places.update(stored[max(each.start() - 50, 0) : each.start()] for each in MASK.finditer(stored))
        print(f"{folder.name}: {sum(map(len, texts)):,} characters, {places.total()} masks")
        for before, count in places.items():
            print(f"  {count} after {before!r}")


def main():
    speed()
    if DATA.is_dir():
        real_data()
    else:
        print("Real data: skipped, needs ../shared/data.")
