"""Rules that bring in lemmas: the user's own, and those of the libraries."""

import re
from collections.abc import Iterator

from leanevolve.prover.engine import Move
from leanevolve.prover.rules.closing import by_depth, is_whole
from leanevolve.prover.rules.rule import Option, Rule, Site, Stage

_STEPS = {"apply": "apply {}", "rw": "rw [{}]", "rw ←": "rw [← {}]"}


def _library_search(site: Site) -> Iterator[str]:
    """What `exact?` suggests."""
    found = site.search.attempt(site.node, Move("exact?", heartbeats=20_000))
    for message in found.attempt.messages if found else ():
        if suggested := re.search(r"\bexact .*", message.text, re.DOTALL):
            script = " ".join(suggested[0].split())
            if "expose_names" in message.text:
                script = f"expose_names\n{script.removesuffix(')')}"
            if site.search.inspector.permits(site.node.goal, script):
                yield script


def _applied(site: Site) -> list[str]:
    return [f"apply {each.name} <;> assumption" for each in site.lemmas if "apply" in each.uses][:8]


def _for_grind(site: Site) -> list[str]:
    return [
        f"= {lemma.name}" if "grind =" in lemma.uses else lemma.name
        # It has arithmetic built in, so lemmas about numbers come last.
        for lemma in sorted(site.lemmas, key=lambda lemma: lemma.name.startswith(("Nat.", "Int.")))
        if "grind" not in lemma.attributes and {"grind", "grind ="} & set(lemma.uses)
    ]


def _grind(site: Site) -> Iterator[str]:
    if site.lemmas:
        yield site.tactics.grind([*site.tactics.irreducible, *_for_grind(site)[:8]])


def _grind_with_many(site: Site) -> Iterator[str]:
    if len(hints := _for_grind(site)) > 8:
        yield site.tactics.grind([*site.tactics.grindable, *hints[:24]])


def _chained(site: Site) -> Iterator[str]:
    facts = [lemma.name for lemma in site.lemmas if not {"rw", "grind ="} & {*lemma.uses}][:10]
    if any("apply" in lemma.uses for lemma in site.lemmas):
        yield f"solve_by_elim [{', '.join(facts)}]"


def _simp(site: Site) -> Iterator[str]:
    hints = [
        each.name for each in site.lemmas if "rw" in each.uses and "simp" not in each.attributes
    ]
    if hints:
        yield site.tactics.simp("simp_all", [*site.tactics.equations, *hints[:4]])


def _meanings(site: Site) -> list[str]:
    """An equivalence may open up a hypothesis, which `rw` at the target does not show."""
    found = (each for each in site.lemmas if "_iff" in each.name and "simp" not in each.attributes)
    return [site.tactics.simp("simp_all", [lemma.name]) for lemma in found][:3]


def _steps(site: Site) -> Iterator[Option]:
    steps = [
        _STEPS[use].format(lemma.name)
        for lemma in site.lemmas
        for use in lemma.uses
        if use in _STEPS and (lemma.own or use != "rw ←")
    ]
    for rank, step in enumerate(steps[:8]):
        yield Option(step, 0.5 + rank / 3, 1 / (1 + rank / 3))


def _may_step(site: Site) -> bool:
    return is_whole(site) and site.count("lemma") < 2


RULES = (
    Rule("apply lemma", _applied, is_whole, by_depth),
    Rule("grind lemmas", _grind, is_whole, by_depth, heartbeats=1500),
    Rule("chain lemmas", _chained, is_whole, by_depth, heartbeats=600),
    Rule("simp lemmas", _simp, is_whole, by_depth),
    Rule("simp meaning", _meanings, _may_step, by_depth, share=1.5, mark="lemma"),
    Rule("grind many", _grind_with_many, is_whole, lambda s: by_depth(s) + 1, heartbeats=3000),
    Rule("lemma step", _steps, _may_step, by_depth, share=0.8, mark="lemma"),
    Rule(
        "exact?",
        _library_search,
        lambda s: is_whole(s) and s.depth <= 3,
        lambda s: by_depth(s) + 1 + s.depth,
        heartbeats=20_000,
        stages=(Stage.UNFOLD, Stage.OPEN),
    ),
)
