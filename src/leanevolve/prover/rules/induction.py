"""Induction and case analysis."""

import itertools
import re
from collections.abc import Iterator

from leanevolve.prover.invariants.loop_description import ORDER
from leanevolve.prover.printed_term import fresh, words
from leanevolve.prover.rules.closing import is_whole
from leanevolve.prover.rules.context import assumes_structure
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage
from leanevolve.prover.rules.schemes import Scheme

_MAX_INDUCTIONS = 2
_MAX_CASE_SPLITS = 2
_PRIMITIVES = {"size", "length", "decide", "not", "toNat"}


def _may_induct(site: Site) -> bool:
    return site.count("induction") < _MAX_INDUCTIONS and not site.count("loop")


def _may_split(site: Site) -> bool:
    return is_whole(site) and site.count("cases") < _MAX_CASE_SPLITS


def _wait(site: Site) -> float:
    return 0.2 + 2 * site.count("induction")


def _weight(site: Site) -> float:
    return 1 / (1 + 3 * site.count("induction"))


def _on_calls(site: Site) -> Iterator[Option]:
    view, weight = site.view, _weight(site)
    for call in view.recursions[:3]:
        yield Option(f"fun_induction {call}", weight=weight)
        free = words(view.target.text) - words(call)
        if others := " ".join(v.name for v in view.variables if v.cases and v.name in free):
            yield Option(f"fun_induction {call} generalizing {others}", weight=weight)


def _on_data(site: Site) -> Iterator[Option]:
    view = site.view
    aimed, in_calls = words(view.target.text), words(" ".join(view.recursions))
    data = [v for v in view.variables if v.cases and v.name in aimed]
    for entry in [v for v in data if v.recursive][:3]:
        others = " ".join(
            v.name for v in data if v is not entry and v.name not in words(entry.text)
        )
        likely = entry.name in in_calls or entry.head != "Nat" or assumes_structure(site)
        delay, weight = (0.3, _weight(site)) if likely else (2, _weight(site) / 3)
        yield Option(f"induction {entry.name}", delay, weight)
        if others:
            yield Option(f"induction {entry.name} generalizing {others}", delay, weight)


def _in_one_line(site: Site) -> Iterator[str]:
    """Many inductions need no search in their cases, which would compete with every other rule."""
    likely = [option.script for option in _on_data(site) if option.delay < 1]
    general = [script for script in likely if "generalizing" in script] or likely
    for script in general[:2]:
        yield f"{script} <;> {site.tactics.grind(site.tactics.grindable)}"


def _on_call_at_once(site: Site) -> Iterator[str]:
    """A claim about a call on variables may be as general as any fact that could be guessed."""
    variables = {entry.name for entry in site.view.variables}
    calls = (call for call in site.view.recursions if {*call.split()[1:]} <= variables)
    for call in itertools.islice(calls, 1):
        yield f"fun_induction {call} <;> {site.tactics.grind(site.tactics.grindable)}"


def _has_tree(site: Site) -> bool:
    trees = (v for v in site.view.variables if v.recursive and v.head not in ("Nat", "List"))
    return not site.count("induction") and any(trees)


def _on_mutual_data(site: Site) -> Iterator[str]:
    inspector, goal = site.search.inspector, site.node.goal
    for subject in inspector.eliminations(goal).subjects:
        is_apt = subject.is_mutual and not subject.is_proof
        if is_apt and subject.name in site.view.target.variables:
            yield f"induction {subject.name} using {inspector.motives(goal, subject.name)}"


def _has_derivation(site: Site) -> bool:
    """Whether a hypothesis is of a library's predicate. The user's have rules of their own."""
    others = (*ORDER, *site.view.predicates)
    hypotheses = site.view.hypotheses
    return _may_induct(site) and any(h.recursive and h.head not in others for h in hypotheses)


def _on_derivations(site: Site) -> Iterator[Option]:
    for subject in site.search.inspector.eliminations(site.node.goal).subjects:
        if subject.is_proof and subject.recursive and not subject.own:
            for script in Scheme(site.view, subject).scripts():
                yield Option(script, weight=_weight(site))


def _cases_of_data(site: Site) -> Iterator[Option]:
    text = site.view.target.text
    for entry in site.view.variables:
        if entry.cases and entry.name in words(text) and not entry.sealed:
            delay, weight = (1.9, 0.3) if entry.head in ("Nat", "Array") else (0.7, 0.7)
            # Subtraction is cut off at zero, which hides a polynomial from `grind`.
            if entry.head == "Nat" and f"{entry.name} - " in text and "*" in text:
                delay, weight = 0, 2
            yield Option(f"cases {entry.name}", delay, weight)


def _cases_of_hypotheses(site: Site) -> Iterator[Option]:
    for entry in site.view.hypotheses:
        known = (*ORDER, *site.view.predicates, "Eq", "And", "Iff", "Exists", "True")
        if entry.cases and entry.head not in known:
            # With one constructor, it only exposes the fields.
            yield Option(f"cases {entry.name}", *((0, 3) if entry.cases == 1 else (0.9, 1)))


def _by_equality(site: Site) -> Iterator[str]:
    view = site.view
    aimed = [v for v in view.variables if v.name in words(view.target.text)]
    for x, y in itertools.product([v for v in aimed if not v.cases and not v.head], aimed):
        relation = (
            "∈" if y.text == f"List {x.text}" else "=" * (y.text == x.text and x.name < y.name)
        )
        if relation and view.has_equality_test:
            yield f"by_cases {fresh('h', view.names)} : {x.name} {relation} {y.name}"


def _unfoldings(site: Site, own: bool) -> Iterator[str]:
    shown = set(re.split(r"[^\w'!?]", site.view.target.text)) - _PRIMITIVES
    for definition in site.view.definitions:
        if definition.own == own and definition.name.rpartition(".")[2] in shown:
            yield f"unfold {definition.name}"


RULES = (
    Rule("fun_induction", _on_calls, _may_induct, _wait, share=2, mark="induction"),
    Rule(
        "induction",
        _on_data,
        lambda s: _may_induct(s) and not s.view.predicates,
        _wait,
        share=1,
        mark="induction",
    ),
    Rule(
        "induction in one line",
        _in_one_line,
        lambda s: s.depth <= 1 and _may_induct(s) and s.is_in_a_theory,
        wait=0.4,
        heartbeats=1100,
        stages=(Stage.UNFOLD, Stage.OPEN),
    ),
    Rule(
        "fun_induction in one line",
        _on_call_at_once,
        lambda s: s.awaits_conjectures and s.depth <= 1,
        heartbeats=600,
        suits_loops=True,
    ),
    Rule("mutual induction", _on_mutual_data, _has_tree, 0.1, share=4, mark="induction"),
    Rule(
        "library induction",
        _on_derivations,
        _has_derivation,
        lambda s: _wait(s) + 0.7,
        share=0.7,
        mark="induction",
    ),
    Rule("cases", _cases_of_data, _may_split, 0.1, share=1, mark="cases"),
    Rule("inversion", _cases_of_hypotheses, _may_split, 0.3, share=0.5, mark="cases"),
    Rule("by_cases", _by_equality, _may_split, 0.8, share=0.7, mark="cases"),
    Rule("unfold once", lambda s: _unfoldings(s, True), _may_split, 1, share=0.7, mark="cases"),
    Rule(
        "unfold library",
        lambda s: _unfoldings(s, False),
        lambda s: _may_split(s) and not s.count("unfold"),
        wait=2,
        share=0.3,
        mark="unfold",
    ),
)
