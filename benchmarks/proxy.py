"""The proxy under wrk, beside a bare aiohttp pass-through, nginx's mirror and LiteLLM's silent_model."""

import json
import logging
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

import httpx2

import shadowlane as sl
from benchmarks import _peers as peers

ROUNDS, SECONDS, CONNECTIONS, TURNS = 3, 5, 32, 11
WARM_UP_SECONDS, STEADY_SECONDS, HALVINGS, STORED = 2, 10, 6, 0.99
GRACE_SECONDS = 0.15  # The proxy stores ten times a second, so the last requests are not yet stored at any rate.
# wrk calls `delay` before each request, and this gives it the next free time on a schedule.
PACED = """
local ffi = require("ffi")
ffi.cdef "typedef struct { long s, ns; } instant; int clock_gettime(int, instant *);"
local clock, due = ffi.new("instant"), 0
function delay()
  ffi.C.clock_gettime(1, clock)
  local now = tonumber(clock.s) * 1e3 + tonumber(clock.ns) / 1e6
  due = math.max(due + 1e3 / %f, now - 100)
  return math.max(0, due - now)
end
"""
REQUEST = {
    "model": peers.OLD,
    "messages": [
        {"role": "system", "content": "Refunds are paid to the original method within thirty days. " * 32},
        {"role": "user", "content": "How long do refunds take?"},
    ],
}


def ours(rate, folder, port, to):
    return [
        *(sys.executable, "-m", "shadowlane", "proxy", "--upstream", f"http://127.0.0.1:{to}", "--port", port),
        *("--candidate-model", peers.CLAUDE, "--candidate-api", "anthropic"),
        *("--sample-rate", rate, "--store", f"{folder}/{port}.db"),
        *("--drain-timeout", 0),  # What is stored is then what it kept up with.
    ]


SERVERS = {
    "bare aiohttp": peers.bare,
    "nginx mirror": peers.nginx_mirror,
    "LiteLLM silent_model": peers.litellm,
    **{f"shadowlane at {rate}": partial(ours, rate) for rate in (0, 0.05, 1)},
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@contextmanager
def running(command, port):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} ended"
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def wrk(script, port, connections, seconds=SECONDS):
    """Requests a second, and the median latency in milliseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "--latency", "-s", script]
    url = f"http://127.0.0.1:{port}/v1/chat/completions"
    said = subprocess.run([*command, url], capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in said, said
    amount, unit = re.search(r"50%\s+([\d.]+)(\w+)", said).groups()
    return float(re.search(r"Requests/sec:\s+([\d.]+)", said)[1]), float(amount) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]


def share_stored(folder, port):
    if (store := Path(folder, f"{port}.db")).exists() and (report := sl.compare(store)).ledger.enqueued:
        assert not any(each.failures.candidate for each in report.comparisons), "The candidate failed."
        return report.ledger.processed / (report.ledger.seen - report.ledger.not_sampled)
    return None


def warm_up(port):
    """One request and a wait, since the second process takes about a second to start."""
    httpx2.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=REQUEST, trust_env=False).raise_for_status()
    time.sleep(WARM_UP_SECONDS)


def highest_rate_stored(folder, script, to, top):
    """The highest steady rate that it served while it stored 99%. Each step halves the range that this lies in."""
    low, high, best, paced = 0.0, top, 0.0, Path(folder, "paced.lua")
    for _ in range(HALVINGS):
        paced.write_text(script.read_text() + PACED % (offered := (low + high) / 2))
        with running(ours(1, folder, port := free_port(), to), port):
            warm_up(port)
            served = wrk(paced, port, CONNECTIONS, STEADY_SECONDS)[0]
            time.sleep(GRACE_SECONDS)
        if (share_stored(folder, port) or 0) >= STORED:
            low, best = offered, max(best, served)
        else:
            high = offered
    return best


def shares_of_bare(folder, script, to):
    """Both servers stay up and take short turns, since the machine's speed can double from one minute to the next."""
    bare, port = free_port(), free_port()
    with running(peers.bare(folder, bare, to), bare), running(ours(0.05, folder, port, to), port):
        warm_up(port)
        return [wrk(script, port, CONNECTIONS, 2)[0] / rate_after_pause(script, bare) for _ in range(TURNS)]


def rate_after_pause(script, port):
    time.sleep(0.5)  # For the proxy to finish its queue.
    return wrk(script, port, CONNECTIONS, 2)[0]


def main():
    if not (shutil.which("wrk") and peers.NGINX):
        return print("Not run: it needs wrk and nginx. On Debian: apt-get install wrk nginx")
    logging.getLogger("shadowlane").setLevel(logging.ERROR)  # A report on a new store says that it may be slow.
    rates, times, shares, steady = {}, {}, {}, []
    with tempfile.TemporaryDirectory() as folder, running(peers.upstream(folder, to := free_port()), to):
        script = Path(folder, "post.lua")
        script.write_text(
            f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(REQUEST)}]==]\n'
            f'wrk.headers["Content-Type"] = "application/json"\nwrk.headers["Authorization"] = "Bearer {peers.KEY}"'
        )
        direct = wrk(script, to, 1)[1]
        for _ in range(ROUNDS):  # One at a time and in turn, so that a slow minute of the machine hits them all.
            for name, server in SERVERS.items():
                if command := server(folder, port := free_port(), to):
                    with running(command, port):
                        wrk(script, port, 1, seconds=1)
                        times.setdefault(name, []).append(wrk(script, port, 1, seconds=2)[1] - direct)
                    command = server(folder, port := free_port(), to)
                    with running(command, port):
                        wrk(script, port, 1, seconds=1)
                        rates.setdefault(name, []).append(wrk(script, port, CONNECTIONS)[0])
                    if (share := share_stored(folder, port)) is not None:
                        shares.setdefault(name, []).append(share)
            steady.append(highest_rate_stored(folder, script, to, rates["shadowlane at 1"][-1]))
        kept = shares_of_bare(folder, script, to)
    rate = {name: median(each) for name, each in rates.items()}
    for name in rate:
        stored = f", {median(shares[name]):.1%} of the sample stored" if name in shares else ""
        print(f"{name}: {rate[name]:,.0f} requests/s, {median(times[name]):.2f} ms added at p50{stored}")
    print(f"At 0.05: {median(kept):.0%} of bare aiohttp, from {min(kept):.0%} to {max(kept):.0%} (target: 70% or more)")
    print(
        f"At 1, it stores {STORED:.0%} at up to {median(steady):,.0f} requests/s (rounds: {list(map(round, steady))})"
    )
    if "LiteLLM silent_model" not in rate:
        return print("LiteLLM was not run. `make bench` installs it, or set LITELLM to its command.")
    return print(f"That is {median(steady) / rate['LiteLLM silent_model']:.0f}x LiteLLM (target: at least 30)")
