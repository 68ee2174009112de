import pytest


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """The servers here speak plain HTTP, and to load the system's certificates costs each new client 60 ms."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
