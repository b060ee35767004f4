"""Conjecturing lemmas about the user's recursive functions, and proving those that pass tests."""

import itertools
import re
from collections.abc import Iterator

from leanevolve.prover.engine import Edge, Engine, Move, Node
from leanevolve.prover.goal_info import Call, GoalInfo
from leanevolve.prover.invariants.loop_description import JOINS, size_of
from leanevolve.prover.printed_term import PrintedTerm, argument_of, enclosed, fresh, words
from leanevolve.syntax.lemma_names import lemma_name

_WORK_PER_LEMMA = 2.5
_MAX_GUESSES = 40
_PREFIX = re.compile(r"([\w.]+)\.take (\w+)")


def _bare(term: str) -> str:
    """Without outer brackets, where a side of `=` needs none."""
    return term if re.search(r"if |fun |[=<≤↔∧∨&|]", term) else PrintedTerm((term,)).text


class Guesses:
    """Conjectures about one function. In each group, the first that holds is enough."""

    def __init__(self, call: Call, statements: list[PrintedTerm], view: GoalInfo) -> None:
        self._call, self._general = call, call.phrase("general")
        self._parts = list({p.text: p for s in statements for p in s.unchecked().walk()}.values())
        self._context = {entry.name for entry in view.locals}
        self._own = {d.name.rpartition(".")[2] for d in view.definitions if d.own}
        self._kind, self._value = self._general.type, self._general.argument
        self._arguments = [a for a in self._general.children if a.type != "proof"]
        self._alike = [a.argument for a in self._arguments if a.type == self._kind]
        self._x = fresh("y", view.names | words(self._general.text))

    def _is_called_in(self, phrase: PrintedTerm) -> bool:
        return any(part.head == self._general.head for part in phrase.walk())

    def _terms(self) -> Iterator[str]:
        """Terms of the function's type: from the goal, and the library's usual ones."""
        pairs = zip(self._call.initial, self._call.variables, strict=True)
        changes = {first.text: variable.text for first, variable in pairs if first.variables}
        for part in self._parts:
            fits = part.type == self._kind and part.variables <= self._context
            if fits and not self._is_called_in(part) and part.replace(changes).text != part.text:
                yield part.replace(changes).argument
        yield from self._windows()
        for whole in self._call.variables:
            if not (element := argument_of(whole.type, "List")):
                continue
            items = [a.argument for a in self._arguments if enclosed(a.type) == element]
            usual = {
                "Nat": ["length", *(f"count {x}" for x in items)],
                "Bool": [f"contains {x}" for x in items],
            }
            usual.setdefault(element, []).append("sum")
            usual[whole.type] = ["reverse"]
            yield from (enclosed(f"{whole.text}.{name}") for name in usual.get(self._kind, ()))

    def _windows(self) -> Iterator[str]:
        """The goal's terms, restricted to the part of a collection before or after an index."""
        indices = [v.text for v in self._call.variables if v.type == "Nat"]
        for whole in self._arguments:
            is_array = whole.type.startswith("Array ")
            if not whole.variables <= self._context or not size_of(whole.text, whole.type):
                continue
            items = whole.argument + ".toList" * is_array
            for part, index, side in itertools.product(self._parts, indices[:1], ("drop", "take")):
                window = f"{items}.{side} {index}"
                changed = part.replace({whole.text: f"({window}).toArray", items: window})
                fits = part.type == self._kind and part.variables <= self._context
                if fits and changed.text != part.text and not self._is_called_in(part):
                    yield changed.argument

    def quantified(self) -> list[str]:
        """Guess that a Boolean function that counts upwards is a `∀` or `∃` over later indices."""
        k, branches, claims = self._x, self._call.branches, []
        steps = [
            pair for b in branches for c in b.calls for pair in zip(b.patterns, c, strict=True)
        ]
        counters = {before.text for before, after in steps if after.text == f"{before.text} + 1"}
        for branch, i in itertools.product(
            branches if self._kind == "Bool" else (), sorted(counters)
        ):
            joined = branch.result.head in ("Bool.and", "Bool.or")
            tests = [*branch.conditions, *branch.result.children[:joined]]
            *range_, last = [f"{i} ≤ {k}", *(t.unchecked().replace({i: k}).argument for t in tests)]
            if branch.result.head in ("Bool.or", "Bool.true"):
                claims.append(f"∃ {k}, {' ∧ '.join([*range_, last])}")
            elif branch.result.head in ("Bool.and", "Bool.false"):
                claims.append(f"∀ {k}, {' → '.join([*range_, last if joined else f'¬{last}'])}")
        return [f"{self._general.text} = true ↔ {claim}" for claim in claims]

    def closed_forms(self) -> list[str]:
        terms = list(dict.fromkeys(self._terms()))[:8]
        joins = JOINS.get(self._kind.partition(" ")[0], ())
        states = [v.text for v in self._call.variables if v.type == self._kind]
        joined = [
            j.format(a=a, t=t) for t in terms for a in states for j in joins if a not in words(t)
        ]
        return [
            "".join(f"{n} ≤ {whole}.length → " for whole, n in _PREFIX.findall(term)[:1])
            + f"{self._general.text} = {_bare(term)}"
            for term in (*terms, *joined)
        ]

    def elements(self) -> Iterator[list[str]]:
        """Guess which elements the returned list has, and how many."""
        if not (element := argument_of(self._kind, "List")) or not self._alike:
            return
        items = [f"{a.argument} :: " for a in self._arguments if enclosed(a.type) == element]
        value, y = self._value, self._x
        wholes = [f"{item}{enclosed(' ++ '.join(self._alike))}" for item in (*items[:1], "")]
        sources = [
            " ∨ ".join([*item, *(f"{y} ∈ {a}" for a in self._alike)])
            for item in ([f"{y} = {i.removesuffix(' :: ')}" for i in items[:1]], [])
        ]
        yield [
            f"∀ {y}, {y} ∈ {value} {r} {source}" for r in "↔→" for source in dict.fromkeys(sources)
        ]
        if any(part.head == "List.Perm" or "count" in part.head for part in self._parts):
            yield [f"{value}.Perm {enclosed(whole)}" for whole in wholes]

    def measures(self) -> Iterator[list[str]]:
        """Guess how the goal's functions on the result compare with those on the arguments."""
        shapes: dict[str, str] = {}
        for part in self._parts:
            is_known = part.head.rpartition(".")[2] in self._own or part.head in _PROPERTIES
            about = [child for child in part.children if child.type == self._kind]
            others = (child for child in part.children if child not in about)
            is_apt = is_known and len(about) == 1 and part.head != self._general.head
            if is_apt and all(child.variables <= self._context for child in others):
                shapes[part.replace({about[0].text: "HOLE"}).text] = part.type
        for shape, kind in shapes.items():
            result, *given = (
                enclosed(shape.replace("HOLE", a)) for a in (self._value, *self._alike)
            )
            if kind == "Prop":
                yield [result, " → ".join([*given, result])]
            elif kind == "Bool":
                yield [f"{result} = true", " → ".join(f"{g} = true" for g in (*given, result))]
            elif given:
                total = (" + " if kind in ("Nat", "Int") else " ++ ").join(given)
                yield [f"{result} = {total}", f"{result} = {total} + 1"]

    def groups(self) -> list[list[str]]:
        return [self.closed_forms(), self.quantified(), *self.elements(), *self.measures()]


