"""Shorter proofs that may stand for several automatic steps. The caller has Lean check them."""

import re
from collections.abc import Iterator

from leanevolve.prover.cleanup.hints import hint_lists

_AUTOMATIC = re.compile(r"(simp|simp_all|grind|solve_by_elim|omega|decide|delta)\b")
_SPLITTING = re.compile(r"(intro|ext|cases|induction|fun_induction|constructor|split|obtain)\b")
_TWO_REWRITES = re.compile(r"(simp|simp_all) only \[(.*)\]\n\1 only \[(.*)\]\n")
_FIRST_REWRITE = re.compile(r"simp_all( only \[.*\])\n")
_MOST_STEPS, _MOST_SPLITS = 8, 3


def _steps_of(proof: str) -> list[str]:
    return [step.strip(" ·") for step in re.split(r"\n| <;> \(?|; ", proof)]


def _names(proof: str) -> list[str]:
    unfolded = (name for line in re.findall(r"\bdelta (.*)", proof) for name in line.split())
    hints = (hint for each in hint_lists(proof) for hint in each.hints)
    return list(dict.fromkeys([*unfolded, *hints]))


def _calls(proof: str) -> list[str]:
    """One call of each kind, with every hint. The marks of `grind` mean nothing to `simp`."""
    names = _names(proof)
    plain = [re.sub(r"^=_ ", "← ", name).removeprefix("= ").removeprefix("→ ") for name in names]
    lists = [("simp", plain), ("simp_all", plain), ("grind", [n for n in names if n[0] != "←"])]
    return [f"{call} [{', '.join(hints)}]" if hints else call for call, hints in lists]


def merged(proof: str, may_split: bool) -> Iterator[str]:
    """One call for all its automatic steps; with `may_split`, also after one of its other steps."""
    steps = _steps_of(proof)
    splits = list(dict.fromkeys(step for step in steps if _SPLITTING.match(step)))
    automatic = [step for step in steps if _AUTOMATIC.match(step)]
    is_plain = all(step in splits or step in automatic for step in steps)
    if is_plain and len(automatic) > 1 and len(steps) <= _MOST_STEPS and (may_split or not splits):
        calls = _calls(proof)
        yield from calls
        opening = f"{splits.pop(0)}\n" if steps[0].startswith("intro ") else ""
        yield from (opening + call for call in calls if opening)
        for split in splits[:_MOST_SPLITS]:
            # The first is for a step that leaves one goal, where Mathlib's linter refuses `<;>`.
            yield from (opening + split + then + call for call in calls for then in ("\n", " <;> "))
    if found := _TWO_REWRITES.match(proof):
        names = ", ".join(_names(found[0]))
        yield f"{found[1]} only [{names}]\n{proof[found.end() :]}"


def narrowed(proof: str, before: str, after: str) -> str | None:
    """If it starts with `simp_all only`: the same with `simp only` at the places that change.

    `before` and `after` are the goals on either side of that step.
    """
    if not (found := _FIRST_REWRITE.match(proof)):
        return None
    old, new = (re.split(r"\n(?=\S)", state) for state in (before, after))
    places = [entry.split()[0] for entry in old if entry not in new]
    at = "" if places == ["⊢"] else f" at {' '.join(places)}"
    return f"simp{found[1]}{at}\n{proof[found.end() :]}" if places and "✝" not in at else None
