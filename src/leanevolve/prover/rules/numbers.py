"""Goals about `Nat` and `Int` that `omega` and `grind` cannot prove."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from leanevolve.prover.arithmetic import (
    divisors,
    enumeration,
    growth,
    residues,
    sequences,
    solutions,
)
from leanevolve.prover.arithmetic.evaluation import (
    INTEGERS,
    NoValueError,
    constant,
    is_computable,
    is_understood,
)
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.counterexamples import refute
from leanevolve.prover.rules.context import hypotheses
from leanevolve.prover.rules.rule import Rule, Scripts, Site, Stage

# The kernel checks many cases in one call.
_HEARTBEATS = 30_000
# The kernel would unfold a higher power, step by step.
_LARGEST_EXPONENT = 2**22
_WITNESS_SECONDS = 2


def spending(site: Site) -> Callable[[float], None]:
    """A function that adds work done in Python to the meter."""

    def spend(work: float) -> None:
        site.search.meter.work += work

    return spend


def _is_about_numbers(site: Site) -> bool:
    """Whether each variable is an integer or a function, and the goal has none of the user's."""
    is_plain = all(v.text in INTEGERS or v.head == "→" for v in site.view.variables)
    is_own = any(definition.own for definition in site.view.definitions)
    return site.mentions(*INTEGERS) and (site.depth == 0 or (is_plain and not is_own))


def _has(*constants: str) -> Callable[[Site], bool]:
    return lambda site: _is_about_numbers(site) and site.mentions(*constants)


def _has_laws(site: Site) -> bool:
    has_function = any(variable.head == "→" for variable in site.view.variables)
    return has_function and _is_about_numbers(site) and not site.count("instance")


def _may_enumerate(site: Site) -> bool:
    """A case of another split has had its chance in the goal that was split."""
    is_split = any(map(site.count, ("cases", "induction", "split", "factor")))
    return _is_about_numbers(site) and bool(site.view.variables) and not is_split


def _posed(method: Callable[[Problem], Iterable[str]]) -> Scripts:
    """Run a method on the goal, if its target is about integers alone."""

    def scripts(site: Site) -> Iterator[str]:
        if not (site.statements and is_understood(target := site.statements[-1])):
            return
        view = site.view
        variables = {v.name: v.text for v in view.variables if v.text in INTEGERS}
        problem = Problem(
            variables, hypotheses(site), target, view.names, site.has("linarith"), spending(site)
        )
        with suppress(NoValueError):
            yield from method(problem)

    return scripts


def _computed(problem: Problem) -> Iterator[str]:
    target = problem.target
    exponents = (constant(term.operands[1]) for term in target.walk() if term.operator == "^")
    is_closed = not target.symbols and target.head != "False" and is_computable(target)
    if is_closed and all(size is not None and size <= _LARGEST_EXPONENT for size in exponents):
        yield enumeration.DECIDE


def _substituted(problem: Problem) -> Iterator[str]:
    """Replace a variable that an equation defines. Unlike `simp_all`, this changes nothing else."""
    exponents = {v for t in problem.subterms() if t.operator == "^" for v in t.operands[1].symbols}
    for proof, fact in problem.facts.items():
        for variable, body in (fact.operands, fact.operands[::-1]) if fact.operator == "=" else ():
            size = 0 if body.symbols else constant(body)
            is_tower = variable.text in exponents and (size is None or size > _LARGEST_EXPONENT)
            if variable.text in problem.variables.keys() - body.symbols and not is_tower:
                if not body.symbols and problem.target.symbols == {variable.text}:
                    # `subst` computes the value, and gives up on a large one.
                    yield f"rw [{'' if variable is fact.operands[0] else '← '}{proof}]"
                else:
                    yield (
                        f"subst {proof}"
                        if proof in problem.hypotheses
                        else f"obtain rfl := {proof}"
                    )
                return


def _witnessed(site: Site) -> Iterator[str]:
    spending(site)(0.3)
    if found := refute.witnessed(site.search.meter.workbench, site.node.goal, _WITNESS_SECONDS):
        yield found.proof


def _inducting(site: Site) -> bool:
    is_steep = site.mentions("HPow.hPow", "Nat.factorial") or _has_laws(site)
    return _is_about_numbers(site) and is_steep and not site.count("induction")


_NONLINEAR = ("HMul.hMul", "HPow.hPow")
RULES = (
    Rule("compute", _posed(_computed), _is_about_numbers, heartbeats=_HEARTBEATS),
    Rule("substitute", _posed(_substituted), _has("Eq"), share=5),
    Rule("recurrence", _posed(sequences.by_evaluation), _has_laws, heartbeats=_HEARTBEATS),
    Rule("unroll", _posed(sequences.by_instances), _has_laws, 0.1, heartbeats=5000),
    Rule(
        "solutions",
        _posed(solutions.by_search),
        lambda s: s.head == "Exists" and _is_about_numbers(s),
        heartbeats=5000,
    ),
    Rule("gcd", _posed(divisors.by_divisors), _has("Nat.gcd", "Nat.lcm"), heartbeats=3000),
    Rule("residues", _posed(residues.by_residues), _has(*_NONLINEAR), 0.05, heartbeats=_HEARTBEATS),
    Rule(
        "enumerate",
        _posed(enumeration.by_enumeration),
        _may_enumerate,
        0.05,
        heartbeats=_HEARTBEATS,
    ),
    Rule("growth", _posed(growth.by_induction), _inducting, 0.2, share=3, mark="induction"),
    Rule("two steps", _posed(growth.by_two_steps), _has_laws, 0.5, heartbeats=5000),
    Rule(
        "counterexample as witness",
        _witnessed,
        lambda s: s.depth == 0 and not s.view.locals and s.head in ("Not", "Exists"),
        wait=0.3,
        heartbeats=_HEARTBEATS,
        stages=Stage,
    ),
)
