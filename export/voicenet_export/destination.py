"""The folder of a new bundle: it overwrites nothing, and is never left half written."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from voicenet_edge import portable
from voicenet_edge.errors import UsageError
from voicenet_edge.model.bundle import DESCRIPTION_FILE, Bundle, checksum


def check_destination(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        held = "a bundle" if (out / DESCRIPTION_FILE).exists() else "other files"
        raise UsageError(f"{out} already holds {held}; remove it, or choose another --out")


def write_bundle(
    bundle: Bundle, files: Mapping[str, bytes], portables: Mapping[str, bytes] | None = None
) -> Bundle:
    check_destination(bundle.folder)
    bundle = replace(bundle, checksums={name: checksum(data) for name, data in files.items()})
    bundle.folder.mkdir(parents=True, exist_ok=True)
    try:
        for name, content in files.items():
            (bundle.folder / name).write_bytes(content)
        for name, content in (portables or {}).items():
            (bundle.folder / portable.FOLDER).mkdir(exist_ok=True)
            (bundle.folder / portable.FOLDER / name).write_bytes(content)
        text = json.dumps(bundle.describe(), indent=2) + "\n"
        (bundle.folder / DESCRIPTION_FILE).write_text(text, encoding="utf-8")
    except OSError:
        shutil.rmtree(bundle.folder)  # it was empty before
        raise
    return bundle
