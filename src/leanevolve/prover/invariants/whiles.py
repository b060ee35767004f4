"""A `while` loop: its states, and the proof by an invariant and a measure that falls."""

from collections.abc import Iterator

from leanevolve.prover.goal_info import Call, GoalInfo
from leanevolve.prover.invariants.counters import find_counter
from leanevolve.prover.invariants.folds import Obligations, loop_of
from leanevolve.prover.invariants.loop_description import (
    FOR_IN,
    NUMBERS,
    ORDER,
    TRACED_TURNS,
    Script,
    guarded,
    on_tuple,
    size_of,
    typed,
)
from leanevolve.prover.printed_term import enclosed, fresh, words


class While:
    def __init__(self, call: Call, view: GoalInfo) -> None:
        self._call, self.loop = call, loop_of(call, view)
        [self._state], [self._first] = call.variables, call.initial
        find_counter(self.loop)
        if self.loop.whole:
            self.loop.seen = f"({self.loop.whole}.take {self.loop.counter})"
        # Lean can say nothing of a loop that does not end. This is chosen from `measures`.
        self.measure = ""

    def measures(self) -> Iterator[str]:
        """Numbers that may fall with each turn: the distances that the conditions keep positive."""
        conditions = (condition for turn in self.loop.turns for condition in turn.conditions)
        for test in (part for condition in conditions for part in condition.walk()):
            if test.head in (*ORDER, "Ne", "Eq", "bne") and len(test.operands) == 2:
                for low, high in (test.operands, test.operands[::-1]):
                    gap = f"{high.within(65)}{' + 1' * (test.operator == '≤')} - {low.within(66)}"
                    gap = gap.removesuffix(" - 0")
                    if low.type in NUMBERS and self._state.text in words(gap):
                        yield gap if low.type == "Nat" else f"{enclosed(gap)}.toNat"
        for variable, _ in self.loop.state:
            x = variable.text
            yield from [x] if variable.type == "Nat" else filter(None, [size_of(x, variable.type)])
            yield from (f"{limit} - {x}" for limit in self.loop.limits if variable.type == "Nat")

    def _next(self, state: str, going: str, stopped: str) -> str:
        turn = f"Id.run (({self._call.text('folder')}) () {state})"
        return f"(match {turn} with | ForInStep.yield t_ => {going} | _ => {stopped})"

    def falls(self, measure: str) -> str:
        """The claim that the next turn, if there is one, lowers the measure."""
        size = f"(fun {self._state.text} : {self._state.type} => {measure})"
        return self._next(self._state.text, f"decide ({size} t_ < {measure})", "true") + " = true"

    @property
    def states(self) -> str:
        later = self._next("s_", "rest_ t_", "[]")
        step = f"fun rest_ (s_ : {self._state.type}) => (s_, ()) :: {later}"
        first = typed(self._first.text, self._state.type)
        return f"Nat.repeat ({step}) {TRACED_TURNS} (fun _ => []) {enclosed(first)}"

    def predicate(self, claim: str) -> str:
        return on_tuple([(self._state.text, self._state.type)], claim, self.loop.taken)

    def script(self, invariants: list[str]) -> Script:
        loop, state, name = self.loop, self._state.text, fresh("while_rule", self.loop.taken)
        script = Script(_RULE.format(name=name, β=enclosed(self._state.type)).splitlines(), [])
        conjunction = " ∧\n      ".join(map(guarded, invariants))
        invariant = f"(fun {state} => {conjunction})" if invariants else "(fun _ => True)"
        arguments = f"{invariant}\n    (fun {state} => {self.measure}) ?_ ?_ ?_"
        script.apply(name, loop, FOR_IN.format("Lean.Loop.mk"), arguments)
        parts = Obligations(self._call, loop, invariants)
        script.block(parts.split(), parts.subjects)
        parts.add_turns(script, f"rintro {parts.state} {parts.assumed}", "", [""])
        return script


_RULE = """\
have {name} {{f : Unit → {β} → Id (ForInStep {β})}} {{b : {β}}}
    (post inv : {β} → Prop) (size : {β} → Nat) (start : inv b)
    (exit : ∀ s, inv s → ∀ t, (f () s).run = .done t → post t)
    (step : ∀ s, inv s → ∀ t, (f () s).run = .yield t → size t < size s ∧ inv t) :
    ∀ s, (forIn Lean.Loop.mk b f).run = s → post s := by
  rintro _ rfl
  induction b using (measure size).wf.induction with | _ b ih
  change post (Lean.Loop.forIn _ b f).run
  rw [Lean.Loop.forIn_eq_of_monadTail, Id.run_bind]
  cases h : (f () b).run with
  | done t => exact exit b start t h
  | yield t => exact (step b start t h).elim (ih t)"""
