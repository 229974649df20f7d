"""Who may talk to the server: which Host names, which origins, and with which token."""

import hmac
import ipaddress
import time
from collections.abc import Collection
from urllib.parse import urlsplit

from voicenet_edge.errors import UsageError

TOKEN_VARIABLE, SCREEN_TOKEN_VARIABLE = "VOICENET_TOKEN", "VOICENET_SCREEN_TOKEN"
OPERATOR, SCREEN = "operator", "screen"
_SHORTEST_TOKEN = 16
_OPERATOR_SECONDS = 30 * 86400  # a screen's session has no end: nobody is there to sign it in
_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}


class Access:
    """Raises unless it is safe to bind to `address` on these terms."""

    def __init__(
        self,
        address: str = "127.0.0.1",
        hosts: Collection[str] = (),
        origins: Collection[str] = (),
        token: str | None = None,
        screen_token: str | None = None,
    ) -> None:
        if token is None and not _is_loopback(address):
            raise UsageError(
                f'"{address}" can be reached from other machines, so it needs a token: '
                f"set {TOKEN_VARIABLE}, or pass --token-file"
            )
        given = {OPERATOR: token, SCREEN: screen_token}
        self.tokens = {role: text for role, text in given.items() if text is not None}
        if any(len(text) < _SHORTEST_TOKEN for text in self.tokens.values()):
            raise UsageError(f"a token needs at least {_SHORTEST_TOKEN} characters")
        if screen_token and token in (None, screen_token):
            raise UsageError(f"the screen's token needs a different one in {TOKEN_VARIABLE}")
        self.address = address
        self._hosts = _LOOPBACK_NAMES | {address.lower(), *map(_host_name, hosts)}
        self.origins = [_origin(origin) for origin in origins]

    def lists_host(self, host: str) -> bool:
        return bool(host) and _host_name(host) in self._hosts

    def role_of_token(self, *given: str) -> str | None:
        fitting = (role for role, own in self.tokens.items() if any(_same(own, g) for g in given))
        return next(fitting, None)

    def session(self, role: str, host: str) -> str:
        """It is signed and not stored, so it outlives a restart, and ends when the token changes.

        Browsers send a cookie to every port of a host, so it must not be the token.
        """
        return self._signed(role, host, round(time.time()) if role == OPERATOR else 0)

    def role_of_session(self, session: str, host: str) -> str | None:
        began = session.partition(".")[0]
        if began.isdecimal() and len(began) < 20:
            for role in self.tokens:
                is_fresh = role == SCREEN or abs(time.time() - int(began)) < _OPERATOR_SECONDS
                if is_fresh and _same(self._signed(role, host, int(began)), session):
                    return role
        return None

    def _signed(self, role: str, host: str, began: int) -> str:
        signature = hmac.digest(self.tokens[role].encode(), f"{began} {host}".encode(), "sha256")
        return f"{began}.{signature.hex()}"


def _same(own: str, given: str) -> bool:
    return hmac.compare_digest(own.encode(), given.encode())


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
