"""Whether a site still sounds like the speech that the model was calibrated on."""

import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voicenet_edge.audio.level import CLIPPED_SHARE
from voicenet_edge.live.meter import Acoustics
from voicenet_edge.model.bundle import Bundle, Norm, load_bundle
from voicenet_edge.results import Event
from voicenet_models import FIRST_BUNDLE

WINDOW_UTTERANCES = 30
_RAREST_PERCENT = 2.5

_log = logging.getLogger("voicenet_edge")

Utterances = Sequence[tuple[Event, Acoustics]]


@dataclass(frozen=True)
class _Signal:
    read: Callable[[Event, Acoustics], float]  # higher is better
    warning: str
    # A mean is allowed one deviation, or this if it is more. Without it, the signal's median is
    # compared with the worst few of the reference utterances.
    least_margin: float | None = None

    def of(self, utterances: Utterances) -> list[float]:
        return [float(self.read(*utterance)) for utterance in utterances]

    def typical(self, utterances: Utterances) -> float:
        average = statistics.median if self.least_margin is None else statistics.fmean
        return average(self.of(utterances))

    def norm(self, utterances: Utterances) -> Norm:
        values, typical = self.of(utterances), self.typical(utterances)
        if self.least_margin is None:
            lowest = float(np.percentile(values, _RAREST_PERCENT))
        else:
            lowest = typical - max(statistics.pstdev(values), self.least_margin)
        return Norm(round(typical, 3), round(lowest, 3))


def _confidence(event: Event, _: Acoustics) -> float:
    # Not the label, which a site's thresholds and its share of children would move.
    return event.gender.confidence if event.gender else 0.0


_SIGNALS = {
    "level": _Signal(
        lambda _, sound: sound.level_db,
        "voices are unusually quiet; raise the gain, or move the microphone closer",
    ),
    "treble": _Signal(
        lambda _, sound: sound.treble_db,
        "voices sound muffled; check that nothing covers the microphone",
    ),
    "clarity": _Signal(
        lambda _, sound: sound.clarity_db,
        "the room is noisy; move the microphone towards the visitor and away from the noise",
    ),
    "clipping": _Signal(
        lambda _, sound: sound.clipped_share <= CLIPPED_SHARE,
        "voices often clip; lower the gain",
        least_margin=0.25,
    ),
    "abstention": _Signal(
        lambda event, _: any(one and one.label for one in (event.gender, event.age)),
        "the model abstains unusually often; check the microphone, then evaluate it at this site",
        least_margin=0.25,
    ),
    "confidence": _Signal(
        _confidence,
        "the model is unusually unsure; check the microphone, then evaluate it at this site",
        least_margin=0.08,
    ),
}
SIGNALS = tuple(_SIGNALS)


def measure_norms(utterances: Utterances) -> dict[str, Norm]:
    return {name: signal.norm(utterances) for name, signal in _SIGNALS.items()}


class DriftMonitor:
    """Pass `observe` to a stream or a listener as its `on_final`, and read `warnings`.

    The warnings change only after each whole window of utterances, and carry no figures, so that
    watching them does not show any one result. A bundle without norms uses the first model's.
    """

    def __init__(self, bundle: Bundle, *, logs: bool = True) -> None:
        self._logs = logs
        self._norms = bundle.norms or load_bundle(FIRST_BUNDLE).norms
        self._window: list[tuple[Event, Acoustics]] = []
        self.warnings: Mapping[str, str] = {}

    def observe(self, event: Event, acoustics: Acoustics) -> None:
        self._window.append((event, acoustics))
        if len(self._window) < WINDOW_UTTERANCES:
            return
        warnings = {
            name: f"{signal.warning}. This clears after {WINDOW_UTTERANCES} usual utterances"
            for name, signal in _SIGNALS.items()
            if name in self._norms and signal.typical(self._window) < self._norms[name].lowest
        }
        for name in warnings.keys() - self.warnings.keys() if self._logs else ():
            _log.warning(warnings[name])
        self._window, self.warnings = [], warnings
