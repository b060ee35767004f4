from pathlib import Path

from leanevolve import kernel
from leanevolve.core.paths import bundled

JUDGE = ("Protocol", "Decode", "Replay", "Preserve", "Judge")


def test_the_trusted_part_can_be_read_at_one_sitting():
    files = [
        *Path(kernel.__file__).parent.rglob("*.py"),
        *(bundled("lean") / "Worker" / f"{name}.lean" for name in JUDGE),
    ]
    assert sum(file.read_bytes().count(b"\n") for file in files) < 2000
