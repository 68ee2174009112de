import asyncio
import os
import socket
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from shadowlane.proxy.event_loop import EventLoop

REFUSAL = b"HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\n\r\nLess"
CERTIFICATE = "localhost.pem"


@pytest.fixture
def tls():
    """A server's context, with a certificate for localhost that is in the file CERTIFICATE."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    unsigned = unsigned.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path(CERTIFICATE).write_bytes(unsigned.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(CERTIFICATE)
    return context


@pytest.fixture
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(30)
        yield listening


def refuse(upstream, tls):
    connection = upstream.accept()[0]
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or closing could discard the unsent refusal.
    with tls.wrap_socket(connection, server_side=True) if tls else connection as accepted:
        accepted.recv(3)
        accepted.sendall(REFUSAL)


@pytest.mark.parametrize("secure", [False, True])
def test_a_write_that_fails_does_not_discard_the_answer_that_came_before_it(upstream, tls, secure):
    async def upload(refused):
        loop, received = asyncio.get_running_loop(), []
        protocol, lost = type("Client", (asyncio.Protocol,), {})(), loop.create_future()
        protocol.data_received, protocol.connection_lost = received.append, lost.set_result
        options = {"ssl": ssl.create_default_context(cafile=CERTIFICATE), "server_hostname": "localhost"}
        transport, _ = await loop.create_connection(
            lambda: protocol, *upstream.getsockname(), **options if secure else {}
        )
        transport.write(bytes(100_000))
        refused.result()  # The loop is held, so its next write comes before its next read.
        transport.write(bytes(100_000))
        await lost
        return b"".join(received)

    with ThreadPoolExecutor() as pool, asyncio.Runner(loop_factory=EventLoop) as runner:
        assert runner.run(upload(pool.submit(refuse, upstream, tls if secure else None))) == REFUSAL


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_early_refusal_of_an_upload_reaches_the_client(start_proxy, upstream, tls, scheme):
    trusting = os.environ | {"SSL_CERT_FILE": CERTIFICATE}
    proxy, got = start_proxy(f"{scheme}://localhost:{upstream.getsockname()[1]}", rate=0, env=trusting), Counter()
    with ThreadPoolExecutor() as pool:
        for body in [bytes(200_000), bytes(2**21), [bytes(8000)] * 100] * 30:
            pool.submit(refuse, upstream, tls if scheme == "https" else None)
            response = proxy.http.post("/v1/files", content=body)
            got[response.status_code, response.text] += 1
    assert (got, proxy.stop()[0].seen) == ({(413, "Less"): 90}, 90)


def test_an_upstream_with_a_certificate_for_another_name_is_sent_nothing(start_proxy, upstream, tls):
    trusting = os.environ | {"SSL_CERT_FILE": CERTIFICATE}
    proxy = start_proxy(f"https://127.0.0.1:{upstream.getsockname()[1]}", rate=0, env=trusting)
    with ThreadPoolExecutor() as pool:
        refused, response = pool.submit(refuse, upstream, tls), proxy.http.post("/v1/files", content=b"secret")
    assert isinstance(refused.exception(), OSError)
    assert (response.status_code, "ClientConnectorCertificateError" in response.text) == (502, True)
