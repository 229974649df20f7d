"""Audio files in request bodies: held in memory only, and within limits."""

import asyncio
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from voicenet_edge.errors import AudioError, TooLongError
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Result


@dataclass(frozen=True)
class Limits:
    upload_megabytes: float
    audio_seconds: float
    uploads: int  # at once
    arrival_seconds: float = 30  # for a whole body
    clients: int = 200  # of the event stream


async def read_body(request: Request, megabytes: float, seconds: float) -> bytearray:
    most = megabytes * 1e6
    too_large = HTTPException(413, f"the body is larger than the limit of {megabytes:g} MB")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for part in request.stream():
                body += part
                if len(body) > most:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"the body took over {seconds:g} s to arrive") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut off") from None
    return body


class Uploads:
    def __init__(self, net: VoiceNet, limits: Limits) -> None:
        self._net, self._limits = net, limits
        self.running = 0

    async def classify(self, request: Request) -> Result:
        limits = self._limits
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HTTPException(
                415, "send the file itself as the body, not a form: curl --data-binary @clip.wav"
            )
        if self.running >= limits.uploads:
            cause = f"the limit of {limits.uploads} uploads at once is reached; try again"
            raise HTTPException(429, cause, {"Retry-After": "1"})
        self.running += 1
        try:
            body = await read_body(request, limits.upload_megabytes, limits.arrival_seconds)
            # After the body, the only message is that the client has gone.
            gone = asyncio.ensure_future(request.receive())
            try:
                return await asyncio.to_thread(
                    self._net.classify,
                    body,
                    max_seconds=limits.audio_seconds,
                    is_cancelled=gone.done,
                )
            finally:
                gone.cancel()  # which also ends the thread when the server stops
        except AudioError as error:
            status = 413 if isinstance(error, TooLongError) else 422
            raise HTTPException(status, str(error)) from None
        except asyncio.CancelledError:
            raise HTTPException(503, "the server is stopping") from None
        finally:
            self.running -= 1
