"""A PostgreSQL server and a PgBouncer of the tests' own, on free loopback ports."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

PASSWORD = "hunter2-s3cret"
MEMORY = Path("/dev/shm")


def programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(each).resolve().parent for each in found if each), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def await_start(process, url, log):
    while process.poll() is None:
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return
        time.sleep(0.05)
    raise RuntimeError(log.read_text())


class Server:
    def __init__(self, folder, settings):
        self._folder, self._settings, self._names = folder, settings, itertools.count()
        self._as = {"cwd": folder}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # It refuses to run as root.
            self._as["user"] = "nobody"
            shutil.chown(folder, "nobody")
        options = ["-D", "data", "-U", "tester", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "-N"]
        subprocess.run([programs() / "initdb", "--no-locale", *options], check=True, capture_output=True, **self._as)
        self.port = free_port()

    def start(self):
        command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen([*command, *self._settings], stderr=log, **self._as)
        await_start(self.process, self.url("postgres"), self._folder / "log")

    @contextmanager
    def pooled(self, url, sessions):
        """The URL of the same database behind PgBouncer in transaction mode, which uses its sessions in turn."""
        if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
            pytest.skip("needs PgBouncer, such as Debian's package pgbouncer")
        port, log = free_port(), self._folder / "pooler.log"
        (self._folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        with log.open("wb") as stderr, subprocess.Popen([program, "pooler.ini"], stderr=stderr, **self._as) as process:
            try:
                await_start(process, url := url.replace(f":{self.port}/", f":{port}/"), log)
                yield url
            finally:
                process.kill()

    def crash(self):
        """No session is told, and the next start replays the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        query(self.url("postgres"), f"CREATE DATABASE {(name := f'store{next(self._names)}')}")
        return self.url(name)


def query(url, statement):
    with psycopg.connect(url, autocommit=True, options="-c search_path=shadowlane") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def running_server(*settings, parent=None):
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        server = Server(Path(folder), settings)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("needs PostgreSQL's server programs, such as Debian's package postgresql")
    roomy = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 16 * 2**30  # Each test's database takes 8 MB.
    # Autovacuum would visit every one of them once a minute, which takes a tenth of a core.
    with running_server("-c", "fsync=off", "-c", "autovacuum=off", parent=MEMORY if roomy else None) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
