"""What each column of the networks' outputs means. Nothing else may rely on their order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voicenet_edge.labels import CHILD, GENDERS

# The encoder's logits for each step: whether it is speech; if so, whether a woman's, and whether a
# woman's and a man's at once; and whether there is music. Format 1 has the first two.
SPEECH, CUE, OVERLAP, MUSIC = STEP_HEADS = ("speech", "cue", "overlap", "music")
YEARS = "scaled years"
WINDOWS = "scaled years by windows"  # the large model's last: the mean of its second network's


def by_step_head[Array: Any](logits: Array) -> dict[str, Array]:
    return {head: logits[..., column] for column, head in enumerate(STEP_HEADS[: logits.shape[-1]])}


@dataclass(frozen=True)
class Outputs:
    """The classifier's. In format 1 and the reference model, age has one for each group."""

    gender: tuple[str, ...] = GENDERS
    age: tuple[str, ...] = (CHILD, YEARS)

    def __len__(self) -> int:
        return len(self.gender) + len(self.age)

    @property
    def has_years(self) -> bool:
        return YEARS in self.age

    @property
    def has_windows(self) -> bool:
        return WINDOWS in self.age

    def columns(self, head: str) -> list[int]:
        first = {"gender": 0, "age": len(self.gender)}[head]
        return [first + index for index in range(len(getattr(self, head)))]

    def column(self, head: str, name: str) -> int:
        return self.columns(head)[getattr(self, head).index(name)]  # type: ignore[no-any-return]

    def female_log_odds[Array: Any](self, logits: Array) -> Array:
        female, male = (logits[..., self.column("gender", name)] for name in GENDERS)
        return female - male  # type: ignore[no-any-return]


def scaled_years(years: ArrayLike) -> NDArray[np.float64]:
    """Logarithmic, since voices differ more from 20 to 30 than from 60 to 70; about -2 to 2."""
    return np.asarray(np.log(np.divide(years, 35)) / 0.35)
