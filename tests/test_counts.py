import json
import math
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from counting import Clock, exact, noised, visit

from voicenet_edge import DataError, UsageError
from voicenet_edge.kiosk import Counts, noise, store

STORED = Path(__file__).parent / "stored"
YEAR = 365 * 86400


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "counts"


def totals(counts, span="hour"):
    return [period.total for period in counts.published(span=span)]


def test_only_closed_periods_are_published_and_empty_ones_too(net, clock):
    counts = exact(net, clock)
    for kind in ("partial", "final", "final", "visit"):
        counts.add(visit(event=kind))
    counts.add_feedback("corrected_age")
    assert counts.published() == []
    clock.run(hours=3)
    first = counts.published()[0]
    assert (first.start.isoformat(), first.unit) == ("2027-01-15T08:00:00+00:00", "visit")
    assert first.gender == {"female": 1, "male": 0, "unsure": 0}
    assert (first.age["unsure"], first.feedback["corrected_age"]) == (1, 1)
    assert (totals(counts), totals(counts, "day")) == ([1, 0, 0], [])
    for _ in range(199):
        counts.add(visit("male"))
    clock.run(hours=12)
    (day,) = counts.published(span="day")
    assert (day.start.isoformat(), day.total) == ("2027-01-15T00:00:00+01:00", 200)
    assert (day.age["adult"], day.age["senior"], day.minutes) == (118, 30, 14.5 * 60)


def test_an_utterance_counted_by_itself_is_not_called_a_visit(net, clock):
    counts = exact(net, clock)
    counts.add(visit(event="final", number=None))
    clock.run(hours=1)
    assert [(hour.unit, hour.total) for hour in counts.published()] == [("utterance", 1)]


@pytest.mark.parametrize(
    ("zone", "date", "hours"),
    [("Europe/Madrid", "2027-03-28", 23), ("Europe/Madrid", "2027-10-31", 25),
     ("America/Santiago", "2027-04-03", 25), ("Asia/Kathmandu", "2027-03-28", 24)],
)  # fmt: skip
def test_a_day_is_the_sites_own(net, zone, date, hours):
    counts = exact(net, clock := Clock(date, zone), timezone=zone)
    for _ in range(hours):
        counts.add(visit())
        clock.run(hours=1)
    assert (totals(counts), totals(counts, "day")) == ([1] * hours, [hours])
    with pytest.raises(UsageError, match="time zone"):
        exact(net, clock, timezone="Madrid")


def stored_counts(file):
    with closing(sqlite3.connect(file)) as database:
        rows = database.execute("SELECT span, counts FROM periods").fetchall()
    return {(span, g): table for span, text in rows for g, table in json.loads(text).items()}


def test_a_visit_costs_epsilon_and_the_file_holds_no_exact_count(net, clock, file):
    with noised(net, clock, file) as counts:
        before = stored_counts(file)
        counts.add(visit())
        counts.add_feedback("corrected_both")
    spent = 0
    for key, table in stored_counts(file).items():
        moved = sum(abs(count - before[key][label]) for label, count in table.items())
        spent += noise.mechanism(noise.SHARES[key], noise.parts(*key)).map(moved)
    assert spent == pytest.approx(1)
    assert sum(bool(n) for table in before.values() for n in table.values()) > 12  # of 23


def test_a_day_of_200_is_known_as_well_as_stated(net):
    counts, days = noised(net, clock := Clock("2027-01-01T12:00"), expiry_days=999), 400
    for _ in range(days):
        for gender in ["female"] * 90 + ["male"] * 90 + [None] * 20:
            counts.add(visit(gender), wait=False)
        clock.run(hours=24)
    published = counts.published(span="day")
    stated = published[0].deviations["total"]
    assert stated < 0.04 * 200
    # The noise cannot be seeded. These margins are over five standard errors.
    assert np.std([day.total - 200 for day in published]) == pytest.approx(stated, rel=0.25)
    shares = [
        day.gender["female"] / (day.gender["female"] + day.gender["male"]) for day in published
    ]
    assert np.sqrt(np.mean(np.square(np.subtract(shares, 0.5)))) < 0.025
    hourly = [hour.gender["male"] for hour in counts.published() if hour.start.hour == 2]
    assert np.std(hourly) == pytest.approx(counts.deviation, rel=0.3)


