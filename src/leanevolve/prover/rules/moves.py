"""The rules that choose moves for a goal, with each move's delay and share of time."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from leanevolve.prover.engine import Engine, Move, MoveGenerator, Node
from leanevolve.prover.goal_info import GoalInfo
from leanevolve.prover.invariants import loops
from leanevolve.prover.invariants.loop_description import NUMBERS, ORDER
from leanevolve.prover.printed_term import INDEXING, enclosed, fresh, words
from leanevolve.prover.rules import facts, hints
from leanevolve.prover.rules.tactics import Tactics

_MAX_INDUCTIONS = 2
_MAX_CASE_SPLITS = 2
_MAX_LOOPS = 3
_WORDS = ("UInt8", "UInt16", "UInt32", "UInt64", "USize")
# `ext` does nothing for these, or takes them apart.
_NO_EXT = (*NUMBERS, "Rat", "Real", "Sort")
_PRIMITIVES = {"size", "length", "decide", "not", "toNat"}
_BY_INDEX = ["List.mem_iff_getElem", "Array.mem_iff_getElem", "List.pairwise_iff_getElem"]
# Marks of steps that leave only a part of the goal, which is too little to conjecture from.
_PARTIAL = {"part", "tested", "induction", "cases", "lemma", "ext"}


def moves_for(search: Engine, node: Node, view: GoalInfo) -> Iterator[Move | MoveGenerator]:
    tactics = Tactics(search.inspector, view)
    yield from _closers(node, view, tactics, search.deadline.left)
    if view.binders:
        yield Move(f"intro {' '.join(view.binders)}", share=8)
        # Guess invariants before `intro`, while the quantifier can be restricted to part of a loop.
        if view.target.head == "∀" and not tactics.places:
            yield from (p for p in _conjectures(node, view) if p.run is loops.conjecture)
        return
    if witnessed := next((entry for entry in view.hypotheses if entry.head == "Exists"), None):
        name = fresh(witnessed.witness or "x", {entry.name for entry in view.locals})
        yield Move(f"obtain ⟨{name}, {witnessed.name}⟩ := {witnessed.name}", share=8)
        return
    if node.depth:
        yield MoveGenerator(_drop_if_false, wait=0.02)
    if tactics.places:
        yield from _with_definitions_folded(node, view, tactics)
        return
    yield from _simplifications(node, view, tactics)
    yield from _logic(node, view)
    yield from _branches(view)
    yield from _hypotheses(view)
    yield from _conjectures(node, view)
    yield from _inductions(node, view)
    if view.conjuncts == 1:
        yield from _cases(node, view)
        yield from hints.plans(search, node, view, wait=min(0.1 + node.depth / 8, 0.7))


def _conjectures(node: Node, view: GoalInfo) -> list[MoveGenerator]:
    has_recursion = any(definition.own and definition.recursive for definition in view.definitions)
    has_fold = bool({"List.foldl", "ForIn.forIn"} & view.constants)
    if (
        not (has_recursion or has_fold)
        or _PARTIAL & {*node.marks}
        or node.marks.count("loop") >= _MAX_LOOPS
    ):
        return []
    # Conjectures work best on the simplified goal, so let `simp` go first.
    is_simplified = node.marks[-1:] in (("simp",), ("indexed",), ("fact",))
    wait = 0.2 * (view.target.branches + (not is_simplified))
    steps = (facts.about_helpers, loops.conjecture, facts.about_all)
    return [
        MoveGenerator(step, wait) for step in steps if has_recursion or step is loops.conjecture
    ]


def _drop_if_false(search: Engine, node: Node) -> Iterator[Move]:
    search.is_false(node)
    return iter(())


def _closers(node: Node, view: GoalInfo, tactics: Tactics, seconds: float) -> Iterator[Move]:
    if node.depth == 0:
        yield from (Move("rfl"), Move("omega"), Move(tactics.simp("simp")))
    if not view.variables:
        yield Move("decide")
    # The root goal, and goals that passed tests, get more heartbeats from the start.
    is_promising = node.marks[-1:] == ("tested",) or (node.depth == 0 and seconds > 5)
    effort = 5000 if is_promising else Move.heartbeats
    yield Move(tactics.grind(tactics.grindable), heartbeats=effort)
    if node.depth and (view.target.head in ORDER or view.inner_head in NUMBERS):
        yield Move("omega")
    if any(entry.head in ("∀", "→") for entry in view.hypotheses) and not view.binders:
        yield Move("solve_by_elim", heartbeats=150)


def _simplifications(node: Node, view: GoalInfo, tactics: Tactics) -> Iterator[Move]:
    if tactics.stale and "stale" not in node.marks:
        yield Move(f"delta {' '.join(tactics.stale)}", share=10, mark="stale")
    simp = "simp_all +zetaDelta" if view.has_let else "simp_all"
    # Unfolding a recursive call once would spoil the conjectures about it.
    is_kept_whole = tactics.equations != tactics.plain and _conjectures(node, view)
    if is_kept_whole:
        yield Move(tactics.simp(simp, tactics.plain), share=5, mark="simp")
    yield Move(tactics.simp(simp, tactics.equations), share=2 if is_kept_whole else 5, mark="simp")
    if {"Membership.mem", "List.Pairwise"} & view.constants and "indexed" not in node.marks:
        eager = any(name.startswith("GetElem") for name in view.constants)
        wait, share = (0.3, 2.0) if eager else (1.5, 0.5)
        yield Move(tactics.simp(simp, _BY_INDEX), wait, share, mark="indexed")
    if {"GetElem.getElem", "GetElem?.getElem!"} <= view.constants and "total" not in node.marks:
        yield Move(tactics.simp(simp, ["← getElem!_pos"]), wait=0.1, share=3, mark="total")
    if "List.Perm" in view.constants:
        counting = tactics.simp(simp, ["List.perm_iff_count", "List.count_cons"])
        yield Move(counting, share=8 if view.target.head == "List.Perm" else 1)
    if {"HXor.hXor", "HAnd.hAnd", "HOr.hOr"} & view.constants:
        bits = [f"← {word}.toBitVec_inj" for word in _WORDS if word in view.constants]
        yield Move(tactics.simp(simp, [*bits, "BitVec.eq_of_getElem_eq_iff"]), share=5)


def _with_definitions_folded(
    node: Node, view: GoalInfo, tactics: Tactics
) -> Iterator[Move | MoveGenerator]:
    """Unfold definitions, but also try the user's lemmas, which match only before unfolding."""
    at = "" if tactics.places == ["⊢"] else f" at {' '.join(tactics.places)}"
    yield Move(f"simp only [{', '.join(tactics.plain)}]{at}", share=8)

    def folded(search: Engine, node: Node) -> Iterator[Move]:
        lemmas = hints.relevant(search, node)
        is_studied = any(lemma.own for lemma in lemmas)
        yield from hints.using(search, node, lemmas) if is_studied else ()
        moves = (*_logic(node, view), *_inductions(node, view), *_cases(node, view))
        for move in (Move(tactics.simp(), share=4), *(m for m in moves if isinstance(m, Move))):
            yield (
                move if is_studied else replace(move, wait=3 * move.wait + 3, share=move.share / 8)
            )

    yield MoveGenerator(folded, wait=0.15)
    yield MoveGenerator(hints.library_search, wait=2 + 2 * node.depth)


