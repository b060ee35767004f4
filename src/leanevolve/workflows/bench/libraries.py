"""The schema library that each problem gets under `--library-mode`."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from leanevolve.core.hashing import sha256
from leanevolve.core.scratch import scratch_folder
from leanevolve.library.store import Schema, Store


class RandomExamples(Store):
    """The control for relevance: it grows like any library, and answers with any of its schemas."""

    def __init__(self, path: Path, seed: int) -> None:
        super().__init__(path)
        self._seed = seed

    def scored(
        self, text: str = "", k: int = 8, constants: Iterable[str] = ()
    ) -> list[tuple[Schema, float]]:
        seed = int(sha256(f"{self._seed} {text}"), 16)
        return [(schema, 0.0) for schema in self.random(k, seed)]


@contextlib.contextmanager
def library_for_one(path: Path, mode: str, seed: int) -> Iterator[Store]:
    if mode != "reset":
        yield RandomExamples(path, seed) if mode == "random" else Store(path)
        return
    with scratch_folder() as folder:
        copy = folder / path.name
        if path.exists():
            shutil.copyfile(path, copy)
        yield Store(copy)
