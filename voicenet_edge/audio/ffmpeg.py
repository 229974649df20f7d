"""Whatever FFmpeg reads from one self-contained file, through PyAV."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio import container, pcm
from voicenet_edge.errors import AudioError
from voicenet_edge.results import DAMAGED, TRUNCATED

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# No protocol has this name, so a playlist can open neither a URL nor another file.
_OPTIONS = {"protocol_whitelist": "none"}
_LENGTH_TOLERANCE_SECONDS = 0.25
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def decode_with_ffmpeg(
    file: Any, head: bytes, warnings: set[str]
) -> Iterator[tuple[int, NDArray[Any]]]:
    """The (sample rate, chunk) pairs of the main sound track; adds to `warnings` as it goes."""
    import av  # slow to import, and WAV files do not need it

    # PyAV 18, the last for Python 3.11, fails on tags that are not UTF-8. 19 lacks the option.
    lenient: dict[str, Any] = (
        {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    )
    try:
        media = av.open(file, "r", container_options=_OPTIONS, **lenient)
    except (av.FFmpegError, OSError):
        raise AudioError(container.why_unreadable(head)) from None
    with media:
        if not media.streams.audio:
            is_video = media.streams.video and media.format.name != "tty"
            raise AudioError(
                "it has no sound track" if is_video else container.why_unreadable(head)
            )
        stream: Any = media.streams.best("audio") or media.streams.audio[0]
        if stream.codec_context is None:
            raise AudioError("FFmpeg has no decoder for its sound track")
        stream.codec_context.thread_count = 1
        promised = _promised_seconds(media, stream, head)
        pcm.check_length(round(promised), 1)
        seconds = 0.0
        for rate, chunk in _gather(_frames(media, stream, warnings)):
            seconds += len(chunk) / rate
            yield rate, chunk
    if not seconds and (warnings or not container.is_pcm(head)):
        raise AudioError("it is damaged or cut short: none of its sound can be decoded")
    if promised and seconds >= promised - _LENGTH_TOLERANCE_SECONDS:
        warnings.discard(TRUNCATED)  # what failed at the end was a tag or padding
    elif promised and DAMAGED not in warnings:
        warnings.add(TRUNCATED)


def _promised_seconds(media: "InputContainer", stream: "AudioStream", head: bytes) -> float:
    """The length that the file declares; 0 where FFmpeg only estimates one from the bit rate."""
    kind = media.format.name.split(",")[0]
    if kind == "matroska" and len(media.streams) == 1:
        return ((media.duration or 0) - (media.start_time or 0)) / 1e6
    counted = kind == "mp3" and (b"Xing" in head or bool(stream.start_time))
    if (counted or kind in ("mov", "flac", "caf", "wv")) and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0


def _frames(
    media: "InputContainer", stream: "AudioStream", warnings: set[str]
) -> Iterator["AudioFrame"]:
    import av

    failed = False
    try:
        for packet in media.demux(stream):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if not stream.codec_context.name.startswith("amr"):
                    failed = True
                    continue
                # Phones mark pauses with comfort-noise packets, which FFmpeg does not decode.
                frames = [_silence(stream.codec_context.sample_rate)]
            if failed and packet.size:
                warnings.add(DAMAGED)
                failed = False
            failed |= packet.is_corrupt and not media.format.name.startswith(("wav", "aiff"))
            yield from frames
    except (av.FFmpegError, IndexError):  # PyAV's IndexError: a stream appeared mid-file
        failed = True
    if failed:
        warnings.add(TRUNCATED)


def _silence(rate: int) -> "AudioFrame":
    import av

    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), "fltp", "mono")
    frame.sample_rate = rate
    return frame


def _gather(frames: Iterator["AudioFrame"]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Joins a codec's small frames into chunks. A broadcast may change format as it goes."""
    form: tuple[int, int, str] | None = None
    planes: list[bytearray] = []
    samples = width = 0
    for frame in frames:
        channels, layout = frame.layout.nb_channels, frame.format
        current = (frame.sample_rate, channels, layout.name)
        if current != form or samples >= pcm.CHUNK_SAMPLES:
            pcm.check_format(frame.sample_rate, channels)
            if form:
                yield _join(planes, *form)
            planes = [bytearray() for _ in range(channels if layout.is_planar else 1)]
            form, samples, width = current, 0, layout.bytes * channels // len(planes)
        for plane, padded in zip(planes, frame.planes, strict=True):
            plane += memoryview(padded)[: frame.samples * width]
        samples += frame.samples * channels
    if form:
        yield _join(planes, *form)


def _join(planes: list[bytearray], rate: int, channels: int, name: str) -> tuple[int, NDArray[Any]]:
    columns = [np.frombuffer(plane, _DTYPES[name.removesuffix("p")]) for plane in planes]
    samples = np.stack(columns, axis=1).reshape(-1, channels)
    return rate, (samples >> 32).astype(np.int32) if name.startswith("s64") else samples
