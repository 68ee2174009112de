import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples/squad.py"

ANSWERED = {"id": "1", "question": "退款要多久？", "answers": [{"text": "三十天", "answer_start": 4}]}
IMPOSSIBLE = {"id": "2", "question": "Who pays?", "answers": [], "is_impossible": True, "plausible_answers": []}


def squad(*qas):
    article = {"title": "Refunds", "paragraphs": [{"context": "退款需要三十天。", "qas": qas}]}
    return json.dumps({"version": "1.1", "data": [article]}, ensure_ascii=False, indent=1)


def read(content):
    Path("given.json").write_bytes(content)
    return subprocess.run([sys.executable, SCRIPT, "given.json"], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(squad(ANSWERED).encode(), id="1.1"),
        pytest.param(squad(IMPOSSIBLE, ANSWERED).encode(), id="2.0"),
        pytest.param(squad(ANSWERED).replace("\n", "\r\n").encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(squad(ANSWERED).encode("utf-16"), id="UTF-16"),
    ],
)
def test_a_file_gives_the_same_references_however_it_was_saved(content):
    assert json.loads(read(content).stdout) == {"question": "退款要多久？", "reference": "三十天"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "one JSON document"),
        (b'{"context": "a"}\n{"context": "b"}\n', "one JSON document"),
        (squad(ANSWERED).encode("gbk"), "UTF-8"),
        (b"[]", "At the top level"),
        (b'{"data": [{"paragraphs": [{"text": "a"}]}]}', "At data.0.paragraphs.0.context"),
        (b'{"data": []}', "no paragraph"),
    ],
)
def test_a_wrong_file_gets_one_line_that_names_it_and_the_cause(content, message):
    done = read(content)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("given.json ")
    assert message in line
