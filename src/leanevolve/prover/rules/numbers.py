"""Goals about `Nat` and `Int` that `omega` and `grind` cannot prove."""

from collections.abc import Iterator

from leanevolve.prover.arithmetic import methods
from leanevolve.prover.rules.rule import Rule, Site, Stage


def _arithmetic(site: Site) -> Iterator[str]:
    found = methods.proposals(site.search.meter.workbench, site.node.goal)
    return (proposal.proof for proposal in found)


RULES = (
    Rule("arithmetic", _arithmetic, lambda s: s.depth == 0, 0.3, heartbeats=50_000, stages=Stage),
)
