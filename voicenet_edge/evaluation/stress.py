"""Harder versions of a clip: shorter, noisier, in a room, or down a telephone line."""

from collections.abc import Iterator, Sequence

import numpy as np

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import AudioError
from voicenet_edge.features.mel import HOP_SAMPLES

LENGTHS = {f"{seconds:g} s of speech": seconds for seconds in (0.5, 1, 2, 4)}
_SNRS_DB = (20, 10, 5)
_ROOM_SNR_DB = 8
_REVERBERATION_SECONDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8) * 2
_BABBLE_POOL, _BABBLE_TALKERS = 60, 6
_ONSET_DB = 15


class Stress:
    """Noise and music come from `sounds`, or else noise is pink; babble is the other speakers."""

    def __init__(self, clips: Sequence[Clip], sounds: Sequence[acoustics.Sound]) -> None:
        rng = np.random.default_rng(0)
        self._rooms = [acoustics.room_response(rng, seconds) for seconds in _REVERBERATION_SECONDS]
        self._backgrounds = {
            kind: [samples for s in sounds if s.kind == kind and (samples := s.read()).size]
            for kind in ("noise", "music")
        }
        self._backgrounds["noise"] = self._backgrounds["noise"] or [_pink_noise(rng)]
        self._talkers = []
        for index in rng.permutation(len(clips))[:_BABBLE_POOL]:
            try:
                if (samples := read_clip(clips[index].path)).size:
                    self._talkers.append((clips[index].speaker, samples))
            except AudioError:
                continue  # reported when its own turn comes

    def versions(
        self, samples: Floats, speaker: str, seed: int
    ) -> Iterator[tuple[str, Floats | bytes]]:
        """Named 16 kHz arrays, or a file's bytes."""
        rng = np.random.default_rng(seed)
        onset = speech_onset(samples)
        for name, seconds in LENGTHS.items():
            if (end := onset + round(seconds * SAMPLE_RATE)) <= len(samples):
                yield name, samples[onset:end]
        sounds = {
            kind: pool[rng.integers(len(pool))] for kind, pool in self._backgrounds.items() if pool
        }
        if others := [talker for name, talker in self._talkers if name != speaker]:
            chosen = [others[index] for index in rng.permutation(len(others))[:_BABBLE_TALKERS]]
            sounds["babble"] = np.sum(
                [np.resize(t / acoustics.rms(t), len(samples)) for t in chosen], 0
            )
        for kind, sound in sounds.items():
            for snr in _SNRS_DB:
                yield f"{kind} at {snr} dB", acoustics.add_background(samples, sound, snr, rng)
        room = acoustics.convolve(samples, self._rooms[rng.integers(len(self._rooms))])
        yield "room", room
        noisy = acoustics.add_background(room, sounds["noise"], _ROOM_SNR_DB, rng)
        yield f"room, noise at {_ROOM_SNR_DB} dB", noisy
        yield "telephone", acoustics.telephone(samples)


def speech_onset(samples: Floats) -> int:
    """The first frame within 15 dB of the loud ones: found without the model under test."""
    power = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES).var(1)
    if not power.size:
        return 0
    return HOP_SAMPLES * int(np.argmax(power >= np.percentile(power, 95) / 10 ** (_ONSET_DB / 10)))


def _pink_noise(rng: np.random.Generator) -> Floats:
    spectrum = np.fft.rfft(rng.normal(size=20 * SAMPLE_RATE))
    return np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)) + 400)).astype(np.float32)
