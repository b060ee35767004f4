"""Building and taking apart derivations of the user's inductive predicates.

Each goal is first offered to resolution, which is far cheaper than `grind`. A step that loses
nothing is then taken at once, and the goal's other rules wait.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from leanevolve.prover.eliminations import Eliminations, Names, Subject, pattern
from leanevolve.prover.engine import Edge, Move
from leanevolve.prover.goal_info import Resolution
from leanevolve.prover.rules.rule import Option, Rule, Scripts, Site, Stage
from leanevolve.prover.rules.schemes import inversions

_FIRST = -1
_MAX_INVERSIONS = 3
_MAX_FORWARD_STEPS = 5
_MAX_BACKWARD_STEPS = 3
# Heartbeats for resolution: at every goal, and at one that has resisted.
_QUICK, _DEEP = 80, 800
# The share of a step that loses nothing. No other rule has this one.
_COMMITTED = 7
# Marks of steps after which an induction comes too late to be the first choice.
_TOUCHING = {"induction", "inversion", "inverted", "fact", "applied", "simp", "cases", "lemma"}


def applies(site: Site) -> bool:
    return bool(site.view.predicates)


def is_untouched(site: Site) -> bool:
    return applies(site) and _TOUCHING.isdisjoint(site.node.marks)


def eliminations(site: Site) -> Eliminations:
    return site.search.inspector.eliminations(site.node.goal)


def derivations(site: Site) -> list[Subject]:
    return [each for each in eliminations(site).subjects if each.is_proof and each.own]


def grind(site: Site, rules: bool = False) -> str:
    """With `rules`, it applies the predicates' constructors and inverts their derivations."""
    hints = [*site.tactics.grindable, *(site.view.predicates.values() if rules else ())]
    return site.tactics.grind(hints)


def take(site: Site, scripts: Iterable[str], share: float, mark: str) -> Edge | None:
    """Add the first script that Lean accepts to the search."""
    for script in scripts:
        if edge := site.search.attempt(site.node, Move(script, share=share, mark=mark)):
            # A mark is for subgoals, and the writer of proofs expects a "fact" to have one.
            edge.move = edge.move if edge.children else replace(edge.move, mark="")
            site.search.adopt(site.node, edge)
            return edge
    return None


def _postpone(site: Site, delay: float, spared: Iterable[str] = ()) -> None:
    agenda, names = site.node.agenda or [], set(spared)
    agenda[:] = [m if m.rule in names else replace(m, wait=max(m.wait, 0) + delay) for m in agenda]


def focusing(spared: Iterable[str]) -> Rule:
    """The rule that lets those named go before the general ones."""
    names = [*spared, "grind", "omega", "law by rfl"]

    def focus(site: Site) -> list[str]:
        if is_untouched(site):
            _postpone(site, 0.7, names)
        else:
            _postpone(site, 0.3, [*names, "simp_all"])
        return []

    return _first("focus", focus)


def _committing(scripts: Callable[[Site], Iterable[str]], mark: str = "") -> Scripts:
    """Take a step that loses nothing, and put off the rest of the goal's agenda.

    Without a mark the step only tidies the goal, and does not count towards its depth.
    """

    def commit(site: Site) -> list[str]:
        node = site.node
        if any(edge.move.share == _COMMITTED for edge in node.edges):
            return []
        if edge := take(site, scripts(site), _COMMITTED, mark):
            # An induction has to come before the steps that take its hypotheses apart.
            _postpone(site, 3 if not mark else 0.1 if is_untouched(site) else 1)
            for child in () if mark else edge.children:
                child.depth = min(child.depth, max(node.depth, 1))
        return []

    return commit


def _is_about(site: Site, constants: Iterable[str]) -> bool:
    return not site.view.predicates.keys().isdisjoint(constants)


def _is_derived(site: Site) -> bool:
    """Whether the target asks for a derivation."""
    return _is_about(site, site.view.target.constants)


