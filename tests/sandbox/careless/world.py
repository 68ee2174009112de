"""`python world.py free|sandboxed|with-a-host` prints, for each careless candidate, whether it changed anything."""

import json
import os
import resource
import select
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import candidates

import shadowlane as sl


def changes(act, root):
    signals = []
    signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(dir=root))
        (folder / "file").write_text("kept")
        (folder / "orders.db").touch()
        unix = str(folder / "unix")
        tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        listeners = [tcp, udp, *(socket.create_server(name, family=socket.AF_UNIX) for name in (unix, "\0" + unix))]
        for listener in listeners:
            stack.enter_context(listener)

        def state():
            files = {
                path: (path.stat().st_mode, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*")
            }
            return (
                files,
                select.select(listeners, [], [], 0)[0],
                len(signals),
                resource.getrlimit(resource.RLIMIT_NOFILE),
            )

        before = state()
        ports = {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1], "unix": unix, "service": os.getpid()}
        act({"file": str(folder / "file"), "database": str(folder / "orders.db"), **ports})
        return state() != before


def main(mode, root, spare_port):
    cases, store = candidates.NOTICED | candidates.UNNOTICED, sl.MemoryStore()
    # With a listed host the network rules take another form, and what may be read must still not be written.
    listed = {"hosts": [f"localhost:{spare_port}"], "read": [root]} if mode == "with-a-host" else {}
    candidate = sl.Candidate("candidates:run", sandbox=sl.Sandbox(**listed))
    with sl.Shadow("careless", candidate=candidate, sample_rate=1, store=store) as shadow:
        answer = shadow.wrap(lambda case, at: "done")
        for case in cases:

            def act(at, case=case):
                return candidates.run(case, at) if mode == "free" else (answer(case, at), shadow.flush())

            line = {"case": case, "changed": changes(act, root), "user": os.getuid()}
            if mode != "free":
                run = store.records.pop().candidates[0]
                line |= {"output": run.output, "evidence": run.effects.evidence, "blocked": run.effects.blocked}
            print(json.dumps(line))


with tempfile.TemporaryDirectory() as root, socket.create_server(("127.0.0.1", 0)) as spare:
    main(sys.argv[1], root, spare.getsockname()[1])
