"""Build a proof outline from the witnesses that a test found, with `sorry` at each leaf."""

import re
from collections.abc import Iterator

from leanevolve.prover.counterexamples.samples import Reason

HOLE = "sorry"


def _bullet(lines: list[str]) -> list[str]:
    return [f"· {lines[0]}", *(f"  {line}" for line in lines[1:])]


def _argument(witness: str) -> str:
    text = witness.replace("⋯", f"(by {HOLE})")
    return text if re.fullmatch(r"[\w.]+|#?\[.*\]|⟨.*⟩|\".*\"|'.+'", text) else f"({text})"


def _settling(reason: Reason) -> Reason:
    """Skip nodes that the statement does not have: structure fields and choices of sample terms."""
    if reason.tag in ("every", "any"):
        return _settling(next(part for part in reason.parts if part.score == reason.score))
    is_field = reason.tag.startswith("field") or (reason.tag in "∀∃" and not reason.witness)
    return _settling(reason.parts[-1]) if is_field else reason


def _by(reason: Reason) -> str:
    lines = _proof(reason)
    return f"(by {lines[0]})" if len(lines) == 1 else "\n    ".join(["(by", *lines]) + ")"


def _scripted(reason: Reason) -> list[str]:
    """A reason's own tactics. A true part proves its goal, and a false one refutes `h` there."""
    parts = [_proof(part) if part.score > 0 else _absurdity(part) for part in reason.parts]
    following = parts if len(parts) == 1 else map(_bullet, parts)
    return [reason.witness, *(line for lines in following for line in lines)]


def _absurdity(reason: Reason) -> list[str]:
    """Tactics that prove `False` from `h`, a hypothesis that `reason` shows to be false."""
    term, reason = "h", _settling(reason)
    while True:
        parts = reason.parts
        if reason.tag == "∀":
            term = f"{'@h' if term == 'h' else term} {_argument(reason.witness)}"
        elif reason.tag == "→":
            term = f"{'@h' if term == 'h' else term} {_by(parts[0])}"
        elif reason.tag == "∧" and term == "h":
            first = parts[0].score == reason.score
            return [f"replace h := h.{1 if first else 2}", *_absurdity(parts[0 if first else 1])]
        elif reason.tag == "↔" and term == "h":
            name, (true, false) = ("mp", parts) if parts[0].score > 0 else ("mpr", parts[::-1])
            return [*f"replace h := h.{name} {_by(true)}".split("\n"), *_absurdity(false)]
        else:
            break
        reason = _settling(parts[-1])
    if term != "h":
        return [*f"replace h := {term}".split("\n"), *_absurdity(reason)]
    if reason.tag == "script":
        return _scripted(reason)
    if reason.tag == "∨":
        cases = (line for part in reason.parts for line in _bullet(_absurdity(part)))
        return ["rcases h with h | h", *cases]
    return ["revert h", HOLE]


def _proof(reason: Reason) -> list[str]:
    """Tactics that prove the statement that `reason` shows to be true."""
    if reason.score < 0:
        return ["intro h", *_absurdity(reason)]
    reason = _settling(reason)
    parts = reason.parts
    match reason.tag:
        case "script":
            return _scripted(reason)
        case "∃":
            return [f"refine ⟨{_argument(reason.witness)}, ?_⟩", *_proof(parts[0])]
        case "∧" | "↔":
            truth = "true" if parts[0].score > 0 else "false"
            rule = "⟨?_, ?_⟩" if reason.tag == "∧" else f"iff_of_{truth} ?_ ?_"
            return [f"refine {rule}", *(line for part in parts for line in _bullet(_proof(part)))]
        case "∨" if parts[0].score == reason.score:
            return ["left", *_proof(parts[0])]
        case "∨":
            return ["right", *_proof(parts[1])]
        case "→" if -parts[0].score == reason.score:
            return ["intro h", "exfalso", *_absurdity(parts[0])]
        case "→":
            return ["intro _", *_proof(parts[1])]
    return [HOLE]


def outline(reason: Reason) -> str:
    """Tactics for the statement, or for its negation if the reason shows it to be false."""
    return "\n".join(_proof(reason))


def _witnesses(reason: Reason) -> Iterator[str]:
    reason = _settling(reason)
    if reason.tag == "∀" and reason.witness != "_":
        yield f"{reason.name} = {reason.shown or reason.witness}"
    if reason.tag in ("∀", "→"):
        yield from _witnesses(reason.parts[-1])
    if reason.tag == "∧":
        yield from _witnesses(min(reason.parts, key=lambda part: part.score))


def values(reason: Reason) -> str:
    """The counterexample, as `n = 2, xs = [1, 0]`. Empty for a statement with no variables."""
    return ", ".join(_witnesses(reason))
