"""Real sound through PulseAudio, ALSA and PortAudio."""

import asyncio
import os
import signal
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import soundfile
from media import RATE, VOICENET, json_lines, voicenet, with_model
from virtual_microphone import wait_until

from voicenet_edge import MicrophoneError, microphones
from voicenet_edge.live import capture, event_queue, watchdog
from voicenet_edge.samples import MAN, WOMAN


def first_label(listener):
    return next(event.gender.label for event in listener if event.gender.label)


def capture_processes():
    children = [child for child in psutil.Process().children() if child.status() != "zombie"]
    return [child for child in children if "voicenet_edge.live.capture" in child.cmdline()]


def test_a_played_voice_is_heard_at_the_devices_own_format(net, microphone):
    with net.listen(seconds=3.5) as listener:
        microphone.play(WOMAN)
        events = list(listener)
    assert (listener.device.sample_rate, listener.device.channels) in ((44100, 2), (48000, 2))
    assert (events[0].event, events[-1].event) == ("partial", "final")
    assert events[-1].gender.label == "female"
    assert events[-1].at <= 3.6
    assert listener.state == "closed"


def test_async_for_and_a_cancelled_wait(net, microphone):
    async def main():
        async with net.listen(seconds=15) as listener:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(listener), 0.2)
            microphone.play(MAN)
            async for event in listener:
                if event.gender.label:
                    return event.gender.label
        return None

    assert asyncio.run(main()) == "male"


def test_leaving_the_loop_releases_the_microphone(net, microphone):
    microphone.play(WOMAN)
    for _ in net.listen(seconds=15):
        assert capture_processes()
        break
    else:
        pytest.fail("no event")
    assert not capture_processes()


def test_choosing_by_number_or_name(net, microphone):
    back = next(device for device in microphones() if device.name == "kiosk_back")
    for wanted in (back.index, str(back.index), "BACK"):
        with net.listen(wanted) as listener:
            assert listener.device == back
    with pytest.raises(MicrophoneError, match=r"several.*kiosk_front.*kiosk_back"):
        net.listen("kiosk")
    with pytest.raises(MicrophoneError, match=r'no microphone matches "USB"; found: .*kiosk'):
        net.listen("USB")


def test_an_unplug_ends_the_utterance_and_a_replug_recovers(net, microphone):
    states = []
    with net.listen(seconds=40, on_state=states.append) as listener:
        microphone.play(WOMAN)
        assert first_label(listener) == "female"
        microphone.unplug()
        before = next(event for event in listener if event.event == "final")
        wait_until(lambda: listener.state == "lost")
        time.sleep(1)
        microphone.plug_in()
        wait_until(lambda: listener.state != "lost")
        microphone.play(MAN)
        assert next(listener).start > before.end + 1
        assert first_label(listener) == "male"
    assert states[:2] == ["lost", "listening"]


def test_a_stall_is_noticed_and_closing_has_a_deadline(net, microphone):
    with net.listen() as listener:
        microphone.stall(True)
        wait_until(lambda: listener.state == "lost")
        microphone.stall(False)
        wait_until(lambda: listener.state != "lost")
        microphone.stall(True)
    assert (listener.state, capture_processes()) == ("closed", [])


def test_muting_is_reported_and_retried(net, microphone, hiss, monkeypatch, caplog):
    monkeypatch.setattr(watchdog, "MUTED_SECONDS", 0.5)
    monkeypatch.setattr(watchdog, "_FIRST_SILENT_SECONDS", 1)
    microphone.play(hiss)
    with net.listen() as listener:
        wait_until(lambda: listener.level_db > -80)
        (first,) = capture_processes()
        microphone.mute(True)
        wait_until(lambda: listener.state == "muted")
        wait_until(lambda: not first.is_running())
        microphone.mute(False)
        wait_until(lambda: listener.state == "listening")
    assert "muted" in caplog.text


def test_a_paused_listener_does_not_hear_the_kiosk(net, microphone, woman, tmp_path):
    soundfile.write(tmp_path / "prompt.wav", woman[: 2 * RATE], RATE)
    with net.listen(seconds=20) as listener:
        listener.pause()
        microphone.play(tmp_path / "prompt.wav").wait()
        assert listener.state == "paused"
        listener.resume()
        microphone.play(MAN)
        assert next(listener).start > 1.8
        assert first_label(listener) == "male"


