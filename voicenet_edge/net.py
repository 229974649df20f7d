"""The entry point of the library."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, overload

from voicenet_edge.audio import pcm
from voicenet_edge.audio.source import EACH, Audio, Channel, Source
from voicenet_edge.errors import UsageError
from voicenet_edge.features.framer import framed
from voicenet_edge.live.stream import OnFinal, Stream
from voicenet_edge.live.visits import Visits
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.bundle import LARGE, REFERENCE, Bundle, find_bundle
from voicenet_edge.model.site import Priors, Site, Thresholds
from voicenet_edge.pipeline.decision import Decider, Heads
from voicenet_edge.pipeline.recording import pool_each_channel, pool_recording, result_of
from voicenet_edge.results import Origin, Result

if TYPE_CHECKING:
    from voicenet_edge.live.listener import Listener
    from voicenet_edge.pipeline.explanation import Explanation
    from voicenet_edge.timeline import Timeline

_State = tuple[Bundle, str, int, Site]


class VoiceNet:
    """A loaded model. It keeps nothing between calls, and serves many threads and streams.

    `model` is "large", or a bundle's folder. `priors` are the shares of the classes at your site,
    and `thresholds` the confidence that a label needs; each has the keys "gender" and "age", or
    either. Streams and microphones pass over voices under `min_level_db`, so that bystanders are
    not classified.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        backend: str = "onnx",
        threads: int = 1,
        priors: Priors | None = None,
        thresholds: Thresholds | None = None,
        min_level_db: float | None = None,
    ) -> None:
        if not isinstance(threads, int) or threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads!r}")
        bundle = find_bundle(model)
        self.__setstate__((bundle, backend, threads, Site(priors, thresholds, min_level_db)))

    def __getstate__(self) -> _State:
        """The networks travel too, since another machine need not have the folder."""
        held = {name: self.bundle.read(name) for name in self.bundle.checksums}
        return replace(self.bundle, held=held), self.backend, self._threads, self._site

    def __setstate__(self, state: _State) -> None:
        self.bundle, self.backend, self._threads, self._site = state
        self._reference = None
        if self.bundle.kind == REFERENCE:
            from voicenet_edge.pipeline.reference import Reference

            self._reference = Reference(*state)
            self.heads: Heads = self._reference.heads
        else:
            networks = load_backend(self.backend, self.bundle, self._threads)
            self.heads = Decider(self.bundle, networks, self.backend, self._site)

    @property
    def _edge(self) -> Decider:
        if not isinstance(self.heads, Decider):
            raise UsageError(
                f"{self.bundle.folder} is a reference bundle, which only classifies whole "
                f"recordings; for anything else, use an edge bundle such as the shipped one"
            )
        return self.heads

    @overload
    def classify(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        max_seconds: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> Result: ...

    @overload
    def classify(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        max_seconds: float | None = None,
        channel: Literal["each"],
        track: int | None = None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> list[Result]: ...

    def classify(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        max_seconds: float | None = None,
        channel: Channel = None,
        track: int | None = None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> Result | list[Result]:
        """The result for a path, a file's bytes, a binary file, or an array with its rate.

        Channels and tracks count from 1, and `channel="each"` gives a list, with one for each.
        `is_cancelled` is asked every few milliseconds, and ends the call with an `AudioError`.
        """
        if self._reference and channel != EACH:
            max_seconds = min(max_seconds or math.inf, self._reference.MAX_SECONDS)
        source = Source(audio, sample_rate, max_seconds, channel, track, is_cancelled)
        if self._reference and not source.is_split:
            return self._reference.classify(source)
        decider = self._edge
        if source.is_split:
            each = pool_each_channel(framed(source, apart=True), decider.networks, decider.tuning)
            return [
                result_of(recording, decider, Origin(source.name, number), source.warnings)
                for number, recording in enumerate(each, 1)
            ]
        recording = pool_recording(framed(source), decider.networks, decider.tuning)
        return result_of(recording, decider, source.origin, source.warnings)

    def segment(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
    ) -> Timeline:
        """The `final` event of each turn in a recording of any length, and the speaking times."""
        from voicenet_edge.timeline import Timeline

        source = Source(audio, sample_rate, None, channel, track)
        return Timeline(source, self._edge, self.bundle.voice_space())

    def explain(self, audio: Audio, sample_rate: int | None = None) -> Explanation:
        """Which moments, frequency bands and features the result for a short recording rests on."""
        from voicenet_edge.pipeline.explanation import MAX_SECONDS, explain

        if self.bundle.kind == LARGE:
            raise UsageError("only a small model can be explained; leave the large one out")
        return explain(Source(audio, sample_rate, MAX_SECONDS), self._edge)

    def stream(
        self,
        sample_rate: int | None = None,
        *,
        channels: int | None = None,
        on_final: OnFinal | None = None,
        channel: int | None = None,
        visits: bool = False,
    ) -> Stream:
        """A stream to feed with chunks. Without `channels`, the first chunk's shape decides."""
        return Stream(
            self._edge,
            pcm.check_format(sample_rate),
            channels,
            on_final=on_final,
            channel=channel,
            visits=self._visits(visits),
        )

    def listen(
        self,
        device: int | str | None = None,
        *,
        seconds: float | None = None,
        on_state: Callable[[str], None] | None = None,
        on_final: OnFinal | None = None,
        channel: int | None = None,
        visits: bool = False,
    ) -> Listener:
        """Opens a microphone, by number or part of its name, and returns its events."""
        from voicenet_edge.live.listener import Listener

        return Listener(
            self._edge, device, seconds, on_state, on_final, channel, self._visits(visits)
        )

    def _visits(self, wanted: bool) -> Visits | None:
        return Visits(self._edge, self.bundle.voice_space()) if wanted else None

    @property
    def min_level_db(self) -> float | None:
        return self.heads.min_level_db

    @property
    def priors(self) -> Priors:
        return {"gender": dict(self.heads.gender.priors), "age": dict(self.heads.age.priors)}

    @property
    def thresholds(self) -> Thresholds:
        return {"gender": self.heads.gender.threshold, "age": self.heads.age.threshold}

    def __repr__(self) -> str:
        return (
            f"VoiceNet({str(self.bundle.folder)!r}, backend={self.backend!r}, "
            f"priors={self.priors}, thresholds={self.thresholds})"
        )
