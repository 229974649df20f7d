"""Arrays that are slow to compute, kept on disk under a digest of all that they depend on."""

import ast
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Halves = NDArray[np.float16]

_OURS = "voicenet_"


def digest(*parts: object) -> str:
    """Of bytes, of files' contents, and of any other value that its `repr` shows whole."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(part if isinstance(part, bytes) else repr(part).encode())
    return total.hexdigest()[:20]


@cache
def code_digest(module: str) -> str:
    """Of a module's code, of all that it imports of ours, and of the libraries' versions.

    Comments and layout do not count.
    """
    code: dict[str, object] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) in code:
            continue
        if not name.startswith(_OURS):
            library = name.partition(".")[0]
            code[library] = sorted({*map(metadata.version, _libraries().get(library, []))})
        elif (spec := find_spec(name)) and spec.origin:
            tree = ast.parse(Path(spec.origin).read_bytes())
            code[name] = ast.dump(tree)
            waiting += _imports(tree)
    return digest(sorted(code.items()))


@cache
def _libraries() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            spec = find_spec(node.module) if node.module.startswith(_OURS) else None
            if spec and spec.submodule_search_locations:  # a package: the names may be modules
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def cached(path: Path, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The array at `path`, computed first if it is not there. A kill leaves no half-written one."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.npy")
        np.save(unfinished, compute())
        unfinished.replace(path)
    array: NDArray[Any] = np.load(path, mmap_mode="r")
    return np.asarray(array)


class Packed:
    """Many arrays of rows in one memory-mapped file, so that memory does not grow with them."""

    def __init__(self, path: Path, width: int, arrays: Iterable[NDArray[Any]]) -> None:
        """`arrays` is only run through if `path` is not there yet."""
        self._path, self._width = path, width
        self.key = f"{path.parent.name}/{path.name}"  # for what is computed from it
        self._edges = cached(path.with_suffix(".npy"), lambda: self._write(arrays)).tolist()
        self._rows: Halves | None = None

    def _write(self, arrays: Iterable[NDArray[Any]]) -> NDArray[np.int64]:
        unfinished, edges = self._path.with_suffix(f".{os.getpid()}"), [0]
        with unfinished.open("wb") as file:
            for array in arrays:
                file.write(array.astype(np.float16).tobytes())
                edges.append(edges[-1] + array.size // self._width)
            file.write(bytes(2 * self._width))  # an empty file cannot be mapped
        unfinished.replace(self._path)
        return np.array(edges)

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, index: int) -> Halves:
        if self._rows is None:  # copy-on-write, since torch takes no read-only array
            self._rows = np.asarray(np.memmap(self._path, np.float16, "c")).reshape(-1, self._width)
        return self._rows[self._edges[index] : self._edges[index + 1]]

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker maps the file for itself."""
        return {**vars(self), "_rows": None}
