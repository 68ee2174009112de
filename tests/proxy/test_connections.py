"""The second process's own connections give what httpx2's do, whatever a server sends."""

import gzip
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx2
import pytest

from shadowlane.llm import addresses
from shadowlane.llm.connections import Connections
from shadowlane.proxy import connections
from shadowlane.proxy.connections import DirectConnections

TIMEOUT = httpx2.Timeout(60)
OK, TWO, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 2\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n"
ZIPPED = gzip.compress(b"{}")
REPLIES = {
    "a length": (OK + TWO + b"{}", b"{}"),
    "chunks and a trailer": (OK + CHUNKED + b"1\r\n{\r\n1;a=b\r\n}\r\n0\r\nA: b\r\n\r\n", b"{}"),
    "a length beside chunks": (OK + b"Content-Length: 9\r\n" + CHUNKED + b"2\r\n{}\r\n0\r\n\r\n", b"{}"),
    "no length": (b"HTTP/1.0 200 OK\r\n\r\n{}", b"{}"),
    "no body": (b"HTTP/1.1 204 No Content\r\n\r\n", b""),
    "short line ends": (b"HTTP/1.1 200 OK\nContent-Length: 2\n\n{}", b"{}"),
    "a repeated header": (b"HTTP/1.1 429 \r\nRetry-After:  1 \r\nretry-after: 2\r\n" + TWO + b"{}", b"{}"),
    "hints first": (b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + OK + TWO + b"{}", b"{}"),
    "a second reply": (OK + TWO + b"{}" + b"HTTP/1.1 500 No\r\n" + TWO + b"[]", b"{}"),
    "gzip": (OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ZIPPED), ZIPPED), b"{}"),
    "false gzip": (OK + b"Content-Encoding: gzip\r\n" + TWO + b"{}", "DecodingError"),
    "nothing": (b"", "RemoteProtocolError"),
    "no HTTP": (b"hello\r\n\r\n", "RemoteProtocolError"),
    "half its headers": (OK + b"Content-", "RemoteProtocolError"),
    "half its body": (OK + TWO + b"{", "RemoteProtocolError"),
    "no last chunk": (OK + CHUNKED + b"2\r\n{}\r\n", "RemoteProtocolError"),
    "endless headers": (OK + b"A: " + b"a" * 400_000 + b"\r\n" + TWO + b"{}", "RemoteProtocolError"),
}


@contextmanager
def server(*sessions, tls=None):
    """Each session is the replies of one connection, which is then closed. Yields the port and the requests."""
    requests, hung_up = [], threading.Semaphore(0)

    def serve():
        for replies in sessions:
            with suppress(OSError), listening.accept()[0] as plain:
                connection = tls.wrap_socket(plain, server_side=True) if tls else plain
                with connection:
                    for reply in replies:
                        request = b""
                        while not request.endswith(b"<end>") and (more := connection.recv(65536)):
                            request += more
                        requests.append(request)
                        connection.sendall(reply)
            hung_up.release()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=serve, daemon=True).start()
        yield listening.getsockname()[1], requests, hung_up


def asked(client, url, headers=None, timeout=TIMEOUT):
    """The body or the name of the error, and then the status and the headers."""
    try:
        with closing(client.fetch(url, headers or {}, b"<end>", timeout)) as response:
            return b"".join(response.iter_bytes()), response.status_code, dict(response.headers)
    except httpx2.HTTPError as error:
        return (type(error).__name__,)


