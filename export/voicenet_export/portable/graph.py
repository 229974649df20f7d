"""The runtime's whole path as one network, from its own constants and training's own modules."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from voicenet_edge.features import mel
from voicenet_edge.features.mel import STEP_SECONDS, STEPS_PER_BLOCK
from voicenet_edge.labels import CHILDHOOD_YEARS
from voicenet_edge.model import calibration, outputs
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.pipeline.decision import QUANTILES
from voicenet_edge.pipeline.pooling import PAUSE_BLOCKS
from voicenet_edge.pipeline.speech import DOUBT_SECONDS
from voicenet_edge.pipeline.utterances import LONGEST_BLOCKS
from voicenet_edge.portable import calibration_table
from voicenet_export.convert.float_backend import Folded
from voicenet_training.model.network import EdgeModel, pool


def _constant(values: ArrayLike) -> Tensor:
    return nn.Buffer(torch.tensor(np.asarray(values), dtype=torch.float32))


def _largest_of_last(values: Tensor, count: int) -> Tensor:
    """For each of a row of values that are not negative, itself included."""
    padded = functional.pad(values, (count - 1, 0))[None, None, None]
    return functional.max_pool2d(padded, (1, count), 1)[0, 0, 0]


class _Features(nn.Module):
    """The transform is a convolution, since not every runtime has an FFT."""

    def __init__(self) -> None:
        super().__init__()
        used = np.flatnonzero(mel.mel_weights().any(axis=1))
        waves = np.fft.rfft(np.diag(mel.analysis().window.astype(float)), norm="ortho")[:, used].T
        self.waves = _constant(np.concatenate([waves.real, waves.imag])[:, None, None])
        self.bands = _constant(np.tile(mel.mel_weights()[used], (2, 1)))

    def forward(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """The steps, as `mel.normalise` gives them, and the energy of each."""
        padded = torch.cat([audio[:, :1].expand(1, mel.OVERLAP_SAMPLES), audio], dim=1)
        # A step's first frames, and its second ones.
        halves = torch.cat([padded[:, : -mel.HOP_SAMPLES], padded[:, mel.HOP_SAMPLES :]])
        spectra = functional.conv2d(halves[:, None, None], self.waves, stride=(1, mel.STEP_SAMPLES))
        first, second = spectra[:, :, 0].square().mT @ self.bands
        power = torch.cat([first, second], dim=1)
        level = _largest_of_last(energy := power.sum(1), mel.LEVEL_STEPS).clamp(min=mel.SILENT)
        return (power * (mel.STEP_WIDTH / level)[:, None] + mel.FLOOR).log()[None], energy


class _Speech(nn.Module):
    """The rules of `voicenet_edge.pipeline.speech`, with comparisons in place of its loops."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        self._tuning = bundle.tuning

    def forward(self, logits: Tensor, energy: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's weight in the pool, and 1 if the recording counts as speech."""
        tuning, heads = self._tuning, outputs.by_step_head(logits)
        speech = (heads[outputs.SPEECH] > 0).float() * is_real
        each = heads[outputs.SPEECH].clamp(max=tuning.surest_step) - tuning.lukewarm_step
        each = speech * (each - tuning.musical_doubt * (heads[outputs.MUSIC] > 0).float())
        block = ((torch.ones_like(speech).cumsum(0) - 0.5) / STEPS_PER_BLOCK).floor()
        before = functional.pad(speech * (block + PAUSE_BLOCKS + 1), (1, 0))[:-1]
        # A step starts an utterance unless speech within a pause before it reaches its block.
        reach = _largest_of_last(before, (PAUSE_BLOCKS + 1) * STEPS_PER_BLOCK)
        starts = speech * (reach <= block).float()
        utterance = starts.cumsum(0)
        first_block = ((utterance[:, None] == utterance).float() * (starts * block)).sum(1)
        piece = first_block + ((block - first_block + 0.5) / LONGEST_BLOCKS).floor()
        evidence = ((piece[:, None] == piece).float() * each).sum(1)
        loudness = energy * speech.sum() / (energy * speech).sum().clamp(min=mel.SILENT)
        other = (loudness.clamp(max=tuning.loudest_other) * (is_real - speech)).sum()
        doubt = (1 + other * STEP_SECONDS / DOUBT_SECONDS).clamp(max=tuning.most_doubt)
        is_speech = (evidence.max() / doubt >= tuning.speech_evidence).float()
        return speech * (evidence >= tuning.speech_evidence).float(), is_speech


class _Heads(nn.Module):
    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        years = calibration.Years(bundle.age.crowd, bundle.ages)
        gender, age = (
            calibration.CalibratedHead(head, bundle.ages, "onnx") for head in bundle.heads.values()
        )
        self.table = _constant(calibration_table(bundle))
        self.gender_shares, self.age_shares = _constant(gender.shares), _constant(age.shares)
        self.powers, self.grown_shares = _constant(years.powers), _constant(years.grown_shares)
        self.members, self.quantiles = _constant(years.members), _constant(np.sort(QUANTILES))

    def forward(self, logits: Tensor, pooled: Tensor, seconds: Tensor) -> tuple[Tensor, ...]:
        """Without speech, they are the priors."""
        treble = pooled[:, calibration.FIRST_TREBLE_BAND : mel.MEL_BANDS].mean(1)
        one = torch.ones_like(seconds)
        conditions = [one, calibration.brevity(seconds), calibration.dullness(treble).clamp(0, 1)]
        inputs = torch.cat([condition * torch.cat([logits[0], one]) for condition in conditions])
        # Element by element, so that no converter rearranges the table that `calibrate` rewrites.
        scores = ((inputs[:, None] * self.table).sum(0) * (seconds > 0).float())[None]
        genders = len(self.gender_shares)
        gender = scores[:, :genders].softmax(1) * self.gender_shares
        grown = (scores[:, genders + 1 :] @ self.powers).softmax(1)
        child = scores[:, genders, None].clamp(max=50).exp().expand(1, CHILDHOOD_YEARS)
        age = torch.cat([child, grown / (grown * self.grown_shares).sum()], 1) * self.age_shares
        age = age / age.sum()
        years = (age.cumsum(1) < self.quantiles[:, None]).float().sum(1)
        return gender / gender.sum(), age @ self.members, years[None]


class Portable(nn.Module):
    """`samples` is how many of `audio` are real, where its length is fixed."""

    def __init__(self, model: EdgeModel, bundle: Bundle) -> None:
        super().__init__()
        self.features, self.encoder, self.speech = _Features(), model.encoder, _Speech(bundle)
        self.classifier, self.heads = Folded(model.classifier), _Heads(bundle)
        self.eval()

    def forward(self, audio: Tensor, samples: Tensor | None = None) -> dict[str, Tensor]:
        steps, energy = self.features(audio)
        embedding, logits, *_ = self.encoder(steps, self.encoder.initial_state(1))
        is_real = torch.ones_like(energy)
        if samples is not None:
            is_real = (is_real.cumsum(0) * mel.STEP_SAMPLES <= samples.float()).float()
        weights, is_speech = self.speech(logits[0], energy, is_real)
        seconds = (weights.sum() * is_speech * STEP_SECONDS)[None]
        pooled = pool(steps, embedding, weights[None])
        gender, age, years = self.heads(self.classifier(pooled), pooled, seconds)
        return {"gender": gender, "age": age, "years": years, "speech_seconds": seconds}