_PROPERTIES = ("List.Pairwise", "List.Nodup", "List.length", "Array.size", "List.sum")


def _holding(search: Engine, node: Node, call: Call, groups: list[list[str]]) -> list[str]:
    binders = " ".join(f"({v.text} : {v.type})" for v in call.variables)
    guesses = list(dict.fromkeys(itertools.chain(*groups)))[-_MAX_GUESSES:]
    statements = {guess: f"∀ {binders}, {guess}" for guess in guesses}
    verdicts = dict(zip(guesses, search.survivors(node, list(statements.values())), strict=True))
    firsts = [next((guess for guess in group if verdicts.get(guess)), None) for group in groups]
    return [statements[guess] for guess in firsts if guess]


def _lemma(search: Engine, node: Node, call: Call, statement: str) -> Edge | None:
    """The step that adds the statement as a hypothesis, if it can be proved."""
    view = search.view(node)
    constants = [call.function, "Perm", *_PROPERTIES, *view.constants]
    name = fresh(lemma_name(statement, constants), view.names)
    variables = " ".join(variable.text for variable in call.variables)
    script = f"have {name} : {statement} := by\n  intro {variables}\n  sorry"
    if not (edge := search.attempt(node, Move(script, share=10, mark="fact"))):
        return None
    lemma, general = edge.children[0], call.phrase("general").text
    lemma.marks += ("part",)
    lemma.first = [Move(f"fun_induction {general}", share=20, mark="induction")]
    return edge if search.solve(lemma, _WORK_PER_LEMMA) else None


def about_helpers(search: Engine, node: Node) -> Iterator[Move]:
    return _conjecture(search, node, loops=False)


def about_all(search: Engine, node: Node) -> Iterator[Move]:
    is_extended = any(edge.move.mark == "fact" for edge in node.edges)
    return iter(()) if is_extended else _conjecture(search, node, loops=True)


def _conjecture(search: Engine, node: Node, loops: bool) -> Iterator[Move]:
    """Add each lemma that can be proved as a hypothesis, callees first."""
    calls, statements = search.inspector.calls(node.goal)
    guessed = []
    for call in calls:
        is_plain = not call.is_fold and all(v.type != "proof" for v in call.variables)
        is_wanted = is_plain and (loops or not call.is_loop)
        if is_wanted and call.function not in search.conjectured:
            search.conjectured.add(call.function)
            groups = Guesses(call, statements, search.view(node)).groups()
            guessed += [(call, statement) for statement in _holding(search, node, call, groups)]
    here = node
    # Facts about permutations slow `grind` down, so the others are proved without them.
    for call, statement in sorted(guessed, key=lambda guess: ".Perm" in guess[1]):
        if edge := _lemma(search, here, call, statement):
            search.adopt(here, edge)
            if here is not node:
                here.agenda = []
            here = edge.children[1]
            here.sampled = node.goal
    return iter(())
