"""The sandbox holds under Docker's default rules, and with the Landlock of older kernels."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox.careless.candidates import NOTICED, UNNOTICED

# What Docker's default seccomp profile refuses a container, of the calls that a program without CAP_SYS_ADMIN could
# otherwise make, and its default capabilities.
DOCKER = """
import ctypes, errno, os, struct, sys
import pyseccomp as seccomp

rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.set_attr(seccomp.Attr.CTL_NNP, int(os.getuid() != 0))
for name in '''pidfd_getfd kcmp process_madvise unshare setns mount umount2 pivot_root bpf perf_event_open userfaultfd
        keyctl add_key request_key io_uring_setup io_uring_enter io_uring_register fanotify_init open_by_handle_at
        fsopen fsmount fsconfig fspick move_mount open_tree mount_setattr get_mempolicy set_mempolicy mbind
        move_pages migrate_pages sethostname setdomainname syslog'''.split():
    rules.add_rule(seccomp.ERRNO(errno.EPERM), name)
rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
for bit in (17, 25, 26, 27, 28, 29, 30):  # A new namespace.
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "clone", seccomp.Arg(0, seccomp.MASKED_EQ, 1 << bit, 1 << bit))
rules.load()
for capability in range(41):
    if not 0xA80425FB >> capability & 1:
        ctypes.CDLL(None).prctl(24, ctypes.c_ulong(capability), 0, 0, 0)  # The next program cannot have it.
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""
SERVICE = """
import json, openai, shadowlane as sl

def asks(question):
    return openai.OpenAI().responses.create(model="m", input=question).output_text

store, with_hosts = sl.MemoryStore(), sl.Candidate(asks, name="hosts", sandbox=sl.Sandbox(hosts=["localhost:1"]))
with sl.Shadow("test", candidate=[asks, with_hosts], sample_rate=1, store=store, drain_timeout=100) as shadow:
    shadow.wrap(lambda question: "primary")("q")
print(json.dumps([[run.output, run.effects.evidence] for run in store.records[0].candidates]))
"""


@pytest.fixture
def in_docker(enforceable):
    def run(*arguments, **options):
        done = subprocess.run([sys.executable, "-c", DOCKER, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_under_dockers_rules_no_careless_candidate_has_an_effect(in_docker):
    done = in_docker("-B", "world.py", "sandboxed", cwd=Path(__file__).with_name("careless"))
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["case"] for line in lines] == [*NOTICED, *UNNOTICED]
    assert {(line["changed"], line["output"], line["evidence"]) for line in lines} == {(False, "done", "enforced")}


def test_under_dockers_rules_the_relay_works_and_hosts_say_what_they_need(in_docker, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    done = in_docker("-c", SERVICE)
    assert json.loads(done.stdout) == [["Grüße from m", "enforced"]]
    doctor = in_docker("-m", "shadowlane", "doctor").stdout
    assert all("--cap-add SYS_PTRACE" in each for each in (done.stderr, doctor))
    assert ("'hosts' is paused" in done.stderr, "Sandbox: enforced" in doctor) == (True, True)


# Landlock is asked for no more than an older kernel has, so the filter alone has to stop the rest.
OLDER = """
import contextlib, fcntl, json, os, socket, sys, tempfile
from shadowlane.running.sandbox import confine, protocol, self_test

confine.landlock_version = lambda: int(sys.argv[1])
with self_test.laid_out(None) as (places, got_through), tempfile.TemporaryDirectory() as scratch:
    reader, writer = os.pipe()
    if not os.fork():
        settings = dict(path=sys.path, package="x", service=os.getppid(), scratch=scratch, folder=scratch, enforce=True)
        settings |= dict(read=[], hidden=[], addresses={}, endpoints=[], memory_mb=1, all_cores=True)
        confine.confine(protocol.Settings(**settings))
        refused, to = list(self_test.refused(places)), ("127.0.0.1", places["tcp"])
        others = {
            "fast open": lambda: socket.socket().sendto(b".", socket.MSG_FASTOPEN, to),
            "datagram pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM),
            "group signal": lambda: os.kill(0, 0),
            "owner of a pipe": lambda: fcntl.fcntl(reader, fcntl.F_SETOWN, os.getppid()),
            "own signal": lambda: os.kill(os.getpid(), 0),
            "scratch": lambda: open(f"{scratch}/a", "w").truncate(5),
        }
        allowed = []
        for name, attempt in others.items():
            with contextlib.suppress(PermissionError):
                attempt()
                allowed.append(name)
        os.write(writer, json.dumps([refused, allowed]).encode())
        os._exit(0)
    os.close(writer)
    refused, allowed = json.loads(os.read(reader, 9999))
    print(json.dumps([got_through(refused), allowed]))
"""


@pytest.mark.parametrize("version", [1, 2, 4], ids=["Linux 5.15", "Linux 6.1", "Linux 6.8"])
def test_with_an_older_landlock_the_filter_stops_what_that_does_not(enforceable, script, version):
    printed = script(OLDER.replace("sys.argv[1]", str(version))).stdout
    assert json.loads(printed) == [[], ["own signal", "scratch"]]
