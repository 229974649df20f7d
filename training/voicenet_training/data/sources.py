"""Where a run's data lies, so that its checkpoint can be exported again without being told."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from voicenet_edge.errors import UsageError

_FILE = "sources.json"


@dataclass(frozen=True)
class Sources:
    data: Sequence[Path]
    noise: Sequence[Path]

    def write(self, folder: Path) -> None:
        paths = {name: [str(path.resolve()) for path in some] for name, some in vars(self).items()}
        (folder / _FILE).write_text(json.dumps(paths))

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / _FILE).exists():
            raise UsageError("int8 ranges and calibration need labelled speech; pass --data")
        stored = json.loads((folder / _FILE).read_text())
        # Beside a checkpoint of format 1, each is one path or null.
        lists = ([some] if isinstance(some, str) else some or [] for some in stored.values())
        return cls(*([*map(Path, paths)] for paths in lists))
