"""Mathlib's tactics, where the imports have them."""

from leanevolve.prover.rules.closing import by_depth, is_whole
from leanevolve.prover.rules.rule import Rule


def _bare(tactic: str) -> Rule:
    return Rule(tactic, tactic, lambda s: s.has(tactic) and is_whole(s), by_depth)


RULES = tuple(
    map(_bare, ("aesop", "linarith", "nlinarith", "norm_num", "positivity", "ring", "tauto"))
)
