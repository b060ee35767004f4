"""Mathlib's tactics for numbers, each on the goals that it is made for."""

from collections.abc import Callable, Iterator

from leanevolve.prover.arithmetic.evaluation import INTEGERS
from leanevolve.prover.invariants.loop_description import ORDER
from leanevolve.prover.printed_term import PrintedTerm, words
from leanevolve.prover.rules.closing import by_depth, is_whole
from leanevolve.prover.rules.context import (
    ARITHMETIC,
    BIG,
    COMPARISONS,
    facts,
    in_sight,
    is_mathematics,
    is_numeric,
    laws,
    new_names,
    opened,
    places,
    symbol,
)
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.valuation import may_be_identity

_CASTS = ("Nat.cast", "Int.cast", "Rat.cast")
_PROPERTIES = (
    *("Continuous", "ContinuousAt", "ContinuousOn", "Measurable", "AEMeasurable", "ContDiff"),
    *("Differentiable", "DifferentiableAt", "DifferentiableOn"),
)
_COMPUTED = {*BIG, "Finset", "Finset.card", "Nat.Prime", "Nat.factorial", "Nat.choose"}
_MOST_CASES = 30
# What is known of a function's values, as proofs that take its argument.
_KNOWN = {
    "Nat.factorial": ["Nat.factorial_pos {}"],
    "Complex.I": ["Complex.I_sq"],
    "Real.pi": ["Real.pi_pos"],
    "Real.exp": ["Real.exp_pos {}", "Real.add_one_le_exp {}"],
    "Real.sin": ["Real.sin_sq_add_cos_sq {}", "Real.sin_le_one {}", "Real.neg_one_le_sin {}"],
    "Real.cos": ["Real.sin_sq_add_cos_sq {}", "Real.cos_le_one {}", "Real.neg_one_le_cos {}"],
    "Real.log": ["Real.log_le_sub_one_of_pos (x := {}) (by positivity)"],
    "Int.floor": ["Int.floor_le {}", "Int.lt_floor_add_one {}"],
    "Int.ceil": ["Int.le_ceil {}", "Int.ceil_lt_add_one {}"],
}
_EUCLID = {"*": "dvd_mul.1", "^": "dvd_of_dvd_pow"}
# Equations that take a function through arithmetic.
_EXPANSIONS = {
    "Real.exp": ["Real.exp_add", "Real.exp_sub", "Real.exp_neg"],
    "Real.log": ["Real.log_mul", "Real.log_div", "Real.log_pow", "Real.log_inv"],
    "Real.logb": ["Real.logb"],
    "Complex": ["Complex.ext_iff", "Complex.normSq_apply", "pow_succ"],
}


def _needs(tactic: str, *heads: str) -> Callable[[Site], bool]:
    def when(site: Site) -> bool:
        is_aimed = not heads or (site.head in heads and not _awaits_induction(site))
        return site.has(tactic) and is_aimed and is_numeric(site)

    return when


def _awaits_induction(site: Site) -> bool:
    """Whether the target has a sum that no hypothesis speaks of, or one with a term too many."""
    is_stated = any({*BIG} & {*entry.constants} for entry in site.view.hypotheses)
    is_new = site.node.marks[-1:] == ("induction",) or not is_stated
    return bool({*BIG} & {*site.view.target.constants}) and is_new


def _sides(site: Site) -> list[PrintedTerm]:
    target = site.statements[-1]
    return target.operands if target.operator in COMPARISONS else []


def _compared(site: Site) -> set[str]:
    """The types in which the target and the hypotheses compare."""
    terms = (site.statements[-1], *facts(site).values())
    bare = (term.operands[0] if term.operator == "¬" else term for term in terms)
    return {t.operands[0].type for t in bare if t.operator in COMPARISONS and t.operands}


def _has_product(site: Site) -> bool:
    return any(
        (term.operator == "*" and all(operand.variables for operand in term.operands))
        or (term.operator == "^" and term.variables)
        for term in in_sight(site)
    )


def _divides(term: PrintedTerm) -> bool:
    """Whether it has a quotient in a field, by something that varies."""
    return any(
        part.operator in ("/", "⁻¹") and part.type not in INTEGERS and part.operands[-1].variables
        for part in term.walk()
        if part.operands
    )


def _linear(site: Site) -> Iterator[str]:
    # `omega` has had those over the integers.
    if _compared(site) - {*INTEGERS}:
        yield "linarith"


def _nonlinear(site: Site) -> Iterator[str]:
    if _compared(site) and _has_product(site):
        yield "nlinarith"


