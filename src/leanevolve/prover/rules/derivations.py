"""Building and taking apart derivations of the user's inductive predicates.

Each goal is first offered to resolution, which is far cheaper than `grind`. A step that loses
nothing is then taken at once, and the goal's other rules wait.
"""

from collections.abc import Iterable, Iterator

from leanevolve.prover.eliminations import Connectives, Eliminations, Names, Subject, pattern
from leanevolve.prover.goal_info import Resolution
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.rules.schemes import inversions
from leanevolve.prover.rules.steps import FIRST, applies, committing, first, is_untouched, step

_MAX_INVERSIONS = 3
_MAX_FORWARD_STEPS = 6
_MAX_BACKWARD_STEPS = 3
# Heartbeats for resolution: at every goal, and at one that has resisted.
_QUICK, _DEEP = 80, 800


def eliminations(site: Site) -> Eliminations:
    return site.search.inspector.eliminations(site.node.goal)


def derivations(site: Site) -> list[Subject]:
    return [each for each in eliminations(site).subjects if each.is_proof and each.own]


def grind(site: Site, rules: bool = False) -> str:
    """With `rules`, it applies the predicates' constructors and inverts their derivations."""
    hints = [*site.tactics.grindable, *(site.view.predicates.values() if rules else ())]
    return site.tactics.grind([*hints, *(f"= {name}" for name in _equations(site))])


def _equations(site: Site) -> list[str]:
    """The user's lemmas about the functions in the goal."""
    if not site.tactics.equations:
        return []
    theory = site.search.inspector.theory(site.node.goal, site.view.predicates)
    known = {lemma.name for lemma in theory}
    usable = (each for each in site.lemmas if each.own and "grind =" in each.uses)
    return [lemma.name for lemma in usable if lemma.name not in known and not lemma.attributes][:3]


def _is_about(site: Site, constants: Iterable[str]) -> bool:
    return not site.view.predicates.keys().isdisjoint(constants)


def is_derived(site: Site) -> bool:
    """Whether the target asks for a derivation."""
    return _is_about(site, site.view.target.constants)


def _resolutions(site: Site, mode: str, heartbeats: int = _QUICK) -> list[Resolution]:
    inspector, goal = site.search.inspector, site.node.goal
    lemmas = inspector.theory(goal, site.view.predicates)
    return inspector.resolutions(goal, mode, [lemma.name for lemma in lemmas], heartbeats)


def _derived(site: Site, heartbeats: int = _QUICK) -> Iterator[str]:
    return (f"exact {found.term}" for found in _resolutions(site, "complete", heartbeats))


def _patterns(tree: Connectives, taken: set[str], splits: bool) -> list[str]:
    """A pattern that substitutes with equations, and one for when that fails."""
    found = (pattern(tree, Names(taken), splits, substitutes) for substitutes in (True, False))
    return list(dict.fromkeys(found))


def _tidied(site: Site) -> Iterator[str]:
    view = site.view
    if view.binders or site.head in ("Not", "Ne"):
        yield f"intro {' '.join(view.binders) or Names(view.names).new('h')}"
    for name, tree in eliminations(site).compounds.items():
        if tree[0] != "Or":
            yield from (
                f"obtain {each} := {name}"
                for each in _patterns(tree, view.names - {name}, splits=False)
            )
    for name, use in eliminations(site).equations.items():
        yield from {
            "substitution": [f"subst {name}"],
            "injection": [f"cases {name}", "injections"],
            "simplification": [
                f"simp [List.append_eq_cons_iff, List.cons_eq_append_iff] at {name}"
            ],
        }[use]
    for entry in view.hypotheses if site.count("induction") else ():
        # A structure, such as `Equivalence`.
        if (
            entry.cases == 1
            and not entry.recursive
            and entry.head not in (*view.predicates, "Eq", "HEq", "Iff", "True")
        ):
            yield f"cases {entry.name}"
    if site.tactics.unfolding:
        yield site.tactics.unfolding


def _inverted(site: Site) -> Iterator[str]:
    safe = [each for each in derivations(site)[::-1] if each.is_concrete and each.shrinks]
    if safe:
        subject = min(safe, key=lambda each: len(each.possible))
        if subject.possible and len(safe) == 1 and not is_derived(site):
            yield f"cases {subject.name} <;> {grind(site)}"
        yield from inversions(site.view, subject)


def _enumerated(site: Site) -> Iterator[str]:
    """A predicate that is not recursive is a disjunction."""
    for subject in derivations(site):
        if not subject.recursive and _is_informed(site, subject):
            if not is_derived(site):
                yield f"cases {subject.name} <;> {grind(site)}"
            yield from inversions(site.view, subject)


