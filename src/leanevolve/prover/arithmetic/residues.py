"""Modular arithmetic: prove a table of residues for each nonlinear term, then call `omega`."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from leanevolve.prover.arithmetic.evaluation import (
    NoValueError,
    constant,
    is_binder,
    is_computable,
    value,
)
from leanevolve.prover.arithmetic.problem import Problem
from leanevolve.prover.printed_term import PrintedTerm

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


def _is_polynomial(term: PrintedTerm) -> bool:
    if term.operator == "^":
        return constant(term.operands[1]) is not None and _is_polynomial(term.operands[0])
    if term.operator in ("+", "*", "neg") or (term.operator, term.type) == ("-", "Int"):
        return all(map(_is_polynomial, term.operands))
    return not term.operands or (term.operator == "↑" and not term.operands[0].operands)


def _is_exponential(term: PrintedTerm) -> bool:
    return term.operator == "^" and constant(term.operands[0]) is not None and bool(term.symbols)


def _atoms(term: PrintedTerm) -> Iterator[PrintedTerm]:
    """The maximal nonlinear subterms whose residues can be tabulated."""
    varying = [bool(arg.symbols) for arg in term.operands]
    nonlinear = varying == [True, term.operator == "*"] and term.operator in ("*", "^")
    if nonlinear and _is_polynomial(term):
        yield term
    elif not is_binder(term):
        yield from (atom for arg in term.operands for atom in _atoms(arg))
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


def _cycle(term: PrintedTerm, modulus: int) -> str:
    base, kind = term.operands[0], term.type
    residues, start = _orbit(value(base, {}), modulus)
    period = len(residues) - start
    raised = f"{base.argument if kind == 'Nat' else f'({base.text} : Int)'} ^ e"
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
        f"have := cycle {term.operands[1].argument}"
    )


def _unknowns(term: PrintedTerm) -> Iterator[PrintedTerm]:
    """The variables of a polynomial, each with its cast if it has one."""
    if term.name or (term.operator == "↑" and term.symbols):
        yield term
    else:
        yield from (unknown for arg in term.operands for unknown in _unknowns(arg))


def _possible(problem: Problem, unknown: PrintedTerm, modulus: int) -> list[int]:
    """The residues of a variable that the congruences among the hypotheses allow."""
    if modulus > 10 * MAX_ROWS:
        raise NoValueError
    [name] = unknown.symbols
    congruences = [
        fact
        for fact in problem.facts.values()
        if fact.symbols == {name} and is_computable(fact) and not any(_atoms(fact))
        if fact.operator == "∣" or (fact.operator == "=" and fact.operands[0].operator == "%")
    ]
    numbers = range(modulus * MAX_ROWS if congruences else modulus)
    problem.evaluating(congruences, len(numbers))
    return sorted({n % modulus for n in numbers if all(value(f, {name: n}) for f in congruences)})


def _table(problem: Problem, atoms: Sequence[PrintedTerm], keys: set[str], modulus: int) -> str:
    """Prove which combinations of residues the atoms and their variables in `keys` can have."""
    unknowns = {min(t.symbols): t for atom in atoms for t in _unknowns(atom)}
    choices = {name: _possible(problem, term, modulus) for name, term in unknowns.items()}
    if not 0 < math.prod(map(len, choices.values())) <= MAX_ROWS:
        raise NoValueError
    columns = [*(term for name, term in unknowns.items() if name in keys), *atoms]
    rows = {
        tuple(value(column, dict(zip(choices, point, strict=True))) % modulus for column in columns)
        for point in product(*choices.values())
    }
    table = " ∨ ".join(
        " ∧ ".join(f"{c.within(70)} % {modulus} = {r}" for c, r in zip(columns, row, strict=True))
        for row in sorted(rows)
    )
    lines, splits = [f"have : {table} := by"], []
    for name, residues in choices.items():
        cases = " ∨ ".join(f"{unknowns[name].text} % {modulus} = {residue}" for residue in residues)
        lines.append(f"  have r{name} : {cases} := by omega")
        splits += [_split(f"r{name}", len(residues))]
    used = (_RULES[t.type].get(t.operator, ()) for atom in atoms for t in atom.walk() if t.symbols)
    rules = sorted({rule for group in used for rule in group})
    rules += (f"r{name}" for name in choices)
    return "\n".join([*lines, f"  {''.join(splits)}simp [{', '.join(rules)}]"])


def _linear_variables(term: PrintedTerm, atoms: Sequence[PrintedTerm]) -> Iterator[str]:
    if all(term.text != atom.text for atom in atoms) or _is_exponential(term):
        yield from [term.name] * bool(term.name)
        yield from (found for arg in term.operands for found in _linear_variables(arg, atoms))


def _argument(problem: Problem, statements: Sequence[PrintedTerm], modulus: int) -> str:
    atoms = list({atom.text: atom for term in statements for atom in _atoms(term)}.values())
    keys = {name for term in statements for name in _linear_variables(term, atoms)}
    groups: dict[frozenset[str], list[PrintedTerm]] = {}
    for atom in atoms:
        if not _is_exponential(atom):
            groups.setdefault(atom.symbols, []).append(atom)
    keys |= {name for name in problem.variables if sum(name in group for group in groups) > 1}
    lines = [_table(problem, group, keys, modulus) for group in groups.values()]
    lines += [_cycle(atom, modulus) for atom in atoms if _is_exponential(atom)]
    if not lines:
        raise NoValueError
    return "\n".join(lines)


def _obstruction(problem: Problem, equation: PrintedTerm) -> int | None:
    """The least modulus in which a polynomial equation has no solution."""
    if equation.operator not in ("=", "≠") or not all(map(_is_polynomial, equation.operands)):
        return None
    names = sorted(equation.symbols)
    for modulus in range(2, MAX_MODULUS + 1):
        if modulus ** len(names) > 2000:
            break
        points = product(range(modulus), repeat=len(names))
        problem.evaluating([equation], modulus)
        known = (dict(zip(names, point, strict=True)) for point in points)
        if all(
            (value(equation.operands[0], k) - value(equation.operands[1], k)) % modulus
            for k in known
        ):
            return modulus
    return None


def by_residues(problem: Problem) -> Iterator[str]:
    statements = [*problem.facts.values(), problem.target]
    if not any(any(_atoms(statement)) for statement in statements):
        return
    named = [
        abs(constant(term.operands[term.operator == "%"]) or 0)
        for term in problem.subterms()
        if term.operator in ("%", "∣") and any(_atoms(term))
    ]
    equations = (term for term in statements if (term is problem.target) == (term.operator == "≠"))
    moduli = [*named[:2], math.lcm(*named), *(_obstruction(problem, term) for term in equations)]
    for modulus in dict.fromkeys(moduli):
        if modulus and modulus > 1:
            try:
                tables = _argument(problem, statements, modulus)
            except NoValueError:
                continue
            yield from (f"{tables}\n{closer}" for closer in ("omega", "grind"))