def test_each_period_keeps_its_own_epsilon_over_restarts(net, clock, file):
    for _ in range(30):
        noised(net, clock, file).close()
    clock.run(hours=1)
    with exact(net, clock, file) as counts:
        counts.add(visit())
        clock.run(hours=24)
        hours, (day,) = counts.published(), counts.published(span="day")
    assert [(hour.epsilon, round(hour.deviations["gender"], 1)) for hour in hours[:2]] == [
        (1, 3.9),
        (math.inf, 0),
    ]
    assert round(day.deviations["gender"], 1) == 4.7
    with noised(net, clock, file) as reopened:
        assert reopened.published() == hours


@pytest.mark.parametrize("error", [YEAR, -YEAR, 2 * 3600, -1.8e9, 1e15])
def test_a_clock_that_is_wrong_for_a_while_changes_nothing(net, clock, error):
    counts = exact(net, clock, expiry_days=3)
    clock.run(hours=48)
    before = counts.published()
    clock.error = error
    counts.add(visit())
    assert (counts.published(), counts.is_dated) == (before, False)
    clock.run(hours=0.25)
    clock.error = 0
    clock.run(hours=1)
    assert (totals(counts), counts.is_dated) == ([0] * 48 + [1], True)


def test_a_boot_in_1970_puts_its_visits_in_their_true_hours(net, clock, file):
    exact(net, clock, file).close()
    clock.run(hours=2)
    clock.boot()
    clock.error = -clock.true
    with exact(net, clock, file) as counts:
        for _ in range(3):
            counts.add(visit())
            clock.run(hours=1)
        clock.error = 0
        assert [(hour.start.hour, hour.total) for hour in counts.published()] == [
            (8, 0), (10, 1), (11, 1), (12, 1)
        ]  # fmt: skip


def test_hours_under_a_wrong_date_neither_expire_anything_nor_stay_the_latest(net, clock):
    counts = exact(net, clock)
    for error, hours in ((0, 30), (YEAR, 6), (0, 40)):
        clock.error = error
        for _ in range(hours):
            counts.add(visit())
            clock.run(hours=1)
    assert sum(totals(counts)) >= 75  # the wrong date's last hour is still open
    assert clock.true - counts.published(last=1)[0].end.timestamp() == 1800


def test_periods_expire_and_a_file_remembers_its_expiry(net, clock, file):
    exact(net, clock, file, expiry_days=2).close()
    with exact(net, clock, file) as counts:
        clock.run(hours=24 * 10)
        assert (len(totals(counts)), counts.expiry_days) == (24 * 3, 2)
    assert file.stat().st_mode & 0o077 == 0


def test_no_count_is_lost_to_a_kill(net, clock, file):
    program = f"""
from voicenet_edge import VoiceNet
from voicenet_edge.kiosk import Counts
counts = Counts(VoiceNet().bundle, {str(file)!r}, epsilon=1e999, clock=lambda: {clock.true})
while True:
    counts.add_feedback("opted_out")
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as child:
        taken = len(child.stdout.read(40))
        child.send_signal(signal.SIGKILL)
        taken += len(child.stdout.read())
    clock.run(hours=1)
    with exact(net, clock, file) as counts:
        assert counts.published()[0].feedback["opted_out"] - taken in (0, 1)


class Disk:
    """Makes SQLite's own errors, on each connection that the store opens."""

    def __init__(self, monkeypatch):
        self.fault, self.connections, connect = None, [], sqlite3.connect

        def connected(*args, **options):
            self.connections[:] = [database := connect(*args, **options)]
            database.execute("PRAGMA synchronous = OFF")
            self._apply(database)
            return database

        monkeypatch.setattr(store.sqlite3, "connect", connected)
        self.connect = connect

    def set(self, fault):
        self.fault = fault
        for database in self.connections:
            try:
                self._apply(database)
            except sqlite3.ProgrammingError:
                continue  # the store has closed it

    def _apply(self, database):
        database.execute(f"PRAGMA query_only = {self.fault == 'read-only'}")
        database.execute(f"PRAGMA max_page_count = {1 if self.fault == 'full' else 1 << 30}")


def test_a_read_only_file_opens_with_its_history_and_a_fault(net, clock, file, monkeypatch):
    disk = Disk(monkeypatch)
    with exact(net, clock, file) as counts:
        clock.run(hours=2)
    disk.set("read-only")
    counts = exact(net, clock, file)
    counts.add(visit())
    assert (totals(counts), "readonly" in counts.fault) == ([0, 0], True)
    with pytest.raises(DataError, match="latest counts are lost"):
        counts.close()


