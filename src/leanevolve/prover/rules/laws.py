"""The laws of classes, and code in monads."""

from leanevolve.prover.rules.context import assumes_structure
from leanevolve.prover.rules.rule import Rule, Site, Stage

_MONADIC = ["bind", "pure", "Functor.map"]
_STATE = [
    "get",
    "getThe",
    "MonadStateOf.get",
    "set",
    "modify",
    "modifyGet",
    "MonadStateOf.modifyGet",
]
_ERRORS = ["throw", "throwThe", "MonadExceptOf.throw"]
_READER = ["read", "readThe", "MonadReaderOf.read"]


def _under(space: str, *names: str) -> list[str]:
    return [f"{space}.{name}" for name in names]


# What `simp` has to unfold to run code in each monad.
_OPERATIONS = {
    "Option": ["Option.bind_eq_some_iff"],
    "Except": [*_under("Except", "bind", "pure", "map"), *_ERRORS],
    "ExceptT": [*_under("ExceptT", "run", "mk", "bind", "bindCont", "pure", "map"), *_ERRORS],
    "StateT": [
        *_under("StateT", "run", "run'", "bind", "pure", "map", "get", "set", "modifyGet"),
        *_STATE,
    ],
    "ReaderT": [*_under("ReaderT", "run", "bind", "pure", "read"), *_READER],
}
_ABBREVIATIONS = {"StateM": "StateT", "ReaderM": "ReaderT"}


def _monads(site: Site) -> list[str]:
    """The monads whose code the goal runs."""
    if not site.mentions("Bind.bind", "Pure.pure", "Functor.map"):
        return []
    present = {_ABBREVIATIONS.get(name, name) for name in site.view.constants}
    return [monad for monad in _OPERATIONS if monad in present]


def _run(site: Site) -> list[str]:
    operations = (name for monad in _monads(site) for name in _OPERATIONS[monad])
    return [site.tactics.simp("simp_all", [*site.tactics.equations, *_MONADIC, *operations])]


def _by_instance(site: Site) -> list[str]:
    return [site.tactics.simp("simp_all", [*site.view.methods, *site.tactics.equations])]


def _is_class(site: Site) -> bool:
    """Whether the target is a structure that speaks of types and instances, and of no value."""
    view = site.view
    is_structure = view.target.cases == 1 and site.head not in ("And", "Iff", "Eq", "Exists")
    is_generic = not any(entry.name in view.target.variables for entry in view.variables)
    return is_structure and is_generic and site.head not in view.predicates


def _fields(site: Site) -> list[str]:
    return ["refine LawfulMonad.mk' _ ?_ ?_ ?_" if site.head == "LawfulMonad" else "constructor"]


RULES = (
    Rule(
        "law by rfl",
        lambda s: ["intros; rfl" if s.view.binders else "rfl"],
        lambda s: (s.view.methods or _monads(s)) and (s.depth or s.view.binders),
        wait=-1,
        heartbeats=200,
        stages=Stage,
    ),
    Rule("class fields", _fields, _is_class, share=6, mark="part"),
    Rule(
        "instance methods",
        _by_instance,
        lambda s: s.view.methods and not assumes_structure(s),
        share=6,
        mark="simp",
    ),
    # In an abstract structure, the instance most often leads only to another one.
    Rule(
        "abstract methods",
        _by_instance,
        lambda s: s.view.methods and assumes_structure(s) and not s.count("methods"),
        wait=lambda s: 0 if s.is_unstudied else 0.6,
        share=1,
        mark="methods",
    ),
    Rule("run monad", _run, _monads, share=6, mark="simp"),
)
