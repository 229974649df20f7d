"""The WebSockets: live audio in and its events out, and the state that the pages are drawn from."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from voicenet_edge.errors import AudioError, UsageError
from voicenet_edge.kiosk import Kiosk
from voicenet_edge.live.stream import Stream
from voicenet_edge.results import Event
from voicenet_edge.server.refusals import refusal
from voicenet_edge.server.uploads import Limits

MAX_FRAME_BYTES = 1 << 20
_HEARTBEAT_SECONDS = 1  # so that a page can tell a frozen server from a quiet one
_STALLED_SECONDS = 10
_POLICY_VIOLATION = 1008
_INLINE_BYTES = 1 << 15  # a smaller frame takes less time than handing it to a thread


class Views:
    """Each page gets the latest view whenever it changes. A slow one skips some."""

    def __init__(self, view: Callable[[], Mapping[str, Any]], limits: Limits) -> None:
        self._view, self._limits, self._text = view, limits, ""
        self._wakers: set[asyncio.Event] = set()

    def __len__(self) -> int:
        return len(self._wakers)

    def refresh(self) -> None:
        if (text := json.dumps(self._view())) != self._text:
            self._text = text
            for waker in self._wakers:
                waker.set()

    async def serve(self, socket: WebSocket) -> None:
        if len(self) >= self._limits.clients:
            cause = f"the limit of {self._limits.clients} pages is reached"
            return await socket.send_denial_response(refusal(429, cause))
        self._wakers.add(waker := asyncio.Event())
        try:
            with suppress(WebSocketDisconnect, TimeoutError):
                await socket.accept()
                self.refresh()
                while True:
                    waker.clear()
                    async with asyncio.timeout(_STALLED_SECONDS):
                        await socket.send_text(self._text)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_HEARTBEAT_SECONDS):
                            await waker.wait()
        finally:
            self._wakers.discard(waker)


class Streams:
    """A client's own audio. Its events go to that client alone, and are not counted."""

    def __init__(self, kiosk: Kiosk, limits: Limits) -> None:
        self._kiosk, self._limits = kiosk, limits
        self.running = 0

    async def serve(self, socket: WebSocket) -> None:
        if self._kiosk.counts_only:
            cause = "this server is counts-only, and gives no single result"
            return await socket.send_denial_response(refusal(403, cause))
        if self.running >= self._limits.uploads:
            cause = f"the limit of {self._limits.uploads} streams at once is reached; try again"
            return await socket.send_denial_response(refusal(429, cause))
        try:
            stream, frame_bytes = self._open(socket.query_params)
        except (AudioError, UsageError) as error:
            return await socket.send_denial_response(refusal(422, str(error)))
        self.running += 1
        try:
            with stream, suppress(WebSocketDisconnect):
                await socket.accept()
                if fault := await self._follow(socket, stream, frame_bytes):
                    await socket.close(_POLICY_VIOLATION, fault)
        finally:
            self.running -= 1

    def _open(self, query: Mapping[str, str]) -> tuple[Stream, int]:
        try:
            rate, channels = int(query["rate"]), int(query.get("channels", 1))
            channel = int(query["channel"]) if "channel" in query else None
        except KeyError, ValueError:
            raise UsageError("give the PCM's format in numbers: ?rate=48000&channels=1") from None
        kiosk = self._kiosk
        stream = kiosk.net.stream(rate, channels=channels, channel=channel, visits=kiosk.visits)
        return stream, 2 * channels

    async def _follow(self, socket: WebSocket, stream: Stream, frame_bytes: int) -> str | None:
        """Until the client leaves, or else until the cause that is returned."""
        limits, began, pauses = self._limits, time.monotonic(), self._kiosk.interruptions
        rest = b""
        while True:
            try:
                async with asyncio.timeout(limits.arrival_seconds):
                    message = await socket.receive()
            except TimeoutError:
                return f"nothing arrived for {limits.arrival_seconds:g} s"
            if message["type"] == "websocket.disconnect":
                return None
            if message.get("text") not in (None, "end"):
                return 'send 16-bit PCM in binary frames, or the text "end"'
            data = rest + (message.get("bytes") or b"")
            frames = len(data) // frame_bytes
            data, rest = data[: frames * frame_bytes], data[frames * frame_bytes :]
            if (
                stream.position + frames / stream.sample_rate
                > time.monotonic() - began + limits.audio_seconds
            ):
                return f"the audio is more than {limits.audio_seconds:g} s ahead of the clock"
            if pauses != (pauses := self._kiosk.interruptions):
                stream.flush()  # what was open at an opt-out is never handed out
            events: list[Event]
            if self._kiosk.is_stopped:
                events = stream.skip(frames)
            elif message.get("text"):
                events = stream.flush()
            elif len(data) < _INLINE_BYTES:
                events = stream.feed(data)
            else:
                events = await asyncio.to_thread(stream.feed, data)
            try:
                async with asyncio.timeout(_STALLED_SECONDS):
                    for event in () if self._kiosk.opt_out_seconds else events:
                        await socket.send_json(event.to_dict())
            except TimeoutError:
                return None
