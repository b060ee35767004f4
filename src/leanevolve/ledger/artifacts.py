"""Files stored by content."""

import re
from collections.abc import Iterator
from pathlib import Path

from leanevolve.core.events import broken
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.hashing import hash_file, sha256

_DIGEST = re.compile(r"[0-9a-f]{64}")


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        if not _DIGEST.fullmatch(digest):
            raise broken("the ledger", f"{digest!r} is not the SHA-256 of an artifact")
        return self.folder / digest[:2] / digest

    def put(self, content: bytes) -> str:
        """Store content and return its digest. Storing it again repairs a damaged copy."""
        digest = sha256(content)
        if self.fault(digest, deep=True):
            write_atomic(self.path(digest), content)
        return digest

    def get(self, digest: str) -> bytes:
        if fault := self.fault(digest, deep=True):
            raise broken(shown(self.folder), f"artifact {digest} {fault}")
        return self.path(digest).read_bytes()

    def fault(self, digest: str, deep: bool) -> str:
        path = self.path(digest)
        if not path.is_file():
            return "is missing"
        return "was changed" if deep and hash_file(path) != digest else ""

    def digests(self) -> Iterator[str]:
        return (p.name for p in sorted(self.folder.glob("??/*")) if _DIGEST.fullmatch(p.name))
