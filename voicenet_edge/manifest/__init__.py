"""The one reader of tables that list clips, as people really save them."""

from voicenet_edge.manifest.clips import Clip, read_manifest, read_table
from voicenet_edge.manifest.rows import read_rows

__all__ = ["Clip", "read_manifest", "read_rows", "read_table"]
