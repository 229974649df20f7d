"""A recording's turns as events."""

from collections.abc import Callable, Iterator
from typing import Self

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.features.framer import framed
from voicenet_edge.pipeline.decision import Decider
from voicenet_edge.results import Event, Gap, Origin
from voicenet_edge.timeline.section import Section
from voicenet_edge.timeline.sides import with_sides
from voicenet_edge.timeline.speaking import SpeakingTime


class Timeline:
    """Made by `VoiceNet.segment`. It reads as it is iterated over, once, and keeps no events."""

    def __init__(self, source: Source, decider: Decider, voice_space: Floats | None) -> None:
        self._source, self._decider, self._voice_space = source, decider, voice_space
        self.speaking_time = SpeakingTime.empty(
            source.name, decider.gender.labels, decider.age.labels
        )
        self.on_event: Callable[[Event], None] | None = None
        self.on_gap: Callable[[Gap], None] | None = None  # called before the next turn is given
        self._stretches = self._read()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while isinstance(stretch := next(self._stretches), Gap):
            self.speaking_time.add_gap(stretch)
            if self.on_gap:
                self.on_gap(stretch)
        self.speaking_time.add(stretch)
        if self.on_event:
            self.on_event(stretch)
        return stretch

    def _read(self) -> Iterator[Event | Gap]:
        source, totals, section = self._source, self.speaking_time, None
        every = framed(source, apart=source.is_split)
        for frames, is_split in (
            ((f, True) for f in every) if source.is_split else with_sides(every)
        ):
            channels = range(1, len(frames.by_channel) + 1) if is_split else [source.channel]
            origins = [Origin(source.name, channel) for channel in channels]
            if section and section.origins != origins:
                yield from section.finish()
                section = None
            if not section:
                if (start := round(frames.start, 6)) > totals.duration:
                    yield Gap(source.name, totals.duration, start, "silence")
                section = Section(self._decider, self._voice_space, origins, frames.start)
            totals.duration = round(frames.end, 6)
            yield from section.follow(frames)
            if frames.is_last:
                yield from section.finish()
                section = None
        totals.warnings = tuple(sorted(source.warnings))
