"""One block of a reply, sorted into helpers, the proof of the goal, and what is left out."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from leanevolve.syntax.commands import (
    DEFINING_WORDS,
    PROOF_WORDS,
    THEOREM_WORDS,
    Command,
    split_commands,
    split_parts,
)
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import answers_to, last_part
from leanevolve.syntax.proofs import NOTATION_WORDS
from leanevolve.syntax.restating import OpenCommand

_HELPING = (*THEOREM_WORDS, *DEFINING_WORDS, *NOTATION_WORDS, "mutual", "attribute", "deriving")
# These hold for the commands after them. With `in`, each holds for one command.
_SETTING = ("open", "set_option", "variable", "universe", "include", "omit", "unseal")
_FRAMING = ("import", "module", "namespace", "section", "end")
# At the left margin, these go on with the command above them.
_CONTINUING = (
    *("|", "termination_by", "decreasing_by", "where", "deriving", "partial_fixpoint"),
    *(":=", ":", ")", "⟩", "]", "(", "{"),
)


@dataclass(frozen=True)
class GoalContext:
    """What a reader must know of the goal that a reply answers."""

    state: str
    # The theorem that holds the goal.
    owner: str
    # The commands before it. A reply that repeats one is not declaring it.
    declared: Sequence[Command] = ()
    # Helpers from earlier replies, by name, which a reply may use without repeating them.
    kept: Mapping[str, str] = field(default_factory=dict)
    # The user's command, if the goal is at one of its own holes.
    command: OpenCommand | None = None
    # Whether Lean finds a declaration by this name where the helpers would stand.
    resolves: Callable[[str], bool] = lambda _: True


def _words(text: str) -> list[str]:
    return [token.text for token in code_tokens(text)]


def _is_command(part: Command) -> bool:
    if part.kind in (*_SETTING, "attribute"):
        return "in" not in _words(part.text[: _tail(part)])
    return part.kind in (*_HELPING, *_FRAMING, "example") or part.kind.startswith("#")


def _tail(command: Command) -> int:
    """Where a proof of the goal begins, if one follows this command with no heading."""
    previous, flush = "", False
    for token in code_tokens(command.text):
        if token.start > command.heading[0] and command.text[token.start - 1] == "\n":
            if token.text == "by" and previous not in (":=", "=>"):
                return token.start
            # Once a theorem's own proof stands at the margin, only `by` can end it.
            flush = flush or previous in (":=", "by", "where")
            in_proof = token.start >= (command.signature_end or 0)
            # Only a proof of its own would start with `|` or a bracket after a blank line.
            is_apart = bool(command.value) and command.text.endswith("\n\n", 0, token.start)
            continues = token.text in _CONTINUING and (token.text.isidentifier() or not is_apart)
            if in_proof and not flush and not continues:
                return token.start
        previous = token.text
    return len(command.text)


def _without_tail(code: str) -> tuple[str, str]:
    """The commands of a block, and the proof before or after them that has no heading."""
    parts = split_parts(code)
    is_command = [_is_command(part) for part in parts]
    if not any(is_command):
        return "", code
    if not is_command[0]:
        # It continues the prompt, and may run on into the rest of the file.
        start = parts[is_command.index(True)].start
        return code[start:], textwrap.dedent(code[:start]).rstrip()
    for part, found in reversed(list(zip(parts, is_command, strict=True))):
        if found and (cut := part.start + _tail(part)) < part.end:
            after = (p.start for p in parts if p.start > cut and _is_command(p))
            end = next(after, len(code))
            return code[:cut] + code[end:], code[cut:end].rstrip()
        if found and part.kind in (*_HELPING, "example"):
            break
    loose = next((p.start for p, c in zip(parts, is_command, strict=True) if not c), len(code))
    if any(c for p, c in zip(parts, is_command, strict=True) if p.start > loose):
        return code, ""
    return code[:loose], code[loose:]


def respelt(command: Command, outer: Sequence[str] = (), name: str = "") -> str:
    """Its text with `theorem`, which needs no Mathlib, and with the namespaces that it was in."""

    def edits(member: Command) -> Iterator[Edit]:
        start, end = (member.start - command.start + at for at in member.heading)
        written = name or _qualified(member, outer)
        if member.kind in PROOF_WORDS:
            yield Edit(start, end, f"theorem {written}")
        elif member.name:
            yield Edit(end - len(member.name), end, written)

    return apply_edits(command.text, (edit for member in command.members for edit in edits(member)))


def _qualified(member: Command, outer: Sequence[str]) -> str:
    """Its name with the reply's own namespaces, which are those beyond `outer`."""
    inner = [part for part in member.scope if part and f".{part}." not in f".{'.'.join(outer)}."]
    return member.name if member.name.startswith("_root_") else ".".join([*inner, member.name])


def is_named(command: Command, full_name: str) -> bool:
    """Whether it restates that theorem, with fewer of its namespaces or in more."""
    written = command.name.removeprefix("_root_.")
    return bool(written) and (
        answers_to(full_name, written) or answers_to(command.full_name, full_name)
    )


