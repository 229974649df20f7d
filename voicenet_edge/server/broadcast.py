"""Server-Sent Events for many clients, of which none can hold up another."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping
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
    def __init__(self, messages: AsyncIterator[bytes], on_end: Callable[[], object]) -> None:
        super().__init__(messages, sep="\n", send_timeout=_STALLED_SECONDS)
        self._on_end = on_end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with suppress(SendTimeoutError):  # a stalled client is no fault of ours
                await super().__call__(scope, receive, send)
        finally:
            self._on_end()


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
        queue: asyncio.Queue[bytes] = asyncio.Queue(_BACKLOG)
        self._wants_named[queue] = status is not None  # at once, or a burst would pass the limit
        queue.put_nowait(ServerSentEvent(retry=_RETRY_MILLISECONDS, sep="\n").encode())
        if status:
            queue.put_nowait(_encode(status, "status"))
        return _Response(self._messages(queue), lambda: self._wants_named.pop(queue, None))

    async def _messages(self, queue: asyncio.Queue[bytes]) -> AsyncIterator[bytes]:
        while queue in self._wants_named:
            yield await queue.get()