def _signed(site: Site) -> Iterator[str]:
    if any(side.numeral == 0 for side in _sides(site)):
        yield f"{opened(site)}positivity"


def _identity(site: Site) -> Iterator[str]:
    if not may_be_identity(site.statements[-1]):
        return
    if _divides(site.statements[-1]):
        yield f"{opened(site)}field_simp\nring"
        yield f"{opened(site)}field_simp"
    elif any(side.head in ARITHMETIC for side in _sides(site)):
        yield "ring"


def _expanded(site: Site) -> Iterator[str]:
    """`omega` takes monomials for atoms, once products are multiplied out."""
    if site.mentions("HSub.hSub", "HDiv.hDiv", "HMod.hMod", "Dvd.dvd") and _has_product(site):
        yield "ring_nf at *\nomega"


def _cleared(site: Site) -> Iterator[str]:
    if _divides(site.statements[-1]):
        yield f"{opened(site)}field_simp"


def _congruent(site: Site) -> Iterator[str]:
    if len({side.head for side in _sides(site)} - {""}) == 1 and all(
        side.children for side in _sides(site)
    ):
        yield f"{opened(site)}gcongr"


def _bounded(site: Site) -> Iterator[str]:
    if _has_product(site) or _divides(site.statements[-1]):
        yield f"{opened(site)}bound"


def _estimated(site: Site) -> Iterator[str]:
    """The end of an argument with `ε` and `δ`: bounds on both sides, in place of distances."""
    if (sides := _sides(site)) and sides[0].head == "abs":
        lemmas = ["abs_lt", "abs_le", *["lt_min_iff", "le_min_iff"] * site.mentions("Min.min")]
        start = f"simp only [{', '.join(lemmas)}] at *"
        if _has_product(site):
            yield f"{start}\nconstructor <;> nlinarith"
        if laws(site):
            yield f"{start}\n{site.tactics.grind()}"


def _lifted(site: Site) -> Iterator[str]:
    """A claim about integers, in the field that the hypotheses cast them into."""
    target, sides = site.statements[-1], _sides(site)
    if sides and sides[0].type in INTEGERS:
        for field in sorted(_compared(site) - {*INTEGERS})[:1]:
            claim = f"({sides[0].text} : {symbol(field)}) {target.operator} {sides[1].text}"
            yield f"suffices {claim} by exact_mod_cast this"


def _of_primes(site: Site) -> Iterator[str]:
    known = facts(site).items()
    for is_prime, prime in ((p, t.operands[0]) for p, t in known if t.head == "Nat.Prime"):
        yield from (f"{is_prime}.two_le", f"{is_prime}.eq_two_or_odd")
        for proof, (divisor, multiple) in ((p, t.operands) for p, t in known if t.operator == "∣"):
            if multiple.text == prime.text:
                yield f"{is_prime}.eq_one_or_self_of_dvd _ {proof}"
            elif divisor.text == prime.text and multiple.operator in _EUCLID:
                yield f"{is_prime}.{_EUCLID[multiple.operator]} {proof}"


def _known(site: Site) -> Iterator[str]:
    """Hand the arithmetic what it does not know about the functions in sight."""
    proofs = list(_of_primes(site))
    for term in in_sight(site):
        for lemma in _KNOWN.get(term.head, ()):
            if len(term.operands) == lemma.count("{}") and (term.variables or term.type != "Nat"):
                proofs.append(lemma.format(*(operand.argument for operand in term.operands)))
    if proofs:
        yield "\n".join(f"have := {proof}" for proof in list(dict.fromkeys(proofs))[:8])


def _by_laws(site: Site) -> Iterator[str]:
    for constant, lemmas in _EXPANSIONS.items():
        if site.mentions(constant):
            discharger = " (disch := positivity)" * (constant == "Real.log")
            yield f"simp{discharger} [{', '.join(lemmas)}]{places(site, constant)}"


def _range_of(name: str, kind: str, comparisons: list[PrintedTerm]) -> int | None:
    """About how many values the comparisons with numbers leave to a variable."""
    ends: tuple[list[int], list[int]] = ([0] * (kind == "Nat"), [])
    for term in comparisons:
        for place, other in enumerate(term.operands):
            sign, size = (-1, other.operands[0]) if other.operator == "neg" else (1, other)
            if term.operands[1 - place].text == name and size.numeral is not None:
                ends[place].append(sign * int(size.numeral))
    return min(ends[1]) - max(ends[0]) if all(ends) else None


