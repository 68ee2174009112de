"""A log that holds its request's schema is judged by it."""

import pytest

from tests.importing import test_logs
from tests.importing.test_logs import ASKED, DONE, line, log, stored
from tests.llm.test_validity import ASKS

load = test_logs.load


@pytest.mark.parametrize(("format", "api"), [("openai", "chat"), ("anthropic", "anthropic")])
@pytest.mark.parametrize(("text", "expected"), [('{"days": 3}', None), ('{"days": 31}', "InvalidReply")])
def test_the_last_reply_must_meet_the_schema(load, format, api, text, expected):
    said = load(log("a.jsonl", line(messages=[ASKED, DONE | {"content": text}], **ASKS[api])), format=format)
    run = stored()[0].primary
    assert (run.error and run.error.type, run.output) == (expected, text)
    assert "Keys that were not imported" not in said
