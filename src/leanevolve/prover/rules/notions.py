"""The standard notions of mathematics, reduced to statements about elements."""

from collections.abc import Callable, Iterator

from leanevolve.prover.arithmetic.evaluation import INTEGERS, NoValueError
from leanevolve.prover.printed_term import PrintedTerm, enclosed, fresh, words
from leanevolve.prover.rules.context import (
    DECISIVE,
    facts,
    in_sight,
    is_mathematics,
    is_numeric,
    laws,
    new_names,
    places,
    symbol,
)
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.valuation import Evaluator, elements, spelt

_BY_DEFINITION = (
    *(f"Function.{name}" for name in ("Injective", "Surjective", "Involutive", "LeftInverse")),
    *("Function.Periodic", "Function.Even", "Function.Odd", "Set.InjOn", "Set.MapsTo"),
    *(f"{name}{on}" for name in ("Monotone", "Antitone", "StrictMono") for on in ("", "On")),
    *("StrictAnti", "StrictAntiOn", "Reflexive", "Symmetric", "Transitive", "ExistsUnique"),
    *("Nat.Coprime", "Nat.ModEq", "Int.ModEq", "IsSquare"),
)
_UPPER, _LOWER = ["mem_upperBounds", "Set.mem_setOf_eq"], ["mem_lowerBounds", "Set.mem_setOf_eq"]
_MEANINGS = {
    **{name: [name] for name in _BY_DEFINITION},
    "Function.Bijective": ["Function.Bijective", "Function.Injective", "Function.Surjective"],
    "Function.RightInverse": ["Function.RightInverse", "Function.LeftInverse"],
    "IsGreatest": ["IsGreatest", *_UPPER],
    "IsLeast": ["IsLeast", *_LOWER],
    "IsLUB": ["IsLUB", "IsLeast", *_UPPER, *_LOWER],
    "IsGLB": ["IsGLB", "IsGreatest", *_UPPER, *_LOWER],
    "upperBounds": _UPPER,
    "lowerBounds": _LOWER,
    "BddAbove": ["bddAbove_def"],
    "BddBelow": ["bddBelow_def"],
}
_MULTIPLES = ("Even", "Odd", "Dvd.dvd")
_FEW = 4
_MOST_LISTED = 24


def _unless_concrete(wait: float) -> Callable[[Site], float]:
    """The library's lemmas get the first try at an abstract goal."""
    return lambda site: 0 if is_numeric(site) else wait


def _weighted(site: Site, script: str) -> Option:
    return Option(script, weight=1 if is_numeric(site) else 0.15)


def _unfolded(site: Site) -> Iterator[Option]:
    used = [name for name in _MEANINGS if site.mentions(name)]
    hints = [hint for name in used for hint in _MEANINGS[name]]
    hints += ["Function.comp_apply"] * site.mentions("Function.comp")
    yield _weighted(site, f"simp only [{', '.join(dict.fromkeys(hints))}]{places(site, *used)}")


def _negated(site: Site) -> Iterator[str]:
    if site.statements[-1].operands[0].head in ("∀", "Exists", "→", "And", "Or"):
        yield "push Not"


def _by_members(site: Site) -> Iterator[Option]:
    hints = {
        f"{kind}.{lemma}": None
        for statement in site.statements
        for term in statement.walk()
        if term.operands and (kind := term.operands[0].type.split()[0]) in ("Set", "Finset")
        if (lemma := _membership(kind, term.operator))
    }
    if hints:
        yield _weighted(site, site.tactics.simp("simp_all", hints))


def _membership(kind: str, relation: str) -> str:
    if relation in ("≤", "HasSubset.Subset"):
        return "subset_def" if kind == "Set" else "subset_iff"
    return {"=": "ext_iff", "≠": "ext_iff", "Disjoint": "disjoint_left"}.get(relation, "")


def _listed(site: Site) -> Iterator[str]:
    """Name the elements of a finite set that a hypothesis describes."""
    for law in laws(site):
        if law.conclusion.operator != "↔" or len(law.parameters) != 1:
            continue
        (member, condition), x = law.conclusion.operands, law.parameters[0]
        if member.head != "Membership.mem" or not member.operands[1].type.startswith("Finset"):
            continue
        finset = member.operands[1]
        for shown, lemmas in _descriptions(x, condition) if finset.text == finset.name else ():
            yield (
                f"obtain rfl : {finset.text} = {shown} := by\n  ext {x.text}\n"
                f"  simp only [{law.name}, {lemmas}]\n  sorry"
            )


