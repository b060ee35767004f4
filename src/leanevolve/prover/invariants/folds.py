"""A fold or a `for` as a loop: its states, and the proof by a rule for invariants."""

import re
from collections.abc import Iterator

from leanevolve.prover.goal_info import Call, GoalInfo
from leanevolve.prover.invariants.loop_description import (
    FOR_IN,
    Loop,
    Script,
    Turn,
    guarded,
    hypothesis_names,
    on_tuple,
    size_of,
    typed,
)
from leanevolve.prover.printed_term import (
    INDEXING,
    PrintedTerm,
    enclosed,
    fresh,
    words,
)


def _components(path: str, value: PrintedTerm) -> Iterator[tuple[str, PrintedTerm]]:
    """The parts of a tuple, each with the projection that reaches it."""
    if value.head != "Prod.mk":
        yield path, value
        return
    *firsts, last = value.children
    for first in firsts:
        yield from _components(f"{path}.fst", first)
        path += ".snd"
    yield from _components(path, last)


def _turns(state: str, step: PrintedTerm, conditions: list[PrintedTerm]) -> Iterator[Turn]:
    if step.head in ("Pure.pure", "ForInStep.yield"):
        yield from _turns(state, step.children[-1], conditions)
    elif step.head in ("ite", "dite"):
        condition, yes, no = step.children[-3:]
        yield from _turns(state, yes, [*conditions, condition])
        yield from _turns(
            state, no, [*conditions, PrintedTerm(("¬(", condition, ")"), "Not", "Prop")]
        )
    elif step.head != "ForInStep.done":
        yield Turn(conditions, dict(_components(state, step)))


def _end(start: str, count: PrintedTerm) -> str:
    """The end of a range. `for i in [a:b]` runs over `b - a` numbers from `a`."""
    if start == "0":
        return count.text
    is_difference = count.operator == "-" and count.operands[1].argument == start
    return count.operands[0].text if is_difference else f"{start} + {count.argument}"


def loop_of(call: Call, view: GoalInfo) -> Loop:
    """What a fold, a `for` and a `while` have in common: one state, which may be a tuple."""
    [state], [first], step = call.variables, call.initial, call.phrase("step")
    return Loop(
        state=[
            (PrintedTerm((path,), "", value.type), value.text)
            for path, value in _components(state.text, first)
            if "Unit" not in value.type
        ],
        turns=list(_turns(state.text, step, [])),
        results=[state],
        post=call.post,
        result=call.result,
        context={entry.name for entry in view.locals},
        taken=view.names | words(call.post.text) | words(step.text),
    )


class Obligations:
    """The lines that name a loop's state and its invariants, and split what is to be shown."""

    def __init__(self, call: Call, loop: Loop, invariants: list[str]) -> None:
        [state], [first], self._taken = call.variables, call.initial, loop.taken
        self.subjects: list[str | None] = [*invariants] or [None]
        names = hypothesis_names(len(self.subjects), loop.taken)
        self.assumed = f"⟨{', '.join(names)}⟩" if len(names) > 1 else names[0]
        # With a variable for each component of the state, `cases` can work on them.
        is_tuple = first.head == "Prod.mk" and first.children[-1].head != "Prod.mk"
        fields = (fresh(f"{state.text}{n}", loop.taken) for n, _ in enumerate(first.children, 1))
        self.state = f"⟨{', '.join(fields)}⟩" if is_tuple else state.text
        is_projected = is_tuple and any(f"{state.text}." in claim for claim in invariants)
        self.tidied = ["dsimp only at *"] * is_projected
        self._has_bind = any(part.head == "Bind.bind" for part in call.phrase("step").walk())

    def split(self, more: int = 0) -> list[str]:
        count = len(self.subjects) + more
        return [f"refine ⟨{', '.join(['?_'] * count)}⟩"] * (count > 1)

    def add_turns(self, script: Script, entered: str, lookup: str, more: list[str]) -> None:
        """Take each way through the body of a `do` loop: those that leave it, then the others."""
        later, turn = fresh("next", self._taken), fresh("hnext", self._taken)
        lemmas = ", ".join(filter(None, [lookup, "Id.run_bind" * self._has_bind]))
        lines = [f"{entered} {later} {turn}", *self.tidied]
        lines += [f"simp only [{lemmas}] at {turn}"] * bool(lemmas)
        paths = f"(repeat' split at {turn}) <;> cases {turn}"
        tidied = ["dsimp only"] * len(self.tidied)
        script.block(lines, [None])
        script.add("", *lines, " <;> ".join([paths, *tidied, *self.split(len(more))]))
        script.on_each_path = [*more, *self.subjects]


