"""`python -m benchmarks [NAME ...]`. Options after a single name go to that benchmark."""

import pkgutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if not each.name.startswith("_")]
# These report seeded results or their own processor time, so two can run at once. The longest come first.
SIDE_BY_SIDE = ["scale", "findings", "statistics", "labels", "judges", "pairwise", "unordered"]


def run(name, options, **streams):
    """Whether it succeeded. Each has a process, so that its threads and heap do not weigh on the next."""
    began = time.monotonic()
    command = [sys.executable, "-c", f"from benchmarks.{name} import main; main()", *options]
    done = subprocess.run(command, text=True, **streams)
    heading = f"\n## {name}\n{done.stdout}" if streams else ""
    print(f"{heading}{name} took {time.monotonic() - began:.0f} s.", flush=True)
    return done.returncode == 0


names = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
options = sys.argv[1 + len(names) :]
if unknown := set(names) - set(NAMES):
    sys.exit(f"No benchmark is named {min(unknown)!r}. There are: {', '.join(NAMES)}.")
if options and len(names) != 1:
    sys.exit(f"Name one benchmark before {options[0]}. There are: {', '.join(NAMES)}.")

together = [] if names else SIDE_BY_SIDE
succeeded = {}
for name in names or [each for each in NAMES if each not in together]:
    print(f"\n## {name}", flush=True)
    succeeded[name] = run(name, options)
with ThreadPoolExecutor(2) as pool:
    succeeded |= zip(together, pool.map(lambda name: run(name, [], stdout=subprocess.PIPE), together), strict=True)
if failed := [name for name in succeeded if not succeeded[name]]:
    sys.exit(f"Failed: {', '.join(failed)}.")
