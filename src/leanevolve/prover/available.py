"""Which tactics exist at a goal, for the prover and for prompts. Imports and releases differ."""

from dataclasses import dataclass

from leanevolve.core.axioms import NativeTactics
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench

# Those that take no argument and are meant to close a goal.
CLOSING_TACTICS = ("norm_num", "ring", "linarith", "nlinarith", "positivity", "tauto", "aesop")
# Each is a call that parses if the tactic exists.
MATHLIB_TACTICS = (
    *CLOSING_TACTICS,
    *("ring_nf", "field_simp", "gcongr", "bound", "linear_combination h", "fun_prop", "order"),
    *("group", "abel", "noncomm_ring", "use 0", "by_contra h", "push Not", "split_ifs"),
    "interval_cases n",
)
_FROM_LEAN = ("grind", "fun_induction f x")
# Without its import, `bv_decide` still parses, and fails when it runs.
_BV_DECIDE = "have := @Std.Tactic.BVDecide.Reflect.verifyBVExpr"
_SECONDS = 30


@dataclass(frozen=True)
class Available:
    # Those that Mathlib, Batteries and Aesop provide.
    imported: list[str]
    # Whether the imports lack some that were asked about, and whether `ℕ` means `Nat`.
    incomplete: bool
    number_signs: bool
    # Those that only some releases of Lean have.
    recent: list[str]
    # `bv_decide` and `native_decide`, where they exist and the settings allow them.
    compiled: list[str]
    # Those of the two that the settings do not allow.
    refused: list[str]


def available_tactics(workbench: Workbench, goal: Goal, settings: NativeTactics) -> Available:
    calls = (*MATHLIB_TACTICS, *_FROM_LEAN)
    probes = {call.split()[0]: f"first | skip | {call}" for call in calls}
    allowed = {"bv_decide": settings.allow_bv_decide, "native_decide": settings.allow_native_decide}
    probes |= {"bv_decide": _BV_DECIDE, "native_decide": "skip", "ℕ": "have : ℕ = Nat := rfl"}
    proposals = [Proposal(proof=probe) for probe in probes.values()]
    tried = workbench.try_each(goal, proposals, _SECONDS, stop=False)
    found = [name for name, attempt in zip(probes, tried, strict=False) if not attempt.failure]
    recent = [call.split()[0] for call in _FROM_LEAN]
    imported = [name for name in found if name not in (*recent, *allowed, "ℕ")]
    return Available(
        imported=imported,
        incomplete=len(imported) < len(MATHLIB_TACTICS),
        number_signs="ℕ" in found,
        recent=[name for name in found if name in recent],
        compiled=[name for name in found if allowed.get(name)],
        refused=[name for name in allowed if not allowed[name]],
    )