def test_a_simulated_year_of_faults_loses_no_visit_and_noises_no_period_twice(
    net, file, monkeypatch
):
    """Each draw of noise is a million, so that the figures show the visits and the draws apart."""
    monkeypatch.setattr(noise, "mechanism", lambda *_: lambda zeros: [10**6] * len(zeros))
    rng, clock, disk = np.random.default_rng(0), Clock(), Disk(monkeypatch)
    counts, counted, seen, happened = noised(net, clock, file, expiry_days=9999), 0, {}, Counter()

    def carry_on(steps, hours):
        nonlocal counted
        for _ in range(steps):
            for _ in range(number := rng.integers(4)):
                counts.add(visit(), wait=False)
            counts.roll()
            counted += number
            happened[counts.fault and counts.fault.split(": ")[-1]] += 1
            clock.run(hours)

    end = clock.true + YEAR
    while clock.true < end:
        fault = rng.choice(["jump", "kill", "1970", "lock", "full", "read-only"])
        if fault == "jump":
            clock.error = rng.choice([-1, 1]) * rng.choice([1800, 9000, 3 * 86400, YEAR])
            carry_on(rng.integers(1, 6), rng.choice([0.001, 0.7]))
        elif fault == "lock":
            counts._store.patience_seconds = 0
            with closing(disk.connect(file)) as other:
                other.execute("BEGIN")
                other.execute("SELECT * FROM settings").fetchall()
                carry_on(3, 0.7)
        elif fault in ("full", "read-only"):
            disk.set(fault)
            carry_on(4, 4)
            disk.set(None)
        else:
            for _ in range(rng.integers(1, 3)):
                counts._store.close()  # and no last write
                clock.run(rng.choice([0.01, 9]))
                clock.boot()
                clock.error = -clock.true if fault == "1970" else 0
                counts = noised(net, clock, file)
                carry_on(2, 0.7)
        clock.error = 0
        carry_on(12, 9)
        for period in counts.published(last=150) + counts.published(last=9, span="day"):
            assert seen.setdefault((period.start, period.end), period) == period
    assert min(happened[text] for text in happened) > 9 and len(happened) == 4
    clock.error = 3 * YEAR  # past whatever the jumps left open
    for _ in range(3):
        counts.roll()
        clock.run(hours=1)
    for span in ("hour", "day"):
        women = np.array([period.gender["female"] for period in counts.published(span=span)])
        assert (set(women // 10**6), sum(women % 10**6)) == ({1}, counted)


def test_a_stored_file_of_format_1_migrates_whole(net, clock, tmp_path):
    file = shutil.copy(STORED / "counts-1.sqlite", tmp_path)
    with closing(sqlite3.connect(file)) as database:
        stored = json.loads(database.execute("SELECT counts FROM closed").fetchone()[0])
    clock.run(hours=1)  # into the hour that it left open
    with exact(net, clock, file) as counts:
        counts.add(visit())
        clock.run(hours=1)
    with noised(net, clock, file) as counts:
        closed, was_open, new = counts.published()
    assert stored == {f"{g}/{k}": n for g in noise.GROUPS for k, n in getattr(closed, g).items()}
    assert (closed.unit, was_open.unit, new.unit) == ("utterance", "utterance", "visit")
    assert (was_open.feedback["opted_out"], new.total, counts.expiry_days) == (2, 1, 365)


def test_a_stored_file_of_format_2_opens_whole(net, clock, tmp_path):
    clock.run(hours=40)
    with exact(net, clock, shutil.copy(STORED / "counts-2.sqlite", tmp_path)) as counts:
        clock.run(hours=24)
        assert [total for total in totals(counts) if total] == [3, 2, 1]
        assert (totals(counts, "day"), counts.expiry_days) == ([3, 2, 1], 365)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 3", "newer release"),
        ("PRAGMA application_id = 7", "another"),
        ("", "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(net, tmp_path, statement, cause):
    file = Path(shutil.copy(STORED / "counts-1.sqlite", tmp_path))
    if statement:
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    else:
        file.write_text("hour,count\n" * 100)
    before = file.read_bytes()
    with pytest.raises(DataError, match=cause):
        Counts(net.bundle, file)
    assert file.read_bytes() == before
    with pytest.raises(DataError, match="No such file"):
        Counts(net.bundle, tmp_path / "absent" / "counts")
