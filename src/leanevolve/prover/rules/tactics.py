"""Calls of `simp` and `grind`, with the hints that suit a goal."""

import re
from collections.abc import Iterable

from leanevolve.prover.goal_info import GoalInfo, Inspector

# Library lemmas that `simp` and `grind` do not use by default, keyed by a constant they apply to.
# They turn tests into propositions, and loops of every kind into folds over a list.
_FOR_SIMP = {
    "List.isPerm": ["List.isPerm_iff"],
    "Array.foldl": ["↓ ← Array.foldl_toList"],
    "ForIn.forIn": ["← apply_ite", "↓ ← Array.forIn_toList", "↓ ← Array.foldl_toList"],
    "GetElem?.getElem!": ["-List.getElem!_eq_getElem?_getD"],
    "List.range'": ["List.mem_range'_1"],
    "List.zipIdx": ["List.mem_zipIdx_iff_getElem?"],
    "List.Pairwise": ["List.pairwise_append"],
    "List.take": ["List.take_of_length_le"],
    "Array.any": ["Array.any_iff_exists"],
    "Array.all": ["Array.all_iff_forall"],
    **{f"List.{end}?": [f"List.{end}?_eq_some_iff", "Option.getD"] for end in ("max", "min")},
    **{
        f"{space}.{search}": [f"{space}.{search}_eq_some_iff_getElem"]
        for space in ("List", "Array")
        for search in ("find?", "findIdx?")
    },
    "Array.empty": ["Array.empty"],
    "String.length": ["← String.length_toList"],
    "String.mk": ["show String.mk = String.ofList from rfl"],
    "String.data": ["show String.data = String.toList from rfl"],
}
_FOR_GRIND = {
    "List.isPerm": ["List.isPerm_iff"],
    "List.mergeSort": ["List.mergeSort_perm"],
    "List.take": ["List.take_succ_eq_append_getElem", "List.take_of_length_le"],
}
_BY_INDEX = {"List.Pairwise": "List.pairwise_iff_getElem", "List.drop": "List.drop_eq_getElem_cons"}
# Reporting why it failed can cost `grind` more than the failure did.
QUIET = " -verbose"


class Tactics:
    def __init__(self, inspector: Inspector, view: GoalInfo) -> None:
        self._inspector, self._view = inspector, view
        own = [definition for definition in view.definitions if definition.own]
        # The user's definitions: the non-recursive ones, and those whose equations can be hints.
        self.plain = [d.name for d in own if not d.recursive]
        self.equations = [d.name for d in own if not d.recursive or d.by_cases]
        self.irreducible = [d.name for d in own if not d.reducible]
        # In a derivation's indices, a function such as an update of the state is best left folded.
        eager = [d for d in own if d.is_proposition or not view.predicates]
        self._eager = [d.name for d in eager if not d.recursive]
        direct = [d.name for d in eager if d.direct and not d.recursive]
        # `f.go` does not count as a mention of `f`.
        nested = [d.name for d in own if d.name.rpartition(".")[0] in direct]
        tokens = re.compile("|".join([*map(re.escape, nested), r"[\w'!?]+"]))
        self.places = [
            shape.name or "⊢"
            for shape in (*view.hypotheses, view.target)
            if {name.rpartition(".")[2] for name in direct} & set(tokens.findall(shape.text))
        ]
        # Unfolding can leave a definition behind inside an instance, where it blocks rewriting.
        self.stale = [] if self.places else direct

    @property
    def unfolding(self) -> str:
        """The tactic that unfolds the user's definitions, if the goal names any."""
        at = "" if self.places == ["⊢"] else f" at {' '.join(self.places)}"
        return f"simp only [{', '.join(self._eager)}]{at}" if self.places else ""

    def _call(self, tactic: str, family: str, hints: Iterable[str]) -> str:
        listed = ", ".join(dict.fromkeys([*hints, *self._inspector.erased(family)]))
        return f"{tactic} [{listed}]" if listed else tactic

    def _bridges(self, table: dict[str, list[str]]) -> list[str]:
        return [
            hint for key, hints in table.items() if key in self._view.constants for hint in hints
        ]

    def simp(self, tactic: str = "simp_all", hints: Iterable[str] = ()) -> str:
        return self._call(tactic, "simp", [*hints, *self._bridges(_FOR_SIMP)])

    def simp_all(self, hints: Iterable[str]) -> str:
        """The call that also looks inside the context's `let`s."""
        return self.simp("simp_all +zetaDelta" if self._view.has_let else "simp_all", hints)

    @property
    def costly(self) -> list[str]:
        """Hints that relate lists to their elements by index, and that make many instances."""
        present = self._view.constants if "GetElem?.getElem!" in self._view.constants else ()
        return [hint for key, hint in _BY_INDEX.items() if key in present]

    def grind(self, hints: Iterable[str] = (), options: str = "", is_quick: bool = False) -> str:
        """With `is_quick`, the `costly` hints are left out."""
        hints = [*hints, *(() if is_quick else self.costly), *self._bridges(_FOR_GRIND)]
        if {"Membership.mem", "GetElem?.getElem!"} <= self._view.constants:
            parts = (part for part in ("take", "drop") if f"List.{part}" in self._view.constants)
            hints += [f"List.mem_{part}_iff_getElem" for part in parts]
        return self._call(f"grind{QUIET}{options}", "grind", hints)

    @property
    def grindable(self) -> list[str]:
        return [name for name in self.equations if name in self.irreducible]