def _intervals(site: Site) -> Iterator[Option]:
    target, known = site.statements[-1], [t for t in facts(site).values() if t.operator in "≤<"]
    known = [term for term in known if len(term.operands) == 2]
    ways = {opened(site): known}
    if target.operator in ("≤", "<"):
        denial = PrintedTerm.infix(target.operands[1], "≤", target.operands[0])
        ways[f"{opened(site)}by_contra! {next(new_names(site, 'hlt'))}\n"] = [*known, denial]
    for start, comparisons in ways.items():
        integers = (v for v in site.view.variables if v.text in INTEGERS)
        sizes = ((_range_of(v.name, v.text, comparisons), v.name) for v in integers)
        if small := [(size, name) for size, name in sizes if size and size <= _MOST_CASES]:
            split = f"{start}interval_cases {min(small)[1]}"
            yield Option(f"{split} <;> simp_all +decide", weight=0)
            yield Option(f"{split} <;> norm_num at *")
            return


def _is_closed(site: Site) -> bool:
    return words(site.view.target.text).isdisjoint(entry.name for entry in site.view.locals)


def _may_compute(site: Site) -> bool:
    return _is_closed(site) and not _COMPUTED.isdisjoint(site.view.target.constants)


_RELATIONS = (*ORDER, "Eq", "False")
RULES = (
    Rule("computation", lambda _: ["decide", "decide +kernel"], _may_compute),
    Rule("fun_prop", "fun_prop", lambda s: s.has("fun_prop") and s.head in _PROPERTIES),
    Rule("ring", _identity, _needs("ring", "Eq")),
    Rule("positivity", _signed, lambda s: _needs("positivity")(s) and s.head in (*ORDER, "Ne")),
    Rule("linarith", _linear, _needs("linarith", *_RELATIONS)),
    Rule(
        "norm_num",
        "norm_num",
        lambda s: (
            _needs("norm_num")(s)
            and "OfNat.ofNat" in s.view.target.constants
            and s.head != "Exists"
        ),
        lambda s: 0 if _is_closed(s) else 0.8,
    ),
    Rule(
        "estimate",
        _estimated,
        lambda s: _needs("nlinarith", *ORDER)(s) and "abs" in s.view.target.constants,
        heartbeats=3500,
    ),
    Rule("nlinarith", _nonlinear, _needs("nlinarith", *_RELATIONS), 0.05),
    Rule(
        "known values",
        _known,
        lambda s: s.mentions("Nat.Prime", *_KNOWN) and is_mathematics(s) and not s.count("known"),
        wait=0.05,
        share=3,
        mark="known",
    ),
    Rule(
        "cast up",
        _lifted,
        lambda s: _needs("linarith", *_RELATIONS)(s) and s.mentions(*_CASTS),
        share=4,
    ),
    Rule(
        "cast down",
        "norm_cast at *",
        lambda s: _needs("norm_num")(s) and s.mentions(*_CASTS) and not s.count("cast"),
        wait=0.3,
        share=1,
        mark="cast",
    ),
    Rule("gcongr", _congruent, lambda s: _needs("gcongr")(s) and s.head in ORDER, 0.15, share=1.5),
    Rule("bound", _bounded, _needs("bound", *ORDER), 0.3),
    Rule(
        "ring_nf and omega",
        _expanded,
        lambda s: _needs("ring_nf", *_RELATIONS, "Dvd.dvd")(s) and not s.mentions("Real"),
        wait=0.05,
    ),
    Rule("field_simp", _cleared, _needs("field_simp", *ORDER, "Eq"), 0.3, share=1.5),
    Rule(
        "laws of functions",
        _by_laws,
        lambda s: s.mentions(*_EXPANSIONS) and not s.count("expanded"),
        wait=0.1,
        share=2,
        mark="expanded",
    ),
    Rule(
        "interval_cases",
        _intervals,
        lambda s: _needs("interval_cases")(s) and s.mentions(*ORDER) and s.mentions(*INTEGERS),
        wait=0.2,
        share=2,
        heartbeats=3000,
    ),
    Rule(
        "tauto",
        "tauto",
        lambda s: s.has("tauto") and is_mathematics(s) and not is_numeric(s) and is_whole(s),
        lambda s: by_depth(s) + 0.5,
    ),
    Rule(
        "aesop",
        "aesop",
        lambda s: s.has("aesop") and is_whole(s),
        lambda s: by_depth(s) + (0.8 if is_numeric(s) else 0),
    ),
)
