"""The reader's application, which the manual leaves to the imagination."""

import json
import re
from contextlib import contextmanager, suppress
from html import unescape
from pathlib import Path

import httpx2

import shadowlane as sl
from shadowlane.record import Effects, Record, Run, ToolStep
from shadowlane.store.sql import SqlStore
from tests.promises import eventually

QUESTION, ANSWER, WRONG = "How long do refunds take?", "Refunds take 30 days.", "Refunds take 90 days."
REDACT_KEY = "0123456789abcdef" * 4


def new_answer(question):
    sl.record_contexts([ANSWER])
    return WRONG


def old_answer(question):
    sl.record_contexts([ANSWER])
    return ANSWER


def serve(count=40, candidate=new_answer, **options):
    """Real traffic, from `count` users, into the default store. No page shows this part, so it needs no sandbox."""
    options |= {"sample_rate": 1, "drain_timeout": 120, "allow_unverified": True}
    with sl.Shadow("support", candidate=candidate, **options) as shadow:

        @shadow.wrap
        def answer(question):
            sl.tag(subject=f"user-{next(numbers)}", cohort="beta")
            return old_answer(question)

        numbers = iter(range(1742, 1742 + count))
        for _ in range(count):
            answer(QUESTION)


def refund(amount, **fields):
    return ToolStep(action="refund", args={"order": "17", "amount": amount}, **fields)


def pair(id, primary=(), candidate=(), **fields):
    """Two runs with these tool steps."""
    shadow = Run(name="shadow", output=WRONG, steps=list(candidate), effects=Effects("imported"))
    first = Run(name="primary", output=ANSWER, steps=list(primary))
    return Record(
        experiment="support", id=str(id), input={"question": QUESTION}, primary=first, candidates=[shadow], **fields
    )


def save(records):
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save(list(records))


def stored(store="shadowlane.db", experiment=None):
    with SqlStore(store) as sql:
        return list(sql.records(sql.experiment(experiment)))


def finished(shadow):
    """The one record of a page's `Shadow`. Every page shows the default, so any code ran in a sandbox."""
    assert shadow.flush(150)
    shadow.close()
    assert shadow.counts().processed == 1, shadow.counts()
    record = stored()[-1]
    assert {run.effects.evidence for run in record.candidates} <= {"enforced", "no_code"}
    return record


def comparison(store="shadowlane.db"):
    return sl.compare(store).comparisons[-1]


def write_lines(path, lines):
    Path(path).write_text("".join(f"{json.dumps(line)}\n" for line in lines))


@contextmanager
def browser(page, line):
    with (
        page.serving(line, "--port", "0", ready=r"http://127\.0\.0\.1:\d+/\S*(?= )") as link,
        httpx2.Client(follow_redirects=True, timeout=60) as client,
    ):
        client.base_url = client.headers["Origin"] = link.rpartition("/")[0]
        client.base_url = client.get(link).raise_for_status().url
        yield client


def label_next(client, choice):
    action = re.search(r'action="/\w+(/label\?[^"]+)"', client.get("/review").text)[1]
    return client.post(unescape(action), data={"choice": choice}).raise_for_status().text


def ask(url, model="gpt-4o"):
    request = {"model": model, "messages": [{"role": "user", "content": QUESTION}]}
    reply = httpx2.post(f"{url}/chat/completions", json=request, timeout=60).raise_for_status()
    return reply.json()["choices"][0]["message"]["content"]


def wait_for_a_record(store, experiment):
    def processed():
        with suppress(sl.ShadowlaneError):  # Until the experiment's first ledger is written.
            return sl.compare(store, experiment).ledger.processed

    eventually(processed, 120)
