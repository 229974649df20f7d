"""Whether the model and the microphone work on this device."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from voicenet_edge.audio.level import CLIPPED_SHARE, SILENT_DB, clipped_share, level_db
from voicenet_edge.errors import BundleError, MicrophoneError
from voicenet_edge.live.microphone import microphones
from voicenet_edge.live.watchdog import WatchedMicrophone
from voicenet_edge.net import VoiceNet
from voicenet_edge.privacy import keep_out_of_swap
from voicenet_edge.report.rows import table_line
from voicenet_edge.samples import SAMPLES

SWAPS = Path("/proc/swaps")
_QUIET_DB = -60
_VISITORS_MARGIN_DB = 6  # a quieter visitor still passes; someone a few steps away does not


def diagnose(net: VoiceNet, device: int | str | None, seconds: float) -> Iterator[str]:
    """Each thing that is in order. The first problem is raised, with its fix."""
    yield from _model(net)
    yield from _microphone(net, device, seconds)


def swap() -> tuple[bool, str]:
    """Whether audio is sure to stay out of swap, and why."""
    if keep_out_of_swap():
        return True, "listen and serve lock their memory, so audio cannot reach swap"
    if not SWAPS.exists():
        return False, "audio could reach this system's swap; make sure that its disk is encrypted"
    if len(SWAPS.read_text().splitlines()) < 2:
        return True, "swap is off, so audio cannot reach it"
    return False, (
        "swap is on, and audio could reach it; turn it off, or lift the limit on locked memory "
        "(LimitMEMLOCK=infinity in a systemd unit, as the example has it)"
    )


def _model(net: VoiceNet) -> Iterator[str]:
    result = net.classify(SAMPLES[0])
    if not result.gender:
        raise BundleError(
            "the model hears no speech in the bundled sample; reinstall or retrain it"
        )
    yield f"the model runs on {net.backend}: the sample is {result.gender.likeliest}"


def _microphone(net: VoiceNet, wanted: int | str | None, seconds: float) -> Iterator[str]:
    for device in microphones():
        yield (
            f"microphone {device.index}: {device.name}, {device.sample_rate} Hz, "
            f"{device.channels} channels{' (default)' * device.is_default}"
        )
    microphone = WatchedMicrophone(wanted, lambda _: None)
    device, loudest, clipped, events = microphone.device, SILENT_DB, 0.0, []
    yield f"listening to {device.name} for {seconds:g} s: say something"
    voices: list[float] = []
    stream = net.stream(
        device.sample_rate,
        channels=device.channels,
        on_final=lambda _, sound: voices.append(sound.level_db),
    )
    with closing(microphone.chunks()) as chunks, stream:
        for chunk in chunks:
            if chunk is None and microphone.is_silent:
                break
            if chunk is None:
                raise MicrophoneError(
                    "the microphone stopped; check its cable, or try another port"
                )
            loudest = max(loudest, level_db(chunk.samples))
            clipped += clipped_share(chunk.samples) * len(chunk.samples) / chunk.sample_rate
            events += stream.feed(chunk.samples)
            if stream.position >= seconds:
                break
        events += stream.flush()
        clipped /= float(stream.position)
    if loudest == SILENT_DB:
        raise MicrophoneError(
            "the microphone gives only digital silence; unmute it (alsamixer, or the sound "
            "settings), allow this program to use it, or choose another with --device"
        )
    measured = f"level {loudest:.0f} dB at its loudest, {clipped:.1%} of samples clipped"
    if clipped > CLIPPED_SHARE:
        raise MicrophoneError(f"{measured}; lower the input gain")
    if loudest < _QUIET_DB:
        raise MicrophoneError(f"{measured}; raise the input gain, or move closer")
    yield measured
    finals = [" ".join(table_line(event).split()) for event in events if event.event == "final"]
    yield f"heard: {finals[-1]}" if finals else "heard no speech"
    if voices:
        yield (
            f"to leave out voices well under that one, put this in the --site file: "
            f"min_level_db = {max(voices) - _VISITORS_MARGIN_DB:.0f}"
        )
