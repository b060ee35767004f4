"""A command of Lean text, and the splitting of proposed text into commands.

Lean's parser finds the commands of the user's files. `split_commands` is for replies, helpers and
candidates, which may not parse and have not passed the gate. A wrong cut gives text that Lean
refuses.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leanevolve.core.values import Span
from leanevolve.syntax.lexer import HOLES, Token, code_tokens
from leanevolve.syntax.names import last_part, mentioned

THEOREM_WORDS = ("theorem", "lemma")
PROOF_WORDS = (*THEOREM_WORDS, "example")
DEFINING_WORDS = ("def", "abbrev", "inductive", "structure", "class", "instance", "opaque")
_PREFIX_WORDS = (
    "@",
    "private",
    "protected",
    "public",
    "noncomputable",
    "nonrec",
    "local",
    "scoped",
)
_KINDS = (*PROOF_WORDS, *DEFINING_WORDS, "namespace", "section", "mutual", "end", "import")
_COMMAND_WORDS = (
    *_KINDS,
    *_PREFIX_WORDS,
    *("open", "set_option", "variable", "universe", "attribute", "include", "omit", "unseal"),
    *("notation", "infix", "infixl", "infixr", "prefix", "postfix"),
)
# These begin a command at any indentation. The others also occur inside commands.
_ANYWHERE = tuple(kind for kind in _KINDS if kind not in ("class", "opaque", "import"))
_INDENTED_PREFIX = re.compile(r"@\[|(?:private|protected|noncomputable) +(?:theorem|lemma|def)\b")
_HEADER_WORDS = ("module", "prelude", "public", "meta", "import")


@dataclass(frozen=True)
class Command:
    """One command, with the comments above it. Offsets other than `start` count within `text`."""

    text: str
    start: int
    # Its keyword, after any modifiers and `open … in`.
    kind: str
    # What it declares, as written: none for an example, several for a `mutual` block.
    names: tuple[str, ...]
    # From its keyword to the end of its first name.
    heading: Span
    # Just after the `:=` that ends its signature.
    value: int | None
    # For proposed text: the namespaces and sections that are open after it.
    scope: tuple[str, ...] = ()
    # For the user's text: the imported module that holds it, and whether it has an error.
    module: str = ""
    failed: bool = False
    # For proposed text: where its signature ends, before `:=`, `where` or its first alternative.
    signature_end: int | None = None
    # For a proposed `mutual` block: its declarations, with offsets in the same text as its own.
    inside: tuple[Command, ...] = ()

    @property
    def members(self) -> tuple[Command, ...]:
        return self.inside or (self,)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def full_name(self) -> str:
        if not self.name or self.name.startswith("_root_."):
            return self.name.removeprefix("_root_.")
        return ".".join(filter(None, [*self.scope, self.name]))

    @functools.cached_property
    def code(self) -> str:
        """Without the comments around it: what tells two versions of a command apart."""
        tokens = list(code_tokens(self.text))
        return self.text[tokens[0].start : tokens[-1].end] if tokens else ""

    @property
    def key(self) -> str:
        """What two versions of a command have in common."""
        return self.full_name or self.code

    @functools.cached_property
    def words(self) -> set[str]:
        return mentioned(self.text)

    @property
    def unfinished(self) -> bool:
        return self.failed or not HOLES.isdisjoint(self.words)

    @property
    def is_abbreviation(self) -> bool:
        """Whether it is a definition that does not call itself, so that unfolding it ends."""
        body = self.text[self.value or 0 :]
        return self.kind in ("def", "abbrev") and last_part(self.name) not in mentioned(body)

    @property
    def statement(self) -> str:
        return " ".join(self.text[self.heading[1] : self.value].split())

    @property
    def without_proof(self) -> str:
        proved = self.kind in PROOF_WORDS and self.value
        return f"{self.text[: self.value]} by ..." if proved else self.text


def _spans(text: str) -> Iterator[Span]:
    """The commands that begin a line, each with the comments and prefixes before it."""
    start, last_end, previous, in_prefix = 0, 0, "", True
    for token in code_tokens(text):
        at_margin = token.start == 0 or text[token.start - 1] == "\n"
        indented = "\n" in text[last_end : token.start] and (
            token.text in _ANYWHERE or _INDENTED_PREFIX.match(text, token.start)
        )
        is_derived = text.startswith("deriving instance", token.start)
        if indented or (
            at_margin and (token.text in _COMMAND_WORDS or token.text[0] == "#" or is_derived)
        ):
            if not in_prefix and previous != "in":
                end = text.index("\n", last_end)
                if "/-" in text[last_end:end]:  # the comment may run on over lines
                    end = text.rindex("\n", 0, token.start)
                yield start, end
                start = end + 1
            in_prefix = token.text in _PREFIX_WORDS
        if (token.text in _COMMAND_WORDS and token.text not in (*_PREFIX_WORDS, "instance")) or (
            token.text == "instance" and previous not in "[,"
        ):
            in_prefix = False
        in_prefix = in_prefix and (bool(previous) or token.text in _PREFIX_WORDS)
        previous, last_end = token.text, token.end
    if previous:
        yield start, len(text)


def _outside_brackets(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.text in "([{⟨⦃") - (token.text in ")]}⟩⦄")
        if depth == 0:
            yield index, token


def _value_start(text: str, tokens: Sequence[Token]) -> int | None:
    """The index of the token that begins a declaration's value."""
    lets, matches = 0, False
    for index, token in _outside_brackets(tokens):
        lets += token.text in ("let", "have", "letI", "haveI")
        matches = matches or token.text == "match"
        # An absolute value has no space after its first bar.
        is_bar = token.text == "|" and text[token.start - 1 : token.end + 1].split() == ["|"]
        if is_bar and tokens[index - 1].text == "fun":
            matches = True
        if index and (token.text == "where" or (is_bar and not matches)):
            return index
        if token.text == ":=":
            if not lets:
                return index
            lets -= 1
    return None


