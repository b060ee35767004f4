"""Helper theorems as text: splitting them apart, dropping unused ones and keeping names apart."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from leanevolve.core.values import Proposal
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.lexer import code_tokens

THEOREM_WORDS = ("theorem", "lemma")
_PREFIX_WORDS = ("@", "private", "protected", "public", "noncomputable", "nonrec")
_COMMAND_WORDS = (
    *THEOREM_WORDS,
    *_PREFIX_WORDS,
    *("def", "abbrev", "instance", "example", "structure", "inductive", "class", "mutual"),
    *("open", "set_option", "variable", "universe", "namespace", "section", "end", "attribute"),
    *("import", "notation", "infix", "infixl", "infixr", "prefix", "postfix", "include", "omit"),
)
# These begin a command at any indentation. The others also occur inside commands.
_ANYWHERE = (*THEOREM_WORDS, "def", "abbrev", "example", "namespace", "section", "end")
_INDENTED_PREFIX = re.compile(r"@\[|(?:private|protected|noncomputable) +(?:theorem|lemma|def)\b")


class Command(NamedTuple):
    start: int
    end: int
    # The theorem that it declares, if it is one, and where its keyword is.
    name: str
    keyword: int


def split_commands(text: str) -> list[Command]:
    """Commands that begin a line, each with the comments and prefixes before it."""
    commands: list[Command] = []
    start, last_end, previous = 0, 0, ""
    name, keyword, in_prefix = "", 0, True
    for token in code_tokens(text):
        at_margin = token.start == 0 or text[token.start - 1] == "\n"
        indented = "\n" in text[last_end : token.start] and (
            token.text in _ANYWHERE or _INDENTED_PREFIX.match(text, token.start)
        )
        if indented or (at_margin and (token.text in _COMMAND_WORDS or token.text[0] == "#")):
            if not in_prefix and previous != "in":
                end = text.index("\n", last_end)
                if "/-" in text[last_end:end]:  # the comment may run on over lines
                    end = text.rindex("\n", 0, token.start)
                commands.append(Command(start, end, name, keyword))
                start, name = end + 1, ""
            in_prefix = token.text in _PREFIX_WORDS
        if previous in THEOREM_WORDS and not name:
            name, keyword = token.text, last_end - len(previous)
        if token.text in _COMMAND_WORDS and token.text not in _PREFIX_WORDS:
            in_prefix = False
        previous, last_end = token.text, token.end
    return [*commands, Command(start, len(text), name, keyword)] if previous else commands


def helper_texts(helpers: str) -> list[tuple[str, str]]:
    """Each helper's name and text."""
    return [(c.name, helpers[c.start : c.end].strip("\n")) for c in split_commands(helpers)]


def mentioned(text: str) -> set[str]:
    """Every part of every name in the code, since `h.foo` may mean `And.foo`."""
    return {part for token in code_tokens(text) for part in token.text.split(".")}


def last_part(name: str) -> str:
    return name.rpartition(".")[2]


def answers_to(full_name: str, name: str) -> bool:
    """Whether `name` is `full_name`, perhaps without its first namespaces."""
    return f".{full_name}".endswith(f".{name}")


def _modifiers(helper: str) -> set[str]:
    return mentioned(helper[: split_commands(helper)[0].keyword])


def without_unused(proposal: Proposal) -> Proposal:
    """Drop the helpers that nothing names. One with an attribute may be used unnamed."""
    needed, kept = mentioned(proposal.proof), []
    for name, text in reversed(helper_texts(proposal.helpers)):
        if last_part(name) in needed or "@" in _modifiers(text):
            kept.append(text)
            needed |= mentioned(text)
    return Proposal(proof=proposal.proof, helpers="\n\n".join(reversed(kept)))


def _renamed(text: str, names: Mapping[str, str]) -> str:
    tokens = (t for t in code_tokens(text) if not names.keys().isdisjoint(t.text.split(".")))
    edits = (
        Edit(t.start, t.end, ".".join(names.get(part, part) for part in t.text.split(".")))
        for t in tokens
    )
    return apply_edits(text, edits)


def merge(known: dict[str, str], proposal: Proposal, taken: Collection[str] = ()) -> str:
    """Add a proposal's helpers to `known`, by name, and return its proof.

    A helper that is known already is shared. One whose name is in use gets another.
    """
    renames: dict[str, str] = {}
    helpers = helper_texts(proposal.helpers)
    own = {last_part(name) for name, _ in helpers}
    for name, text in helpers:
        part = fresh = last_part(name)
        if known.get(part) == _renamed(text, renames):
            continue
        number = 1
        while fresh in known or fresh in taken or (fresh != part and fresh in own):
            number += 1
            fresh = renames[part] = f"{part}_{number}"
        known[fresh] = _renamed(text, renames)
    return _renamed(proposal.proof, renames)


def made_private(helper: str) -> str:
    """A private helper cannot clash with a name in a module that imports this one."""
    keyword = split_commands(helper)[0].keyword
    if _modifiers(helper) & {"private", "protected", "public"}:
        return helper
    return f"{helper[:keyword]}private {helper[keyword:]}"


def proof_start(text: str, command: Command) -> int | None:
    """Just after the `:=` that ends a theorem's statement."""
    depth = lets = 0
    for token in code_tokens(text[command.keyword : command.end]):
        depth += (token.text in "([{⟨⦃") - (token.text in ")]}⟩⦄")
        lets += depth == 0 and token.text in ("let", "have", "letI", "haveI")
        if depth == 0 and token.text == ":=":
            if not lets:
                return command.keyword + token.end
            lets -= 1
    return None
