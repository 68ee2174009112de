"""A FastAPI endpoint that is wrapped serves as before, and is either shadowed or explained once."""

from typing import Annotated

import pytest
from fastapi import BackgroundTasks, Cookie, Depends, FastAPI, Header, Request, Response, Security
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.testclient import TestClient
from sse_starlette import EventSourceResponse, ServerSentEvent

HEADERS = {"given": "swordfish", "cookie": "given=swordfish"}


def login(given: str = Header()):
    return {"as": given}


Login = Annotated[dict, Depends(login)]


def depends(q: str, given=Depends(login)): ...  # noqa: B008
def annotated(q: str, given: Login): ...
def quoted(q: str, given: "Login"): ...
def security(q: str, given: Annotated[dict, Security(login)]): ...
def header(q: str, given: Annotated[str | None, Header()] = None): ...
def cookie(q: str, given: str = Cookie()): ...
def request(q: str, given: Request): ...
def response(q: str, given: Response): ...
def tasks(q: str, given: BackgroundTasks): ...


def ask(endpoint):
    (app := FastAPI()).get("/")(endpoint)
    with TestClient(app) as client:
        [text] = {client.get("/?q=hi", headers=HEADERS).raise_for_status().text for _ in range(3)}
    return text


def said(caplog):
    return [each.message for each in caplog.records if each.name == "shadowlane"]


@pytest.mark.parametrize("endpoint", [depends, annotated, quoted, security, header, cookie, request, response, tasks])
def test_what_the_framework_supplies_reaches_no_candidate(make_shadow, store, caplog, endpoint):
    with make_shadow() as shadow:
        wrapped = shadow.wrap(endpoint)
        [advice] = said(caplog)
        assert "supplies 'given'" in advice
        assert "answer(q)" in advice
        assert ask(wrapped) == "null"
    assert (said(caplog), store.records, shadow.counts().excluded) == ([advice], [], {"unsnapshottable": 3})


def test_a_candidate_that_lacks_a_dependency_is_not_told_to_take_it(make_shadow):
    with pytest.raises(TypeError, match="Leave the endpoint unwrapped"):
        make_shadow(lambda q: q).wrap(annotated)


def test_a_projected_endpoint_is_shadowed(make_shadow, store, caplog):
    with make_shadow(lambda **given: given, project=lambda q, **_: {"q": q}) as shadow:
        ask(shadow.wrap(annotated))
    assert ([each.candidates[0].output for each in store.records], said(caplog)) == ([{"q": "hi"}] * 3, [])


@pytest.mark.parametrize("options", [{}, {"sample_rate": 0}, {"sample_rate": 1e-12, "conversation": lambda q: q}])
@pytest.mark.parametrize("kind", [JSONResponse, StreamingResponse, EventSourceResponse])
def test_a_returned_response_is_explained_on_the_first_call_at_any_rate(make_shadow, caplog, kind, options):
    def plain(q: str):
        return kind([q] if kind is JSONResponse else iter([q]))

    async def awaited(q: str):
        return plain(q)

    for endpoint in (plain, awaited):
        caplog.clear()
        assert ask(make_shadow(**options).wrap(endpoint)) == ask(endpoint)
        [advice] = said(caplog)
        assert f"build the {kind.__name__} from that in the endpoint" in advice


def test_a_return_annotation_is_explained_at_decoration_and_not_again(make_shadow, caplog):
    @make_shadow().wrap
    def endpoint(q: str) -> JSONResponse:
        return JSONResponse(q)

    [advice] = said(caplog)
    assert (ask(endpoint), said(caplog)) == ('"hi"', [advice])


def test_a_librarys_event_objects_are_explained(make_shadow, caplog):
    @make_shadow().wrap
    def events():
        yield ServerSentEvent("hi")

    assert [each.data for each in events()] == ["hi"]
    assert "Wrap the generator that yields the text" in said(caplog)[0]


def test_a_wrapper_above_the_route_is_explained(make_shadow, caplog, monkeypatch):
    monkeypatch.setitem(globals(), "app", app := FastAPI())

    @make_shadow().wrap
    @app.get("/")
    def endpoint(q: str): ...

    assert "Put @shadow.wrap below" in said(caplog)[0]
