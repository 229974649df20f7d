"""The teachers' knowledge, in the compact form in which the student is shown it."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_training.cache import Packed, cached, code_digest, digest
from voicenet_training.teachers.teacher import TeacherStates

_FEWEST_AT_A_POSITION = 20  # clips; with fewer, a position's mean would hold their voices


def share_of(clips: Sequence[Clip], share: float) -> list[bool]:
    """Which clips a teacher hears. A larger share keeps those of a smaller one."""
    draws = (int.from_bytes(hashlib.sha256(clip.path.read_bytes()).digest()[:4]) for clip in clips)
    return [draw < share * 2**32 for draw in draws]


class Distilled:
    """One teacher's view of the clips that it hears."""

    def __init__(
        self, states: TeacherStates, clips: Sequence[Clip], heard: Sequence[bool], speech: Packed
    ) -> None:
        self._states, self._speech = states, speech
        self._paths = {n: clip.path for n, clip in enumerate(clips) if heard[n]}
        self._count = len(clips)
        self._key = digest(code_digest(__name__), speech.key, [*self._paths], *self._paths.values())

    @cached_property
    def summaries(self) -> Floats:
        """(clips heard, 2, width): the mean and the deviation over each one's speech."""

        def summarise(clip: int) -> Floats:
            steps, weights = self._steps(clip), self._speech[clip][:, 0].astype(np.float32) + 1e-3
            mean = weights @ steps / weights.sum()
            return np.stack([mean, np.sqrt(weights @ np.square(steps - mean) / weights.sum())])

        path = self._states.folder / f"summaries-{self._key}.npy"
        return cached(path, lambda: np.stack([*map(summarise, self._paths)]))

    def targets(self, components: int) -> Packed:
        """Each step, at unit variance, along the principal directions in which whole clips differ.

        Those directions hold the speaker. The ones in which frames differ would hold mostly
        phonemes. A clip that the teacher does not hear has no steps.
        """
        path = self._states.folder / f"targets-{self._key}-{components}.f16"
        return Packed(path, components, self._project(components))

    def _project(self, components: int) -> Iterator[Floats]:
        means = self.summaries[:, 0]
        centre, spread = means.mean(0), means.std(0) + 1e-6
        standard = (means - centre) / spread
        directions = np.linalg.eigh(standard.T @ standard)[1][:, ::-1][:, :components]
        projection = np.pad(
            directions / spread[:, None], ((0, 0), (0, components - len(directions.T)))
        )

        def projected(clip: int) -> Floats:
            return np.asarray((self._steps(clip) - centre) @ projection, np.float32)

        # Whisper's states carry their position, which the student cannot know.
        longest = max(len(self._speech[clip]) for clip in self._paths)
        sums, squares = np.zeros((2, longest, components))
        counts = np.zeros((longest, 1))
        for steps in map(projected, self._paths):
            sums[: len(steps)] += steps
            squares[: len(steps)] += np.square(steps)
            counts[: len(steps)] += 1
        offsets = sums / counts * (counts >= _FEWEST_AT_A_POSITION)
        scale = np.sqrt((squares - sums * offsets).sum(0) / counts.sum()) + 1e-6
        for clip in range(self._count):
            steps = (
                projected(clip) if clip in self._paths else np.zeros((0, components), np.float32)
            )
            yield ((steps - offsets[: len(steps)]) / scale).astype(np.float32)

    def _steps(self, clip: int) -> Floats:
        return self._states.steps(self._paths[clip]).astype(np.float32)