def _canonical(site: Site) -> Iterator[str]:
    """Which step a term can take depends on the forms of the values in it."""
    yield from _enumerated(site)
    for entry in site.view.variables:
        if entry.head == "Bool" and entry.name in site.view.target.variables:
            yield f"cases {entry.name}"


def _zero_or_successor(site: Site) -> Iterator[Option]:
    """Rules may differ in whether a number is zero."""
    judged = {*site.view.target.variables}.union(*(each.variables for each in derivations(site)))
    numbers = [v.name for v in site.view.variables if v.head == "Nat" and v.name in judged]
    for rank, name in enumerate(numbers[:3]):
        yield Option(f"cases {name}", rank / 10, 1 / (1 + rank / 2))


def _by_condition(site: Site) -> Iterator[str]:
    """Where rules differ in a side condition, each may hold in a case of its own."""
    edges = [edge for edge in site.node.edges if edge.move.rule == "side conditions"]
    if len(edges) > 1 and (condition := edges[0].children[0]):
        view = site.search.view(condition)
        if not view.binders:
            yield f"by_cases {Names(site.view.names).new('h')} : {view.target.text}"


def _is_informed(site: Site, subject: Subject) -> bool:
    """Whether inverting it can tell anything."""
    view = site.view
    others = (h for h in view.hypotheses if h.name != subject.name and h.head not in ("∀", "→"))
    shared = any(subject.variables.intersection(s.variables) for s in (*others, view.target))
    return subject.is_concrete or shared


def _computed(site: Site) -> Iterator[str]:
    tactics, places = site.tactics, eliminations(site).computing
    equations = [name for name in tactics.equations if name not in tactics.plain]
    if equations and "⊢" in places:
        yield f"simp only [{', '.join(equations)}]"
    hints = [*equations, *["Option.bind_eq_some_iff"] * site.mentions("Option.some")]
    for entry in site.view.hypotheses if equations else ():
        if entry.name in places and entry.head not in ("∀", "→"):
            yield f"{tactics.simp('simp', hints)} at {entry.name}"


def _split(site: Site) -> Iterator[str]:
    view, is_wanted = site.view, is_derived(site)
    for entry in view.hypotheses:
        if entry.head == "Or" and (is_wanted or _is_about(site, entry.constants)):
            tree, taken = eliminations(site).compounds[entry.name], view.names - {entry.name}
            yield from (f"rcases {entry.name} with {p}" for p in _patterns(tree, taken, True))
    if is_wanted:
        if view.target.branches:
            yield "split"
        yield from (f"split at {h.name}" for h in view.hypotheses if h.branches)
        if site.head == "Iff":
            yield "constructor"
        if site.head == "And" and not is_untouched(site):
            yield f"refine ⟨{', '.join(['?_'] * view.conjuncts)}⟩"


def _stated(site: Site, fact: Resolution) -> Iterator[str]:
    """Ways to bring in a consequence. A disjunction is split later, if at all."""
    if fact.is_absurd:
        yield f"exact {fact.term}" if site.head == "False" else f"exact ({fact.term}).elim"
        return
    for each in _patterns(fact.tree, site.view.names, splits=False):
        tactic = "have" if each.isidentifier() and each != "rfl" else "obtain"
        yield f"{tactic} {each} := {fact.term}"


def _consequences(site: Site) -> list[Resolution]:
    found = _resolutions(site, "forward") if site.count("fact") < _MAX_FORWARD_STEPS else []
    return sorted(found, key=lambda each: (not each.is_absurd, not each.term.startswith("ih")))


def _forward(site: Site) -> Iterator[str]:
    for fact in _consequences(site):
        if fact.is_absurd or not (fact.is_lemma or fact.is_guess):
            yield from _stated(site, fact)


def _forward_freely(site: Site) -> Iterator[Rule]:
    """The forward steps that may be of no use: those by a lemma, or at a guessed argument."""
    facts = _consequences(site)
    lemmas = [fact for fact in facts if fact.is_lemma and not fact.is_absurd]
    for rank, fact in enumerate(lemmas[:2]):
        share = (3 if fact.head in ("Exists", "Or") else 1.5) / (1 + rank)
        yield step(
            "forward by lemma", _stated(site, fact), share, "fact", site.node.below + rank / 5
        )
    # The hypotheses take turns, each at the oldest variable first.
    sources = {fact.term.split()[0]: fact for fact in facts if fact.is_guess}
    if sources:
        fact = [*sources.values()][::-1][site.count("fact") % len(sources)]
        yield step("forward by guess", _stated(site, fact), 4.5, "fact", 0)


def _specialized(site: Site) -> Iterator[str]:
    lines = [each.script(Names(site.view.names)) for each in eliminations(site).specializations]
    yield from ["\n".join(lines), *lines] if len(lines) > 1 else lines


