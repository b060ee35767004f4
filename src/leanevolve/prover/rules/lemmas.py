"""Rules that bring in lemmas: the user's own, and those of the libraries."""

import re
from collections.abc import Callable, Iterator, Sequence

from leanevolve.prover.goal_info import LemmaInfo
from leanevolve.prover.rules.closing import by_depth, is_whole
from leanevolve.prover.rules.context import CONTINUA, is_numeric
from leanevolve.prover.rules.rule import Option, Rule, Scripts, Site, Stage

_STEPS = {"apply": "apply {}", "rw": "rw [{}]", "rw ←": "rw [← {}]"}
# A lemma costs one more in a chain from each of these ranks on.
_PRICE_RISES = (0, 5, 16, 50)
_FROM_THE_FILE, _FROM_THE_INDEX = 200, 60
# Too general for any ranker to offer, with their costs.
_GLUE = {
    **dict.fromkeys(("le_antisymm", "le_trans", "le_refl", "funext", "Set.ext"), 2),
    **dict.fromkeys(("lt_of_le_of_lt", "lt_of_lt_of_le", "le_of_lt", "le_of_eq"), 3),
    **dict.fromkeys(("Eq.trans", "Iff.trans", "not_congr", "absurd", "ne_of_lt", "ne_of_gt"), 3),
    "Ne.symm": 2,
}
_EVERYWHERE = (Stage.UNFOLD, Stage.OPEN)


def _searched(site: Site, method: str, heartbeats: int, more: Sequence[str] = ()) -> list[str]:
    """The scripts of a search in Lean: a `chain` of lemmas, or a `rewrite` with them."""
    premises, goal = site.search.premises, site.node.goal
    offers = [
        *((name, len(_PRICE_RISES)) for name in premises.above(goal, _FROM_THE_FILE)),
        *((name, sum(at >= rise for rise in _PRICE_RISES)) for at, name in enumerate(site.ranked)),
        *((name, 2) for name in more),
        *_GLUE.items(),
    ]
    costs: dict[str, int] = {}
    for name, cost in sorted(offers, key=lambda offer: offer[1]):
        costs.setdefault(name, cost)
    limits = {"costs": [*costs.values()], "heartbeats": heartbeats}
    return list(premises.ask(goal, method, [*costs], **limits))


def _searching(method: str, heartbeats: int) -> Scripts:
    return lambda site: _searched(site, method, heartbeats)


def _library_search(site: Site) -> Iterator[str]:
    """What `exact?` suggests, or else a chain that may start with any lemma that it tried."""
    goal, premises = site.node.goal, site.search.premises
    if not (attempt := site.search.meter.attempt(goal, "exact?", 3000)):
        return
    if attempt.failure:
        matching = premises.ask(goal, "matching", [])[:_FROM_THE_INDEX]
        yield from _searched(site, "chain", 800, premises.allowed(goal, matching))
        return
    for message in attempt.messages:
        if suggested := re.search(r"\bexact .*", message.text, re.DOTALL):
            script = " ".join(suggested[0].split())
            is_renamed = "expose_names" in message.text
            yield f"expose_names\n{script.removesuffix(')')}" if is_renamed else script


def _for_grind(site: Site, lemmas: list[LemmaInfo]) -> Iterator[str]:
    forms = site.search.premises.grind_forms(site.node.goal, lemmas)
    for lemma, accepted in zip(lemmas, forms, strict=True):
        is_reversed = "rw ←" in lemma.uses and not {"rw", "rw at"} & {*lemma.uses}
        wanted = ["=_", "=", "", "→"] if is_reversed else ["=", "", "→", "=_"]
        form = next((form for form in wanted if form in accepted), None)
        if form is not None:
            yield f"{form} {lemma.name}".lstrip()


def _grinding(count: int) -> Scripts:
    def scripts(site: Site) -> Iterator[str]:
        unknown = [lemma for lemma in site.lemmas if "grind" not in lemma.attributes][:count]
        if hints := [*_for_grind(site, unknown)]:
            yield site.tactics.grind([*site.tactics.grindable, *hints])

    return scripts


def _rewriting(site: Site) -> list[str]:
    """The equations that match and that `simp` does not know."""
    new = (lemma for lemma in site.lemmas if "simp" not in lemma.attributes)
    return [lemma.name for lemma in new if {"rw", "rw at"} & {*lemma.uses}]


def _simp_with_several(site: Site) -> Iterator[str]:
    new = [lemma.name for lemma in site.lemmas if "simp" not in lemma.attributes]
    for hints in (_rewriting(site)[:4], new[:8]):
        if len(hints) > 1:
            yield site.tactics.simp("simp_all", hints)


def _simp_with_one(site: Site) -> Iterator[Option]:
    reversed_ = [f"← {lemma.name}" for lemma in site.lemmas[:12] if "rw ←" in lemma.uses]
    for rank, hint in enumerate([*_rewriting(site)[:5], *reversed_[:2]]):
        yield Option(site.tactics.simp("simp_all", [hint]), rank // 3 * 0.4, 1 / (1 + rank / 3))


def _steps(site: Site) -> Iterator[Option]:
    steps = [_STEPS[use].format(e.name) for e in site.lemmas for use in e.uses if use in _STEPS]
    for rank, step in enumerate(steps[:12]):
        yield Option(step, rank / 4, 1 / (1 + rank / 3))


def _may_step(site: Site) -> bool:
    return is_whole(site) and site.count("lemma") < 3


def _may_chain(site: Site) -> bool:
    """At the user's own predicates, the rule `resolution` does the same."""
    return is_whole(site) and not site.view.predicates


def _is_shallow(site: Site) -> bool:
    return site.depth <= 1 and site.is_in_a_theory


def _after(wait: float) -> Callable[[Site], float]:
    """Goals about numbers, programs or the user's predicates have likelier rules of their own."""

    def due(site: Site) -> float:
        is_own = any(definition.own for definition in site.view.definitions)
        is_arithmetic = is_numeric(site) and site.mentions("Nat", "Int", *CONTINUA) and not is_own
        factor = 5 if site.view.predicates else 3 if is_arithmetic or site.is_unstudied else 1
        return (by_depth(site) + wait) * factor

    return due


RULES = (
    Rule("chain", _searching("chain", 250), _may_chain, _after(0), stages=Stage),
    Rule("rewrite", _searching("rewrite", 600), is_whole, _after(0), stages=_EVERYWHERE),
    Rule("grind lemmas", _grinding(8), is_whole, _after(0), heartbeats=1000),
    Rule("simp lemmas", _simp_with_several, is_whole, _after(0), heartbeats=500),
    Rule("simp lemma", _simp_with_one, _may_step, _after(0), 1, heartbeats=400, mark="lemma"),
    Rule("lemma step", _steps, _may_step, _after(0.3), share=0.8, mark="lemma"),
    Rule("long chain", _searching("chain", 2000), _is_shallow, _after(0.7), stages=_EVERYWHERE),
    Rule("grind many", _grinding(24), is_whole, _after(1), heartbeats=2500),
    Rule(
        "exact?",
        _library_search,
        lambda s: is_whole(s) and s.depth <= 3,
        lambda s: _after(1 + s.depth)(s),
        heartbeats=6000,
        is_borrowed=True,
        stages=_EVERYWHERE,
    ),
)
