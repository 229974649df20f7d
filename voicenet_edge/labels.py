"""The classes that a model tells apart."""

import math
from dataclasses import dataclass

HEADS = ("gender", "age")
GENDERS = ("female", "male")
CHILD = "child"
CHILDHOOD_YEARS = 13  # what the model takes for a child, whatever the age groups are


@dataclass(frozen=True)
class AgeRange:
    """From `low` years up to, but not including, `high`."""

    low: float
    high: float = math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"{self.low:g}+"
        return f"{self.low:g}" + f"-{self.high - 1:g}" * (self.high - self.low > 1)

    @property
    def middle(self) -> float:
        """Most people in an open range are near its start."""
        return (self.low + self.high) / 2 if self.high < math.inf else self.low + 10


@dataclass(frozen=True)
class AgeGroups:
    """Named, adjoining ranges of age; `starts` holds the first year of each."""

    names: tuple[str, ...] = (CHILD, "young", "adult", "senior")
    starts: tuple[int, ...] = (0, CHILDHOOD_YEARS, 30, 60)

    @property
    def ranges(self) -> list[AgeRange]:
        ends = (*self.starts[1:], math.inf)
        return [AgeRange(low, high) for low, high in zip(self.starts, ends, strict=True)]

    def overlapping(self, age: AgeRange) -> list[bool]:
        return [age.low < group.high and group.low < age.high for group in self.ranges]

    def name_of(self, age: AgeRange | None) -> str | None:
        """The group that holds the whole of `age`, if there is one."""
        if age is None or sum(hits := self.overlapping(age)) != 1:
            return None
        return self.names[hits.index(True)]