def _conditional(site: Site) -> Iterator[Option]:
    found = sorted(_resolutions(site, "conditional"), key=lambda e: (e.conditions, -e.uses))[:3]
    for rank, each in enumerate(found):
        yield Option(f"refine {each.term} <;> {grind(site)}", weight=0)
        yield Option(f"refine {each.term}", _after_induction(site) + 1, 1.5 / (1 + 2 * rank))


def _nearby(site: Site) -> Iterator[str]:
    found = sorted(_resolutions(site, "nearby", 3 * _QUICK), key=lambda each: each.distance)
    simpa = site.tactics.simp(
        "simpa", [*site.tactics.equations, *_equations(site)] if found else ()
    )
    yield from (f"{simpa} using {each.term}" for each in found[:3])
    yield from (f"have := {each.term}\n{grind(site)}" for each in found[:2])


def _backward(site: Site) -> Iterator[Option]:
    found = [each for each in _resolutions(site, "partial") if each.goals]
    for rank, each in enumerate(sorted(found, key=lambda e: (-e.uses, e.goals))[:4]):
        is_blind = not each.uses and site.head not in site.view.predicates
        yield Option(f"refine {each.term}", rank / 10 + is_blind / 5, 1 / (1 + rank + 2 * is_blind))


def _inverted_freely(site: Site) -> Iterator[Rule]:
    """Invert hypotheses where that may gain nothing. The latest is likeliest to matter."""
    informed = [each for each in derivations(site)[::-1] if _is_informed(site, each)]
    names = [entry.name for entry in site.view.hypotheses]
    # The premises of a rule come before its induction hypotheses, which tell more of them.
    last = max((place for place, name in enumerate(names) if name.startswith("ih")), default=0)
    for rank, subject in enumerate(sorted(informed, key=lambda each: not each.is_concrete)[:3]):
        if not rank and not is_derived(site):
            script = f"cases {subject.name} <;> {grind(site)}"
            yield Rule("inversion and grind", script, heartbeats=1000)
        doubt = rank + site.count("inversion") + 2 * (is_untouched(site) + is_applied(site))
        doubt += subject.name in names[:last] and not subject.is_concrete
        share = (4.5 if subject.is_concrete else 3) / (1 + doubt)
        scripts, wait = inversions(site.view, subject), site.node.below + doubt / 10
        yield step("free inversion", scripts, share, "inversion", wait)


def _after_induction(site: Site) -> float:
    return 0.4 * is_untouched(site)


def _aims_at_progress(site: Site) -> bool:
    is_wanted = is_derived(site) and "Exists" in site.view.target.constants
    return is_wanted and not is_untouched(site)


def is_applied(site: Site) -> bool:
    return any(edge.move.mark == "applied" for edge in site.node.edges)


def _has_hypotheses(site: Site) -> bool:
    return applies(site) and bool(site.view.hypotheses)


RULES = (
    first("resolution", _derived),
    first("tidy", committing(_tidied)),
    first("specialize", committing(_specialized)),
    first("safe inversion", committing(_inverted, "inverted")),
    first("evaluate indices", committing(_computed)),
    first("canonical forms", committing(_canonical, "inverted"), _aims_at_progress),
    first("split derivation", committing(_split, "split")),
    first("forward", committing(_forward, "fact"), _has_hypotheses),
    Rule("side conditions", _conditional, is_derived, FIRST, 3, heartbeats=400, mark="applied"),
    Rule(
        "nearby derivation", _nearby, lambda s: s.head in s.view.predicates, FIRST, heartbeats=300
    ),
    Rule("all constructors", committing(_enumerated, "inverted"), applies),
    Rule("free forward", _forward_freely, _has_hypotheses, _after_induction),
    Rule(
        "by condition",
        _by_condition,
        lambda s: is_derived(s) and s.count("condition") < 2,
        lambda s: _after_induction(s) + 0.01,
        share=4,
        mark="condition",
    ),
    Rule(
        "zero or successor",
        _zero_or_successor,
        lambda s: is_derived(s) and s.count("induction") and not s.count("cases"),
        wait=0.1,
        share=4,
        mark="cases",
    ),
    Rule(
        "apply constructor",
        _backward,
        lambda s: is_derived(s) and s.count("applied") < _MAX_BACKWARD_STEPS,
        _after_induction,
        share=3,
        mark="applied",
    ),
    Rule(
        "free inversion",
        _inverted_freely,
        lambda s: applies(s) and s.count("inversion") < _MAX_INVERSIONS,
        _after_induction,
    ),
    Rule(
        "grind rules",
        lambda s: [Option(grind(s, rules=True), delay=is_applied(s))],
        applies,
        lambda s: 0.15 + 2 * _after_induction(s),
        heartbeats=600,
    ),
    Rule(
        "deep resolution",
        lambda s: _derived(s, _DEEP),
        is_derived,
        lambda s: 0.2 + 2 * _after_induction(s),
    ),
)