def test_a_slow_consumer_costs_counted_drops_and_keeps_the_final(net, microphone, monkeypatch):
    monkeypatch.setattr(event_queue, "CAPACITY", 2)
    with net.listen(seconds=4) as listener:
        microphone.play(WOMAN)
        wait_until(lambda: listener.state == "closed")
        events = list(listener)
    assert (len(events), events[-1].event) == (2, "final")
    assert listener.dropped >= 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_with_the_last_event(microphone, number):
    command = [*VOICENET, *with_model("listen", "--format", "jsonl", "--seconds", "20")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert "listening to" in process.stderr.readline()
        microphone.play(WOMAN)
        assert "partial" in process.stdout.readline()
        os.killpg(process.pid, number)  # as a terminal or systemd does
        events, errors = json_lines(process.stdout.read()), process.stderr.read()
    assert (process.returncode, events[-1]["event"]) == (0, "final")
    assert "Traceback" not in errors


def test_a_missing_portaudio_gives_the_install_command(tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = voicenet("listen", env=environment)
    assert (done.returncode, "apt install libportaudio2" in done.stderr) == (1, True)
    assert voicenet("classify", WOMAN, env=environment).returncode == 0


@pytest.mark.parametrize(
    ("gain", "status", "words"),
    [(1, 0, "heard: female"), (0, 1, "unmute"), (30, 1, "lower the"), (0.002, 1, "raise the")],
)
def test_doctor_names_the_fix(microphone, woman, tmp_path, gain, status, words):
    speech = np.tile(woman[RATE // 2 : RATE * 3 // 2], 20)
    soundfile.write(tmp_path / "take.wav", np.clip(gain * speech, -1, 1), RATE)
    microphone.play(tmp_path / "take.wav")
    done = voicenet("doctor", "--seconds", 1.5)
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout
    assert "kiosk_front" in done.stdout
    assert "the model runs" in done.stdout
    if not status:
        suggested = int(done.stdout.split("min_level_db = ")[1])
        assert suggested == pytest.approx(20 * np.log10(gain * speech.std()) - 6, abs=2)


def test_one_channel_of_a_microphone(net, microphone, woman, man, tmp_path):
    soundfile.write(tmp_path / "two.wav", np.c_[3 * woman / 4, man[: len(woman)] / 4], 16000)
    with net.listen(channel=2, seconds=6) as listener:
        microphone.play(tmp_path / "two.wav")
        assert first_label(listener) == "male"
    with pytest.raises(MicrophoneError, match="no channel 9"):
        net.listen(channel=9)
    assert not capture_processes()


def listed(*names):
    return [{"index": n, "name": name, "system": system} for n, (name, system) in enumerate(names)]


def test_windows_lists_one_microphone_under_several_names():
    name = "Microphone (USB PnP Sound Device)"
    assert capture.choose(listed((name[:31], 0), (name, 1), (name, 2)), "USB")["index"] == 0
    with pytest.raises(MicrophoneError, match="several"):
        capture.choose(listed((name[:31], 0), (name.replace("(", "(2- ")[:31], 0)), "USB")
    entry = {"name": name, "default_samplerate": 48000, "max_input_channels": 1}
    windows = SimpleNamespace(
        query_devices=lambda: [{**entry, "index": n, "hostapi": n} for n in range(2)],
        query_hostapis=lambda n: {"name": ["Windows WDM-KS", "MME"][n]},
        default=SimpleNamespace(device=[1, 1]),
    )
    assert [device["index"] for device in capture._inputs(windows)] == [1]


def test_of_two_microphones_of_one_model_the_same_one_is_found_again():
    def cards(*numbers):
        return listed(*((f"USB Audio: - (hw:{n},0)", 0) for n in numbers))

    both = cards(1, 2)
    known = capture.identity(both, both[1])
    for now, card in (((1, 2), 2), ((2,), 2), ((3, 1), 3)):
        assert f"hw:{card}" in capture.find_again(cards(*now), known)["name"]
    with pytest.raises(MicrophoneError, match="not plugged in"):
        capture.find_again(cards(1), known)
    twins = listed(("USB Audio", 0), ("USB Audio", 0))
    assert capture.find_again(twins, capture.identity(twins, twins[1])) is twins[1]
