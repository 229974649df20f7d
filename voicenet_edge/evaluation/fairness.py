"""Whether the model serves some groups of speakers worse than others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fairlearn.metrics import (
    MetricFrame,
    count,
    demographic_parity_difference,
    equal_opportunity_difference,
)

from voicenet_edge.evaluation.metrics import Answer, mean_recall, number

SMALL_SPEAKERS = 30
# Our own line between languages with much and with little speech data to train on.
_WELL_RESOURCED = {"ar", "de", "en", "es", "fr", "it", "ja", "ko", "nl", "pl", "pt", "ru", "zh"}


def resources_of(language: str) -> str | None:
    code = language.replace("_", "-").split("-")[0]
    if not 2 <= len(code) <= 3:
        return None
    return "well resourced" if code in _WELL_RESOURCED else "poorly resourced"


def fairness(
    answers: Sequence[Answer],
    groups: Sequence[str],
    labels: Sequence[str],
    least_speakers: int = SMALL_SPEAKERS,
) -> dict[str, Any]:
    """Rates for each group; then, for each class in turn, the widest gaps between large groups."""
    truth, guess = np.array([a.truth for a in answers]), np.array([a.guess for a in answers])

    def over(statistic: Any) -> Any:
        return lambda indices, _: statistic([answers[index] for index in indices])

    indices = np.arange(len(answers))
    rates = MetricFrame(
        metrics={
            "clips": count,
            "speakers": over(lambda some: len({answer.speaker for answer in some})),
            "uar": over(lambda some: mean_recall((a.truth, a.guess) for a in some)),
            "error": over(lambda some: np.mean([a.guess != a.truth for a in some])),
            "abstained": over(
                lambda some: np.mean([bool(a.estimate) > a.is_labelled for a in some])
            ),
            "missed_speech": over(lambda some: np.mean([a.estimate is None for a in some])),
        },
        y_true=indices,
        y_pred=indices,
        sensitive_features=list(groups),
    ).by_group.to_dict("index")
    table = {
        name: {
            **{key: int(row.pop(key)) for key in ("clips", "speakers")},
            **{key: number(value) for key, value in row.items()},
        }
        for name, row in rates.items()
    }
    for row in table.values():
        row["small"] = (row["speakers"] or 0) < least_speakers
    members = np.array(groups)
    large = np.isin(members, [name for name, row in table.items() if not row["small"]])
    gaps: dict[str, dict[str, float | None]] = {}
    for label in labels:
        gaps[label] = {}
        for name, difference, among in (
            ("demographic_parity", demographic_parity_difference, large),
            ("equal_opportunity", equal_opportunity_difference, large & (truth == label)),
        ):
            gap = np.nan
            if len(set(members[among])) > 1:
                positives = (truth[among] == label).astype(int), (guess[among] == label).astype(int)
                gap = difference(*positives, sensitive_features=members[among])
            gaps[label][name] = number(gap)
    return {"groups": table, "differences": gaps}
