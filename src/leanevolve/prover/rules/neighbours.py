"""Learning from earlier proofs: whole ones, mended where they fail, and their single steps."""

import itertools
import re
from collections.abc import Iterator

from leanevolve.core.attempts import Attempt
from leanevolve.prover.engine import Move
from leanevolve.prover.neighbours.analogy import Analogy, edit_at
from leanevolve.prover.neighbours.sources import Theorem, theorem_at
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage
from leanevolve.search import salvage
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.edits import apply_edits
from leanevolve.syntax.lexer import code_tokens

_NEIGHBOURS = 32
# How many are tried first, and how many of their failed proofs are repaired.
_FOLLOWED, _MENDED = 12, 4
_DUALS = 6
# An instance in a goal's context that orders a type.
_ORDERED = re.compile(r"(?m)^inst\S* : (?:\w*(?:[oO]rder|[lL]attice\w*)|LE|LT) (\w+)$")
_UNKNOWN = re.compile(r"Unknown (?:identifier|constant) `([^`]+)`")
_MAX_UNDONE = 3
_MAX_REPAIRS = 4
_MAX_STEPS = 14
_HEARTBEATS = 800
# Steps that say nothing about the neighbour's own subgoals.
_PORTABLE = re.compile(r"(simp\w*|rwa?|grind|aesop|ext\w*|induction|r?cases|apply|refine|unfold)\b")


def _own_theorem(site: Site) -> Theorem | None:
    if not (owner := site.search.premises.owner):
        return None
    text = site.search.meter.workbench.source.text[owner.keyword : owner.command[1]]
    return next(map(Theorem.of, split_commands(text)), None)


def _neighbours(site: Site) -> list[tuple[Theorem, Analogy]]:
    """Theorems like the one that the search is for, with distinct proofs, the most alike first."""
    search = site.search
    if search.neighbours is None:
        root, own = search.root, _own_theorem(site)
        entries = search.premises.neighbours(root.goal, search.view(root).constants, _NEIGHBOURS)
        found = filter(None, (theorem_at(search.meter.workbench, entry) for entry in entries))
        pairs = ((old, Analogy.between(old, own) if own else Analogy()) for old in found)
        distinct: dict[str, tuple[Theorem, Analogy]] = {}
        for old, analogy in pairs:
            distinct.setdefault(analogy.applied(old.proof), (old, analogy))
        search.neighbours = list(distinct.values())
    return search.neighbours


def _tried(site: Site, script: str) -> Attempt | None:
    """Try a script. If it works, it becomes a step of the search."""
    search, node = site.search, site.node
    move = Move(script, share=1.5, heartbeats=_HEARTBEATS, mark="neighbour", is_borrowed=True)
    if not (attempt := search.meter.attempt(node.goal, script, _HEARTBEATS)):
        return None
    search.observer(node, move, attempt)
    edge = search.edge(node, move, attempt)
    if edge and node not in edge.children:
        search.adopt(node, edge)
    return attempt


def _adapted(site: Site, old: Theorem, analogy: Analogy) -> Attempt | None:
    """Try the proof with its names changed, and undo each change that Lean objects to."""
    edits = analogy.renamings(old.proof)
    for _ in range(_MAX_UNDONE + 1):
        attempt = _tried(site, apply_edits(old.proof, edits))
        offset = salvage.error_offset(attempt) if attempt else None
        if offset is None or not (wrong := edit_at(old.proof, edits, offset)):
            break
        edits = [edit for edit in edits if edit.text != wrong.text]
    return attempt


