"""Induction for goals about the user's inductive predicates, and the family of their rules."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from leanevolve.prover.eliminations import Names, Subject
from leanevolve.prover.printed_term import words
from leanevolve.prover.rules import derivations as steps
from leanevolve.prover.rules.derivations import applies, derivations, eliminations, is_untouched
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage
from leanevolve.prover.rules.schemes import Scheme

# Each with its promise, from 0 to 1.
type Schemes = Iterable[tuple[Scheme, float]]


def _is_computed_on(site: Site, subject: Subject) -> bool:
    return any(subject.name in words(call) for call in site.view.recursions)


def _inductive(site: Site) -> list[Subject]:
    subjects = (s for s in eliminations(site).subjects if s.own or not s.is_proof)
    return [each for each in subjects if each.recursive and not each.is_mutual]


def _schemes(site: Site) -> Schemes:
    """The inductions that keep all that is known."""
    view, subjects = site.view, _inductive(site)
    proofs = sorted((each for each in subjects if each.is_proof), key=lambda s: s.is_concrete)
    for rank, subject in enumerate(proofs[:3]):
        yield Scheme(view, subject), 1 / (1 + rank / 2)
    indices = set().union(*(each.variables for each in derivations(site)))
    for subject in [each for each in subjects if not each.is_proof][:4]:
        if _is_computed_on(site, subject):
            yield Scheme(view, subject), 0.25 if proofs and subject.name in indices else 0.9
        elif subject.name in view.target.variables or subject.name in indices:
            yield Scheme(view, subject), 0.15 if proofs else 0.7


def _lemmas(site: Site) -> Schemes:
    """Inductions that prove a generalisation of a case, which is the lemma that it lacks."""
    view = site.view
    quantified = (h for h in view.hypotheses if h.head in ("∀", "→") or h.name.startswith("ih"))
    costly = {each.name for each in derivations(site)} | {entry.name for entry in quantified}
    for subject in _inductive(site):
        if subject.variables.isdisjoint(view.target.variables):
            continue
        dependent = [h.name for h in view.hypotheses if subject.variables.intersection(h.variables)]
        cleared = [name for name in dependent if name in costly and name != subject.name]
        scheme = Scheme(view, subject, cleared, forgets=True)
        if subject.is_proof:
            yield scheme, 1 if subject.type == site.head else 0.3
        elif not cleared and site.head in view.predicates:
            yield scheme, 0.6
        elif _is_computed_on(site, subject):
            yield scheme, 0.4


def _inducting(schemes: Callable[[Site], Schemes], share: float) -> Scripts:
    """A rule for each scheme, so that one of little promise costs nothing until it is due."""

    def rules(site: Site) -> Iterator[Rule]:
        for scheme, promise in schemes(site):
            name = "rule induction" if scheme.subject.is_proof else "data induction"
            wait = site.node.below + (0 if promise > 0.8 else 0.1 / promise)
            yield steps.step(name, scheme.scripts(), share * promise, "induction", wait)

    return rules


def _in_one_line(site: Site) -> Iterator[str]:
    if best := max(_schemes(site), key=lambda each: each[1], default=None):
        yield best[0].closed_by(steps.grind(site, rules=True))


def _exclusive(site: Site) -> Iterator[str]:
    """The lemma that two derivations exclude each other, as a value and a step from it do."""
    view = site.view
    for first, second in itertools.permutations(derivations(site), 2):
        is_apt = first.recursive and not first.is_mutual and first.type != second.type
        if is_apt and not first.is_concrete and first.variables < second.variables:
            cleared = [h.name for h in view.hypotheses if h.name not in (first.name, second.name)]
            absurd = replace(view, target=replace(view.target, variables=()))
            script = Scheme(absurd, first, cleared).closed_by(steps.grind(site, rules=True))
            yield f"exfalso\n{script}"


def _strongly(site: Site) -> Iterator[str]:
    """Mutual predicates and rules such as `n + 2` go down by more than one step."""
    for entry in site.view.variables[:2]:
        if entry.head == "Nat":
            name, ih = entry.name, Names(site.view.names).new("ih")
            head = f"induction {name} using Nat.strongRecOn with\n| ind {name} {ih} =>"
            yield f"{head}\n  rcases {name} with _ | _ | {name}" + "\n  · sorry" * 3


def _is_late(site: Site) -> bool:
    return applies(site) and not site.count("induction") and not is_untouched(site)


def _is_case(site: Site) -> bool:
    return applies(site) and site.count("induction") == 1


_RULES = (
    *steps.RULES,
    Rule("induction and grind", _in_one_line, is_untouched, heartbeats=700),
    Rule("first induction", _inducting(_schemes, 6), is_untouched),
    Rule("late induction", _inducting(_schemes, 1), _is_late, 0.3),
    Rule(
        "exclusive derivations",
        _exclusive,
        applies,
        lambda s: 0.5 * is_untouched(s),
        heartbeats=600,
    ),
    Rule("missing lemma", _inducting(_lemmas, 3.5), _is_case, 0.1),
    Rule("inner induction", _inducting(_schemes, 1), _is_case, 0.6),
    Rule("strong induction", _strongly, is_untouched, 0.6, share=2, mark="induction"),
)
# A definition that is passed as an argument stays folded, so these do not wait for `Stage.OPEN`.
RULES = (
    steps.focusing(rule.name for rule in _RULES),
    *(replace(rule, stages={*rule.stages, Stage.UNFOLD}) for rule in _RULES),
)
