"""Who speaks when, in a recording of any length."""

from voicenet_edge.timeline.formats import write_audacity, write_rttm, write_textgrid
from voicenet_edge.timeline.speaking import SpeakingTime
from voicenet_edge.timeline.timeline import Timeline

__all__ = ["SpeakingTime", "Timeline", "write_audacity", "write_rttm", "write_textgrid"]