@pytest.fixture
def direct(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # No certificates to load.
    with closing(DirectConnections()) as client:
        yield client


@pytest.mark.parametrize("read_bytes", [7, 65536])
@pytest.mark.parametrize("name", REPLIES)
def test_a_request_and_its_reply_are_those_of_httpx2(direct, monkeypatch, name, read_bytes):
    monkeypatch.setattr(connections, "_READ_BYTES", read_bytes)
    reply, expected = REPLIES[name]
    with server([reply], [reply]) as (port, requests, _), closing(Connections()) as usual:
        url, headers = f"http://127.0.0.1:{port}/v1/a b?key=é", {"authorization": "Bearer k"}
        ours, theirs = asked(direct, url, headers), asked(usual, url, headers)
    assert ours[0] == expected
    assert ours == theirs
    assert requests[0].lower() == requests[1].lower()


def test_a_connection_is_used_again_unless_it_is_closed_or_has_a_reply_left_in_it(direct):
    one, two = OK + TWO + b"{}", OK + TWO + b"[]"
    with server([one, two], [one + one, b""], [OK + TWO + b"{", b""], [two]) as (port, requests, hung_up):
        url = f"http://127.0.0.1:{port}/"
        assert [asked(direct, url)[0] for _ in range(2)] == [b"{}", b"[]"]
        assert hung_up.acquire(timeout=60)
        assert asked(direct, url)[0] == b"{}"
        direct.fetch(url, {}, b"<end>", TIMEOUT).close()
        assert asked(direct, url)[0] == b"[]"
    assert list(map(bool, requests)) == [True, True, True, False, True, False, True]


def test_a_silent_server_times_out_and_a_missing_one_cannot_be_connected_to(direct):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{each.getsockname()[1]}/" for each in (silent, deaf)]
        found = [asked(direct, url, timeout=httpx2.Timeout(60, read=0.01)) for url in urls]
    assert found == [("ReadTimeout",), ("ConnectError",)]


def test_a_reply_that_never_ends_times_out_although_it_keeps_arriving(direct):
    def trickle():
        with suppress(OSError), listening.accept()[0] as connection:
            while True:
                connection.sendall(b"HTTP/1.1 100 Go\r\n\r\n")
                time.sleep(0.005)

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/"
        assert asked(direct, url, timeout=httpx2.Timeout(60, read=0.1)) == ("ReadTimeout",)


def test_the_look_up_of_a_name_that_hangs_times_out(direct, monkeypatch):
    both = threading.Barrier(2, timeout=60)  # So that a late thread cannot find the real function back in its place.
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [] * both.wait())
    assert asked(direct, "http://localhost/", timeout=httpx2.Timeout(0.01)) == ("TimeoutException",)
    both.wait()


def test_stopping_breaks_off_a_call_that_waits(direct):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        call = pool.submit(asked, direct, url)
        with silent.accept()[0] as connection:
            assert connection.recv(1)
            direct.stop()
            assert call.result() == ("RemoteProtocolError",)


def test_a_headers_value_cannot_add_a_header(direct):
    with server([OK + TWO + b"{}"]) as (port, requests, _):
        assert asked(direct, f"http://127.0.0.1:{port}/", {"a": "b\r\nc: d"}) == ("LocalProtocolError",)
        assert [direct.keeps_time(f"http://127.0.0.1:{port}/", {"a": each}) for each in ("b", "é")] == [True, False]
    assert not any(requests)


def test_a_certificate_must_be_trusted_and_name_the_host(direct, monkeypatch, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    reply = OK + TWO + b"{}"
    with server([], [], [reply, reply], tls=tls) as (port, _, _), closing(DirectConnections()) as trusting:
        assert asked(direct, f"https://127.0.0.1:{port}/") == ("ConnectError",)
        assert asked(trusting, f"https://localhost:{port}/") == ("ConnectError",)
        assert [asked(trusting, f"https://127.0.0.1:{port}/")[0] for _ in range(2)] == [b"{}", b"{}"]


def test_an_outbound_proxy_is_used(direct, monkeypatch, request):
    with server([OK + TWO + b"{}"]) as (port, requests, _), socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "")
        for cached in (addresses.outbound_proxy, connections._split):
            cached.cache_clear()
            request.addfinalizer(cached.cache_clear)
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        assert (asked(direct, url)[0], direct.keeps_time(url, {})) == (b"{}", False)
    assert requests[0].startswith(f"POST {url} ".encode())
