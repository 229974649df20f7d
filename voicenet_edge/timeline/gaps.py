"""What fills the stretches between turns."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEP_WIDTH, variance_weights
from voicenet_edge.results import GapKind

_SILENT_VARIANCE = 1e-5  # 50 dB under full scale
_WINDOW_STEPS = 25  # a second has one kind, so that a song's rests do not cut it to pieces


class Gaps:
    """Names each second as it passes, and holds the names only until the turns there are known."""

    def __init__(self) -> None:
        self._weights = variance_weights()
        self._waiting = np.zeros((0, 2), np.float32)  # each step: is it loud, and how musical
        self._has_music = False
        self._runs: deque[tuple[int, GapKind]] = (
            deque()
        )  # the step at which each ends, and its kind
        self._named = self._given = 0

    def follow(self, power: Floats, real_steps: int, music_logits: Floats | None) -> None:
        is_loud = power.reshape(-1, STEP_WIDTH)[:real_steps] @ self._weights > _SILENT_VARIANCE
        self._has_music = music_logits is not None
        music = 0 * is_loud if music_logits is None else music_logits[:real_steps] * is_loud
        steps = np.concatenate([self._waiting, np.stack([is_loud, music], axis=1)])
        windows, self._waiting = np.split(steps, [len(steps) - len(steps) % _WINDOW_STEPS])
        self._name(windows.reshape(-1, _WINDOW_STEPS, 2))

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

    def _name(self, windows: Floats) -> None:
        for loud, music in windows.mean(1).tolist():
            sound: GapKind = ("music" if music > 0 else "noise") if self._has_music else "other"
            kind: GapKind = sound if loud > 0.4 else "silence"
            self._named += windows.shape[1]
            if self._runs and self._runs[-1][1] == kind:
                self._runs.pop()
            self._runs.append((self._named, kind))
