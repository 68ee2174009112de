"""How the time and memory of `import`, `export`, `score` and `report` grow with the number of records.

For a trial at other sizes: python -m benchmarks.scale 5000 50000
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

SIZES = (100_000, 1_000_000)
COMMANDS = {
    "import": ["import", "records.jsonl"],
    "score": ["score", "--judge", "lexical"],
    "export": ["export"],
    "report": ["report", "--format", "json"],
}


def records(count):
    """About 1 KB each. No two share a text, which a cache could answer, and the ids come in no order."""
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdefghijklmnoprstu", k=rng.randint(3, 8))) for _ in range(20_000)]

    def sentence(words):
        return " ".join(words).capitalize() + "."

    def run(name, topic):
        passages = [topic + rng.choices(vocabulary, k=13), rng.choices(vocabulary, k=16)]
        return {
            "name": name,
            "output": sentence(rng.sample(passages[0], 5) + rng.choices(vocabulary, k=rng.randint(0, 4))),
            "contexts": list(map(sentence, passages)),
            "latency_ms": round(rng.lognormvariate(6, 0.5), 1),
            "usage": {"input_tokens": rng.randint(200, 900), "output_tokens": rng.randint(5, 50)},
            "cost_usd": round(rng.random() / 100, 6),
        }

    for number in range(count):
        topic = rng.choices(vocabulary, k=3)
        yield {
            "experiment": "bench",
            "id": f"{rng.getrandbits(128):032x}",
            "subject": f"user {number // 3}",
            "tags": {"cohort": rng.choice(["beta", "free", "paid"])},
            "input": {"question": f"What about {' '.join(topic)}?"},
            "primary": run("primary", topic),
            "candidates": [run("shadow", topic)],
        }


def measure(folder, arguments):
    """Processor seconds and peak MB of the whole command, start-up included. Its output is left in `out`."""
    # From the child itself, since the peak that `wait4` gives starts at the parent's.
    peak = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); "
    command = [
        sys.executable,
        "-c",
        peak + "from shadowlane.cli import main; main()",
        *arguments,
        "--store",
        "bench.db",
    ]
    before = os.times()
    with (folder / "out").open("wb") as out:
        said = subprocess.run(command, cwd=folder, stdout=out, stderr=subprocess.PIPE, check=True).stderr
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, int(said.split(b"VmHWM:")[1].split()[0]) / 1024


def at_size(count):
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), {}
        with (folder / "records.jsonl").open("wb") as file:
            file.writelines(msgspec.json.encode(record) + b"\n" for record in records(count))
        print(f"{count:,} records of {(folder / 'records.jsonl').stat().st_size / count:,.0f} bytes", flush=True)
        for command, arguments in COMMANDS.items():
            found[command] = measure(folder, arguments)
            print("  {}: {:.1f} s, {:.0f} MB".format(command, *found[command]), flush=True)
            (folder / "records.jsonl").unlink(missing_ok=True)
            if command == "export":
                with (folder / "out").open("rb") as file:
                    assert sum(1 for _ in file) == count
        assert json.loads((folder / "out").read_bytes())["comparisons"][0]["metrics"]["faithfulness"]["n"] == count
        return found


def main(sizes=SIZES):
    small, large = map(at_size, sizes)
    print(f"Target: at most {sizes[1] / sizes[0]:g}x, which is linear")
    for command in COMMANDS:
        (seconds, megabytes), (more_seconds, more_megabytes) = small[command], large[command]
        print(
            f"{command:<6} processor time {more_seconds / seconds:4.1f}x ({seconds:.1f} s, {more_seconds:.1f} s), "
            f"peak memory {more_megabytes / megabytes:.2f}x ({megabytes:.0f} MB, {more_megabytes:.0f} MB)"
        )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
