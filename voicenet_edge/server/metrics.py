"""Prometheus metrics. None moves with an utterance, which a running total would give away."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily

from voicenet_edge.drift import SIGNALS
from voicenet_edge.kiosk import Kiosk

_STATES = ("listening", "paused", "opted_out", "muted", "lost", "off", "closed")


@dataclass(frozen=True)
class Metrics:
    kiosk: Kiosk
    clients: int
    uploads: int

    def collect(self) -> Iterator[GaugeMetricFamily]:
        kiosk = self.kiosk
        yield GaugeMetricFamily("voicenet_clients", "Clients of the event stream", self.clients)
        yield GaugeMetricFamily("voicenet_uploads", "Uploads under way", self.uploads)
        yield GaugeMetricFamily("voicenet_epsilon", "Of the counts", kiosk.counts.epsilon)
        for label, meaning, names, raised in (
            ("state", "1 for the microphone's state", _STATES, [kiosk.state]),
            ("warning", "1 while it is raised", (*SIGNALS, "counts", "pauses"), kiosk.warnings),
        ):
            flags = GaugeMetricFamily(f"voicenet_{label}", meaning, labels=[label])
            for name in names:
                flags.add_metric([name], name in raised)
            yield flags
        counts = GaugeMetricFamily(
            "voicenet_last_hour", "Noised counts of the last closed hour", labels=["group", "label"]
        )
        for hour in kiosk.counts.published(last=1):
            for group in ("gender", "age", "feedback"):
                for label, count in getattr(hour, group).items():
                    counts.add_metric([group, label], count)
        yield counts