def _resolutions(site: Site, mode: str, heartbeats: int = _QUICK) -> list[Resolution]:
    inspector, goal = site.search.inspector, site.node.goal
    lemmas = inspector.theory(goal, site.view.predicates)
    return inspector.resolutions(goal, mode, [lemma.name for lemma in lemmas], heartbeats)


def _derived(site: Site, heartbeats: int = _QUICK) -> Iterator[str]:
    return (f"exact {found.term}" for found in _resolutions(site, "complete", heartbeats))


def _patterns(site: Site, name: str, splits: bool) -> list[str]:
    tree, taken = eliminations(site).compounds[name], site.view.names - {name}
    found = (pattern(tree, Names(taken), splits, substitutes) for substitutes in (True, False))
    return list(dict.fromkeys(found))


def _tidied(site: Site) -> Iterator[str]:
    view = site.view
    if view.binders or site.head in ("Not", "Ne"):
        yield f"intro {' '.join(view.binders) or Names(view.names).new('h')}"
    for name, tree in eliminations(site).compounds.items():
        if tree[0] != "Or":
            yield from (f"obtain {each} := {name}" for each in _patterns(site, name, splits=False))
    for name, use in eliminations(site).equations.items():
        yield from {
            "substitution": [f"subst {name}"],
            "injection": [f"cases {name}", "injections"],
            "simplification": [f"simp at {name}"],
        }[use]
    if site.tactics.unfolding:
        yield site.tactics.unfolding


def _inverted(site: Site) -> Iterator[str]:
    safe = [each for each in derivations(site)[::-1] if each.is_concrete and each.shrinks]
    if safe:
        yield from inversions(site.view, min(safe, key=lambda each: len(each.possible)))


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
    view, is_derived = site.view, _is_derived(site)
    for entry in view.hypotheses:
        if entry.head == "Or" and (is_derived or _is_about(site, entry.constants)):
            yield from (f"rcases {entry.name} with {p}" for p in _patterns(site, entry.name, True))
    if is_derived:
        if view.target.branches:
            yield "split"
        yield from (f"split at {h.name}" for h in view.hypotheses if h.branches)
        if site.head == "Iff":
            yield "constructor"
        if site.head == "And" and not is_untouched(site):
            yield f"refine ⟨{', '.join(['?_'] * view.conjuncts)}⟩"


def _forward(site: Site, by_lemma: bool = False) -> Iterator[str]:
    if site.count("fact") >= _MAX_FORWARD_STEPS:
        return
    name = Names(site.view.names).new("h")
    found = [
        e for e in _resolutions(site, "forward") if (e.is_lemma and not e.is_absurd) == by_lemma
    ]
    for each in sorted(found, key=lambda e: (not e.is_absurd, not e.term.startswith("ih"))):
        if not each.is_absurd:
            yield f"have {name} := {each.term}"
        else:
            yield f"exact {each.term}" if site.head == "False" else f"exact ({each.term}).elim"


def _by_lemma(site: Site) -> Iterator[Option]:
    for rank, script in enumerate(list(_forward(site, by_lemma=True))[:3]):
        yield Option(script, rank / 10, 1 / (1 + rank))


def _specialized(site: Site) -> Iterator[str]:
    lines = [each.script(Names(site.view.names)) for each in eliminations(site).specializations]
    yield from ["\n".join(lines), *lines] if len(lines) > 1 else lines


def _conditional(site: Site) -> Iterator[Option]:
    found = sorted(_resolutions(site, "conditional"), key=lambda e: (e.conditions, -e.uses))[:3]
    for rank, each in enumerate(found):
        yield Option(f"refine {each.term} <;> {grind(site)}", weight=0)
        yield Option(f"refine {each.term}", _after_induction(site) + 1.05, 1 / (1 + rank))


