"""What libsndfile reads: quickly beside FFmpeg, or by itself where PyAV has been left out."""

from collections.abc import Iterator
from typing import Any

from voicenet_edge.audio import pcm
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.errors import AudioError
from voicenet_edge.results import TRUNCATED

_UNKNOWN_LENGTH = 1 << 62
_CAUTIOUS_SAMPLES = 1 << 13  # a read that meets damage gives none of its sound


class Unreadable(Exception):
    """It is in another format, or its sound ends before its header says."""


def decode_plain(file: Any, request: Request) -> Iterator[Chunk]:
    """Nothing for a file whose length or layout FFmpeg would know better."""
    if not request.track:
        yield from _decode(file, is_alone=False)


def decode_alone(file: Any, request: Request) -> Iterator[Chunk]:
    request.check_track(1)
    has_sound = False
    try:
        for chunk in _decode(file, is_alone=True):
            has_sound = True
            yield chunk
    except Unreadable:
        if not has_sound:
            raise AudioError(
                "libsndfile cannot read it, and PyAV, which knows more formats, is not installed"
            ) from None
        request.warnings.add(TRUNCATED)


def _decode(file: Any, is_alone: bool) -> Iterator[Chunk]:
    import soundfile  # slow to import, and 16-bit WAV does not need it

    try:
        with soundfile.SoundFile(file) as sound:
            rate, left = pcm.check_format(sound.samplerate, sound.channels), sound.frames
            is_counted = left < _UNKNOWN_LENGTH
            if not (is_alone or (is_counted and sound.channels <= 2)):
                return
            pcm.check_length(left * is_counted, rate)
            # NumPy turns 16-bit samples to float several times faster than libsndfile does.
            dtype = "int16" if sound.subtype == "PCM_16" else "float32"
            frames = (_CAUTIOUS_SAMPLES if is_alone else pcm.CHUNK_SAMPLES) // sound.channels
            while left and len(samples := sound.read(min(left, frames), dtype, always_2d=True)):
                left -= len(samples)
                yield Chunk(rate, samples)
    except soundfile.SoundFileError:
        raise Unreadable from None
    if left and is_counted:
        raise Unreadable
