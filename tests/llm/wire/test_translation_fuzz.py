"""Random requests through screening and translation, and replies back. Set FUZZ_SEEDS for a longer run."""

import json
import os
import re
from itertools import permutations
from random import Random

import msgspec
import pytest

from shadowlane.llm.wire import allowed, streams
from shadowlane.llm.wire.endings import token_limit
from shadowlane.llm.wire.mirrored import Changes, Original, mirrored
from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.requests import RefusedError, screened
from shadowlane.llm.wire.validity import schema_of
from tests.llm import provider
from tests.llm.clients import APIS
from tests.llm.wire.damage import changed, dumps
from tests.llm.wire.generated import Generator
from tests.llm.wire.validity import assert_valid, blocks, fits, request_type

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "60")))
DIRECTIONS = pytest.mark.parametrize(("source", "target"), list(permutations(APIS, 2)))
MOVES = {"message.order", "tool_result.order", "tool_result.media"}
ODD_FIELDS = [
    *(True, -1, 0.5, 3, "any", "", [""], [1], {"1": 100}, {"1": "a"}, [{"name": "find"}], {"name": "find"}),
    {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "find"}]},
    {"type": "json_schema", "schema": {"type": "array"}},
]
UNREAD = {"moderation", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}  # Passed on as given.
MARKER = re.compile(r"§\d+§")


def asked(request, source, target):
    """What the candidate is asked, which must be valid for its API, or the reason why it is not asked."""
    body = dumps(request).encode()
    try:
        kept = screened(source, body)
        before = repr(kept)
        try:
            found = mirrored(Original(source, kept, body), target, "other", Changes("new"))
        finally:
            assert repr(kept) == before
    except RefusedError as refusal:
        return refusal.reason
    sent = json.loads(msgspec.json.encode(found.request))
    assert_valid(
        target, {name: each for name, each in sent.items() if name not in UNREAD or each != kept.request[name]}
    )
    assert not markers(found.removed)
    return found


def markers(value):
    return MARKER.findall(json.dumps(value, ensure_ascii=False))


def read_back(request):
    """Each marker of a conversation with its place, which is a role or its call's arguments, and each call."""
    spoken, calls = [("system", each) for each in markers(request.get("system"))], {}
    for item in request.get("messages") or request["input"]:
        functions = [{"id": each["id"], **each["function"]} for each in item.get("tool_calls", ())]
        for part in [*(blocks(item["content"]) if item.get("role") not in (None, "tool") else [item]), *functions]:
            call_id = next(filter(None, map(part.get, ("id", "call_id", "tool_call_id", "tool_use_id"))), None)
            if "name" in part:
                calls[call_id] = part["name"], part["input"] if "input" in part else json.loads(part["arguments"])
            else:
                spoken += [(calls[call_id][1] if call_id else item["role"], each) for each in markers(part)]
    return spoken, list(calls.values())


def choice_in(request, names):
    """Whether a tool must be called, which one, and whether only one at a time."""
    choice = request.get("tool_choice", "auto")
    fields = {"type": choice} if isinstance(choice, str) else choice.get("function", choice)
    single = request.get("parallel_tool_calls") is False or fields.get("disable_parallel_tool_use", False)
    kind = names.get(fields["name"], fields["name"]) if "name" in fields else fields["type"].replace("any", "required")
    return kind, single and kind != "none"


