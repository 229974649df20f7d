import math
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media import RATE
from opendp.measurements import make_laplace
from virtual_microphone import wait_until

from voicenet_edge import DataError, UsageError
from voicenet_edge.kiosk import Counts, Kiosk, noise
from voicenet_edge.kiosk.counts import SENSITIVITY
from voicenet_edge.live import watchdog
from voicenet_edge.samples import WOMAN

STORED = Path(__file__).parent / "stored" / "counts-1.sqlite"


class Clock:
    def __init__(self):
        self.hours = 500_000.5

    def __call__(self):
        return 3600 * self.hours


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="module")
def event(net, woman):
    with net.stream(RATE) as stream:
        final = (stream.feed(woman) + stream.flush())[-1]
    return replace(final, age=replace(final.age, label=None))


def test_only_closed_hours_are_published_and_empty_ones_too(net, event, clock):
    counts = Counts(net.bundle, epsilon=math.inf, clock=clock)
    counts.add(event)
    counts.add(replace(event, event="partial"))
    counts.add_feedback("corrected_age")
    assert counts.published() == []
    clock.hours += 3
    first, *empty = counts.published()
    assert first.start.isoformat() == "2027-01-15T08:00:00+00:00"
    assert first.gender == {"female": 1, "male": 0, "unsure": 0}
    assert (first.age["unsure"], first.feedback["corrected_age"]) == (1, 1)
    assert [sum(hour.gender.values()) for hour in empty] == [0, 0]
    total = sum(sum(group.values()) for group in (first.gender, first.age, first.feedback))
    assert total == SENSITIVITY


def test_noise_is_on_by_default_at_the_stated_epsilon_and_drawn_once(
    net, clock, tmp_path, monkeypatch
):
    made = []
    monkeypatch.setattr(
        noise, "make_laplace", lambda *a, **k: made.append(make_laplace(*a, **k)) or made[-1]
    )
    with Counts(net.bundle, tmp_path / "counts", clock=clock) as counts:
        clock.hours += 500
        hours = counts.published()
        assert counts.published() == hours
    assert made[0].map(SENSITIVITY) == pytest.approx(counts.epsilon) == 1
    draws = [n for hour in hours for n in (*hour.gender.values(), *hour.age.values())]
    assert np.std(draws) == pytest.approx(counts.deviation, rel=0.15)  # over 8 standard errors
    with Counts(net.bundle, tmp_path / "counts", epsilon=math.inf, clock=clock) as reopened:
        assert reopened.published() == hours


def test_a_clock_set_back_loses_nothing(net, event, clock):
    counts = Counts(net.bundle, epsilon=math.inf, clock=clock)
    for step in (1, -1, 2):
        counts.add(event)
        clock.hours += step
    assert [hour.gender["female"] for hour in counts.published()] == [2, 1]
    assert [counts.published(last=n) for n in (1, 2)] == [counts.published()[n:] for n in (1, 0)]


def test_a_failed_write_does_not_show_which_labels_were_heard(net, event, clock, tmp_path):
    full = "CREATE TRIGGER full BEFORE UPDATE ON open BEGIN SELECT RAISE(ABORT, 'full'); END"
    with (
        Counts(net.bundle, tmp_path / "counts", clock=clock) as counts,
        closing(sqlite3.connect(tmp_path / "counts")) as database,
    ):
        database.execute(full)
        clock.hours += 1
        with pytest.raises(DataError, match="full"):
            counts.add(event)
        database.execute("DROP TRIGGER full")
        counts.add(event)
        clock.hours += 1
        assert set(counts.published()[-1].gender) == {"female", "male", "unsure"}


def test_hours_expire_and_a_file_remembers_its_expiry(net, clock, tmp_path):
    with Counts(net.bundle, tmp_path / "counts", expiry_days=200, clock=clock):
        pass
    for days, left in ((150, 1), (51, 1), (201, 0)):
        clock.hours += 24 * days
        with Counts(net.bundle, tmp_path / "counts", clock=clock) as counts:
            assert len(counts.published()) == left
    assert (tmp_path / "counts").stat().st_mode & 0o077 == 0