class ReplyBlock:
    def __init__(self, code: str, context: GoalContext) -> None:
        self._context = context
        text, self.tail = _without_tail(textwrap.dedent(code))
        # Then it may be prose.
        self.tail_leads = code.strip().startswith(self.tail.strip()[:20])
        commands = split_commands(text)
        # The lines such as `open X` that the file does not have already.
        self.settings: list[str] = []
        # What it declares, the restated theorem too.
        self.declarations: list[Command] = []
        # Definitions under a name of the user's, with another text.
        self.redefined: list[Command] = []
        self.notes: list[str] = []
        own, members = context.command, [m for command in commands for m in command.members]
        self.restated = self._copy_of(context.owner, members)
        last = [m for m in members if m.kind in THEOREM_WORDS][-1:] * (not self.tail)
        if not self.restated and last and last_part(last[0].name) == last_part(context.owner):
            self.restated = last[0]
        # By name, the copies of the open theorems of the user's command.
        self.copies = {
            n: c for n in (own.values if own else ()) if (c := self._copy_of(n, members))
        }
        self.outer = (
            *context.owner.split(".")[:-1],
            *(self.restated.scope if self.restated else ()),
        )
        if self.restated and (self.restated.text.endswith("...") or self._is_stub(self.restated)):
            commands = [command for command in commands if self.restated not in command.members]
            self.restated = None
        if self.restated and not self.tail.startswith("by"):
            self.tail = ""
        for command in commands:
            self._sort(command)

    def _copy_of(self, name: str, members: Sequence[Command]) -> Command | None:
        """A helper may be named much like it, so the signature decides first, and then the name."""
        own, is_owner = self._context.command, name == self._context.owner

        def has_signature(member: Command) -> bool:
            return bool(own and own.has_signature_of(member, "" if is_owner else name))

        declaring = (m for m in reversed(members) if m.kind in (*PROOF_WORDS, *DEFINING_WORDS))
        named = (
            m
            for m in declaring
            if is_named(m, name) or (is_owner and not m.name and has_signature(m))
        )
        return max(named, key=lambda m: (has_signature(m), answers_to(name, m.name)), default=None)

    def _is_stub(self, restated: Command) -> bool:
        """A copy of the problem, above its proof."""
        return bool(self.tail) and _words(restated.text)[-1] == "sorry"

    def _is_declared(self, command: Command) -> bool:
        """A declaration of the user's may have the same name in another namespace."""
        first = command.members[0]
        return not first.name or self._context.resolves(_qualified(first, self.outer))

    def _sort(self, command: Command) -> None:
        words, declared = _words(command.text), self._context.declared
        near = (c for c in declared if c.kind == command.kind and c.names == command.names)
        if self.restated in command.members:
            self.declarations.append(command)
        elif (command.kind in _FRAMING and command.kind != "import") or (
            any(_words(other.text) == words for other in near) and self._is_declared(command)
        ):
            return
        elif command.kind in _SETTING:
            self.settings.append(command.code)
        elif command.kind not in (*_HELPING, "example"):
            if command.kind != "import" or not self._is_imported(words[-1]):
                self.notes.append(f"`{command.code[:80]}` was left out: it cannot be added here.")
        elif command.kind in THEOREM_WORDS:
            same = (c for c in declared if last_part(c.name) == last_part(command.name))
            repeats = any(c.statement == command.statement for c in same)
            # Prompts show a proved theorem with `...` for its proof, and models copy that.
            if not (command.text.endswith("...") or (repeats and self._is_declared(command))):
                self.declarations.append(command)
        else:
            is_known = any(is_named(command, name) for c in declared for name in _defined(c))
            is_redefined = is_known and self._is_declared(command)
            (self.redefined if is_redefined else self.declarations).append(command)

    def _is_imported(self, module: str) -> bool:
        return bool(self._context.command and module in self._context.command.imports)

    def helpers(self, before: Command | None = None, redefining: bool = False) -> list[Command]:
        """The declarations before `before`, or else those that a proof with no heading may use."""
        found = [*self.declarations, *self.redefined * redefining]
        copies = {copy.full_name for copy in (self.restated, *self.copies.values()) if copy}

        def is_copy(member: Command) -> bool:
            return member is self.restated or bool(member.name and member.full_name in copies)

        # A reply may state a lemma after the proof that uses it.
        wanted = set(before.words) if before else set()

        def is_wanted(command: Command) -> bool:
            return before not in command.members and last_part(command.name) in wanted

        for command in (command for command in reversed(found) if is_wanted(command)):
            wanted |= command.words
        return [
            command
            for command in sorted(found, key=lambda command: command.start)
            if (not before or command.end <= before.start or is_wanted(command))
            and command.kind != "example"
            and (bool(self.tail and not before) or not any(map(is_copy, command.members)))
        ]

    def beside(self, main: Command) -> list[Command]:
        """The other declarations of its `mutual` block."""
        block = next(command for command in self.declarations if main in command.members)
        return [member for member in block.members if member is not main]


def _defined(command: Command) -> Sequence[str]:
    return () if command.kind in PROOF_WORDS else command.names
