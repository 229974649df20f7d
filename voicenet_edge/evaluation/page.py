"""A report as one HTML page that loads nothing from outside."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from voicenet_edge.evaluation.report import Report
from voicenet_edge.evaluation.tables import tables
from voicenet_edge.labels import HEADS
from voicenet_edge.report.pictures import as_base64
from voicenet_edge.report.table import as_page

_FEWEST_DRAWN = 10  # clips in a bin of the reliability plot


def render_page(report: Report) -> str:
    plots = {head.capitalize(): _head_plot(report[head]) for head in HEADS if report[head]}
    plots["Stress"] = _stress_plot(report["stress"])
    lead = (
        f"The model {report['model']}, scored on {', '.join(report['data'])}. It estimates how a "
        "voice is perceived. These figures hold for speakers and recordings like the ones scored "
        "here, and for no others."
    )
    return as_page("VoiceNet Edge evaluation", lead, tables(report), plots)


def _head_plot(figures: Report) -> tuple[str, str]:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    reliability, coverage = figure.subplots(1, 2)
    bins = figures["calibration_under_priors"]["reliability"]
    bins = [row for row in bins if row["clips"] >= _FEWEST_DRAWN]
    reliability.plot([0.2, 1], [0.2, 1], ":", color="grey")
    reliability.plot([row["confidence"] for row in bins], [row["accuracy"] for row in bins], "o-")
    reliability.set(title="Reliability, under the priors", xlabel="confidence", ylabel="right")
    curve = figures["coverage"]["curve"]
    for suffix, name in (("", "as measured"), ("_under_priors", "under the priors")):
        points = [[row[key + suffix] for row in curve] for key in ("given", "right")]
        coverage.plot(*points, "o-", label=name)
    coverage.set(title="Accuracy against coverage", xlabel="clips given a label", ylabel="right")
    coverage.legend()
    for axes in (reliability, coverage):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return as_base64(figure), "Reliability, and accuracy against coverage"


def _stress_plot(conditions: Report) -> tuple[str, str]:
    figure = Figure(figsize=(10, 1.2 + 0.22 * len(conditions)), layout="constrained")
    for axes, head in zip(figure.subplots(1, 2, sharey=True), HEADS, strict=True):
        for place, row in enumerate(conditions.values()):
            if (score := row[f"{head}_uar"]) and score["value"] is not None:
                axes.plot(score["interval"], [place, place], color="C0", alpha=0.5)
                axes.plot(score["value"], place, "o", color="C0")
        axes.set_yticks(range(len(conditions)), list(conditions))
        axes.set(title=f"{head.capitalize()} UAR", ylim=(len(conditions) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    return as_base64(figure), "UAR with its 95% interval under each condition"
