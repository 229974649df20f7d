"""What a result rests on, found by hiding parts of the recording and asking the model again."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio import pcm
from voicenet_edge.audio.chunks import Chunk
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
    runs = _runs(source)
    frames = _framed(runs)
    recording, blocks = _pool(frames, decider)
    result = result_of(recording, decider, source.origin, source.warnings)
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
        _, without = _pool(_framed(_without_band(run, *band) for run in runs), decider)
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
    starts = [
        (some.start + n * BLOCK_SECONDS, some.end)
        for some in frames
        for n in range(some.by_channel.shape[1] * MEL_BANDS // STEP_WIDTH // STEPS_PER_BLOCK)
    ]
    moments = [
        (round(start, 2), round(min(start + BLOCK_SECONDS, end), 2))
        for start, end in (starts[block] for block in blocks)
    ]
    return Explanation(result, moments, bands_hz, gender, age)


def _pool(frames: Iterable[Frames], decider: Decider) -> tuple[Recording, dict[int, Reals]]:
    """In double precision, since rows are taken out of their total again."""
    recording, blocks = pool_by_block(frames, decider.networks, decider.tuning)
    return recording, {number: row.astype(np.float64) for number, row in blocks.items()}


def _pooled(source: Source, decider: Decider) -> Floats:
    tuning = replace(decider.tuning, speech_evidence=-math.inf)
    return statistics(pool_recording(framed(source), decider.networks, tuning).tally.sums[0])


def _runs(source: Source) -> list[Chunk]:
    """Each stretch that has one format and no gap, as one chunk."""
    groups: list[list[Chunk]] = []
    for chunk in source:
        last = groups[-1][0] if groups and not chunk.gap_seconds else None
        if last and (last.rate, last.samples.shape[1]) == (chunk.rate, chunk.samples.shape[1]):
            groups[-1].append(chunk)
        else:
            groups.append([chunk])
    return [g[0]._replace(samples=np.concatenate([c.samples for c in g])) for g in groups]


def _framed(runs: Iterable[Chunk]) -> list[Frames]:
    parts = (
        Chunk(rate, part, 0 if index else gap)
        for rate, samples, gap in runs
        for index, part in enumerate(pcm.split(samples))
    )
    return list(framed(parts))


def _without_band(run: Chunk, low: float, high: float) -> Chunk:
    """Filters the samples: a band cut out of the features alone is a sound that cannot exist."""
    size = 1 << len(run.samples).bit_length()
    spectrum = np.fft.rfft(run.samples, size, axis=0, norm="ortho")
    spectrum[round(low * size / run.rate) : round(high * size / run.rate)] = 0
    samples = np.fft.irfft(spectrum, size, axis=0, norm="ortho")[: len(run.samples)]
    return run._replace(samples=pcm.to_float(samples))  # NumPy 1 gives float64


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
