import math
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest
import soundfile
from counting import Clock, exact, visit
from media import LOGIC_MODEL, RATE
from virtual_microphone import wait_until

from voicenet_edge import UsageError, VoiceNet
from voicenet_edge.drift import WINDOW_UTTERANCES
from voicenet_edge.kiosk import Counts, Kiosk, watch
from voicenet_edge.kiosk import kiosk as kiosk_module
from voicenet_edge.kiosk.watch import DAY_SECONDS, WINDOW_SECONDS, Watch
from voicenet_edge.live import watchdog
from voicenet_edge.live.meter import Acoustics
from voicenet_edge.samples import WOMAN


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def short(woman, tmp_path):
    soundfile.write(tmp_path / "short.wav", woman[: 3 * RATE // 2], RATE)
    return tmp_path / "short.wav"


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


@pytest.mark.parametrize(("visits", "unit"), [(True, "visit"), (False, "utterance")])
def test_corrections_count_once_and_an_opt_out_drops_what_is_open(
    net, microphone, clock, hiss, short, visits, unit
):
    counts, events = exact(net, clock), []
    microphone.play(hiss)
    with Kiosk(net, counts, visits=visits).start() as kiosk:
        kiosk.subscribe(events.append)
        kiosk.correct(age=True)  # of nothing
        microphone.play(short)
        wait_until(lambda: events and events[-1].event == "final")
        kiosk.correct(age=True)
        kiosk.correct(gender=True)
        kiosk.end_visit()
        microphone.play(WOMAN)
        wait_until(lambda: events[-1].event == "partial")
        kiosk.opt_out(seconds=1.5)
        kiosk.resume()
        assert kiosk.state == "opted_out"
        kiosk.pause()
        wait_until(lambda: kiosk.state == "paused")
    clock.run(hours=1)
    (hour,) = counts.published()
    assert (hour.total, hour.unit) == (1, unit)
    feedback = {kind: count for kind, count in hour.feedback.items() if count}
    assert feedback == {"corrected_age": 1, "opted_out": 1}


def test_a_locked_file_holds_up_no_event_and_loses_no_visit(
    net, microphone, clock, hiss, short, tmp_path
):
    file, events = tmp_path / "counts", []
    microphone.play(hiss)
    with exact(net, clock, file) as counts, Kiosk(net, counts, visits=True).start() as kiosk:
        kiosk.subscribe(events.append)
        with closing(sqlite3.connect(file, timeout=30)) as other:
            other.execute("BEGIN EXCLUSIVE")
            for number in (1, 2, 3):
                microphone.play(short)
                wait_until(lambda n=number: sum(e.event == "final" for e in events) == n)
                kiosk.end_visit()
                wait_until(lambda: events[-1].event == "visit")
            assert not kiosk.warnings  # it would have come with a visit
            clock.run(hours=0.02)
            wait_until(lambda: "locked" in kiosk.warnings.get("counts", ""))
        wait_until(lambda: not kiosk.warnings)
        clock.run(hours=1)
        assert counts.published()[0].total == 3


def test_a_correction_never_waits_for_the_disk(net, microphone, hiss, short, monkeypatch):
    counts, writers = Counts(net.bundle), set()
    microphone.play(hiss)
    with Kiosk(net, counts, counts_only=True).start() as kiosk:
        monkeypatch.setattr(counts, "roll", lambda: writers.add(threading.current_thread()))
        microphone.play(short).wait()
        time.sleep(0.5)
        kiosk.correct(age=True)
        kiosk.opt_out()
        wait_until(lambda: writers)
        assert threading.current_thread() not in writers


def test_a_counts_only_kiosk_warns_of_muting_and_of_a_lost_microphone(
    net, microphone, hiss, monkeypatch
):
    monkeypatch.setattr(watchdog, "MUTED_SECONDS", 0.3)
    monkeypatch.setattr(kiosk_module, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(watch, "WINDOW_SECONDS", 40)
    with Kiosk(net, counts_only=True).start() as kiosk:
        wait_until(lambda: "unmute it" in kiosk.warnings.get("muted", ""))
        microphone.play(hiss)
        wait_until(lambda: not kiosk.warnings)
        microphone.unplug()
        wait_until(lambda: "check its cable" in kiosk.warnings.get("microphone", ""))


def spell(watcher, *parts):
    """Each part is a number of seconds and their level. Gives every set of warnings seen."""
    seen = []
    for seconds, level_db in parts:
        for _ in range(seconds):
            watcher.tick("muted" if level_db == -120 else "listening", level_db)
            seen.append(set(watcher.warnings))
    return seen


@pytest.mark.parametrize(
    ("room_db", "voice_db", "warnings"),
    [(-68, -36, set()), (-98, -66, {"gain"}), (-120, -36, {"muted"})],
)
def test_deafness_is_told_alike_with_and_without_the_longest_visit(room_db, voice_db, warnings):
    net = VoiceNet(LOGIC_MODEL, min_level_db=-42)
    empty = spell(Watch(net, counts_only=True), (3 * WINDOW_SECONDS, room_db))
    assert empty[-1] == warnings
    for start in (10, 250, 400):
        parts = (start, room_db), (120, voice_db), (3 * WINDOW_SECONDS - 120 - start, room_db)
        assert spell(watcher := Watch(net, counts_only=True), *parts) == empty
    assert all("This clears" in text for text in watcher.warnings.values())
    assert spell(watcher, (2 * WINDOW_SECONDS, -68))[-1] == set()


def test_a_day_under_the_minimum_level_warns_until_a_voice_is_heard():
    watcher = Watch(VoiceNet(LOGIC_MODEL, min_level_db=-42), counts_only=False)
    assert spell(watcher, (DAY_SECONDS, -75))[-2:] == [set(), {"unheard"}]
    watcher.observe(visit(), Acoustics(-30, -15, 30, 0))
    assert not watcher.warnings


def test_counts_only_shows_drift_with_a_published_crowd_and_not_with_an_utterance(
    net, clock, caplog
):
    counts, watcher = exact(net, clock), Watch(net, counts_only=True)
    clock.run(hours=3)
    first, empty, later = counts.published()
    watcher.follow("hour", first)
    for _ in range(WINDOW_UTTERANCES):
        watcher.observe(visit(), Acoustics(-90, math.inf, math.inf, 0))
    watcher.follow("hour", empty)
    assert (watcher.warnings, caplog.messages) == ({}, [])
    watcher.follow("hour", replace(later, total=40))
    assert list(watcher.warnings) == ["level"]
