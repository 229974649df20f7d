"""Prometheus metrics. None moves with a visit, which a running total would give away."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily

from voicenet_edge.kiosk import Kiosk, watch
from voicenet_edge.kiosk.noise import GROUPS
from voicenet_edge.kiosk.zone import SPANS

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
            ("warning", "1 while it is raised", watch.NAMES, kiosk.warnings),
        ):
            flags = GaugeMetricFamily(f"voicenet_{label}", meaning, labels=[label])
            for name in names:
                flags.add_metric([name], name in raised)
            yield flags
        for span in SPANS:
            meaning = f"Noised counts of the last closed {span}"
            counts = GaugeMetricFamily(f"voicenet_last_{span}", meaning, labels=["group", "label"])
            for period in kiosk.counts.published(last=1, span=span):
                for group in GROUPS:
                    for label, count in getattr(period, group).items():
                        counts.add_metric([group, label], count)
            yield counts
