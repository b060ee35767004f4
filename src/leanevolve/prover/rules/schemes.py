"""Scripts for induction and inversion, with named cases and generalised indices."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from leanevolve.prover.eliminations import Alternative, Index, Names, Subject
from leanevolve.prover.goal_info import GoalInfo
from leanevolve.prover.printed_term import enclosed


def _with(head: str, cases: list[Alternative], taken: set[str], first: str = "") -> str:
    inductive = head.startswith("induction")
    if not cases:
        return f"{head} <;> {first}" if first else head
    opening = f"{head} with {first}".rstrip()
    return "\n".join([opening, *(case.script(taken, inductive) for case in cases)])


def _side(index: Index) -> str:
    return index.text if index.is_pattern else enclosed(index.text)


def inversions(view: GoalInfo, subject: Subject) -> Iterator[str]:
    """Ways to invert a hypothesis. The first that Lean accepts is the best."""
    head = f"cases {subject.name}"
    taken = view.names - {subject.name}
    yield _with(head, subject.possible, taken)
    # `cases` cannot solve an equation such as `u ++ v = []`, so that one has to be kept.
    cases, places = subject.alternatives, range(len(subject.indices))
    stuck = [i for i in places if any(c.sticks[i] and not any(c.clashes[:i]) for c in cases)]
    scheme = Scheme(view, replace(subject, indices=[subject.indices[i] for i in stuck]))
    if scheme.equations:
        left = [c for c in cases if not any(c.clashes[i] for i in places if i not in stuck)]
        yield "\n".join([*scheme.opening, _with(head, left, taken | scheme.introduced)])
    # It may also rule out more constructors than a comparison of patterns does.
    yield head


@dataclass(frozen=True)
class Scheme:
    """Induction on a hypothesis or a variable, with all that may vary generalised."""

    view: GoalInfo
    subject: Subject
    # Hypotheses to forget. That, like forgetting what an index was, states a more general lemma.
    cleared: Collection[str] = ()
    forgets: bool = False
    # Whether to show that the hypotheses are absurd, whatever the target.
    refutes: bool = False

    @cached_property
    def equations(self) -> list[tuple[str, str, str]]:
        """For each index that is no variable: a name for the equation, its text, a variable."""
        names = Names(self.view.names)
        indices = [index for index in self.subject.indices if not index.is_variable]
        return [
            ("" if self.forgets and not i.is_pattern else names.new("e"), _side(i), names.new("x"))
            # The longer goes first, since it may contain another.
            for i in sorted(indices, key=lambda index: -len(index.text))
        ]

    @property
    def introduced(self) -> set[str]:
        return {name for equation, _, variable in self.equations for name in (equation, variable)}

    @property
    def opening(self) -> list[str]:
        stated = (f"{f'{name} : ' if name else ''}{text} = {x}" for name, text, x in self.equations)
        lines = ["exfalso"] * (self.refutes and self.view.target.head != "False")
        if self.cleared:
            lines.append(f"clear {' '.join(self.cleared)}")
        if self.equations:
            lines.append(f"generalize {', '.join(stated)} at {self.subject.name}")
        return lines

    @cached_property
    def _targets(self) -> set[str]:
        return {self.subject.name, *(i.text for i in self.subject.indices if i.is_variable)}

    @property
    def generalized(self) -> list[str]:
        view, subject = self.view, self.subject
        varying = subject.variables
        kept = [h for h in view.hypotheses if h.name not in (*self.cleared, subject.name)]
        touched = [h for h in kept if varying.intersection(h.variables)]
        touched += [] if self.refutes else [view.target]
        wanted = varying.union(*(shape.variables for shape in touched))
        fixed = self._targets.union(
            subject.parameters, *(v.variables for v in view.variables if v.name in varying)
        )
        states = {v.text for v in view.variables if v.name in varying}
        return [
            v.name
            for v in view.variables
            # A function or relation seldom varies, and `grind` is poor at instantiating one.
            if v.name in wanted - fixed and (v.head not in ("→", "∀") or v.text in states)
        ]

    @property
    def head(self) -> str:
        generalizing = f" generalizing {' '.join(self.generalized)}" if self.generalized else ""
        return f"induction {self.subject.name}{generalizing}"

    def closed_by(self, tactic: str) -> str:
        return "\n".join([*self.opening, f"{self.head} <;> {tactic}"])

    def scripts(self) -> Iterator[str]:
        """Ways to write it. The first that Lean accepts is the best."""
        subject = self.subject
        # The names of its variables come free, unless they are implicit in the cases.
        taken = (self.view.names | self.introduced) - {subject.name}
        patterns = {index.text for index in subject.indices if index.is_pattern}
        solved = [f"cases {name}" for name, text, _ in self.equations if text in patterns]
        if solved:
            first = " <;> ".join(solved)
            yield "\n".join([*self.opening, _with(self.head, subject.possible, taken, first)])
        yield "\n".join([*self.opening, _with(self.head, subject.alternatives, taken)])
