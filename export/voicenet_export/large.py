"""A large bundle: a small model's networks, and a second one for age that is fitted in int8."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge
from tqdm import tqdm

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import STEP_SECONDS
from voicenet_edge.labels import CHILD
from voicenet_edge.model.backends import Backend, load_backend
from voicenet_edge.model.backends.onnx import WINDOWS_FILE, open_session, window_network
from voicenet_edge.model.backends.tflite import MODEL_FILE
from voicenet_edge.model.bundle import EDGE, LARGE, Bundle, Tuning
from voicenet_edge.model.calibration import YEAR_SCORES, Head, Reals
from voicenet_edge.model.outputs import WINDOWS
from voicenet_export.calibration.norms import with_confusions
from voicenet_export.calibration.outputs import frames_of, output_for
from voicenet_export.convert.onnx import to_window_network
from voicenet_export.destination import write_bundle
from voicenet_export.examples import Audio
from voicenet_export.heads import calibrated, uncalibrated
from voicenet_training.cache import cached, code_digest, digest
from voicenet_training.config import LargeConfig
from voicenet_training.data import channels
from voicenet_training.data.clips import read_speech
from voicenet_training.data.splits import Splits
from voicenet_training.large.network import WindowModel
from voicenet_training.large.targets import years_and_weights
from voicenet_training.quiet import quiet

_COMPARED_CLIPS = 200  # with the float network, which is slow
_ROOMS = 40


def export_large(
    small: Bundle, splits: Splits, config: LargeConfig, out: Path, cache: Path
) -> Bundle:
    if small.kind != EDGE or not small.outputs.has_years:
        raise UsageError(f"--large adds to a small model that gives years, and not {small.folder}")
    model = WindowModel(config.large.whisper, config.large.layers)
    _fit_head(model, small, splits, config, cache)
    with quiet():
        network = to_window_network(model)
    files = {name: small.read(name) for name in small.checksums if name != MODEL_FILE}
    bundle = _calibrated(model, network, small, splits, config, out)
    return write_bundle(bundle, {**files, WINDOWS_FILE: network})


def _windows(samples: Floats, networks: Backend, tuning: Tuning) -> list[Floats]:
    """Its windows of steps, cut just as the runtime cuts them."""
    found = []

    def keep(steps: Floats) -> float:
        found.append(steps.copy())
        return 0

    networks.age_window = keep
    output_for(frames_of(samples), networks, tuning)
    return found


def _fit_head(
    model: WindowModel, small: Bundle, splits: Splits, config: LargeConfig, cache: Path
) -> None:
    """A ridge regression on the int8 layers' means, for clips as recorded and through a channel."""
    taken: Counter[str] = Counter()
    clips = []
    for clip in splits.train:
        taken[clip.speaker] += 1
        clips += [clip] * (not clip.speaker or taken[clip.speaker] <= config.large.speaker_clips)
    networks = load_backend("onnx", small, 1)
    each = (_windows(read_speech(clip.path), networks, small.tuning) for clip in clips)
    seconds = np.array([sum(map(len, windows)) * STEP_SECONDS for windows in each])
    years, weights = years_and_weights(clips, seconds, config, cache)
    known = np.flatnonzero(~np.isnan(years) & (seconds > 0))
    features = _features([clips[n] for n in known], model, small, splits, config, cache)
    is_heard = features.any(2)
    rows = features[is_heard].astype(np.float64)
    wanted, shares = (np.c_[values[known], values[known]][is_heard] for values in (years, weights))
    scale = rows.std(0) + 1e-6
    ridge = Ridge(config.large.penalty * shares.sum()).fit(rows / scale, wanted, shares)
    model.weights[:] = torch.from_numpy(ridge.coef_ / scale)
    model.bias[:] = float(ridge.intercept_)


def _features(
    clips: Sequence[Clip],
    model: WindowModel,
    small: Bundle,
    splits: Splits,
    config: LargeConfig,
    cache: Path,
) -> Floats:
    """(clips, 2, features), with zeros where no speech was heard. Each takes a window or two."""
    with quiet():
        session = open_session(network := to_window_network(model), torch.get_num_threads())
    around = channels.surroundings(splits.train_sounds, min(config.data.rooms, _ROOMS), config.seed)
    networks = load_backend("onnx", small, 1)
    sounds = [digest(sound.path) for sound in splits.train_sounds]
    key = digest(code_digest(__name__), network, small.checksums, sounds, config.seed)

    def of_clip(clip: Clip) -> Floats:
        rng = np.random.default_rng([config.seed, int(digest(clip.path), 16)])
        samples = read_speech(clip.path)
        versions = samples, channels.change_channel(samples, around, rng)
        means = np.zeros((2, len(model.weights)), np.float32)
        for mean, version, most in zip(means, versions, (2, 1), strict=True):
            windows = _windows(version, networks, small.tuning)
            if longest := sorted(windows, key=len, reverse=True)[:most]:
                each = [session.run(["features"], {"steps": w[None]})[0][0] for w in longest]
                mean[:] = np.average(each, 0, [len(window) for window in longest])
        return means

    return np.stack([
        cached(cache / f"windows-{key}" / f"{digest(clip.path)}.npy", partial(of_clip, clip))
        for clip in tqdm(clips, "features", disable=None)
    ])  # fmt: skip


def _calibrated(
    model: WindowModel,
    network: bytes,
    small: Bundle,
    splits: Splits,
    config: LargeConfig,
    out: Path,
) -> Bundle:
    """Only the years are calibrated anew. Gender and childhood stay the small model's own."""
    outputs = replace(small.outputs, age=(*small.outputs.age, WINDOWS))
    facts = uncalibrated(out, outputs, config, splits).provenance
    facts = {name: value for name, value in facts.items() if name != "steps"}
    facts |= {"teacher": Path(config.large.teacher).name, "precision": "int8"}
    facts |= {"built_on": Path(config.large.whisper).name, "layers": config.large.layers}
    networks, audio = load_backend("onnx", small, torch.get_num_threads()), Audio(splits, config)

    def inputs_of(count: int | None) -> list[Reals | None]:
        versions = tqdm(audio.versions[:count], "calibrating", disable=None)
        return [output_for(version.frames, networks, small.tuning).inputs for version in versions]

    with torch.inference_mode():
        networks.age_window = lambda steps: float(model(torch.from_numpy(steps)[None])[0])
        wanted = inputs_of(min(_COMPARED_CLIPS, len(audio.dev_clips)))
    networks.age_window = window_network(network, torch.get_num_threads())
    inputs, gender, own_age = inputs_of(None), _widened(small.gender), _widened(small.age)
    bundle = replace(small, folder=out, kind=LARGE, outputs=outputs, provenance=facts)
    bundle = replace(bundle, gender=gender, age=replace(own_age, confusion=[]))
    bundle = calibrated(bundle, "onnx", [v.clip for v in audio.versions], inputs, wanted)
    table, child = np.array(bundle.age.calibration["onnx"]), YEAR_SCORES.index(CHILD)
    table[..., child] = np.array(own_age.calibration["onnx"])[..., child]
    age = replace(bundle.age, calibration={"onnx": table.tolist()})
    counted = with_confusions(
        replace(bundle, gender=gender, age=age), audio.dev_clips, inputs[: len(audio.dev_clips)]
    )
    return replace(counted, gender=gender)


def _widened(head: Head) -> Head:
    """For ONNX alone, with a row of zeros for the new output, before that of the bias."""
    table = np.insert(head.calibration["onnx"], -1, 0, axis=1)
    return replace(head, calibration={"onnx": table.tolist()})
