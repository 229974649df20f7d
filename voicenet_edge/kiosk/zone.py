"""The site's time zone, in which hours and days begin."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from voicenet_edge.errors import UsageError

HOUR, DAY = SPANS = "hour", "day"
QUARTER_SECONDS = 900  # every zone's hours begin on a quarter of an hour of UTC


class Zone:
    """Without a name it is the system's own."""

    def __init__(self, name: str | None = None) -> None:
        try:
            self._zone = ZoneInfo(name) if name else None
        except LookupError, ValueError, OSError:
            raise UsageError(f'there is no time zone "{name}"; write one like Asia/Tokyo') from None
        self.name = name

    def local(self, seconds: float) -> datetime:
        """With a fixed offset: Python takes a zone's repeated hour as equal to the first."""
        moment = datetime.fromtimestamp(seconds, UTC).astimezone(self._zone)
        return datetime.fromisoformat(moment.isoformat())

    def midnight(self, day: date) -> int:
        return round(datetime.combine(day, time(), self._zone).timestamp())

    def bounds(self, span: str, seconds: float) -> tuple[int, int]:
        """When the hour or the day begins and ends. A day can have 23 or 25 hours."""
        moment = self.local(seconds)
        if span == DAY:
            return self.midnight(moment.date()), self.midnight(moment.date() + timedelta(1))
        start = round(moment.replace(minute=0, second=0, microsecond=0).timestamp())
        return start, start + 3600
