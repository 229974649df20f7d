"""The JSON that the routes take and give, beside the library's own results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from voicenet_edge.kiosk import Period
from voicenet_edge.server.display import Shown
from voicenet_edge.server.uploads import Limits


@dataclass(frozen=True)
class Status:
    """`state` is listening, paused, opted_out, muted, lost, off or closed."""

    state: str
    level_db: int
    paused: bool  # by the operator, even during an opt-out
    opt_out_seconds: int
    warnings: Mapping[str, str]


@dataclass(frozen=True)
class View(Status):
    """All that a page is drawn from."""

    run: str  # changes when the server is restarted
    counts_only: bool
    labels: Mapping[str, Sequence[str]]
    age_starts: Sequence[int]
    number: int  # of the latest visitor
    has_estimate: bool  # for that visitor, even if it is no longer shown
    shown: Shown | None


@dataclass(frozen=True)
class Health:
    status: Literal["ok", "error"]
    state: str
    paused: bool
    opted_out: bool
    warnings: Mapping[str, str]


@dataclass(frozen=True)
class Stats:
    """The first four are the present settings. Each period has its own unit, epsilon and noise.

    An epsilon is null where there is no noise.
    """

    unit: str
    epsilon: float | None
    count_deviation: float
    expiry_days: float
    hours: Sequence[Period]
    days: Sequence[Period]


@dataclass(frozen=True)
class Settings:
    counts_only: bool
    has_token: bool
    labels: Mapping[str, Sequence[str]]
    age_starts: Sequence[int]
    priors: Mapping[str, Mapping[str, float]]
    thresholds: Mapping[str, float]
    min_level_db: float | None
    limits: Limits


@dataclass(frozen=True)
class Correction:
    """Either or both. Null means that the estimate was wrong, and no label is offered."""

    gender: str | None = None
    age: str | None = None


@dataclass(frozen=True)
class Error:
    status: Literal["error"]
    error: str
