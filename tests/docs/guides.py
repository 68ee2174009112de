"""What the tests of the guides share: scripted models, and a check of the output that a guide quotes."""

import json
import re

from tests.llm.provider import anthropic, chat

POOR = "It depends."
# Each process of a sandbox imports the SDK, which would take most of a test's time.
ONE_CHILD = {"daily_budget_usd=20": "daily_budget_usd=20, concurrency=1", " rerun ": " rerun --concurrency 1 "}


def quotes(page, output):
    """Each line of the page's next `text` block is a part of the output, however that is wrapped and padded."""
    lines = [" ".join(line.split()) for line in page.take("text").splitlines()]
    assert not [line for line in lines if line not in " ".join(output.split())], output


def play(provider, script):
    """Has `script(request)` write each reply that is not streamed. Every call uses 1,200 and 300 tokens."""

    def reply(handler, seen):
        if seen.json.get("stream"):
            return False
        if seen.path.endswith("/messages"):
            write, usage = anthropic, {"input_tokens": 1200, "output_tokens": 300}
        else:
            write, usage = chat, {"prompt_tokens": 1200, "completion_tokens": 300}
        body, _ = write(seen.json["model"], *script(seen.json))
        return handler.whole(200, json.dumps(body | {"usage": usage}).encode())

    provider.script, provider.intercept = script, reply


def to_judge(request):
    """The texts that a judge was sent."""
    return json.loads(request["messages"][-1]["content"].removeprefix("<data>").removesuffix("</data>"))


def assistants(poor):
    """Each model answers poorly where `poor[model](order)` holds. Any other model is a judge that notices."""

    def script(request):
        if request["model"] not in poor:
            good = [side for side in "AB" if to_judge(request)[side]["answer"] != POOR]
            return json.dumps({"reason": "It gives the time.", "verdict": good[0] if len(good) == 1 else "tie"}), []
        order = int(re.search(r"order (\d+)", str(request["messages"]))[1])
        verb = "comes" if request["model"] == "gpt-4o" else "arrives"
        return POOR if poor[request["model"]](order) else f"Order {order} {verb} within two days.", []

    return script
