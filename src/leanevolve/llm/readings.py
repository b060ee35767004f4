"""Turn a model's reply into the proposals that it may mean, for Lean to try in turn.

A statement in a reply never takes the place of the goal. Its proof is tried at the hole, or under
the user's own signature. Failing that, it becomes a helper theorem that must give the goal.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from leanevolve.core.values import Proposal
from leanevolve.llm.replies import fenced_blocks, json_object, lean_blocks, lean_code
from leanevolve.llm.reply_block import GoalContext, ReplyBlock, respelt
from leanevolve.syntax.commands import (
    PROOF_WORDS,
    THEOREM_WORDS,
    Command,
    declared_names,
    split_commands,
)
from leanevolve.syntax.edits import hanging
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import answers_to, last_part, mentioned
from leanevolve.syntax.proofs import as_tactics, is_used_unnamed, without_unused
from leanevolve.syntax.restating import prefixes_of

# Tags of the blocks in which a model asks for something.
REQUESTS = ("search", "lookup")
# The last blocks of a reply are tried as its proof. Any block may hold helpers.
MAX_PROOFS = 4
_TERM = re.compile(r"(fun|λ)\s|[⟨@A-Z]")
_IN_PLACE_WORDS = {"termination_by", "decreasing_by", "where"}


@dataclass(frozen=True)
class Reading:
    proposal: Proposal
    # Whether the model should hear of its errors. Any other reading counts only if it works.
    likely: bool = False
    # What was left out of the reply or changed in it, for the model.
    notes: tuple[str, ...] = ()
    # Whether the model wrote the proof, and not only the helpers.
    is_written: bool = True

    def noting(self, *notes: str) -> Reading:
        return replace(self, notes=(*self.notes, *notes))


def code_blocks(reply: str) -> list[str]:
    """The Lean of a reply: its fenced blocks, or the proof in its JSON."""
    other = {block.code for block in fenced_blocks(reply) if block.tag in REQUESTS}
    blocks = [code for code in lean_blocks(reply) if code not in other]
    if (blocks[-1] if blocks else reply).lstrip().startswith(('{"', "{\n")):
        found = json_object(reply) or {}
        proof = found.get("proof") or found.get("code")
        return [lean_code(proof)] if isinstance(proof, str) and proof.strip() else []
    return blocks


def _tactics(value: str, state: str) -> Iterator[tuple[str, bool]]:
    """A proof's text as tactic blocks, and whether each is the likely meaning."""
    first = next(code_tokens(value), None)
    if first and first.text == ":=":
        yield as_tactics(value[first.end :]), True
    elif first and first.text == "where":
        yield f"exact {{{hanging(value[first.end :], 2)} }}", True
    elif first and first.text == "|":
        yield f"exact fun\n  {hanging(value, 2)}", True
    elif first and (first.text == "by" or _TERM.match(first.text + " ")):
        yield (tactics := as_tactics(value[first.start :])), True
        yield from _reopened(tactics, state)
        if re.match(r"by +\S.*\n", value[first.start :]):
            yield f"exact {hanging(value[first.start :], len('exact '))}", False
    elif first:
        yield value, True
        yield from _reopened(value, state)
        yield as_tactics(value), False
        # The first line of a reply that continues the prompt may have lost its indentation.
        line, _, rest = value.partition("\n")
        yield f"{line}\n{textwrap.dedent(rest)}".rstrip(), False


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
    own = set(declared_names(proposal.helpers))
    own.update(declared_names(proposal.proof) if proposal.in_place else ())
    by_word: dict[str, list[str]] = defaultdict(list)
    for helper in kept.values():
        for name in (names := declared_names(helper)):
            by_word[last_part(name)] += [helper] * own.isdisjoint(names)

    def used_by(text: str) -> list[str]:
        return [helper for word in sorted(mentioned(text)) for helper in by_word.get(word, ())]

    # Depth first, so that each comes after those that it uses.
    needed, seen = [], set[str]()
    stack = [("", iter(used_by(f"{proposal.helpers}\n{proposal.proof}")))]
    while stack:
        if used := next((each for each in stack[-1][1] if each not in seen), None):
            seen.add(used)
            stack.append((used, iter(used_by(used))))
        else:
            needed.append(stack.pop()[0])
    helpers = "\n\n".join(filter(None, [*needed, proposal.helpers]))
    return proposal.model_copy(update={"helpers": helpers})


def assuming(names: Iterable[str]) -> str:
    """The goal as a hole, with these theorems as its hypotheses."""
    return "".join(f"have := @{name}\n" for name in names) + "sorry"


def theorem_names(helpers: Iterable[Command]) -> list[str]:
    return [m.name for helper in helpers for m in helper.members if m.kind in THEOREM_WORDS]


