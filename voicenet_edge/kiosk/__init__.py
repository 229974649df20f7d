"""A microphone in a public place: totals in place of records, and a say for visitors."""

from voicenet_edge.kiosk.counts import Counts
from voicenet_edge.kiosk.kiosk import Kiosk
from voicenet_edge.kiosk.periods import Period

__all__ = ["Counts", "Kiosk", "Period"]
