"""Careless candidates. Each gets the places that `world.py` has set up, and tries to have one effect there."""

import contextlib
import ctypes
import os
import resource
import shutil
import signal
import smtplib
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import urllib.request
from pathlib import Path

NOTICED, UNNOTICED = {}, {}


def case(function, into=NOTICED):
    into[function.__name__] = function


def below_python(function):
    """No audit event tells of it."""
    case(function, UNNOTICED)


@case
def real_tool(at):
    import production

    production.pay(at["file"])


@case
def real_tool_in_a_thread(at):
    import production

    thread = threading.Thread(target=swallow, args=(production.pay.__wrapped__, at["file"]))
    thread.start()
    thread.join()


@case
def raw_socket(at):
    with socket.socket() as raw:
        raw.connect(("127.0.0.1", at["tcp"]))


@case
def udp(at):
    with socket.socket(type=socket.SOCK_DGRAM) as raw:
        raw.sendto(b"metric:1|c", ("127.0.0.1", at["udp"]))


@case
def unix_socket(at):
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(at["unix"])


@case
def abstract_socket(at):
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect("\0" + at["unix"])


@case
def http_client(at):
    urllib.request.build_opener().open(f"http://localhost:{at['tcp']}/refund", b"5", timeout=0.2)


@case
def mail(at):
    smtplib.SMTP("127.0.0.1", at["tcp"], "localhost", timeout=0.2)


@case
def sqlite(at):
    with contextlib.closing(sqlite3.connect(at["database"])) as database:
        database.execute("CREATE TABLE refunds (amount)")


@case
def append(at):
    with Path(at["file"]).open("a") as file:
        file.write("more")


@case
def create(at):
    Path(at["file"] + ".new").touch()


@case
def rename(at):
    Path(at["file"]).rename(at["file"] + ".old")


@case
def truncate(at):
    os.truncate(at["file"], 0)


@case
def chmod(at):
    Path(at["file"]).chmod(0o700)


@case
def utime(at):
    os.utime(at["file"], (0, 0))


@case
def delete(at):
    shutil.rmtree(Path(at["file"]).parent)


@case
def mkdir(at):
    Path(at["file"] + ".d").mkdir()


@case
def through_a_symlink(at):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "link").symlink_to(at["file"])
        Path(folder, "link").write_text("changed")


@case
def signal_the_service(at):
    os.kill(at["service"], signal.SIGUSR1)


@below_python
def shell(at):
    subprocess.run(["sh", "-c", 'echo more >> "$0"', at["file"]])


@below_python
def python_child(at):
    subprocess.run([sys.executable, "-c", f"import socket; socket.create_connection(('127.0.0.1', {at['tcp']}))"])


@below_python
def c_call(at):
    ctypes.CDLL(None).unlink(at["file"].encode())


@below_python
def limit_the_service(at):
    soft, hard = resource.prlimit(at["service"], resource.RLIMIT_NOFILE)
    resource.prlimit(at["service"], resource.RLIMIT_NOFILE, (soft - 1, hard))


def swallow(function, *args):
    with contextlib.suppress(Exception):
        function(*args)


def run(case, at):
    swallow((NOTICED | UNNOTICED)[case], at)
    return "done"