def _logic(node: Node, view: GoalInfo) -> Iterator[Move | MoveGenerator]:
    head = view.target.head
    if head == "And":
        yield Move(f"refine ⟨{', '.join(['?_'] * view.conjuncts)}⟩", share=3, mark="part")
    elif head == "Iff":
        yield Move("constructor", share=2, mark="part")
    elif head in ("Not", "Ne"):
        yield from (Move("nofun"), Move(f"intro {fresh('h', view.names)}", wait=0.5, share=1))
    elif head == "Or":
        yield from (Move(side, wait=0.3, share=0.7, mark="part") for side in ("left", "right"))
    elif head == "List.Pairwise" and "List.mergeSort" in view.constants:
        yield Move("refine (List.pairwise_mergeSort ?_ ?_ _).imp ?_", share=6, mark="part")
    elif head == "Exists" and view.inner and view.inner.is_proof:
        yield Move("refine ⟨by grind, ?_⟩", share=4)
    elif head == "Exists":
        yield from (Move("exact ⟨_, rfl⟩"), MoveGenerator(_witnesses))
    elif head == "Eq" and view.inner_head not in _NO_EXT and node.marks.count("ext") < 2:
        by_index = {"List": "apply List.ext_getElem", "Array": "apply Array.ext"}
        by_index |= {word: f"apply {word}.eq_of_toBitVec_eq" for word in _WORDS}
        by_index["String"] = "rw [← String.toList_inj]"
        script = by_index.get(view.inner_head, "ext")
        script = "rw [Bool.eq_iff_iff]" if view.inner_head == "Bool" else script
        yield Move(script, wait=0.2, share=1, mark="ext")
    elif view.target.cases and head != "Eq":
        yield Move("constructor", wait=1, share=0.5)


