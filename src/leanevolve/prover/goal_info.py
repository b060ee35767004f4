"""What Lean tells the prover about a goal (`lean/Prover/Inspect.lean`).

Terms come in Lean's own notation, whatever the imports and the project's options print.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from leanevolve.core.values import Goal, Json, Proposal, Step
from leanevolve.prover.available import MATHLIB_TACTICS
from leanevolve.prover.eliminations import Connectives, Eliminations
from leanevolve.prover.meter import Meter
from leanevolve.prover.printed_term import PrintedTerm, words
from leanevolve.syntax.names import qualified

CHECK_SECONDS = 10
_SUCCESSOR = re.compile(r"(?<![\w.'])(?!Nat\b)([\w']+)((?:\.succ\b)+)")


@dataclass(frozen=True)
class Shape:
    """The type of a variable or hypothesis, or the target."""

    head: str
    text: str
    # The number of its constructors.
    cases: int
    recursive: bool
    # Whether `split` has an `if` or a `match` to work on.
    branches: bool
    # Whether it is a type whose fields are its implementation, such as `Real` or `Finset`.
    sealed: bool = False
    constants: Sequence[str] = ()
    # Its free variables.
    variables: Sequence[str] = ()
    # Whether one of its arguments is a `fun`.
    takes_lambda: bool = False
    # The name of the variable that an `∃` binds.
    witness: str = ""
    name: str = ""
    is_proof: bool = True


@dataclass(frozen=True)
class Definition:
    name: str
    own: bool
    recursive: bool
    # Whether its equations match on constructors, so that rewriting with them ends.
    by_cases: bool
    # Whether the goal itself names it.
    direct: bool
    reducible: bool
    is_proposition: bool


@dataclass(frozen=True)
class LemmaInfo:
    # As it is written at the goal, and in full.
    name: str
    constant: str
    own: bool
    # The open declarations that it rests on. Each is a module, empty for this file, and a name.
    waits_on: list[Sequence[str]]
    # The tactics that use it unasked, and those that could use it at the goal.
    attributes: list[str]
    uses: list[str]


@dataclass(frozen=True)
class Resolution:
    """A proof term that resolution found (`lean/Prover/Resolution.lean`)."""

    term: str
    # For a forward step: what it proves, whether it starts with a lemma, and whether it has an
    # argument that no premise determines.
    head: str
    tree: Connectives
    is_lemma: bool
    is_guess: bool
    # The holes that a backward step leaves: side conditions, and further derivations.
    conditions: int
    goals: int
    # How unlike the target a nearby statement is, from 0 to 2.
    distance: int
    # How many hypotheses it uses.
    uses: int
    key: str

    @property
    def is_absurd(self) -> bool:
        return self.head == "False"


@dataclass(frozen=True)
class GoalInfo:
    """A goal. Its inaccessible variables appear under the names in `hidden`."""

    hidden: list[str]
    locals: list[Shape]
    target: Shape
    # Names for what `intro` would introduce.
    binders: list[str]
    conjuncts: int
    # The type of the witness, or of the sides of the equation.
    inner: Shape | None
    constants: set[str]
    definitions: list[Definition]
    # The text of each call of a recursive function.
    recursions: list[str]
    has_let: bool = False
    # Whether the context has a `BEq` or `DecidableEq` instance.
    has_equality_test: bool = False
    # The user's inductive predicates that it reaches, each with its spelling here.
    predicates: Mapping[str, str] = field(default_factory=dict)
    # The methods that it calls at instances of the user's, and the definitions behind them.
    methods: Sequence[str] = ()

    @property
    def inner_head(self) -> str:
        return self.inner.head if self.inner else ""

    @property
    def hypotheses(self) -> list[Shape]:
        return [entry for entry in self.locals if entry.is_proof]

    @property
    def variables(self) -> list[Shape]:
        return [entry for entry in self.locals if not entry.is_proof]

    @cached_property
    def names(self) -> set[str]:
        """Every name in use, bound ones too."""
        return words(" ".join(f"{s.name} {s.text}" for s in (*self.locals, self.target)))

    def named(self, script: str) -> str:
        """The script, after it has named the inaccessible variables that it mentions."""
        used = words(script)
        names = " ".join(name if name in used else "_" for name in self.hidden).lstrip("_ ")
        return f"rename_i {names}\n{script}" if names else script


@dataclass(frozen=True)
class Branch:
    """A case of a recursive function."""

    # For `fun_induction … with`. The induction hypotheses come last.
    names: list[str]
    patterns: list[PrintedTerm]
    conditions: list[PrintedTerm]
    calls: list[list[PrintedTerm]]
    result: PrintedTerm
    # Whether its result is the recursive call itself.
    continues: bool

    @classmethod
    def of(cls, found: Json) -> Branch:
        patterns, conditions, *calls = (
            [PrintedTerm.of(term) for term in terms]
            for terms in (found["patterns"], found["conditions"], *found["calls"])
        )
        result = PrintedTerm.of(found["result"])
        return cls(found["names"], patterns, conditions, calls, result, found["continues"])


class Call:
    """A recursive call or a fold, with a variable for each argument that varies."""

    def __init__(self, found: Json) -> None:
        self._found = found
        self.function: str = found["function"]
        self.variables = [PrintedTerm.of(entry["term"]) for entry in found["variables"]]
        self.initial = [PrintedTerm.of(entry["initial"]) for entry in found["variables"]]
        self.branches = [Branch.of(branch) for branch in found.get("branches", ())]
        self.is_fold = "folder" in found
        self.may_exit: bool = found.get("may_exit", False)
        # The variable that stands for it in `post`. Empty when the target does not make the call.
        self.result: str = PrintedTerm.of(found["post"]["result"]).text if found["post"] else ""

    @cached_property
    def post(self) -> PrintedTerm:
        """The target, with the call as a variable."""
        return PrintedTerm.of(self._found["post"]["target"])

    @property
    def repeats(self) -> bool:
        """Whether it is a fold, or recurses only by tail calls."""
        is_tail = all(len(branch.calls) == branch.continues for branch in self.branches)
        return self.is_fold or (is_tail and any(branch.continues for branch in self.branches))

    @property
    def is_loop(self) -> bool:
        """Whether it repeats, and the target speaks of its result."""
        return self.repeats and bool(self.result)

    def phrase(self, key: str) -> PrintedTerm:
        """A function's `general` call, or a fold's `element`, `list` or `step`."""
        return PrintedTerm.of(self._found[key])

    def text(self, key: str) -> str:
        """A function's `tracer`, or a fold's `folder`."""
        # As in `Phrase`, since `n.succ` is no pattern.
        return _SUCCESSOR.sub(lambda n: f"({n[1]} + {n[2].count('.')})", self._found[key])


class Inspector:
    def __init__(self, meter: Meter, root: Goal, usable: Collection[str]) -> None:
        self.meter, self._workbench, self.usable = meter, meter.workbench, usable
        self.root = root
        project = meter.workbench.pool.project
        self.roots = sorted(
            {
                module.name.partition(".")[0]
                for folder in project.search_path
                if folder.is_relative_to(project.root / ".lake/build") and folder.is_dir()
                for module in folder.iterdir()
            }
        )
        found = self._ask(root, "surroundings", tactics=MATHLIB_TACTICS) or {}
        self.tactics = {call.split()[0] for call in found.get("tactics", ())}
        # Whether the goal is about definitions of the user's that no theorem speaks of yet.
        self.is_unstudied: bool = found.get("unstudied", False)
        self._theories: dict[frozenset[str], list[LemmaInfo]] = {}
        self._eliminations: dict[str, Eliminations] = {}
        implicit = (LemmaInfo(**lemma) for lemma in found.get("implicit", ()))
        self._barred = [lemma for lemma in implicit if not self.allows(lemma)]

    def _ask(self, goal: Goal, about: str, **arguments: object) -> Any:
        indexed = about == "surroundings"
        reply = self.meter.ask(
            goal, "inspect", indexed=indexed, about=about, roots=self.roots, **arguments
        )
        return reply and reply["answer"]

    def allows(self, lemma: LemmaInfo) -> bool:
        workbench = self._workbench
        needed = (qualified(module or workbench.module, name) for module, name in lemma.waits_on)
        return all(workbench.source_of(name) in self.usable for name in needed)

    def permitted(self, goal: Goal, script: str, seconds: float) -> Step | None:
        """Its step, if the kernel accepts it and it uses no open lemma that it must not."""
        step = self._workbench.submit(goal, Proposal(proof=script), seconds).step
        return step if self.permits(step) else None

    def permits(self, step: Step | None) -> bool:
        return step is not None and {*step.waits_on} <= {*self.usable}

    def stands_alone(self, goal: Goal, script: str) -> bool:
        """Whether a script uses no open lemma at all, so that it can replace any other proof."""
        step = self.permitted(goal, script, CHECK_SECONDS)
        return bool(step and not step.waits_on)

    def erased(self, tactic: str) -> list[str]:
        """The arguments that keep `simp` or `grind` from the lemmas that must not be used."""
        return [f"-{lemma.name}" for lemma in self._barred if tactic in lemma.attributes]

    def view(self, goal: Goal) -> GoalInfo:
        """A goal that Lean cannot describe is still worth the moves that need no description."""
        if not (found := self._ask(goal, "goal")):
            return GoalInfo(
                [], [], Shape("", goal.state, 0, False, False), [], 1, None, set(), [], []
            )
        found["locals"] = [Shape(**entry) for entry in found["locals"]]
        found["target"] = Shape(**found["target"])
        found["inner"] = found["inner"] and Shape(**found["inner"])
        found["constants"] = set(found["constants"])
        found["definitions"] = [Definition(**entry) for entry in found["definitions"]]
        return GoalInfo(**found)

    def statements(self, goal: Goal) -> list[PrintedTerm]:
        """The goal's hypotheses, then its target."""
        return list(map(PrintedTerm.of, self._ask(goal, "statements") or ()))

    def theory(self, goal: Goal, predicates: Collection[str]) -> list[LemmaInfo]:
        """The user's theorems about inductive predicates."""
        if (key := frozenset(predicates)) not in self._theories:
            found = self._ask(goal, "theory", predicates=sorted(key)) or []
            lemmas = (LemmaInfo(**lemma) for lemma in found)
            self._theories[key] = [lemma for lemma in lemmas if self.allows(lemma)]
        return self._theories[key]

    def eliminations(self, goal: Goal) -> Eliminations:
        if goal.id not in self._eliminations:
            found = self._ask(goal, "eliminations")
            self._eliminations[goal.id] = Eliminations.of(found) if found else Eliminations()
        return self._eliminations[goal.id]

    def motives(self, goal: Goal, variable: str) -> str:
        """The recursor of a mutual or nested type, applied to guesses for its other motives."""
        found = self._ask(goal, "motives", variable=variable) or {"recursor": "", "motives": ()}
        named = (f"({name} := {term})" for name, term in found["motives"])
        return " ".join([found["recursor"], *named])

    def resolutions(
        self, goal: Goal, mode: str, lemmas: Sequence[str], heartbeats: int
    ) -> list[Resolution]:
        found = self._ask(goal, "resolutions", mode=mode, lemmas=lemmas, heartbeats=heartbeats)
        return [Resolution(**entry) for entry in found or ()]

    def calls(self, goal: Goal) -> tuple[list[Call], list[PrintedTerm]]:
        """The calls that the goal reaches, callees first; and its hypotheses and target."""
        found = self._ask(goal, "calls") or {"calls": [], "statements": []}
        return list(map(Call, found["calls"])), list(map(PrintedTerm.of, found["statements"]))
