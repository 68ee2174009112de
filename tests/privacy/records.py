"""Records for the redactor's tests."""

import re

import msgspec

from shadowlane.privacy.redactor import Redactor
from shadowlane.record import Effects, Error, ModelCall, Record, Ruling, Run, ToolStep

KEY = "a key for tests"


def redactor(**options):
    return Redactor(key=KEY, **options)


def record(given=None, **primary):
    return Record(experiment="test", id="1", input=given or {}, primary=Run(name="primary", **primary), candidates=[])


def stored(value, **options):
    return redactor(**options)(record(output=value)).primary.output


def shape(value, **options):
    """As it is stored, with each pseudonym as its kind."""
    text = re.sub(r"[0-9a-f]{20}@redacted\.example", "<email>", stored(value, **options))
    return re.sub(r"\[(\w+):[0-9a-f]{20}\]", r"<\1>", text)


def as_json(value):
    return msgspec.json.encode(value).decode()


def full_of(text, data=None):
    """The text in every place that a user, a model or a tool can fill."""
    data = {text: [text, {"deep": text}]} if data is None else {"data": data}
    error = Error(text, text)
    ruling = Ruling("allow", "v1", [text])
    step = ToolStep(
        action=text,
        args=data,
        reason_code=text,
        cosmetic=[text],
        unordered=[text],
        policy=ruling,
        result=data,
        error=error,
    )
    request = {"model": "m", "messages": [{"role": "user", "content": text}], "stop": [text], text: 1}
    call = ModelCall(api="chat", request=request, removed=[text], text=text, proposals=[step], error=error)
    run = Run(
        name="primary",
        version="1.2.3.4",
        seed=4111111111111111,
        output=data,
        error=error,
        contexts=[text],
        models=[text],
        steps=[step, ToolStep(action="odd", args=text, invalid=True)],
        model_calls=[call],
        effects=Effects("enforced", blocked=[text]),
        scores={"good": 1.0},
    )
    return Record(
        experiment="test",
        id="4111111111111111",
        subject=text,
        request_id=text,
        tags={text: text},
        facts=data,
        input=data,
        reference=text,
        primary=run,
        candidates=[run.replace(name="shadow")],
    )
