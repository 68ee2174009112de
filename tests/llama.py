"""A real llama-server with SmolLM2-135M: good for protocols, and useless as a judge. `.ci/llama` installs both."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shadowlane-tests"
TEMPLATE = Path(__file__).parents[2] / "shared/chat-model/tools.jinja"
START_SECONDS = 60


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """The server's address, without /v1. It answers to any model name, and also gives embeddings."""
    program = shutil.which("llama-server", path=FOLDER / "llama/bin") or shutil.which("llama-server")
    if not (program and (FOLDER / "smol-q8.gguf").is_file() and TEMPLATE.is_file()):
        pytest.skip("needs llama-server, its model and ../shared/chat-model: run .ci/llama")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [
        *(program, "--model", FOLDER / "smol-q8.gguf", "--host", "127.0.0.1", "--port", str(port)),
        *("--threads", "1", "--parallel", "1", "--ctx-size", "4096", "--temp", "0", "--n-predict", "256"),
        *("--jinja", "--chat-template-file", TEMPLATE, "--embeddings", "--pooling", "mean"),
    ]
    log = tmp_path_factory.mktemp("llama") / "log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + START_SECONDS
            while not _healthy(url):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def _healthy(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    return False