class Fold:
    """`List.foldl` or a `for` loop, with ghosts for the position and the elements before it."""

    def __init__(self, call: Call, view: GoalInfo) -> None:
        self._call, self._list, self._element = call, call.phrase("list"), call.phrase("element")
        [self._state], [self._first], step = call.variables, call.initial, call.phrase("step")
        self._step, self.loop = step, (loop := loop_of(call, view))
        loop.counter = self._index = fresh("i", loop.taken)
        loop.seen = self._seen = fresh("seen", loop.taken)
        loop.taken.add(self._index)
        arguments = self._list.children
        if self._list.head in ("List.range", "List.range'"):
            # Over a range, the element is the counter.
            loop.counter = self._element.text
            loop.start = arguments[0].argument if len(arguments) > 1 else "0"
            loop.limits = [_end(loop.start, arguments[-1])]
            for read in (part for part in step.walk() if part.head in INDEXING):
                source = read.children[0]
                if loop.is_fixed(source) and (size := size_of(source.text, source.type)):
                    loop.limits.append(size)
                    loop.whole = source.argument + ".toList" * source.type.startswith("Array")
                    loop.seen, loop.element_type = f"({loop.whole}.take {loop.counter})", read.type
        else:
            loop.whole, loop.element = self._list.text, self._element.text
            loop.limits, loop.element_type = [f"{self._list.argument}.length"], self._element.type
            if self._list.head == "Array.toList":
                loop.limits.insert(0, f"{arguments[0].argument}.size")

    def _positional(self, claim: str) -> str:
        loop = self.loop
        value = self._index if loop.start == "0" else f"({loop.start} + {self._index})"
        return re.sub(rf"(?<![\w.']){re.escape(loop.counter)}(?![\w'])", value, claim)

    @property
    def states(self) -> str:
        i, whole, f = self._index, self._list.argument, f"({self._call.text('folder')})"
        first = typed(self._first.text, self._state.type)
        reached = f"some (List.foldl {f} {first} ({whole}.take {i}))"
        if self._call.may_exit:
            turn = f"match Id.run ({f} x_ s_) with | ForInStep.yield t => some t | _ => none"
            reached = f"({whole}.take {i}).foldlM (fun s_ x_ => {turn}) {first}"
        each = f"({reached} : Option _).map fun s_ => ({i}, {whole}.take {i}, s_, ())"
        return f"(List.range ({whole}.length + 1)).filterMap fun {i} => {each}"

    def predicate(self, claim: str) -> str:
        ghosts = [(self._index, "Nat"), (self._seen, self._list.type)]
        variables = [*ghosts, (self._state.text, self._state.type)]
        return on_tuple(variables, self._positional(claim), self.loop.taken)

    def script(self, invariants: list[str]) -> Script:
        loop, i, state, exits = self.loop, self._index, self._state.text, self._call.may_exit
        claims = [guarded(self._positional(claim)) for claim in invariants]
        parts = Obligations(self._call, loop, invariants)
        conjunction = " ∧\n      ".join(claims) or "True"
        binders = " ".join(x if x in words(conjunction) else "_" for x in (i, self._seen, state))
        name, bound, link = (fresh(wanted, loop.taken) for wanted in ("loop_rule", "hi", "hseen"))
        types = {"α": enclosed(self._element.type), "β": enclosed(self._state.type)}
        script = Script(
            (_FOR_RULE if exits else _FOLD_RULE).format(name=name, **types).splitlines(), []
        )
        whole = self._list.argument
        call = FOR_IN.format(whole) if exits else f"List.foldl _ _ {whole}"
        script.apply(name, loop, call, f"(fun {binders} => {conjunction}){' ?_' * (3 + exits)}")
        script.block(parts.split(), parts.subjects)
        script.block([f"rintro {parts.state} {parts.assumed}", *parts.tidied], [None])
        ghost = (self._seen, link) if self._seen in words(conjunction) else ("_", "-")
        entered = f"rintro {i} {bound} {ghost[0]} {parts.state} {ghost[1]} {parts.assumed}"
        is_read = self._element.text in self._step.variables
        lookup = _LOOKUPS.get(self._list.head, "") * is_read
        lookup += ", Nat.zero_add" * ("range'" in lookup and loop.start == "0")
        if exits:
            parts.add_turns(script, entered, lookup, [])
        else:
            tidy = [f"simp only [{lookup}]"] * bool(lookup and state in words(conjunction))
            script.block([entered, *parts.tidied, *tidy, *parts.split()], parts.subjects)
        return script


_LOOKUPS = {
    "List.range": "List.getElem_range",
    "List.range'": "List.getElem_range', Nat.one_mul",
    "Array.toList": "Array.getElem_toList",
}
_FOLD_RULE = """\
have {name} {{f : {β} → {α} → {β}}} {{b : {β}}} {{l : List {α}}}
    (post : {β} → Prop) (inv : Nat → List {α} → {β} → Prop) (start : inv 0 [] b)
    (finish : ∀ s, inv l.length l s → post s)
    (step : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      inv (n + 1) (p ++ [l[n]]) (f s l[n])) : ∀ s, l.foldl f b = s → post s := by
  rintro _ rfl
  have := Array.foldl_induction (as := l.toArray) (fun n s => inv n (l.take n) s) start (f := f)
    fun n s h => List.take_succ_eq_append_getElem n.2 ▸ step n n.2 _ s rfl h
  exact finish _ (by simpa using this)"""
_FOR_RULE = """\
have {name} {{f : {α} → {β} → Id (ForInStep {β})}} {{b : {β}}} {{l : List {α}}}
    (post : {β} → Prop) (inv : Nat → List {α} → {β} → Prop) (start : inv 0 [] b)
    (finish : ∀ s, inv l.length l s → post s)
    (exit : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      ∀ t, (f l[n] s).run = .done t → post t)
    (step : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      ∀ t, (f l[n] s).run = .yield t → inv (n + 1) (p ++ [l[n]]) t) :
    ∀ s, (forIn l b f).run = s → post s := by
  rintro _ rfl
  induction l generalizing b inv with
  | nil => exact finish b start
  | cons x l ih =>
    rw [List.forIn_cons, Id.run_bind]
    cases h : (f x b).run with
    | done t => exact exit 0 (Nat.succ_pos _) [] b rfl start t h
    | yield t =>
      exact ih (fun n p => inv (n + 1) (x :: p)) (step 0 (Nat.succ_pos _) [] b rfl start t h) finish
        (fun n h p s e => exit (n + 1) (Nat.succ_lt_succ h) (x :: p) s (congrArg _ e))
        (fun n h p s e => step (n + 1) (Nat.succ_lt_succ h) (x :: p) s (congrArg _ e))"""
