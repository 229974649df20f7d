"""Server-Sent Events for many clients, of which none can hold up another."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from sse_starlette import EventSourceResponse, ServerSentEvent
from sse_starlette.sse import SendTimeoutError
from starlette.types import Receive, Scope, Send

_BACKLOG = 128  # messages; a client that falls further behind is dropped, and may reconnect
_STALLED_SECONDS = 10
_RETRY_MILLISECONDS = 1000


def _encode(data: Mapping[str, Any], name: str | None) -> bytes:
    return ServerSentEvent(json.dumps(data), event=name, sep="\n").encode()


class _Response(EventSourceResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(SendTimeoutError):  # a stalled client is no fault of ours
            await super().__call__(scope, receive, send)


class Broadcast:
    """Use it from the event loop only. Named messages go only to clients that ask for them."""

    def __init__(self) -> None:
        self._wants_named: dict[asyncio.Queue[bytes], bool] = {}

    def __len__(self) -> int:
        return len(self._wants_named)

    def send(self, data: Mapping[str, Any], name: str | None = None) -> None:
        message = _encode(data, name)
        for queue, wants_named in list(self._wants_named.items()):
            if queue.full():
                del self._wants_named[queue]
            elif wants_named or not name:
                queue.put_nowait(message)

    def response(self, status: Mapping[str, Any] | None) -> EventSourceResponse:
        """A new client's stream. With `status`, it gets that first, and the named messages."""
        return _Response(self._messages(status), sep="\n", send_timeout=_STALLED_SECONDS)

    async def _messages(self, status: Mapping[str, Any] | None) -> AsyncIterator[bytes]:
        queue: asyncio.Queue[bytes] = asyncio.Queue(_BACKLOG)
        self._wants_named[queue] = status is not None
        try:
            yield ServerSentEvent(retry=_RETRY_MILLISECONDS, sep="\n").encode()
            if status:
                yield _encode(status, "status")
            while queue in self._wants_named:
                yield await queue.get()
        finally:
            self._wants_named.pop(queue, None)
