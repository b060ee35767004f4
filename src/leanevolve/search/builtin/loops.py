"""Proving a claim about a loop's result through invariants.

A loop is a tail-recursive function or a fold. Guessed invariants are tested on samples; those that
then cannot be shown to last are dropped, and the rest are tried again without them.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from leanevolve.search.builtin.invariants import Loop, Turn, candidates, size_of, typed
from leanevolve.search.builtin.phrases import (
    INDEXING,
    Phrase,
    argument_of,
    enclosed,
    fresh,
    words,
    wrapped,
)
from leanevolve.search.builtin.search import Edge, Move, Node, Plan, Search
from leanevolve.search.builtin.view import Branch, Call, View

_MAX_GUESSES = 90
_TRACED_TURNS = 12
_ROUNDS = 3
_SLIMMING_SECONDS = 2
_SECONDS_PER_OBLIGATION = 0.8


@dataclass
class Script:
    """Lines of tactics, and for each `sorry` the invariant that it is about, if any."""

    lines: list[str]
    subjects: list[str | None]

    def add(self, margin: str, *lines: str) -> None:
        self.lines += [margin + line for line in lines]

    def holes(self, margin: str, subjects: list[str | None]) -> None:
        self.add(margin, *["· sorry" if len(subjects) > 1 else "sorry"] * len(subjects))
        self.subjects += subjects

    def block(self, lines: list[str], subjects: list[str | None]) -> None:
        """Tactics and the holes that they leave, under a bullet."""
        first = len(self.lines)
        self.add("  ", *lines)
        self.holes("  ", subjects)
        self.lines[first] = "·" + self.lines[first][1:]


def _hypothesis_names(count: int, taken: set[str]) -> list[str]:
    free = (name for n in itertools.count(1) if (name := f"inv{n}") not in taken)
    return list(itertools.islice(free, count))


def _guarded(claim: str) -> str:
    return enclosed(claim) if re.search("[∀∃→↔∨∧]|if ", claim) else claim


def _statement(binders: str, invariants: list[str], conclusion: str) -> list[str]:
    arrows = [f"    {_guarded(i)} →" for i in invariants]
    return [
        f"∀ {binders},",
        *arrows,
        f"    {enclosed(conclusion) if '↔' in conclusion else conclusion} := by",
    ]


class Recursion:
    """A tail-recursive function, with a ghost variable for the elements that it has seen."""

    def __init__(self, call: Call, post: Phrase, view: View) -> None:
        self._call = call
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
        self._find_counter(going)
        self._find_list(going)

    def _turn(self, branch: Branch) -> Turn:
        return Turn(branch.conditions, dict(zip(self._names, branch.calls[-1], strict=True)))

    def _find_counter(self, going: list[Branch]) -> None:
        loop = self.loop
        for rising, (position, variable) in itertools.product(
            (True, False), enumerate(self._call.variables)
        ):
            x = variable.text
            moves = {(b.patterns[position].text, b.calls[-1][position].text) for b in going}
            falls = all(
                (a, b) == (x, f"{x} - 1") or a in (f"{b}.succ", f"{b} + 1") for a, b in moves
            )
            if variable.type == "Nat" and (moves == {(x, f"{x} + 1")} if rising else falls):
                loop.counter, loop.rising = x, rising
                loop.start = self._call.initial[position].argument
                break
        if not loop.rising:
            loop.limits = [self._call.initial[self._names.index(loop.counter)].text]
            return
        parts = [
            p
            for t in loop.turns
            for top in (*t.conditions, *t.updates.values())
            for p in top.walk()
        ]
        for part in parts:
            if len(part.children) < 2:
                continue
            left, right = part.children[:2]
            if part.head in INDEXING and right.text == loop.counter and loop.is_fixed(left):
                loop.limits.append(size_of(left.text, left.type) or "")
                if not loop.whole:
                    loop.whole = left.argument + (
                        ".toList" if left.type.startswith("Array") else ""
                    )
                    self._element_type = part.type
                    self._value = f"{loop.whole}.take {loop.counter}"
                    self._link = f"{loop.seen} = {self._value}"
                    self._passed = {id(b): f"{left.argument}[{loop.counter}]!" for b in going}
            for low, high in ((left, right), (right, left)):
                if (
                    part.type == "Prop"
                    and low.text == loop.counter
                    and loop.is_fixed(high)
                    and high.variables
                ):
                    loop.limits.append(high.text)
        loop.limits = list(dict.fromkeys(filter(None, loop.limits)))

    def _find_list(self, going: list[Branch]) -> None:
        loop = self.loop
        for position, variable in enumerate(self._call.variables):
            cells = [(b.patterns[position], b.calls[-1][position].text) for b in going]
            if all(p.head == "List.cons" and p.children[-1].text == rest for p, rest in cells):
                loop.whole = self._call.initial[position].text
                whole = enclosed(loop.whole)
                self._element_type = argument_of(variable.type, "List") or ""
                self._value = f"{whole}.take ({whole}.length - {variable.text}.length)"
                self._link = f"{whole} = {loop.seen} ++ {variable.text}"
                self._passed = {id(b): b.patterns[position].children[0].text for b in going}
                loop.element = self._passed[id(going[0])]
                loop.state = [entry for entry in loop.state if entry[0] is not variable]
                loop.counter, loop.start, loop.rising = f"{loop.seen}.length", "0", True
                loop.limits = [f"{whole}.length"]
                return

    @property
    def variables(self) -> list[Phrase]:
        return [variable for variable in self._call.variables if variable.type != "proof"]

    @property
    def states(self) -> str:
        firsts = " ".join(first.argument for first in self._call.initial)
        stop = f"(fun {'_ ' * len(self._names)}=> [])"
        return f"Nat.repeat ({self._call.text('tracer')}) {_TRACED_TURNS} {stop} {firsts}"

    def predicate(self, claim: str) -> str:
        if self.loop.seen in words(claim):
            claim = f"let {self.loop.seen} := {self._value}; {claim}"
        return _on_tuple([(v.text, v.type) for v in self.variables], claim, self.loop.taken)

    def script(self, invariants: list[str]) -> Script:
        call, loop = self._call, self.loop
        ghost = [loop.seen] * (
            self._link != ""
            and (bool(loop.element) or any(loop.seen in words(i) for i in invariants))
        )
        subjects: list[str | None] = [*[""] * len(ghost), *invariants]
        claims = [self._link] * len(ghost) + invariants
        general = call.phrase("general").text
        binders = [f"({v.text} : {'_' if v.type == 'proof' else v.type})" for v in call.variables]
        binders += [f"({name} : List {enclosed(self._element_type)})" for name in ghost]
        name, ih = fresh("invariant", loop.taken), fresh("ih", loop.taken)
        first, *others = _statement(
            " ".join(binders), claims, loop.post.replace({loop.result: general}).text
        )
        script = Script([f"have {name} : {first}", *others], [])
        script.add("  ", f"intro {' '.join(self._names)}", f"fun_induction {general} with")
        introduced = " ".join([*ghost, *_hypothesis_names(len(claims), loop.taken)])
        holes = " ?_" * len(claims)
        for number, branch in enumerate(call.branches, 1):
            names = [*branch.names[:-1], ih] if branch.continues else branch.names
            script.add("  ", f"| case{number} {' '.join(names)} =>".replace("  ", " "))
            script.add("    ", *[f"intro {introduced}"] * bool(claims))
            if not branch.continues:
                script.holes("    ", [None])
                continue
            extended = "".join(f" ({seen} ++ [{self._passed[id(branch)]}])" for seen in ghost)
            script.add(
                "    ", f"refine {ih}{extended}{holes} <;> clear {ih}" if claims else f"exact {ih}"
            )
            script.holes("    ", subjects)
        start = (
            ""
            if not ghost
            else " []"
            if loop.element or loop.start == "0"
            else f" ({loop.whole}.take {enclosed(loop.start)})"
        )
        applied = f"{name}{' _' * len(self._names)}{start}"
        script.add(
            "", f"refine {applied}{holes} <;> clear {name}" if claims else f"exact {applied}"
        )
        script.holes("", subjects)
        return script


def _components(path: str, value: Phrase) -> Iterator[tuple[str, Phrase]]:
    """The parts of a tuple, each with the projection that reaches it."""
    if value.head != "Prod.mk":
        yield path, value
        return
    *firsts, last = value.children
    for first in firsts:
        yield from _components(f"{path}.fst", first)
        path += ".snd"
    yield from _components(path, last)


def _turns(state: str, step: Phrase, conditions: list[Phrase]) -> Iterator[Turn]:
    if step.head in ("Pure.pure", "ForInStep.yield"):
        yield from _turns(state, step.children[-1], conditions)
    elif step.head in ("ite", "dite"):
        condition, yes, no = step.children[-3:]
        yield from _turns(state, yes, [*conditions, condition])
        yield from _turns(state, no, [*conditions, Phrase(("¬(", condition, ")"), "Not", "Prop")])
    elif step.head != "ForInStep.done":
        yield Turn(conditions, dict(_components(state, step)))


class Fold:
    """`List.foldl` or a `for` loop, with ghosts for the position and the elements before it."""

    def __init__(self, call: Call, post: Phrase, view: View) -> None:
        self._call, self._list, self._element = call, call.phrase("list"), call.phrase("element")
        [self._state], [self._first], step = call.variables, call.initial, call.phrase("step")
        self._step, taken = step, view.names | words(post.text) | words(step.text)
        self._index, name = fresh("i", taken), self._state.text
        self.loop = loop = Loop(
            state=[
                (Phrase((path,), "", first.type), first.text)
                for path, first in _components(name, self._first)
                if "Unit" not in first.type
            ],
            turns=list(_turns(name, step, [])),
            results=[self._state],
            post=post,
            result=call.result,
            context={entry.name for entry in view.locals},
            taken=taken | {self._index},
            counter=self._index,
            seen=fresh("seen", taken),
        )
        arguments = self._list.children
        if self._list.head in ("List.range", "List.range'"):
            # The element itself counts.
            loop.counter = self._element.text
            loop.start = arguments[0].argument if len(arguments) > 1 else "0"
            loop.limits = [arguments[-1].text] * (loop.start == "0")
            reads = (p.children[0] for p in step.walk() if p.head in INDEXING)
            loop.limits += filter(
                None, (size_of(c.text, c.type) for c in reads if loop.is_fixed(c))
            )
        else:
            loop.whole, loop.element = self._list.text, self._element.text
            loop.limits = [f"{self._list.argument}.length"]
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
        ghosts = [(self._index, "Nat"), (self.loop.seen, self._list.type)]
        variables = [*ghosts, (self._state.text, self._state.type)]
        return _on_tuple(variables, self._positional(claim), self.loop.taken)

    def script(self, invariants: list[str]) -> Script:
        loop, i, state, exits = self.loop, self._index, self._state.text, self._call.may_exit
        claims = [_guarded(self._positional(claim)) for claim in invariants] or ["True"]
        subjects: list[str | None] = [*invariants] or [None]
        conjunction = " ∧\n      ".join(claims)
        binders = " ".join(x if x in words(conjunction) else "_" for x in (i, loop.seen, state))
        name, bound, link, later, turn = (
            fresh(wanted, loop.taken) for wanted in ("by_invariant", "hi", "hseen", "next", "hnext")
        )
        types = {"α": enclosed(self._element.type), "β": enclosed(self._state.type)}
        script = Script(
            (_FOR_RULE if exits else _FOLD_RULE).format(name=name, **types).splitlines(), []
        )
        script.add("", f"refine {name} (fun {loop.result} => {loop.post.text})")
        script.add(
            "    ", f"(fun {binders} => {conjunction}){' ?_' * (3 + exits)} <;> clear {name}"
        )
        names = _hypothesis_names(len(claims), loop.taken)
        pattern = f"⟨{', '.join(names)}⟩" if len(names) > 1 else names[0]
        split = [f"refine ⟨{', '.join(['?_'] * len(names))}⟩"] * (len(names) > 1)
        ghost = (loop.seen, link) if loop.seen in words(conjunction) else ("_", "-")
        entered = f"rintro {i} {bound} {ghost[0]} {state} {ghost[1]} {pattern}"
        entered += f" {later} {turn}" * exits
        script.block(split, subjects)
        tidy = self._element.text in self._step.variables and state in words(conjunction)
        lookup = _LOOKUPS.get(self._list.head, "") if tidy and not exits else ""
        lookup += ", Nat.zero_add" * ("range'" in lookup and loop.start == "0")
        script.block([entered, *[f"simp only [{lookup}]"] * bool(lookup), *split], subjects)
        if exits:
            script.block([entered], [None])
        script.block([f"intro {state} {pattern}"], [None])
        return script


_LOOKUPS = {
    "List.range": "List.getElem_range",
    "List.range'": "List.getElem_range', Nat.one_mul",
    "Array.toList": "Array.getElem_toList",
}
_FOLD_RULE = """\
have {name} {{f : {β} → {α} → {β}}} {{b : {β}}} {{l : List {α}}}
    (post : {β} → Prop) (inv : Nat → List {α} → {β} → Prop) (start : inv 0 [] b)
    (step : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      inv (n + 1) (p ++ [l[n]]) (f s l[n]))
    (finish : ∀ s, inv l.length l s → post s) : post (l.foldl f b) := by
  have := Array.foldl_induction (as := l.toArray) (fun n s => inv n (l.take n) s) start (f := f)
    fun n s h => List.take_succ_eq_append_getElem n.2 ▸ step n n.2 _ s rfl h
  exact finish _ (by simpa using this)"""
_FOR_RULE = """\
have {name} {{f : {α} → {β} → Id (ForInStep {β})}} {{b : {β}}} {{l : List {α}}}
    (post : {β} → Prop) (inv : Nat → List {α} → {β} → Prop) (start : inv 0 [] b)
    (step : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      ∀ t, (f l[n] s).run = .yield t → inv (n + 1) (p ++ [l[n]]) t)
    (exit : ∀ n (h : n < l.length) p s, p = l.take n → inv n p s →
      ∀ t, (f l[n] s).run = .done t → post t)
    (finish : ∀ s, inv l.length l s → post s) : post (forIn l b f).run := by
  induction l generalizing b inv with
  | nil => exact finish b start
  | cons x l ih =>
    rw [List.forIn_cons, Id.run_bind]
    cases h : (f x b).run with
    | done t => exact exit 0 (Nat.succ_pos _) [] b rfl start t h
    | yield t =>
      exact ih (fun n p => inv (n + 1) (x :: p)) (step 0 (Nat.succ_pos _) [] b rfl start t h)
        (fun n h p s e => step (n + 1) (Nat.succ_lt_succ h) (x :: p) s (congrArg _ e))
        (fun n h p s e => exit (n + 1) (Nat.succ_lt_succ h) (x :: p) s (congrArg _ e)) finish"""


def _on_tuple(variables: list[tuple[str, str]], claim: str, taken: set[str]) -> str:
    """The claim as a predicate on `(a, b, …, ())`."""
    s = fresh("state", taken)
    kind = " × ".join([*(enclosed(kind) for _, kind in variables), "Unit"])
    used = [(n, name) for n, (name, _) in enumerate(variables) if name in words(claim)]
    lets = "".join(f"let {name} := {s}{'.2' * n}.1; " for n, name in used)
    return f"fun {s} : {kind} => {lets}{claim}"


def _tested(search: Search, node: Node, subject: Recursion | Fold) -> list[list[str]]:
    """Sets of invariants to try: those that the specification suggests, then all that hold."""
    basic, from_code, from_goal = tiers = candidates(subject.loop)
    guesses = list(dict.fromkeys(g for tier in tiers for group in tier for g in group))[
        -_MAX_GUESSES:
    ]
    predicates = [subject.predicate(guess) for guess in guesses]
    holds = dict(zip(guesses, search.survivors(node, predicates, subject.states), strict=True))

    def firsts(groups: list[list[str]]) -> list[str]:
        found = (next((guess for guess in group if holds.get(guess)), None) for group in groups)
        return list(dict.fromkeys(filter(None, found)))

    few, every = firsts(basic + from_goal), firsts(basic + from_code + from_goal)
    return [few, every] if firsts(from_goal) and few != every else [every]


def _attempt(search: Search, node: Node, script: Script) -> Edge | None:
    move = Move(
        "\n".join(map(wrapped, "\n".join(script.lines).splitlines())),
        share=10,
        heartbeats=20_000,
        mark="loop",
    )
    edge = search.attempt(node, move)
    for about, child in zip(script.subjects, edge.children, strict=True) if edge else ():
        child.marks += ("tested",) * (about is not None)
    return edge


def _round(
    search: Search, node: Node, subject: Recursion | Fold, invariants: list[str], thorough: bool
) -> set[str]:
    """Try one set of invariants. Returns those that could not be shown to last."""
    patience = max(_SECONDS_PER_OBLIGATION, search.deadline.left / 15)
    script = subject.script(invariants)
    if not (edge := _attempt(search, node, script)):
        return set()
    obligations = list(zip(script.subjects, edge.children, strict=True))
    endings = [child for about, child in obligations if about is None]
    # Invariants too weak for the result are not worth proving.
    sufficient = all(search.solve(child, patience / 2) for child in endings)
    if any(child.exhausted for child in endings) or not (sufficient or thorough):
        return set()
    search.adopt(node, edge)
    failing: set[str] = set()
    for about, child in obligations:
        if about is not None and about not in failing and not search.solve(child, patience):
            failing.add(about)
            if not thorough:
                break
    if sufficient and not failing:
        node.edges = [_slimmed(search, node, subject, invariants) or edge]
    return failing - {""}


def _prove(search: Search, node: Node, subject: Recursion | Fold) -> None:
    *modest, invariants = _tested(search, node, subject)
    for few in modest:
        _round(search, node, subject, few, thorough=False)
    for _ in range(_ROUNDS):
        if any(not edge.open for edge in node.edges):
            return
        if not (failing := _round(search, node, subject, invariants, thorough=True)):
            return
        invariants = [invariant for invariant in invariants if invariant not in failing]


def _slimmed(
    search: Search, node: Node, subject: Recursion | Fold, invariants: list[str]
) -> Edge | None:
    """The same proof without the invariants that it does not need, as far as time allows."""
    best, stop = None, max(search.deadline.left - _SLIMMING_SECONDS, search.deadline.left * 0.85)
    for spare in sorted(invariants, key=len, reverse=True):
        if search.deadline.left < stop:
            break
        fewer = [invariant for invariant in invariants if invariant != spare]
        script = subject.script(fewer)
        if edge := _attempt(search, node, script):
            obligations = sorted(
                zip(script.subjects, edge.children, strict=True), key=lambda o: o[0] is not None
            )
            if all(search.solve(child, 0.15) for _, child in obligations):
                best, invariants = edge, fewer
    return best


def conjecture(search: Search, node: Node) -> Iterator[Move]:
    """Attack the first loop whose result the goal speaks of."""
    if not (view := node.view):
        return iter(())
    calls = search.inspector.calls(node.goal)[0]
    names = {"foldl", "forIn", *(call.function.rpartition(".")[2] for call in calls)}
    facts = [h for h in view.hypotheses if h.head != "∀" and names & {*re.split(r"\W", h.text)}]
    if facts and not any(call.post for call in calls) and "loop" not in node.marks:
        reverting = Move(f"revert {' '.join(fact.name for fact in facts)}", share=10, mark="loop")
        if edge := search.attempt(node, reverting):
            # A node of its own, since the goal may be one that `intro` has already left.
            edge.children = [
                Node(edge.children[0].goal, node.depth + 1, ("loop",), agenda=[Plan(conjecture)])
            ]
            search.view(edge.children[0])
            search.adopt(node, edge)
    for call in calls:
        if call.post and all(len(branch.calls) == branch.continues for branch in call.branches):
            _prove(search, node, (Fold if call.is_fold else Recursion)(call, call.post, view))
            break
    return iter(())
