"""Whatever FFmpeg reads from one self-contained file, through PyAV."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from voicenet_edge.audio import container, pcm
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.audio.reader import BLOCK_BYTES
from voicenet_edge.audio.tracks import Piece, Track, in_time, side_by_side
from voicenet_edge.errors import AudioError
from voicenet_edge.results import DAMAGED, OTHER_TRACKS, TRUNCATED

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

_OPTIONS = {
    "protocol_whitelist": "none",  # no protocol has this name, so a playlist can open nothing
    "merge_pmt_versions": "1",  # a broadcast's sound stays one track when its PID changes
    "ignore_length": "1",  # a WAV header's count may be stale
    "max_pixels": "1",  # probing would decode cover art, at any size
}
_LENGTH_TOLERANCE_SECONDS = 0.25
_LONGEST_BROADCAST_GAP = 3600  # seconds; its clock wraps, so a step back looks like a day forward


@cache
def has_ffmpeg() -> bool:
    """Some leave PyAV out of what they ship, for the GPL code in its wheel."""
    return find_spec("av") is not None


def decode_with_ffmpeg(file: Any, head: bytes, request: Request) -> Iterator[Chunk]:
    """`head` is the start of the file, after any ID3 tag."""
    with _open(file, head) as media:
        streams, kind = _choose(media, head, request), media.format.name.split(",")[0]
        promised = _promised_seconds(kind, streams[0], head)
        if kind != "mov":  # whose length may be mostly gaps
            pcm.check_length(round(promised), 1)
        # An edit list counts from zero. Other clocks start anywhere, and players show that as zero.
        origin = 0 if kind == "mov" and b"mvex" not in head else (media.start_time or 0) / 1e6
        longest_gap = _LONGEST_BROADCAST_GAP if kind == "mpegts" else math.inf
        tracks = {
            stream.index: Track(number, origin, longest_gap, len(streams) == 1, request)
            for number, stream in enumerate(streams)
        }
        flaws: set[str] = set()
        pieces = _pieces(media, streams, tracks, flaws)
        if len(streams) > 1:
            codecs: list[Any] = [stream.codec_context for stream in streams]
            widths, rate = (
                [c.layout.nb_channels for c in codecs],
                max(c.sample_rate for c in codecs),
            )
            pieces = side_by_side(pieces, widths, rate, request)
        yield from in_time(pieces)
        seconds = max(track.end for track in tracks.values())
    if not seconds and (flaws or not (container.is_wav(head) or container.is_aiff(head))):
        raise AudioError("it is damaged or cut short: none of its sound can be decoded")
    if promised and seconds >= promised - _LENGTH_TOLERANCE_SECONDS:
        flaws.discard(TRUNCATED)  # what failed at the end was a tag or padding
    elif promised and DAMAGED not in flaws:
        flaws.add(TRUNCATED)
    request.warnings |= flaws


def _open(file: Any, head: bytes) -> InputContainer:
    if not has_ffmpeg():
        raise AudioError("it needs PyAV, which is not installed")
    import av  # slow to import, and WAV files do not need it

    for kind in _formats_to_try(file):
        with suppress(av.FFmpegError, OSError):
            media: InputContainer = av.open(file, "r", kind, options=_OPTIONS)
            return media
    raise AudioError(container.why_unreadable(head))


def _formats_to_try(file: Any) -> Iterator[str | None]:
    """Its own guess first. FLAC that was cut out of a stream it knows only by the file's name."""
    yield None
    if hasattr(file, "seek"):
        file.seek(0)
        if container.has_flac_frames(file.read(BLOCK_BYTES)):
            file.seek(0)
            yield "flac"


def _choose(media: InputContainer, head: bytes, request: Request) -> list[AudioStream]:
    """All the sound tracks, unless the file marks some as alternatives to the default one."""
    from av.stream import Disposition

    if not (listed := list(media.streams.audio)):
        is_video = media.streams.video and media.format.name != "tty"
        raise AudioError("it has no sound track" if is_video else container.why_unreadable(head))
    request.check_track(len(listed))
    codecs: dict[AudioStream, Any] = {
        stream: stream.codec_context
        for stream in ([listed[request.track - 1]] if request.track else listed)
    }
    if not (streams := [stream for stream, codec in codecs.items() if codec]):
        raise AudioError("FFmpeg has no decoder for its sound track")
    streams = [stream for stream in streams if codecs[stream].sample_rate] or streams[:1]
    aside = Disposition.comment | Disposition.dub | Disposition.descriptions
    aside |= Disposition.visual_impaired | Disposition.hearing_impaired

    def role(stream: AudioStream) -> tuple[object, ...]:
        programmes = [p.id for p in media.programs if stream in p.streams]
        return (stream.language or "und"), stream.disposition & aside, programmes

    main = max(
        streams, key=lambda s: (Disposition.default in s.disposition, not s.disposition & aside)
    )
    chosen = [stream for stream in streams if role(stream) == role(main)]
    if len(chosen) < len(codecs):
        request.warnings.add(OTHER_TRACKS)
    for stream in chosen:
        codecs[stream].thread_count = 1
    return chosen


def _promised_seconds(kind: str, stream: AudioStream, head: bytes) -> float:
    """The length that the file declares; 0 where FFmpeg only estimates one from the bit rate."""
    counted = kind == "mp3" and (stream.start_time or re.search(rb"Xing|VBRI", head[:200]))
    if (counted or kind in ("mov", "flac", "caf", "wv")) and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0


def _pieces(
    media: InputContainer, streams: list[AudioStream], tracks: dict[int, Track], flaws: set[str]
) -> Iterator[Piece]:
    import av

    failed, is_pcm = False, media.format.name.startswith(("wav", "aiff"))
    try:
        for packet in media.demux([*streams]):
            stream: Any = packet.stream
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if not stream.codec_context.name.startswith("amr"):
                    failed = True
                    continue
                # Phones mark pauses with comfort-noise packets, which FFmpeg does not decode.
                frames = [_silence(stream.codec_context.sample_rate)]
            if failed and packet.size:
                flaws.add(DAMAGED)
                failed = False
            failed |= packet.is_corrupt and not is_pcm
            for frame in frames:
                yield from tracks[stream.index].add(frame)
    except av.FFmpegError, IndexError:  # PyAV's IndexError: a stream appeared mid-file
        failed = True
    if failed:
        flaws.add(TRUNCATED)
    for track in tracks.values():
        yield from track.flush()


def _silence(rate: int) -> AudioFrame:
    import av

    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), "fltp", "mono")
    frame.sample_rate = rate
    return frame
