"""Where a run's data lies, so that its checkpoint can be exported again without being told."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from voicenet_edge.errors import UsageError

_FILE = "sources.json"


@dataclass(frozen=True)
class Sources:
    data: Path
    noise: Path | None

    def write(self, folder: Path) -> None:
        paths = {name: path and str(path.resolve()) for name, path in vars(self).items()}
        (folder / _FILE).write_text(json.dumps(paths))

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / _FILE).exists():
            raise UsageError("int8 ranges and calibration need labelled speech; pass --data")
        paths = json.loads((folder / _FILE).read_text())
        return cls(Path(paths["data"]), paths["noise"] and Path(paths["noise"]))
