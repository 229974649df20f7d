"""A microphone in a public place: totals in place of records, and a say for visitors."""

from voicenet_edge.kiosk.counts import Counts, Hour
from voicenet_edge.kiosk.kiosk import Kiosk

__all__ = ["Counts", "Hour", "Kiosk"]