def assert_nothing_lost(made, request, found):
    sent, removed = found.request, set(found.removed)
    spoken, calls = read_back(sent)
    assert [(found.tool_names.get(name, name), arguments) for name, arguments in calls] == made.calls
    places = {marker: "system" if place == "developer" else place for place, marker in spoken}
    assert sorted(marker for _, marker in spoken if marker in {each for _, each in made.spoken}) == sorted(
        marker for _, marker in made.spoken
    )
    for place, marker in made.spoken:
        usual = "system" if place == "developer" else place
        if places[marker] != usual:
            assert places[marker] == "user"
            assert ("system.role" if usual == "system" else "tool_result.media") in removed
    if not removed & MOVES:
        order = [marker for _, marker in made.spoken]
        assert [each for each in places if each in order] == order
    assert set(markers(request)) <= set(markers(sent))
    names = [tool.get("function", tool)["name"] for tool in sent.get("tools", ())]
    assert [found.tool_names.get(name, name) for name in names] == made.tools
    assert token_limit(request) in (None, token_limit(sent))
    for name in ("temperature", "top_p", "seed", "truncation"):
        assert request.get(name) == sent.get(name) or name in removed or (request[name] == 1 and name != "seed")
    stops = [stop] if isinstance(stop := request.get("stop") or request.get("stop_sequences"), str) else stop
    assert stops in (sent.get("stop") or sent.get("stop_sequences"), found.stops)
    assert choice_in(sent, found.tool_names) == choice_in(request, {})
    if schema_of(request):
        assert schema_of(sent | {"messages": []}) or "response_format" in removed


@DIRECTIONS
def test_a_valid_request_loses_nothing_that_is_not_named_and_nor_does_its_reply(source, target):
    translated = 0
    for seed in SEEDS:
        made = Generator(Random(f"{source} {target} {seed}"))
        request = made.request(source)
        assert fits(request, request_type(source)), seed
        if isinstance(found := asked(request, source, target), str):
            assert re.fullmatch("untranslatable: (?!a malformed).+", found), seed
            continue
        translated += 1
        assert_nothing_lost(made, request, found)
        text, names = made.text(), [tool.get("function", tool)["name"] for tool in found.request.get("tools", ())]
        calls = [(name, {"q": made.text()}) for name in names]
        body, events = getattr(provider, target)("new", text, calls)
        for data, streamed in ((json.dumps(body).encode(), False), (b"".join(events), True)):
            reply = found.in_primarys_terms(read_reply(target, 200, data, streamed=streamed))
            if "\n" in found.stops and "\n" in text:
                assert (reply.text, reply.calls) == (text.partition("\n")[0], ())
            else:
                assert reply.text == text
                assert [each.name for each in reply.calls] == made.tools
                assert [each.step(0).args for each in reply.calls] == [arguments for _, arguments in calls]
    assert translated > len(SEEDS) / 3


def damaged(value, random):
    ways = ["set", "set", "set", "copy", "drop", "repeat", "rename"]
    changes = [
        (random.choice(ways), random.getrandbits(16), random.getrandbits(16)) for _ in range(random.randint(0, 3))
    ]
    return changed(value, changes)


@DIRECTIONS
def test_a_damaged_request_is_valid_or_refused_by_name_and_a_damaged_reply_is_read(source, target):
    for seed in SEEDS:
        random = Random(f"damaged {source} {target} {seed}")
        request = Generator(random).request(source)
        if seed % 2:  # Any of the API's fields, with the value of another.
            values = [*ODD_FIELDS, *Generator(random).request(random.choice(list(APIS))).values()]
            request[random.choice(sorted(allowed.FIELDS[source]))] = random.choice(values)
        request = damaged(request, random)
        if isinstance(found := asked(request, source, target), str):
            assert re.fullmatch(r"(unreadable_request|unsupported_\w+|provider_state|untranslatable: [\w ,']+)", found)
            continue
        body, events = getattr(provider, target)("new", "Yes\nEND", [("a_b", {"q": 1})])
        events = damaged(list(streams.events(b"".join(events))), random)
        stream = "".join(f"data: {dumps(each)}\n\n" for each in events)
        for data, streamed in ((dumps(damaged(body, random)), False), (stream, True)):
            reply = found.in_primarys_terms(read_reply(target, 200, data.encode(), streamed=streamed))
            reply = reply.held_to(schema_of(screened(source, dumps(request).encode()).request))
            assert not (reply.error and reply.failure)
            assert not ((reply.error or reply.failure) and reply.calls)
            assert msgspec.json.encode([reply.text, [each.step(0) for each in reply.calls]])
