import os
import sys
from pathlib import Path

import pytest

import shadowlane as sl
from tests.docs.pages import Page


@pytest.fixture
def page(request, provider, monkeypatch, tmp_path):
    """Set up as a reader's shell would be, but with a loopback server for OpenAI."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.syspath_prepend(tmp_path)
    swaps = {
        "https://api.openai.com": provider.url,
        "api.openai.com:443": provider.url.removeprefix("http://"),
        "sample_rate=0.05": "sample_rate=1",
        "--sample-rate 0.05": "--sample-rate 1",
    }
    page = Page(request.param, monkeypatch, swaps)
    page.names["sl"] = sl
    yield page
    assert not page.unrun(), "The test did not run these blocks."