def _values(bare: str) -> tuple[str | None, str | None]:
    """A proof with no heading as what follows a signature: as tactics, and as anything else."""
    first = next(code_tokens(bare), None)
    if not first:
        return None, None
    code = bare[first.start :]
    if first.text == "by" and not re.match(r"by +\S.*\n", code):
        return f" := {code}", None
    if first.text in (":=", "where"):
        return None, f" {code}"
    if first.text == "|":
        return None, f"\n  {hanging(code, 2)}"
    term = f" :=\n  {hanging(code, 2)}" if "\n" in code or len(code) > 40 else f" := {code}"
    return (term, None) if first.text == "by" else (f" := by\n  {hanging(bare, 2)}", term)


class _Meanings:
    """The readings of one block, with these lines such as `open X` in force."""

    def __init__(
        self, block: ReplyBlock, context: GoalContext, settings: Sequence[str], redefining: bool
    ) -> None:
        self._block, self._context, self._redefining = block, context, redefining
        self._own, self._prefix = context.command, "".join(f"{s} in\n" for s in settings)
        self._opens = [line for line in settings if re.match(r"open |set_option ", line)]
        self._beside = [line for line in settings if re.match(r"open |set_option |unseal ", line)]

    def _helpers(self, before: Command | None = None) -> list[str]:
        helpers = self._block.helpers(before, self._redefining)
        return [self._prefix + respelt(helper, self._block.outer) for helper in helpers]

    def _at_hole(self, helpers: Sequence[str], proof: str, likely: bool) -> Reading:
        opened = "".join(f"{line} in\n" for line in self._opens) + proof
        return Reading(Proposal(helpers="\n\n".join(helpers), proof=opened), likely)

    def _in_place(
        self, helpers: Sequence[str], value: str, likely: bool, main: Command | None = None
    ) -> Reading:
        assert self._own is not None
        own, block, owner = self._own, self._block, self._context.owner
        values, joined, prefixes = {owner: value}, [], list(self._beside)
        if main:
            for name, copy in block.copies.items():
                values.setdefault(name, own.value_of(copy, name))
            others = (m for m in block.beside(main) if not own.declares(m))
            joined = [textwrap.dedent(respelt(member, block.outer)) for member in others]
            prefixes += prefixes_of(main)
        command = own.with_values(values, joined, prefixes)
        return Reading(Proposal(helpers="\n\n".join(helpers), proof=command, in_place=True), likely)

    @property
    def _may_replace(self) -> bool:
        return bool(self._own and self._context.owner in self._own.values)

    def _needs_place(self, proof: str) -> bool:
        """Whether it calls a theorem of its own command, or has more than a term."""
        names = map(last_part, self._own.values if self._own else ())
        return not mentioned(proof).isdisjoint([*names, *_IN_PLACE_WORDS])

    def of_tail(self) -> Iterator[Reading]:
        bare, helpers = self._block.tail, self._helpers()
        proofs = list(_tactics(bare, self._context.state))
        if not (self._own and self._may_replace and self._own.is_blank):
            yield from (self._at_hole(helpers, *proof) for proof in proofs)
            return
        tactics, other = _values(bare)
        is_other = bool(other) and (not tactics or bool(_TERM.match(bare + " ")))
        needs_place = is_other or self._needs_place(bare)
        found = [
            self._at_hole(helpers, proof, likely and not needs_place) for proof, likely in proofs
        ]
        if tactics:
            found.insert(1, self._in_place(helpers, tactics, needs_place and not is_other))
        if other:
            # `rfl` is a tactic and a term, so the user's own `sorry` decides.
            is_first = (is_other or self._own.is_term) and not re.match(r":=\s*by\s", bare)
            found.insert(0 if is_first else 2, self._in_place(helpers, other, is_other))
        yield from found

    def of_restated(self, main: Command, likely: bool, is_owner: bool) -> Iterator[Reading]:
        own, state, helpers = self._own, self._context.state, self._helpers(main)
        value = main.text[main.signature_end or len(main.text) :]
        value = (textwrap.dedent(value) if value.startswith("\n") else value).strip()
        is_same = bool(own and own.has_signature_of(main))
        # Under another name, it may be a helper, and its errors here mean nothing.
        answers = likely and (is_owner or is_same or not main.name)
        fill = own.filled_by(main) if own and not own.is_blank else None
        filled = _tactics(fill or "", state)
        found = [self._at_hole(helpers, proof, answers and plain) for proof, plain in filled]
        place = None
        if own and self._may_replace and (text := own.value_of(main, self._context.owner)):
            plain = own.is_blank and re.match(r":=\s*by\s", value) and not self._needs_place(value)
            plain = plain and not (self._block.beside(main) or own.new_among(prefixes_of(main)))
            place = self._in_place(helpers, text, answers and not plain and not fill, main)
        for proof, is_plain in _tactics(value, state):
            is_likely = answers and is_plain and not fill and not (place and place.likely)
            found.append(self._at_hole(helpers, proof, is_likely))
            found += (self._at_hole(helpers, p, False) for p, _ in _reopened(proof, state))
        if place:
            is_first = own and own.is_blank and place.likely
            found.insert(0 if is_first else 1 if own and own.is_blank else len(found), place)
        note = "Your statement is not the problem's, which is fixed. Your proof was tried on that."
        yield from (r.noting(note) if own and not is_same else r for r in found)
        if main.kind in PROOF_WORDS:
            yield from self._as_helper(main, helpers, not any(r.likely for r in found) and likely)

    def _as_helper(self, main: Command, helpers: Sequence[str], likely: bool) -> Iterator[Reading]:
        """These readings let the reply state the theorem in its own way, or only lemmas for it."""
        whole = next(c for c in self._block.declarations if main in c.members)
        text = respelt(whole, self._block.outer, "" if main.name else "restated")
        name = ".".join(declared_names(respelt(main, self._block.outer))) or "restated"
        helpers = [*helpers, self._prefix + text]
        applied = self._at_hole(helpers, f"intros\napply {name} <;> assumption", False)
        yield replace(applied, is_written=False)
        if likely:
            names = theorem_names(split_commands("\n\n".join(helpers)))
            note = "No theorem in your reply states the goal, so they were taken as helpers."
            yield Reading(
                Proposal(helpers="\n\n".join(helpers), proof=assuming(names)), True, (note,), False
            )

    def __iter__(self) -> Iterator[Reading]:
        block = self._block
        if block.restated:
            yield from self.of_restated(block.restated, True, True)
        if block.tail:
            yield from self.of_tail()
        if not (block.restated or (block.tail and not block.tail_leads)):
            members = [m for c in block.declarations for m in c.members if m.kind in PROOF_WORDS]
            for main in reversed(members[-2:]):
                yield from self.of_restated(main, main is members[-1], False)


