"""A loopback server that speaks the three APIs. Only the model's replies are scripted."""

import json
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
SECRET_THOUGHT = "a private thought"


def sse(*events):
    return [
        (f"event: {each['type']}\n" if "type" in each else "").encode()
        + f"data: {each if each == '[DONE]' else json.dumps(each, ensure_ascii=False)}\n\n".encode()
        for each in events
    ]


def chat(model, text, calls, ending=None):
    tool_calls = [
        {"index": n, "id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for n, (name, args) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text, "reasoning_content": SECRET_THOUGHT, "tool_calls": tool_calls}
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 90}}
    deltas = [message | {"content": text[:2]}, {"content": text[2:]}]
    chunks = [{"model": model, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": ending or "stop"}], "usage": usage}
    choice = {"message": message} | ({"finish_reason": ending} if ending else {})
    return {"model": model, "choices": [choice], "usage": usage}, sse(*chunks, last, "[DONE]")


def responses(model, text, calls, ending=None):
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": SECRET_THOUGHT}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]},
        *(
            {"type": "function_call", "call_id": f"c{n}", "name": name, "arguments": json.dumps(args)}
            for n, (name, args) in enumerate(calls)
        ),
    ]
    usage = {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 90}}
    body = {"model": model, "output": output, "usage": usage, "error": None}
    body |= {"status": "incomplete", "incomplete_details": {"reason": ending}} if ending else {}
    last = "response.incomplete" if ending else "response.completed"
    return body, sse({"type": "response.output_text.delta", "delta": text}, {"type": last, "response": body})


def anthropic(model, text, calls, ending=None):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 7}
    blocks = [
        ({"type": "thinking", "thinking": "", "signature": "s"}, "thinking", SECRET_THOUGHT),
        ({"type": "text", "text": ""}, "text", text),
        *(
            ({"type": "tool_use", "id": f"c{n}", "name": name, "input": {}}, "input", args)
            for n, (name, args) in enumerate(calls)
        ),
    ]
    head = {"type": "message", "role": "assistant", "model": model}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}]
    for index, (block, key, value) in enumerate(blocks):
        delta = {"type": f"{key}_delta", key: value}
        if key == "input":
            delta = {"type": "input_json_delta", "partial_json": json.dumps(value)}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {"type": "message_delta", "delta": {"stop_reason": ending or "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    head |= {"stop_reason": ending} if ending else {}
    return head | {"content": [block | {key: value} for block, key, value in blocks], "usage": usage}, sse(*events)


APIS = dict(zip(PATHS.values(), (chat, responses, anthropic), strict=True))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def answer(self):
        if self.headers["transfer-encoding"]:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers["content-length"] or 0))
        seen = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body, json={})
        with suppress(ValueError):
            seen.json = json.loads(body)
        provider = self.server.provider
        provider.seen.append(seen)
        if not provider.intercept(self, seen):
            self.usual(seen)

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

    def usual(self, seen):
        write = next((each for path, each in APIS.items() if seen.path.partition("?")[0].endswith(path[3:])), None)
        if write is None:
            return self.whole(200, b'{"data": []}')
        body, events = write(seen.json.get("model"), *self.server.provider.script(seen.json))
        return self.stream(events) if seen.json.get("stream") else self.whole(200, json.dumps(body).encode())

    def whole(self, status, body, headers=()):
        self.start(status, [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers])
        self.wfile.write(b"" if self.command == "HEAD" else body)
        return True

    def stream(self, chunks, headers=(), end=True):
        self.start(200, [("Content-Type", "text/event-stream"), ("Transfer-Encoding", "chunked"), *headers])
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n" if end else b"")
        self.close_connection = not end
        return True

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def providing():
    """`script(request)` gives the text, tool calls and any ending. `intercept(handler, seen)` may answer instead."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.provider = made = SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", seen=[])
        made.script = lambda request: (f"Grüße from {request.get('model')}", [])
        made.intercept = lambda handler, seen: False
        made.asked = lambda model: [each for each in made.seen if each.json.get("model") == model]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield made
        finally:
            server.shutdown()


@pytest.fixture
def make_provider():
    with ExitStack() as servers:
        yield lambda: servers.enter_context(providing())


@pytest.fixture
def provider(make_provider):
    return make_provider()
