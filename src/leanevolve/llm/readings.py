"""Turn a model's reply into the proposals that it may mean, for Lean to try in turn.

A statement in a reply never takes the place of the goal. Either its proof is tried alone, or it
becomes a helper theorem that must give the goal.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from leanevolve.core.values import Proposal
from leanevolve.llm.replies import fenced_blocks, json_object, lean_blocks, lean_code
from leanevolve.syntax.commands import PROOF_WORDS, Command, split_commands
from leanevolve.syntax.edits import hanging
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.syntax.proofs import as_tactics, without_unused

# Tags of the blocks in which a model asks for something.
REQUESTS = ("search", "lookup")
MAX_BLOCKS = 4
# At the left margin, these go on with the theorem above them.
_CONTINUING = ("|", "termination_by", "decreasing_by", "where", ":=", ":", ")", "⟩", "]", "(", "{")
_TERM = re.compile(r"(fun|λ)\s|[⟨@A-Z]")


@dataclass(frozen=True)
class GoalContext:
    """What a reader must know of the goal that a reply answers."""

    state: str
    # The theorem that holds the goal.
    owner: str
    # The theorems that are declared there. A reply that repeats one is not declaring it.
    declared: Sequence[Command] = ()
    # Helpers from earlier replies, by name, which a reply may use without repeating them.
    kept: Mapping[str, str] = field(default_factory=dict)


class Reading(NamedTuple):
    proposal: Proposal
    # Whether the model should hear of its errors. Any other reading counts only if it works.
    likely: bool = False


def code_blocks(reply: str) -> list[str]:
    """The Lean of a reply: its fenced blocks, or the proof in its JSON."""
    other = {block.code for block in fenced_blocks(reply) if block.tag in REQUESTS}
    blocks = [code for code in lean_blocks(reply) if code not in other]
    if (blocks[-1] if blocks else reply).lstrip().startswith(('{"', "{\n")):
        found = json_object(reply) or {}
        proof = found.get("proof") or found.get("code")
        return [lean_code(proof)] if isinstance(proof, str) and proof.strip() else []
    return blocks[-MAX_BLOCKS:]


def _tail(command: Command) -> int:
    """Where a proof of the goal begins, if one follows this command with no heading."""
    previous, flush = "", False
    for token in code_tokens(command.text):
        if token.start > command.heading[0] and command.text[token.start - 1] == "\n":
            if token.text == "by" and previous not in (":=", "=>"):
                return token.start
            # Once a theorem's own proof stands at the margin, only `by` can end it.
            flush = flush or previous in (":=", "by")
            in_proof = token.start >= (command.value or 0)
            if in_proof and not flush and token.text not in _CONTINUING:
                return token.start
        previous = token.text
    return len(command.text)


class _Block:
    """The theorems of a block, and the proof after them that has no heading."""

    def __init__(self, code: str) -> None:
        found = [command for command in split_commands(code) if command.kind != "mutual"]
        self.tail = code if all(p.kind not in (*PROOF_WORDS, "import") for p in found) else ""
        if found and not self.tail:
            text, cut = found[-1].text, _tail(found[-1])
            found[-1], self.tail = replace(found[-1], text=text[:cut].rstrip()), text[cut:]
        # Prompts show a proved theorem with `...` for its proof, and models copy that.
        self.theorems = [p for p in found if p.kind in PROOF_WORDS and not p.text.endswith("...")]
        opens = (command.text for command in found if command.kind == "open")
        self.opens = [line for line in opens if re.fullmatch(r"open [\w. ]+(?<! in)", line)]


def _theorem(command: Command, name: str = "") -> str:
    """Spelt so that it needs no Mathlib."""
    start, end = command.heading
    return f"{command.text[:start]}theorem {name or command.name}{command.text[end:]}"


def _tactics(value: str, state: str) -> Iterator[tuple[str, bool]]:
    """A proof's text as tactic blocks, and whether each is the likely meaning."""
    first = next(code_tokens(value), None)
    if first and first.text == ":=":
        yield as_tactics(value[first.end :]), True
    elif first and (first.text == "by" or _TERM.match(first.text + " ")):
        yield (tactics := as_tactics(value[first.start :])), True
        yield from _reopened(tactics, state)
        if re.match(r"by +\S.*\n", value[first.start :]):
            yield f"exact {hanging(value[first.start :], len('exact '))}", False
    elif first:
        yield value, True
        yield from _reopened(value, state)
        yield as_tactics(value), False


