"""What is done to each recording of a collection. A job can be sent to another process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from voicenet_edge.audio.source import Channel
from voicenet_edge.batch.inputs import Item, member_at
from voicenet_edge.errors import AudioError
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Event, Gap, Result
from voicenet_edge.timeline.speaking import SpeakingTime

Record = Result | Gap | SpeakingTime


@dataclass(frozen=True)
class Job:
    """Gives a result for each recording, or for each of its channels."""

    net: VoiceNet
    channel: Channel = None
    track: int | None = None

    def records(self, item: Item) -> Iterator[Record]:
        """A recording that cannot be read ends with a result of the status `error`."""
        try:
            if item.problem:
                raise AudioError(f"{item.source}: {item.problem}")
            for record in self._run(item.source if item.content is None else item.content):
                yield replace(record, source=item.source)
        except AudioError as error:
            cause = str(error)
            if item.content is not None:  # which has no name, or not its own
                cause = f"{item.source}: {cause.partition(': ')[2]}"
            yield Result(source=item.source, status="error", error=cause)

    def _run(self, audio: Any) -> Iterator[Record]:
        results = self.net.classify(audio, channel=self.channel, track=self.track)
        yield from results if isinstance(results, list) else [results]


@dataclass(frozen=True)
class SegmentJob(Job):
    """Gives each recording's turns, and last its speaking time."""

    gaps: bool = False

    def _run(self, audio: Any) -> Iterator[Record]:
        timeline = self.net.segment(audio, channel=self.channel, track=self.track)
        passed: list[Record] = []
        timeline.on_gap = passed.append if self.gaps else None
        for event in timeline:
            yield from [*passed, event]
            passed.clear()
        yield from [*passed, timeline.speaking_time]


def record_from(fields: dict[str, Any]) -> Record:
    """The reverse of a record's `to_dict`."""
    kind = fields.get("event")
    if kind == "gap":
        return Gap(*(fields[name] for name in ("source", "start", "end", "kind")))
    if kind == "summary":
        parts = (fields[name] for name in ("source", "gender", "age", "duration"))
        return replace(SpeakingTime(*parts), warnings=(*fields["warnings"],), gaps=fields["gaps"])
    return (Event if kind else Result).from_dict(fields)


def classify_path(net: VoiceNet, path: str) -> Result:
    """For a path that `recordings` gave. One that cannot be read gets the status `error`."""
    with member_at(path) as item:
        (result,) = Job(net).records(item)
    assert isinstance(result, Result)
    return result
