"""What a result rests on, found by hiding parts of the recording and asking the model again."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio import pcm
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.features.framer import Frames, framed
from voicenet_edge.features.mel import BLOCK_SECONDS, MEL_BANDS, STEP_WIDTH, STEPS_PER_BLOCK
from voicenet_edge.pipeline.decision import Decider, conditions_in
from voicenet_edge.pipeline.pooling import COUNT, statistics
from voicenet_edge.pipeline.recording import Recording, pool_by_block, pool_recording, result_of
from voicenet_edge.results import Result
from voicenet_edge.samples import SAMPLES

MAX_SECONDS = 120
_BORDERS_HZ = (0, 170, 300, 500, 750, 1000, 1500, 2300, 3400, 5000, 8000)
_SUREST = 1e-12

Reals = NDArray[np.float64]
Run = tuple[int, Floats]  # samples in one format, with their rate


@dataclass(frozen=True)
class Reasons:
    """Each figure is how far the log-odds of `likeliest` fall when that part is hidden."""

    likeliest: str
    log_odds: float
    moments: list[float]
    bands: list[float]
    cells: list[list[float]]  # for each band, hidden at each moment alone
    # These three add up to `log_odds`: those of a neutral voice, and two Shapley values.
    neutral: float
    mfcc: float
    encoder: float


@dataclass(frozen=True)
class Explanation:
    """Unless the result's status is `ok`, there are no moments and no reasons."""

    result: Result
    moments_seconds: list[tuple[float, float]]
    bands_hz: list[tuple[int, int]]
    gender: Reasons | None = None
    age: Reasons | None = None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "result": self.result.to_dict()}


def explain(source: Source, decider: Decider) -> Explanation:
    runs = [
        (rate, np.concatenate([chunk for _, chunk in chunks]))
        for (rate, _), chunks in groupby(source, lambda item: (item[0], item[1].shape[1]))
    ]
    frames = list(framed((rate, part) for rate, samples in runs for part in pcm.split(samples)))
    recording, blocks = _pool(frames, decider)
    result = result_of(recording, decider, source.name, source.warnings)
    bands_hz = list(pairwise(_BORDERS_HZ))
    if not (result.gender and result.age):
        return Explanation(result, [], bands_hz)
    heads = decider.gender, decider.age
    likeliest = result.gender.likeliest, result.age.likeliest
    total = np.sum(list(blocks.values()), axis=0)
    actual = statistics(total)
    conditions = conditions_in(total, actual)  # held, so that only the voice's part is measured

    def log_odds(pooled: Floats) -> Reals:
        distributions = decider.distributions(decider.networks.classify(pooled), conditions)
        chosen = [
            head.by_class(each)[head.labels.index(name)]
            for head, each, name in zip(heads, distributions, likeliest, strict=True)
        ]
        return np.array([math.log(max(p, _SUREST) / max(1 - p, _SUREST)) for p in chosen])

    neutral = np.mean([_pooled(Source(sample), decider) for sample in SAMPLES], axis=0)
    in_full, nothing = log_odds(actual), log_odds(neutral)

    def fall(sums: Any) -> Reals:
        return in_full - (log_odds(statistics(sums)) if sums[COUNT] > 0.5 else nothing)

    bands, cells = [], []
    for band in bands_hz:
        _, without = _pool(_without_band(runs, *band), decider)
        bands.append(fall(sum(without.values(), np.zeros_like(total))))
        cells.append([fall(total - row + without.get(block, 0)) for block, row in blocks.items()])
    mfcc_alone = log_odds(np.concatenate([actual[:MEL_BANDS], neutral[MEL_BANDS:]]))
    encoder_alone = log_odds(np.concatenate([neutral[:MEL_BANDS], actual[MEL_BANDS:]]))
    power = np.concatenate([some.power for some in frames]).reshape(-1, STEPS_PER_BLOCK, STEP_WIDTH)
    figures = {
        "log_odds": in_full,
        "moments": [fall(total + _change_by_silencing(b, power, blocks, decider)) for b in blocks],
        "bands": bands,
        "cells": cells,
        "neutral": nothing,
        "mfcc": (mfcc_alone - nothing + in_full - encoder_alone) / 2,
        "encoder": (encoder_alone - nothing + in_full - mfcc_alone) / 2,
    }
    gender, age = (
        Reasons(name, **{k: np.array(v)[..., head].round(4).tolist() for k, v in figures.items()})
        for head, name in enumerate(likeliest)
    )
    moments = [
        (
            round(block * BLOCK_SECONDS, 2),
            round(min((block + 1) * BLOCK_SECONDS, result.duration), 2),
        )
        for block in blocks
    ]
    return Explanation(result, moments, bands_hz, gender, age)


def _pool(frames: Iterable[Frames], decider: Decider) -> tuple[Recording, dict[int, Reals]]:
    """In double precision, since rows are taken out of their total again."""
    recording, blocks = pool_by_block(frames, decider.networks, decider.tuning)
    return recording, {number: row.astype(np.float64) for number, row in blocks.items()}


def _pooled(source: Source, decider: Decider) -> Floats:
    tuning = replace(decider.tuning, speech_evidence=-math.inf)
    return statistics(pool_recording(framed(source), decider.networks, tuning).tally.sums[0])


def _without_band(runs: list[Run], low: float, high: float) -> Iterator[Frames]:
    """Filters the samples: a band cut out of the features alone is a sound that cannot exist."""

    def chunks() -> Iterator[tuple[int, Floats]]:
        for rate, samples in runs:
            size = 1 << len(samples).bit_length()
            spectrum = np.fft.rfft(samples, size, axis=0, norm="ortho")
            spectrum[round(low * size / rate) : round(high * size / rate)] = 0
            filtered = np.fft.irfft(spectrum, size, axis=0, norm="ortho")[: len(samples)]
            yield from ((rate, part) for part in pcm.split(filtered))

    return framed(chunks())


def _change_by_silencing(
    block: int, power: Floats, blocks: dict[int, Reals], decider: Decider
) -> Any:
    """What happens to the sums, as far on as the encoder and the level remember the block."""
    memory = round(decider.tuning.memory_blocks)
    first = max(block - memory, 0)
    shown = power[first : block + memory + 1]
    hidden = shown.copy()
    hidden[block - first] = 0
    before, after = (
        decider.encoder().push(part.reshape(-1, MEL_BANDS), len(part) * STEPS_PER_BLOCK).sums
        for part in (shown, hidden)
    )
    return (after - before)[[first + index in blocks for index in range(len(shown))]].sum(0)
