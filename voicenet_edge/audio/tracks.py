"""Sound tracks at the times that a player gives them: one by itself, or several side by side."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio import pcm
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.results import DAMAGED

if TYPE_CHECKING:
    from av import AudioFifo, AudioFrame

_JITTER_SECONDS = 0.1  # timestamps may stray so far from the count of samples
_FILLED_SECONDS = 1  # a shorter gap is heard as silence, so that lost packets do not end a turn
_LONGEST_LAG_SECONDS = 10  # of one track behind another in the file
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class Piece(NamedTuple):
    track: int
    start: float  # in seconds
    rate: int
    samples: NDArray[Any]


class Track:
    """Joins a codec's small frames into pieces. A broadcast may change format as it goes."""

    def __init__(
        self, number: int, origin: float, longest_gap: float, is_alone: bool, request: Request
    ) -> None:
        self._number, self._origin, self._longest_gap = number, origin, longest_gap
        self._is_alone, self._request = is_alone, request
        self.end = self._start = 0.0
        self._jumped: AudioFrame | None = None
        self._fifo: AudioFifo | None = None
        self._rate = self._room = 0

    def add(self, frame: AudioFrame) -> Sequence[Piece]:
        """A jump in time counts once the next frame bears it out: one stamp can be damaged."""
        pieces: list[Piece] = []
        if jumped := self._jumped:
            self._jumped, jump = None, self._jump(jumped)
            if (
                abs(self._jump(frame) - jump - jumped.samples / jumped.sample_rate)
                < _JITTER_SECONDS
            ):
                self._cut(pieces)
                if 0 < jump <= self._longest_gap:
                    self.end += jump
                else:  # the clock was set anew, and a player goes straight on
                    self._origin += jump
            self._append(jumped, pieces)
        if -_JITTER_SECONDS <= self._jump(frame) <= _JITTER_SECONDS:
            self._append(frame, pieces)
        else:
            self._jumped = frame
        return pieces

    def flush(self) -> Sequence[Piece]:
        pieces: list[Piece] = []
        if self._jumped:
            self._append(self._jumped, pieces)
        self._cut(pieces)
        return pieces

    def _jump(self, frame: AudioFrame) -> float:
        return 0 if (time := frame.time) is None else time - self._origin - self.end

    def _append(self, frame: AudioFrame, pieces: list[Piece]) -> None:
        frame.pts = None  # or the queue would refuse the least jitter
        try:
            if not (self._room > 0 and self._fifo):
                raise ValueError
            self._fifo.write(frame)
        except ValueError:  # which is also how it refuses a frame of another format
            self._cut(pieces)
            self._begin(frame)
        self._room -= (samples := frame.samples)
        self.end += samples / self._rate

    def _begin(self, frame: AudioFrame) -> None:
        import av

        rate, channels = frame.sample_rate, frame.layout.nb_channels
        self._rate, self._start = pcm.check_format(rate, channels), self.end
        self._room = min(
            pcm.CHUNK_SAMPLES // channels, pcm.CHUNK_SAMPLES if self._is_alone else rate
        )
        self._fifo = av.AudioFifo()
        self._fifo.write(frame)

    def _cut(self, pieces: list[Piece]) -> None:
        frame, self._fifo = self._fifo and self._fifo.read(), None
        if not frame:
            return
        channels, name = frame.layout.nb_channels, frame.format.name
        kind, count = _DTYPES[name.removesuffix("p")], frame.samples
        planes: Any = frame.planes
        if frame.format.is_planar:
            samples = np.stack([np.frombuffer(plane, kind, count) for plane in planes]).T
        else:
            samples = np.frombuffer(planes[0], kind, count * channels).reshape(-1, channels)
        samples = (samples >> 32).astype(np.int32) if name.startswith("s64") else samples
        names = [channel.name for channel in frame.layout.channels] if channels > 2 else []
        samples = self._request.balanced(samples, names.index("FC") if "FC" in names else None)
        pieces.append(Piece(self._number, self._start, self._rate, samples))


def in_time(pieces: Iterable[Piece]) -> Iterator[Chunk]:
    reached = 0.0
    for _, start, rate, samples in pieces:
        gap, reached = round(start - reached, 6), start + len(samples) / rate
        if gap >= _FILLED_SECONDS:
            yield Chunk(rate, samples, gap)
            continue
        if silent := round(gap * rate):
            silence = np.broadcast_to(np.float32(0), (silent, samples.shape[1]))
            yield from (Chunk(rate, part) for part in pcm.split(silence))
        yield Chunk(rate, samples)


def side_by_side(
    pieces: Iterable[Piece], widths: Sequence[int], rate: int, request: Request
) -> Iterator[Piece]:
    """The tracks as the channels of one, each with as many as `widths` gives it."""
    pcm.check_format(rate, sum(widths))
    columns, window = np.cumsum([0, *widths]), min(pcm.CHUNK_SAMPLES // sum(widths), rate)
    queues: list[deque[tuple[int, NDArray[Any]]]] = [deque() for _ in widths]
    ends, given = [0] * len(widths), 0

    def before(limit: float) -> Iterator[Piece]:
        nonlocal given
        while any(queues):
            start = max(given, min(queue[0][0] for queue in queues if queue))
            if start + window > limit:
                return
            given = min(start + window, max(q[-1][0] + len(q[-1][1]) for q in queues if q))
            joined = np.zeros((max(given - start, 0), columns[-1]), np.float32)
            for track, queue in enumerate(queues):
                while queue and queue[0][0] < given:
                    first, samples = queue.popleft()
                    now = samples[max(start - first, 0) : given - first]
                    joined[max(first - start, 0) :][
                        : len(now), slice(*columns[track : track + 2])
                    ] = now
                    if first + len(samples) > given:
                        queue.appendleft((given, samples[given - first :]))
            yield Piece(0, start / rate, rate, joined)

    for track, seconds, own_rate, samples in pieces:
        samples = pcm.to_float(samples)
        if samples.shape[1] != widths[track]:
            samples = samples[:, [samples.var(0).argmax()]]
        if own_rate != rate:
            import soxr

            samples = soxr.resample(np.ascontiguousarray(samples), own_rate, rate)
        first = round(seconds * rate)
        ends[track] = first + len(samples)
        if first + 1 < given:
            request.warnings.add(DAMAGED)  # it lies too late in the file to be placed
        if ends[track] > given:
            queues[track].append((first, samples))
        # A gap in every track takes no room, and must not hurry the ones that are still before it.
        is_late = sum(len(s) for _, s in queues[track]) > _LONGEST_LAG_SECONDS * rate
        yield from before(queues[track][1][0] + window if is_late else min(ends))
    yield from before(math.inf)
