"""What a model is shown of the user's project: the text before a hole, and what that reaches."""

import functools
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from leanevolve.project.lake import Project
from leanevolve.search.helpers import (
    THEOREM_WORDS,
    last_part,
    mentioned,
    proof_start,
    split_commands,
)
from leanevolve.syntax.lexer import HOLES, code_tokens

MAX_IMPORTED_CHARACTERS = 2 * 10**6
PROOF_WORDS = (*THEOREM_WORDS, "example")
DEFINING_WORDS = ("def", "abbrev", "inductive", "structure", "class", "instance", "opaque")
_SCOPE_WORDS = ("import", "namespace", "section", "end", "open", "variable", "universe", "mutual")


@dataclass(frozen=True)
class Piece:
    """One command of Lean text."""

    text: str
    # Its keyword if it declares something, and otherwise its first word.
    kind: str
    # As written; empty for an example.
    name: str
    # Where its keyword and its name are, and where its proof starts if it has a `:=`.
    heading: tuple[int, int]
    value: int | None
    module: str = ""

    @functools.cached_property
    def words(self) -> set[str]:
        return mentioned(self.text)

    @property
    def unfinished(self) -> bool:
        return not HOLES.isdisjoint(self.words)

    @property
    def is_abbreviation(self) -> bool:
        """Whether it is a definition that does not call itself, so that unfolding it ends."""
        body = self.text[self.value or 0 :]
        return self.kind in ("def", "abbrev") and last_part(self.name) not in mentioned(body)

    @property
    def statement(self) -> str:
        return " ".join(self.text[self.heading[1] : self.value].split())

    @property
    def shown(self) -> str:
        proved = self.kind in PROOF_WORDS and self.value
        return f"{self.text[: self.value]} by ..." if proved else self.text


def pieces(text: str, module: str = "") -> list[Piece]:
    found = []
    for command in split_commands(text):
        own = text[command.start : command.end].strip("\n").rstrip()
        tokens = list(code_tokens(own))
        declaring = (i for i, t in enumerate(tokens) if t.text in (*PROOF_WORDS, *DEFINING_WORDS))
        keyword, *after = tokens[next(declaring, 0) :]
        named = after and keyword.text != "example" and after[0].text not in ":([{"
        name = after[0] if named else keyword._replace(text="")
        value = proof_start(own, command._replace(keyword=keyword.start, end=len(own)))
        found.append(Piece(own, keyword.text, name.text, (keyword.start, name.end), value, module))
    return found


_module_pieces = functools.lru_cache(512)(pieces)


def imported_pieces(project: Project, imports: Sequence[str]) -> list[Piece]:
    """The commands of the project's own modules under these imports, the nearest last."""
    unread = {module: path for path, module in project.modules().items()}
    queue, room = list(imports), MAX_IMPORTED_CHARACTERS
    found: list[Piece] = []
    for module in queue:
        if room > 0 and (path := unread.pop(module, None)):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            own, room = _module_pieces(text, module), room - len(text)
            queue += [piece.text.split()[-1] for piece in own if "import" in piece.words]
            found[:0] = [piece for piece in own if "import" not in piece.words]
    return found


def excerpt(known: Sequence[Piece], wanted: Collection[str], limit: int) -> str:
    """At most about `limit` characters: the definitions that `wanted` reaches come first."""
    definitions: dict[str, list[int]] = {}
    for index, piece in enumerate(known):
        if piece.kind in DEFINING_WORDS:
            # An instance is reached through the names in its type.
            names = mentioned(piece.statement) if piece.kind == "instance" else ()
            for name in {last_part(piece.name), *names}:
                definitions.setdefault(name, []).append(index)
    reached: list[int] = []
    queue = sorted(wanted)
    for name in queue:
        for index in reversed(definitions.pop(name, ())):
            reached.append(index)
            queue += sorted(known[index].words & definitions.keys())
    modules = {"", *(known[index].module for index in reached)}
    scopes = [
        index
        for index, piece in enumerate(known)
        if piece.module in modules and piece.kind not in (*PROOF_WORDS, *DEFINING_WORDS)
    ]
    local = [i for i, piece in enumerate(known) if not piece.module and piece.kind != "example"]
    essential = [i for i in scopes if not known[i].module and known[i].kind in _SCOPE_WORDS]
    chosen: dict[int, str] = {}
    for index in dict.fromkeys([*essential[:40], *reached, *reversed(scopes), *reversed(local)]):
        if len(text := known[index].shown) <= limit:
            chosen[index] = text
            limit -= len(text) + 2
    parts, module = [], ""
    for index in sorted(chosen):
        if known[index].module != module:
            module = known[index].module
            parts.append(f"-- From the imported module {module}" if module else "-- This file")
        parts.append(chosen[index])
    return "\n\n".join(parts)


def clipped(text: str, limit: int) -> str:
    """Both ends of a long text, since a goal has its conclusion last."""
    text = textwrap.dedent(text).strip("\n")
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"
