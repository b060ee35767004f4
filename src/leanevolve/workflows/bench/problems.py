"""Problem sets as they are published, read one problem at a time."""

import json
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import MAX_INPUT_BYTES, read_text, shown
from leanevolve.core.hashing import hash_file, hash_json
from leanevolve.core.validation import suggestion, unique_keys
from leanevolve.syntax.commands import THEOREM_WORDS, header_of, split_parts
from leanevolve.syntax.lexer import code_tokens
from leanevolve.workflows.inputs import lean_files_under

# A JSON array is read whole, so it has a limit. JSON lines have one only for each line.
MAX_ARRAY_BYTES = 256 * 2**20
SHARD_SIZE = 500
SHARDS = "problems"

# The keys under which published sets give each part, the preferred one first.
_KEYS = {
    "name": ("name", "id", "problem_id", "theorem_name"),
    "header": ("header", "src_header", "lean4_src_header"),
    "statement": ("formal_statement", "lean4_formalization"),
    "informal": (
        "informal_prefix",
        "informal_stmt",
        "informal_statement",
        "natural_language_statement",
        "natural_language",
        "nl_statement",
    ),
    "split": ("split",),
}


@dataclass(frozen=True)
class Problem:
    name: str
    statement: str
    # `None` where the set gives none.
    header: str | None = None
    informal: str = ""
    split: str = ""
    # The name, made unique within the set. The record knows a problem by it.
    id: str = ""

    @property
    def imports(self) -> str:
        """Its header's words, which are equal for problems that can share a worker."""
        header = header_of(f"{self.header or ''}\n{self.statement}")
        return " ".join(token.text for token in code_tokens(header))


@dataclass(frozen=True)
class Selection:
    split: str | None = None
    limit: int | None = None
    seed: int | None = None


def _bad(place: str, fault: str) -> ValidationError:
    return ValidationError(f"{place}: {fault}.", f"Correct or remove {place}.")


def _from_row(row: Any, place: str, number: int) -> Problem:
    if not isinstance(row, dict):
        raise _bad(place, "it is not a JSON object")
    parts: dict[str, Any] = {}
    for part, keys in _KEYS.items():
        if key := next((key for key in keys if row.get(key) is not None), None):
            value = str(row[key]) if part == "name" and isinstance(row[key], int) else row[key]
            if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
                raise _bad(place, f'"{key}" is not text')
            parts[part] = value.replace("\r\n", "\n").removeprefix("\ufeff")
    if not parts.get("statement", "").strip():
        raise _bad(place, 'it has no "formal_statement"')
    if not parts.get("name"):
        theorems = (c.name for c in split_parts(parts["statement"]) if c.kind in THEOREM_WORDS)
        parts["name"] = [f"problem_{number}", *filter(None, theorems)][-1]
    return Problem(**parts)


def _from_lines(path: Path) -> Iterator[Problem]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_INPUT_BYTES + 1), b""), 1):
            place = f"line {number} of {shown(path)}"
            if len(line) > MAX_INPUT_BYTES:
                raise _bad(place, f"it is longer than the limit of {MAX_INPUT_BYTES:,} bytes")
            try:
                text = line.decode("utf-8-sig")
                if not text.strip():
                    continue
                row = json.loads(text, object_pairs_hook=unique_keys)
            except UnicodeDecodeError:
                raise ValidationError(
                    f"{place}: it is not UTF-8 text.", "Save the file as UTF-8."
                ) from None
            except (ValueError, RecursionError) as fault:
                raise _bad(place, f"it is not JSON ({getattr(fault, 'msg', fault)})") from None
            yield _from_row(row, place, number)


def _from_array(path: Path) -> Iterator[Problem]:
    try:
        rows = json.loads(read_text(path, MAX_ARRAY_BYTES), object_pairs_hook=unique_keys)
    except (ValueError, RecursionError) as fault:
        place = f"line {getattr(fault, 'lineno', 1)} of {shown(path)}"
        raise _bad(place, f"it is not JSON ({getattr(fault, 'msg', fault)})") from None
    for number, row in enumerate(rows, 1):
        yield _from_row(row, f"entry {number} of {shown(path)}", number)