def split_parts(text: str, scope: Sequence[str] = ()) -> list[Command]:
    """As `split_commands`, but `mutual`, each of its declarations and its `end` are apart."""
    scopes, commands = list(scope), []
    for start, end in _spans(text):
        own = text[start:end].lstrip("\n")
        start, own = end - len(own), own.rstrip()
        if not (tokens := list(code_tokens(own))):
            continue
        kinds = (i for i, token in _outside_brackets(tokens) if token.text in _KINDS)
        at = next(kinds, int(tokens[0].text in ("local", "scoped") and len(tokens) > 1))
        at = 0 if tokens[0].text == "deriving" else at
        keyword, after = tokens[at], tokens[at + 1 : at + 2]
        following = after[0].text if after else ""
        declares = keyword.text in (*THEOREM_WORDS, *DEFINING_WORDS)
        named = declares and (following[:1].isalpha() or following.startswith(("_", "«")))
        if keyword.text in ("namespace", "section", "mutual"):
            scopes.append(following if keyword.text == "namespace" else "")
        elif keyword.text == "end":
            del scopes[-1:]
        names, heading = (following,) * named, (keyword.start, (after[0] if named else keyword).end)
        command = Command(own, start, keyword.text, names, heading, None, tuple(scopes))
        if index := _value_start(own, tokens[at:]):
            last, opener = tokens[at + index - 1 : at + index + 1]
            value = opener.end if opener.text == ":=" else None
            command = replace(command, value=value, signature_end=last.end)
        commands.append(command)
    return commands


def split_commands(text: str, scope: Sequence[str] = ()) -> list[Command]:
    """The commands of proposed text that stands in the namespaces `scope`."""
    commands: list[Command] = []
    in_mutual = False
    for command in split_parts(text, scope):
        if in_mutual:
            block = commands.pop()
            inside = block.inside + (command,) * (command.kind != "end")
            grown = replace(block, text=text[block.start : command.end], scope=command.scope)
            commands.append(replace(grown, names=block.names + command.names, inside=inside))
        else:
            commands.append(command)
        in_mutual = command.kind == "mutual" or (in_mutual and command.kind != "end")
    return commands


def declared_names(text: str) -> list[str]:
    return [name for command in split_commands(text) for name in command.names]


def header_of(text: str) -> str:
    """A start of the text that holds all of its header, so that Lean need not be sent the rest."""
    previous = Token("", 0, 0)
    for token in code_tokens(text):
        starts_line = not previous.text or "\n" in text[previous.end : token.start]
        continues = token.text in _HEADER_WORDS or previous.text in ("import", "all")
        if starts_line and not continues:
            return text[: previous.end]
        previous = token
    return text