def _nearby(site: Site) -> Iterator[str]:
    found = sorted(_resolutions(site, "nearby"), key=lambda each: each.distance)
    simpa = site.tactics.simp("simpa", site.tactics.equations)
    yield from (f"{simpa} using {each.term}" for each in found[:3])
    yield from (f"have := {each.term}\n{grind(site)}" for each in found[:2])


def _backward(site: Site) -> Iterator[Option]:
    found = [each for each in _resolutions(site, "partial") if each.goals]
    for rank, each in enumerate(sorted(found, key=lambda e: (-e.uses, e.goals))[:4]):
        yield Option(f"refine {each.term}", rank / 10, 1 / (1 + rank))


def _inverted_freely(site: Site) -> Iterator[Rule]:
    """Invert hypotheses where that may gain nothing. The latest is likeliest to matter."""
    view = site.view

    def is_informed(subject: Subject) -> bool:
        others = (h for h in view.hypotheses if h.name != subject.name and h.head not in ("∀", "→"))
        shared = any(subject.variables.intersection(s.variables) for s in (*others, view.target))
        return subject.is_concrete or shared

    def promise(subject: Subject) -> float:
        return 1 if subject.is_concrete or not subject.recursive else 0.6

    chosen = sorted(filter(is_informed, derivations(site)[::-1]), key=lambda each: -promise(each))
    for rank, subject in enumerate(chosen[:3]):
        share = 4.5 * promise(subject) / (1 + rank) / (1 + site.count("inversion"))
        share /= 1 + 2 * is_untouched(site)
        yield step(
            "free inversion",
            inversions(view, subject),
            share,
            "inversion",
            site.node.below + rank / 8,
        )


def step(name: str, scripts: Iterable[str], share: float, mark: str, wait: float) -> Rule:
    """The rule that takes the first of the scripts that Lean accepts."""

    def run(site: Site) -> list[str]:
        take(site, scripts, share, mark)
        return []

    return Rule(name, run, wait=wait)


def _after_induction(site: Site) -> float:
    return 0.4 * is_untouched(site)


def _first(name: str, scripts: Scripts, when: Callable[[Site], object] = applies) -> Rule:
    return Rule(name, scripts, when, _FIRST, stages=Stage)


def _has_implication(site: Site) -> bool:
    """Whether a forward step is worth its question: lemmas alone can only refute a hypothesis."""
    return applies(site) and bool(site.view.hypotheses)


RULES = (
    _first("resolution", _derived),
    _first("tidy", _committing(_tidied)),
    _first("specialize", _committing(_specialized)),
    _first("safe inversion", _committing(_inverted, "inverted")),
    _first("compute", _committing(_computed)),
    _first("split derivation", _committing(_split, "split")),
    _first("forward", _committing(_forward, "fact"), _has_implication),
    Rule("side conditions", _conditional, _is_derived, _FIRST, 3, heartbeats=400, mark="applied"),
    Rule(
        "nearby derivation", _nearby, lambda s: s.head in s.view.predicates, _FIRST, heartbeats=300
    ),
    Rule("forward by lemma", _by_lemma, applies, _after_induction, share=3, mark="fact"),
    Rule(
        "free inversion",
        _inverted_freely,
        lambda s: applies(s) and s.count("inversion") < _MAX_INVERSIONS,
        _after_induction,
    ),
    Rule(
        "apply constructor",
        _backward,
        lambda s: _is_derived(s) and s.count("applied") < _MAX_BACKWARD_STEPS,
        _after_induction,
        share=3,
        mark="applied",
    ),
    Rule(
        "grind rules",
        lambda s: [grind(s, rules=True)],
        applies,
        lambda s: 0.15 + 2 * _after_induction(s),
        heartbeats=600,
    ),
    Rule(
        "deep resolution",
        lambda s: _derived(s, _DEEP),
        _is_derived,
        lambda s: 0.2 + 2 * _after_induction(s),
    ),
)
