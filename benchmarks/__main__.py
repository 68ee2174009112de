import pkgutil
import subprocess
import sys

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if not each.name.startswith("_")]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark is named {min(unknown)!r}. There are: {', '.join(NAMES)}.")
failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    # A process each, so that one benchmark's threads and heap do not weigh on the next.
    if subprocess.run([sys.executable, "-c", f"from benchmarks.{name} import main; main()"]).returncode:
        failed.append(name)
if failed:
    sys.exit(f"Failed: {', '.join(failed)}.")
