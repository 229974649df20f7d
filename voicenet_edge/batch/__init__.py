"""Many files at once: finding them, classifying them on every core, and summing them up."""

from voicenet_edge.batch.inputs import recordings
from voicenet_edge.batch.jobs import classify_path

__all__ = ["classify_path", "recordings"]
