"""Speaking times as bars: the shares of all files together, and each file's genders."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from voicenet_edge.report.pictures import as_base64, colour_of
from voicenet_edge.timeline import SpeakingTime

_MOST_FILES, _LONGEST_NAME = 40, 45


def plots(total: SpeakingTime, files: Sequence[SpeakingTime]) -> dict[str, tuple[str, str]]:
    """For the sections of `SpeakingTimes.tables`."""
    overall = Figure(figsize=(10, 2.4), layout="constrained")
    groups = {"gender": total.gender, "age": total.age}
    for axes, (head, seconds) in zip(overall.subplots(1, 2), groups.items(), strict=True):
        shares = np.array([*seconds.values()]) / (total.speech_seconds or 1)
        axes.barh(
            range(len(shares)), shares, color=[colour_of(*pair) for pair in enumerate(seconds)]
        )
        axes.set_yticks(range(len(shares)), seconds, parse_math=False)
        axes.set(title=f"Speaking time by {head}", ylim=(len(shares) - 0.5, -0.5), xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    shown = sorted(files, key=lambda one: -one.speech_seconds)[:_MOST_FILES]
    each = Figure(figsize=(10, 1.4 + 0.24 * len(shown)), layout="constrained")
    axes, left = each.subplots(), np.zeros(len(shown))
    for index, label in enumerate(total.gender):
        minutes = np.array([one.gender[label] for one in shown]) / 60
        axes.barh(range(len(shown)), minutes, left=left, label=label, color=colour_of(index, label))
        left = left + minutes
    names = [str(one.source).encode(errors="replace").decode() for one in shown]
    names = [name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}" for name in names]
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    title = "Each file" if len(shown) == len(files) else f"The {len(shown)} files with most speech"
    axes.set(title=title, xlabel="minutes of speech", ylim=(len(shown) - 0.5, -0.6))
    each.legend(loc="outside lower right", ncols=3)
    return {
        "Overall": (as_base64(overall), "The shares of speaking time"),
        "Files": (as_base64(each), "Minutes of speech in each file, by gender"),
    }