def _mend(site: Site, attempt: Attempt) -> None:
    """Try small changes at the failing step, and then keep what comes before it."""
    context = site.search.meter.workbench.source.text
    errors = " ".join(message.text for message in attempt.messages if message.severity == "error")
    unknown = {*_UNKNOWN.findall(errors)}
    for proposal in salvage.repairs(attempt, context, stand_ins=False)[:_MAX_REPAIRS]:
        is_vain = proposal.proof == "skip" or unknown & {
            t.text for t in code_tokens(proposal.proof)
        }
        if not is_vain and _tried(site, proposal.proof) and site.node.closing_edge:
            return
    shorter: Attempt | None = attempt
    for _ in range(_MAX_REPAIRS):
        if not shorter or not (cut := salvage.without_failure(shorter)) or cut.proof == "sorry":
            return
        shorter = _tried(site, cut.proof)


def _whole_proofs(site: Site) -> Iterator[Rule]:
    failures = []
    for old, analogy in _neighbours(site)[:_FOLLOWED]:
        attempt = _adapted(site, old, analogy)
        if site.node.closing_edge:
            return
        failures += [attempt] if attempt and attempt.failure == "error" else []

    def mended(site: Site) -> list[str]:
        for attempt in itertools.takewhile(
            lambda _: not site.node.closing_edge, failures[:_MENDED]
        ):
            _mend(site, attempt)
        return []

    def remote(site: Site) -> list[str]:
        for old, analogy in _neighbours(site)[_FOLLOWED:]:
            if not site.node.closing_edge:
                _adapted(site, old, analogy)
        return []

    yield Rule("mended neighbour", mended, wait=site.node.below + 0.3)
    yield Rule("remote neighbour", remote, wait=site.node.below + 0.6)


def _steps_of(proof: str) -> Iterator[str]:
    """Each tactic that stands on a line of its own, without the alternatives of an induction."""
    for line in re.sub(r"(?m)(?<=[,←])\n\s*", " ", proof).split("\n"):
        step = re.sub(r"^(?:\s|·|\|.*?=>)*| with$", "", line)
        brackets = [token.text for token in code_tokens(step) if token.text in "([⟨⟩])"]
        if _PORTABLE.match(step) and len(brackets) % 2 == 0:
            yield step


def _steps(site: Site) -> Iterator[Option]:
    pairs = ((analogy.applied(old.proof), old.proof) for old, analogy in _neighbours(site))
    steps = dict.fromkeys(step for pair in pairs for proof in pair for step in _steps_of(proof))
    # The table has the bare tactics already.
    for rank, step in enumerate([s for s in steps if " " in s and "sorry" not in s][:_MAX_STEPS]):
        yield Option(step, rank // 5 * 0.3, 1 / (1 + rank / 5))


def _duals(site: Site) -> Iterator[str]:
    """A neighbour itself, with one of its orders reversed. Such pairs name their types alike."""
    types = dict.fromkeys(_ORDERED.findall(site.node.goal.state))
    given = " ".join(entry.name for entry in site.view.hypotheses)
    alike = (old.name for old, _ in _neighbours(site)[:_DUALS])
    for name, kind in itertools.product(alike, [*types][:3]):
        yield f"exact {name} ({kind} := {kind}ᵒᵈ) {given}".rstrip()
        yield f"apply {name} ({kind} := {kind}ᵒᵈ) <;> assumption"


def _may_follow(site: Site, depth: int) -> bool:
    """The first theorem about a definition has no neighbour to learn from."""
    return site.depth <= depth and not site.is_unstudied


RULES = (
    Rule("neighbour's proof", _whole_proofs, lambda s: _may_follow(s, 0), 0.05, stages=Stage),
    Rule(
        "dual neighbour",
        _duals,
        lambda s: _may_follow(s, 0) and _ORDERED.search(s.node.goal.state),
        wait=0.3,
        heartbeats=200,
        is_borrowed=True,
        stages=Stage,
    ),
    Rule(
        "neighbour's step",
        _steps,
        lambda s: _may_follow(s, 3) and s.count("neighbour") < 3,
        lambda s: 0.5 + s.depth / 4,
        share=0.8,
        heartbeats=_HEARTBEATS,
        mark="neighbour",
        is_borrowed=True,
        stages=(Stage.UNFOLD, Stage.OPEN),
    ),
)