def _of_block(block: ReplyBlock, context: GoalContext) -> Iterator[Reading]:
    """Lines such as `open X` are often habit and may be wrong, so it is read without them too."""
    redefined = [f"`{c.name}` is declared already, so yours was left out." for c in block.redefined]
    dropped = [f"`{line}` was left out." for line in block.settings]
    for reading in _Meanings(block, context, (), False):
        yield reading.noting(*block.notes, *redefined, *dropped)
    for reading in _Meanings(block, context, block.settings, False) if block.settings else ():
        yield reading.noting(*block.notes, *redefined)
    for reading in _Meanings(block, context, (), True) if block.redefined else ():
        yield replace(reading, likely=False)


def readings(blocks: Sequence[str], context: GoalContext) -> list[Reading]:
    """Later blocks first, since models correct themselves as they go."""
    parsed = [ReplyBlock(code, context) for code in blocks]
    given = {c.name: respelt(c, block.outer) for block in parsed for c in block.helpers() if c.name}
    kept = dict(context.kept)
    for command in context.declared:
        kept.pop(command.name, None)
    kept = {n: text for n, text in (kept | given).items() if not answers_to(context.owner, n)}
    whole = [
        block
        for block in parsed
        if re.match(r"by\b", block.tail)
        or block.restated
        or any(command.kind == "example" for command in block.declarations)
    ]
    found: dict[Proposal, Reading] = {}
    main = (whole or parsed)[-1:]
    for block in main:
        # An earlier block may hold what a proof uses without naming it.
        earlier = [
            (c, b)
            for c, b in zip(blocks, parsed[: parsed.index(block)], strict=False)
            if not b.tail and not b.restated
        ]
        if any(b.settings or any(map(is_used_unnamed, b.declarations)) for _, b in earlier):
            codes = [*(code for code, _ in earlier), blocks[parsed.index(block)]]
            main = [ReplyBlock("\n\n".join(codes), context), block]
    for block in dict.fromkeys([*main, *reversed(parsed[-MAX_PROOFS:])]):
        for reading in _of_block(block, context):
            proposal = with_kept(reading.proposal, kept)
            likely = reading.likely and block in main
            if proposal not in found or likely > found[proposal].likely:
                found[proposal] = replace(reading, proposal=proposal, likely=likely)
    # A helper that is wrong must not spoil a proof that does without it.
    spare = [Reading(without_unused(r.proposal)) for r in found.values() if r.likely]
    return list((found | {r.proposal: r for r in spare if r.proposal not in found}).values())
