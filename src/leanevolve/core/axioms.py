"""Which axioms a proof may rest on."""

import operator
import re
from collections.abc import Collection

from pydantic import Field

from leanevolve.core.validation import Strict

# Each use of these tactics declares an axiom of its own, that some compiled code returned `true`.
_NATIVE = re.compile(r".+\._native\.(bv_decide|native_decide|decide)\.ax[\d_]*")
# Before Lean 4.29 they shared these.
_COMPILER = ("Lean.ofReduceBool", "Lean.trustCompiler")
# How the advice in a reason begins.
ALLOWING = "to allow that, "


class NativeTactics(Strict):
    """The tactics that trust Lean's compiler. Left out of a dump while they are off."""

    allow_bv_decide: bool = Field(default=False, exclude_if=operator.not_)
    allow_native_decide: bool = Field(default=False, exclude_if=operator.not_)

    def with_native(self, axioms: Collection[str]) -> tuple[str, ...]:
        """A policy: these axioms, and an entry for each tactic that is allowed."""
        tactics = {"bv_decide": self.allow_bv_decide, "native_decide": self.allow_native_decide}
        return (*axioms, *(f"by {tactic}" for tactic, allowed in tactics.items() if allowed))


def native_tactic(axiom: str) -> str:
    """The tactic that made this axiom, if one did. `decide +native` is `native_decide`."""
    found = _NATIVE.fullmatch(axiom)
    if found and found[1] == "bv_decide":
        return "bv_decide"
    return "native_decide" if found or axiom in _COMPILER else ""


def outside(axioms: Collection[str], named: Collection[str], policy: Collection[str]) -> set[str]:
    """The axioms that are neither `named` nor made by a tactic that the policy allows."""
    return {a for a in axioms if a not in named and f"by {native_tactic(a)}" not in policy}


def by_source(axioms: Collection[str]) -> tuple[list[str], list[str]]:
    """The tactics that made some of them, and the others."""
    tactics = sorted(set(map(native_tactic, axioms)) - {""})
    return tactics, [axiom for axiom in axioms if not native_tactic(axiom)]


def how_to_allow(axioms: Collection[str]) -> str:
    tactics, named = by_source(axioms)
    edits = [f"set `allow_{tactic} = true`" for tactic in tactics]
    if named:
        edits.append(f"add {', '.join(f'"{axiom}"' for axiom in named)} to `allowed_axioms`")
    return f"{ALLOWING}{' and '.join(edits)} under [kernel] in leanevolve.toml"
