"""Modular arithmetic: prove a table of residues for each nonlinear term, then call `omega`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from leanevolve.prover.arithmetic.terms import ArithmeticGoal, NoValueError, Term

MAX_ROWS = 128
# The largest modulus to try on an equation when the statement names none.
MAX_MODULUS = 40
# For each operator, the lemmas that push `%` into its arguments.
_RULES = {
    "Nat": {"^": ["Nat.pow_mod"], "*": ["Nat.mul_mod"], "+": ["Nat.add_mod"]},
    "Int": {
        "^": ["Int.pow_succ", "Int.mul_emod"],
        "*": ["Int.mul_emod"],
        "+": ["Int.add_emod"],
        "-": ["Int.sub_emod"],
    },
}


def _is_polynomial(term: Term) -> bool:
    if term.head == "^":
        return term.args[1].constant is not None and _is_polynomial(term.args[0])
    if term.head in "+*−" or (term.head, term.type) == ("-", "Int"):
        return all(map(_is_polynomial, term.args))
    return not term.args or (term.head == "↑" and not term.args[0].args)


def _is_exponential(term: Term) -> bool:
    return term.head == "^" and term.args[0].constant is not None and bool(term.variables)


def _atoms(term: Term) -> Iterator[Term]:
    """The maximal nonlinear subterms whose residues can be tabulated."""
    varying = [bool(arg.variables) for arg in term.args]
    nonlinear = varying == [True, term.head == "*"] and term.head in "*^"
    if nonlinear and _is_polynomial(term):
        yield term
    elif term.head not in "∀∃":
        yield from (atom for arg in term.args for atom in _atoms(arg))
        if _is_exponential(term):
            yield term


def _orbit(base: int, modulus: int) -> tuple[list[int], int]:
    """The residues of the powers of `base` until they repeat, and where the cycle starts."""
    seen, residue = list[int](), 1 % modulus
    while residue not in seen:
        seen.append(residue)
        residue = residue * base % modulus
        if len(seen) > MAX_ROWS:
            raise NoValueError
    return seen, seen.index(residue)


def _split(name: str, cases: int) -> str:
    return f"rcases {name} with {' | '.join([name] * cases)} <;> " if cases > 1 else ""


def _cycle(term: Term, modulus: int) -> str:
    base, kind = term.args[0], term.type
    residues, start = _orbit(base.value({}), modulus)
    period = len(residues) - start
    raised = Term("^", kind, (base, Term("e", "Nat")))
    rows = []
    for e, residue in enumerate(residues):
        when = [f"{start} ≤ e"] * (start > 0) + [f"e % {period} = {e % period}"] * (period > 1)
        when = [f"e = {e}"] if e < start else when
        rows.append(" ∧ ".join([*when, f"{raised} % {modulus} = {residue}"]))
    mod = "mod" if kind == "Nat" else "emod"
    return (
        f"have cycle (e : Nat) : {' ∨ '.join(rows)} := by\n"
        "  induction e with\n"
        "  | zero => decide\n"
        "  | succ e ih =>\n"
        f"    rw [{kind}.pow_succ, {kind}.mul_{mod}]\n"
        f"    {_split('ih', len(rows))}simp [Nat.add_mod e, ih] <;> omega\n"
        f"have := cycle {term.args[1].show(100)}"
    )


def _unknowns(term: Term) -> Iterator[Term]:
    """The variables of a polynomial, each with its cast if it has one."""
    if term.is_local or (term.head == "↑" and term.variables):
        yield term
    else:
        yield from (unknown for arg in term.args for unknown in _unknowns(arg))


def _possible(problem: ArithmeticGoal, unknown: Term, modulus: int) -> list[int]:
    """The residues of a variable that the congruences among the hypotheses allow."""
    if modulus > 10 * MAX_ROWS:
        raise NoValueError
    [name] = unknown.variables
    congruences = [
        fact
        for fact in problem.facts.values()
        if fact.variables == {name} and fact.computable and not any(_atoms(fact))
        if fact.head == "∣" or (fact.head == "=" and fact.args[0].head == "%")
    ]
    numbers = range(modulus * MAX_ROWS if congruences else modulus)
    return sorted({n % modulus for n in numbers if all(f.value({name: n}) for f in congruences)})


def _table(problem: ArithmeticGoal, atoms: Sequence[Term], keys: set[str], modulus: int) -> str:
    """Prove which combinations of residues the atoms and their variables in `keys` can have."""
    unknowns = {min(t.variables): t for atom in atoms for t in _unknowns(atom)}
    choices = {name: _possible(problem, term, modulus) for name, term in unknowns.items()}
    if not 0 < math.prod(map(len, choices.values())) <= MAX_ROWS:
        raise NoValueError
    columns = [*(term for name, term in unknowns.items() if name in keys), *atoms]
    rows = {
        tuple(column.value(dict(zip(choices, point, strict=True))) % modulus for column in columns)
        for point in product(*choices.values())
    }
    table = " ∨ ".join(
        " ∧ ".join(f"{c.show(70)} % {modulus} = {r}" for c, r in zip(columns, row, strict=True))
        for row in sorted(rows)
    )
    lines, splits = [f"have : {table} := by"], []
    for name, residues in choices.items():
        cases = " ∨ ".join(f"{unknowns[name]} % {modulus} = {residue}" for residue in residues)
        lines.append(f"  have r{name} : {cases} := by omega")
        splits += [_split(f"r{name}", len(residues))]
    used = (_RULES[t.type].get(t.head, ()) for atom in atoms for t in atom.walk() if t.variables)
    rules = sorted({rule for group in used for rule in group})
    rules += (f"r{name}" for name in choices)
    return "\n".join([*lines, f"  {''.join(splits)}simp [{', '.join(rules)}]"])


def _linear_variables(term: Term, atoms: Sequence[Term]) -> Iterator[str]:
    if term not in atoms or _is_exponential(term):
        yield from [term.head] * term.is_local
        yield from (found for arg in term.args for found in _linear_variables(arg, atoms))


def _argument(problem: ArithmeticGoal, statements: Sequence[Term], modulus: int) -> str:
    atoms = list(dict.fromkeys(atom for term in statements for atom in _atoms(term)))
    keys = {name for term in statements for name in _linear_variables(term, atoms)}
    groups: dict[frozenset[str], list[Term]] = {}
    for atom in atoms:
        if not _is_exponential(atom):
            groups.setdefault(atom.variables, []).append(atom)
    keys |= {name for name in problem.variables if sum(name in group for group in groups) > 1}
    lines = [_table(problem, group, keys, modulus) for group in groups.values()]
    lines += [_cycle(atom, modulus) for atom in atoms if _is_exponential(atom)]
    if not lines:
        raise NoValueError
    periods = (_orbit(a.args[0].value({}), modulus) for a in atoms if _is_exponential(a))
    common = math.lcm(modulus, *(len(residues) - start for residues, start in periods))
    return "\n".join([*_summaries(problem.facts, common), *lines, "first | omega | grind"])


def _summaries(facts: Mapping[str, Term], modulus: int) -> Iterator[str]:
    """Replace the definition of a huge number by its residue and a lower bound."""
    for label, fact in facts.items():
        if fact.head == "=" and not fact.args[0].args and (fact.args[1].constant or 0) > 2**64:
            name, residue = fact.args[0], fact.args[1].value({}) % modulus
            claim = f"{name} % {modulus} = {residue} ∧ {MAX_ROWS} < {name}"
            yield f"replace {label} : {claim} := by rw [{label}]; decide +kernel"


def _obstruction(equation: Term) -> int | None:
    """The least modulus in which a polynomial equation has no solution."""
    if equation.head != "=" or not all(map(_is_polynomial, equation.args)):
        return None
    names = sorted(equation.variables)
    for modulus in range(2, MAX_MODULUS + 1):
        if modulus ** len(names) > 2000:
            break
        points = product(range(modulus), repeat=len(names))
        known = (dict(zip(names, point, strict=True)) for point in points)
        if all((equation.args[0].value(k) - equation.args[1].value(k)) % modulus for k in known):
            return modulus
    return None


def by_residues(problem: ArithmeticGoal) -> Iterator[str]:
    statements = [*problem.facts.values(), problem.target]
    named = [
        abs(term.args[term.head == "%"].constant or 0)
        for term in problem.subterms()[::-1]
        if term.head in "%∣" and any(_atoms(term))
    ]
    moduli = [*named[:2], math.lcm(*named), *map(_obstruction, statements)]
    for modulus in dict.fromkeys(moduli):
        if modulus and modulus > 1:
            try:
                yield _argument(problem, statements, modulus)
            except NoValueError:
                continue
