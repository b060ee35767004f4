"""Which of a project's commands a goal depends on, directly or through others."""

import re
from collections import deque
from collections.abc import Iterable

from leanevolve.llm.outline import Outline, proves, statements
from leanevolve.syntax.commands import Command
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import mentioned, name_parts

_NOTATIONS = (
    *("notation", "notation3", "infix", "infixl", "infixr", "prefix", "postfix"),
    *("macro", "syntax", "elab", "scoped"),
)
_EXPANSIONS = ("macro_rules", "elab_rules")
# These say something more of a declaration, such as that `simp` unfolds it.
_REMARKS = ("attribute", "deriving", "seal", "unseal")


def _signature(command: Command) -> tuple[str, str]:
    """An instance's binders, and its type."""
    text, depth, start = command.text[command.heading[1] :], 0, 0
    for token in code_tokens(text):
        depth += (token.text in "([{⟨⦃") - (token.text in ")]}⟩⦄")
        if depth == 0 and token.text == ":" and not start:
            start = token.end
        elif depth == 0 and token.text in (":=", "where"):
            return text[:start], text[start : token.start]
    return text[:start], text[start:]


def _capitalised(text: str) -> set[str]:
    """The names of types and classes. One letter is a variable."""
    return {word for word in mentioned(text) if word[:1].isupper() and word[1:]}


def _symbols(notation: Command) -> list[str]:
    quoted = re.findall(r'"((?:[^"\\]|\\.)*)"', notation.code)
    pattern = quoted if notation.kind == "syntax" else quoted[:1]
    return [symbol.strip() for symbol in pattern[:1] if symbol.strip()]


class Reach:
    """A growing set of commands that is closed under what their text uses."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._commands = outline, outline.commands
        self.reached: set[int] = set()
        self._words: set[str] = set()
        # What is named comes before what is only implied, in case there is no room for all.
        self._named: deque[int] = deque()
        self._implied: deque[int] = deque()
        # Commands that are used without being named: they come with another command,
        # as a member of a library's type or of the project's, or with a symbol.
        self._with_command: dict[int, list[int]] = {}
        self._with_word: dict[int, str] = {}
        self._with_type: dict[int, list[int]] = {}
        self._with_symbol: dict[int, list[str]] = {}
        # An instance of one of the project's classes is of no use without that class, unless the
        # class leads to others: by `extends`, or by an instance that assumes it.
        self._class_of: dict[int, int] = {}
        self._leading: set[int] = set()
        # Instances that name nothing of the project, each with its class and its types.
        self._foreign: dict[int, tuple[set[str], set[str]]] = {}
        for index, command in enumerate(self._commands):
            self._register(index, command)

    def _register(self, index: int, command: Command) -> None:
        outline = self._outline
        if command.kind in _REMARKS:
            subjects = outline.named_in(command.code, index)
            for subject in subjects:
                self._with_command.setdefault(subject, []).append(index)
                if command.kind == "attribute" and "instance" in command.words:
                    self._register_instance(subject)
        elif command.kind in _NOTATIONS:
            self._with_symbol[index] = _symbols(command)
        elif command.kind in _EXPANSIONS:
            for syntax, symbols in self._with_symbol.items():
                if any(symbol in command.code for symbol in symbols):
                    self._with_command.setdefault(syntax, []).append(index)
        elif "instance" in mentioned(command.text[: command.heading[1]]):
            self._register_instance(index)

    def _register_instance(self, index: int) -> None:
        """It comes with the project's types that it is for, or else with its classes."""
        outline, command = self._outline, self._commands[index]
        binders, conclusion = _signature(command)
        head, arguments, *_ = *conclusion.split(maxsplit=1), "", ""
        variables = (self._commands[at] for at in outline.scopes[index].commands)
        binders += " ".join(found.code for found in variables if found.kind == "variable")
        classes, assumed = outline.named_in(head, index), outline.named_in(binders, index)
        self._leading.update(set(assumed) - set(classes))
        if len(classes) == 1 and self._commands[classes[0]].words.isdisjoint(("extends", "abbrev")):
            self._class_of[index] = classes[0]
        subjects = outline.named_in(arguments, index)
        if not subjects:
            subjects = [*classes, *assumed]
            for at in subjects:
                # An instance of a class is also one of each class that it extends.
                heading = re.split(r"\bwhere\b", self._commands[at].code)[0]
                parents = outline.named_in(heading.partition("extends")[2], at)
                subjects += [parent for parent in parents if parent not in subjects]
        for subject in subjects:
            self._with_command.setdefault(subject, []).append(index)
        if not subjects:
            self._foreign[index] = _capitalised(head), _capitalised(arguments)

    def from_goal(self, constants: Iterable[str], text: str) -> list[int]:
        """Add what Lean found in a goal, and what its `text` at the end of the file uses."""
        for name in map(name_parts, constants):
            self._words.update(name)
            self._named += self._outline.declaring(name)
        self._read(text, len(self._commands))
        return self._close(self._implied)

    def from_command(self, index: int, implied: bool) -> list[int]:
        """Add a command and what it names. That is enough to read it, if not to unfold it."""
        self._named.append(index)
        return self._close(self._implied if implied else deque())

    @property
    def likely(self) -> list[int]:
        """Instances for a library's types that are in use. First, those whose class is too."""
        found = {
            index: classes <= self._words
            for index, (classes, types) in reversed(self._foreign.items())
            if (types or classes) <= self._words
        }
        return sorted(found, key=lambda index: not found[index])

    @property
    def possible(self) -> list[int]:
        """Members and instances of a library's types that no text spells, and Lean may infer."""
        return [*self._with_word, *reversed(self._foreign)]

    def _read(self, text: str, index: int) -> None:
        outline = self._outline
        for used, owner in outline.uses(text, index):
            types = outline.exactly(owner)
            if not owner or not self.reached.isdisjoint(types):
                self._named.append(used)
            elif not types:
                self._with_word[used] = owner[-1]
            for at in types:
                self._with_type.setdefault(at, []).append(used)
        # A field or a constructor has a short name inside its type's namespace.
        for name in outline.names[index] if index < len(outline.names) else ():
            self._named += outline.owners(name)
        self._implied += outline.scopes[index].commands
        self._words |= mentioned(text)
        for at in [at for at, owner in self._with_word.items() if owner in self._words]:
            del self._with_word[at]
            self._named.append(at)
        for at, symbols in self._with_symbol.items():
            if at < index and any(symbol in text for symbol in symbols):
                self._named.append(at)

    def _close(self, implied: deque[int]) -> list[int]:
        """Returns the commands that are new, the nearest first."""
        found = []
        while queue := self._named or implied:
            if (index := queue.popleft()) in self.reached:
                continue
            needed = self._class_of.get(index) if queue is implied else None
            if not (needed is None or needed in self.reached or needed in self._leading):
                self._with_command.setdefault(needed, []).append(index)
                continue
            self.reached.add(index)
            command = self._commands[index]
            if not self._outline.is_scope(index):
                found.append(index)
            self._named += self._with_type.pop(index, ())
            self._implied += self._with_command.pop(index, ())
            if command.kind not in _REMARKS:
                self._read(
                    " ".join(statements(command)) if proves(command) else command.code, index
                )
        return found
