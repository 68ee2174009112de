"""An agent that puts values which JSON, UTF-8 or a database may refuse in every place that it can fill."""

import math

import shadowlane as sl

TEXTS = ["a\0b", "cut \ud83d", '["\\ud83d", "\\u0000", NaN]', "[1e999]", f"[{'9' * 5000}]", "9" * 5000]
VALUES = [*TEXTS, math.nan, -math.inf, 1e308, 2**64, -(10**400), 10**5000]

tools = sl.Tools()


@tools.read
def look(value):
    return value


def agent(value, fail, tools):
    text = value if isinstance(value, str) else "number"
    sl.tag(subject=f"user {text}", request_id=text, **{text: text})  # Not a copy, which a Redactor would replace.
    sl.record_contexts([text])
    sl.record_usage(model=text, input_tokens=value, output_tokens=1, cost_usd=value)
    try:
        found = tools.call("look", {"value": value}, reason_code=text)
    except sl.Denied:
        found = None
    if fail:
        raise LookupError(text)
    return {text: [value, found]}


def ask_all(shadow):
    """Checks that none is lost, and says how many requests that made."""
    answer = shadow.wrap(agent)
    for value in VALUES:
        answer(value, False)
        try:
            answer(value, True)
        except LookupError:
            continue
    assert shadow.flush(120)
    assert (shadow.counts().processed, shadow.counts().losses) == (2 * len(VALUES), {})
    return 2 * len(VALUES)


def assert_both_sides_agree(records):
    assert records
    for record in records:
        primary, candidate = record.runs
        assert (primary.error is not None, len(primary.steps)) == (record.input["fail"], 1)
        for field in ("output", "error", "contexts", "stopped"):
            assert getattr(candidate, field) == getattr(primary, field), (field, record)
