"""Looking inside a library's definitions, where the goal's own notions have few lemmas."""

from collections.abc import Iterator

from leanevolve.prover.printed_term import fresh
from leanevolve.prover.rules.rule import Option, Rule, Site
from leanevolve.prover.rules.steps import take
from leanevolve.syntax.names import last_part

# Unfolding these only makes a goal harder to read.
_BASIC = {"Not", "Ne", "GE.ge", "GT.gt", "ge", "gt", "id", "ite", "dite", "decide", "not", "cond"}
_MAX_DEFINITIONS = 4
_SHARE = 1.5


def _notions(site: Site) -> list[str]:
    found = (d for d in site.view.definitions if d.direct and not (d.own or d.recursive))
    return [d.name for d in found if d.name not in _BASIC and not d.reducible][:_MAX_DEFINITIONS]


def _applies(site: Site) -> bool:
    """A goal about the user's own definitions is seldom helped by the inside of the library's."""
    is_program = site.has_recursion or site.count("loop")
    return bool(_notions(site)) and not is_program and site.count("definition") < 2


def _heads(site: Site) -> list[str]:
    """The notions that a hypothesis or the target states."""
    stated = {last_part(shape.head) for shape in (site.view.target, *site.view.hypotheses)}
    return [name for name in _notions(site) if last_part(name) in stated]


def _simplified(site: Site) -> Iterator[Option]:
    heads, notions = _heads(site), _notions(site)
    choices = dict.fromkeys(map(tuple, [heads, notions, *([name] for name in notions)]))
    for rank, names in enumerate(filter(None, choices)):
        yield Option(site.tactics.simp("simp_all", names), rank * 0.15, 1 / (1 + rank / 2))


def _opened(site: Site) -> Iterator[str]:
    """Take the target or a hypothesis apart, as what its definition says it is."""
    view, heads = site.view, {*map(last_part, _heads(site))}
    if last_part(site.head) in heads or site.head in ("HasSubset.Subset", "LE.le"):
        yield f"intro {fresh('x', view.names)}"
        yield "refine ⟨?_, ?_⟩"
        yield "refine ⟨?_, ?_, ?_⟩"
    for entry in view.hypotheses:
        if last_part(entry.head) in heads or entry.head == "Dvd.dvd":
            witness = fresh("w", view.names)
            # With more witnesses, the rule `obtain` takes the rest.
            scripts = (
                f"obtain ⟨{witness}, {rest}⟩ := {entry.name}" for rest in ("rfl", entry.name)
            )
            take(site, scripts, _SHARE, "definition")


RULES = (
    Rule(
        "open definition",
        _opened,
        lambda s: s.count("definition") < 2,
        0.2,
        _SHARE,
        mark="definition",
    ),
    Rule("simp definition", _simplified, _applies, 0.3, 1.2, heartbeats=900, mark="definition"),
)
