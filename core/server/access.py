"""Who may use the app. The guard stands before Streamlit, so it covers every page, upload,
picture and socket, however it is asked for."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import LeafLensError
from ..system.paths import get_home_directory

CODE_VARIABLE = "LEAFLENS_ACCESS_CODE"
HOST_VARIABLE = "LEAFLENS_HOST_CODE"
URL_VARIABLE = "LEAFLENS_URL"
"""The address at which visitors reach a shared app."""
CODE_COOKIE = "leaflens_code"
VISITOR_COOKIE = "leaflens_visitor"
COOKIE_SECONDS = 30 * 24 * 3600
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Visitor:
    name: str
    workspace: Path
    """Holds their own models and jobs."""

    @property
    def is_host(self) -> bool:
        return self.name == "host"


def is_shared() -> bool:
    return bool(os.environ.get(CODE_VARIABLE))


def generate_code(length: int) -> str:
    """Without characters that look alike."""
    return "".join(secrets.choice("ABCDEFGHJKMNPQRSTUVWXYZ23456789") for _ in range(length))


def identify_visitor(cookies: Mapping[str, str]) -> Visitor:
    code = cookies.get(CODE_COOKIE, "")
    if not is_shared() or _matches_code(code, HOST_VARIABLE):
        return Visitor("host", get_home_directory())
    if not _is_admitted(cookies):
        raise LeafLensError("Reload the page and enter the access code.")
    name = hashlib.sha256(cookies[VISITOR_COOKIE].encode()).hexdigest()[:24]
    return Visitor(name, get_home_directory() / "visitors" / name)


class AccessGuard:
    """ASGI middleware. Unshared, it answers only to this computer's own names, so a web page that
    points its domain at 127.0.0.1 gets nothing. Shared, it asks for the access code."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = (
            None if scope["type"] == "lifespan" else await _check_request(HTTPConnection(scope))
        )
        if response is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await response(scope, receive, send)


async def _check_request(request: HTTPConnection) -> Response | None:
    """The guard's own response; None to let the request through."""
    origin = request.headers.get("origin")
    # Left to Streamlit, a foreign origin makes it ask the internet for this computer's address.
    if origin and urlsplit(origin).netloc != request.headers.get("host"):
        return PlainTextResponse("Requests from other sites are refused.", 403)
    if not is_shared():
        is_local = request.url.hostname in LOOPBACK
        return (
            None
            if is_local
            else PlainTextResponse("Start LeafLens with --share to reach it so.", 403)
        )
    if (typed := request.query_params.get("code")) is not None:
        return await _submit_code(request, "".join(filter(str.isalnum, typed)).upper())
    return (
        None
        if _is_admitted(request.cookies) or request.url.path == "/_stcore/health"
        else _render_form("")
    )


async def _submit_code(request: HTTPConnection, code: str) -> Response:
    if not (_matches_code(code, CODE_VARIABLE) or _matches_code(code, HOST_VARIABLE)):
        await asyncio.sleep(1)
        return _render_form("That is not the code. Try again.")
    page = request.url.path.strip("/")
    response = RedirectResponse(f"/{page if page.isalpha() else ''}", 303)
    token = (
        request.cookies[VISITOR_COOKIE] if _has_token(request.cookies) else secrets.token_hex(16)
    )
    for name, value in ((CODE_COOKIE, code), (VISITOR_COOKIE, token)):
        response.set_cookie(name, value, COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


def _render_form(complaint: str) -> Response:
    page = (
        Path(__file__).with_name("enter.html").read_text("utf-8").replace("{complaint}", complaint)
    )
    return HTMLResponse(page, 401, {"Cache-Control": "no-store"})


def _is_admitted(cookies: Mapping[str, str]) -> bool:
    code = cookies.get(CODE_COOKIE, "")
    return _has_token(cookies) and (
        _matches_code(code, CODE_VARIABLE) or _matches_code(code, HOST_VARIABLE)
    )


def _has_token(cookies: Mapping[str, str]) -> bool:
    return len(cookies.get(VISITOR_COOKIE, "")) == 32


def _matches_code(code: str, variable: str) -> bool:
    requested = os.environ.get(variable, "")
    return bool(requested) and secrets.compare_digest(code.encode(), requested.encode())
