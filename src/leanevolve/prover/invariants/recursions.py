"""A tail-recursive function as a loop: its states, and the proof by functional induction."""

from leanevolve.prover.goal_info import Branch, Call, GoalInfo
from leanevolve.prover.invariants.counters import find_counter
from leanevolve.prover.invariants.loop_description import (
    TRACED_TURNS,
    Loop,
    Script,
    Turn,
    guarded,
    hypothesis_names,
    on_tuple,
)
from leanevolve.prover.printed_term import (
    PrintedTerm,
    argument_of,
    enclosed,
    fresh,
    words,
)


def _statement(binders: str, invariants: list[str], conclusion: str) -> list[str]:
    arrows = [f"    {guarded(i)} →" for i in invariants]
    return [
        f"∀ {binders},",
        *arrows,
        f"    {enclosed(conclusion) if '↔' in conclusion else conclusion} := by",
    ]


class Recursion:
    """A tail-recursive function, with a ghost variable for the elements that it has seen."""

    def __init__(self, call: Call, view: GoalInfo) -> None:
        self._call, post = call, call.post
        self._names = [variable.text for variable in call.variables]
        going = [branch for branch in call.branches if branch.continues]
        taken = view.names | words(post.text) | {n for b in call.branches for n in b.names}
        data = [
            (v, i.text)
            for v, i in zip(call.variables, call.initial, strict=True)
            if v.type != "proof"
        ]
        self.loop = Loop(
            state=data,
            turns=[self._turn(branch) for branch in going],
            results=[b.result for b in call.branches if not b.continues],
            post=post,
            result=call.result,
            context={entry.name for entry in view.locals},
            taken=taken | set(self._names),
            seen=fresh("seen", taken),
        )
        # How `seen` relates to the state, how to compute it, and how each branch extends it.
        self._link, self._value = "", ""
        self._passed: dict[int, str] = {}
        self._consumed = 0
        self._find_counter(going)
        self._find_list(going)

    def _turn(self, branch: Branch) -> Turn:
        less = {
            pattern.children[0].text: f"{name} - 1"
            for name, pattern in zip(self._names, branch.patterns, strict=True)
            if pattern.text.endswith(" + 1")
        }
        updates = zip(self._names, branch.calls[-1], strict=True)
        conditions = [condition.replace(less) for condition in branch.conditions]
        return Turn(conditions, {name: value.replace(less) for name, value in updates})

    def _find_counter(self, going: list[Branch]) -> None:
        find_counter(loop := self.loop)
        if loop.whole:
            self._value = f"{loop.whole}.take {loop.counter}"
            self._link = f"{loop.seen} = {self._value}"
            self._passed = {id(branch): loop.item(loop.counter) for branch in going}

    def _find_list(self, going: list[Branch]) -> None:
        loop = self.loop
        for position, variable in enumerate(self._call.variables):
            cells = [(b.patterns[position], b.calls[-1][position].text) for b in going]
            if all(p.head == "List.cons" and p.children[-1].text == rest for p, rest in cells):
                loop.whole = self._call.initial[position].text
                whole = enclosed(loop.whole)
                self.loop.element_type = argument_of(variable.type, "List") or ""
                self._value = f"{whole}.take ({whole}.length - {variable.text}.length)"
                self._link = f"{whole} = {loop.seen} ++ {variable.text}"
                self._passed = {id(b): b.patterns[position].children[0].text for b in going}
                self._consumed = position
                loop.element = self._passed[id(going[0])]
                loop.state = [entry for entry in loop.state if entry[0] is not variable]
                loop.counter, loop.start, loop.rising = f"{loop.seen}.length", "0", True
                loop.limits = [f"{whole}.length"]
                return

    @property
    def variables(self) -> list[PrintedTerm]:
        return [variable for variable in self._call.variables if variable.type != "proof"]

    @property
    def states(self) -> str:
        firsts = " ".join(first.argument for first in self._call.initial)
        stop = f"(fun {'_ ' * len(self._names)}=> [])"
        return f"Nat.repeat ({self._call.text('tracer')}) {TRACED_TURNS} {stop} {firsts}"

    def predicate(self, claim: str) -> str:
        if self.loop.seen in words(claim):
            claim = f"let {self.loop.seen} := {self._value}; {claim}"
        return on_tuple([(v.text, v.type) for v in self.variables], claim, self.loop.taken)

    def _in_hand(self, branch: Branch, introduced: list[str]) -> list[str]:
        """State the current element's index in the whole list, if the goal uses indexing."""
        loop = self.loop
        if not loop.element or all(part.head != "GetElem?.getElem!" for part in loop.post.walk()):
            return []
        cell = branch.patterns[self._consumed]
        claim = f"{enclosed(loop.whole)}[{loop.counter}]! = "
        proof = f"by\n      rw [{introduced[1]}]\n      simp"
        return (
            [f"have : {claim}{cell.children[0].text} := {proof}"]
            if cell.head == "List.cons"
            else []
        )

    def script(self, invariants: list[str]) -> Script:
        call, loop = self._call, self.loop
        needs_seen = loop.element or any(loop.seen in words(claim) for claim in invariants)
        ghost = [loop.seen] if self._link and needs_seen else []
        subjects: list[str | None] = [*[""] * len(ghost), *invariants]
        claims = [self._link] * len(ghost) + invariants
        general = call.phrase("general").text
        binders = [f"({v.text} : {'_' if v.type == 'proof' else v.type})" for v in call.variables]
        binders += [f"({name} : List {enclosed(self.loop.element_type)})" for name in ghost]
        name, ih = fresh("invariant", loop.taken), fresh("ih", loop.taken)
        first, *others = _statement(
            " ".join(binders), claims, loop.post.replace({loop.result: general}).text
        )
        script = Script([f"have {name} : {first}", *others], [])
        script.add("  ", f"intro {' '.join(self._names)}", f"fun_induction {general} with")
        introduced = " ".join([*ghost, *hypothesis_names(len(claims), loop.taken)])
        holes = " ?_" * len(claims)
        for number, branch in enumerate(call.branches, 1):
            names = [*branch.names[:-1], ih] if branch.continues else branch.names
            script.add("  ", f"| case{number} {' '.join(names)} =>".replace("  ", " "))
            script.add("    ", *[f"intro {introduced}"] * bool(claims))
            script.add("    ", *self._in_hand(branch, introduced.split()))
            if not branch.continues:
                script.holes("    ", [None])
                continue
            extended = "".join(f" ({seen} ++ [{self._passed[id(branch)]}])" for seen in ghost)
            script.add(
                "    ", f"refine {ih}{extended}{holes} <;> clear {ih}" if claims else f"exact {ih}"
            )
            script.holes("    ", subjects)
        skipped = "[]" if loop.start == "0" else f"({loop.whole}.take {loop.start})"
        start = f" {skipped}" * len(ghost)
        applied = f"{name}{' _' * len(self._names)}{start}"
        script.add(
            "", f"refine {applied}{holes} <;> clear {name}" if claims else f"exact {applied}"
        )
        script.holes("", subjects)
        return script
