"""What the visitors' page shows of the latest voice. The page itself remembers none of it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from voicenet_edge.labels import CHILD
from voicenet_edge.results import MIXED, Event

SHOWN_SECONDS = 12  # long enough to read, and gone before the next visitor
KEPT_SECONDS = 60  # for someone who is still in the form that corrects it


@dataclass(frozen=True)
class Answer:
    """`reason` says why there is no label, or that it is the visitor's own."""

    label: str | None
    confidence: float | None = None
    reason: str | None = None  # corrected, mixed, child or unsure
    years: tuple[int, int, int] | None = None  # the median, then the interval


@dataclass(frozen=True)
class Shown:
    number: int  # changes with the visit, or with the utterance where there are no visits
    at: float
    provisional: bool
    gender: Answer
    age: Answer


class Display:
    """Use it from the event loop only."""

    def __init__(
        self, gender_threshold: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._gender_threshold, self._clock = gender_threshold, clock
        self._event: Event | None = None
        self._corrections: dict[str, str | None] = {}
        self._touched, self.number = 0.0, 0

    def add(self, event: Event) -> None:
        if event.event == "visit":  # it says nothing new, and must not prolong the estimate
            return
        if not self._event or self._event.speaker_key != event.speaker_key:
            self._corrections, self.number = {}, self.number + 1
        self._event, self._touched = event, self._clock()

    def correct(self, labels: Mapping[str, str | None]) -> None:
        """It holds for the rest of the visit."""
        self._corrections |= labels
        self._touched = self._clock()

    def clear(self) -> None:
        self._event, self._corrections = None, {}

    @property
    def has_estimate(self) -> bool:
        if self._clock() - self._touched > KEPT_SECONDS:
            self.clear()
        return self._event is not None

    @property
    def shown(self) -> Shown | None:
        event = self._event if self.has_estimate else None
        if (
            not (event and event.gender and event.age)
            or self._clock() - self._touched > SHOWN_SECONDS
        ):
            return None
        why = "mixed" if MIXED in event.warnings else "unsure"
        median, low, high = event.age.years, event.age.low, event.age.high
        years = None if median is None or low is None or high is None else (median, low, high)
        age = Answer(event.age.label, event.age.confidence, None if event.age.label else why, years)
        if "age" in self._corrections:
            age = Answer(self._corrections["age"], reason="corrected")
        # From the probabilities, since a child's label withholds the gender and may be corrected.
        gender = Answer(event.gender.likeliest, event.gender.confidence)
        if "gender" in self._corrections:
            gender = Answer(self._corrections["gender"], reason="corrected")
        elif age.label == CHILD:
            gender = Answer(None, reason="child")
        elif why == "mixed" or event.gender.confidence < self._gender_threshold:
            gender = Answer(None, reason=why)
        return Shown(self.number, event.at, event.event == "partial", gender, age)