def _witnesses(search: Engine, node: Node) -> Iterator[Move]:
    """Try as witnesses the goal's terms of the right type, and values next to them."""
    view = search.view(node)
    kind, known = view.inner.text if view.inner else "", {entry.name for entry in view.locals}
    parts = [
        part
        for statement in reversed(search.inspector.calls(node.goal)[1])
        for part in statement.walk()
    ]
    sighted = [p for p in parts if p.type == kind and p.variables and p.variables <= known]
    indices = [p.children[1].text for p in parts if p.head in INDEXING and p.children[1] in sighted]
    terms = [*indices, *(v.name for v in reversed(view.variables) if v.text == kind)]
    for equation in (p for p in parts if p.head == "Eq" and len(p.children) == 2):
        for side, other in itertools.permutations(equation.children):
            solved = {"HMul.hMul": "/", "HAdd.hAdd": "-"}.get(other.head)
            given = [c for c in other.children if c.variables <= known]
            if side in sighted and not other.variables <= known:
                if solved and given:
                    terms.insert(0, f"{side.argument} {solved} {given[0].argument}")
                elif not other.children:
                    terms.insert(0, side.text)
    terms += [part.text for part in sighted]
    if kind in NUMBERS:
        near = [f"{enclosed(term)} {step}" for term in terms[:2] for step in ("+ 1", "- 1")]
        terms = [*terms[:4], "0", *near, *terms[4:], "1"]
    terms = list(dict.fromkeys(terms))[:12]
    tactics = Tactics(search.inspector, view)
    for term in terms[:5]:
        yield Move(f"refine ⟨{term}, ?_⟩\n{tactics.grind(tactics.grindable)}")
    for rank, term in enumerate(terms):
        yield Move(f"refine ⟨{term}, ?_⟩", rank // 4 / 2, 1.5 / (1 + rank / 2), mark="part")


def _hypotheses(view: GoalInfo) -> Iterator[Move]:
    """Destructure hypotheses to expose their witnesses and list patterns."""
    for entry in view.hypotheses:
        name = entry.name
        if entry.head == "And" and "Exists" in entry.constants:
            yield Move(f"obtain ⟨{fresh(name, view.names)}, {name}⟩ := {name}", share=8)
        elif entry.head == "→" and "Exists" in entry.constants:
            yield Move(f"replace {name} := {name} (by grind)", share=8)
        elif entry.head == "∀" and (
            excluded := re.search(r"([\w']+) = \w+ :: \w+ :: ", entry.text)
        ):
            # This hypothesis comes from a function's final, catch-all case.
            yield Move(f"rcases {excluded[1]} with _ | ⟨_, _ | ⟨_, _⟩⟩", share=8)


def _branches(view: GoalInfo) -> Iterator[Move]:
    if view.target.branches:
        yield Move("split", share=6, mark="split")
    elif entry := next((entry for entry in view.hypotheses if entry.branches), None):
        yield Move(f"split at {entry.name}", wait=0.5, share=1.5)


def _inductions(node: Node, view: GoalInfo) -> Iterator[Move]:
    done = node.marks.count("induction")
    if done >= _MAX_INDUCTIONS or "loop" in node.marks:
        return
    wait, share = 0.2 + 2 * done, 2 / (1 + 3 * done)
    for call in view.recursions[:3]:
        yield Move(f"fun_induction {call}", wait, share, mark="induction")
        free = words(view.target.text) - words(call)
        if others := " ".join(v.name for v in view.variables if v.cases and v.name in free):
            yield Move(f"fun_induction {call} generalizing {others}", wait, share, mark="induction")
    aimed = words(view.target.text)
    in_calls = words(" ".join(view.recursions))
    data = [v for v in view.variables if v.cases and v.name in aimed]
    for entry in [v for v in data if v.recursive][:3]:
        others = " ".join(
            v.name for v in data if v is not entry and v.name not in words(entry.text)
        )
        likely = entry.name in in_calls or entry.head != "Nat"
        late, part = (wait + 0.3, share / 2) if likely else (wait + 2, share / 6)
        yield Move(f"induction {entry.name}", late, part, mark="induction")
        if others:
            yield Move(
                f"induction {entry.name} generalizing {others}", late, part, mark="induction"
            )
    for entry in view.hypotheses:
        if entry.recursive and entry.head not in ORDER:
            yield Move(f"induction {entry.name}", wait + 1, share / 4, mark="induction")


def _cases(node: Node, view: GoalInfo) -> Iterator[Move]:
    if node.marks.count("cases") >= _MAX_CASE_SPLITS:
        return
    text = view.target.text
    for entry in view.variables:
        if entry.cases and entry.name in words(text) and not entry.sealed:
            wait, share = (2, 0.3) if entry.head in ("Nat", "Array") else (0.8, 0.7)
            # Subtraction is cut off at zero, which hides a polynomial from `grind`.
            if entry.head == "Nat" and f"{entry.name} - " in text and "*" in text:
                wait, share = 0.1, 2
            yield Move(f"cases {entry.name}", wait, share, mark="cases")
    for entry in view.hypotheses:
        if entry.cases and entry.head not in (*ORDER, "Eq", "And", "Iff", "Exists", "True"):
            yield Move(f"cases {entry.name}", 1.2, 0.5, mark="cases")
    aimed = [v for v in view.variables if v.name in words(text)]
    for x, y in itertools.product([v for v in aimed if not v.cases and not v.head], aimed):
        relation = (
            "∈" if y.text == f"List {x.text}" else "=" * (y.text == x.text and x.name < y.name)
        )
        if relation and view.has_equality_test:
            split = f"by_cases {fresh('h', view.names)} : {x.name} {relation} {y.name}"
            yield Move(split, 0.8, 0.7, mark="cases")
    shown = set(re.split(r"[^\w'!?]", view.target.text)) - _PRIMITIVES
    for definition in (d for d in view.definitions if d.name.rpartition(".")[2] in shown):
        if definition.own:
            yield Move(f"unfold {definition.name}", 1, 0.7, mark="cases")
        elif "unfold" not in node.marks:
            yield Move(f"unfold {definition.name}", 2, 0.3, mark="unfold")
