"""A project's commands in order: the scope of each, and the names that it declares and uses.

Lean resolves a goal's own constants, but reports nothing of the definitions behind them. So names
in their text are resolved here, and an ambiguous name means every declaration that it could.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from leanevolve.syntax.commands import DEFINING_WORDS, PROOF_WORDS, Command, split_commands
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import mentioned, name_parts

type Name = tuple[str, ...]

_SCOPED = ("open", "variable", "universe", "include", "omit")
_TYPES = ("inductive", "structure", "class", "mutual")
# Every hole of a project is shown the same imported commands.
_CACHED = 2**14


@dataclass(frozen=True)
class Scope:
    namespace: Name = ()
    # The commands in force, by index: `namespace`, `section`, `open`, `variable` and the like.
    commands: tuple[int, ...] = ()
    # The parts of a name that may be left out here.
    opened: frozenset[str] = frozenset()


def proves(command: Command) -> bool:
    """Whether it holds theorems and nothing else."""
    if command.kind == "mutual":
        return command.words.isdisjoint(DEFINING_WORDS)
    return command.kind in PROOF_WORDS


@functools.lru_cache(_CACHED)
def statements(command: Command) -> tuple[str, ...]:
    """Each theorem in the command, up to where its proof starts."""
    if command.kind in PROOF_WORDS and command.value:
        return (command.text[: command.value].removesuffix(":=").rstrip(),)
    parts = (member for part in split_commands(command.text) for member in part.members)
    return tuple(p.text[: p.signature_end].rstrip() for p in parts if p.kind in PROOF_WORDS)


@functools.lru_cache(_CACHED)
def _spelt(text: str) -> dict[str, Name]:
    """Each token that may be a name, with its parts."""
    tokens = {token.text: None for token in code_tokens(text)}
    return {token: name_parts(token.removeprefix("_root_.")) for token in tokens}


def _opens_section(command: Command) -> bool:
    """`section` may come after modifiers."""
    return not command.names and command.kind != "mutual" and "section" in command.words


def _declared(command: Command) -> Iterable[str]:
    if command.kind == "export":
        return mentioned(command.code.partition("(")[2]) - {")"}
    if command.kind == "alias":
        return [token.text for token in code_tokens(command.code.partition(":=")[0])][1:]
    return command.names


class Outline:
    def __init__(self, commands: Sequence[Command]) -> None:
        self.commands = commands
        # One for each command, and last the scope at the end of the file.
        self.scopes: list[Scope] = []
        self.names: list[list[Name]] = []
        # For each `namespace` and `section`, the `end` that closes it.
        self.ends: dict[int, int] = {}
        self._by_last_part: dict[str, list[tuple[Name, int]]] = {}
        scope, module = Scope(), None
        outer: list[tuple[Scope, int]] = []
        for index, command in enumerate(commands):
            if command.module != module:
                scope, module, outer = Scope(), command.module, []
            self.scopes.append(scope)
            self._declare(index, scope)
            scope = self._after(index, scope, outer)
        self.scopes.append(Scope() if module else scope)

    def _declare(self, index: int, scope: Scope) -> None:
        written = filter(None, map(name_parts, _declared(self.commands[index])))
        names = [n[1:] if n[0] == "_root_" else scope.namespace + n for n in written]
        self.names.append([name for name in names if name])
        for name in self.names[index]:
            self._by_last_part.setdefault(name[-1], []).append((name, index))

    def _after(self, index: int, scope: Scope, outer: list[tuple[Scope, int]]) -> Scope:
        command, within = self.commands[index], (*scope.commands, index)
        if command.kind in _SCOPED:
            opened = command.words if command.kind == "open" else ()
            return Scope(scope.namespace, within, scope.opened.union(opened))
        if command.kind not in ("namespace", "end") and not _opens_section(command):
            return scope
        # A dotted name opens or closes one scope for each part.
        for part in name_parts(command.code.split()[-1]):
            if command.kind == "end" and outer:
                scope, opener = outer.pop()
                self.ends[opener] = index
            elif command.kind != "end":
                outer.append((scope, index))
                inner = (part,) if command.kind == "namespace" else ()
                scope = Scope(scope.namespace + inner, within, scope.opened.union(inner))
        return scope

    def is_scope(self, index: int) -> bool:
        command = self.commands[index]
        return command.kind in (*_SCOPED, "namespace", "end") or _opens_section(command)

    def declaring(self, name: Name) -> list[int]:
        """The commands that declare this full name, or what it is a field or a helper of."""
        return next(filter(None, (self.exactly(name[:end]) for end in range(len(name), 0, -1))), [])

    def exactly(self, name: Name) -> list[int]:
        found = self._by_last_part.get(name[-1], ()) if name else ()
        return [index for full, index in found if full == name]

    def owners(self, name: Name) -> list[int]:
        """The types in whose namespace a name lies."""
        return [i for i in self.declaring(name[:-1]) if self.commands[i].kind in _TYPES]

    def uses(self, text: str, index: int) -> Iterator[tuple[int, Name]]:
        """What `text` may name, if it stands at `index`.

        `t.size` means `Tree.size` only where there is a `Tree`. So each command comes with the
        type that must be present, or with an empty name.
        """
        tokens, opened = _spelt(text), set(self.scopes[index].opened)
        for name in self.names[index] if index < len(self.names) else ():
            opened.update(name[:-1])
        if "open" in tokens or "export" in tokens:
            opened.update(part for parts in tokens.values() for part in parts)
        for token, parts in tokens.items():
            for end, part in enumerate(parts, 1):
                if part not in self._by_last_part:
                    continue
                known = [pair for pair in self._by_last_part[part] if pair[1] < index]
                named = [
                    at
                    for full, at in known
                    if full[-end:] == parts[:end] and opened.issuperset(full[:-end])
                ]
                yield from ((at, ()) for at in named)
                if token.startswith(".") or (end > 1 and not named):
                    yield from ((at, full[:-1]) for full, at in known if full[1:])

    def named_in(self, text: str, index: int) -> list[int]:
        return list(dict.fromkeys(at for at, _ in self.uses(text, index)))
