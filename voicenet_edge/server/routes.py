"""What each route answers. `pages/openapi.json` describes them."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from voicenet_edge.kiosk import Kiosk
from voicenet_edge.results import Event
from voicenet_edge.server import systemd
from voicenet_edge.server.broadcast import Broadcast
from voicenet_edge.server.metrics import Metrics
from voicenet_edge.server.uploads import Limits, Uploads, read_body

_STATUS_SECONDS = 0.1
_WATCHDOG_TICKS = 10
_CORRECTION_MEGABYTES = 0.001
_SICK = ("lost", "closed")


class Api:
    def __init__(self, kiosk: Kiosk, limits: Limits) -> None:
        self._kiosk, self._limits = kiosk, limits
        self._uploads, self._broadcast = Uploads(kiosk.net, limits), Broadcast()
        bundle = kiosk.net.bundle
        self._labels = {"gender": bundle.gender.labels, "age": bundle.age.labels}

    @property
    def routes(self) -> list[Route]:
        kiosk = self._kiosk
        return [
            Route("/v1/classify", self._classify, methods=["POST"]),
            Route("/v1/events", self._events),
            Route("/v1/stats", self._stats),
            Route("/v1/settings", self._settings),
            Route("/v1/corrections", self._correct, methods=["POST"]),
            self._action("/v1/pause", kiosk.pause),
            self._action("/v1/resume", kiosk.resume),
            self._action("/v1/opt-out", kiosk.opt_out),
            self._action("/v1/opt-in", kiosk.opt_in),
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
        ]

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def relay(event: Event) -> None:
            if not reporter.done():
                loop.call_soon_threadsafe(self._broadcast.send, event.to_dict())

        reporter = asyncio.create_task(self._report())
        if not self._kiosk.counts_only:
            self._kiosk.subscribe(relay)
        systemd.notify("READY=1")
        yield
        reporter.cancel()

    async def _report(self) -> None:
        """The status to pages whenever it changes, and to systemd that all still runs."""
        last = None
        for tick in count():
            if (status := self._status()) != last:
                self._broadcast.send(last := status, "status")
            if tick % _WATCHDOG_TICKS == 0 and status["state"] != "closed":
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(_STATUS_SECONDS)

    def _status(self) -> dict[str, Any]:
        kiosk = self._kiosk
        return {
            "state": kiosk.state,
            "level_db": round(kiosk.level_db),
            "opt_out_seconds": kiosk.opt_out_seconds,
            "warnings": kiosk.warnings,
        }

    async def _classify(self, request: Request) -> Response:
        if self._kiosk.counts_only:
            raise HTTPException(403, "this server is counts-only, and gives no single result")
        return JSONResponse((await self._uploads.classify(request)).to_dict())

    async def _events(self, request: Request) -> Response:
        if len(self._broadcast) >= self._limits.clients:
            raise HTTPException(429, f"the limit of {self._limits.clients} clients is reached")
        wants_status = request.query_params.get("status", "0").lower() not in ("0", "false")
        return self._broadcast.response(self._status() if wants_status else None)

    def _stats(self, _: Request) -> Response:
        counts = self._kiosk.counts
        return JSONResponse({
            "unit": "utterance",
            "epsilon": counts.epsilon if counts.epsilon < math.inf else None,
            "count_deviation": round(counts.deviation, 1),
            "expiry_days": counts.expiry_days,
            "hours": [hour.to_dict() for hour in counts.published()],
        })  # fmt: skip

    async def _settings(self, _: Request) -> Response:
        net = self._kiosk.net
        return JSONResponse({
            "counts_only": self._kiosk.counts_only,
            "labels": self._labels,
            "age_starts": net.bundle.ages.starts,
            "priors": net.priors,
            "thresholds": net.thresholds,
            "min_level_db": net.min_level_db,
            "limits": vars(self._limits),
        })  # fmt: skip

    async def _correct(self, request: Request) -> Response:
        body = await read_body(request, _CORRECTION_MEGABYTES, self._limits.arrival_seconds)
        try:
            fields = json.loads(body)
            if not fields or any(v not in (None, *self._labels[k]) for k, v in fields.items()):
                raise ValueError
        except (ValueError, KeyError, AttributeError, RecursionError):
            cause = f"send a JSON object with a label or null for either of {self._labels}"
            raise HTTPException(422, cause) from None
        if not self._kiosk.counts_only:
            self._broadcast.send(fields, "correction")
        await asyncio.to_thread(self._kiosk.correct, **dict.fromkeys(fields, True))
        return Response(status_code=204)

    def _action(self, path: str, act: Callable[[], None]) -> Route:
        def endpoint(_: Request) -> Response:
            act()
            return JSONResponse(self._status())

        return Route(path, endpoint, methods=["POST"])

    async def _health(self, _: Request) -> Response:
        state = self._kiosk.state
        health = {"status": "error" if state in _SICK else "ok", "state": state}
        return JSONResponse(
            {**health, "warnings": self._kiosk.warnings}, 503 if state in _SICK else 200
        )

    def _metrics(self, _: Request) -> Response:
        metrics = Metrics(self._kiosk, len(self._broadcast), self._uploads.running)
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
