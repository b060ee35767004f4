"""Finite sums, products, factorials and recurrences: by induction, and by their last term."""

from collections.abc import Iterator

from leanevolve.prover.laws import is_call
from leanevolve.prover.printed_term import PrintedTerm
from leanevolve.prover.rules.context import (
    BIG,
    DECISIVE,
    hypotheses,
    in_sight,
    is_numeric,
    laws,
    new_names,
    places,
)
from leanevolve.prover.rules.rule import Option, Rule, Site

_LAST = {
    "Finset.range": "range_succ",
    "Finset.Icc": "Icc_succ_top",
    "Finset.Ico": "Ico_succ_top",
    "Finset.Ioc": "Ioc_succ_top",
}


def _interval(term: PrintedTerm) -> PrintedTerm | None:
    """What a sum or a product ranges over, if it has a last term."""
    is_ranged = term.head in BIG and term.operands and term.operands[0].head in _LAST
    return term.operands[0] if is_ranged else None


def _extent(term: PrintedTerm) -> PrintedTerm | None:
    """The number by which the term is defined recursively."""
    if interval := _interval(term):
        return interval.operands[-1]
    is_counted = term.head == "Nat.factorial" or term.operator == "^"
    return term.operands[-1] if is_counted and term.operands else None


def _before(extent: PrintedTerm | None) -> PrintedTerm | None:
    is_next = extent and extent.operator == "+" and extent.operands[1].numeral == 1
    return extent.operands[0] if extent and is_next else None


def _is_triangular(term: PrintedTerm) -> bool:
    """Whether it is the sum of its own indices, whose closed form the library knows."""
    summand = term.operands[-1]
    is_index = summand.head == "fun" and len({part.text for part in summand.operands}) == 1
    return is_index and (term.head, term.type) == ("Finset.sum", "Nat")


def _order(site: Site) -> int:
    """How far ahead the recurrences among the hypotheses look."""
    arguments = (part for law in laws(site) for call in law.calls for part in call.children)
    sums = (term for term in arguments if term.operator == "+" and term.type == "Nat")
    return max((int(term.operands[1].numeral or 0) for term in sums), default=0)


def _inductions(site: Site) -> Iterator[Option]:
    order, counted = _order(site), set[str]()
    governed = {call.name for law in laws(site) for call in law.calls}
    for term in site.statements[-1].walk():
        extent = term.children[0] if is_call(term) and term.name in governed else _extent(term)
        counted |= extent.variables if extent else set()
    ih = next(new_names(site, "ih"))
    weight = 1 if {*BIG} & {*site.view.target.constants} else 1 / 4
    for n in [v.name for v in site.view.variables if v.text == "Nat" and v.name in counted][:2]:
        bounds = [
            name
            for name, term in hypotheses(site).items()
            if term.operator in ("≤", "<") and term.operands[1].text == n
            if not term.operands[0].children
        ]
        start, cases = n, ["zero", f"succ {n} {ih}"]
        if bounds:
            start = f"{n}, {bounds[0]} using Nat.le_induction"
            cases = ["base", f"succ {n} {bounds[0]} {ih}"]
        elif order == 2:
            start, cases = (
                f"{n} using Nat.twoStepInduction",
                ["zero", "one", f"more {n} {ih} {ih}'"],
            )
        lines = [f"induction {start} with", *(f"| {case} =>\n  sorry" for case in cases)]
        yield Option("\n".join(lines), weight=weight)


def _last_terms(site: Site) -> Iterator[str]:
    target, rewrites, lines = site.statements[-1], list[str](), list[str]()
    terms = {term.text: term for term in target.walk() if _before(_extent(term))}
    for term in terms.values():
        if not (last := _before(_extent(term))):
            continue
        if interval := _interval(term):
            lemma = f"{term.head}_{_LAST[interval.head]}"
            top = interval.operands[-1] if interval.head == "Finset.Icc" else last
            is_ordered = f"(by omega : {interval.operands[0].text} ≤ {top.text})"
            is_range = interval.head == "Finset.range"
            rewrites.append(f"{lemma} {f'_ {last.argument}' if is_range else is_ordered}")
            if is_range and len(terms) > 1 and _is_triangular(term):
                lines.append(f"have := Finset.sum_range_id_mul_two {last.argument}")
        elif term.head == "Nat.factorial":
            rewrites.append(f"Nat.factorial_succ {last.argument}")
    if rewrites:
        values = [
            name
            for name, term in hypotheses(site).items()
            if term.operator == "=" and term.operands[0].head in BIG
        ]
        lines.append(f"rw [{', '.join([*rewrites, *values[-1:]])}]")
    powers = (term.operands[1] for term in in_sight(site) if term.operator == "^")
    if target.operator != "=" and any(exponent.operator == "+" for exponent in powers):
        lines.append(f"simp only [pow_add, pow_one]{places(site, 'HPow.hPow')}")
    if lines:
        yield "\n".join(lines + ["push_cast"] * site.mentions("Nat.cast"))


def _written_out(site: Site) -> Iterator[str]:
    lemmas = {
        f"{term.head}_{_LAST[interval.head]}": None
        for term in in_sight(site)
        if (interval := _interval(term)) and not interval.variables
    }
    at = places(site, *BIG)
    if lemmas and all(lemma.endswith("range_succ") for lemma in lemmas):
        both = (f"{lemma}, {lemma.removesuffix('succ')}zero" for lemma in lemmas)
        yield f"simp only [{', '.join(both)}]{at}" + f"\npush_cast{at}" * site.mentions("Nat.cast")
    elif lemmas:
        yield f"norm_num [{', '.join(lemmas)}]{at}"


def _may_recur(site: Site) -> bool:
    has_function = any(entry.head == "→" for entry in site.view.variables)
    is_counted = has_function or site.mentions(*BIG, "Nat.factorial", "HPow.hPow")
    return site.has("linarith") and is_counted and site.mentions("Nat")


RULES = (
    Rule(
        "induction on a bound",
        _inductions,
        lambda s: _may_recur(s) and is_numeric(s) and not s.count("induction"),
        share=DECISIVE,
        mark="induction",
    ),
    Rule(
        "last term",
        _last_terms,
        lambda s: _may_recur(s) and s.node.marks[-1:] == ("induction",),
        share=DECISIVE,
        mark="last",
    ),
    Rule(
        "every term",
        _written_out,
        lambda s: s.has("norm_num") and s.mentions(*BIG),
        wait=0.05,
        share=DECISIVE,
        heartbeats=3000,
    ),
)