def _reopened(tactics: str, state: str) -> Iterator[tuple[str, bool]]:
    """A proof may introduce what the goal has introduced already, or take it that all is."""
    hypotheses, _, conclusion = state.rpartition("⊢")
    names = re.findall(r"(?m)^([^\s:⊢][^:\n]*?) :", hypotheses)
    usable = [name for name in " ".join(names).split() if "✝" not in name]
    if re.match(r"r?intros?\b|exact (fun|λ)", tactics):
        opening = mentioned(re.split(r"\n|;|=>", tactics)[0])
        for reverted in ([name for name in usable if name in opening], usable):
            if reverted:
                yield f"revert {' '.join(reverted)}\n{tactics}", False
    elif conclusion.startswith(" ∀ "):
        bound = re.findall(r"[({]([\w' ]+) :", conclusion.partition(",")[0])
        yield f"intro {' '.join(bound)}\n{tactics}", False


def with_kept(proposal: Proposal, kept: Mapping[str, str]) -> Proposal:
    """The proposal after each of `kept` that it needs and does not declare."""
    own = {helper.name for helper in split_commands(proposal.helpers)}
    needed: list[str] = []

    def gather(text: str) -> None:
        words = mentioned(text)
        for name in sorted(kept):
            if last_part(name) in words and name not in own:
                own.add(name)
                gather(kept[name])
                needed.append(kept[name])

    gather(f"{proposal.helpers}\n{proposal.proof}")
    helpers = "\n\n".join(filter(None, [*needed, proposal.helpers]))
    return Proposal(helpers=helpers, proof=proposal.proof)


def assuming(names: Iterable[str]) -> str:
    """The goal as a hole, with these theorems as its hypotheses."""
    return "".join(f"have := @{name}\n" for name in names) + "sorry"


def _meanings(block: _Block, context: GoalContext) -> Iterator[tuple[list[str], str, bool]]:
    """Helpers, a proof, and whether that is a likely meaning."""
    declared = {(last_part(command.name), command.statement) for command in context.declared}
    theorems = [p for p in block.theorems if (last_part(p.name), p.statement) not in declared]
    if block.tail:
        helpers = [_theorem(command) for command in theorems if command.name]
        for proof, likely in _tactics(block.tail, context.state):
            yield helpers, proof, likely
        return
    owners = [i for i, p in enumerate(theorems) if last_part(p.name) == context.owner]
    for index in owners[-1:] or reversed(range(len(theorems))[-2:]):
        main, likely = theorems[index], bool(owners) or index == len(theorems) - 1
        before = [p for p in theorems[:index] if p.name and p.name != main.name]
        helpers = [_theorem(command) for command in before]
        if main.value and main.text[main.value :].strip():
            for proof, plain in _tactics(f":= {main.text[main.value :]}", context.state):
                # Under another name, it may be a helper, and its errors here mean nothing.
                yield helpers, proof, likely and plain and (bool(owners) or not main.name)
                yield from ((helpers, *other) for other in _reopened(proof, context.state))
        # This reading lets the reply name its own variables, match on them and call itself.
        name = main.name or "restated"
        yield [*helpers, _theorem(main, name)], f"intros\napply {name} <;> assumption", likely
        if likely and main.name and not owners:
            yield [*helpers, _theorem(main)], assuming(p.name for p in [*before, main]), True


def readings(blocks: Sequence[str], context: GoalContext) -> list[Reading]:
    """Later blocks first, since models correct themselves as they go."""
    parsed = [_Block(textwrap.dedent(code)) for code in blocks]
    theorems = [command for block in parsed for command in block.theorems if command.name]
    kept = {**context.kept, **{command.name: _theorem(command) for command in theorems}}
    # The reply's own theorem may stand under its namespaces.
    kept = {name: text for name, text in kept.items() if last_part(name) != context.owner}
    for command in context.declared:
        kept.pop(command.name, None)
    whole = [
        block
        for block in parsed
        if re.match(r"by\b", block.tail)
        or any(last_part(command.name) in ("", context.owner) for command in block.theorems)
    ]
    found: dict[Proposal, bool] = {}
    main = (whole or parsed)[-1:]
    for block in dict.fromkeys([*main, *reversed(parsed)]):
        for opens in ("", "".join(f"{line} in\n" for line in block.opens)):
            for helpers, proof, likely in _meanings(block, context):
                given = Proposal(helpers="\n\n".join(opens + h for h in helpers), proof=proof)
                proposal = with_kept(given, kept).model_copy(update={"proof": opens + proof})
                found.setdefault(proposal, likely and block in main)
    # A helper that is wrong must not spoil a proof that does without it.
    for proposal in [proposal for proposal, likely in found.items() if likely]:
        found.setdefault(without_unused(proposal), False)
    return [Reading(*item) for item in found.items()]
