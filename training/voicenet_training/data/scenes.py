"""A crop of mel power with what each step is, and the ways in which crops are joined and heard."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features import mel
from voicenet_edge.features.mel import FRAMES_PER_STEP, MEL_BANDS

_RIPPLES = mel.dct_basis().T[1:9] * np.sqrt(MEL_BANDS / 2)  # cosines of unit height
_CENTRES_HZ = mel.band_edges_hz()[1:-1]
# Two sounds also interfere, the more so the fewer bins a band averages over.
_INTERFERENCE = (2 * mel.mel_weights().max(0) / mel.mel_weights().sum(0)) ** 0.5
_INTERFERENCE = (2 * _INTERFERENCE.clip(max=1)).astype(np.float32)


@dataclass(frozen=True)
class Scene:
    """All but `power` have one value for each step. NaN is not known."""

    power: Floats  # (frames, bands)
    speech: Floats
    female: Floats
    overlap: Floats
    music: Floats
    own: Floats  # 1 where nobody and nothing has taken the place of the first voice

    @classmethod
    def of_voice(cls, power: Floats, speech: Floats, female: float) -> Scene:
        return cls(
            power, speech, np.full_like(speech, female), 0 * speech, 0 * speech, 0 * speech + 1
        )

    @classmethod
    def of_sound(cls, power: Floats, is_music: bool) -> Scene:
        scene = cls.of_voice(power, np.zeros(len(power) // FRAMES_PER_STEP, np.float32), np.nan)
        return replace(scene, music=scene.music + is_music)

    def over(self, sound: Scene, snr_db: float, rng: np.random.Generator) -> Scene:
        power = _added(self.power, self._at(sound, snr_db), rng)
        return replace(self, power=power, music=np.maximum(self.music, sound.music))

    def denoised(self, sound: Scene, snr_db: float, rng: np.random.Generator) -> Scene:
        """Over a sound, then through spectral subtraction, which leaves holes and chirps."""
        noise = self._at(sound, snr_db)
        power = _added(self.power, noise, rng)
        rest = power - noise.mean(0) * np.float32(rng.uniform(1, 4))
        power = np.maximum(rest, power * np.float32(10 ** rng.uniform(-4, -1)))
        return replace(self, power=power, music=np.where(sound.music, np.nan, self.music))

    def with_voice(self, other: Scene, snr_db: float, rng: np.random.Generator) -> Scene:
        """Two people at once. It is overlap as far as their genders differ."""
        mine, theirs = self.speech > 0.5, other.speech > 0.5
        shared = np.where(mine, (self.female + other.female) / 2, other.female)
        return replace(
            self,
            power=_added(self.power, other.power * np.float32(10 ** (-snr_db / 10)), rng),
            speech=np.maximum(self.speech, other.speech),
            female=np.where(theirs, shared, self.female),
            overlap=np.where(mine & theirs, np.abs(self.female - other.female), 0),
            own=self.own * ~theirs,
        )

    def giving_way(self, other: Scene, steps: slice, gain_db: float) -> Scene:
        """`other` takes those steps."""
        parts = {name: values.copy() for name, values in vars(self).items()}
        other = replace(
            other, power=other.power * np.float32(10 ** (gain_db / 10)), own=0 * self.own
        )
        frames = slice(steps.start * FRAMES_PER_STEP, steps.stop * FRAMES_PER_STEP)
        for name, values in parts.items():
            span = frames if name == "power" else steps
            values[span] = getattr(other, name)[span]
        return Scene(**parts)

    def fragment(self, rng: np.random.Generator) -> Scene:
        """A word or two of it, cut out where it is quiet."""
        energy = self.power.reshape(len(self.speech), -1).sum(1)
        middle = int(np.argmax(self.speech * rng.random(len(energy))))
        before = np.arange(max(middle - 10, 0), max(middle - 3, 1))
        after = np.arange(min(middle + 4, len(energy) - 1), min(middle + 12, len(energy)))
        kept = np.zeros_like(self.speech)
        kept[before[energy[before].argmin()] : after[energy[after].argmin()] + 1] = 1
        power = self.power * kept.repeat(FRAMES_PER_STEP)[:, None]
        return replace(self, power=power, speech=self.speech * kept)

    def gated(self, rng: np.random.Generator) -> Scene:
        """Exact zeros wherever it is quiet, as a noise gate leaves it."""
        energy = self.power.sum(1)
        is_loud = energy > energy.max() * 10 ** -rng.uniform(1.5, 3.5)
        hold = int(rng.choice([1, 3, 7, 13]))
        is_open = maximum_filter1d(is_loud, hold, origin=hold // 2)
        music = self.music * is_open[::FRAMES_PER_STEP]
        return replace(self, power=self.power * is_open[:, None], music=music)

    def steps(self, rng: np.random.Generator, colouring: float) -> Floats:
        """Coloured as by some microphone, and normalised as the runtime does it."""
        gain = np.ones(MEL_BANDS)
        if rng.random() < 0.7:
            gain = np.exp(colouring * (rng.normal(size=8) / np.arange(1, 9) ** 0.7) @ _RIPPLES)
        if rng.random() < 0.2:
            gain /= 1 + (rng.uniform(60, 400) / _CENTRES_HZ) ** rng.choice([4, 8])
        if rng.random() < 0.15:
            gain /= 1 + (_CENTRES_HZ / rng.uniform(3000, 7500)) ** rng.choice([8, 60])
        if rng.random() < 0.15:  # muffled, or subdued: dullness must not stand for a man
            gain /= 1 + (_CENTRES_HZ / (300 * 8 ** rng.random())) ** rng.choice([2, 3, 4])
        return mel.normalise(self.power * gain.astype(np.float32))[0]

    def _at(self, sound: Scene, snr_db: float) -> Floats:
        gain = self.power.mean() / (sound.power.mean() + 1e-12) / 10 ** (snr_db / 10)
        return sound.power * np.float32(gain)


def _added(first: Floats, second: Floats, rng: np.random.Generator) -> Floats:
    phases = 2 * rng.random(first.shape, np.float32) - 1
    total: Floats = first + second + np.sqrt(first) * np.sqrt(second) * phases * _INTERFERENCE
    return np.maximum(total, 0, out=total)
