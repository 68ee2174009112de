"""The pages over HTTP. Their work is done in threads, so that a long report holds up nothing else."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.web.guard import HEADERS, Guard
from shadowlane.web.pages import Pages
from shadowlane.web.parameters import Fields, NotFoundError
from shadowlane.web.rendering import ROOT, render
from shadowlane.web.review_forms import LIMITS, TooLongError, kept, refusal_page
from shadowlane.web.review_work import ClashError
from shadowlane.web.reviewers import BROWSER, Browser

try:
    from aiohttp import web
except ImportError:
    raise missing_extra("The ui", "ui") from None

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_MOST_FORM_BYTES = 8 << 20  # Far over any text that is taken, so that one which is too long can be given back.
_STATUS: dict[type[Exception], int] = {NotFoundError: 404, ClashError: 409, TooLongError: 413}


def application(pages: Pages, guard: Guard) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        link_token = request.query.get("token", "") if request.path == "/" else ""
        ROOT.set(root := guard.root if guard.is_below_root(request.raw_path) else "")
        if refusal := guard.refusal(request.method, request.headers, request.raw_path, link_token):
            return await _refused(request, *refusal, guard.challenge)
        if link_token:  # No page has the token in its address, so no address bar or Referer does.
            return web.Response(status=303, headers={"Location": f"{guard.root}/", "Set-Cookie": guard.cookie})
        if root:
            request = request.clone(rel_url=request.raw_path.removeprefix(root))
            handler = (await app.router.resolve(request)).handler
        try:
            return await handler(request)
        except web.HTTPNotFound:
            status, message = 404, "There is no such page."
        except ShadowlaneError as error:
            status, message = 404 if isinstance(error, NotFoundError) else 400, str(error)
        return _html(render("problem", live=True, at=None, message=message), status)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def report(request: web.Request) -> web.StreamResponse:
        by = [tag for tag in request.query.getall("by") if tag] if "by" in request.query else None
        if isinstance(page := await asyncio.to_thread(pages.report, request.query, by), bytes):
            return _html(page)
        return await _streamed(request, page, {"Content-Type": "text/html; charset=utf-8"})

    async def csv(request: web.Request) -> web.StreamResponse:
        pieces = await asyncio.to_thread(pages.csv, request.query)
        named = await asyncio.to_thread(pages.csv_disposition, request.query)
        headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": named}
        return await _streamed(request, pieces, headers)

    app = web.Application(middlewares=[guarded], client_max_size=_MOST_FORM_BYTES)
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            web.get("/", report),
            web.get("/pairs", _page(pages.pairs)),
            web.get("/pairs.csv", csv),
            web.get("/pair", _for_a_reviewer(_page(pages.pair))),
            web.get("/review", _for_a_reviewer(_page(pages.review))),
            web.post("/review/take", _form(pages.take_over)),
            web.post("/label", _form(pages.save_label)),
            web.post("/label/undo", _form(pages.undo_label)),
            web.post("/clearance", _form(pages.clear)),
            web.post("/clearance/undo", _form(pages.undo_clearance)),
        ]
    )
    return app


async def serve(app: web.Application, host: str, port: int, ready: Callable[[int], None]) -> None:
    """Until SIGTERM or Ctrl-C. `ready` is told the port."""
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=2)).setup()
    stop = asyncio.Event()
    with suppress(NotImplementedError):  # An event loop on Windows takes no signal handler.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise ShadowlaneError(
                f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host."
            ) from None
        ready(runner.addresses[0][1])
        await stop.wait()
    finally:
        await runner.cleanup()


def _html(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


async def _streamed(request: web.Request, pieces: Iterator[bytes], headers: dict[str, str]) -> web.StreamResponse:
    await (response := web.StreamResponse(headers=headers)).prepare(request)
    with suppress(ConnectionError):
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            await response.write(piece)
    return response


async def _refused(request: web.Request, status: int, message: str, challenge: str) -> web.Response:
    if status != 401:
        return web.Response(status=status, text=message)
    form: Fields = {}
    with suppress(ShadowlaneError, ConnectionError):  # A form gets this far only from one of this server's pages.
        form = await _read_form(request)
    response = _html(render("signed_out", live=True, at=None, message=message, texts=kept(form)), status)
    response.headers["WWW-Authenticate"] = challenge
    return response


def _page(show: Callable[[Fields], bytes]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return _html(await asyncio.to_thread(show, request.query))

    return handle


def _form(act: Callable[[Fields], str | bytes]) -> Handler:
    """`act` gives the next URL, or a page. Whatever stops it, the reply has the text that was typed.

    What it is about is in the URL, since a browser changes the line ends in a form's fields.
    """

    async def handle(request: web.Request) -> web.Response:
        form: Fields = {}
        try:
            form = await _read_form(request)
            BROWSER.set(BROWSER.get().named(form.get("reviewer")))
            done = await asyncio.to_thread(act, {**form, **request.query})
        except Exception as error:
            if not (foreseen := isinstance(error, ShadowlaneError)):
                request.app.logger.exception("A form failed")
            status = _STATUS.get(type(error), 400 if foreseen else 500)
            return _html(refusal_page(error, request.path, request.query, form), status)
        return _html(done) if isinstance(done, bytes) else web.Response(status=303, headers={"Location": done})

    return _for_a_reviewer(handle)


async def _read_form(request: web.Request) -> Fields:
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise ShadowlaneError("Cannot read the form. Send it as UTF-8.") from None
    except web.HTTPRequestEntityTooLarge:
        raise TooLongError(
            f"The form has over {_MOST_FORM_BYTES >> 20} MB, which is too much to show again. A note or a reference "
            f"can have up to {LIMITS['note']:,} characters. Nothing was saved."
        ) from None


def _for_a_reviewer(handler: Handler) -> Handler:
    """The cookie is set for a new reviewer, and renewed by every form."""

    async def handle(request: web.Request) -> web.StreamResponse:
        cookies = request.headers.get("Cookie", "")
        BROWSER.set(browser := Browser.of(cookies))
        response = await handler(request)
        if request.method == "POST" or browser.secret not in cookies:
            response.headers.add("Set-Cookie", BROWSER.get().cookie)
        return response

    return handle
