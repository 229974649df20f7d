"""What fills the stretches between turns."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.features.framer import Frames
from voicenet_edge.features.mel import STEP_WIDTH, variance_weights
from voicenet_edge.pipeline.pooling import Blocks
from voicenet_edge.results import GapKind

_SILENT_VARIANCE = 1e-5  # 50 dB under full scale
_SPEECH_WEIGHT = 0.05  # the end of a turn must not name the quiet after it
_WINDOW_STEPS = 25  # a second has one kind, so that a song's rests do not cut it to pieces


class Gaps:
    """Names each second as it passes, and holds the names only until the turns there are known."""

    def __init__(self) -> None:
        self._weights = variance_weights()
        self._waiting = np.zeros((0, 3))  # for each step: its weight, is it loud, and how musical
        self._has_music = False
        self._runs: deque[tuple[int, GapKind]] = (
            deque()
        )  # the step at which each ends, and its kind
        self._named = self._given = 0

    def follow(self, frames: Frames, lanes: Sequence[Blocks]) -> None:
        is_loud = frames.power.reshape(-1, STEP_WIDTH) @ self._weights > _SILENT_VARIANCE
        weights = np.where(
            np.any([blocks.speech.ravel() for blocks in lanes], 0), _SPEECH_WEIGHT, 1
        )
        logits = [blocks.music_logits for blocks in lanes if blocks.music_logits is not None]
        self._has_music, music = bool(logits), np.max(logits, 0) if logits else 0
        fresh = np.stack([weights, weights * is_loud, weights * is_loud * music], axis=1)
        steps = np.concatenate([self._waiting, fresh[: frames.real_steps]])
        windows, self._waiting = np.split(steps, [len(steps) - len(steps) % _WINDOW_STEPS])
        self._name(windows.reshape(-1, _WINDOW_STEPS, 3))

    def flush(self) -> None:
        if len(self._waiting):
            self._name(self._waiting[None])

    def before(self, step: int, resume_at: int) -> Iterator[tuple[int, int, GapKind]]:
        """The start, end and kind of each gap up to `step`. A turn follows, until `resume_at`."""
        while self._runs and self._given < step:
            end, kind = self._runs[0]
            if end > self._given:
                yield self._given, min(end, step), kind
                self._given = min(end, step)
            if end <= step:
                self._runs.popleft()
        self._given = max(self._given, resume_at)

    def _name(self, windows: NDArray[np.float64]) -> None:
        for weight, loud, music in windows.mean(1).tolist():
            sound: GapKind = ("music" if music > 0 else "noise") if self._has_music else "other"
            kind: GapKind = sound if loud > 0.4 * weight else "silence"
            self._named += windows.shape[1]
            if self._runs and self._runs[-1][1] == kind:
                self._runs.pop()
            self._runs.append((self._named, kind))
