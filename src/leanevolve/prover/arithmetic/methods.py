"""Propose proofs of goals about `Nat` and `Int` that `omega` and `grind` cannot prove."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product

from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.arithmetic.enumeration import DECIDE, by_enumeration
from leanevolve.prover.arithmetic.residues import by_residues
from leanevolve.prover.arithmetic.sequences import by_evaluation, by_instances
from leanevolve.prover.arithmetic.terms import ArithmeticGoal, NoValueError, Term, read_problem
from leanevolve.prover.counterexamples import refute

MAX_OPENING_STEPS = 24
MAX_WITNESSES = 20_000
_STEP_SECONDS = 2


def _tidyings(problem: ArithmeticGoal) -> Iterator[str]:
    """Safe first steps: introduce, destructure hypotheses, and substitute definitions."""
    target = problem.target
    if problem.renamed:
        yield "expose_names"
    if target.head == "∀":
        yield f"intro {target.args[0]}"
    elif target.head in "→¬" and target.variables:
        yield f"intro {problem.fresh('h')}"
    for label, fact in problem.facts.items():
        if fact.head == "∧":
            yield f"obtain ⟨{label}, {problem.fresh(label)}⟩ := {label}"
        if fact.head == "∃":
            yield f"obtain ⟨{fact.args[0]}, {label}⟩ := {label}"
    exponents = {v for t in problem.subterms() if t.head == "^" for v in t.args[1].variables}
    for label, fact in problem.facts.items():
        for name, value in (fact.args, fact.args[::-1]) if fact.head == "=" else ():
            towers = name.head in exponents and (value.constant or 0) > 2**20
            if name.head in problem.variables.keys() - value.variables and not towers:
                yield f"subst {label}"
                if name.head in target.variables and not value.variables:
                    # `subst` computes the value, and gives up on a large one.
                    yield f"rw [{label if name == fact.args[0] else f'← {label}'}]"
        while fact.head == "∀" and (fact := fact.args[1]).head != "∀":
            call, body = fact.args if fact.head == "=" else (fact, fact)
            if (
                call.is_local
                and call.head not in body.variables
                and not any(a.args for a in call.args)
            ):
                places = [n for n, other in problem.facts.items() if call.head in other.variables]
                places = [
                    *(n for n in places if n != label),
                    *"⊢" * (call.head in target.variables),
                ]
                if places:
                    yield f"simp only [{label}] at {' '.join(places)}"


def _opened(
    workbench: Workbench, goal: Goal, problem: ArithmeticGoal
) -> tuple[list[str], ArithmeticGoal | None]:
    """Apply the safe first steps. Return them, and the remaining problem if there is one."""
    lines: list[str] = []
    for _ in range(MAX_OPENING_STEPS):
        steps = (Proposal(proof=line) for line in _tidyings(problem))
        attempts = (a for step in steps for a in workbench.try_each(goal, [step], _STEP_SECONDS))
        if not (attempt := next((a for a in attempts if not a.failure), None)):
            break
        if attempt.closes:
            return [*lines, attempt.proposal.proof], None
        goal = attempt.premises[0]
        if not (following := read_problem(workbench, goal)):
            break
        lines, problem = [*lines, attempt.proposal.proof], following
    return lines, problem


def _common_divisor(gcd: Term) -> Iterator[str]:
    """State a constant that the gcd of two linear terms in one variable divides."""
    if len(gcd.variables) != 1 or not gcd.computable:
        return
    [name] = gcd.variables
    a, b = (arg.value({name: 101}) - arg.value({name: 100}) for arg in gcd.args)
    a, b = (slope // (math.gcd(a, b) or 1) for slope in (a, b))
    first, second = gcd.args
    gaps = {b * first.value({name: n}) - a * second.value({name: n}) for n in (0, 1, 7)}
    if len(gaps) == 1 and (gap := gaps.pop()) and min(a, b) >= 0:
        sides = [(b, first, "left"), (a, second, "right")][:: 1 if gap > 0 else -1]
        difference = " - ".join(f"{factor} * {term.show(100)}" for factor, term, _ in sides)
        multiples = (f"(Nat.dvd_mul_left_of_dvd (Nat.gcd_dvd_{s} _ _) _)" for *_, s in sides)
        yield f"have : {gcd} ∣ {difference} := Nat.dvd_sub {' '.join(multiples)}"
        yield f"rw [show {difference} = {abs(gap)} by omega] at this"
        yield "have positive := Nat.pos_of_dvd_of_pos this (by decide)"
        yield "have := Nat.le_of_dvd (by decide) this"


def _hints(problem: ArithmeticGoal) -> Iterator[str]:
    """True facts about the nonlinear terms, for a tactic that treats those as unknowns."""
    terms = [term for term in problem.subterms() if term.variables]
    for term in terms:
        args = [arg.show(100) for arg in term.args]
        if term.head == "@Nat.gcd":
            yield from _common_divisor(term)
        if term.head == "@Nat.lcm":
            yield f"have := Nat.gcd_mul_lcm {args[0]} {args[1]}"
        if (term.head, term.type) == ("^", "Nat") and (term.args[0].constant or 0) > 1:
            yield f"have := @Nat.lt_pow_self {args[1]} {args[0]} (by decide)"
    factors = (term.args for term in terms if term.head in "*^")
    repeated = {a.head: a for a, b in factors if a.is_local and (a == b or b.constant)}
    names = [n if v.type == "Int" else f"({n} : Int)" for n, v in repeated.items() if not v.args]
    pairs = [f"({a} {sign} {b})" for a, b in combinations(names[:3], 2) for sign in "-+"]
    yield from (f"have := Int.sq_nonneg {base}" for base in [*names[:3], *pairs])


def _with_hints(problem: ArithmeticGoal) -> Iterator[str]:
    if hints := list(_hints(problem)):
        yield "\n".join([*hints, "grind"])


def _by_induction(problem: ArithmeticGoal) -> Iterator[str]:
    """Induct on a variable in an exponent or an argument, from the least value it may have."""
    terms = list(problem.target.walk())
    exponents = {name for term in terms if term.head == "^" for name in term.args[1].variables}
    indices = {name for term in terms if term.is_local for a in term.args for name in a.variables}
    ih, step = problem.fresh("ih"), [*_hints(problem), "grind"]
    for n in sorted(name for name in exponents | indices if problem.variables.get(name) == "Nat"):
        own = [f for f in problem.facts.values() if f.variables == {n} and f.computable]
        start = next((k for k in range(64) if all(fact.value({n: k}) for fact in own)), 0)
        base = [
            f"by_cases base : {n} < {start}",
            f"· obtain rfl : {n} = {start - 1} := by omega",
            "  grind",
            *(
                f"have : {start} * {lower} ≤ {n} * {lower} := Nat.mul_le_mul_right _ (by omega)"
                for lower in (n, f"{n} ^ 2")
            ),
        ]
        lines = [*(base if start else ()), *step]
        yield "\n  ".join([f"induction {n} with\n| zero => grind\n| succ {n} {ih} =>", *lines])
        if n in indices:
            yield (
                f"induction {n} using Nat.strongRecOn with | _ {n} {ih}\n"
                f"rcases {n} with _ | _ | {n}\n· grind\n· grind\n"
                f"· have := {ih} {n}\n  have := {ih} ({n} + 1)\n  clear {ih}\n  grind"
            )


def _by_witnesses(problem: ArithmeticGoal) -> Iterator[str]:
    """Find witnesses for `∃`: numbers by search, or simple terms that fit a few samples."""
    unknowns, conditions, shape = list[Term](), list[Term](), list[str]()
    pending = [problem.target]
    while pending:
        term = pending.pop()
        if term.head == "∃":
            unknowns.append(term.args[0])
            shape.append(f"{{{len(unknowns) - 1}}}")
            pending.append(term.args[1])
        elif term.head == "∧" and not term.computable and term.args[0].computable:
            conditions.append(term.args[0])
            shape.append("?_")
            pending.append(term.args[1])
        else:
            conditions.append(term)
    if not unknowns or not conditions[-1].computable:
        return
    free = sorted(problem.target.variables & problem.variables.keys())
    given = [f for f in problem.facts.values() if f.computable and f.variables <= set(free)]
    grid = (
        dict(zip(free, point, strict=True))
        for point in product((3, 0, 8, 1, 13, 6), repeat=len(free))
    )
    points = list(islice((p for p in islice(grid, 999) if all(f.value(p) for f in given)), 12))
    reach = int(MAX_WITNESSES ** (1 / len(unknowns)))
    menus = [list(islice(_candidates(u.type, free, problem), reach)) for u in unknowns]
    for choice in product(*menus) if points else ():
        pairs = list(zip(unknowns, choice, strict=True))
        samples = ({**p, **{u.head: term.value(p) for u, term in pairs}} for p in points)
        if all(condition.value(sample) for sample in samples for condition in conditions):
            closer = "grind" if free else DECIDE
            yield f"refine ⟨{', '.join(shape).format(*choice)}, ?_⟩ <;> {closer}"
            return


def _candidates(kind: str, free: list[str], problem: ArithmeticGoal) -> Iterator[Term]:
    numbers = [Term(str(n), kind) for n in range(4)]
    variables = [Term(name, kind) for name in free if problem.variables[name] == kind]
    yield from (*numbers, *variables)
    for head, left, right in product("+*-/", variables, [*numbers[1:], *variables]):
        yield Term(head, kind, (left, right))
    for n in range(1, 20 if free else MAX_WITNESSES):
        yield Term(str(n + 3), kind)
        if kind == "Int":
            yield Term("−", kind, (Term(str(n), kind),))


def _by_computation(problem: ArithmeticGoal) -> Iterator[str]:
    if not problem.target.variables and problem.target.head not in ("@False", "∃"):
        yield DECIDE


_MOVES = (
    _by_computation,
    by_evaluation,
    by_instances,
    _by_witnesses,
    by_enumeration,
    by_residues,
    _with_hints,
    _by_induction,
)


def proposals(workbench: Workbench, goal: Goal) -> Iterator[Proposal]:
    """Yield complete proofs to try, likeliest and cheapest first, if the goal is arithmetic."""
    if not (original := read_problem(workbench, goal)):
        return
    opening, problem = _opened(workbench, goal, original)
    if not problem:
        yield Proposal(proof="\n".join(opening))
        return
    for move in _MOVES:
        try:
            yield from (Proposal(proof="\n".join([*opening, proof])) for proof in move(problem))
        except NoValueError:
            continue
    if not original.names and (witnessed := refute.witnessed(workbench, goal, _STEP_SECONDS)):
        yield witnessed