def test_no_count_is_lost_to_a_kill(net, clock, tmp_path):
    program = f"""
from voicenet_edge import VoiceNet
from voicenet_edge.kiosk import Counts
counts = Counts(VoiceNet().bundle, {str(tmp_path / "counts")!r}, clock=lambda: {clock()})
while True:
    counts.add_feedback("opted_out")
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as child:
        taken = len(child.stdout.read(40))
        child.send_signal(signal.SIGKILL)
        taken += len(child.stdout.read())
    clock.hours += 1
    with Counts(net.bundle, tmp_path / "counts", epsilon=math.inf, clock=clock) as counts:
        assert counts.published()[0].feedback["opted_out"] - taken in (0, 1)


def test_a_stored_file_of_format_1_opens_whole(net, clock, tmp_path):
    clock.hours += 2
    with Counts(net.bundle, shutil.copy(STORED, tmp_path), epsilon=math.inf, clock=clock) as counts:
        closed, was_open = counts.published()
    assert (closed.gender["female"], was_open.feedback["opted_out"]) == (3, 2)
    assert counts.expiry_days == 365


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "newer release"),
        ("PRAGMA application_id = 7", "another"),
        ("", "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(net, tmp_path, statement, cause):
    file = Path(shutil.copy(STORED, tmp_path))
    if statement:
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    else:
        file.write_text("hour,count\n" * 100)
    before = file.read_bytes()
    with pytest.raises(DataError, match=cause):
        Counts(net.bundle, file)
    assert file.read_bytes() == before


def test_a_counts_only_kiosk_hands_out_nothing(net):
    with pytest.raises(UsageError, match="counts-only"):
        Kiosk(net, counts_only=True).subscribe(print)


def test_a_noise_gate_shows_no_utterance_in_the_state_or_the_log(
    net, microphone, woman, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(watchdog, "MUTED_SECONDS", 0.3)
    soundfile.write(tmp_path / "word.wav", woman[: RATE // 2], RATE)
    with Kiosk(net, counts_only=True).start() as private, Kiosk(net).start() as usual:
        for _ in range(2):
            wait_until(lambda: usual.state == "muted" and len(caplog.records) >= 2)
            assert private.state == "listening"
            microphone.play(tmp_path / "word.wav")
            wait_until(lambda: usual.state == "listening")
    assert ["is it muted?" in line for line in caplog.messages] == [True, True]  # one a kiosk


def test_corrections_count_once_and_an_opt_out_drops_the_open_utterance(
    net, microphone, clock, hiss, woman, tmp_path
):
    counts, events = Counts(net.bundle, epsilon=math.inf, clock=clock), []
    soundfile.write(tmp_path / "short.wav", woman[: 3 * RATE // 2], RATE)
    microphone.play(hiss)
    with Kiosk(net, counts).start() as kiosk:
        kiosk.subscribe(events.append)
        kiosk.correct(age=True)  # of nothing
        microphone.play(tmp_path / "short.wav")
        wait_until(lambda: events and events[-1].event == "final")
        kiosk.correct(age=True)
        kiosk.correct(gender=True)
        microphone.play(WOMAN)
        wait_until(lambda: events[-1].event == "partial")
        kiosk.opt_out(seconds=1.5)
        kiosk.resume()
        assert kiosk.state == "opted_out"
        kiosk.pause()
        wait_until(lambda: kiosk.state == "paused")
    clock.hours += 1
    (hour,) = counts.published()
    assert sum(hour.gender.values()) == sum(event.event == "final" for event in events) == 1
    assert {kind: n for kind, n in hour.feedback.items() if n} == {
        "corrected_age": 1,
        "opted_out": 1,
    }
