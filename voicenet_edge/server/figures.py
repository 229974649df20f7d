"""The routes that give the published counts."""

import csv
import io
import math
from dataclasses import asdict
from datetime import date

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from voicenet_edge.kiosk import Counts, Period
from voicenet_edge.kiosk.noise import GROUPS
from voicenet_edge.kiosk.overview import Overview, overview
from voicenet_edge.kiosk.zone import DAY, HOUR
from voicenet_edge.server.messages import Stats
from voicenet_edge.server.openapi import Operation

_DAYS = {"day": 1, "week": 7}
_YEARS = range(1971, 9000)
_FIRST_COLUMNS = ("span", "start", "end", "unit", "epsilon", "minutes", "total")


class Figures:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    @property
    def operations(self) -> list[Operation]:
        return [
            Operation("GET", "/v1/stats", self._stats, {200: ("The periods, oldest first", Stats)}),
            Operation(
                "GET",
                "/v1/stats.csv",
                self._csv,
                {200: ("The days, then the hours", "text/csv")},
                {422: "Not a span"},
                query={"span": ("string", "day or hour, for those alone")},
            ),
            Operation(
                "GET",
                "/v1/overview",
                self._overview,
                {200: ("What the operator's page shows", Overview)},
                {422: "Not a span, or not a date"},
                query={
                    "span": ("string", "day or week"),
                    "date": ("string", "one within it, as in 2027-01-31"),
                },
            ),
        ]

    def _stats(self, _: Request) -> Response:
        """Noised counts of visits for each closed hour and day. They can be negative."""
        counts = self._counts
        epsilon = counts.epsilon if counts.epsilon < math.inf else None
        stats = Stats(counts.unit, epsilon, round(counts.deviation, 1), counts.expiry_days, [], [])
        periods = {
            f"{span}s": [period.to_dict() for period in counts.published(span=span)]
            for span in (HOUR, DAY)
        }
        return JSONResponse(vars(stats) | periods)

    def _csv(self, request: Request) -> Response:
        """The same counts, one period a row, with times in the site's zone."""
        wanted = request.query_params.get("span")
        if wanted not in (None, DAY, HOUR):
            raise HTTPException(422, "the span is day or hour")
        spans = [wanted] if wanted else [DAY, HOUR]
        rows = [self._row(span, one) for span in spans for one in self._counts.published(span=span)]
        columns = dict.fromkeys([*_FIRST_COLUMNS, *(name for row in rows for name in row)])
        writer = csv.DictWriter(text := io.StringIO(), list(columns))
        writer.writeheader()
        writer.writerows(rows)
        saving = {
            "Content-Disposition": f'attachment; filename="voicenet-{wanted or "count"}s.csv"'
        }
        return Response(text.getvalue(), headers=saving, media_type="text/csv")

    def _row(self, span: str, period: Period) -> dict[str, object]:
        start, end = (self._counts.zone.local(t.timestamp()) for t in (period.start, period.end))
        first = (span, start.isoformat(), end.isoformat(), period.unit, period.epsilon)
        return {
            **dict(zip(_FIRST_COLUMNS, (*first, period.minutes, period.total), strict=True)),
            **{f"{g}_{label}": n for g in GROUPS for label, n in getattr(period, g).items()},
            **{f"deviation_{name}": round(value, 1) for name, value in period.deviations.items()},
        }

    def _overview(self, request: Request) -> Response:
        """A day or a week against the one before. What noise alone could explain is null."""
        query = request.query_params
        try:
            days = _DAYS[query.get("span", "week")]
            within = date.fromisoformat(query["date"]) if query.get("date") else None
            if within and within.year not in _YEARS:
                raise ValueError
        except KeyError, ValueError:
            raise HTTPException(422, "write it as in ?span=week&date=2027-01-31") from None
        return JSONResponse(asdict(overview(self._counts, days, within)))
