"""Who may talk to the server: which Host names, which origins, and with which token."""

import hmac
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from voicenet_edge.errors import UsageError

TOKEN_VARIABLE = "VOICENET_TOKEN"
_SHORTEST_TOKEN = 16
_COOKIE = "voicenet_token"
_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}


def refusal(status: int, cause: str, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"status": "error", "error": cause}, status, named)


class Access:
    """Raises unless it is safe to bind to `address` on these terms."""

    def __init__(
        self,
        address: str = "127.0.0.1",
        hosts: Collection[str] = (),
        origins: Collection[str] = (),
        token: str | None = None,
    ) -> None:
        if token is None and not _is_loopback(address):
            raise UsageError(
                f'"{address}" can be reached from other machines, so it needs a token: '
                f"set {TOKEN_VARIABLE}, or pass --token-file"
            )
        if token is not None and len(token) < _SHORTEST_TOKEN:
            raise UsageError(f"the token needs at least {_SHORTEST_TOKEN} characters")
        self.address, self.token = address, token
        self.hosts = _LOOPBACK_NAMES | {address.lower(), *map(_host_name, hosts)}
        self.origins = [_origin(origin) for origin in origins]


class Guard:
    """Any web page can send requests to loopback, under its own origin or by rebinding its name."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._check(HTTPConnection(scope))
        await (answer or self._app)(scope, receive, send)

    def _check(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not host or _host_name(host) not in self._access.hosts:
            return refusal(400, f'the Host "{host}" is not listed; see --allow-host')
        if origin not in (None, f"http://{host}", f"https://{host}", *self._access.origins):
            return refusal(403, f'the origin "{origin}" is not listed; see --allow-origin')
        if (
            self._access.token is None or request.scope.get("method") == "OPTIONS"
        ):  # a preflight carries none
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if self._fits(request.cookies.get(_COOKIE)) or (
            scheme.lower() == "bearer" and self._fits(bearer)
        ):
            return None
        if not self._fits(request.query_params.get("token")):
            cause = 'the token is missing or wrong; send "Authorization: Bearer TOKEN"'
            return refusal(401, cause, www_authenticate="Bearer")
        if request.url.path not in ("/", "/operator", "/docs"):
            return None
        # A page's own requests need it too, and visitors should not see it in the address bar.
        answer = RedirectResponse(request.url.path, 303)
        answer.set_cookie(_COOKIE, self._access.token, httponly=True, samesite="strict")
        return answer

    def _fits(self, given: str | None) -> bool:
        return bool(given) and hmac.compare_digest(
            str(given).encode(), str(self._access.token).encode()
        )


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address.lower() == "localhost"


def _host_name(host: str) -> str:
    """Less its port, and an IPv6 address less its brackets."""
    name, _, port = host.lower().rpartition(":")
    has_port = port.isdecimal() and (name.endswith("]") or ":" not in name) and name
    return (name if has_port else host.lower()).strip("[]")


def _origin(text: str) -> str:
    origin = text.lower().rstrip("/")
    try:
        parts = urlsplit(origin)
        if parts.scheme and parts.hostname and not parts.path:
            return origin
    except ValueError:
        pass
    raise UsageError(f'"{text}" is not an origin; write one like http://localhost:3000')
