"""uvicorn closes an idle connection only between requests, and any byte stops its timer."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

IDLE_SECONDS = 10


class IdleClosingProtocol(H11Protocol):
    """Closes a connection that has had no request under way for one whole spell."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._check.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self, finished_before: object) -> None:
        if self not in self.connections:  # it has become a WebSocket
            return
        is_busy = self.cycle and not self.cycle.response_complete
        if not is_busy and self.cycle is finished_before:
            self.transport.abort()
        else:
            finished = None if is_busy else self.cycle
            self._check = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, finished)
