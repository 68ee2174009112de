"""The server's own message is found in every shape of error that servers send."""

import json

import pytest

from shadowlane.llm.wire.replies import error_message, read_reply

SAID = "No such model."
EXTRA = {"type": "extra_forbidden", "loc": ["body", "store"], "msg": "Not permitted", "input": "the prompt"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"error": {"message": SAID, "code": 404}}, SAID),
        ({"type": "error", "error": {"type": "not_found_error", "message": SAID}}, SAID),
        ({"error": SAID}, SAID),
        ([{"error": {"message": SAID}}, {"error": {"message": SAID}}], SAID),
        ({"errors": [{"message": "One."}, {"message": "Two."}], "success": False}, "One.; Two."),
        ({"detail": SAID, "title": "Not Found"}, SAID),
        ({"detail": [EXTRA]}, "body.store: Not permitted"),
        ({"object": "error", "message": {"detail": [EXTRA]}}, "body.store: Not permitted"),
        ({"error": "Not Found", "message": SAID}, SAID),
        ({"Message": SAID}, SAID),
        ({"error": {"message": json.dumps({"error": {"message": SAID}})}}, SAID),
        ({"error": {"message": "Failed", "metadata": {"raw": json.dumps({"detail": SAID})}}}, f"Failed: {SAID}"),
        ({"error": {"message": "Failed", "metadata": {"raw": SAID}}}, f"Failed: {SAID}"),
        ({"error": {"message": "[400] 'n' is wrong"}}, "[400] 'n' is wrong"),
        ({"request": {"message": "the prompt"}}, ""),
        (SAID, SAID),
        (None, ""),
        (b"upstream connect error\n", "upstream connect error"),
        (b"<!DOCTYPE html><html><title>502 Bad Gateway</title><body>the prompt</body>", "502 Bad Gateway"),
        (b'event: error\ndata: {"error": {"message": "No such model."}}\n\n', SAID),
        (b'{"input": "the prompt", "mess', ""),
        (b"\x1f\x8b\x08\x00", ""),
        pytest.param(b"[" * 100_000, "", id="deep"),
    ],
)
def test_the_servers_message_is_found(body, message):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    assert error_message(data) == message
    error = read_reply("chat", 404, data, streamed=False).error
    assert (error.type, error.message) == ("HTTP404", message)
