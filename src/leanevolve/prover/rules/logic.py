"""Taking goals and hypotheses apart by their connectives."""

import itertools
import re
from collections.abc import Callable, Iterator

from leanevolve.prover.eliminations import Names, pattern
from leanevolve.prover.engine import SAFE
from leanevolve.prover.invariants.loop_description import NUMBERS, ORDER
from leanevolve.prover.printed_term import fresh, words
from leanevolve.prover.rules.context import wants_lemmas
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage
from leanevolve.prover.rules.steps import take

WORDS = ("UInt8", "UInt16", "UInt32", "UInt64", "USize")
# `ext` does nothing for these, or takes them apart.
_NO_EXT = (*NUMBERS, "Rat", "Real", "Sort")
_EXTENSIONALITY = {
    "List": "apply List.ext_getElem",
    "Array": "apply Array.ext",
    "String": "rw [← String.toList_inj]",
    "Bool": "rw [Bool.eq_iff_iff]",
    **{word: f"apply {word}.eq_of_toBitVec_eq" for word in WORDS},
}
_SETS = ("Set", "Finset")
_CONNECTIVES = ("And", "Iff", "Not", "Ne", "Or", "Exists", "Eq")


def aims_at(*heads: str) -> Callable[[Site], bool]:
    return lambda site: site.head in heads


def _obtained(site: Site) -> list[str]:
    entry = next(entry for entry in site.view.hypotheses if entry.head == "Exists")
    name = fresh(entry.witness or "x", {entry.name for entry in site.view.locals})
    return [f"obtain ⟨{name}, {entry.name}⟩ := {entry.name}"]


def _substituting(site: Site) -> Iterator[str]:
    """Take hypotheses apart in one step, and replace the variables that their equations define."""
    view, found = site.view, site.search.inspector.eliminations(site.node.goal)
    for name, tree in found.compounds.items():
        parts = pattern(tree, Names(view.names - {name}), splits=False, substitutes=True)
        if "rfl" in words(parts):
            yield f"obtain {parts} := {name}"
    yield from (f"subst {name}" for name, use in found.equations.items() if use == "substitution")


def _structures(site: Site) -> list[str]:
    known = (*_CONNECTIVES, "HEq", "True", *ORDER)
    single = (h for h in site.view.hypotheses if h.cases == 1 and not h.recursive)
    return [h.name for h in single if h.head not in known and h.name not in site.view.hidden]


def _by_fields(site: Site) -> list[str]:
    """All of them at once, since one at a time the search would try each order."""
    names = _structures(site)[:3]
    patterns = ("⟨rfl⟩", "⟨_, rfl⟩")
    take(site, ("\n".join(f"obtain {p} := {name}" for name in names) for p in patterns), SAFE, "")
    return []


def _may_substitute(site: Site) -> bool:
    has_equation = any("Eq" in entry.constants for entry in site.view.hypotheses)
    return has_equation and wants_lemmas(site)


def _destructured(site: Site) -> Iterator[str]:
    """Expose the witnesses and list patterns inside hypotheses."""
    for entry in site.view.hypotheses:
        name = entry.name
        if entry.head == "And" and "Exists" in entry.constants:
            yield f"obtain ⟨{fresh(name, site.view.names)}, {name}⟩ := {name}"
            # It loses nothing, so taking the others first would only repeat the search.
            return
        elif entry.head == "→" and "Exists" in entry.constants:
            yield f"replace {name} := {name} (by grind)"
        elif entry.head == "∀" and (
            excluded := re.search(r"([\w']+) = \w+ :: \w+ :: ", entry.text)
        ):
            # This hypothesis comes from a function's final, catch-all case.
            yield f"rcases {excluded[1]} with _ | ⟨_, _ | ⟨_, _⟩⟩"


def _extensionality(site: Site) -> list[Option]:
    if site.view.inner_head in _SETS:
        return [Option(f"ext {fresh('x', site.view.names)}", weight=4)]
    return [Option(_EXTENSIONALITY.get(site.view.inner_head, "ext"))]


def _split_hypothesis(site: Site) -> list[str]:
    return [f"split at {entry.name}" for entry in site.view.hypotheses if entry.branches][:1]


RULES = (
    Rule("intro", lambda s: [f"intro {' '.join(s.view.binders)}"], share=8, stages=[Stage.INTRO]),
    Rule(
        "obtain by rfl",
        lambda s: itertools.islice(_substituting(s), 1),
        _may_substitute,
        share=8,
        stages=(Stage.OBTAIN, Stage.OPEN),
    ),
    Rule("fields", _by_fields, lambda s: s.is_in_a_theory and _structures(s)),
    Rule("obtain", _obtained, share=8, stages=[Stage.OBTAIN]),
    Rule(
        "conjuncts",
        lambda s: [f"refine ⟨{', '.join(['?_'] * s.view.conjuncts)}⟩"],
        aims_at("And"),
        share=3,
        mark="conjunct",
    ),
    Rule("both ways", "constructor", aims_at("Iff"), share=2, mark="conjunct"),
    Rule("nofun", "nofun", aims_at("Not", "Ne")),
    Rule(
        "assume",
        lambda s: [f"intro {fresh('h', s.view.names)}"],
        aims_at("Not", "Ne"),
        0.5,
        share=1,
    ),
    Rule("one side", lambda _: ["left", "right"], aims_at("Or"), 0.3, share=0.7, mark="part"),
    Rule(
        "sorted by mergeSort",
        "refine (List.pairwise_mergeSort ?_ ?_ _).imp ?_",
        lambda s: s.head == "List.Pairwise" and s.mentions("List.mergeSort"),
        share=6,
        mark="part",
    ),
    Rule(
        "ext",
        _extensionality,
        lambda s: s.head == "Eq" and s.view.inner_head not in _NO_EXT and s.count("ext") < 2,
        wait=lambda s: 0.05 if s.view.inner_head in _SETS else 0.2,
        share=1,
        mark="ext",
    ),
    Rule(
        "constructor",
        "constructor",
        lambda s: s.view.target.cases and s.head not in _CONNECTIVES,
        wait=1,
        share=0.5,
        mark="part",
    ),
    Rule("split", "split", lambda s: s.view.target.branches, share=6, mark="split"),
    Rule("split at", _split_hypothesis, lambda s: not s.view.target.branches, 0.5, share=1.5),
    Rule("destructure", _destructured, share=8),
)
