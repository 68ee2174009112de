import subprocess
import sys

import pytest

BUILD = """
import sys

import shadowlane as sl
import shadowlane.running.pipeline
from shadowlane.running.backends.local import local_backend

local_backend(sl.Candidate("app:answer"))
print(*sys.modules)
"""


@pytest.mark.processes
def test_a_sandboxed_candidate_loads_no_large_library_before_its_first_child():
    loaded = subprocess.run([sys.executable, "-c", BUILD], capture_output=True, text=True, check=True).stdout.split()
    assert "shadowlane.running.backends.sandbox" in loaded
    assert not {"sqlalchemy", "httpx2", "genai_prices", "jsonschema_rs", "numpy", "psutil"}.intersection(loaded)
