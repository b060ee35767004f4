"""Witnesses for `∃`, from the terms in sight."""

import itertools
from collections.abc import Iterator

from leanevolve.prover.invariants.loop_description import NUMBERS
from leanevolve.prover.printed_term import INDEXING, enclosed
from leanevolve.prover.rules.rule import Option, Rule, Site


def _wants(site: Site, proof: bool) -> bool:
    return site.head == "Exists" and bool(site.view.inner and site.view.inner.is_proof) == proof


def _candidates(site: Site) -> list[str]:
    """The goal's terms of the right type, and values next to them."""
    view = site.view
    kind, known = view.inner.text if view.inner else "", {entry.name for entry in view.locals}
    parts = [part for statement in reversed(site.statements) for part in statement.walk()]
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
    return list(dict.fromkeys(terms))[:12]


def _finished(site: Site) -> Iterator[str]:
    grind = site.tactics.grind(site.tactics.grindable)
    return (f"refine ⟨{term}, ?_⟩\n{grind}" for term in _candidates(site)[:5])


def _chosen(site: Site) -> Iterator[Option]:
    for rank, term in enumerate(_candidates(site)):
        yield Option(f"refine ⟨{term}, ?_⟩", rank // 4 / 2, 1 / (1 + rank / 2))


RULES = (
    Rule("proof as witness", "refine ⟨by grind, ?_⟩", lambda s: _wants(s, True), share=4),
    Rule("witness by rfl", "exact ⟨_, rfl⟩", lambda s: _wants(s, False)),
    Rule("witness and grind", _finished, lambda s: _wants(s, False)),
    Rule("witness", _chosen, lambda s: _wants(s, False), share=1.5, mark="part"),
)
