"""Simulated visits, and clocks that a test moves."""

import math
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from voicenet_edge.kiosk import Counts
from voicenet_edge.results import AgeEstimate, Estimate, Event

ZONE = "Europe/Madrid"
AGES = {"child": 0.0, "young": 0.255, "adult": 0.595, "senior": 0.15}


def visit(gender="female", ages=AGES, event="visit", number=1):
    return Event(
        status="ok",
        gender=Estimate(gender, 0.99, {"female": 0.99, "male": 0.01}),
        age=AgeEstimate(None, 0.595, ages),
        event=event,
        visit=number,
        start=0,
        end=1,
        at=1,
    )


class Clock:
    """`error` is how far the wall clock is wrong, in seconds."""

    def __init__(self, start="2027-01-15T09:30", zone=ZONE):
        self.true = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp()
        self.error = 0
        self.boot()

    def boot(self):
        self._booted = self.true - 30

    def run(self, hours):
        self.true += 3600 * hours

    @property
    def options(self):
        return {
            "clock": lambda: self.true + self.error,
            "steady_clock": lambda: self.true - self._booted,
        }


def noised(net, clock, file=None, **options):
    return Counts(net.bundle, file, **{"timezone": ZONE, **clock.options, **options})


def exact(net, clock, file=None, **options):
    return noised(net, clock, file, epsilon=math.inf, **options)


def museum(counts, clock, days, rng):
    """From a midnight: about 200 visits a day, and none on Mondays or at night."""
    end = datetime.fromtimestamp(clock.true, ZoneInfo(ZONE)).date() + timedelta(days)
    while (now := datetime.fromtimestamp(clock.true, ZoneInfo(ZONE))).date() < end:
        busy = {10: 14, 11: 26, 12: 34, 13: 24, 14: 16, 15: 22, 16: 30, 17: 24, 18: 10}
        for _ in range(
            rng.poisson(busy.get(now.hour, 0) * [0, 0.8, 0.9, 1, 1, 1.7, 1.5][now.weekday()])
        ):
            gender = rng.choice(["female", "male", None], p=[0.5, 0.38, 0.12])
            counts.add(visit(gender, {**AGES, "child": 0.1}), wait=False)
        clock.run(hours=1)
        counts.roll()


def midnight_before(days):
    return Clock(str(date.today() - timedelta(days)))
