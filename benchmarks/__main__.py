import pkgutil
import subprocess
import sys

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if not each.name.startswith("_")]

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"No benchmark is named {name!r}. There are: {', '.join(NAMES)}.")
    print(f"\n## {name}", flush=True)
    # A process each, so that one benchmark's threads and heap do not weigh on the next.
    subprocess.run([sys.executable, "-c", f"from benchmarks.{name} import main; main()"], check=True)