def _descriptions(x: PrintedTerm, condition: PrintedTerm) -> Iterator[tuple[str, str]]:
    """Terms for the set of all `x` that meet a condition, with the lemmas about their members."""
    try:
        found = elements(Evaluator(), x, condition)
        low, high = int(min(found, default=0)), int(max(found, default=0))
    except NoValueError:
        found, high = [], max(int(term.numeral or 0) for term in condition.walk())
        low = -high * (x.type == "Int")
    if x.type in INTEGERS and len(found) not in range(1, _FEW + 1):
        interval = f"Finset.Icc {enclosed(str(low))} {enclosed(str(high))}"
        if len(found) == high - low + 1:
            yield interval, "Finset.mem_Icc"
        elif condition.variables == {x.text}:
            shown = f"({interval}).filter fun {x.text} : {symbol(x.type)} ↦ {condition.text}"
            yield shown, "Finset.mem_filter, Finset.mem_Icc"
    if 0 < len(found) <= _MOST_LISTED:
        lemmas = "Finset.mem_insert, " * (len(found) > 1) + "Finset.mem_singleton"
        yield f"{{{', '.join(map(spelt, found))}}}", lemmas


def _multiples(site: Site) -> Iterator[str]:
    """Write each multiple as a product, in place of the variable if it is one."""
    names, proofs, lines, gone = new_names(site, "k"), new_names(site, "hk"), [], set[str]()
    for proof, term in facts(site).items():
        if term.head in _MULTIPLES and term.operands and not term.variables & gone:
            number = term.operands[-1]
            is_variable = number.name == number.text and not term.operands[0].children
            gone |= {number.text} if is_variable else set()
            equation = "rfl" if is_variable else next(proofs)
            lines.append(f"obtain ⟨{next(names)}, {equation}⟩ := {proof}")
    if lines:
        yield "\n".join(lines)


def _remainders(site: Site) -> Iterator[str]:
    parities = [term for term in in_sight(site) if term.head in ("Even", "Odd") and term.operands]
    lemmas = {
        f"{term.operands[0].type}.{term.head.lower()}_iff": None
        for term in parities
        if term.operands[0].type in INTEGERS
    }
    if lemmas:
        yield f"simp only [{', '.join(lemmas)}]{places(site, 'Even', 'Odd')}"


def _classes(site: Site) -> list[str]:
    """The variables of the target that may range over a quotient, perhaps under another name."""
    aimed, is_hidden = words(site.view.target.text), bool(site.view.definitions)
    return [
        entry.name
        for entry in site.view.variables
        if entry.name in aimed and not entry.cases
        if entry.head in ("Quot", "Quotient") or (is_hidden and entry.head not in ("", "→", "∀"))
    ]


def _representatives(site: Site) -> Iterator[str]:
    taken = {entry.name for entry in site.view.locals}
    names = [fresh(stem, taken) for stem, _ in zip("abcdef", _classes(site), strict=False)]
    for principle in ("Quotient.ind", "Quot.ind"):
        steps = zip(_classes(site), names, strict=False)
        yield "\n".join(f"induction {q} using {principle} with | _ {a} => ?_" for q, a in steps)


def _has_hypothesis(*heads: str) -> Callable[[Site], bool]:
    return lambda site: any({*heads} & {*entry.constants} for entry in site.view.hypotheses)


RULES = (
    Rule(
        "meaning",
        _unfolded,
        lambda s: s.mentions(*_MEANINGS),
        _unless_concrete(0.15),
        share=DECISIVE,
    ),
    Rule("equivalence", "constructor", lambda s: s.head == "Equivalence", share=6, mark="part"),
    Rule("push Not", _negated, lambda s: s.head == "Not" and s.has("push"), share=10),
    Rule(
        "by members",
        _by_members,
        lambda s: s.mentions("Set", "Finset") and not s.count("members"),
        _unless_concrete(0.15),
        share=10,
        mark="members",
    ),
    Rule(
        "list the members",
        _listed,
        lambda s: s.mentions("Finset") and _has_hypothesis("Iff")(s) and s.mentions("OfNat.ofNat"),
        share=DECISIVE,
    ),
    Rule(
        "multiples",
        _multiples,
        lambda s: _has_hypothesis(*_MULTIPLES)(s) and is_mathematics(s) and not s.count("multiple"),
        wait=0.05,
        share=2,
        mark="multiple",
    ),
    Rule("remainders", _remainders, lambda s: s.mentions("Even", "Odd"), 0.05, share=2),
    Rule("representatives", _representatives, _classes, share=6),
    Rule(
        "same class",
        lambda _: ["apply Quotient.sound", "apply Quot.sound"],
        lambda s: s.head == "Eq" and s.mentions("Quotient.mk", "Quot.mk", "Quotient.mk'"),
        share=4,
    ),
)
