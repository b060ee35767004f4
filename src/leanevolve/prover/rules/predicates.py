"""Induction for goals about the user's inductive predicates, and the family of their rules."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from leanevolve.prover.eliminations import Names, Subject
from leanevolve.prover.printed_term import enclosed, words
from leanevolve.prover.rules.derivations import RULES as _DERIVING
from leanevolve.prover.rules.derivations import (
    derivations,
    eliminations,
    grind,
    is_applied,
    is_derived,
)
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage
from leanevolve.prover.rules.schemes import Scheme
from leanevolve.prover.rules.steps import applies, committing, focusing, is_untouched, step

# Each with its promise, from 0 to 1.
type Schemes = Iterable[tuple[Scheme, float]]


def _is_computed_on(site: Site, subject: Subject) -> bool:
    indices = (index for each in derivations(site) for index in each.indices)
    is_inside = any(subject.name in i.variables for i in indices if i.is_computed)
    return is_inside or any(subject.name in words(call) for call in site.view.recursions)


def _inductive(site: Site) -> list[Subject]:
    subjects = (s for s in eliminations(site).subjects if s.own or not s.is_proof)
    return [each for each in subjects if each.recursive and not each.is_mutual]


def _schemes(site: Site) -> Schemes:
    """The inductions that keep all that is known."""
    view, subjects = site.view, _inductive(site)
    proofs = sorted((each for each in subjects if each.is_proof), key=lambda s: s.is_concrete)
    for rank, subject in enumerate(proofs[:3]):
        is_computed = any(index.is_computed for index in subject.indices)
        yield Scheme(view, subject), 1 / (1 + rank / 2 + is_computed / 2)
    data = sorted((each for each in subjects if not each.is_proof), key=lambda s: s.type == "Nat")
    for subject in data[:4]:
        judged = sum(
            subject.name in index.variables
            for each in derivations(site)
            for index in each.indices
            if not index.is_computed
        )
        if _is_computed_on(site, subject):
            promise = 0.25 if proofs and judged else 0.9
        elif judged or subject.name in view.target.variables:
            # What stands between two derivations may be the only thing that shrinks in both.
            promise = 0.7 if not proofs else 0.3 if judged > 1 else 0.15
        else:
            continue
        # Beside a tree or a list, a number is more often a key than a measure.
        yield Scheme(view, subject), promise / (5 if subject.type == "Nat" != data[0].type else 1)


def _lemmas(site: Site) -> Schemes:
    """Inductions that prove a generalisation of a case, which is the lemma that it lacks."""
    view, judgements = site.view, {each.name for each in derivations(site)}
    general = {h.name for h in view.hypotheses if h.head in ("∀", "→") or h.name.startswith("ih")}
    for subject in _inductive(site):
        others = (h for h in view.hypotheses if h.name != subject.name)
        dependent = [h.name for h in others if subject.variables.intersection(h.variables)]
        cleared = [name for name in dependent if name in general | judgements]
        scheme = Scheme(view, subject, cleared, forgets=True)
        is_aimed = not subject.variables.isdisjoint(view.target.variables)
        if subject.is_proof and is_aimed:
            yield scheme, 1 if subject.type == site.head else 0.3
        elif not subject.is_proof and is_aimed and not cleared and site.head in view.predicates:
            yield scheme, 0.6
        elif not subject.is_proof and _is_computed_on(site, subject):
            yield scheme, 0.1 if subject.type == "Nat" else 0.7 if is_aimed else 0.2


def _exclusions(site: Site) -> Schemes:
    """The lemma that two derivations exclude each other, as a value and a step from it do."""
    view = site.view
    for first, second in itertools.permutations(derivations(site), 2):
        is_apt = first.recursive and not first.is_mutual and first.type != second.type
        if is_apt and not first.is_concrete and first.variables < second.variables:
            others = (h for h in view.hypotheses if h.name not in (first.name, second.name))
            cleared = [h.name for h in others if second.variables.intersection(h.variables)]
            yield Scheme(view, first, cleared, refutes=True), 1


def _inducting(schemes: Callable[[Site], Schemes], share: float) -> Scripts:
    """A rule for each scheme, so that one of little promise costs nothing until it is due."""

    def rules(site: Site) -> Iterator[Rule]:
        # Where a constructor has been applied, its premises are the likelier place for a lemma.
        doubt = 1 + 2 * is_applied(site)
        for scheme, hope in schemes(site):
            promise = hope / doubt
            name = "rule induction" if scheme.subject.is_proof else "data induction"
            wait = site.node.below + (0 if promise > 0.68 else 0.1 / promise)
            yield step(name, scheme.scripts(), share * promise, "induction", wait)

    return rules


def _in_one_line(site: Site, schemes: Schemes) -> Iterator[str]:
    if best := max(schemes, key=lambda each: each[1], default=None):
        yield best[0].closed_by(grind(site, rules=True))


def _of_members(site: Site) -> Iterator[str]:
    """The lemma that what holds throughout a structure holds of each member that the goal names."""
    view, names = site.view, Names(site.view.names)
    own = {*view.predicates, *(d.name for d in view.definitions if d.own and d.recursive)}
    parts = [
        part
        for statement in site.statements
        for part in statement.walk()
        if any(part.head == name or part.head.endswith(f".{name}") for name in own)
    ]
    p, t, y, name = map(names.new, ("p", "t", "y", "of_mem"))
    for whole, member in itertools.product(parts, parts):
        kinds = sorted(whole.children, key=lambda child: not child.type.endswith(" → Prop"))
        if len(kinds) != 2 or not kinds[0].type.endswith(" → Prop") or whole.type != "Prop":
            continue
        item, tree = kinds[0].type.removesuffix(" → Prop"), kinds[1].type
        changes = {c.text: {tree: t, item: y}.get(c.type, "") for c in member.children}
        if sorted(changes.values()) == sorted([t, y]) and member.type == "Prop":
            membership = member.replace(changes).text
        elif [*changes.values()] == [t] and member.type == f"List {enclosed(item)}":
            membership = f"{y} ∈ {member.replace(changes).text}"
        else:
            continue
        holds = whole.replace({kinds[0].text: p, kinds[1].text: t}).text
        binders = f"{{{p} : {kinds[0].type}}} {{{t} : {tree}}} {{{y} : {item}}}"
        yield (
            f"have {name} {binders} : {holds} → {membership} → {p} {y} := by\n"
            f"  induction {t} <;> {grind(site, rules=True)}"
        )
        return


def _speaks_of_all(site: Site) -> bool:
    """Whether a hypothesis, in a case of an induction, has a predicate as an argument."""
    is_new = not any(h.name.startswith("of_mem") for h in site.view.hypotheses)
    return _is_case(site) and is_new and any(h.takes_lambda for h in site.view.hypotheses)


def _strongly(site: Site) -> Iterator[str]:
    """Mutual predicates and rules such as `n + 2` go down by more than one step."""
    variables = site.view.variables
    for entry in variables[:2]:
        if entry.head == "Nat" and all(v.head == "Nat" or not v.recursive for v in variables):
            name, ih = entry.name, Names(site.view.names).new("ih")
            head = f"induction {name} using Nat.strongRecOn with\n| ind {name} {ih} =>"
            yield f"{head}\n  rcases {name} with _ | _ | {name}" + "\n  · sorry" * 3


def _is_late(site: Site) -> bool:
    return applies(site) and not site.count("induction") and not is_untouched(site)


def _may_exclude(site: Site) -> bool:
    return applies(site) and not is_untouched(site) and site.count("induction") < 2


def _is_case(site: Site) -> bool:
    return applies(site) and site.count("induction") == 1


_RULES = (
    *_DERIVING,
    Rule(
        "induction and grind", lambda s: _in_one_line(s, _schemes(s)), is_untouched, heartbeats=700
    ),
    Rule("first induction", _inducting(_schemes, 6), is_untouched),
    Rule("late induction", _inducting(_schemes, 1), _is_late, 0.3),
    Rule("members lemma", committing(_of_members, "fact"), _speaks_of_all),
    Rule("exclusion lemma", _inducting(_exclusions, 3.5), _may_exclude, 0.02),
    Rule(
        "lemma by grind",
        lambda s: _in_one_line(s, _lemmas(s)),
        lambda s: _is_case(s) and not is_derived(s),
        0.02,
        heartbeats=700,
    ),
    Rule("missing lemma", _inducting(_lemmas, 3.5), _is_case, 0.1),
    Rule("inner induction", _inducting(_schemes, 1), _is_case, 0.6),
    Rule("strong induction", _strongly, is_untouched, 0.6, share=2, mark="induction"),
)
# A definition that is passed as an argument stays folded, so these do not wait for `Stage.OPEN`.
RULES = (
    focusing(rule.name for rule in _RULES),
    *(replace(rule, stages={*rule.stages, Stage.UNFOLD}) for rule in _RULES),
)
