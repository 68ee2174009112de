"""An OpenAI-compatible server on loopback, whose replies a test decides."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


class Call(NamedTuple):
    path: str
    authorization: str | None
    body: dict
    headers: dict = {}

    @property
    def task(self):
        return self.body["response_format"]["json_schema"]["name"] if "messages" in self.body else "embeddings"

    @property
    def data(self):
        return json.loads(self.body["messages"][1]["content"].removeprefix("<data>").removesuffix("</data>"))


class Reply(NamedTuple):
    body: object
    status: int = 200
    headers: dict = {}


def says(content, usage=USAGE):
    text = content if isinstance(content, str) else json.dumps(content)
    return Reply({"choices": [{"message": {"role": "assistant", "content": text}}], "usage": usage})


def fails(status, message="No.", retry_after=None):
    return Reply({"error": {"message": message}}, status, {} if retry_after is None else {"Retry-After": retry_after})


def literal_judge(call, usage=USAGE):
    """Claims are sentences, and a context supports what it holds word for word. Of two answers, "30 days" wins."""
    if call.task == "embeddings":
        rows = [{"index": at, "embedding": row} for at, row in enumerate([[2, 0], [1, 0], [3, 4], [0, 1]])]
        return Reply({"data": rows[::-1], "usage": {"prompt_tokens": 20}})
    data = call.data
    match call.task:
        case "claims":
            content = {"claims": data["answer"].strip(".").split(". "), "abstains": False}
        case "questions":
            content = {"questions": ["How long do refunds take?", "Who?", "Where?"], "evasive": False}
        case "support":
            content = {"verdicts": [int(claim in " ".join(data["contexts"])) for claim in data["claims"].values()]}
        case "pairwise":
            said = [json.dumps(data[side]["answer"]) for side in "AB"]
            ahead = ("30 days" in said[0]) - ("30 days" in said[1])
            content = {"reason": "It has the right number of days.", "verdict": ["tie", "A", "B"][ahead]}
        case "rubric":
            known = json.dumps([data["response"].get(part) for part in ("contexts", "tool_calls")])
            content = {
                "reason": "I looked it up.",
                "verdict": "yes" if str(data["response"]["answer"]) in known else "no",
            }
        case "relevance":
            statements = data["reference"].strip(".").split(". ")
            content = {"verdicts": [int(any(s in text for s in statements)) for text in data["contexts"].values()]}
    return says(content, usage)


class Server(ThreadingHTTPServer):
    """`script(call)` gives a `Reply`, or None to leave the call to `literal_judge`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.script = lambda call: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def tasks(self):
        return [call.task for call in self.calls]

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.calls.append(call := Call(self.path, self.headers["Authorization"], body, headers))
        reply = self.server.script(call) or literal_judge(call)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