def _from_files(files: Sequence[Path]) -> Iterator[Problem]:
    for file in files:
        text = read_text(file).replace("\r\n", "\n")
        words = [token.text for token in code_tokens(text)]
        # Other files are the set's own definitions and scripts.
        if "sorry" in words or ("theorem" in words and words[-1] in (":=", "by")):
            informal = ["", *re.findall(r"/--(.*?)-/", text, re.DOTALL)][-1].strip()
            yield Problem(file.stem, text, "", informal, split=file.parent.name.lower())


def read_problems(path: Path) -> Iterator[Problem]:
    if path.is_dir() or path.suffix == ".lean":
        problems = _from_files(lean_files_under(path) if path.is_dir() else [path])
    else:
        with path.open("rb") as file:
            opening = file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n")
        is_array = re.match(rb"\[" if path.suffix == ".json" else rb"\[\s*\{", opening)
        problems = _from_array(path) if is_array else _from_lines(path)
    uses: Counter[str] = Counter()
    for problem in problems:
        unique = problem.name
        while uses[unique]:
            uses[problem.name] += 1
            unique = f"{problem.name}#{uses[problem.name]}"
        uses[unique] = 1
        yield replace(problem, id=unique)


class Shards(Mapping[str, bytes]):
    """The chosen problems as the files of a run. They wait on disk, and are read when asked for.

    The whole set is read here, so a bad line is found before anything is spent.
    """

    def __init__(self, path: Path, selection: Selection) -> None:
        if not (path.is_file() or path.is_dir()):
            raise UsageError(f"There is no file {shown(path)}.", "Check the path and try again.")
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        starts, splits = [], set()
        self.imports: set[str] = set()
        for problem in read_problems(path):
            splits.add(problem.split)
            if selection.split is None or problem.split.lower() == selection.split.lower():
                starts.append(self._spool.tell())
                self.imports.add(problem.imports)
                self._spool.write(json.dumps(vars(problem), ensure_ascii=False).encode() + b"\n")
        if not starts:
            raise _nothing_chosen(path, selection, sorted(splits - {""}))
        if selection.seed is not None and selection.limit and selection.limit < len(starts):
            starts = sorted(random.Random(selection.seed).sample(starts, selection.limit))
        starts = starts[: selection.limit]
        self._starts = {
            f"{SHARDS}/{first // SHARD_SIZE:06}.jsonl": starts[first : first + SHARD_SIZE]
            for first in range(0, len(starts), SHARD_SIZE)
        }
        self.facts = {
            "data": path.resolve().name,
            "data_sha256": _data_hash(path),
            "problems": len(starts),
            **asdict(selection),
        }

    def __getitem__(self, name: str) -> bytes:
        lines = []
        for start in self._starts[name]:
            self._spool.seek(start)
            lines.append(self._spool.readline())
        return b"".join(lines)

    def __iter__(self) -> Iterator[str]:
        return iter(self._starts)

    def __len__(self) -> int:
        return len(self._starts)


def _nothing_chosen(path: Path, selection: Selection, splits: Sequence[str]) -> UsageError:
    if selection.split is None:
        return UsageError(f"{shown(path)} holds no problem.", "Check the path and try again.")
    return UsageError(
        f'{shown(path)} has no split "{selection.split}"{suggestion(selection.split, splits)}.',
        f"Choose from: {', '.join(splits[:20])}." if splits else "Leave out --split.",
    )


def _data_hash(path: Path) -> str:
    if path.is_file():
        return hash_file(path)
    return hash_json({f.relative_to(path).as_posix(): hash_file(f) for f in lean_files_under(path)})


def recorded_shards(folder: Path, files: Mapping[str, str]) -> Iterator[list[Problem]]:
    for name in sorted(name for name in files if name.startswith(f"{SHARDS}/")):
        with (folder / name).open("rb") as lines:
            yield [Problem(**json.loads(line)) for line in lines]
