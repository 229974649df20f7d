"""Holds every request to the terms of access, and signs browsers in and out."""

import hashlib
import re
from urllib.parse import parse_qs, unquote, unquote_plus

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from voicenet_edge.server.access import SCREEN, Access
from voicenet_edge.server.refusals import refusal, refusal_page
from voicenet_edge.server.uploads import read_body

_PAGES = ("/", "/operator", "/docs")
_FOR_THE_SCREEN = {
    *("/", "/style.css", "/visitor.css", "/shared.js", "/visitor.js", "/healthz"),
    *(
        f"/v1/{name}"
        for name in ("view", "events", "corrections", "opt-out", "opt-in", "end-visit")
    ),
}
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep one
_FORM_MEGABYTES, _FORM_SECONDS = 0.004, 10
_WRONG = "that is not this server's token"


class Guard:
    """Any web page can send requests to loopback, under its own origin or by rebinding its name."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else await self._check(scope, receive)
        await (answer or self._app)(scope, receive, send)

    async def _check(self, scope: Scope, receive: Receive) -> Response | None:
        request, access = HTTPConnection(scope), self._access
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not access.lists_host(host):
            return _refuse(request, 400, f'the Host "{host}" is not listed; see --allow-host')
        if origin not in (None, f"http://{host}", f"https://{host}", *access.origins):
            return _refuse(request, 403, _why_not_listed(str(origin)))
        path, method = scope["path"], scope.get("method")
        if not access.tokens or method == "OPTIONS":  # a preflight carries none
            return None
        if path in _PAGES and method == "POST":
            return await self._take_form(Request(scope, receive))
        in_query = _tokens_in(scope["query_string"].decode("latin-1"))
        role = access.role_of_token(*in_query)
        if path in _PAGES and in_query and (role or _is_browser(request)):
            return self._sign_in(request, role, path if role else f"{path}?refused")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        role = (
            role
            or (scheme.lower() == "bearer" and access.role_of_token(bearer))
            or access.role_of_session(request.cookies.get(_cookie_name(host), ""), host)
        )
        if not role:
            cause = 'the token is missing or wrong; send "Authorization: Bearer TOKEN"'
            if path in _PAGES and _is_browser(request):
                cause = _WRONG if "refused" in request.query_params else "this page needs a token"
            return _refuse(request, 401, cause, asks_token=path in _PAGES)
        if role == SCREEN and path not in _FOR_THE_SCREEN:
            cause = "this needs the operator's token, and not the screen's"
            return _refuse(request, 403, cause, asks_token=path in _PAGES)
        return None

    async def _take_form(self, request: Request) -> Response:
        """A form without a token signs out."""
        try:
            body = await read_body(request, _FORM_MEGABYTES, _FORM_SECONDS)
        except HTTPException as error:
            return _refuse(request, error.status_code, error.detail)
        if not (given := parse_qs(body.decode("latin-1")).get("token")):
            answer = RedirectResponse(request.scope["path"], 303)
            answer.delete_cookie(_cookie_name(request.headers["host"]))
            return answer
        if role := self._access.role_of_token(given[0], given[0].strip()):
            return self._sign_in(request, role, request.scope["path"])
        return _refuse(request, 401, _WRONG, asks_token=True)

    def _sign_in(self, request: HTTPConnection, role: str | None, address: str) -> Response:
        """It leads on to an address without the token, which visitors must not see."""
        answer, host = RedirectResponse(address, 303), request.headers["host"]
        if role:
            # Lax, since a strict cookie is withheld after a link from another site. Whatever
            # changes anything is a POST, and has its origin checked.
            answer.set_cookie(
                _cookie_name(host),
                self._access.session(role, host),
                _COOKIE_SECONDS,
                secure=request.url.scheme == "https",
                httponly=True,
                samesite="lax",
            )
        return answer


def _why_not_listed(origin: str) -> str:
    if origin in ("null", "file://"):  # any web page can have these, in a sandboxed frame
        return (
            f'the origin "{origin}" is that of every local file, so it cannot be allowed; load the '
            f"page from a scheme of your own, as Electron can, and pass --allow-origin app://kiosk"
        )
    return f'the origin "{origin}" is not listed; if it is yours, pass --allow-origin {origin}'


def _tokens_in(query: str) -> list[str]:
    """A `+` is a space to a form, and itself in a link that someone has pasted together."""
    found = re.search(r"(?:^|&)token=([^&]*)", query)
    return [unquote_plus(found[1]), unquote(found[1])] if found else []


def _cookie_name(host: str) -> str:
    """Servers on two ports of one machine share a browser's cookies."""
    return f"voicenet_{hashlib.sha256(host.encode()).hexdigest()[:8]}"


def _is_browser(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _refuse(request: HTTPConnection, status: int, cause: str, asks_token: bool = False) -> Response:
    headers = {"www_authenticate": "Bearer"} if status == 401 else {}
    if _is_browser(request):
        return refusal_page(status, cause, asks_token=asks_token, **headers)
    return refusal(status, cause, **headers)
