"""`python -m benchmarks [NAME ...]`. Options after a single name go to that benchmark."""

import pkgutil
import subprocess
import sys
from itertools import takewhile

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if not each.name.startswith("_")]

names = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
options = sys.argv[1 + len(names) :]
if unknown := set(names) - set(NAMES):
    sys.exit(f"No benchmark is named {min(unknown)!r}. There are: {', '.join(NAMES)}.")
if options and len(names) != 1:
    sys.exit(f"Name one benchmark before {options[0]}. There are: {', '.join(NAMES)}.")
failed = []
for name in names or NAMES:
    print(f"\n## {name}", flush=True)
    # A process each, so that one benchmark's threads and heap do not weigh on the next.
    if subprocess.run([sys.executable, "-c", f"from benchmarks.{name} import main; main()", *options]).returncode:
        failed.append(name)
if failed:
    sys.exit(f"Failed: {', '.join(failed)}.")
