"""What each route answers."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict
from itertools import count
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from voicenet_edge.kiosk import Kiosk
from voicenet_edge.kiosk.kiosk import OPT_OUT_SECONDS
from voicenet_edge.results import Event, Result
from voicenet_edge.server import systemd
from voicenet_edge.server.broadcast import Broadcast
from voicenet_edge.server.display import Display
from voicenet_edge.server.figures import Figures
from voicenet_edge.server.messages import Correction, Health, Settings, Status, View
from voicenet_edge.server.metrics import Metrics
from voicenet_edge.server.openapi import Operation
from voicenet_edge.server.sockets import Streams, Views
from voicenet_edge.server.uploads import Limits, Uploads, read_body

_STATUS_SECONDS = 0.1
_WATCHDOG_TICKS = 10
_CORRECTION_MEGABYTES = 0.001
_SICK = ("lost", "closed")


class Api:
    def __init__(self, kiosk: Kiosk, limits: Limits, has_token: bool) -> None:
        self._kiosk, self._limits, self._has_token = kiosk, limits, has_token
        self._uploads, self._broadcast = Uploads(kiosk.net, limits), Broadcast()
        self._display, self._run = Display(kiosk.net.thresholds["gender"]), secrets.token_hex(8)
        self.views, self.streams = Views(self._view, limits), Streams(kiosk, limits)
        self._interruptions = 0
        bundle = kiosk.net.bundle
        self._labels = {"gender": bundle.gender.labels, "age": bundle.age.labels}

    @property
    def operations(self) -> list[Operation]:
        kiosk, act = self._kiosk, self._action
        return [
            Operation(
                "POST",
                "/v1/classify",
                self._classify,
                {200: ("The result", Result)},
                {
                    403: "The server is counts-only",
                    408: "The body arrived too slowly",
                    413: "Too large, or too long once decoded",
                    415: "A form, and not the file itself",
                    422: "It cannot be read as audio",
                    429: "Too many uploads at once",
                },
                takes="application/octet-stream",
            ),
            Operation(
                "GET",
                "/v1/events",
                self._events,
                {200: ("An endless stream", "text/event-stream")},
                {429: "Too many clients"},
                query={"status": ("boolean", "also send messages named status and correction")},
            ),
            *Figures(kiosk.counts).operations,
            Operation("GET", "/v1/settings", self._settings, {200: ("The settings", Settings)}),
            Operation(
                "POST",
                "/v1/corrections",
                self._correct,
                {204: ("Taken", None)},
                {409: "That estimate has gone", 422: "Not a correction"},
                takes=Correction,
                example={"age": "adult"},
                query={"number": ("integer", "only if this is still the view's number")},
            ),
            act("/v1/pause", kiosk.pause, "Discards audio until resumed."),
            act("/v1/resume", kiosk.resume, "Ends a pause, but not a visitor's opt-out."),
            Operation(
                "POST",
                "/v1/opt-out",
                self._opt_out,
                {200: ("The status afterwards", Status)},
                {422: "Not a number of seconds"},
                query={"seconds": ("integer", "less than the five minutes, to restore one")},
            ),
            act("/v1/end-visit", kiosk.end_visit, "Closes the open visit."),
            act("/v1/opt-in", kiosk.opt_in, "Ends an opt-out, but not the operator's pause."),
            Operation(
                "GET",
                "/healthz",
                self._health,
                {200: ("It works", Health), 503: ("Listening has stopped or is lost", Health)},
            ),
            Operation("GET", "/metrics", self._metrics, {200: ("The metrics", "text/plain")}),
        ]

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def relay(event: Event) -> None:
            if not reporter.done():
                loop.call_soon_threadsafe(self._hand_out, event)

        reporter = asyncio.create_task(self._report())
        if not self._kiosk.counts_only:
            self._kiosk.subscribe(relay)
        systemd.notify("READY=1")
        yield
        reporter.cancel()

    def _hand_out(self, event: Event) -> None:
        self._display.add(event)
        self.views.refresh()
        self._broadcast.send(event.to_dict())

    def _view(self) -> dict[str, Any]:
        kiosk, display = self._kiosk, self._display
        if kiosk.opt_out_seconds or self._interruptions != kiosk.interruptions:
            self._interruptions = kiosk.interruptions
            display.clear()
        view = View(
            **self._status(),
            run=self._run,
            counts_only=kiosk.counts_only,
            labels=self._labels,
            age_starts=kiosk.net.bundle.ages.starts,
            number=display.number,
            has_estimate=display.has_estimate,
            shown=display.shown,
        )
        return asdict(view)

    async def _report(self) -> None:
        """The status to pages whenever it changes, and to systemd that all still runs."""
        last = None
        for tick in count():
            if (status := self._status()) != last:
                self._broadcast.send(last := status, "status")
            self.views.refresh()
            if tick % _WATCHDOG_TICKS == 0 and status["state"] != "closed":
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(_STATUS_SECONDS)

    def _status(self) -> dict[str, Any]:
        kiosk = self._kiosk
        level = round(kiosk.level_db)
        return vars(
            Status(kiosk.state, level, kiosk.is_paused, kiosk.opt_out_seconds, kiosk.warnings)
        )

    async def _classify(self, request: Request) -> Response:
        """The result for the audio file that is the request's body. It is held in memory only."""
        if self._kiosk.counts_only:
            raise HTTPException(403, "this server is counts-only, and gives no single result")
        return JSONResponse((await self._uploads.classify(request)).to_dict())

    async def _events(self, request: Request) -> Response:
        """The microphone's events, as Server-Sent Events: each unnamed message is an Event.

        A counts-only server sends none.
        """
        if len(self._broadcast) >= self._limits.clients:
            raise HTTPException(429, f"the limit of {self._limits.clients} clients is reached")
        wants_status = request.query_params.get("status", "0").lower() not in ("0", "false")
        return self._broadcast.response(self._status() if wants_status else None)

    async def _settings(self, _: Request) -> Response:
        """The model's labels, and the site's settings and limits."""
        net = self._kiosk.net
        settings = Settings(
            counts_only=self._kiosk.counts_only,
            has_token=self._has_token,
            labels=self._labels,
            age_starts=net.bundle.ages.starts,
            priors=net.priors,
            thresholds=net.thresholds,
            min_level_db=net.min_level_db,
            limits=self._limits,
        )
        return JSONResponse(asdict(settings))

    async def _correct(self, request: Request) -> Response:
        """A visitor corrects the latest estimate.

        It holds for the visit, is counted once and is passed on to pages. No label is stored.
        """
        body = await read_body(request, _CORRECTION_MEGABYTES, self._limits.arrival_seconds)
        try:
            fields = json.loads(body)
            if not fields or any(v not in (None, *self._labels[k]) for k, v in fields.items()):
                raise ValueError
        except ValueError, KeyError, AttributeError, RecursionError:
            cause = f"send a JSON object with a label or null for either of {self._labels}"
            raise HTTPException(422, cause) from None
        current = self._display.has_estimate and str(self._display.number)
        if request.query_params.get("number", current) != current:
            raise HTTPException(409, "that estimate has gone, so nothing was corrected or counted")
        if not self._kiosk.counts_only:
            self._display.correct(fields)
            self.views.refresh()
            self._broadcast.send(fields, "correction")
        await asyncio.to_thread(self._kiosk.correct, **dict.fromkeys(fields, True))
        return Response(status_code=204)

    def _opt_out(self, request: Request) -> Response:
        """A visitor stops the listening for five minutes. The open visit is not counted."""
        text = request.query_params.get("seconds", str(OPT_OUT_SECONDS))
        if not re.fullmatch(r"[1-9]\d{,5}", text, re.ASCII):
            raise HTTPException(422, "seconds must be a whole number over 0")
        self._kiosk.opt_out(max(min(int(text), OPT_OUT_SECONDS), self._kiosk.opt_out_seconds))
        return JSONResponse(self._status())

    def _action(self, path: str, act: Callable[[], None], summary: str) -> Operation:
        def endpoint(_: Request) -> Response:
            act()
            return JSONResponse(self._status())

        endpoint.__doc__ = summary
        return Operation("POST", path, endpoint, {200: ("The status afterwards", Status)})

    async def _health(self, _: Request) -> Response:
        """The microphone's state, and any warnings."""
        kiosk = self._kiosk
        is_sick, is_out = (state := kiosk.state) in _SICK, bool(kiosk.opt_out_seconds)
        health = Health(
            "error" if is_sick else "ok", state, kiosk.is_paused, is_out, kiosk.warnings
        )
        return JSONResponse(vars(health), 503 if is_sick else 200)

    def _metrics(self, _: Request) -> Response:
        """Prometheus metrics. The only counts in them are noised."""
        metrics = Metrics(
            self._kiosk, len(self._broadcast) + len(self.views), self._uploads.running
        )
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
