"""A clip in another voice: higher, lower, a child's, breathy, creaky, whispered or sung.

Pitch and formants move apart, so that pitch alone decides neither gender nor childhood. Each tool
also makes edits that change no label, so that its traces say nothing.
"""

import enum
import warnings
from dataclasses import replace
from functools import cached_property

import numpy as np
import parselmouth
from scipy import signal
from scipy.ndimage import uniform_filter1d

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_training.data import vocoder
from voicenet_training.data.channels import change_speed

_FEWEST_VOICED_FRAMES = 5
_HIGH_HZ = 175  # an unlabelled voice above it is edited as a woman's would be


class Edit(enum.IntEnum):
    """What an edit does to the clip's labels."""

    NONE = 0
    MANNER = 1  # the same person, of an age that is no longer audible
    CHILD = 2  # a woman given a child's vocal tract, so that children come from every corpus
    GROWN = 3  # the reverse, so that the children's corpus also has such adults
    SUNG = 4  # no longer speech


class VoiceEditor:
    """Analyses one clip once, for any number of edits."""

    def __init__(
        self, samples: Floats, gender: str | None, is_child: bool, rng: np.random.Generator
    ) -> None:
        self._samples, self._is_child, self._rng = samples, is_child, rng
        self._sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
        self._pitch = self._sound.to_pitch_ac(0.02, 70, pitch_ceiling=600)
        self._contour = self._pitch.selected_array["frequency"]
        voiced = self._contour[self._contour > 0]
        self.is_voiced = len(voiced) >= _FEWEST_VOICED_FRAMES
        self._hz = float(np.median(voiced)) if self.is_voiced else 0.0
        self.is_high = is_child or (gender == "female" if gender else self._hz > _HIGH_HZ)

    def edit(self) -> tuple[Floats, Edit]:
        """One at random. It may be faster or slower than the clip."""
        between, hz, chance = self._rng.uniform, self._hz, self._rng.random()
        if self._is_child:
            if chance < 0.4:
                return self._moved(between(0.76, 0.85), between(175, 230)), Edit.GROWN
            return self._moved(between(0.98, 1.07), hz * between(0.85, 1.3)), Edit.NONE
        if self.is_high and chance < 0.36:
            return self._moved(between(1.15, 1.33), between(230, 340)), Edit.CHILD
        if (chance := self._rng.random()) < 0.14:
            return self._moved(1, hz * between(0.9, 1.1)), Edit.NONE
        if chance < 0.46:
            raised = hz * between(1.15, 1.6 if self.is_high else 2.0)
            # Effort flattens the spectrum.
            return _tilted(self._moved(between(1, 1.05), raised), -between(0, 0.9)), Edit.MANNER
        if chance < (0.74 if self.is_high else 0.58):
            lowered = between(125, 175) if self.is_high else max(hz * between(0.7, 0.9), 70)
            subdued = self._moved(between(0.93, 1), min(lowered, hz), between(0.4, 1))
            return _tilted(subdued, between(0, 0.8)), Edit.MANNER
        manners = (self._whispered, self._breathy, self._creaky)
        return manners[self._rng.integers(len(manners))](), Edit.MANNER

    def sung(self) -> Floats:
        """The start of the clip, with its vowels drawn out on the notes of a scale."""
        rng, frames = self._rng, self._frames
        count, loudness = len(frames.hz), frames.envelope.sum(1)
        is_vowel = (frames.hz > 0) & (loudness > 0.7 * uniform_filter1d(loudness, 15))
        dwell = np.where(is_vowel, rng.uniform(2, 5), np.where(frames.hz > 0, 1.3, 0.7))
        frames = frames.take(np.searchsorted(dwell.cumsum(), np.arange(count)).clip(max=count - 1))
        beat, time = rng.uniform(0.18, 0.45), np.arange(count) * vocoder.FRAME_SECONDS
        note = np.searchsorted((beat * rng.choice([1, 1, 2, 3], count)).cumsum(), time)
        semitones = uniform_filter1d(rng.choice([-3.0, -1, 0, 0, 2, 4, 5, 7], count)[note], 6)
        semitones += rng.uniform(0, 0.6) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time)
        semitones += uniform_filter1d(rng.normal(size=count), 12) * rng.uniform(0.2, 1)
        tune = self._hz * rng.uniform(1.1, 1.9) * 2 ** (semitones / 12)
        return self._vocoded(replace(frames, hz=tune * (frames.hz > 0)))

    def _moved(self, formants: float, hz: float, span: float | None = None) -> Floats:
        """With the formants scaled, the median pitch at `hz`, and its range scaled by `span`."""
        span, chance = span or self._rng.uniform(0.8, 1.3), self._rng.random()
        if abs(np.log(hz / self._hz / formants)) < 0.15 and chance < 0.5:
            return change_speed(self._samples, formants)  # which leaves no trace at all
        if self._rng.random() < 0.4 and (edited := self._by_praat(formants, hz, span)) is not None:
            return edited
        contour = (hz * (self._frames.hz / self._hz) ** span).clip(max=900)
        return self._vocoded(replace(self._frames, hz=contour), formants)

    def _whispered(self) -> Floats:
        corner_hz = self._rng.uniform(300, 900)
        envelope = self._frames.envelope / (1 + (corner_hz / (vocoder.BINS_HZ + 1)) ** 4)
        frames = vocoder.Frames(0 * self._frames.hz, envelope)
        return self._vocoded(frames, self._rng.uniform(1, 1.05))

    def _breathy(self) -> Floats:
        frames = replace(self._frames, hz=self._frames.hz * self._rng.uniform(0.75, 1))
        jitter = np.full(len(frames.hz), self._rng.uniform(0.01, 0.06))
        breath_hz = self._rng.uniform(400, 1500)
        samples = vocoder.synthesise(frames, 1, breath_hz, jitter, self._rng)
        return _tilted(samples, self._rng.uniform(0, 0.8))

    def _creaky(self) -> Floats:
        """Where the pitch is lowest, it breaks down into slow and uneven pulses."""
        rng, hz = self._rng, self._frames.hz
        creaks = (hz > 0) & (hz <= np.quantile(hz[hz > 0], rng.uniform(0.25, 0.7)))
        frames = replace(self._frames, hz=hz * np.where(creaks, rng.uniform(0.35, 0.55), 0.9))
        jitter = np.where(creaks, rng.uniform(0.05, 0.25), 0.01)
        return vocoder.synthesise(frames, 1, rng.uniform(2500, 6000), jitter, rng)

    def _vocoded(self, frames: vocoder.Frames, formants: float = 1) -> Floats:
        jitter = np.full(len(frames.hz), self._rng.uniform(0.002, 0.015))
        return vocoder.synthesise(
            frames, formants, self._rng.uniform(2000, 7000), jitter, self._rng
        )

    @cached_property
    def _frames(self) -> vocoder.Frames:
        times = np.arange(len(self._samples) // vocoder.HOP_SAMPLES + 1) * vocoder.FRAME_SECONDS
        known, voiced = self._pitch.xs(), self._contour > 0
        hz = np.interp(times, known[voiced], self._contour[voiced])
        return vocoder.analyse(self._samples, hz * (np.interp(times, known, voiced) > 0.25))

    def _by_praat(self, formants: float, hz: float, span: float) -> Floats | None:
        # Praat widens the range in hertz, and may never return if that takes a pitch down to zero.
        dip = 1 - self._contour[self._contour > 0].min() / self._hz
        span = min(span, 0.7 / (dip + 1e-6))
        formants = 1 if 0.98 < formants < 1.02 else formants  # spares Praat a resampling
        seed = self._rng.integers(10**9)
        with warnings.catch_warnings(action="ignore", category=parselmouth.PraatWarning):
            parselmouth.praat.run(f"random_initializeWithSeedUnsafelyButPredictably({seed})")
            try:
                edited = parselmouth.praat.call(
                    [self._sound, self._pitch], "Change gender", formants, hz, span, 1
                )
            except parselmouth.PraatError:
                return None
        return np.asarray(edited.values[0], np.float32)


def _tilted(samples: Floats, dullness: float) -> Floats:
    """Duller towards 1, and brighter towards -1."""
    sides = ([1], [1, -dullness]) if dullness > 0 else ([1, dullness], [1])
    return np.asarray(signal.lfilter(*sides, samples), np.float32)
