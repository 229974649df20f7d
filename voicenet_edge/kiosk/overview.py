"""What an operator asks of the published counts. It draws on nothing else, so it costs no privacy.

A value that noise alone could explain is None.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from voicenet_edge.kiosk.counts import Counts
from voicenet_edge.kiosk.periods import VISIT, Period, is_beyond_noise, noise_limit, summed
from voicenet_edge.kiosk.zone import DAY
from voicenet_edge.labels import GENDERS

BUSY_WEEKS = 8
_WHOLE_SHARE = 0.95  # of a period's minutes
_COMPARABLE_SHARE = 0.9  # of the longer time listened
_BLOCK_HOURS = 3  # a single hour of a usual day is lost in its noise


@dataclass(frozen=True)
class Figure:
    """`limit` is the most that noise alone explains."""

    value: float | None
    deviation: float
    limit: float


@dataclass(frozen=True)
class Summary:
    """`women` is a share of the visits that have a gender label, and `ages` are shares of all."""

    first: str
    last: str
    unit: str
    epsilons: Sequence[float | None]  # null where there is no noise
    hours_listened: float | None
    hours: float
    is_part: bool
    total: Figure
    women: Figure | None
    genders: Mapping[str, Figure]
    ages: Mapping[str, Figure]
    feedback: Mapping[str, Figure]


@dataclass(frozen=True)
class Bar:
    name: str  # a date, or a stretch of hours
    total: Figure
    unit: str
    is_part: bool


@dataclass(frozen=True)
class Overview:
    """`changes` is empty where the two periods cannot be compared."""

    timezone: str
    today: str | None
    first: str
    chosen: Summary | None
    before: Summary | None
    changes: Mapping[str, Figure]
    bars: Sequence[Bar]
    busy: Sequence[Sequence[float | None]]  # the mean for each weekday, from Monday, and each hour
    history: Sequence[Bar]


def overview(counts: Counts, days: int, within: date | None = None) -> Overview:
    """For the day, or the week from Monday, that holds `within`: by default the last whole one."""
    site, now = _Site(counts), counts.now
    today = None if now is None else counts.zone.local(now).date()
    dates = sorted(day for day in site.days if not today or day <= today)

    def start_of(day: date) -> date:
        return day - timedelta(day.weekday() * (days > 1))

    if not within:
        ended = [day for day in dates if not today or day < start_of(today)]
        within = (ended or dates or [today or date.today()])[-1]
    first = start_of(within)
    chosen, before = site.summary(first, days), site.summary(first - timedelta(days), days)
    week = [site.bar(day) for day in _dates(first, days) if day in site.days]
    return Overview(
        timezone=counts.zone.name or counts.zone.local(now or 0).strftime("%Z"),
        today=today.isoformat() if today else None,
        first=first.isoformat(),
        chosen=chosen,
        before=before,
        changes=_changes(chosen, before) if chosen and before else {},
        bars=site.blocks(first) if days == 1 else week,
        busy=site.busy(first + timedelta(days)),
        history=[site.bar(day) for day in dates],
    )


class _Site:
    """The published periods, by the dates of the site's own zone."""

    def __init__(self, counts: Counts) -> None:
        self._zone = counts.zone
        self._hours: dict[date, list[tuple[int, Period]]] = defaultdict(list)
        for hour in counts.published():
            start = self._zone.local(hour.start.timestamp())
            self._hours[start.date()].append((start.hour, hour))
        closed = defaultdict(list)
        for day in counts.published(span=DAY):
            closed[(day.start + (day.end - day.start) / 2).date()].append(day)
        # Today, and the days of format 1, have only their hours.
        self.days = {day: [hour for _, hour in hours] for day, hours in self._hours.items()}
        self.days |= closed

    def summary(self, first: date, days: int) -> Summary | None:
        periods = [period for day in _dates(first, days) for period in self.days.get(day, ())]
        if not periods:
            return None
        whole, hours = summed(periods), self._length_hours(first, days)
        total = _figure(whole.total, whole.deviations["total"])
        women, men = (whole.gender.get(label, 0) for label in GENDERS)
        epsilons = sorted({period.epsilon for period in periods})
        has_ages = [day for day in periods if day.end - day.start > timedelta(hours=1)]
        return Summary(
            first=first.isoformat(),
            last=(first + timedelta(days - 1)).isoformat(),
            unit=whole.unit,
            epsilons=[None if epsilon == math.inf else epsilon for epsilon in epsilons],
            hours_listened=whole.minutes and round(whole.minutes / 60, 1),
            hours=hours,
            is_part=_is_part(periods, hours),
            total=total,
            women=_share(women, men, whole.deviations["gender"], 1),
            genders=_figures(whole, "gender"),
            ages=_ages(summed(has_ages)) if has_ages else {},
            feedback=_figures(whole, "feedback"),
        )

    def bar(self, day: date) -> Bar:
        return _bar(day.isoformat(), self.days[day], self._length_hours(day, 1))

    def blocks(self, day: date) -> list[Bar]:
        hours, blocks = self._hours.get(day, []), defaultdict(list)
        step = _BLOCK_HOURS if any(hour.deviations["total"] for _, hour in hours) else 1
        for number, hour in hours:
            blocks[number // step * step].append(hour)
        return [
            _bar(f"{start:02}:00\N{EN DASH}{start + step:02}:00", periods, len(periods))
            for start, periods in blocks.items()
        ]

    def busy(self, end: date) -> list[list[float | None]]:
        cells = defaultdict(list)
        for day in _dates(end - timedelta(weeks=BUSY_WEEKS), 7 * BUSY_WEEKS):
            for number, hour in self._hours.get(day, ()):
                if hour.minutes != 0:
                    cells[hour.unit, day.weekday(), number].append(hour)
        unit = max((key[0] for key in cells), key=VISIT.__eq__, default=VISIT)
        means: list[list[float | None]] = [[None] * 24 for _ in range(7)]
        for (own_unit, weekday, number), hours in cells.items():
            if own_unit == unit and (whole := summed(hours)).has_crowd:
                means[weekday][number] = round(whole.total / len(hours), 1)
        return means

    def _length_hours(self, first: date, days: int) -> float:
        return (self._zone.midnight(first + timedelta(days)) - self._zone.midnight(first)) / 3600


def _dates(first: date, days: int) -> list[date]:
    return [first + timedelta(number) for number in range(days)]


def _is_part(periods: Sequence[Period], hours: float) -> bool:
    minutes = sum(60 if period.minutes is None else period.minutes for period in periods)
    return minutes < _WHOLE_SHARE * 60 * hours


def _bar(name: str, periods: Sequence[Period], hours: float) -> Bar:
    whole = summed(periods)
    total = _figure(whole.total, whole.deviations["total"])
    return Bar(name, total, whole.unit, _is_part(periods, hours))


def _figure(value: float, deviation: float) -> Figure:
    shown = value if not deviation or is_beyond_noise(value, deviation) else None
    return Figure(shown, deviation, noise_limit(deviation))


def _figures(period: Period, group: str) -> dict[str, Figure]:
    deviation = period.deviations[group]
    return {label: _figure(count, deviation) for label, count in getattr(period, group).items()}


def _share(part: float, rest: float, deviation: float, others: int) -> Figure | None:
    """`rest` is the sum of so many `others`, and every count has the same noise."""
    if not is_beyond_noise(whole := part + rest, deviation * math.sqrt(others + 1)):
        return None
    share = min(max(part / whole, 0), 1)
    spread = deviation * math.hypot(1 - share, share * math.sqrt(others)) / whole
    return Figure(share, spread, noise_limit(deviation) / whole)


def _ages(days: Period) -> dict[str, Figure]:
    ages, whole = {}, sum(days.age.values())
    for label, count in days.age.items():
        if share := _share(count, whole - count, days.deviations["age"], len(days.age) - 1):
            is_shown = not share.deviation or (share.value or 0) > share.limit
            ages[label] = share if is_shown else Figure(None, share.deviation, share.limit)
    return ages


def _changes(chosen: Summary, before: Summary) -> dict[str, Figure]:
    if chosen.unit != before.unit:
        return {}
    pairs = {"women": (chosen.women, before.women)}
    shares = [(one.hours_listened or 0) / one.hours for one in (chosen, before)]
    if min(shares) >= _COMPARABLE_SHARE * max(shares) > 0 or not (chosen.is_part or before.is_part):
        pairs["total"] = (chosen.total, before.total)
    changes = {}
    for name, (now, then) in pairs.items():
        if now and then and now.value is not None and then.value is not None:
            change, deviation = now.value - then.value, math.hypot(now.deviation, then.deviation)
            is_shown = _figure(abs(change), deviation).value is not None
            changes[name] = Figure(change if is_shown else None, deviation, noise_limit(deviation))
    return changes
